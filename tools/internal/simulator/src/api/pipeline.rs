//! Shader modules and compute pipelines.

use std::ffi::{CStr, c_void};
use std::ops::Range;
use std::sync::Arc;

use ash::vk;
use rustc_hash::FxHashMap;

use super::descriptors::SetLayout;
use super::device::Device;
use super::handle::Object;
use super::{chained, slice};
use crate::holds::hold;
use crate::profile::{DescriptorLimits, Profile};
use crate::program::{self, Program, Source};
use crate::queue;
use crate::stop::{require, unknown};

/// The most lanes that a subgroup is simulated with.
const WIDEST: u32 = 64;

/// Two that are equal are what Vulkan calls compatible for set 0, for which their push constants must agree too.
#[derive(Clone, PartialEq)]
pub struct Layout {
    pub push_constant_bytes: usize,
    push_constant_ranges: Vec<(vk::ShaderStageFlags, Range<u32>)>,
    pub set: Option<SetLayout>,
}

pub struct Pipeline {
    pub compiled: Arc<queue::Pipeline>,
    pub layout: Layout,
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
    let sets = slice((*description).p_set_layouts, (*description).set_layout_count);
    let span = |range: &vk::PushConstantRange| (range.stage_flags, range.offset..range.offset + range.size);
    let layout = Layout {
        push_constant_bytes: bytes as usize,
        push_constant_ranges: ranges.iter().map(span).collect(),
        set: only_set(sets, &device.get().settings.profile.descriptors),
    };
    vk::PipelineLayout::deliver(layout, out)
}

/// The set of a pipeline layout, if it has one.
unsafe fn only_set(sets: &[vk::DescriptorSetLayout], limits: &DescriptorLimits) -> Option<SetLayout> {
    require(sets.len() <= limits.sets as usize, "a layout exceeds maxBoundDescriptorSets");
    if sets.len() > 1 {
        unknown("a layout of several descriptor sets");
    }
    let set = sets.first()?.get();
    let in_layout = set.stages.len();
    let in_stage = set.stages.iter().filter(|stages| stages.contains(vk::ShaderStageFlags::COMPUTE)).count();
    for (count, most, limit) in [
        (in_stage, limits.buffers_per_stage, "maxPerStageDescriptorStorageBuffers"),
        (in_stage, limits.resources_per_stage, "maxPerStageResources"),
        (in_layout, limits.buffers_per_layout, "maxDescriptorSetStorageBuffers"),
    ] {
        require(
            count <= most as usize,
            format_args!("a layout has {count} storage buffers, and {limit} is {most}"),
        );
    }
    Some(set.clone())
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
    let subgroups = Subgroups::of(device, stage);
    let source = Source { words: stage.module.get(), entry_point: &name, specialisation: &constants };
    let program = program::decode(source, subgroups.lanes, &device.settings, &device.features);
    hold(&device.settings, &program.name, "compiling");

    let invocations: u64 = program.workgroup_size.iter().map(|&size| u64::from(size)).product();
    require(
        (1..=profile.workgroup_invocations.into()).contains(&invocations),
        "a workgroup's size is out of range",
    );
    require(
        program.workgroup_size.iter().zip(profile.workgroup_size).all(|(&size, most)| size <= most),
        "a workgroup exceeds maxComputeWorkGroupSize",
    );
    require(
        program.shared_bytes <= profile.shared_bytes as usize,
        "a shader exceeds maxComputeSharedMemorySize",
    );
    let layout = description.layout.get().clone();
    let pushed = layout.push_constant_bytes;
    require(program.push_constant_bytes <= pushed, "a shader's push constants exceed its layout's");
    for &binding in &program.bindings {
        let stages = layout.set.as_ref().and_then(|set| set.stages.get(binding as usize));
        require(
            stages.is_some_and(|stages| stages.contains(vk::ShaderStageFlags::COMPUTE)),
            format_args!("a shader uses binding {binding}, which its layout does not give it"),
        );
    }
    let subgroup_size = subgroups.simulated_size(&program, profile);
    Pipeline {
        compiled: Arc::new(queue::Pipeline { program, subgroup_size }),
        layout,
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

/// What a pipeline asks of its subgroups.
struct Subgroups {
    /// The lanes that one really has. Unless full subgroups are required, that is as few as the device can do with.
    lanes: u32,
    is_size_required: bool,
    are_full: bool,
}

impl Subgroups {
    unsafe fn of(device: &Device, stage: &vk::PipelineShaderStageCreateInfo) -> Subgroups {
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
        }
        if stage.flags.contains(Flags::ALLOW_VARYING_SUBGROUP_SIZE) {
            unknown("a varying subgroup size");
        }
        let are_full = stage.flags.contains(Flags::REQUIRE_FULL_SUBGROUPS);
        require(!are_full || device.features.full_subgroups, "computeFullSubgroups is not enabled");
        let lanes = required.unwrap_or(if are_full { sizes.default } else { sizes.least });
        Subgroups { lanes, is_size_required: required.is_some(), are_full }
    }

    fn simulated_size(&self, program: &Program, profile: &Profile) -> u32 {
        let count = program.workgroup_size.iter().product::<u32>().div_ceil(self.lanes);
        require(
            !self.is_size_required || count <= profile.subgroups.per_workgroup,
            "a workgroup exceeds maxComputeWorkgroupSubgroups",
        );
        require(self.are_full || !program.needs_full_subgroups, "cooperative matrices need full subgroups");
        require(
            !self.are_full || program.workgroup_size[0].is_multiple_of(self.lanes),
            "a workgroup cannot be made of full subgroups",
        );
        if !self.are_full && !program.uses_subgroups {
            // It cannot tell, and wide subgroups are simulated faster.
            return profile.subgroups.default.min(WIDEST);
        }
        if self.lanes > WIDEST {
            unknown(format_args!("a subgroup of {}", self.lanes));
        }
        self.lanes
    }
}
