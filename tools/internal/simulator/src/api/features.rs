//! The extensions and features that a physical device offers, and those that a device enables.

use std::ffi::{CStr, c_void};

use ash::prelude::VkResult;
use ash::{amd, arm, ext, khr, nv, vk};

use super::handle::Object;
use super::{chained, fill, refuse_later_versions, slice};
use crate::features::Features;
use crate::profile::{Cores, FloatAtomics, Profile};
use crate::stop::{require, unknown};

/// ash predates this extension.
const SHADER_FMA: &CStr = c"VK_KHR_shader_fma";

#[repr(C)]
#[derive(Clone, Copy, Default)]
struct ShaderFmaFeatures {
    s_type: vk::StructureType,
    p_next: *mut c_void,
    /// For f16, f32 and f64.
    widths: [vk::Bool32; 3],
}

// SAFETY: it is laid out as `VkPhysicalDeviceShaderFmaFeaturesKHR`, whose type this is.
unsafe impl vk::TaggedStructure for ShaderFmaFeatures {
    const STRUCTURE_TYPE: vk::StructureType = vk::StructureType::from_raw(1_000_579_000);
}

pub fn extension_names(profile: &Profile) -> Vec<&'static CStr> {
    if profile.is_minimal {
        return Vec::new();
    }
    let extensions = [
        (ext::subgroup_size_control::NAME, true),
        (khr::maintenance4::NAME, true),
        (ext::calibrated_timestamps::NAME, true),
        (ext::external_memory_host::NAME, profile.imports_host_memory),
        (ext::pci_bus_info::NAME, profile.is_on_pci),
        (khr::shader_integer_dot_product::NAME, true),
        (khr::shader_float_controls2::NAME, profile.floats.controls2),
        (SHADER_FMA, profile.floats.fma.contains(&true)),
        (ext::shader_atomic_float::NAME, profile.floats.global_atomics != FloatAtomics::default()),
        (khr::workgroup_memory_explicit_layout::NAME, profile.shared_layout),
        (khr::cooperative_matrix::NAME, !profile.products.is_empty()),
        (khr::shader_subgroup_uniform_control_flow::NAME, profile.subgroup_uniform_control_flow),
        (khr::shader_maximal_reconvergence::NAME, profile.maximal_reconvergence),
        (khr::portability_subset::NAME, profile.driver == vk::DriverId::MOLTENVK),
        (nv::shader_sm_builtins::NAME, matches!(profile.cores, Cores::Nvidia(_))),
        (amd::shader_core_properties::NAME, matches!(profile.cores, Cores::Amd(_))),
        (amd::shader_core_properties2::NAME, matches!(profile.cores, Cores::Amd(_))),
        (arm::shader_core_builtins::NAME, matches!(profile.cores, Cores::Arm(_))),
    ];
    extensions.into_iter().filter_map(|(name, is_offered)| is_offered.then_some(name)).collect()
}

pub unsafe extern "system" fn offered(physical: vk::PhysicalDevice, out: *mut vk::PhysicalDeviceFeatures) {
    let profile = physical.get().profile;
    *out = vk::PhysicalDeviceFeatures::default()
        .shader_int16(!profile.is_minimal)
        .shader_int64(!profile.is_minimal)
        .shader_float64(profile.float64);
}

pub unsafe extern "system" fn offered2(physical: vk::PhysicalDevice, out: *mut vk::PhysicalDeviceFeatures2) {
    offered(physical, &raw mut (*out).features);
    let (profile, chain) = (physical.get().profile, (*out).p_next);
    if profile.is_minimal {
        return refuse_later_versions(chain);
    }
    offer_core(profile, chain);
    offer_extensions(profile, chain);
}

unsafe fn offer_core(profile: &Profile, chain: *mut c_void) {
    fill(chain, |out: &mut vk::PhysicalDeviceVulkan11Features| out.storage_buffer16_bit_access = vk::TRUE);
    fill(chain, |out: &mut vk::PhysicalDeviceVulkan12Features| {
        out.shader_float16 = vk::TRUE;
        out.shader_int8 = vk::TRUE;
        out.storage_buffer8_bit_access = vk::TRUE;
        out.scalar_block_layout = vk::TRUE;
        out.shader_buffer_int64_atomics = profile.global_atomics64.into();
        out.shader_shared_int64_atomics = profile.shared_atomics64.into();
        out.shader_subgroup_extended_types = vk::TRUE;
        out.subgroup_broadcast_dynamic_id = vk::TRUE;
        out.buffer_device_address = vk::TRUE;
        out.vulkan_memory_model = vk::TRUE;
        out.vulkan_memory_model_device_scope = vk::TRUE;
        out.vulkan_memory_model_availability_visibility_chains = profile.availability_chains.into();
    });
    fill(chain, |out: &mut vk::PhysicalDeviceVulkan13Features| {
        out.subgroup_size_control = vk::TRUE;
        out.compute_full_subgroups = vk::TRUE;
        out.shader_integer_dot_product = vk::TRUE;
        out.maintenance4 = vk::TRUE;
    });
}

