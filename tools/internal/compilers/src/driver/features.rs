//! What a device reports, and a logical device with all of that enabled.

use std::collections::BTreeMap;

use ash::{khr, vk};
use ptxvk_translator::{Capability, MatrixProduct, MatrixSums};
use serde::{Deserialize, Serialize};

use super::extensions::Extensions;
use crate::Result;

/// What bears on a profile.
#[derive(Serialize, Deserialize)]
pub struct Reported {
    pub device: String,
    /// The major and the minor number of Mesa's release.
    pub release: [u32; 2],
    /// The features that every module needs, and the device lacks.
    pub missing_baseline: Vec<String>,
    /// Each that can be asked about, and whether the device has it.
    pub capabilities: BTreeMap<Capability, bool>,
    pub push_constant_bytes: u32,
    pub shared_bytes: u32,
    /// The sizes at which any block can have full subgroups, with ballots and shuffles.
    pub full_subgroup_sizes: Vec<u32>,
}

/// No structure here is linked to another.
#[derive(Default)]
pub struct Features {
    extensions: Extensions,
    products: Vec<vk::CooperativeMatrixPropertiesKHR<'static>>,
    properties: vk::PhysicalDeviceProperties,
    properties11: vk::PhysicalDeviceVulkan11Properties<'static>,
    properties12: vk::PhysicalDeviceVulkan12Properties<'static>,
    properties13: vk::PhysicalDeviceVulkan13Properties<'static>,
    features: vk::PhysicalDeviceFeatures,
    features11: vk::PhysicalDeviceVulkan11Features<'static>,
    features12: vk::PhysicalDeviceVulkan12Features<'static>,
    features13: vk::PhysicalDeviceVulkan13Features<'static>,
}

impl Features {
    pub fn query(
        loader: &ash::Entry,
        instance: &ash::Instance,
        physical: vk::PhysicalDevice,
    ) -> Result<Features> {
        let mut all = Features::default();
        // SAFETY: the device is the instance's, and is asked about Vulkan 1.3 only if it has that.
        unsafe {
            all.extensions = Extensions::query(instance, physical)?;
            if all.extensions.has(khr::cooperative_matrix::NAME) {
                let matrices = Box::leak(Box::new(khr::cooperative_matrix::Instance::new(loader, instance)));
                all.products = matrices.get_physical_device_cooperative_matrix_properties(physical)?;
            }
            all.properties = instance.get_physical_device_properties(physical);
            all.features = instance.get_physical_device_features(physical);
            if all.properties.api_version < vk::API_VERSION_1_3 {
                return Err("the driver does not have Vulkan 1.3".into());
            }
            let mut properties = vk::PhysicalDeviceProperties2::default()
                .push_next(&mut all.properties11)
                .push_next(&mut all.properties12)
                .push_next(&mut all.properties13);
            instance.get_physical_device_properties2(physical, &mut properties);
            let mut features = vk::PhysicalDeviceFeatures2::default()
                .push_next(&mut all.features11)
                .push_next(&mut all.features12)
                .push_next(&mut all.features13);
            instance.get_physical_device_features2(physical, &mut features);
        }
        for next in [
            &mut all.properties11.p_next,
            &mut all.properties12.p_next,
            &mut all.properties13.p_next,
            &mut all.features11.p_next,
            &mut all.features12.p_next,
            &mut all.features13.p_next,
        ] {
            *next = std::ptr::null_mut();
        }
        Ok(all)
    }

    /// A new capability needs a line here, or beside its extension.
    fn capabilities(&self) -> BTreeMap<Capability, bool> {
        use Capability::*;
        let arithmetic = vk::SubgroupFeatureFlags::ARITHMETIC | vk::SubgroupFeatureFlags::CLUSTERED;
        let reported = [
            (Float64, self.features.shader_float64),
            (Storage8, self.features12.storage_buffer8_bit_access),
            (Storage16, self.features11.storage_buffer16_bit_access),
            (GlobalAtomics64, self.features12.shader_buffer_int64_atomics),
            (SharedAtomics64, self.features12.shader_shared_int64_atomics),
            (DotProduct, self.features13.shader_integer_dot_product),
            (SubgroupArithmetic, self.properties11.subgroup_supported_operations.contains(arithmetic).into()),
        ];
        let all = reported.into_iter().chain(self.float_controls()).chain(self.extensions.capabilities());
        let products =
            Capability::MATRIX_PRODUCTS.iter().map(|product| (product.capability, self.lists(product)));
        all.map(|(capability, has)| (capability, has == vk::TRUE)).chain(products).collect()
    }

