//! The sizes at which a device has full subgroups. Each pipeline has the size that its module was translated for.

use ash::vk;
use ptxvk_translator::limits::BLOCK_THREADS;

const WARP: u32 = 32;
const APPLE: u32 = 0x106b;

#[derive(Clone, Default)]
pub struct FullSubgroups {
    /// Ascending. At each, a block of any size can be made of full subgroups, with ballots and shuffles.
    pub sizes: Vec<u32>,
    /// Whether a pipeline names its size. Otherwise there is at most one.
    pub is_chosen: bool,
}

/// What a device says of its subgroups.
pub struct Reported<'a> {
    pub vendor: u32,
    pub driver: vk::DriverId,
    pub invocations: u32,
    pub core: &'a vk::PhysicalDeviceVulkan11Properties<'a>,
    pub sizes: &'a vk::PhysicalDeviceSubgroupSizeControlProperties<'a>,
    pub features: &'a vk::PhysicalDeviceSubgroupSizeControlFeatures<'a>,
}

impl FullSubgroups {
    pub fn new(Reported { vendor, driver, invocations, core, sizes, features }: Reported) -> FullSubgroups {
        use vk::SubgroupFeatureFlags as Operations;
        let compute = vk::ShaderStageFlags::COMPUTE;
        // On SwiftShader's subgroups of 4, a warp takes eight copies of the code. It compiles those slowly, and crashes on some.
        let is_usable = driver != vk::DriverId::GOOGLE_SWIFTSHADER
            && features.compute_full_subgroups != 0
            && core.subgroup_supported_stages.contains(compute)
            && core
                .subgroup_supported_operations
                .contains(Operations::BASIC | Operations::BALLOT | Operations::SHUFFLE);
        let varies = sizes.min_subgroup_size != sizes.max_subgroup_size;
        let is_chosen = varies
            && features.subgroup_size_control != 0
            && sizes.required_subgroup_size_stages.contains(compute);

        let can_choose = |size: u32| {
            // A subgroup that is narrower than a warp still runs a whole warp.
            let in_largest_block = BLOCK_THREADS / size.max(WARP);
            // A block too large for a workgroup is folded, and may fill it.
            let subgroups = in_largest_block.min(invocations / size);
            (sizes.min_subgroup_size..=sizes.max_subgroup_size).contains(&size)
                && subgroups <= sizes.max_compute_workgroup_subgroups
        };
        // Where none is required, Vulkan gives full subgroups the default size. MoltenVK merely claims that size,
        // which is true only on Apple's own GPUs.
        let keeps_default = !varies || driver != vk::DriverId::MOLTENVK || vendor == APPLE;
        // lavapipe runs 16 lanes at most, whatever it reports.
        let widest = if driver == vk::DriverId::MESA_LLVMPIPE { 16 } else { 64 };
        let is_offered = |&size: &u32| {
            let is_reachable =
                if is_chosen { can_choose(size) } else { keeps_default && size == core.subgroup_size };
            is_usable && is_reachable && size <= widest
        };
        FullSubgroups { sizes: [4, 8, 16, 32, 64].into_iter().filter(is_offered).collect(), is_chosen }
    }

    /// The size nearest to a warp's, and rather wider than narrower.
    pub fn preferred(&self) -> Option<u32> {
        self.sizes.iter().find(|&&size| size >= WARP).or(self.sizes.last()).copied()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const INTEL: u32 = 0x8086;

    /// Those of a device whose subgroups have 8 to 32 lanes.
    fn offered(
        vendor: u32,
        driver: vk::DriverId,
        invocations: u32,
        control: vk::PhysicalDeviceSubgroupSizeControlProperties,
    ) -> Vec<u32> {
        let core = &vk::PhysicalDeviceVulkan11Properties::default()
            .subgroup_size(32)
            .subgroup_supported_stages(vk::ShaderStageFlags::COMPUTE)
            .subgroup_supported_operations(vk::SubgroupFeatureFlags::from_raw(0xff));
        let sizes = &control.min_subgroup_size(8).max_subgroup_size(32);
        let features = &vk::PhysicalDeviceSubgroupSizeControlFeatures::default()
            .subgroup_size_control(true)
            .compute_full_subgroups(true);
        FullSubgroups::new(Reported { vendor, driver, invocations, core, sizes, features }).sizes
    }

    #[test]
    fn molten_vks_size_is_believed_only_on_apples_gpus() {
        let under_molten_vk = |vendor| offered(vendor, vk::DriverId::MOLTENVK, 1024, Default::default());
        assert_eq!(under_molten_vk(APPLE), [32]);
        assert!(under_molten_vk(INTEL).is_empty());
    }

    #[test]
    fn a_size_is_not_offered_if_a_folded_block_would_have_too_many_subgroups() {
        let at_most_8 = vk::PhysicalDeviceSubgroupSizeControlProperties::default()
            .required_subgroup_size_stages(vk::ShaderStageFlags::COMPUTE)
            .max_compute_workgroup_subgroups(8);
        assert_eq!(offered(INTEL, vk::DriverId::INTEL_OPEN_SOURCE_MESA, 128, at_most_8), [16, 32]);
    }
}