unsafe fn offer_extensions(profile: &Profile, chain: *mut c_void) {
    fill(chain, |out: &mut vk::PhysicalDeviceSubgroupSizeControlFeatures| {
        out.subgroup_size_control = vk::TRUE;
        out.compute_full_subgroups = vk::TRUE;
    });
    fill(chain, |out: &mut vk::PhysicalDeviceMaintenance4Features| out.maintenance4 = vk::TRUE);
    fill(chain, |out: &mut vk::PhysicalDeviceShaderIntegerDotProductFeatures| {
        out.shader_integer_dot_product = vk::TRUE;
    });
    fill(chain, |out: &mut vk::PhysicalDeviceShaderFloatControls2FeaturesKHR| {
        out.shader_float_controls2 = profile.floats.controls2.into();
    });
    fill(chain, |out: &mut ShaderFmaFeatures| out.widths = profile.floats.fma.map(u32::from));
    fill(chain, |out: &mut vk::PhysicalDeviceShaderAtomicFloatFeaturesEXT| {
        let (global, shared) = (profile.floats.global_atomics, profile.floats.shared_atomics);
        [_, out.shader_buffer_float32_atomics, out.shader_buffer_float64_atomics] =
            global.plain.map(u32::from);
        [_, out.shader_shared_float32_atomics, out.shader_shared_float64_atomics] =
            shared.plain.map(u32::from);
        [_, out.shader_buffer_float32_atomic_add, out.shader_buffer_float64_atomic_add] =
            global.add.map(u32::from);
        [_, out.shader_shared_float32_atomic_add, out.shader_shared_float64_atomic_add] =
            shared.add.map(u32::from);
    });
    fill(chain, |out: &mut vk::PhysicalDeviceWorkgroupMemoryExplicitLayoutFeaturesKHR| {
        out.workgroup_memory_explicit_layout = profile.shared_layout.into();
        out.workgroup_memory_explicit_layout_scalar_block_layout = profile.shared_layout.into();
        out.workgroup_memory_explicit_layout8_bit_access = profile.shared_layout.into();
        out.workgroup_memory_explicit_layout16_bit_access = profile.shared_layout.into();
    });
    fill(chain, |out: &mut vk::PhysicalDeviceCooperativeMatrixFeaturesKHR| {
        out.cooperative_matrix = (!profile.products.is_empty()).into();
    });
    fill(chain, |out: &mut vk::PhysicalDeviceShaderSubgroupUniformControlFlowFeaturesKHR| {
        out.shader_subgroup_uniform_control_flow = profile.subgroup_uniform_control_flow.into();
    });
    fill(chain, |out: &mut vk::PhysicalDeviceShaderMaximalReconvergenceFeaturesKHR| {
        out.shader_maximal_reconvergence = profile.maximal_reconvergence.into();
    });
}

