//! The instructions for which the lanes of a warp meet.

use ptxvk_ptx::{Instruction, Op, ShuffleMode, Space, VoteMode, WarpOp};
use smallvec::smallvec;

use crate::block::Context;
use crate::thread::{State, Thread, Values};
use crate::{Result, atomic, matrix};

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

    fn those(&self, test: impl Fn(u64) -> bool) -> u32 {
        members(self.lanes).filter(|&lane| test(self.source(lane, 0))).map(|lane| 1 << lane).sum()
    }
}

pub fn members(mask: u32) -> impl Iterator<Item = usize> {
    (0..32).filter(move |lane| mask >> lane & 1 == 1)
}

pub fn lanes_where(warp: &[Thread], test: impl Fn(&Thread) -> bool) -> u32 {
    warp.iter().enumerate().map(|(index, lane)| u32::from(test(lane)) << index).sum()
}

/// Lanes meet once all that their mask names wait with the same mask, or have exited.
pub fn hold_meetings(context: &mut Context, warp: &mut [Thread]) -> Result<()> {
    let mut seen = 0;
    for lane in 0..warp.len() {
        if let (state @ State::Meeting(mask), 0) = (warp[lane].state, seen >> lane & 1) {
            let waiting = lanes_where(warp, |other| other.state == state);
            seen |= waiting;
            if mask & lanes_where(warp, |other| other.state != State::Exited) & !waiting == 0 {
                perform(context, warp, waiting)?;
            }
        }
    }
    Ok(())
}

/// Each lane completes the instruction at which it waits; they need not all be at the same one.
pub fn perform(context: &mut Context, warp: &mut [Thread], lanes: u32) -> Result<()> {
    let launch = context.launch;
    let waiting: Vec<_> =
        members(lanes).filter_map(|lane| Some((lane, warp[lane].instruction(launch)?))).collect();
    let mut meeting = Meeting { lanes, sources: vec![Values::new(); warp.len()] };
    waiting
        .iter()
        .for_each(|&(lane, instruction)| meeting.sources[lane] = warp[lane].sources(context, instruction));
    let (mut product, width) = (None, context.machine.warp_size);
    context.watch(|checker, launch| checker.meet(launch, warp, &meeting, width));
    for (lane, instruction) in waiting {
        let thread = &mut warp[lane];
        let results = match instruction.op {
            Op::Warp { op, .. } => compute(op, instruction, &meeting, lane, context.machine.warp_size),
            Op::Matrix(op) => {
                let outcome = matrix::perform(context, thread, (op, instruction), &meeting, &mut product);
                outcome.map_err(|error| thread.blame(context, instruction, error))?
            }
            _ => Values::new(),
        };
        thread.complete(launch, instruction, &results);
    }
    context.watch(|checker, _| checker.part(warp, lanes));
    Ok(())
}

fn compute(op: WarpOp, instruction: &Instruction, meeting: &Meeting, lane: usize, width: u32) -> Values {
    let (own, all) = (meeting.source(lane, 0), meeting.lanes);
    match op {
        WarpOp::Sync => Values::new(),
        WarpOp::Shuffle(mode) => {
            let source = shuffle_source(mode, lane, &meeting.sources[lane], width);
            smallvec![meeting.source(source.unwrap_or(lane), 0), source.is_some().into()]
        }
        WarpOp::Vote(mode) => {
            let ayes = meeting.those(|holds| holds != 0);
            smallvec![match mode {
                VoteMode::Ballot => ayes.into(),
                VoteMode::All => (ayes == all).into(),
                VoteMode::Any => (ayes != 0).into(),
                VoteMode::Uniform => (ayes == all || ayes == 0).into(),
            }]
        }
        WarpOp::MatchAny => smallvec![meeting.those(|value| value == own).into()],
        WarpOp::MatchAll if meeting.those(|value| value == own) == all => smallvec![all.into(), 1],
        WarpOp::MatchAll => smallvec![0, 0],
        WarpOp::Reduce(op) => {
            let (ty, values) =
                (instruction.sources[0].ty, members(all).map(|other| meeting.source(other, 0)));
            values
                .reduce(|total, value| atomic::combine(op, ty, Space::Shared, total, &[value]))
                .into_iter()
                .collect()
        }
        WarpOp::Elect => {
            smallvec![all.trailing_zeros().into(), (all.trailing_zeros() as usize == lane).into()]
        }
    }
}

/// The lane that `shfl` reads, if that is in range.
pub fn shuffle_source(mode: ShuffleMode, lane: usize, sources: &[u64], width: u32) -> Option<usize> {
    let lane = lane as i64;
    let [b, clamp, segment] =
        [sources[1], sources[2], sources[2] >> 8].map(|bits| (bits % u64::from(width)) as i64);
    let (least, most) = (lane & segment, (lane & segment) | (clamp & !segment));
    let source = match mode {
        ShuffleMode::Up => lane - b,
        ShuffleMode::Down => lane + b,
        ShuffleMode::Butterfly => lane ^ b,
        ShuffleMode::Index => least | (b & !segment),
    };
    let is_in_range = if mode == ShuffleMode::Up { source >= most } else { source <= most };
    is_in_range.then_some(source as usize)
}
