//! The logical device.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use ash::vk;
use ptxvk_translator::{Capability, Feature, MatrixSums};

use crate::adapter::{Adapter, Instance, offers};
use crate::cache::Cache;
use crate::clock::Clock;
use crate::error::{During, Error, Result};
use crate::matrices;
use crate::queues::Queues;
use crate::subgroups::FullSubgroups;

/// No lock here guards anything that a panic could leave half changed.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub struct Gpu {
    pub device: LogicalDevice,
    pub queues: Queues,
    pub queue_family: u32,
    pub subgroups: FullSubgroups,
    pub driver: vk::DriverId,
    pub cache: Cache,
    pub clock: Clock,
    pub host_import: Option<HostImport>,
    /// Tells this device and this build of its driver from others.
    pub identity: Vec<u8>,
    pub memory: vk::PhysicalDeviceMemoryProperties,
    /// The limits on one buffer's size, and on the number of memory objects.
    pub buffer_bytes: u64,
    pub memory_objects: u32,
    /// The memory objects that exist.
    pub live_memory_objects: AtomicU32,
    /// Present if it does without device addresses: the high words that its blocks have been given in their place.
    pub high_words: Option<Mutex<BTreeSet<u16>>>,
    /// Whether its blocks must keep clear of the addresses of other devices, and of the host's.
    pub has_distinct_addresses: bool,
    /// Whether any submission has been seen to run.
    pub has_run: AtomicBool,
    /// Why it is lost, if it is.
    lost: OnceLock<String>,
}

/// `VK_EXT_external_memory_host`.
pub struct HostImport {
    pub functions: ash::ext::external_memory_host::Device,
    /// Of the start and the size of what is imported.
    pub alignment: u64,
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
        let lacks = |feature| adapter.target.lacks.contains(&feature);
        let features = vk::PhysicalDeviceFeatures::default()
            .shader_int64(!lacks(Feature::Int64))
            .shader_float64(has(Capability::Float64));
        let mut features11 = vk::PhysicalDeviceVulkan11Features::default()
            .storage_buffer16_bit_access(has(Capability::Storage16));
        let mut features12 = vk::PhysicalDeviceVulkan12Features::default()
            .buffer_device_address(!lacks(Feature::DeviceAddresses))
            .vulkan_memory_model(!lacks(Feature::MemoryModel))
            .shader_float16(
                has(Capability::Float16) || matrices::uses(has, &[MatrixSums::Single, MatrixSums::Half]),
            )
            .shader_int8(matrices::uses(has, &[MatrixSums::Integer]))
            .storage_buffer8_bit_access(has(Capability::Storage8))
            .shader_buffer_int64_atomics(has(Capability::GlobalAtomics64))
            .shader_shared_int64_atomics(has(Capability::SharedAtomics64));
        let priorities = vec![1.0; adapter.queues as usize];
        let queues = [vk::DeviceQueueCreateInfo::default()
            .queue_family_index(adapter.queue_family)
            .queue_priorities(&priorities)];
        let mut optional = adapter.extensions.unlinked();
        let mut features = optional.link(vk::PhysicalDeviceFeatures2::default().features(features));
        let mut description =
            vk::DeviceCreateInfo::default().queue_create_infos(&queues).push_next(&mut features);
        if adapter.has_vulkan12 {
            description = description.push_next(&mut features11).push_next(&mut features12);
        }

        let mut extensions = Vec::from_iter(adapter.extensions.names().iter().map(|name| name.as_ptr()));
        // A driver that offers this one, as MoltenVK does, must be told that its subset will do.
        let subset = ash::khr::portability_subset::NAME;
        extensions.extend(offers(&adapter.offered, subset).then_some(subset.as_ptr()));
        extensions
            .extend(adapter.timer.is_calibrated.then_some(ash::ext::calibrated_timestamps::NAME.as_ptr()));
        extensions.extend(adapter.import_alignment.map(|_| ash::ext::external_memory_host::NAME.as_ptr()));
        let mut subgroups = vk::PhysicalDeviceSubgroupSizeControlFeatures::default()
            .compute_full_subgroups(true)
            .subgroup_size_control(adapter.subgroups.is_chosen);
        if adapter.target.subgroup_size.is_some() {
            extensions.push(ash::ext::subgroup_size_control::NAME.as_ptr());
            description = description.push_next(&mut subgroups);
        }
        let description = description.enabled_extension_names(&extensions);
        // SAFETY: the device has reported every feature that is enabled, and the queue family.
        let raw = unsafe { adapter.instance.raw.create_device(adapter.physical, &description, None) }
            .during("vkCreateDevice")?;
        let device = LogicalDevice { raw, _instance: adapter.instance.clone() };
        // SAFETY: the device was created with these queues.
        let queue = |index| unsafe { device.get_device_queue(adapter.queue_family, index) };
        let queues = Queues::new((0..adapter.queues).map(queue));
        let host_import = adapter.import_alignment.map(|alignment| HostImport {
            functions: ash::ext::external_memory_host::Device::new(&adapter.instance.raw, &device),
            alignment,
        });
        Ok(Gpu {
            device,
            queues,
            host_import,
            queue_family: adapter.queue_family,
            subgroups: adapter.subgroups.clone(),
            driver: adapter.driver,
            cache,
            clock: Clock::new(adapter.timer),
            identity: adapter.identity.clone(),
            memory: adapter.memory,
            buffer_bytes: adapter.info.limits.buffer_bytes,
            memory_objects: adapter.memory_objects,
            live_memory_objects: AtomicU32::new(0),
            high_words: adapter.target.binds_memory().then(Mutex::default),
            has_distinct_addresses: false,
            has_run: AtomicBool::new(false),
            lost: OnceLock::new(),
        })
    }

    pub fn binds_memory(&self) -> bool {
        self.high_words.is_some()
    }

    /// Drivers need not go on reporting a loss, so it is remembered here.
    pub fn check_alive(&self) -> Result<()> {
        self.lost.get().map_or(Ok(()), |cause| Err(Error::DeviceLost(cause.clone())))
    }

    /// Gives the device up, and gives the error that it will have from now on.
    pub fn lose(&self, error: Error) -> Error {
        let cause = self.lost.get_or_init(|| match error {
            Error::DeviceLost(cause) => cause,
            other => other.to_string(),
        });
        Error::DeviceLost(cause.clone())
    }
}