/// What a device is to be created with, if the physical device has it all.
pub unsafe fn enabled(profile: &Profile, description: &vk::DeviceCreateInfo) -> VkResult<Features> {
    if profile.is_minimal {
        refuse_later_versions(description.p_next);
    }
    let names = slice(description.pp_enabled_extension_names, description.enabled_extension_count);
    let extensions: Vec<_> = names.iter().map(|&name| CStr::from_ptr(name)).collect();
    let offered = extension_names(profile);
    if !extensions.iter().all(|name| offered.contains(name)) {
        return Err(vk::Result::ERROR_EXTENSION_NOT_PRESENT);
    }
    let mut features = requested(description);
    features.host_import = extensions.contains(&ext::external_memory_host::NAME);
    if profile.is_minimal && features != Features::default() {
        return Err(vk::Result::ERROR_FEATURE_NOT_PRESENT);
    }
    let (global, shared) = (features.global_float_atomics, features.shared_float_atomics);
    let floats = &profile.floats;
    let optional = [
        (&[features.float64][..], &[profile.float64][..]),
        (&[features.global_atomics64], &[profile.global_atomics64]),
        (&[features.shared_atomics64], &[profile.shared_atomics64]),
        (&[features.subgroup_uniform_control_flow], &[profile.subgroup_uniform_control_flow]),
        (&[features.maximal_reconvergence], &[profile.maximal_reconvergence]),
        (&features.fma, &floats.fma),
        (&global.plain, &floats.global_atomics.plain),
        (&global.add, &floats.global_atomics.add),
        (&shared.plain, &floats.shared_atomics.plain),
        (&shared.add, &floats.shared_atomics.add),
    ];
    let pairs = || optional.iter().flat_map(|&(enabled, present)| enabled.iter().zip(present));
    if pairs().any(|(&is_enabled, &is_present)| is_enabled && !is_present) {
        return Err(vk::Result::ERROR_FEATURE_NOT_PRESENT);
    }
    let needed = [
        (SHADER_FMA, features.fma.contains(&true)),
        (khr::shader_float_controls2::NAME, features.float_controls2),
        (ext::shader_atomic_float::NAME, [global, shared] != [FloatAtomics::default(); 2]),
        (khr::workgroup_memory_explicit_layout::NAME, features.shared_layout),
        (khr::cooperative_matrix::NAME, features.cooperative_matrices),
    ];
    for (name, is_needed) in needed {
        require(
            !is_needed || extensions.contains(&name),
            format_args!("a feature is enabled without {name:?}"),
        );
    }
    Ok(features)
}

unsafe fn requested(description: &vk::DeviceCreateInfo) -> Features {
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
    let controls: vk::PhysicalDeviceShaderFloatControls2FeaturesKHR = read(description);
    let fma: ShaderFmaFeatures = read(description);
    let dots: vk::PhysicalDeviceShaderIntegerDotProductFeatures = read(description);
    let atomics: vk::PhysicalDeviceShaderAtomicFloatFeaturesEXT = read(description);
    let layout: vk::PhysicalDeviceWorkgroupMemoryExplicitLayoutFeaturesKHR = read(description);
    let matrices: vk::PhysicalDeviceCooperativeMatrixFeaturesKHR = read(description);
    if v12.vulkan_memory_model_availability_visibility_chains != 0 {
        unknown("the feature vulkanMemoryModelAvailabilityVisibilityChains");
    }
    let wide = |single, double| [false, single != 0, double != 0];
    Features {
        int8: v12.shader_int8 != 0,
        int16: v10.shader_int16 != 0,
        int64: v10.shader_int64 != 0,
        float16: v12.shader_float16 != 0,
        float64: v10.shader_float64 != 0,
        float_controls2: controls.shader_float_controls2 != 0,
        fma: fma.widths.map(|has| has != 0),
        dot_products: dots.shader_integer_dot_product | v13.shader_integer_dot_product != 0,
        cooperative_matrices: matrices.cooperative_matrix != 0,
        storage8: v12.storage_buffer8_bit_access != 0,
        storage16: v11.storage_buffer16_bit_access != 0,
        shared_layout: layout.workgroup_memory_explicit_layout != 0,
        shared8: layout.workgroup_memory_explicit_layout8_bit_access != 0,
        shared16: layout.workgroup_memory_explicit_layout16_bit_access != 0,
        global_atomics64: v12.shader_buffer_int64_atomics != 0,
        shared_atomics64: v12.shader_shared_int64_atomics != 0,
        global_float_atomics: FloatAtomics {
            plain: wide(atomics.shader_buffer_float32_atomics, atomics.shader_buffer_float64_atomics),
            add: wide(atomics.shader_buffer_float32_atomic_add, atomics.shader_buffer_float64_atomic_add),
        },
        shared_float_atomics: FloatAtomics {
            plain: wide(atomics.shader_shared_float32_atomics, atomics.shader_shared_float64_atomics),
            add: wide(atomics.shader_shared_float32_atomic_add, atomics.shader_shared_float64_atomic_add),
        },
        host_import: false,
        device_addresses: v12.buffer_device_address != 0,
        memory_model: v12.vulkan_memory_model != 0,
        device_scope: v12.vulkan_memory_model_device_scope != 0,
        subgroup_size_control: sizes.subgroup_size_control | v13.subgroup_size_control != 0,
        full_subgroups: sizes.compute_full_subgroups | v13.compute_full_subgroups != 0,
        subgroup_extended_types: v12.shader_subgroup_extended_types != 0,
        subgroup_uniform_control_flow: uniform.shader_subgroup_uniform_control_flow != 0,
        maximal_reconvergence: maximal.shader_maximal_reconvergence != 0,
    }
}
