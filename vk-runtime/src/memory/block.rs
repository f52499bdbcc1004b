//! A Vulkan buffer with a memory object of its own, and the choice of that memory's type.

use std::cmp::Reverse;
use std::sync::Arc;

use ash::vk::{self, MemoryPropertyFlags as Flags};

use super::{PAGE, Region, gap};
use crate::error::{During, Error, Result};
use crate::gpu::Gpu;

/// Whose memory it is. Kernels can reach both.
#[derive(Clone, Copy, PartialEq)]
pub enum Location {
    Device,
    /// Mapped and coherent, so it is never flushed or invalidated. Vulkan promises such a type.
    Host,
}

/// Its owner must not drop it while the device may use it.
pub struct Block {
    gpu: Arc<Gpu>,
    memory: vk::DeviceMemory,
    /// It starts on a page and ends before the buffer does, so the regions of two blocks never touch.
    pub region: Region,
}

impl Block {
    /// The most bytes that a block can have, in whole pages, given the device's limit for a Vulkan buffer.
    pub fn limit(buffer_bytes: u64) -> u64 {
        buffer_bytes.saturating_sub(PAGE) / PAGE * PAGE
    }

    /// The size must be within the limit.
    pub fn new(gpu: &Arc<Gpu>, location: Location, bytes: u64) -> Result<Block> {
        let device = &gpu.device;
        let usage = vk::BufferUsageFlags::TRANSFER_SRC
            | vk::BufferUsageFlags::TRANSFER_DST
            | vk::BufferUsageFlags::STORAGE_BUFFER
            | vk::BufferUsageFlags::SHADER_DEVICE_ADDRESS;
        // Drivers promise little about a buffer's address, so it has a page to spare.
        let description = vk::BufferCreateInfo::default().size(bytes + PAGE).usage(usage);
        // SAFETY: the size is neither zero nor too large, and device addresses are enabled.
        let buffer = unsafe { device.create_buffer(&description, None) }.during("vkCreateBuffer")?;
        let region = Region { buffer, offset: 0, bytes, address: 0, host_address: None };
        let mut block = Block { gpu: gpu.clone(), memory: vk::DeviceMemory::null(), region };

        // SAFETY: the buffer is the device's.
        let requirements = unsafe { device.get_buffer_memory_requirements(buffer) };
        block.memory = allocate(gpu, location, requirements)?;
        // SAFETY: the memory meets the buffer's requirements, and the host's location has only types that map.
        unsafe {
            device.bind_buffer_memory(buffer, block.memory, 0).during("vkBindBufferMemory")?;
            let query = vk::BufferDeviceAddressInfo::default().buffer(buffer);
            block.region.address = device.get_buffer_device_address(&query);
            if location == Location::Host {
                let mapped = device.map_memory(block.memory, 0, vk::WHOLE_SIZE, vk::MemoryMapFlags::empty());
                block.region.host_address = Some(mapped.during("vkMapMemory")?.expose_provenance());
            }
        }
        block.region = block.region.part(gap(block.region.address, PAGE), bytes);
        Ok(block)
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: the device is done with both, as the owner has seen to. Freeing unmaps, and ignores a null handle.
        unsafe {
            self.gpu.device.destroy_buffer(self.region.buffer, None);
            self.gpu.device.free_memory(self.memory, None);
        }
    }
}

/// From the best type whose heap has room.
fn allocate(gpu: &Gpu, location: Location, requirements: vk::MemoryRequirements) -> Result<vk::DeviceMemory> {
    for index in memory_types(&gpu.memory, location, requirements) {
        let mut flags = vk::MemoryAllocateFlagsInfo::default().flags(vk::MemoryAllocateFlags::DEVICE_ADDRESS);
        let description = vk::MemoryAllocateInfo::default()
            .allocation_size(requirements.size)
            .memory_type_index(index as u32)
            .push_next(&mut flags);
        // SAFETY: the type needs no feature, and its heap is large enough. The allocator counts the objects.
        match unsafe { gpu.device.allocate_memory(&description, None) }.during("vkAllocateMemory") {
            Err(Error::OutOfMemory(_)) => {}
            result => return result,
        }
    }
    Err(Error::OutOfMemory(format!("no heap has room for {} bytes", requirements.size)))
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
        Location::Host => Flags::HOST_VISIBLE | Flags::HOST_COHERENT,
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
        Location::Host => usable.sort_by_key(|&index| {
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
