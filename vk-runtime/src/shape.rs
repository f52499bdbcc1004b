//! The shape of a launch, and the dispatches that it becomes.

use std::ops::Range;

use ptxvk_translator::description::Description;
use ptxvk_translator::limits::SHARED_BYTES;

use crate::adapter::Limits;
use crate::error::{Error, Result};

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
    /// Blocks of a cluster in x, y and z. Without it, the kernel's `.reqnctapercluster` holds, or there are no clusters.
    pub cluster: Option<[u32; 3]>,
}

impl Shape {
    /// A grid of blocks, without dynamic shared memory.
    pub fn new(grid: [u32; 3], block: [u32; 3]) -> Shape {
        Shape { grid, block, shared_bytes: 0, cluster: None }
    }

    /// The same in one dimension.
    pub fn linear(blocks: u32, threads: u32) -> Shape {
        Shape::new([blocks, 1, 1], [threads, 1, 1])
    }

    /// This shape with dynamic shared memory.
    pub fn with_shared(self, shared_bytes: u32) -> Shape {
        Shape { shared_bytes, ..self }
    }

    /// This shape with clusters, of which its grid must be made.
    pub fn with_cluster(self, cluster: [u32; 3]) -> Shape {
        Shape { cluster: Some(cluster), ..self }
    }

    /// With a grid of workgroups, which is what is dispatched. Its blocks must have been [checked](Shape::check).
    pub(crate) fn in_workgroups(self, kernel: &Description) -> Shape {
        let blocks = kernel.clusters.per_workgroup();
        Shape { grid: std::array::from_fn(|axis| self.grid[axis] / blocks[axis]), ..self }
    }

    pub(crate) fn threads(&self) -> u32 {
        self.block.into_iter().fold(1, u32::saturating_mul)
    }

    pub(crate) fn blocks(&self) -> u64 {
        count(self.grid)
    }

    /// Gives the shape as the kernel's cluster directives make it.
    pub(crate) fn check(&self, kernel: &Description, limits: &Limits) -> Result<Shape> {
        let Shape { grid, block, shared_bytes, cluster } = *self;
        let refusal = |why| Error::Invalid(format!("cannot launch `{}`: {why}", kernel.kernel));
        let (grid, cluster) = kernel.clusters.directives.resolve(grid, cluster).map_err(refusal)?;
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
            return Ok(Shape { grid, cluster, ..*self });
        };
        Err(refusal(why))
    }

    /// The scratch for any of its dispatches, if a block needs this much. It grows in powers of two, so that a stream
    /// seldom replaces its own.
    pub(crate) fn scratch_bytes(&self, block_bytes: u64) -> u64 {
        if block_bytes == 0 {
            return 0;
        }
        let whole_grid = self.blocks().saturating_mul(block_bytes);
        whole_grid.min(SCRATCH_BYTES).next_power_of_two().max(block_bytes)
    }

    /// The dispatches for a range of blocks, counted with x fastest, if a block needs this much scratch.
    pub(crate) fn parts(
        &self,
        mut blocks: Range<u64>,
        limits: &Limits,
        scratch_bytes: u64,
    ) -> impl Iterator<Item = Part> + use<> {
        let (grid, largest) = (self.grid, limits.dispatch_blocks);
        let most_blocks = SCRATCH_BYTES.checked_div(scratch_bytes).unwrap_or(u64::MAX).max(1);
        std::iter::from_fn(move || {
            let room = most_blocks.min(blocks.end - blocks.start);
            let part = (room > 0).then(|| Part::starting_at(blocks.start, room, grid, largest))?;
            blocks.start += part.blocks();
            Some(part)
        })
    }
}

/// A box of blocks in a grid.
#[derive(Clone, Copy)]
pub(crate) struct Part {
    pub first: [u32; 3],
    pub size: [u32; 3],
}

impl Part {
    /// The largest box of consecutive blocks, within a limit on their number and on each side.
    fn starting_at(mut block: u64, mut room: u64, grid: [u32; 3], largest: [u32; 3]) -> Part {
        let mut part = Part { first: [0; 3], size: [1; 3] };
        for axis in 0..3 {
            let side = u64::from(grid[axis]);
            part.first[axis] = (block % side) as u32;
            block /= side;
            let most = largest[axis].min(grid[axis] - part.first[axis]);
            part.size[axis] = room.min(most.into()) as u32;
            // Only whole rows follow one another, and only whole planes.
            room = if part.size[axis] == grid[axis] { room / side } else { 1 };
        }
        part
    }

    pub fn blocks(&self) -> u64 {
        count(self.size)
    }
}

fn count(size: [u32; 3]) -> u64 {
    size.into_iter().map(u64::from).product()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_parts_of_any_range_hold_its_blocks_in_order() {
        let shape = Shape::new([3, 4, 5], [1, 1, 1]);
        let numbers = |Part { first, size }: Part| {
            let along = move |axis: usize| first[axis]..first[axis] + size[axis];
            along(2).flat_map(move |z| along(1).flat_map(move |y| along(0).map(move |x| x + 3 * y + 12 * z)))
        };
        for (dispatch_blocks, most, whole_parts) in
            [([9, 9, 9], 60, 1), ([9, 9, 9], 7, 10), ([2, 9, 9], 60, 40), ([3, 4, 2], 60, 3)]
        {
            let limits = Limits {
                block_threads: 1,
                invocations: 1,
                shared_bytes: 0,
                dispatch_blocks,
                buffer_bytes: 0,
                memory_bytes: 0,
            };
            let parts = |blocks| shape.parts(blocks, &limits, SCRATCH_BYTES / most);
            assert_eq!(parts(0..60).count(), whole_parts);
            for blocks in (0..=60).flat_map(|end| (0..=end).map(move |start| start..end)) {
                assert!(parts(blocks.clone()).all(|part| part.blocks() <= most));
                assert!(parts(blocks.clone()).flat_map(numbers).map(u64::from).eq(blocks));
            }
        }
    }
}
