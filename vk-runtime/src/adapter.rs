//! The Vulkan instance, and what its devices say of themselves.

use std::collections::BTreeSet;
use std::ffi::CStr;
use std::sync::Arc;

use ash::vk;
use ptxvk_translator::description::Bindings;
use ptxvk_translator::limits::BLOCK_THREADS;
use ptxvk_translator::{Capability, Feature, Target, Workaround};

use crate::capacity::{self, Capacity};
use crate::clock::Timer;
use crate::error::{During, Error, Result};
use crate::extensions::Extensions;
use crate::memory::Block;
use crate::queues::MOST_QUEUES;
use crate::subgroups::{self, FullSubgroups};

const INSTALL_LOADER: &str = "install it: on Debian and Ubuntu, `apt install libvulkan1 mesa-vulkan-drivers`";
const NO_DRIVER: &str = "there is no Vulkan driver; install your GPU's, or lavapipe, which runs on the CPU: \
                         on Debian and Ubuntu, `apt install mesa-vulkan-drivers`";

/// Its PCI vendor number.
pub(crate) const NVIDIA: u32 = 0x10de;

pub(crate) struct Instance {
    pub raw: ash::Instance,
    /// Also keeps the loader's library open.
    pub entry: ash::Entry,
}

impl Drop for Instance {
    fn drop(&mut self) {
        // SAFETY: every device holds its instance, so none is left.
        unsafe { self.raw.destroy_instance(None) };
    }
}

/// What sort of hardware a device is, best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum DeviceKind {
    Discrete,
    Integrated,
    Other,
    Cpu,
}

/// The limits of a device that a launch or an allocation can meet.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Limits {
    /// Threads in a block.
    pub block_threads: u32,
    /// Invocations in a workgroup. Each runs several threads of a block that has more.
    pub invocations: u32,
    /// Workgroup memory. A block that needs more shared memory has it in global memory, which is slower.
    pub shared_bytes: u32,
    /// Blocks in one dispatch; a larger grid is split.
    pub dispatch_blocks: [u32; 3],
    /// The size of one buffer.
    pub buffer_bytes: u64,
    /// The largest heap of its own memory.
    pub memory_bytes: u64,
}

/// A place on the PCI bus.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs)]
pub struct PciAddress {
    pub domain: u32,
    pub bus: u32,
    pub device: u32,
    pub function: u32,
}

/// A Vulkan device, as it is listed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// Its place in the list.
    pub index: usize,
    /// Its name.
    pub name: String,
    /// Its driver's name and version.
    pub driver: String,
    /// What tells it from other devices in any process.
    pub uuid: [u8; 16],
    /// What sort of hardware it is.
    pub kind: DeviceKind,
    /// Where it is plugged in, if it is and its driver tells.
    pub pci_address: Option<PciAddress>,
    /// Whether [`crate::Device::import`] works.
    pub imports_host_memory: bool,
    /// Its default subgroup size.
    pub subgroup_size: u32,
    /// Its multiprocessors, compute units, shader cores or processor cores. It is 32 where Vulkan does not tell.
    pub multiprocessors: u32,
    /// Its limits.
    pub limits: Limits,
    /// What it lacks of the baseline. It can be opened only if this is empty.
    pub missing: Vec<&'static str>,
}

pub(crate) struct Adapter {
    pub instance: Arc<Instance>,
    pub physical: vk::PhysicalDevice,
    pub vendor: u32,
    pub driver: vk::DriverId,
    pub queue_family: u32,
    /// How many of its queues to use.
    pub queues: u32,
    pub info: DeviceInfo,
    /// What it reports, and what is known of its driver, before the probe.
    pub target: Target,
    pub subgroups: FullSubgroups,
    pub offered: Vec<vk::ExtensionProperties>,
    pub extensions: Extensions,
    pub identity: Vec<u8>,
    pub timer: Timer,
    /// Present if it imports host memory.
    pub import_alignment: Option<u64>,
    pub memory: vk::PhysicalDeviceMemoryProperties,
    pub memory_objects: u32,
    /// Whether it has Vulkan 1.2, and not just 1.1.
    pub has_vulkan12: bool,
    /// `maxStorageBufferRange`
    bound_bytes: u64,
    /// `maxPerStageDescriptorStorageBuffers`, within the other limits on descriptors.
    storage_buffers: u32,
}

