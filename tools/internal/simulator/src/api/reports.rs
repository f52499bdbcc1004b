//! What a physical device says of itself. Whatever is not set here reads as absent, or as zero.

use std::ffi::{CStr, CString, c_char, c_void};

use ash::vk;

use super::features::extension_names;
use super::handle::Object;
use super::{enumerate, fill, refuse_later_versions};
use crate::profile::{Cores, Floats, Product, Profile};
use crate::settings::Settings;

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

fn uuid(settings: &Settings) -> [u8; 16] {
    let mut uuid = text(&format!("ptxvk {}", settings.profile.name)).map(|letter| letter as u8);
    uuid[15] = settings.device_index;
    uuid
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
        max_compute_work_group_size: profile.workgroup_size,
        max_storage_buffer_range: profile.descriptors.range_bytes,
        max_bound_descriptor_sets: profile.descriptors.sets,
        max_per_stage_descriptor_storage_buffers: profile.descriptors.buffers_per_stage,
        max_descriptor_set_storage_buffers: profile.descriptors.buffers_per_layout,
        max_per_stage_resources: profile.descriptors.resources_per_stage,
        min_memory_map_alignment: crate::memory::MAP_ALIGNMENT as usize,
        min_storage_buffer_offset_alignment: profile.descriptors.offset_alignment,
        buffer_image_granularity: 1,
        non_coherent_atom_size: 64,
        timestamp_compute_and_graphics: vk::TRUE,
        timestamp_period: profile.timestamp_period,
        ..Default::default()
    };
    *out = vk::PhysicalDeviceProperties {
        api_version: if profile.is_minimal { vk::API_VERSION_1_1 } else { vk::API_VERSION_1_3 },
        vendor_id: profile.vendor,
        device_type: profile.kind,
        device_name: text(&format!("Simulated {} ({})", profile.chip, profile.name)),
        pipeline_cache_uuid: uuid(physical.get()),
        limits,
        ..Default::default()
    };
}

