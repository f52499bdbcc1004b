//! The logical device, and blocks of its memory.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use ash::vk;
use gpu_allocator::vulkan::{
    Allocation, AllocationCreateDesc, AllocationScheme, Allocator, AllocatorCreateDesc,
};
use gpu_allocator::{AllocationError, MemoryLocation};
use ptxvk_translator::Capability;

use crate::adapter::{Adapter, Instance};
use crate::cache::Cache;
use crate::error::{During, Error, Result};

/// No lock here guards anything that a panic could leave half changed.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub struct Gpu {
    /// Declared before the device, so that it is dropped first.
    allocator: Mutex<Allocator>,
    pub device: LogicalDevice,
    pub queue: Mutex<vk::Queue>,
    pub queue_family: u32,
    pub has_several_subgroup_sizes: bool,
    pub cache: Cache,
    /// The nanoseconds of a timestamp's tick, and its bits.
    pub clock: Option<(f32, u32)>,
    /// Tells this device and this build of its driver from others.
    pub identity: Vec<u8>,
    largest_block: u64,
}

pub struct LogicalDevice {
    raw: ash::Device,
    _instance: Arc<Instance>,
}

impl std::ops::Deref for LogicalDevice {
    type Target = ash::Device;

    fn deref(&self) -> &ash::Device {
        &self.raw
    }
}

impl Drop for LogicalDevice {
    fn drop(&mut self) {
        // SAFETY: every object of the device holds its `Gpu`, so none is left.
        unsafe { self.raw.destroy_device(None) };
    }
}

impl Gpu {
    pub fn new(adapter: &Adapter, cache: Cache) -> Result<Gpu> {
        let has = |capability| adapter.target.capabilities.contains(&capability);
        let features =
            vk::PhysicalDeviceFeatures::default().shader_int64(true).shader_float64(has(Capability::Float64));
        let mut features11 = vk::PhysicalDeviceVulkan11Features::default()
            .storage_buffer16_bit_access(has(Capability::Storage16));
        let mut features12 = vk::PhysicalDeviceVulkan12Features::default()
            .buffer_device_address(true)
            .vulkan_memory_model(true)
            .storage_buffer8_bit_access(has(Capability::Storage8))
            .shader_buffer_int64_atomics(has(Capability::GlobalAtomics64))
            .shader_shared_int64_atomics(has(Capability::SharedAtomics64));
        let queues = [vk::DeviceQueueCreateInfo::default()
            .queue_family_index(adapter.queue_family)
            .queue_priorities(&[1.0])];
        let mut description = vk::DeviceCreateInfo::default()
            .queue_create_infos(&queues)
            .enabled_features(&features)
            .push_next(&mut features11)
            .push_next(&mut features12);
        // SAFETY: the instance is alive.
        let offered = unsafe { adapter.instance.raw.enumerate_device_extension_properties(adapter.physical) };
        // A driver that offers this one, as MoltenVK does, must be told that its subset will do.
        let subset = ash::khr::portability_subset::NAME;
        let mut extensions = Vec::from_iter(
            crate::adapter::offers(&offered.unwrap_or_default(), subset).then_some(subset.as_ptr()),
        );
        let mut subgroups = vk::PhysicalDeviceSubgroupSizeControlFeatures::default()
            .compute_full_subgroups(true)
            .subgroup_size_control(adapter.has_several_subgroup_sizes);
        if adapter.target.subgroup_size.is_some() {
            extensions.push(ash::ext::subgroup_size_control::NAME.as_ptr());
            description = description.push_next(&mut subgroups);
        }
        let description = description.enabled_extension_names(&extensions);
        // SAFETY: the device has reported every feature that is enabled, and the queue family.
        let raw = unsafe { adapter.instance.raw.create_device(adapter.physical, &description, None) }
            .during("vkCreateDevice")?;
        let device = LogicalDevice { raw, _instance: adapter.instance.clone() };
        // SAFETY: the device was created with this queue.
        let queue = unsafe { device.get_device_queue(adapter.queue_family, 0) };
        let allocator = Allocator::new(&AllocatorCreateDesc {
            instance: adapter.instance.raw.clone(),
            device: device.raw.clone(),
            physical_device: adapter.physical,
            debug_settings: Default::default(),
            buffer_device_address: true,
            allocation_sizes: Default::default(),
        });
        Ok(Gpu {
            allocator: Mutex::new(allocator.map_err(|error| Error::Driver(error.to_string()))?),
            device,
            queue: Mutex::new(queue),
            queue_family: adapter.queue_family,
            has_several_subgroup_sizes: adapter.has_several_subgroup_sizes,
            cache,
            clock: adapter.clock,
            identity: adapter.identity.clone(),
            largest_block: adapter.info.limits.buffer_bytes,
        })
    }
}