pub(crate) fn adapters() -> Result<Vec<Adapter>> {
    // SAFETY: the system's Vulkan loader is trusted to be one.
    let entry = unsafe { ash::Entry::load() }.map_err(|error| {
        Error::NoVulkan(format!("the Vulkan loader cannot be loaded ({error}); {INSTALL_LOADER}"))
    })?;
    let application = vk::ApplicationInfo::default().engine_name(c"ptxvk").api_version(vk::API_VERSION_1_2);
    let mut description = vk::InstanceCreateInfo::default().application_info(&application);
    // Without this the loader hides MoltenVK.
    let portability = [ash::khr::portability_enumeration::NAME.as_ptr()];
    // SAFETY: the loader is alive.
    let offered = unsafe { entry.enumerate_instance_extension_properties(None) }.unwrap_or_default();
    if offers(&offered, ash::khr::portability_enumeration::NAME) {
        description = description
            .flags(vk::InstanceCreateFlags::ENUMERATE_PORTABILITY_KHR)
            .enabled_extension_names(&portability);
    }
    // SAFETY: the description is complete, and outlives the call.
    let raw = match unsafe { entry.create_instance(&description, None) } {
        Err(vk::Result::ERROR_INCOMPATIBLE_DRIVER) => return Err(Error::NoVulkan(NO_DRIVER.to_owned())),
        result => result.during("vkCreateInstance")?,
    };
    let instance = Arc::new(Instance { raw, entry });
    // SAFETY: the instance is alive.
    let devices = match unsafe { instance.raw.enumerate_physical_devices() } {
        // What the loader says when none of its drivers finds hardware.
        Err(vk::Result::ERROR_INITIALIZATION_FAILED) => Vec::new(),
        result => result.during("vkEnumeratePhysicalDevices")?,
    };
    if devices.is_empty() {
        return Err(Error::NoVulkan(NO_DRIVER.to_owned()));
    }
    Ok(devices
        .into_iter()
        .enumerate()
        .map(|(index, physical)| Adapter::new(&instance, index, physical))
        .collect())
}

/// All that is asked of a device. The parts of Vulkan 1.2 stay zero for an older one.
#[derive(Default)]
struct Report {
    properties: vk::PhysicalDeviceProperties,
    properties11: vk::PhysicalDeviceVulkan11Properties<'static>,
    properties12: vk::PhysicalDeviceVulkan12Properties<'static>,
    features: vk::PhysicalDeviceFeatures,
    features11: vk::PhysicalDeviceVulkan11Features<'static>,
    features12: vk::PhysicalDeviceVulkan12Features<'static>,
    subgroups: vk::PhysicalDeviceSubgroupSizeControlProperties<'static>,
    subgroup_features: vk::PhysicalDeviceSubgroupSizeControlFeatures<'static>,
    memory: vk::PhysicalDeviceMemoryProperties,
    queue_family: Option<usize>,
    family: vk::QueueFamilyProperties,
    offered: Vec<vk::ExtensionProperties>,
    extensions: Extensions,
    capacity: Capacity,
}

impl Report {
    fn new(instance: &ash::Instance, physical: vk::PhysicalDevice) -> Report {
        let mut report = Report::default();
        // SAFETY: the device is the instance's, and is asked about Vulkan 1.2 only if it has that.
        unsafe {
            report.properties = instance.get_physical_device_properties(physical);
            report.features = instance.get_physical_device_features(physical);
            report.memory = instance.get_physical_device_memory_properties(physical);
            let families = instance.get_physical_device_queue_family_properties(physical);
            report.queue_family = capacity::compute_family(&families);
            report.family = report.queue_family.map(|index| families[index]).unwrap_or_default();
            if report.properties.api_version >= vk::API_VERSION_1_2 {
                let mut properties = vk::PhysicalDeviceProperties2::default()
                    .push_next(&mut report.properties11)
                    .push_next(&mut report.properties12);
                let mut features = vk::PhysicalDeviceFeatures2::default()
                    .push_next(&mut report.features11)
                    .push_next(&mut report.features12);
                let offered = instance.enumerate_device_extension_properties(physical).unwrap_or_default();
                if offers(&offered, ash::ext::subgroup_size_control::NAME) {
                    properties = properties.push_next(&mut report.subgroups);
                    features = features.push_next(&mut report.subgroup_features);
                }
                instance.get_physical_device_properties2(physical, &mut properties);
                report.extensions = Extensions::new(&offered, report.properties12.driver_id);
                instance.get_physical_device_features2(physical, &mut report.extensions.link(features));
                report.capacity = Capacity::new(instance, physical, &offered);
                report.offered = offered;
            } else if report.properties.api_version >= vk::API_VERSION_1_1 {
                report.ask_as_of_vulkan11(instance, physical);
            }
        }
        report
    }

