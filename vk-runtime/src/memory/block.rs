//! A Vulkan buffer with a memory object of its own, and the choice of that memory's type.

use std::cmp::Reverse;
use std::ffi::c_void;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use ash::vk::{self, MemoryPropertyFlags as Flags};

use super::claims::Claim;
use super::{PAGE, Region, gap};
use crate::error::{During, Error, Result};
use crate::gpu::{Gpu, lock};

/// Whose memory it is. Kernels can reach all.
#[derive(Clone, Copy, PartialEq)]
pub enum Location {
    Device,
    /// Mapped and coherent, so it is never flushed or invalidated. Vulkan promises such a type.
    Host,
    /// The same for the runtime's own use, in blocks that the program's allocations cannot fill.
    Staging,
}

const HOST_ALLOCATION: vk::ExternalMemoryHandleTypeFlags =
    vk::ExternalMemoryHandleTypeFlags::HOST_ALLOCATION_EXT;

/// Its owner must not drop it while the device may use it.
pub struct Block {
    gpu: Arc<Gpu>,
    memory: vk::DeviceMemory,
    /// Unless it is imported, it starts on a page and ends before the buffer does, so the regions of two blocks never touch.
    pub region: Region,
    claim: Option<Claim>,
}

impl Block {
    /// The most bytes that a block can have, in whole pages, given the device's limit for a Vulkan buffer.
    pub fn limit(buffer_bytes: u64) -> u64 {
        buffer_bytes.saturating_sub(PAGE) / PAGE * PAGE
    }

    /// The size must be within the limit.
    pub fn new(gpu: &Arc<Gpu>, location: Location, bytes: u64) -> Result<Block> {
        Block::at_distinct_addresses(gpu, location, || Block::anywhere(gpu, location, bytes))
    }

    /// Makes blocks until one has addresses that nothing else in the process has, if the device is to see to that.
    fn at_distinct_addresses(
        gpu: &Arc<Gpu>,
        location: Location,
        make: impl Fn() -> Result<Block>,
    ) -> Result<Block> {
        /// A driver may reserve the host's side of its addresses itself, and then no try would do.
        const TRIES_TO_AVOID_HOST: usize = 2;
        let mut block = make()?;
        if !gpu.has_distinct_addresses {
            return Ok(block);
        }
        // Vulkan lets nobody choose an address. So those that do not serve are kept occupied, in growing steps.
        let mut occupied = Vec::new();
        let mut step_bytes = block.region.bytes;
        let mut host_clashes = 0;
        loop {
            if let Some(claim) = Claim::new(block.region.address..block.region.address + block.region.bytes) {
                if claim.excludes_host() || host_clashes == TRIES_TO_AVOID_HOST {
                    block.claim = Some(claim);
                    return Ok(block);
                }
                host_clashes += 1;
            }
            occupied.push(block);
            occupied.extend(Block::anywhere(gpu, location, step_bytes).ok());
            step_bytes = step_bytes.saturating_mul(2).min(gpu.buffer_bytes);
            block = make().map_err(|error| match error {
                Error::OutOfMemory(why) => {
                    Error::OutOfMemory(format!("{why}, at addresses that no other device has"))
                }
                other => other,
            })?;
        }
    }

    fn anywhere(gpu: &Arc<Gpu>, location: Location, bytes: u64) -> Result<Block> {
        // Drivers promise little about a buffer's address, so it has a page to spare.
        let mut block = Block::unbound(gpu, vk::BufferCreateInfo::default().size(bytes + PAGE))?;
        block.bind(allocate(gpu, location, block.requirements(), None)?)?;
        if location != Location::Device {
            // SAFETY: the host's locations have only types that map.
            let mapped =
                unsafe { gpu.device.map_memory(block.memory, 0, vk::WHOLE_SIZE, Default::default()) };
            block.region.host_address = Some(mapped.during("vkMapMemory")?.expose_provenance());
        }
        block.region = block.region.part(gap(block.region.address, PAGE), bytes);
        Ok(block)
    }

    /// Memory of this process. The driver is given the whole pages that it touches.
    ///
    /// # Safety
    ///
    /// The range must stay valid for as long as the device may use the block.
    pub unsafe fn import(gpu: &Arc<Gpu>, start: *mut u8, bytes: u64) -> Result<Block> {
        // SAFETY: the caller makes the same promise.
        Block::at_distinct_addresses(gpu, Location::Host, || unsafe {
            Block::import_anywhere(gpu, start, bytes)
        })
    }

