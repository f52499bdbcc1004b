//! The sizes at which a device has full subgroups. Each pipeline has the size that its module was translated for.

use ash::vk;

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
    pub block_threads: u32,
    pub core: &'a vk::PhysicalDeviceVulkan11Properties<'a>,
    pub sizes: &'a vk::PhysicalDeviceSubgroupSizeControlProperties<'a>,
    pub features: &'a vk::PhysicalDeviceSubgroupSizeControlFeatures<'a>,
}

impl FullSubgroups {
    pub fn new(Reported { vendor, driver, block_threads, core, sizes, features }: Reported) -> FullSubgroups {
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
            let subgroups = block_threads.div_ceil(size.max(WARP));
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

    fn sizes_under_molten_vk(vendor: u32) -> Vec<u32> {
        let core = vk::PhysicalDeviceVulkan11Properties::default()
            .subgroup_size(32)
            .subgroup_supported_stages(vk::ShaderStageFlags::COMPUTE)
            .subgroup_supported_operations(vk::SubgroupFeatureFlags::from_raw(0xff));
        let sizes = vk::PhysicalDeviceSubgroupSizeControlProperties::default()
            .min_subgroup_size(8)
            .max_subgroup_size(32);
        let features = vk::PhysicalDeviceSubgroupSizeControlFeatures::default()
            .subgroup_size_control(true)
            .compute_full_subgroups(true);
        let driver = vk::DriverId::MOLTENVK;
        FullSubgroups::new(Reported {
            vendor,
            driver,
            block_threads: 1024,
            core: &core,
            sizes: &sizes,
            features: &features,
        })
        .sizes
    }

    #[test]
    fn molten_vks_size_is_believed_only_on_apples_gpus() {
        const INTEL: u32 = 0x8086;
        assert_eq!(sizes_under_molten_vk(APPLE), [32]);
        assert!(sizes_under_molten_vk(INTEL).is_empty());
    }
}