    /// Such a device is used without any optional feature, so only its identity and its limits matter.
    ///
    /// # Safety
    ///
    /// The device must be the instance's, and have Vulkan 1.1.
    unsafe fn ask_as_of_vulkan11(&mut self, instance: &ash::Instance, physical: vk::PhysicalDevice) {
        let mut identity = vk::PhysicalDeviceIDProperties::default();
        let mut subgroups = vk::PhysicalDeviceSubgroupProperties::default();
        let mut limits = vk::PhysicalDeviceMaintenance3Properties::default();
        let mut driver = vk::PhysicalDeviceDriverProperties::default();
        let mut properties = vk::PhysicalDeviceProperties2::default()
            .push_next(&mut identity)
            .push_next(&mut subgroups)
            .push_next(&mut limits);
        // SAFETY: the caller vouches for the device, and it is asked about its driver only if it offers that.
        unsafe {
            let offered = instance.enumerate_device_extension_properties(physical).unwrap_or_default();
            if offers(&offered, ash::khr::driver_properties::NAME) {
                properties = properties.push_next(&mut driver);
            }
            instance.get_physical_device_properties2(physical, &mut properties);
            self.offered = offered;
        }
        self.features = vk::PhysicalDeviceFeatures::default();
        self.properties11.device_uuid = identity.device_uuid;
        self.properties11.subgroup_size = subgroups.subgroup_size;
        self.properties11.max_memory_allocation_size = limits.max_memory_allocation_size;
        self.properties12.driver_id = driver.driver_id;
        self.properties12.driver_name = driver.driver_name;
        self.properties12.driver_info = driver.driver_info;
    }

