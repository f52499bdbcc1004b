//! What a physical device says of itself. Whatever is not set here reads as absent, or as zero.

use std::ffi::{CStr, CString, c_char};

use ash::{amd, arm, ext, khr, nv, vk};

use super::handle::Object;
use super::{enumerate, fill};
use crate::profile::{Cores, Profile};

pub fn extension_names(profile: &Profile) -> Vec<&'static CStr> {
    let extensions = [
        (ext::subgroup_size_control::NAME, true),
        (khr::maintenance4::NAME, true),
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

pub unsafe extern "system" fn extensions(
    physical: vk::PhysicalDevice,
    _: *const c_char,
    count: *mut u32,
    out: *mut vk::ExtensionProperties,
) -> vk::Result {
    let describe = |name: &CStr| vk::ExtensionProperties {
        extension_name: text(&name.to_string_lossy()),
        spec_version: 1,
    };
    enumerate(&Vec::from_iter(extension_names(physical.get().profile).into_iter().map(describe)), count, out)
}

fn text<const N: usize>(text: &str) -> [c_char; N] {
    let text = CString::new(text).expect("a name has no zero in it");
    std::array::from_fn(|index| text.as_bytes().get(index).map_or(0, |&byte| byte as c_char))
}

fn uuid(profile: &Profile) -> [u8; 16] {
    text(&format!("ptxvk {}", profile.name)).map(|letter| letter as u8)
}

pub unsafe extern "system" fn properties(
    physical: vk::PhysicalDevice,
    out: *mut vk::PhysicalDeviceProperties,
) {
    let profile = physical.get().profile;
    let limits = vk::PhysicalDeviceLimits {
        max_push_constants_size: profile.push_constant_bytes,
        max_memory_allocation_count: profile.allocations,
        max_compute_shared_memory_size: profile.shared_bytes,
        max_compute_work_group_count: [profile.workgroups_in_x, 65535, 65535],
        max_compute_work_group_invocations: profile.workgroup_invocations,
        max_compute_work_group_size: [1024, 1024, 64],
        max_storage_buffer_range: 1 << 27,
        max_bound_descriptor_sets: 4,
        min_memory_map_alignment: crate::memory::MAP_ALIGNMENT as usize,
        min_storage_buffer_offset_alignment: super::memory::BUFFER_ALIGNMENT,
        buffer_image_granularity: 1,
        non_coherent_atom_size: 64,
        timestamp_compute_and_graphics: vk::TRUE,
        timestamp_period: profile.timestamp_period,
        ..Default::default()
    };
    *out = vk::PhysicalDeviceProperties {
        api_version: vk::API_VERSION_1_3,
        vendor_id: profile.vendor,
        device_type: profile.kind,
        device_name: text(&format!("Simulated {} ({})", profile.chip, profile.name)),
        pipeline_cache_uuid: uuid(profile),
        limits,
        ..Default::default()
    };
}

pub unsafe extern "system" fn properties2(
    physical: vk::PhysicalDevice,
    out: *mut vk::PhysicalDeviceProperties2,
) {
    use vk::SubgroupFeatureFlags as Operations;
    properties(physical, &raw mut (*out).properties);
    let (profile, chain) = (physical.get().profile, (*out).p_next);
    let subgroups = &profile.subgroups;
    // Vulkan 1.3's structure repeats the fields of this extension's.
    macro_rules! sizes {
        ($out:expr) => {{
            $out.min_subgroup_size = subgroups.least;
            $out.max_subgroup_size = subgroups.most;
            $out.max_compute_workgroup_subgroups = subgroups.per_workgroup;
            $out.required_subgroup_size_stages = if subgroups.can_require {
                vk::ShaderStageFlags::COMPUTE
            } else {
                vk::ShaderStageFlags::empty()
            };
        }};
    }
    fill(chain, |out: &mut vk::PhysicalDeviceVulkan11Properties| {
        out.device_uuid = uuid(profile);
        out.subgroup_size = subgroups.default;
        out.subgroup_supported_stages = vk::ShaderStageFlags::COMPUTE;
        out.subgroup_supported_operations = Operations::BASIC
            | Operations::VOTE
            | Operations::ARITHMETIC
            | Operations::BALLOT
            | Operations::SHUFFLE
            | Operations::SHUFFLE_RELATIVE
            | Operations::CLUSTERED
            | Operations::QUAD;
        out.max_memory_allocation_size = profile.allocation_bytes;
    });
    fill(chain, |out: &mut vk::PhysicalDeviceVulkan12Properties| {
        out.driver_id = profile.driver;
        out.driver_name = text("ptxvk's simulator");
        out.driver_info = text(env!("CARGO_PKG_VERSION"));
        [out.shader_signed_zero_inf_nan_preserve_float32, out.shader_signed_zero_inf_nan_preserve_float64] =
            profile.special_values.map(u32::from);
        [out.shader_rounding_mode_rte_float32, out.shader_rounding_mode_rte_float64] =
            profile.round_to_nearest.map(u32::from);
        [out.shader_denorm_preserve_float32, out.shader_denorm_preserve_float64] =
            profile.preserve_subnormals.map(u32::from);
        [out.shader_denorm_flush_to_zero_float32, out.shader_denorm_flush_to_zero_float64] =
            profile.flush_subnormals.map(u32::from);
    });
    fill(chain, |out: &mut vk::PhysicalDeviceVulkan13Properties| {
        sizes!(out);
        out.max_buffer_size = profile.buffer_bytes;
    });
    fill(chain, |out: &mut vk::PhysicalDeviceSubgroupSizeControlProperties| sizes!(out));
    fill(chain, |out: &mut vk::PhysicalDeviceMaintenance4Properties| {
        out.max_buffer_size = profile.buffer_bytes
    });
    match profile.cores {
        Cores::Untold => {}
        Cores::Nvidia(count) => fill(chain, |out: &mut vk::PhysicalDeviceShaderSMBuiltinsPropertiesNV| {
            out.shader_sm_count = count;
            out.shader_warps_per_sm = 48;
        }),
        Cores::Amd(count) => {
            fill(chain, |out: &mut vk::PhysicalDeviceShaderCorePropertiesAMD| {
                out.shader_engine_count = count / 16;
                out.shader_arrays_per_engine_count = 2;
                out.compute_units_per_shader_array = 8;
            });
            fill(chain, |out: &mut vk::PhysicalDeviceShaderCoreProperties2AMD| {
                out.active_compute_unit_count = count
            });
        }
        Cores::Arm(count) => {
            fill(chain, |out: &mut vk::PhysicalDeviceShaderCoreBuiltinsPropertiesARM| {
                out.shader_core_count = count
            });
        }
    }
}

pub unsafe extern "system" fn features(physical: vk::PhysicalDevice, out: *mut vk::PhysicalDeviceFeatures) {
    *out = vk::PhysicalDeviceFeatures::default()
        .shader_int64(true)
        .shader_float64(physical.get().profile.float64);
}

pub unsafe extern "system" fn features2(physical: vk::PhysicalDevice, out: *mut vk::PhysicalDeviceFeatures2) {
    features(physical, &raw mut (*out).features);
    let (profile, chain) = (physical.get().profile, (*out).p_next);
    fill(chain, |out: &mut vk::PhysicalDeviceVulkan11Features| out.storage_buffer16_bit_access = vk::TRUE);
    fill(chain, |out: &mut vk::PhysicalDeviceVulkan12Features| {
        out.storage_buffer8_bit_access = vk::TRUE;
        out.shader_buffer_int64_atomics = profile.global_atomics64.into();
        out.shader_shared_int64_atomics = profile.shared_atomics64.into();
        out.buffer_device_address = vk::TRUE;
        out.vulkan_memory_model = vk::TRUE;
        out.vulkan_memory_model_device_scope = vk::TRUE;
        out.vulkan_memory_model_availability_visibility_chains = profile.availability_chains.into();
    });
    fill(chain, |out: &mut vk::PhysicalDeviceVulkan13Features| {
        out.subgroup_size_control = vk::TRUE;
        out.compute_full_subgroups = vk::TRUE;
        out.maintenance4 = vk::TRUE;
    });
    fill(chain, |out: &mut vk::PhysicalDeviceSubgroupSizeControlFeatures| {
        out.subgroup_size_control = vk::TRUE;
        out.compute_full_subgroups = vk::TRUE;
    });
    fill(chain, |out: &mut vk::PhysicalDeviceMaintenance4Features| out.maintenance4 = vk::TRUE);
    fill(chain, |out: &mut vk::PhysicalDeviceShaderSubgroupUniformControlFlowFeaturesKHR| {
        out.shader_subgroup_uniform_control_flow = profile.subgroup_uniform_control_flow.into();
    });
    fill(chain, |out: &mut vk::PhysicalDeviceShaderMaximalReconvergenceFeaturesKHR| {
        out.shader_maximal_reconvergence = profile.maximal_reconvergence.into();
    });
}

pub unsafe extern "system" fn memory(
    physical: vk::PhysicalDevice,
    out: *mut vk::PhysicalDeviceMemoryProperties,
) {
    *out = crate::memory::properties(physical.get());
}

pub unsafe extern "system" fn memory2(
    physical: vk::PhysicalDevice,
    out: *mut vk::PhysicalDeviceMemoryProperties2,
) {
    memory(physical, &raw mut (*out).memory_properties);
}

fn families(profile: &Profile) -> impl Iterator<Item = vk::QueueFamilyProperties> {
    let compute = vk::QueueFlags::COMPUTE | vk::QueueFlags::TRANSFER;
    let family =
        vk::QueueFamilyProperties::default().queue_count(1).timestamp_valid_bits(profile.timestamp_bits);
    let for_compute = profile.compute_queues.then(|| family.queue_flags(compute));
    [family.queue_flags(compute | vk::QueueFlags::GRAPHICS)].into_iter().chain(for_compute)
}

pub unsafe extern "system" fn queue_families(
    physical: vk::PhysicalDevice,
    count: *mut u32,
    out: *mut vk::QueueFamilyProperties,
) {
    let _ = enumerate(&Vec::from_iter(families(physical.get().profile)), count, out);
}

pub unsafe extern "system" fn queue_families2(
    physical: vk::PhysicalDevice,
    count: *mut u32,
    out: *mut vk::QueueFamilyProperties2,
) {
    let wrap = |family| vk::QueueFamilyProperties2::default().queue_family_properties(family);
    let _ = enumerate(&Vec::from_iter(families(physical.get().profile).map(wrap)), count, out);
}

/// There are no images, and no formats.
pub unsafe extern "system" fn format(_: vk::PhysicalDevice, _: vk::Format, out: *mut vk::FormatProperties) {
    *out = vk::FormatProperties::default();
}

pub unsafe extern "system" fn format2(_: vk::PhysicalDevice, _: vk::Format, out: *mut vk::FormatProperties2) {
    (*out).format_properties = vk::FormatProperties::default();
}
