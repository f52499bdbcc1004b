//! Divides blocks among allocations, adds blocks as they are needed, and frees those that fall empty.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use ptxvk_translator::description::Bindings;

use super::block::{Block, Location};
use super::free_list::FreeList;
use super::{PAGE, Region, rounded};
use crate::error::{Error, Result};
use crate::gpu::{Gpu, lock};

/// From this size on, an allocation starts on a page. NVIDIA's do, and Taichi counts on it.
const LARGE_BYTES: u64 = 64 << 10;

/// A new block doubles its pool, within these bounds. The 4,096 memory objects that Vulkan promises then hold
/// 256 GiB at least, since a block is cut to a multiple of the allocation that asks for it.
const FIRST_BLOCK_BYTES: u64 = 16 << 20;
const FULL_BLOCK_BYTES: u64 = 128 << 20;

pub struct Allocator {
    gpu: Arc<Gpu>,
    /// By location.
    pools: Mutex<[Pool; 3]>,
}

/// Everything in it goes by device addresses.
#[derive(Default)]
struct Pool {
    blocks: BTreeMap<u64, Arc<Block>>,
    free: FreeList,
    /// The block that last fell empty. It is kept, so that allocating and freeing by turns needs no new one.
    spare: Option<Range<u64>>,
}

/// Memory that holds anything at first, and is free again when this is dropped. Its owner must not drop it while
/// the device may use it.
pub struct Allocation {
    allocator: Arc<Allocator>,
    location: Location,
    region: Region,
}

impl Allocator {
    pub fn new(gpu: &Arc<Gpu>) -> Allocator {
        Allocator { gpu: gpu.clone(), pools: Mutex::default() }
    }

    pub fn allocate(self: &Arc<Self>, location: Location, wanted: u64, align: u64) -> Result<Allocation> {
        let bytes = rounded(wanted);
        let align = if bytes >= LARGE_BYTES { align.max(PAGE) } else { align };
        let mut pools = lock(&self.pools);
        let address = match pools[location as usize].free.take(bytes, align) {
            Some(address) => address,
            None => {
                // A block's start needs no gap for alignments that divide a page. It is cut to a multiple of this,
                // which must be the distance from one such allocation to the next.
                let gap = if PAGE.is_multiple_of(align) { 0 } else { align };
                let least = bytes.checked_next_multiple_of(align).unwrap_or(u64::MAX).saturating_add(gap);
                let block = self.new_block(&mut pools, location, least).map_err(|error| match error {
                    Error::OutOfMemory(why) => {
                        Error::OutOfMemory(format!("cannot allocate {wanted} bytes: {why}"))
                    }
                    other => other,
                })?;
                let pool = &mut pools[location as usize];
                let range = addresses(block.region);
                pool.blocks.insert(range.start, Arc::new(block));
                pool.free.take_from(range, bytes, align)
            }
        };
        let block = pools[location as usize].block_at(address);
        let region = block.part(address - block.address, bytes);
        Ok(Allocation { allocator: self.clone(), location, region })
    }

    /// The block that has an address's high word, on a device that binds memory.
    pub fn block_of(&self, address: u64) -> Option<Arc<Block>> {
        let start = u64::from(Bindings::high_word(address)) << 32;
        lock(&self.pools).iter().find_map(|pool| pool.blocks.get(&start).cloned())
    }

    /// The blocks that hold any of the program's memory.
    pub fn blocks_in_use(&self) -> Vec<Arc<Block>> {
        let pools = lock(&self.pools);
        let of_pool = |location: Location| {
            let pool = &pools[location as usize];
            pool.blocks.values().filter(|block| !pool.free.has(&addresses(block.region))).cloned()
        };
        of_pool(Location::Device).chain(of_pool(Location::Host)).collect()
    }

    fn new_block(&self, pools: &mut [Pool; 3], location: Location, least: u64) -> Result<Block> {
        let limit = self.gpu.buffer_bytes;
        if least > limit {
            let name = if self.gpu.binds_memory() { ", by `maxStorageBufferRange`" } else { "" };
            return Err(Error::OutOfMemory(format!("the device's limit for one buffer is {limit}{name}")));
        }
        // Locations may share a heap.
        pools.iter_mut().for_each(Pool::release_spare);
        let pool_bytes = pools[location as usize].blocks.values().map(|block| block.region.bytes).sum();
        // A kernel can bind only a few blocks, so each is as large as may be.
        let is_scarce = self.gpu.binds_memory() && location == Location::Device;
        let mut sizes =
            block_sizes(least, if is_scarce { FULL_BLOCK_BYTES } else { pool_bytes }, limit).peekable();
        loop {
            let bytes = sizes.next().expect("there is a size, and the last one returns");
            match Block::new(&self.gpu, location, bytes) {
                Err(Error::OutOfMemory(_)) if sizes.peek().is_some() => {}
                result => return result,
            }
        }
    }
}

