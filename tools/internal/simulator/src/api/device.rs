//! Instances and devices.

use std::ffi::{CStr, c_char};
use std::sync::Arc;

use ash::vk;

use super::handle::Object;
use super::{chained, enumerate, reports, slice};
use crate::features::Features;
use crate::memory::AddressSpace;
use crate::queue::Queue;
use crate::settings::{PROFILE_VARIABLE, Settings};
use crate::stop::{stop, unknown};

pub struct Device {
    pub settings: Settings,
    pub features: Features,
    pub addresses: Arc<AddressSpace>,
    /// The handle of all its queues.
    pub queue: vk::Queue,
}

pub unsafe extern "system" fn instance_version(out: *mut u32) -> vk::Result {
    *out = vk::API_VERSION_1_3;
    vk::Result::SUCCESS
}

pub unsafe extern "system" fn instance_extensions(
    _: *const c_char,
    count: *mut u32,
    out: *mut vk::ExtensionProperties,
) -> vk::Result {
    enumerate(&[], count, out)
}

pub unsafe extern "system" fn create_instance(
    _: *const vk::InstanceCreateInfo,
    _: *const vk::AllocationCallbacks,
    out: *mut vk::Instance,
) -> vk::Result {
    let profile = std::env::var(PROFILE_VARIABLE)
        .unwrap_or_else(|error| stop(format_args!("{PROFILE_VARIABLE}: {error}")));
    let settings = Settings::from_environment(&profile).unwrap_or_else(|error| stop(error));
    vk::Instance::deliver(vk::PhysicalDevice::create(settings), out)
}

pub unsafe extern "system" fn destroy_instance(instance: vk::Instance, _: *const vk::AllocationCallbacks) {
    if let Some(physical) = instance.take() {
        physical.take();
    }
}

pub unsafe extern "system" fn physical_devices(
    instance: vk::Instance,
    count: *mut u32,
    out: *mut vk::PhysicalDevice,
) -> vk::Result {
    enumerate(&[*instance.get()], count, out)
}

pub unsafe extern "system" fn create_device(
    physical: vk::PhysicalDevice,
    description: *const vk::DeviceCreateInfo,
    _: *const vk::AllocationCallbacks,
    out: *mut vk::Device,
) -> vk::Result {
    let (settings, description) = (*physical.get(), &*description);
    let (profile, offered) = (settings.profile, reports::extension_names(settings.profile));
    let extensions = slice(description.pp_enabled_extension_names, description.enabled_extension_count);
    if !extensions.iter().all(|&name| offered.contains(&CStr::from_ptr(name))) {
        return vk::Result::ERROR_EXTENSION_NOT_PRESENT;
    }
    let features = enabled_features(description);
    let optional = [
        (features.float64, profile.float64),
        (features.global_atomics64, profile.global_atomics64),
        (features.shared_atomics64, profile.shared_atomics64),
        (features.subgroup_uniform_control_flow, profile.subgroup_uniform_control_flow),
        (features.maximal_reconvergence, profile.maximal_reconvergence),
    ];
    if optional.iter().any(|&(is_enabled, is_present)| is_enabled && !is_present) {
        return vk::Result::ERROR_FEATURE_NOT_PRESENT;
    }
    let addresses = Arc::new(AddressSpace::new(&settings));
    let queue = vk::Queue::create(Queue::start(&settings, addresses.clone()));
    vk::Device::deliver(Device { settings, features, addresses, queue }, out)
}

unsafe fn enabled_features(description: &vk::DeviceCreateInfo) -> Features {
    unsafe fn read<T: vk::TaggedStructure + Copy + Default>(description: &vk::DeviceCreateInfo) -> T {
        chained::<T>(description.p_next).copied().unwrap_or_default()
    }
    let in_chain = read::<vk::PhysicalDeviceFeatures2>(description).features;
    let v10 = description.p_enabled_features.as_ref().unwrap_or(&in_chain);
    let v11: vk::PhysicalDeviceVulkan11Features = read(description);
    let v12: vk::PhysicalDeviceVulkan12Features = read(description);
    let v13: vk::PhysicalDeviceVulkan13Features = read(description);
    let sizes: vk::PhysicalDeviceSubgroupSizeControlFeatures = read(description);
    let uniform: vk::PhysicalDeviceShaderSubgroupUniformControlFlowFeaturesKHR = read(description);
    let maximal: vk::PhysicalDeviceShaderMaximalReconvergenceFeaturesKHR = read(description);
    if v12.vulkan_memory_model_availability_visibility_chains != 0 {
        unknown("the feature vulkanMemoryModelAvailabilityVisibilityChains");
    }
    Features {
        int64: v10.shader_int64 != 0,
        float64: v10.shader_float64 != 0,
        storage8: v12.storage_buffer8_bit_access != 0,
        storage16: v11.storage_buffer16_bit_access != 0,
        global_atomics64: v12.shader_buffer_int64_atomics != 0,
        shared_atomics64: v12.shader_shared_int64_atomics != 0,
        device_addresses: v12.buffer_device_address != 0,
        memory_model: v12.vulkan_memory_model != 0,
        device_scope: v12.vulkan_memory_model_device_scope != 0,
        subgroup_size_control: sizes.subgroup_size_control | v13.subgroup_size_control != 0,
        full_subgroups: sizes.compute_full_subgroups | v13.compute_full_subgroups != 0,
        subgroup_uniform_control_flow: uniform.shader_subgroup_uniform_control_flow != 0,
        maximal_reconvergence: maximal.shader_maximal_reconvergence != 0,
    }
}

pub unsafe extern "system" fn destroy_device(device: vk::Device, _: *const vk::AllocationCallbacks) {
    if let Some(device) = device.take() {
        device.queue.take();
    }
}

pub unsafe extern "system" fn queue(device: vk::Device, _: u32, _: u32, out: *mut vk::Queue) {
    *out = device.get().queue;
}
