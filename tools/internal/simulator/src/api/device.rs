//! Instances and devices.

use std::ffi::c_char;
use std::sync::Arc;

use ash::vk;

use super::handle::Object;
use super::{enumerate, features};
use crate::features::Features;
use crate::memory::AddressSpace;
use crate::queue::Queue;
use crate::settings::{PROFILE_VARIABLE, Settings};
use crate::stop::stop;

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
    let settings = physical.get().clone();
    let features = match features::enabled(settings.profile, &*description) {
        Ok(features) => features,
        Err(error) => return error,
    };
    let addresses = Arc::new(AddressSpace::new(&settings));
    let queue = vk::Queue::create(Queue::start(&settings, addresses.clone()));
    vk::Device::deliver(Device { settings, features, addresses, queue }, out)
}

pub unsafe extern "system" fn destroy_device(device: vk::Device, _: *const vk::AllocationCallbacks) {
    if let Some(device) = device.take() {
        device.queue.take();
    }
}

pub unsafe extern "system" fn queue(device: vk::Device, _: u32, _: u32, out: *mut vk::Queue) {
    *out = device.get().queue;
}
