//! Sets of lanes, and what those bring to a warp instruction.

use ptxvk_ptx::ShuffleMode;

use crate::thread::Thread;
use crate::words::Values;

/// The lanes that have met, with the sources that each has brought. Any other lane has none.
pub struct Meeting {
    pub lanes: u32,
    pub sources: Vec<Values>,
}

impl Meeting {
    /// What an absent lane has is undefined.
    pub fn source(&self, lane: usize, index: usize) -> u64 {
        self.sources.get(lane).and_then(|sources| sources.get(index)).copied().unwrap_or(0)
    }

    /// The lanes whose first source passes a test.
    pub fn lanes_with(&self, test: impl Fn(u64) -> bool) -> u32 {
        members(self.lanes).filter(|&lane| test(self.source(lane, 0))).map(|lane| 1 << lane).sum()
    }

    /// The lane that a lane's `shfl` reads, if that is in range.
    pub fn shuffle_source(&self, mode: ShuffleMode, lane: usize, warp_size: u32) -> Option<usize> {
        let field = |bits: u64| (bits % u64::from(warp_size)) as i64;
        let operand = field(self.source(lane, 1));
        let clamp = field(self.source(lane, 2));
        let segment = field(self.source(lane, 2) >> 8);

        let lane = lane as i64;
        let first = lane & segment;
        let bound = first | (clamp & !segment);
        let source = match mode {
            ShuffleMode::Up => lane - operand,
            ShuffleMode::Down => lane + operand,
            ShuffleMode::Butterfly => lane ^ operand,
            ShuffleMode::Index => first | (operand & !segment),
        };
        let is_in_range = if mode == ShuffleMode::Up { source >= bound } else { source <= bound };
        is_in_range.then_some(source as usize)
    }
}

pub fn contains(mask: u32, lane: usize) -> bool {
    mask >> lane & 1 == 1
}

pub fn members(mask: u32) -> impl Iterator<Item = usize> + Clone {
    (0..u32::BITS as usize).filter(move |&lane| contains(mask, lane))
}

pub fn lanes_where(warp: &[Thread], test: impl Fn(&Thread) -> bool) -> u32 {
    warp.iter().enumerate().map(|(index, lane)| u32::from(test(lane)) << index).sum()
}
