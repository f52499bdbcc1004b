//! The shape of a launch, and the dispatches that it becomes.

use ptxvk_translator::description::Description;
use ptxvk_translator::limits::SHARED_BYTES;

use crate::adapter::Limits;
use crate::error::{Error, Result};
use crate::stream::SUBMISSION_THREADS;

/// CUDA's limits, which kernels may count on.
const LARGEST_GRID: [u32; 3] = [i32::MAX as u32, 65535, 65535];

/// The global memory in which the blocks of one dispatch may keep their shared memory.
const SCRATCH_BYTES: u64 = 64 << 20;

/// The threads of a launch, and its dynamic shared memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Shape {
    /// Blocks in x, y and z.
    pub grid: [u32; 3],
    /// Threads of a block in x, y and z.
    pub block: [u32; 3],
    /// Dynamic shared memory for each block.
    pub shared_bytes: u32,
}

impl Shape {
    /// A grid of blocks, without dynamic shared memory.
    pub fn new(grid: [u32; 3], block: [u32; 3]) -> Shape {
        Shape { grid, block, shared_bytes: 0 }
    }

    /// The same in one dimension.
    pub fn linear(blocks: u32, threads: u32) -> Shape {
        Shape::new([blocks, 1, 1], [threads, 1, 1])
    }

    /// This shape with dynamic shared memory.
    pub fn with_shared(self, shared_bytes: u32) -> Shape {
        Shape { shared_bytes, ..self }
    }

    pub(crate) fn threads(&self) -> u32 {
        self.block.into_iter().fold(1, u32::saturating_mul)
    }

    pub(crate) fn check(&self, kernel: &Description, limits: &Limits) -> Result<()> {
        let Shape { grid, block, shared_bytes } = *self;
        let shared = u64::from(kernel.static_shared_bytes) + u64::from(shared_bytes);
        let why = if grid.contains(&0) || block.contains(&0) {
            format!("a grid of {grid:?} with blocks of {block:?} has no threads")
        } else if grid.iter().zip(LARGEST_GRID).any(|(&blocks, most)| blocks > most) {
            format!("a grid of {grid:?} is too large; the limit is {LARGEST_GRID:?}")
        } else if self.threads() > limits.block_threads {
            format!("a block of {block:?} is too large; the limit is {} threads", limits.block_threads)
        } else if let Some(most) = kernel.max_threads.filter(|&most| self.threads() > most) {
            format!("a block of {block:?} is too large; the kernel's `.maxntid` allows {most} threads")
        } else if let Some(fixed) = kernel.block.filter(|&fixed| fixed != block) {
            format!("its block is fixed at {fixed:?}, not {block:?}")
        } else if shared > SHARED_BYTES {
            format!("it needs {shared} bytes of shared memory; the limit is {} MiB", SHARED_BYTES >> 20)
        } else {
            return Ok(());
        };
        Err(Error::Invalid(format!("cannot launch `{}`: {why}", kernel.kernel)))
    }

    /// The first block and the size of each dispatch, if a block needs this much scratch.
    pub(crate) fn dispatches(
        &self,
        limits: &Limits,
        scratch_bytes: u64,
    ) -> impl Iterator<Item = ([u32; 3], [u32; 3])> + use<> {
        let most_blocks = SCRATCH_BYTES.checked_div(scratch_bytes).unwrap_or(u64::MAX).max(1);
        let (grid, mut room) =
            (self.grid, (SUBMISSION_THREADS / u64::from(self.threads())).min(most_blocks) as u32);
        let most: [u32; 3] = std::array::from_fn(|axis| {
            let blocks = grid[axis].min(limits.dispatch_blocks[axis]).min(room);
            room /= blocks;
            blocks
        });
        let starts = move |axis: usize| (0..grid[axis]).step_by(most[axis] as usize);
        let firsts =
            starts(2).flat_map(move |z| starts(1).flat_map(move |y| starts(0).map(move |x| [x, y, z])));
        firsts.map(move |first| (first, std::array::from_fn(|axis| most[axis].min(grid[axis] - first[axis]))))
    }
}