    /// # Safety
    ///
    /// As for [`Block::import`].
    unsafe fn import_anywhere(gpu: &Arc<Gpu>, start: *mut u8, bytes: u64) -> Result<Block> {
        let Some(host_import) = &gpu.host_import else {
            let why = "the device cannot import host memory, which needs VK_EXT_external_memory_host and device addresses";
            return Err(Error::Unsupported(why.to_owned()));
        };
        let skipped = start.addr() as u64 % host_import.alignment;
        let first_page = start.wrapping_sub(skipped as usize).cast();
        let size = bytes.saturating_add(skipped).checked_next_multiple_of(host_import.alignment);
        let Some(size) = size.filter(|&size| !start.is_null() && bytes > 0 && size <= gpu.buffer_bytes)
        else {
            let limit = gpu.buffer_bytes;
            return Err(Error::Invalid(format!(
                "cannot import {bytes} bytes at {start:p}: there must be between 1 and {limit}, and not at null"
            )));
        };

        let mut properties = vk::MemoryHostPointerPropertiesEXT::default();
        let ask = host_import.functions.fp().get_memory_host_pointer_properties_ext;
        // SAFETY: the pointer is aligned, and leads to the host's memory.
        unsafe { ask(gpu.device.handle(), HOST_ALLOCATION, first_page, &mut properties) }
            .result()
            .during("vkGetMemoryHostPointerPropertiesEXT")?;
        let mut external = vk::ExternalMemoryBufferCreateInfo::default().handle_types(HOST_ALLOCATION);
        let mut block =
            Block::unbound(gpu, vk::BufferCreateInfo::default().size(size).push_next(&mut external))?;
        let mut requirements = block.requirements();
        requirements.memory_type_bits &= properties.memory_type_bits;
        if requirements.size != size || memory_types(&gpu.memory, Location::Host, requirements).is_empty() {
            return Err(Error::Unsupported(format!(
                "the device cannot use the memory at {start:p} coherently"
            )));
        }
        block.bind(allocate(gpu, Location::Host, requirements, Some(first_page))?)?;
        block.region.host_address = Some(first_page.expose_provenance());
        block.region = block.region.part(skipped, bytes);
        Ok(block)
    }

    /// A buffer without memory. It counts as a memory object from now on.
    fn unbound(gpu: &Arc<Gpu>, description: vk::BufferCreateInfo) -> Result<Block> {
        let region = Region {
            buffer: vk::Buffer::null(),
            offset: 0,
            bytes: description.size,
            address: 0,
            host_address: None,
        };
        let objects = gpu.live_memory_objects.fetch_add(1, Ordering::Relaxed);
        let mut block = Block { gpu: gpu.clone(), memory: vk::DeviceMemory::null(), region, claim: None };
        if objects >= gpu.memory_objects {
            return Err(Error::OutOfMemory(format!(
                "the device allows only {} memory objects",
                gpu.memory_objects
            )));
        }
        let mut usage = vk::BufferUsageFlags::TRANSFER_SRC
            | vk::BufferUsageFlags::TRANSFER_DST
            | vk::BufferUsageFlags::STORAGE_BUFFER;
        if !gpu.binds_memory() {
            usage |= vk::BufferUsageFlags::SHADER_DEVICE_ADDRESS;
        }
        // SAFETY: the size is neither zero nor too large, and device addresses are enabled if they are used.
        let buffer = unsafe { gpu.device.create_buffer(&description.usage(usage), None) };
        block.region.buffer = buffer.during("vkCreateBuffer")?;
        Ok(block)
    }

    /// All of its buffer, for a device that binds memory. There no block is imported, and each starts at offset zero.
    pub fn descriptor(&self) -> vk::DescriptorBufferInfo {
        vk::DescriptorBufferInfo { buffer: self.region.buffer, offset: 0, range: self.region.bytes }
    }

    fn requirements(&self) -> vk::MemoryRequirements {
        // SAFETY: the buffer is the device's.
        unsafe { self.gpu.device.get_buffer_memory_requirements(self.region.buffer) }
    }

    /// Takes over memory that meets the buffer's requirements.
    fn bind(&mut self, memory: vk::DeviceMemory) -> Result<()> {
        self.memory = memory;
        // SAFETY: the buffer has no memory yet.
        unsafe { self.gpu.device.bind_buffer_memory(self.region.buffer, memory, 0) }
            .during("vkBindBufferMemory")?;
        if let Some(taken) = &self.gpu.high_words {
            let mut taken = lock(taken);
            let free = (1..=u16::MAX).find(|&high_word| taken.insert(high_word));
            let free = free.ok_or_else(|| Error::OutOfMemory("no high word is left for them".to_owned()))?;
            self.region.address = u64::from(free) << 32;
            return Ok(());
        }
        let query = vk::BufferDeviceAddressInfo::default().buffer(self.region.buffer);
        // SAFETY: the buffer and its memory allow device addresses.
        self.region.address = unsafe { self.gpu.device.get_buffer_device_address(&query) };
        // lavapipe 26 reports success where `mmap` has failed, and hands out that call's -1 as the address.
        if self.region.address.checked_add(self.region.bytes).is_none() {
            return Err(Error::OutOfMemory("the driver has no address space left for them".to_owned()));
        }
        Ok(())
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        // The driver may hand the addresses out again at once.
        self.claim = None;
        if let Some(taken) = &self.gpu.high_words {
            lock(taken).remove(&self.region.high_word());
        }
        // SAFETY: the device is done with both, as the owner has seen to. Freeing unmaps, and null handles are ignored.
        unsafe {
            self.gpu.device.destroy_buffer(self.region.buffer, None);
            self.gpu.device.free_memory(self.memory, None);
        }
        self.gpu.live_memory_objects.fetch_sub(1, Ordering::Relaxed);
    }
}

