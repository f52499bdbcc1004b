//! Shader modules and compute pipelines.

use std::ffi::{CStr, c_void};
use std::sync::Arc;

use ash::vk;
use rustc_hash::FxHashMap;

use super::device::Device;
use super::handle::Object;
use super::{chained, slice};
use crate::program::{self, Program};
use crate::queue;
use crate::stop::{require, unknown};

/// The most lanes that a subgroup is simulated with.
const WIDEST: u32 = 64;

pub struct Layout {
    pub push_constant_bytes: usize,
}

pub struct Pipeline {
    pub compiled: Arc<queue::Pipeline>,
    pub takes_base: bool,
}

pub unsafe extern "system" fn create_shader(
    _: vk::Device,
    description: *const vk::ShaderModuleCreateInfo,
    _: *const vk::AllocationCallbacks,
    out: *mut vk::ShaderModule,
) -> vk::Result {
    vk::ShaderModule::deliver(slice((*description).p_code, (*description).code_size as u32 / 4).to_vec(), out)
}

pub unsafe extern "system" fn create_layout(
    device: vk::Device,
    description: *const vk::PipelineLayoutCreateInfo,
    _: *const vk::AllocationCallbacks,
    out: *mut vk::PipelineLayout,
) -> vk::Result {
    let ranges = slice((*description).p_push_constant_ranges, (*description).push_constant_range_count);
    let bytes = ranges.iter().map(|range| range.offset + range.size).max().unwrap_or(0);
    require(
        bytes <= device.get().settings.profile.push_constant_bytes,
        "a layout exceeds maxPushConstantsSize",
    );
    vk::PipelineLayout::deliver(Layout { push_constant_bytes: bytes as usize }, out)
}

pub unsafe extern "system" fn create_cache(
    _: vk::Device,
    _: *const vk::PipelineCacheCreateInfo,
    _: *const vk::AllocationCallbacks,
    out: *mut vk::PipelineCache,
) -> vk::Result {
    vk::PipelineCache::deliver((), out)
}

/// A cache keeps nothing.
pub unsafe extern "system" fn cache_data(
    _: vk::Device,
    _: vk::PipelineCache,
    size: *mut usize,
    _: *mut c_void,
) -> vk::Result {
    *size = 0;
    vk::Result::SUCCESS
}

pub unsafe extern "system" fn create_pipelines(
    device: vk::Device,
    _: vk::PipelineCache,
    count: u32,
    descriptions: *const vk::ComputePipelineCreateInfo,
    _: *const vk::AllocationCallbacks,
    out: *mut vk::Pipeline,
) -> vk::Result {
    for (index, description) in slice(descriptions, count).iter().enumerate() {
        *out.add(index) = vk::Pipeline::create(compile(device.get(), description));
    }
    vk::Result::SUCCESS
}

unsafe fn compile(device: &Device, description: &vk::ComputePipelineCreateInfo) -> Pipeline {
    let (stage, profile) = (&description.stage, device.settings.profile);
    let constants = stage.p_specialization_info.as_ref().map(|info| specialisation(info)).unwrap_or_default();
    let name = CStr::from_ptr(stage.p_name).to_string_lossy();
    let program = program::decode(stage.module.get(), &name, &constants, &device.settings, &device.features);

    let invocations: u64 = program.workgroup_size.iter().map(|&size| u64::from(size)).product();
    require(
        (1..=profile.workgroup_invocations.into()).contains(&invocations),
        "a workgroup's size is out of range",
    );
    require(
        program.shared_bytes <= profile.shared_bytes as usize,
        "a shader exceeds maxComputeSharedMemorySize",
    );
    let pushed = description.layout.get().push_constant_bytes;
    require(program.push_constant_bytes <= pushed, "a shader's push constants exceed its layout's");
    let subgroup_size = subgroup_size(device, stage, &program);
    Pipeline {
        compiled: Arc::new(queue::Pipeline { program, subgroup_size }),
        takes_base: description.flags.contains(vk::PipelineCreateFlags::DISPATCH_BASE),
    }
}

unsafe fn specialisation(info: &vk::SpecializationInfo) -> FxHashMap<u32, u64> {
    let data = slice(info.p_data.cast::<u8>(), info.data_size as u32);
    let constant = |entry: &vk::SpecializationMapEntry| {
        let mut bytes = [0; 8];
        bytes[..entry.size].copy_from_slice(&data[entry.offset as usize..][..entry.size]);
        (entry.constant_id, u64::from_le_bytes(bytes))
    };
    slice(info.p_map_entries, info.map_entry_count).iter().map(constant).collect()
}

/// The lanes that a subgroup really has. Unless full subgroups are required, that is as few as the device can do with.
unsafe fn subgroup_size(
    device: &Device,
    stage: &vk::PipelineShaderStageCreateInfo,
    program: &Program,
) -> u32 {
    use vk::PipelineShaderStageCreateFlags as Flags;
    let sizes = &device.settings.profile.subgroups;
    let required = chained::<vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo>(stage.p_next);
    let required = required.map(|required| required.required_subgroup_size);
    if let Some(size) = required {
        require(
            device.features.subgroup_size_control && sizes.can_require,
            "a subgroup size cannot be required",
        );
        require(
            size.is_power_of_two() && (sizes.least..=sizes.most).contains(&size),
            "no such subgroup size",
        );
        let subgroups = program.workgroup_size.iter().product::<u32>().div_ceil(size);
        require(subgroups <= sizes.per_workgroup, "a workgroup exceeds maxComputeWorkgroupSubgroups");
    }
    if stage.flags.contains(Flags::ALLOW_VARYING_SUBGROUP_SIZE) {
        unknown("a varying subgroup size");
    }
    let size = if stage.flags.contains(Flags::REQUIRE_FULL_SUBGROUPS) {
        let size = required.unwrap_or(sizes.default);
        require(device.features.full_subgroups, "computeFullSubgroups is not enabled");
        require(
            program.workgroup_size[0].is_multiple_of(size),
            "a workgroup cannot be made of full subgroups",
        );
        size
    } else if program.uses_subgroups {
        required.unwrap_or(sizes.least)
    } else {
        // It cannot tell, and wide subgroups are simulated faster.
        sizes.default.min(WIDEST)
    };
    if size > WIDEST {
        unknown(format_args!("a subgroup of {size}"));
    }
    size
}