    fn float_controls(&self) -> impl Iterator<Item = (Capability, vk::Bool32)> {
        use Capability::*;
        let controls = &self.properties12;
        let halves = self.features12.shader_float16
            & controls.shader_signed_zero_inf_nan_preserve_float16
            & controls.shader_rounding_mode_rte_float16;
        let is_apart = controls.denorm_behavior_independence != vk::ShaderFloatControlsIndependence::NONE;
        [
            (Float16, halves),
            (SpecialValues32, controls.shader_signed_zero_inf_nan_preserve_float32),
            (SpecialValues64, controls.shader_signed_zero_inf_nan_preserve_float64),
            (RoundToNearest32, controls.shader_rounding_mode_rte_float32),
            (RoundToNearest64, controls.shader_rounding_mode_rte_float64),
            (PreserveSubnormals16, controls.shader_denorm_preserve_float16),
            (PreserveSubnormals32, controls.shader_denorm_preserve_float32),
            (PreserveSubnormals64, controls.shader_denorm_preserve_float64),
            (FlushSubnormals32, controls.shader_denorm_flush_to_zero_float32 & vk::Bool32::from(is_apart)),
        ]
        .into_iter()
    }

    fn lists(&self, wanted: &MatrixProduct) -> bool {
        use vk::ComponentTypeKHR as Type;
        let factors_and_sums: &[_] = match wanted.sums {
            MatrixSums::Single => &[(Type::FLOAT16, Type::FLOAT32)],
            MatrixSums::Half => &[(Type::FLOAT16, Type::FLOAT16)],
            MatrixSums::Integer => &[(Type::SINT8, Type::SINT32), (Type::UINT8, Type::UINT32)],
            _ => return false,
        };
        factors_and_sums.iter().all(|&(factor, sum)| {
            self.products.iter().any(|listed| {
                [listed.m_size, listed.n_size, listed.k_size] == wanted.size.map(u32::from)
                    && [listed.a_type, listed.b_type] == [factor; 2]
                    && [listed.c_type, listed.result_type] == [sum; 2]
                    && listed.saturating_accumulation == vk::FALSE
                    && listed.scope == vk::ScopeKHR::SUBGROUP
            })
        })
    }

    pub fn reported(&self) -> Reported {
        let baseline = [
            ("shaderInt64", self.features.shader_int64),
            ("bufferDeviceAddress", self.features12.buffer_device_address),
            ("vulkanMemoryModel", self.features12.vulkan_memory_model),
        ];
        let missing = baseline.into_iter().filter(|&(_, has)| has != vk::TRUE);
        Reported {
            device: self
                .properties
                .device_name_as_c_str()
                .unwrap_or_default()
                .to_string_lossy()
                .trim()
                .to_owned(),
            release: [vk::api_version_major, vk::api_version_minor]
                .map(|part| part(self.properties.driver_version)),
            missing_baseline: missing.map(|(name, _)| name.to_owned()).collect(),
            capabilities: self.capabilities(),
            push_constant_bytes: self.properties.limits.max_push_constants_size,
            shared_bytes: self.properties.limits.max_compute_shared_memory_size,
            full_subgroup_sizes: self.full_subgroup_sizes(),
        }
    }

    pub fn can_require_subgroup_size(&self) -> bool {
        self.features13.subgroup_size_control == vk::TRUE
            && self.properties13.required_subgroup_size_stages.contains(vk::ShaderStageFlags::COMPUTE)
    }

    fn full_subgroup_sizes(&self) -> Vec<u32> {
        use vk::SubgroupFeatureFlags as Operations;
        const LARGEST_BLOCK: u32 = 1024;
        let needed = Operations::BASIC | Operations::BALLOT | Operations::SHUFFLE;
        let is_usable = self.features13.compute_full_subgroups == vk::TRUE
            && self.properties11.subgroup_supported_stages.contains(vk::ShaderStageFlags::COMPUTE)
            && self.properties11.subgroup_supported_operations.contains(needed);
        if !is_usable {
            return Vec::new();
        }
        if !self.can_require_subgroup_size() {
            return vec![self.properties11.subgroup_size];
        }
        let range = self.properties13.min_subgroup_size..=self.properties13.max_subgroup_size;
        // A subgroup narrower than a warp still runs a whole warp.
        let holds_any_block = |size: &u32| {
            LARGEST_BLOCK.div_ceil(*size.max(&32)) <= self.properties13.max_compute_workgroup_subgroups
        };
        range.filter(|size| size.is_power_of_two()).filter(holds_any_block).collect()
    }

    pub fn create_device(
        &self,
        instance: &ash::Instance,
        physical: vk::PhysicalDevice,
    ) -> Result<ash::Device> {
        // Robustness would add bounds checks to the shaders in GLSL.
        let features = self.features.robust_buffer_access(false);
        let mut features11 = self.features11;
        let mut features12 = self.features12;
        let mut features13 = self.features13.robust_image_access(false);
        let mut optional = self.extensions.structures();
        let extensions: Vec<_> = self.extensions.names().map(|name| name.as_ptr()).collect();
        let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
        let mut description = vk::DeviceCreateInfo::default()
            .queue_create_infos(&queues)
            .enabled_features(&features)
            .push_next(&mut features11)
            .push_next(&mut features12)
            .push_next(&mut features13);
        for structure in &mut optional {
            description = description.push_next(structure);
        }
        // SAFETY: the description is complete, and outlives the call.
        let device = unsafe {
            instance.create_device(physical, &description.enabled_extension_names(&extensions), None)
        };
        Ok(device.map_err(|error| format!("vkCreateDevice: {error}"))?)
    }
}
