//! A compute shader, and its pipelines.

use std::collections::HashMap;
use std::ffi::CString;
use std::sync::{Arc, Mutex};

use ash::vk;

use crate::error::{During, Error, Result};
use crate::gpu::{Gpu, lock};

/// Its owner must not drop it while the device may use it.
pub struct Shader {
    gpu: Arc<Gpu>,
    module: vk::ShaderModule,
    entry_point: CString,
    pub layout: vk::PipelineLayout,
    /// By the values of the specialisation constants, in the order of their ids.
    pipelines: Mutex<HashMap<Vec<u32>, vk::Pipeline>>,
}

impl Shader {
    /// The SPIR-V must be valid, and fit the layout.
    pub fn new(
        gpu: &Arc<Gpu>,
        spirv: &[u32],
        entry_point: &str,
        push_bytes: u32,
        sets: &[vk::DescriptorSetLayout],
    ) -> Result<Shader> {
        const MAGIC: u32 = 0x0723_0203;
        let entry_point = CString::new(entry_point).ok().filter(|_| spirv.first() == Some(&MAGIC));
        let entry_point =
            entry_point.ok_or_else(|| Error::Invalid("this is not a SPIR-V module".to_owned()))?;
        let (module, layout) = Default::default();
        let mut shader =
            Shader { gpu: gpu.clone(), module, entry_point, layout, pipelines: Mutex::default() };
        let range = (push_bytes > 0).then(|| {
            vk::PushConstantRange::default().stage_flags(vk::ShaderStageFlags::COMPUTE).size(push_bytes)
        });
        let layout =
            vk::PipelineLayoutCreateInfo::default().push_constant_ranges(range.as_slice()).set_layouts(sets);
        // SAFETY: both descriptions are complete, and outlive the calls.
        unsafe {
            let module = vk::ShaderModuleCreateInfo::default().code(spirv);
            shader.module = gpu.device.create_shader_module(&module, None).during("vkCreateShaderModule")?;
            shader.layout =
                gpu.device.create_pipeline_layout(&layout, None).during("vkCreatePipelineLayout")?;
        }
        Ok(shader)
    }

    /// With a size, its subgroups are full and have that size.
    pub fn pipeline(&self, constants: &[u32], subgroup_size: Option<u32>) -> Result<vk::Pipeline> {
        let mut pipelines = lock(&self.pipelines);
        if let Some(&known) = pipelines.get(constants) {
            return Ok(known);
        }
        let entry = |id| vk::SpecializationMapEntry { constant_id: id, offset: 4 * id, size: 4 };
        let entries: Vec<_> = (0..constants.len() as u32).map(entry).collect();
        let specialisation =
            vk::SpecializationInfo::default().map_entries(&entries).data(bytemuck::cast_slice(constants));
        let mut stage = vk::PipelineShaderStageCreateInfo::default()
            .stage(vk::ShaderStageFlags::COMPUTE)
            .module(self.module)
            .name(&self.entry_point)
            .specialization_info(&specialisation);
        let mut required = vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo::default();
        if let Some(size) = subgroup_size {
            stage.flags = vk::PipelineShaderStageCreateFlags::REQUIRE_FULL_SUBGROUPS;
            required.required_subgroup_size = size;
            if self.gpu.has_several_subgroup_sizes {
                stage = stage.push_next(&mut required);
            }
        }
        let description = vk::ComputePipelineCreateInfo::default().stage(stage).layout(self.layout);
        // SAFETY: the module and the layout are alive, and the description outlives the call.
        let created = unsafe {
            self.gpu.device.create_compute_pipelines(vk::PipelineCache::null(), &[description], None)
        };
        let pipeline = created.map_err(|(_, result)| result).during("vkCreateComputePipelines")?[0];
        pipelines.insert(constants.to_vec(), pipeline);
        Ok(pipeline)
    }
}

impl Drop for Shader {
    fn drop(&mut self) {
        // SAFETY: the device is done with them, as the owner has seen to, and null handles are ignored.
        unsafe {
            lock(&self.pipelines)
                .values()
                .for_each(|&pipeline| self.gpu.device.destroy_pipeline(pipeline, None));
            self.gpu.device.destroy_pipeline_layout(self.layout, None);
            self.gpu.device.destroy_shader_module(self.module, None);
        }
    }
}