    fn missing(&self) -> Vec<&'static str> {
        let baseline = [
            ("Vulkan 1.1", self.properties.api_version >= vk::API_VERSION_1_1),
            ("a compute queue", self.queue_family.is_some()),
        ];
        baseline.into_iter().filter(|(_, has)| !has).map(|(name, _)| name).collect()
    }

    fn lacks(&self) -> BTreeSet<Feature> {
        let features = [
            (Feature::Int64, self.features.shader_int64),
            (Feature::DeviceAddresses, self.features12.buffer_device_address),
            (Feature::MemoryModel, self.features12.vulkan_memory_model),
        ];
        features.into_iter().filter(|&(_, has)| has == vk::FALSE).map(|(feature, _)| feature).collect()
    }

    fn full_subgroups(&self) -> FullSubgroups {
        FullSubgroups::new(subgroups::Reported {
            vendor: self.properties.vendor_id,
            driver: self.properties12.driver_id,
            invocations: self.invocations(),
            core: &self.properties11,
            sizes: &self.subgroups,
            features: &self.subgroup_features,
        })
    }

    fn invocations(&self) -> u32 {
        let limits = &self.properties.limits;
        limits
            .max_compute_work_group_invocations
            .min(limits.max_compute_work_group_size[0])
            .min(BLOCK_THREADS)
    }

    fn float_controls(&self) -> impl Iterator<Item = (Capability, vk::Bool32)> {
        use Capability::*;
        let controls = &self.properties12;
        let halves = self.features12.shader_float16
            & controls.shader_signed_zero_inf_nan_preserve_float16
            & controls.shader_rounding_mode_rte_float16;

        // Widths that are not independent share one subnormal mode, so each must be able to have it.
        let independence = controls.denorm_behavior_independence;
        let is_single_free = vk::Bool32::from(independence != vk::ShaderFloatControlsIndependence::NONE);
        let half = controls.shader_denorm_preserve_float16;
        let double = controls.shader_denorm_preserve_float64;
        let are_others_free = match independence {
            vk::ShaderFloatControlsIndependence::ALL => vk::TRUE,
            _ => is_single_free & half & double,
        };
        [
            (Float16, halves),
            (SpecialValues32, controls.shader_signed_zero_inf_nan_preserve_float32),
            (SpecialValues64, controls.shader_signed_zero_inf_nan_preserve_float64),
            (RoundToNearest32, controls.shader_rounding_mode_rte_float32),
            (RoundToNearest64, controls.shader_rounding_mode_rte_float64),
            (PreserveSubnormals16, half & are_others_free),
            (PreserveSubnormals32, controls.shader_denorm_preserve_float32 & is_single_free),
            (PreserveSubnormals64, double & are_others_free),
            (FlushSubnormals32, controls.shader_denorm_flush_to_zero_float32 & is_single_free),
        ]
        .into_iter()
    }

    fn target(&self) -> Target {
        use Capability::*;
        let is_lavapipe = self.properties12.driver_id == vk::DriverId::MESA_LLVMPIPE;
        let arithmetic = vk::SubgroupFeatureFlags::ARITHMETIC | vk::SubgroupFeatureFlags::CLUSTERED;
        let reported = [
            (Float64, self.features.shader_float64),
            (Storage8, self.features12.storage_buffer8_bit_access),
            (Storage16, self.features11.storage_buffer16_bit_access),
            (GlobalAtomics64, self.features12.shader_buffer_int64_atomics),
            (SharedAtomics64, self.features12.shader_shared_int64_atomics),
            (SubgroupArithmetic, self.properties11.subgroup_supported_operations.contains(arithmetic).into()),
            // A probe can only disprove correct rounding. lavapipe uses the processor's own instructions.
            (ExactDivision32, is_lavapipe.into()),
            (ExactDivision64, is_lavapipe.into()),
            (AlwaysReconverges, is_lavapipe.into()),
        ];
        let reported =
            reported.into_iter().chain(self.float_controls()).chain(self.extensions.capabilities());
        let mut target = Target::portable();
        target.capabilities =
            reported.filter(|&(_, has)| has != 0).map(|(capability, _)| capability).collect();
        target.push_constant_bytes = self.properties.limits.max_push_constants_size;
        target.shared_bytes = self.properties.limits.max_compute_shared_memory_size;
        target.subgroup_size = self.full_subgroups().preferred();
        target.lacks = self.lacks();
        target.invocations = Some(self.invocations()).filter(|&most| most < BLOCK_THREADS);
        target.workarounds = BTreeSet::new();
        if is_lavapipe {
            target.workarounds.extend([
                Workaround::FalseBarriers,
                Workaround::FalseZeros,
                Workaround::WholeDoubles,
                Workaround::LargeLocals,
            ]);
        }
        if self.properties12.driver_id == vk::DriverId::MESA_NVK {
            target.workarounds.insert(Workaround::SlowReductions);
        }
        if self.properties12.driver_id == vk::DriverId::INTEL_OPEN_SOURCE_MESA {
            target.workarounds.insert(Workaround::HugeLocals);
        }
        if self.properties12.driver_id == vk::DriverId::GOOGLE_SWIFTSHADER {
            target.workarounds.extend([Workaround::SlowElse, Workaround::LargeLocals]);
        }
        if self.properties12.driver_id == vk::DriverId::MOLTENVK {
            target.workarounds.insert(Workaround::RelaxedAtomics);
        }
        // Probing for these would crash. Which release after 22 changed them is not known.
        if is_lavapipe && text(self.properties12.driver_info_as_c_str()).starts_with("Mesa 22.") {
            target.workarounds.insert(Workaround::FloatOperands);
            target.capabilities.insert(NeedsNoFences);
        } else if is_lavapipe {
            target.workarounds.insert(Workaround::InactiveLoads);
            target.workarounds.extend((self.properties11.subgroup_size > 8).then_some(Workaround::WideMasks));
        }
        target
    }
}

pub(crate) fn offers(extensions: &[vk::ExtensionProperties], name: &CStr) -> bool {
    extensions.iter().any(|found| found.extension_name_as_c_str() == Ok(name))
}

fn text<E>(string: Result<&CStr, E>) -> String {
    string.unwrap_or_default().to_string_lossy().into_owned()
}