/// The sizes to try for a block. They halve, so that the end of a heap can be used too.
fn block_sizes(least: u64, pool_bytes: u64, limit: u64) -> impl Iterator<Item = u64> {
    let preferred = pool_bytes.clamp(FIRST_BLOCK_BYTES, FULL_BLOCK_BYTES).min(limit);
    // Programs allocate many of one size, and a remainder would be of no use to those.
    let most = (preferred / least).max(1);
    std::iter::successors(Some(most), |&count| (count > 1).then_some(count / 2))
        .map(move |count| count * least)
}

fn addresses(region: Region) -> Range<u64> {
    region.address..region.address + region.bytes
}

impl Pool {
    fn block_at(&self, address: u64) -> Region {
        let (_, block) = self.blocks.range(..=address).next_back().expect("every range is in a block");
        block.region
    }

    fn give_back(&mut self, region: Region) {
        self.free.give(addresses(region));
        let block = self.block_at(region.address);
        let range = addresses(block);
        if !self.free.has(&range) || self.spare.as_ref() == Some(&range) {
            return;
        }
        if block.bytes > FULL_BLOCK_BYTES {
            self.release(range);
        } else {
            self.release_spare();
            self.spare = Some(range);
        }
    }

    fn release_spare(&mut self) {
        // It may have come into use again.
        if let Some(range) = self.spare.take().filter(|range| self.free.has(range)) {
            self.release(range);
        }
    }

    fn release(&mut self, block: Range<u64>) {
        self.blocks.remove(&block.start);
        self.free.remove(block);
    }
}

impl Allocation {
    pub fn region(&self) -> Region {
        self.region
    }

    /// Its bytes, if it is the host's. The device must not be using them.
    pub fn mapped(&mut self) -> &mut [u8] {
        let start = self.region.host_pointer().expect("the allocation is the host's");
        // SAFETY: the range is mapped while its block lives, and is no other allocation's.
        unsafe { std::slice::from_raw_parts_mut(start, self.region.bytes as usize) }
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        lock(&self.allocator.pools)[self.location as usize].give_back(self.region);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::adapter::adapters;
    use crate::cache::Cache;
    use crate::memory::ALIGN;

    const MIB: u64 = 1 << 20;

    /// On the default device, with limits that a test can reach.
    fn allocator(buffer_bytes: u64, memory_objects: u32) -> Arc<Allocator> {
        let adapter = crate::device::choose(adapters().unwrap(), None).unwrap();
        let mut gpu = Gpu::new(&adapter, Cache(None)).unwrap();
        gpu.buffer_bytes = buffer_bytes;
        gpu.memory_objects = memory_objects;
        Arc::new(Allocator::new(&Arc::new(gpu)))
    }

    fn blocks(allocator: &Allocator) -> usize {
        lock(&allocator.pools).iter().map(|pool| pool.blocks.len()).sum()
    }

    #[test]
    fn blocks_grow_with_their_pool_and_shrink_to_the_allocation() {
        let sizes = |least, pool_bytes, limit| -> Vec<_> {
            block_sizes(least * MIB, pool_bytes * MIB, limit * MIB).map(|bytes| bytes / MIB).collect()
        };
        assert_eq!(sizes(2, 0, 1024), [16, 8, 4, 2]);
        assert_eq!(sizes(40, 5000, 1024), [120, 40]);
        assert_eq!(sizes(40, 5000, 100), [80, 40]);
        assert_eq!(sizes(500, 0, 1024), [500]);
    }

    #[test]
    fn small_allocations_lie_side_by_side_and_empty_blocks_are_freed() {
        let allocator = allocator(1024 * MIB, 4096);
        let all: Vec<_> =
            (0..150_000).map(|_| allocator.allocate(Location::Device, 200, ALIGN).unwrap()).collect();
        assert_eq!(all[1000].region.address - all[0].region.address, 1000 * ALIGN);
        assert_eq!(blocks(&allocator), 3);
        drop(all);
        assert_eq!(blocks(&allocator), 1);
    }

    #[test]
    fn allocations_that_are_no_whole_pages_fill_their_blocks() {
        let allocator = allocator(1024 * MIB, 4096);
        let _both = [(); 2].map(|()| allocator.allocate(Location::Device, 7 * MIB + 1000, ALIGN).unwrap());
        assert_eq!(blocks(&allocator), 1);
    }

    #[test]
    fn the_devices_limits_are_kept_and_survived() {
        let allocator = allocator(MIB, 2);
        let refusal = |bytes| match allocator.allocate(Location::Host, bytes, ALIGN) {
            Err(Error::OutOfMemory(why)) => why,
            _ => panic!("{bytes} bytes are not refused"),
        };
        assert!(refusal(MIB + 1).contains("limit for one buffer"));
        let both = [(); 2].map(|()| allocator.allocate(Location::Device, MIB, ALIGN).unwrap());
        assert!(refusal(1).contains("only 2 memory objects"));
        drop(both);
        let both = [(); 2].map(|()| allocator.allocate(Location::Host, MIB, ALIGN));
        assert!(both.iter().all(Result::is_ok));
    }

    #[test]
    fn an_alignment_may_exceed_a_page() {
        let allocator = allocator(1024 * MIB, 4096);
        for bytes in [1, 20 * MIB] {
            let region = allocator.allocate(Location::Device, bytes, MIB).unwrap().region;
            assert_eq!(region.address % MIB, 0);
        }
    }
}
