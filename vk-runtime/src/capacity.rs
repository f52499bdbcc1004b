//! How much a device can take and where it is, which only extensions tell, and which of its queues to use.

use std::num::NonZero;

use ash::vk;

use crate::adapter::offers;

/// For a GPU that does not tell.
const DEFAULT_MULTIPROCESSORS: u32 = 32;

/// Each part stays zero on a device without its extension. To ask, none of them has to be enabled.
#[derive(Default)]
pub struct Capacity {
    maintenance4: vk::PhysicalDeviceMaintenance4Properties<'static>,
    nvidia: vk::PhysicalDeviceShaderSMBuiltinsPropertiesNV<'static>,
    amd: vk::PhysicalDeviceShaderCorePropertiesAMD<'static>,
    amd2: vk::PhysicalDeviceShaderCoreProperties2AMD<'static>,
    arm: vk::PhysicalDeviceShaderCoreBuiltinsPropertiesARM<'static>,
    host_import: vk::PhysicalDeviceExternalMemoryHostPropertiesEXT<'static>,
    pci_bus: vk::PhysicalDevicePCIBusInfoPropertiesEXT<'static>,
    has_pci_bus: bool,
}

impl Capacity {
    /// The device must be the instance's, with Vulkan 1.1 and these extensions.
    pub fn new(
        instance: &ash::Instance,
        physical: vk::PhysicalDevice,
        extensions: &[vk::ExtensionProperties],
    ) -> Capacity {
        let mut capacity =
            Capacity { has_pci_bus: offers(extensions, ash::ext::pci_bus_info::NAME), ..Capacity::default() };
        let parts: [(_, &mut dyn vk::ExtendsPhysicalDeviceProperties2); _] = [
            (ash::khr::maintenance4::NAME, &mut capacity.maintenance4),
            (ash::nv::shader_sm_builtins::NAME, &mut capacity.nvidia),
            (ash::amd::shader_core_properties::NAME, &mut capacity.amd),
            (ash::amd::shader_core_properties2::NAME, &mut capacity.amd2),
            (ash::arm::shader_core_builtins::NAME, &mut capacity.arm),
            (ash::ext::external_memory_host::NAME, &mut capacity.host_import),
            (ash::ext::pci_bus_info::NAME, &mut capacity.pci_bus),
        ];
        let mut properties = vk::PhysicalDeviceProperties2::default();
        for (_, part) in parts.into_iter().filter(|(name, _)| offers(extensions, name)) {
            properties = properties.push_next(part);
        }
        // SAFETY: the chain holds only what the device offers.
        unsafe { instance.get_physical_device_properties2(physical, &mut properties) };
        capacity
    }

    /// The size of one buffer, given that of one memory object.
    pub fn buffer_bytes(&self, memory_object_bytes: u64) -> u64 {
        match self.maintenance4.max_buffer_size {
            0 => memory_object_bytes,
            bytes => bytes.min(memory_object_bytes),
        }
    }

    /// What host memory must be aligned to, if it can be imported.
    pub fn import_alignment(&self) -> Option<u64> {
        Some(self.host_import.min_imported_host_pointer_alignment).filter(|&alignment| alignment > 0)
    }

    pub fn pci_bus(&self) -> Option<&vk::PhysicalDevicePCIBusInfoPropertiesEXT<'static>> {
        self.has_pci_bus.then_some(&self.pci_bus)
    }

    pub fn multiprocessors(&self, kind: vk::PhysicalDeviceType) -> u32 {
        if kind == vk::PhysicalDeviceType::CPU {
            return std::thread::available_parallelism().map_or(1, NonZero::get) as u32;
        }
        // This counts the units that a chip has switched off too, so the newer extension comes first.
        let amd_layout = self.amd.shader_engine_count
            * self.amd.shader_arrays_per_engine_count
            * self.amd.compute_units_per_shader_array;
        [
            self.nvidia.shader_sm_count,
            self.amd2.active_compute_unit_count,
            amd_layout,
            self.arm.shader_core_count,
        ]
        .into_iter()
        .find(|&count| count > 0)
        .unwrap_or(DEFAULT_MULTIPROCESSORS)
    }
}

/// How many memory objects there may be. A driver that leaves the limit out is held to Vulkan's minimum.
pub fn memory_objects(limits: &vk::PhysicalDeviceLimits) -> u32 {
    NonZero::new(limits.max_memory_allocation_count).map_or(4096, NonZero::get)
}

/// A family without graphics if there is one, so that long kernels do not hold up the desktop's drawing.
pub fn compute_family(families: &[vk::QueueFamilyProperties]) -> Option<usize> {
    let has = |index: usize, flag| families[index].queue_flags.contains(flag);
    (0..families.len())
        .filter(|&index| has(index, vk::QueueFlags::COMPUTE))
        .min_by_key(|&index| has(index, vk::QueueFlags::GRAPHICS))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_family_for_compute_alone_is_preferred() {
        use vk::QueueFlags as Flags;
        let families = [Flags::GRAPHICS | Flags::COMPUTE, Flags::TRANSFER, Flags::COMPUTE | Flags::TRANSFER]
            .map(|flags| vk::QueueFamilyProperties::default().queue_flags(flags));
        assert_eq!(compute_family(&families), Some(2));
        assert_eq!(compute_family(&families[..2]), Some(0));
        assert_eq!(compute_family(&families[1..2]), None);
    }
}