impl Adapter {
    fn new(instance: &Arc<Instance>, index: usize, physical: vk::PhysicalDevice) -> Adapter {
        let report = Report::new(&instance.raw, physical);
        let mut target = report.target();
        if report.extensions.has_matrices() {
            target.capabilities.extend(crate::matrices::capabilities(instance, physical, &report.features12));
        }
        let (limits, driver) = (&report.properties.limits, &report.properties12);
        let own_heaps = report
            .memory
            .memory_heaps_as_slice()
            .iter()
            .filter(|heap| heap.flags.contains(vk::MemoryHeapFlags::DEVICE_LOCAL));
        let info = DeviceInfo {
            index,
            name: text(report.properties.device_name_as_c_str()),
            driver: format!(
                "{}, {}",
                text(driver.driver_name_as_c_str()),
                text(driver.driver_info_as_c_str())
            ),
            uuid: report.properties11.device_uuid,
            kind: match report.properties.device_type {
                vk::PhysicalDeviceType::DISCRETE_GPU => DeviceKind::Discrete,
                vk::PhysicalDeviceType::INTEGRATED_GPU => DeviceKind::Integrated,
                vk::PhysicalDeviceType::CPU => DeviceKind::Cpu,
                _ => DeviceKind::Other,
            },
            pci_address: report.capacity.pci_bus().map(|bus| PciAddress {
                domain: bus.pci_domain,
                bus: bus.pci_bus,
                device: bus.pci_device,
                function: bus.pci_function,
            }),
            imports_host_memory: report.capacity.import_alignment().is_some(),
            subgroup_size: report.properties11.subgroup_size,
            multiprocessors: report.capacity.multiprocessors(report.properties.device_type),
            limits: Limits {
                block_threads: BLOCK_THREADS,
                invocations: report.invocations(),
                shared_bytes: limits.max_compute_shared_memory_size,
                dispatch_blocks: limits.max_compute_work_group_count,
                buffer_bytes: Block::limit(
                    report.capacity.buffer_bytes(report.properties11.max_memory_allocation_size),
                ),
                memory_bytes: own_heaps.map(|heap| heap.size).max().unwrap_or(0),
            },
            missing: report.missing(),
        };
        let queue_family = report.queue_family.unwrap_or(0) as u32;
        let timer = Timer {
            tick_nanoseconds: limits.timestamp_period.into(),
            bits: report.family.timestamp_valid_bits,
            is_calibrated: offers(&report.offered, ash::ext::calibrated_timestamps::NAME),
            asking_waits: driver.driver_id == vk::DriverId::MESA_LLVMPIPE,
        };
        let identity = [&info.uuid, &report.properties.pipeline_cache_uuid, info.driver.as_bytes()].concat();

        let mut adapter = Adapter {
            instance: instance.clone(),
            has_vulkan12: report.properties.api_version >= vk::API_VERSION_1_2,
            bound_bytes: u64::from(limits.max_storage_buffer_range).min(Bindings::MOST_BYTES),
            storage_buffers: limits
                .max_per_stage_descriptor_storage_buffers
                .min(limits.max_descriptor_set_storage_buffers)
                .min(limits.max_per_stage_resources),
            physical,
            vendor: report.properties.vendor_id,
            driver: driver.driver_id,
            queue_family,
            queues: report.family.queue_count.min(MOST_QUEUES),
            import_alignment: report.capacity.import_alignment(),
            info,
            target,
            identity,
            timer,
            memory: report.memory,
            memory_objects: capacity::memory_objects(limits),
            subgroups: report.full_subgroups(),
            offered: report.offered,
            extensions: report.extensions,
        };
        adapter.do_without(&BTreeSet::new());
        adapter
    }

    /// Takes these features away, beside those that it lacks, and all that depends on any of them.
    pub fn do_without(&mut self, features: &BTreeSet<Feature>) {
        self.target.lacks.extend(features);
        self.target = self.target.usable();
        if !self.target.binds_memory() {
            return;
        }
        self.target.storage_buffers = Some(self.storage_buffers);
        let limits = &mut self.info.limits;
        limits.buffer_bytes = limits.buffer_bytes.min(Block::limit(self.bound_bytes));
        // Each import would take a binding.
        self.import_alignment = None;
        self.info.imports_host_memory = false;
    }
}