/// From the best type whose heap has room. With a pointer, it is the host's memory there.
fn allocate(
    gpu: &Gpu,
    location: Location,
    requirements: vk::MemoryRequirements,
    imported: Option<*mut c_void>,
) -> Result<vk::DeviceMemory> {
    for index in memory_types(&gpu.memory, location, requirements) {
        let mut flags = vk::MemoryAllocateFlagsInfo::default().flags(vk::MemoryAllocateFlags::DEVICE_ADDRESS);
        let mut description = vk::MemoryAllocateInfo::default()
            .allocation_size(requirements.size)
            .memory_type_index(index as u32);
        if !gpu.binds_memory() {
            description = description.push_next(&mut flags);
        }
        let mut import = vk::ImportMemoryHostPointerInfoEXT::default().handle_type(HOST_ALLOCATION);
        if let Some(pointer) = imported {
            import.p_host_pointer = pointer;
            description = description.push_next(&mut import);
        }
        // SAFETY: the type needs no feature, its heap is large enough, and the object has been counted.
        match unsafe { gpu.device.allocate_memory(&description, None) }.during("vkAllocateMemory") {
            Err(Error::OutOfMemory(_)) => {}
            result => return result,
        }
    }
    Err(Error::OutOfMemory("the device has no room for them".to_owned()))
}

/// The types that can serve, best first.
fn memory_types(
    memory: &vk::PhysicalDeviceMemoryProperties,
    location: Location,
    requirements: vk::MemoryRequirements,
) -> Vec<usize> {
    let types = memory.memory_types_as_slice();
    let flags = |index: usize| types[index].property_flags;
    let heap_bytes = |index: usize| memory.memory_heaps[types[index].heap_index as usize].size;
    let needed = match location {
        Location::Device => Flags::DEVICE_LOCAL,
        Location::Host | Location::Staging => Flags::HOST_VISIBLE | Flags::HOST_COHERENT,
    };
    // Any other flag, such as AMD's device coherence, needs a feature that is not enabled.
    let allowed = Flags::DEVICE_LOCAL | Flags::HOST_VISIBLE | Flags::HOST_COHERENT | Flags::HOST_CACHED;
    let mut usable: Vec<_> = (0..types.len())
        .filter(|&index| requirements.memory_type_bits >> index & 1 == 1)
        .filter(|&index| flags(index).contains(needed) && allowed.contains(flags(index)))
        .filter(|&index| requirements.size <= heap_bytes(index))
        .collect();
    match location {
        // A discrete GPU may list the small part of its memory that the host can map as a heap of its own.
        Location::Device => usable.sort_by_key(|&index| Reverse(heap_bytes(index))),
        // The host reads uncached memory slowly, and a GPU's own slower still.
        Location::Host | Location::Staging => usable.sort_by_key(|&index| {
            (!flags(index).contains(Flags::HOST_CACHED), flags(index).contains(Flags::DEVICE_LOCAL))
        }),
    }
    usable
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_discrete_gpus_mappable_heap_comes_last() {
        let coherent = Flags::HOST_VISIBLE | Flags::HOST_COHERENT;
        let heaps = [8 << 30, 16 << 30, 256 << 20].map(|size| vk::MemoryHeap::default().size(size));
        let types = [
            (Flags::DEVICE_LOCAL | coherent, 2),
            (Flags::DEVICE_LOCAL, 0),
            (coherent, 1),
            (Flags::HOST_VISIBLE | Flags::HOST_CACHED, 1),
            (coherent | Flags::HOST_CACHED, 1),
            (Flags::DEVICE_LOCAL | Flags::DEVICE_COHERENT_AMD, 0),
        ]
        .map(|(property_flags, heap_index)| vk::MemoryType { property_flags, heap_index });
        let memory = vk::PhysicalDeviceMemoryProperties::default().memory_heaps(&heaps).memory_types(&types);
        let choose = |location, size, memory_type_bits| {
            memory_types(&memory, location, vk::MemoryRequirements { size, alignment: 16, memory_type_bits })
        };
        assert_eq!(choose(Location::Device, 1 << 20, !0), [1, 0]);
        assert_eq!(choose(Location::Host, 1 << 20, !0), [4, 2, 0]);
        assert_eq!(choose(Location::Host, 1 << 30, !0), [4, 2]);
        assert_eq!(choose(Location::Host, 1 << 20, 0b1111), [2, 0]);
    }
}