pub unsafe extern "system" fn properties2(
    physical: vk::PhysicalDevice,
    out: *mut vk::PhysicalDeviceProperties2,
) {
    properties(physical, &raw mut (*out).properties);
    let (profile, chain) = (physical.get().profile, (*out).p_next);
    properties_of_vulkan11(physical.get(), chain);
    if profile.is_minimal {
        return refuse_later_versions(chain);
    }
    let subgroups = &profile.subgroups;
    // Vulkan 1.3's structure repeats the fields of two extensions'.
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
    macro_rules! dot_products {
        ($out:expr) => {
            [
                $out.integer_dot_product4x8_bit_packed_unsigned_accelerated,
                $out.integer_dot_product4x8_bit_packed_signed_accelerated,
                $out.integer_dot_product4x8_bit_packed_mixed_signedness_accelerated,
            ] = profile.fast_dot_products.map(u32::from)
        };
    }
    fill(chain, |out: &mut vk::PhysicalDeviceVulkan11Properties| {
        out.device_uuid = uuid(physical.get());
        out.subgroup_size = subgroups.default;
        out.subgroup_supported_stages = vk::ShaderStageFlags::COMPUTE;
        out.subgroup_supported_operations = subgroup_operations(profile);
        out.max_per_set_descriptors = profile.descriptors.descriptors_per_set;
        out.max_memory_allocation_size = profile.allocation_bytes;
    });
    fill(chain, |out: &mut vk::PhysicalDeviceVulkan12Properties| {
        out.driver_id = profile.driver;
        out.driver_name = text("ptxvk's simulator");
        out.driver_info = text(env!("CARGO_PKG_VERSION"));
        float_controls(&profile.floats, out);
    });
    fill(chain, |out: &mut vk::PhysicalDeviceVulkan13Properties| {
        sizes!(out);
        dot_products!(out);
        out.max_buffer_size = profile.buffer_bytes;
    });
    fill(chain, |out: &mut vk::PhysicalDeviceShaderIntegerDotProductProperties| dot_products!(out));
    fill(chain, |out: &mut vk::PhysicalDeviceCooperativeMatrixPropertiesKHR| {
        out.cooperative_matrix_supported_stages = vk::ShaderStageFlags::COMPUTE;
    });
    fill(chain, |out: &mut vk::PhysicalDeviceSubgroupSizeControlProperties| sizes!(out));
    fill(chain, |out: &mut vk::PhysicalDeviceMaintenance4Properties| {
        out.max_buffer_size = profile.buffer_bytes
    });
    fill(chain, |out: &mut vk::PhysicalDeviceExternalMemoryHostPropertiesEXT| {
        out.min_imported_host_pointer_alignment = crate::memory::PAGE_BYTES as u64;
    });
    fill(chain, |out: &mut vk::PhysicalDevicePCIBusInfoPropertiesEXT| {
        out.pci_domain = 0;
        out.pci_bus = 1 + u32::from(physical.get().device_index);
        out.pci_device = 0;
        out.pci_function = 0;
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

/// The structures that Vulkan 1.1 itself has.
unsafe fn properties_of_vulkan11(settings: &Settings, chain: *mut c_void) {
    let profile = settings.profile;
    fill(chain, |out: &mut vk::PhysicalDeviceIDProperties| out.device_uuid = uuid(settings));
    fill(chain, |out: &mut vk::PhysicalDeviceSubgroupProperties| {
        out.subgroup_size = profile.subgroups.default;
        out.supported_stages = vk::ShaderStageFlags::COMPUTE;
        out.supported_operations = subgroup_operations(profile);
    });
    fill(chain, |out: &mut vk::PhysicalDeviceMaintenance3Properties| {
        out.max_per_set_descriptors = profile.descriptors.descriptors_per_set;
        out.max_memory_allocation_size = profile.allocation_bytes;
    });
}

fn subgroup_operations(profile: &Profile) -> vk::SubgroupFeatureFlags {
    use vk::SubgroupFeatureFlags as Operations;
    if profile.is_minimal {
        return Operations::BASIC;
    }
    Operations::BASIC
        | Operations::VOTE
        | Operations::ARITHMETIC
        | Operations::BALLOT
        | Operations::SHUFFLE
        | Operations::SHUFFLE_RELATIVE
        | Operations::CLUSTERED
        | Operations::QUAD
}

fn float_controls(floats: &Floats, out: &mut vk::PhysicalDeviceVulkan12Properties) {
    out.denorm_behavior_independence = floats.subnormal_independence;
    out.rounding_mode_independence = floats.rounding_independence;
    [
        out.shader_signed_zero_inf_nan_preserve_float16,
        out.shader_signed_zero_inf_nan_preserve_float32,
        out.shader_signed_zero_inf_nan_preserve_float64,
    ] = floats.special_values.map(u32::from);
    [
        out.shader_rounding_mode_rte_float16,
        out.shader_rounding_mode_rte_float32,
        out.shader_rounding_mode_rte_float64,
    ] = floats.round_to_nearest.map(u32::from);
    [
        out.shader_denorm_preserve_float16,
        out.shader_denorm_preserve_float32,
        out.shader_denorm_preserve_float64,
    ] = floats.preserve_subnormals.map(u32::from);
    [
        out.shader_denorm_flush_to_zero_float16,
        out.shader_denorm_flush_to_zero_float32,
        out.shader_denorm_flush_to_zero_float64,
    ] = floats.flush_subnormals.map(u32::from);
}

pub unsafe extern "system" fn cooperative_matrices(
    physical: vk::PhysicalDevice,
    count: *mut u32,
    out: *mut vk::CooperativeMatrixPropertiesKHR,
) -> vk::Result {
    let describe = |&Product { shape: [m, n, k], components: [a, b, c], saturates }| {
        let sized = vk::CooperativeMatrixPropertiesKHR::default().m_size(m).n_size(n).k_size(k);
        let typed = sized.a_type(a).b_type(b).c_type(c).result_type(c);
        typed.saturating_accumulation(saturates).scope(vk::ScopeKHR::SUBGROUP)
    };
    enumerate(&Vec::from_iter(physical.get().profile.products.iter().map(describe)), count, out)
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

pub fn families(settings: &Settings) -> Vec<vk::QueueFamilyProperties> {
    let profile = settings.profile;
    let family = |flags, count| {
        vk::QueueFamilyProperties::default()
            .queue_flags(flags | vk::QueueFlags::COMPUTE | vk::QueueFlags::TRANSFER)
            .queue_count(settings.queues.unwrap_or(count))
            .timestamp_valid_bits(profile.timestamp_bits)
    };
    let for_compute =
        (profile.compute_queues > 0).then(|| family(vk::QueueFlags::empty(), profile.compute_queues));
    [family(vk::QueueFlags::GRAPHICS, 1)].into_iter().chain(for_compute).collect()
}

pub unsafe extern "system" fn queue_families(
    physical: vk::PhysicalDevice,
    count: *mut u32,
    out: *mut vk::QueueFamilyProperties,
) {
    let _ = enumerate(&families(physical.get()), count, out);
}

pub unsafe extern "system" fn queue_families2(
    physical: vk::PhysicalDevice,
    count: *mut u32,
    out: *mut vk::QueueFamilyProperties2,
) {
    let wrap = |family| vk::QueueFamilyProperties2::default().queue_family_properties(family);
    let _ = enumerate(&Vec::from_iter(families(physical.get()).into_iter().map(wrap)), count, out);
}

/// There are no images, and no formats.
pub unsafe extern "system" fn format(_: vk::PhysicalDevice, _: vk::Format, out: *mut vk::FormatProperties) {
    *out = vk::FormatProperties::default();
}

pub unsafe extern "system" fn format2(_: vk::PhysicalDevice, _: vk::Format, out: *mut vk::FormatProperties2) {
    (*out).format_properties = vk::FormatProperties::default();
}
