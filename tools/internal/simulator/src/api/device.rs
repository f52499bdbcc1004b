//! Instances and devices.

use std::collections::BTreeMap;
use std::ffi::c_char;
use std::sync::Arc;

use ash::vk;

use super::handle::Object;
use super::{enumerate, features, reports, slice};
use crate::features::Features;
use crate::memory::AddressSpace;
use crate::queue::{Engine, Queue};
use crate::settings::{PROFILE_VARIABLE, Settings};
use crate::stop::{require, stop};

pub struct Device {
    pub settings: Settings,
    pub features: Features,
    pub addresses: Arc<AddressSpace>,
    pub engine: Arc<Engine>,
    /// By their family and their index in it.
    pub queues: BTreeMap<(u32, u32), vk::Queue>,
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
    let device = |device_index| vk::PhysicalDevice::create(Settings { device_index, ..settings.clone() });
    vk::Instance::deliver((0..settings.devices).map(device).collect(), out)
}

pub unsafe extern "system" fn destroy_instance(instance: vk::Instance, _: *const vk::AllocationCallbacks) {
    for physical in instance.take().unwrap_or_default() {
        physical.take();
    }
}

pub unsafe extern "system" fn physical_devices(
    instance: vk::Instance,
    count: *mut u32,
    out: *mut vk::PhysicalDevice,
) -> vk::Result {
    enumerate(instance.get(), count, out)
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
    let engine = Arc::new(Engine::new(&settings, addresses.clone()));
    let families = reports::families(&settings);
    let mut queues = BTreeMap::new();
    for wanted in slice((*description).p_queue_create_infos, (*description).queue_create_info_count) {
        let family = wanted.queue_family_index;
        let has_them = families.get(family as usize).is_some_and(|it| wanted.queue_count <= it.queue_count);
        require(has_them, "a device is created with more queues than their family has");
        queues.extend(
            (0..wanted.queue_count).map(|index| ((family, index), vk::Queue::create(Queue::start(&engine)))),
        );
    }
    vk::Device::deliver(Device { settings, features, addresses, engine, queues }, out)
}

pub unsafe extern "system" fn destroy_device(device: vk::Device, _: *const vk::AllocationCallbacks) {
    if let Some(device) = device.take() {
        device.queues.into_values().for_each(|queue| drop(queue.take()));
    }
}

pub unsafe extern "system" fn queue(device: vk::Device, family: u32, index: u32, out: *mut vk::Queue) {
    let queue = device.get().queues.get(&(family, index));
    *out =
        *queue.unwrap_or_else(|| stop("invalid use of Vulkan: the device was not created with this queue"));
}
