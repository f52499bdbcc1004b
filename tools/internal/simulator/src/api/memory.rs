//! Device memory and buffers.

use std::ffi::c_void;
use std::sync::{Arc, OnceLock};

use ash::vk;

use super::chained;
use super::handle::Object;
use crate::memory::{Binding, PAGE_BYTES};
use crate::stop::{require, stop};

pub struct Buffer {
    size: u64,
    usage: vk::BufferUsageFlags,
    /// Whether it was created for imported memory.
    is_external: bool,
    binding: OnceLock<Arc<Binding>>,
}

impl Buffer {
    /// Its memory, for a use that it must have been created for.
    pub fn bound(&self, usage: vk::BufferUsageFlags) -> Arc<Binding> {
        require(self.usage.contains(usage), format_args!("a buffer lacks the usage {usage:?}"));
        self.binding.get().cloned().unwrap_or_else(|| stop("a buffer is used before it has memory"))
    }
}

unsafe fn require_addresses(device: vk::Device, user: &str) {
    require(
        device.get().features.device_addresses,
        format_args!("{user} needs bufferDeviceAddress, which is not enabled"),
    );
}

/// Vulkan has a storage buffer's memory aligned as its descriptors must be.
unsafe fn buffer_alignment(device: vk::Device) -> u64 {
    device.get().settings.profile.descriptors.offset_alignment
}

pub unsafe extern "system" fn allocate(
    device: vk::Device,
    description: *const vk::MemoryAllocateInfo,
    _: *const vk::AllocationCallbacks,
    out: *mut vk::DeviceMemory,
) -> vk::Result {
    let description = &*description;
    let flags = chained::<vk::MemoryAllocateFlagsInfo>(description.p_next).map(|extra| extra.flags);
    let has_address = flags.unwrap_or_default().contains(vk::MemoryAllocateFlags::DEVICE_ADDRESS);
    if has_address {
        require_addresses(device, "the allocation flag DEVICE_ADDRESS");
    }
    let imported = chained::<vk::ImportMemoryHostPointerInfoEXT>(description.p_next).map(|import| {
        check_host_pointer(device, import.handle_type, import.p_host_pointer);
        require(
            description.allocation_size.is_multiple_of(PAGE_BYTES as u64),
            "imported memory is not whole pages",
        );
        let is_allowed = importable_types(device) >> description.memory_type_index & 1 == 1;
        require(is_allowed, "host memory is imported as a type that cannot have it");
        import.p_host_pointer.cast()
    });
    match device.get().addresses.allocate(
        description.allocation_size,
        description.memory_type_index,
        has_address,
        imported,
    ) {
        Ok(allocation) => vk::DeviceMemory::deliver(allocation, out),
        Err(error) => error,
    }
}

unsafe fn check_host_pointer(
    device: vk::Device,
    kind: vk::ExternalMemoryHandleTypeFlags,
    pointer: *const c_void,
) {
    require(device.get().features.host_import, "VK_EXT_external_memory_host is not enabled");
    require(
        kind == vk::ExternalMemoryHandleTypeFlags::HOST_ALLOCATION_EXT,
        "a host pointer is of another kind",
    );
    require(pointer.addr().is_multiple_of(PAGE_BYTES), "an imported pointer is not aligned");
}

/// A single one: the first that the host caches.
unsafe fn importable_types(device: vk::Device) -> u32 {
    let properties = crate::memory::properties(&device.get().settings);
    let is_cached = |ty: &vk::MemoryType| ty.property_flags.contains(vk::MemoryPropertyFlags::HOST_CACHED);
    properties.memory_types_as_slice().iter().position(is_cached).map_or(0, |index| 1 << index)
}

pub unsafe extern "system" fn host_pointer_properties(
    device: vk::Device,
    kind: vk::ExternalMemoryHandleTypeFlags,
    pointer: *const c_void,
    out: *mut vk::MemoryHostPointerPropertiesEXT,
) -> vk::Result {
    check_host_pointer(device, kind, pointer);
    (*out).memory_type_bits = importable_types(device);
    vk::Result::SUCCESS
}

