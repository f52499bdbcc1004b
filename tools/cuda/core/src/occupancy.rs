//! How many blocks of a function fit a multiprocessor, and how many clusters a device.
//!
//! Vulkan has no such notion, so this describes one of compute capability 8.0 with the device's shared memory.

use ptxvk_device::Shape;
use ptxvk_ptx::WARP_SIZE;
use ptxvk_translator::cluster;

use crate::clusters;
use crate::error::{Result, require};
use crate::modules::function::{Function, threads_in};

/// The threads that a multiprocessor holds.
pub const RESIDENT_THREADS: u32 = 2048;
/// The blocks that it holds.
pub const RESIDENT_BLOCKS: u32 = 32;

/// A size of block, and the least grid that fills the device with such blocks.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Suggestion {
    /// The blocks of that grid.
    pub blocks: u32,
    /// The threads of each.
    pub threads: u32,
}

/// `cuOccupancyMaxActiveBlocksPerMultiprocessor`
pub fn resident_blocks(function: &Function, threads: i32, dynamic_bytes: usize) -> Result<u32> {
    require(threads > 0, "a block must have threads")?;
    let threads = threads.cast_unsigned();
    let shared_bytes = shared_bytes(function, dynamic_bytes);
    if threads > function.most_threads() || shared_bytes > function.most_shared_bytes() {
        return Ok(0);
    }
    let by_threads = RESIDENT_THREADS / threads.next_multiple_of(WARP_SIZE);
    // A block whose shared memory is emulated still runs.
    let by_shared = reported_shared_bytes(function).checked_div(shared_bytes).unwrap_or(u32::MAX).max(1);
    Ok(by_threads.min(by_shared).min(RESIDENT_BLOCKS))
}

/// `cuOccupancyAvailableDynamicSMemPerBlock`
pub fn available_dynamic_bytes(function: &Function, blocks: i32, threads: i32) -> Result<u32> {
    let most = resident_blocks(function, threads, 0)?;
    let blocks = blocks.cast_unsigned();
    require((1..=most).contains(&blocks), format_args!("from 1 to {most} such blocks fit a multiprocessor"))?;
    let left = (reported_shared_bytes(function) / blocks).saturating_sub(function.static_shared_bytes());
    Ok(left.min(function.most_dynamic_bytes()))
}

/// `cuOccupancyMaxPotentialBlockSize`. A limit of zero is none.
pub fn suggest(
    function: &Function,
    dynamic_bytes_for: impl Fn(i32) -> usize,
    limit: i32,
) -> Result<Suggestion> {
    require(limit >= 0, "the limit on the threads of a block is negative")?;
    let most =
        if limit == 0 { function.most_threads() } else { function.most_threads().min(limit.cast_unsigned()) };
    let multiprocessors = function.module().context().facts().multiprocessors;
    let mut best = Suggestion::default();
    let mut best_rank = (false, 0);
    for threads in (WARP_SIZE..most).step_by(WARP_SIZE as usize).chain([most]) {
        let dynamic_bytes = dynamic_bytes_for(threads.cast_signed());
        let resident = resident_blocks(function, threads.cast_signed(), dynamic_bytes)?;
        // Any size whose shared memory the device holds is better than all that need it emulated.
        let is_native = shared_bytes(function, dynamic_bytes) <= native_shared_bytes(function);
        let rank = (is_native, resident * threads);
        if resident > 0 && rank >= best_rank {
            best = Suggestion { blocks: resident * multiprocessors, threads };
            best_rank = rank;
        }
    }
    Ok(best)
}

/// `cuOccupancyMaxActiveClusters`. It is zero for a cluster that cannot be launched here.
pub fn resident_clusters(function: &Function, shape: Shape) -> Result<u32> {
    let size = clusters::size(function, shape.cluster)?;
    let blocks =
        cluster::count(size.ok_or_else(|| clusters::refusal(function, "its clusters have no size"))?);
    if blocks > fitting_blocks(function, shape)? {
        return Ok(0);
    }
    let multiprocessors = function.module().context().facts().multiprocessors;
    Ok((resident_blocks_of(function, shape)? * multiprocessors / blocks).max(1))
}

/// `cuOccupancyMaxPotentialClusterSize`
pub fn largest_cluster(function: &Function, shape: Shape) -> Result<u32> {
    let fitting = fitting_blocks(function, shape)?.min(clusters::most_blocks(function));
    Ok(function.cluster_directives().required.map_or(fitting, cluster::count))
}

/// The most blocks of a shape that the device can run as a cluster.
fn fitting_blocks(function: &Function, shape: Shape) -> Result<u32> {
    if resident_blocks_of(function, shape)? == 0 {
        return Ok(0);
    }
    if !function.blocks_interact() {
        return Ok(u32::MAX);
    }
    let padded = threads_in(shape.block).next_multiple_of(cluster::THREAD_ALIGNMENT);
    Ok((function.module().context().facts().block_threads / padded).max(1))
}

fn resident_blocks_of(function: &Function, shape: Shape) -> Result<u32> {
    let threads = threads_in(shape.block).try_into().unwrap_or(i32::MAX);
    resident_blocks(function, threads, shape.shared_bytes as usize)
}

fn shared_bytes(function: &Function, dynamic_bytes: usize) -> u32 {
    u32::try_from(dynamic_bytes).unwrap_or(u32::MAX).saturating_add(function.static_shared_bytes())
}

fn reported_shared_bytes(function: &Function) -> u32 {
    function.module().context().facts().shared_bytes
}

/// The part of that which is not emulated.
fn native_shared_bytes(function: &Function) -> u32 {
    reported_shared_bytes(function).min(function.module().context().backend().facts().shared_bytes)
}