/// A Vulkan buffer with its memory. Its owner must not drop it while the device may use it.
pub struct Block {
    gpu: Arc<Gpu>,
    pub buffer: vk::Buffer,
    allocation: Allocation,
    /// The first aligned byte, as an offset in the buffer and as a device address.
    pub start: u64,
    pub address: u64,
}

impl Block {
    /// Drivers promise little about a buffer's address, so it is made larger by its alignment.
    pub fn new(gpu: &Arc<Gpu>, bytes: u64, align: u64, location: MemoryLocation) -> Result<Block> {
        let size = bytes.saturating_add(align);
        if size > gpu.largest_block {
            let most = gpu.largest_block;
            return Err(Error::OutOfMemory(format!(
                "cannot allocate {bytes} bytes: the device's limit for one buffer is {most}"
            )));
        }
        let usage = vk::BufferUsageFlags::TRANSFER_SRC
            | vk::BufferUsageFlags::TRANSFER_DST
            | vk::BufferUsageFlags::STORAGE_BUFFER
            | vk::BufferUsageFlags::SHADER_DEVICE_ADDRESS;
        // SAFETY: the size is not zero, and device addresses are enabled.
        let buffer = unsafe {
            gpu.device.create_buffer(&vk::BufferCreateInfo::default().size(size).usage(usage), None)
        };
        let buffer = buffer.during("vkCreateBuffer")?;
        let mut block =
            Block { gpu: gpu.clone(), buffer, allocation: Allocation::default(), start: 0, address: 0 };
        // SAFETY: the buffer is the device's.
        let requirements = unsafe { gpu.device.get_buffer_memory_requirements(buffer) };
        let allocation_scheme = AllocationScheme::GpuAllocatorManaged;
        let request =
            AllocationCreateDesc { name: "ptxvk", requirements, location, linear: true, allocation_scheme };
        block.allocation = lock(&gpu.allocator).allocate(&request).map_err(|error| match error {
            AllocationError::OutOfMemory => {
                Error::OutOfMemory(format!("the device has no room for {bytes} more bytes"))
            }
            other => Error::Driver(other.to_string()),
        })?;
        // SAFETY: the allocation meets the buffer's requirements, and nothing else is bound to its range.
        let address = unsafe {
            let (memory, offset) = (block.allocation.memory(), block.allocation.offset());
            gpu.device.bind_buffer_memory(buffer, memory, offset).during("vkBindBufferMemory")?;
            gpu.device.get_buffer_device_address(&vk::BufferDeviceAddressInfo::default().buffer(buffer))
        };
        block.address = address.next_multiple_of(align);
        block.start = block.address - address;
        Ok(block)
    }

    pub fn host_pointer(&self) -> Option<*mut u8> {
        Some(self.allocation.mapped_ptr()?.as_ptr().cast::<u8>().wrapping_add(self.start as usize))
    }

    /// The bytes from the aligned start on, of a block that the host can see. Such memory is coherent.
    pub fn mapped(&mut self) -> &mut [u8] {
        &mut self.allocation.mapped_slice_mut().expect("the block is in host-visible memory")
            [self.start as usize..]
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: the device is done with the buffer, as its owner has seen to.
        unsafe { self.gpu.device.destroy_buffer(self.buffer, None) };
        // This fails only for an allocation that is not this allocator's.
        let _ = lock(&self.gpu.allocator).free(std::mem::take(&mut self.allocation));
    }
}