pub unsafe extern "system" fn free(
    device: vk::Device,
    memory: vk::DeviceMemory,
    _: *const vk::AllocationCallbacks,
) {
    if let Some(allocation) = memory.take() {
        device.get().addresses.free(&allocation);
    }
}

pub unsafe extern "system" fn map(
    _: vk::Device,
    memory: vk::DeviceMemory,
    offset: u64,
    _: u64,
    _: vk::MemoryMapFlags,
    out: *mut *mut c_void,
) -> vk::Result {
    let allocation = memory.get();
    let is_visible = allocation.ty.property_flags.contains(vk::MemoryPropertyFlags::HOST_VISIBLE);
    require(is_visible, "memory that the host cannot see is mapped");
    *out = allocation.map().add(offset as usize).cast();
    vk::Result::SUCCESS
}

/// All memory that can be mapped is coherent, and stays where it is.
pub extern "system" fn unmap(_: vk::Device, _: vk::DeviceMemory) {}

pub unsafe extern "system" fn create_buffer(
    device: vk::Device,
    description: *const vk::BufferCreateInfo,
    _: *const vk::AllocationCallbacks,
    out: *mut vk::Buffer,
) -> vk::Result {
    let vk::BufferCreateInfo { size, usage, .. } = *description;
    let most = device.get().settings.profile.buffer_bytes;
    require(
        (1..=most).contains(&size),
        format_args!("a buffer has {size} bytes, and maxBufferSize is {most}"),
    );
    if usage.contains(vk::BufferUsageFlags::SHADER_DEVICE_ADDRESS) {
        require_addresses(device, "the buffer usage SHADER_DEVICE_ADDRESS");
    }
    let is_external = chained::<vk::ExternalMemoryBufferCreateInfo>((*description).p_next).is_some();
    vk::Buffer::deliver(Buffer { size, usage, is_external, binding: OnceLock::new() }, out)
}

pub unsafe extern "system" fn destroy_buffer(
    device: vk::Device,
    buffer: vk::Buffer,
    _: *const vk::AllocationCallbacks,
) {
    if let Some(binding) = buffer.take().and_then(|buffer| buffer.binding.into_inner()) {
        device.get().addresses.unbind(&binding);
    }
}

pub unsafe extern "system" fn requirements(
    device: vk::Device,
    buffer: vk::Buffer,
    out: *mut vk::MemoryRequirements,
) {
    let alignment = buffer_alignment(device);
    *out = vk::MemoryRequirements {
        size: buffer.get().size.next_multiple_of(alignment),
        alignment,
        memory_type_bits: (1 << crate::memory::properties(&device.get().settings).memory_type_count) - 1,
    };
}

pub unsafe extern "system" fn requirements2(
    device: vk::Device,
    question: *const vk::BufferMemoryRequirementsInfo2,
    out: *mut vk::MemoryRequirements2,
) {
    requirements(device, (*question).buffer, &raw mut (*out).memory_requirements);
}

pub unsafe extern "system" fn bind(
    device: vk::Device,
    buffer: vk::Buffer,
    memory: vk::DeviceMemory,
    offset: u64,
) -> vk::Result {
    let (buffer, allocation) = (buffer.get(), memory.get());
    let has_address = buffer.usage.contains(vk::BufferUsageFlags::SHADER_DEVICE_ADDRESS);
    require(offset.is_multiple_of(buffer_alignment(device)), "a buffer's memory is not aligned");
    require(offset + buffer.size <= allocation.size, "a buffer does not fit its memory");
    require(buffer.is_external || !allocation.is_imported(), "a buffer was not created for imported memory");
    require(allocation.has_address || !has_address, "memory was allocated without a device address");
    let binding = device.get().addresses.bind(allocation.clone(), offset, buffer.size, has_address);
    require(buffer.binding.set(binding).is_ok(), "a buffer is bound twice");
    vk::Result::SUCCESS
}

pub unsafe extern "system" fn address(
    device: vk::Device,
    description: *const vk::BufferDeviceAddressInfo,
) -> u64 {
    require_addresses(device, "vkGetBufferDeviceAddress");
    (*description).buffer.get().bound(vk::BufferUsageFlags::SHADER_DEVICE_ADDRESS).address
}
