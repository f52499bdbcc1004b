//! A compute shader, and its pipelines.

use std::ffi::CString;
use std::sync::Arc;

use ash::vk;

use crate::cache::{self, Key, Memo};
use crate::error::{During, Error, Result};
use crate::gpu::Gpu;
use crate::shape::Part;
use crate::swiftshader;

/// Its owner must not drop it while the device may use it.
pub struct Shader {
    gpu: Arc<Gpu>,
    spirv: Vec<u32>,
    entry_point: CString,
    /// Of the SPIR-V and the driver.
    key: Key,
    pub layout: vk::PipelineLayout,
    /// By the values of the specialisation constants, in the order of their ids.
    pipelines: Memo<Vec<u32>, vk::Pipeline>,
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
        let key = cache::key([bytemuck::cast_slice(spirv), &gpu.identity[..]]);
        let range = (push_bytes > 0).then(|| {
            vk::PushConstantRange::default().stage_flags(vk::ShaderStageFlags::COMPUTE).size(push_bytes)
        });
        let layout =
            vk::PipelineLayoutCreateInfo::default().push_constant_ranges(range.as_slice()).set_layouts(sets);
        // SAFETY: the description is complete, and outlives the call.
        let layout =
            unsafe { gpu.device.create_pipeline_layout(&layout, None) }.during("vkCreatePipelineLayout")?;
        Ok(Shader {
            gpu: gpu.clone(),
            spirv: spirv.to_vec(),
            entry_point,
            key,
            layout,
            pipelines: Memo::default(),
        })
    }

    /// With a size, its subgroups are full and have that size.
    pub fn pipeline(&self, constants: &[u32], subgroup_size: Option<u32>) -> Result<vk::Pipeline> {
        self.pipelines.get_or_make(constants.to_vec(), || {
            let module = self.create_module(constants)?;
            let pipeline = self.specialise(module, constants, subgroup_size);
            // SAFETY: a pipeline needs its module only while it is being created.
            unsafe { self.gpu.device.destroy_shader_module(module, None) };
            pipeline
        })
    }

    fn create_module(&self, constants: &[u32]) -> Result<vk::ShaderModule> {
        let spirv = match self.gpu.driver {
            vk::DriverId::GOOGLE_SWIFTSHADER => &swiftshader::adapt(&self.spirv, constants)?,
            _ => &self.spirv,
        };
        let description = vk::ShaderModuleCreateInfo::default().code(spirv);
        // SAFETY: the description is complete, and outlives the call.
        unsafe { self.gpu.device.create_shader_module(&description, None) }.during("vkCreateShaderModule")
    }

    fn specialise(
        &self,
        module: vk::ShaderModule,
        constants: &[u32],
        subgroup_size: Option<u32>,
    ) -> Result<vk::Pipeline> {
        let entry = |id| vk::SpecializationMapEntry { constant_id: id, offset: 4 * id, size: 4 };
        let entries: Vec<_> = (0..constants.len() as u32).map(entry).collect();
        let specialisation =
            vk::SpecializationInfo::default().map_entries(&entries).data(bytemuck::cast_slice(constants));
        let mut stage = vk::PipelineShaderStageCreateInfo::default()
            .stage(vk::ShaderStageFlags::COMPUTE)
            .module(module)
            .name(&self.entry_point)
            .specialization_info(&specialisation);
        let mut required = vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo::default();
        if let Some(size) = subgroup_size {
            stage.flags = vk::PipelineShaderStageCreateFlags::REQUIRE_FULL_SUBGROUPS;
            required.required_subgroup_size = size;
            if self.gpu.subgroups.is_chosen {
                stage = stage.push_next(&mut required);
            }
        }
        let description = vk::ComputePipelineCreateInfo::default()
            .flags(vk::PipelineCreateFlags::DISPATCH_BASE)
            .stage(stage)
            .layout(self.layout);
        self.compile(description, cache::key([&self.key, bytemuck::cast_slice(constants)]))
    }

    /// Each pipeline has a cache of its own, so that a process reads only what it uses.
    fn compile(&self, description: vk::ComputePipelineCreateInfo, key: Key) -> Result<vk::Pipeline> {
        /// A driver that keeps nothing gives only this much.
        const HEADER_BYTES: usize = 32;
        let (device, stored) = (&self.gpu.device, self.gpu.cache.read(key).unwrap_or_default());
        // SAFETY: the data is what this driver gave, the module and the layout are alive, and the descriptions
        // outlive the calls.
        unsafe {
            let cache = device
                .create_pipeline_cache(&vk::PipelineCacheCreateInfo::default().initial_data(&stored), None)
                .during("vkCreatePipelineCache")?;
            let created = device.create_compute_pipelines(cache, &[description], None);
            let data = device.get_pipeline_cache_data(cache).unwrap_or_default();
            device.destroy_pipeline_cache(cache, None);
            if stored.is_empty() && data.len() > HEADER_BYTES {
                self.gpu.cache.write(key, &data);
            }
            Ok(created.map_err(|(_, result)| result).during("vkCreateComputePipelines")?[0])
        }
    }
}

impl Drop for Shader {
    fn drop(&mut self) {
        // SAFETY: the device is done with them, as the owner has seen to.
        unsafe {
            for pipeline in self.pipelines.values() {
                self.gpu.device.destroy_pipeline(pipeline, None);
            }
            self.gpu.device.destroy_pipeline_layout(self.layout, None);
        }
    }
}

/// Records a dispatch, which must be within the device's limits.
///
/// # Safety
///
/// The commands must be being recorded. The pipeline and its layout must outlive their run, and the push constants must
/// fill the layout's range.
pub unsafe fn record_dispatch(
    device: &ash::Device,
    commands: vk::CommandBuffer,
    pipeline: vk::Pipeline,
    layout: vk::PipelineLayout,
    push: &[u8],
    workgroups: Part,
) {
    let [x, y, z] = workgroups.size;
    // SAFETY: every pipeline allows a base, and the caller sees to the rest.
    unsafe {
        device.cmd_bind_pipeline(commands, vk::PipelineBindPoint::COMPUTE, pipeline);
        if !push.is_empty() {
            device.cmd_push_constants(commands, layout, vk::ShaderStageFlags::COMPUTE, 0, push);
        }
        match workgroups.first {
            [0, 0, 0] => device.cmd_dispatch(commands, x, y, z),
            [base_x, base_y, base_z] => device.cmd_dispatch_base(commands, base_x, base_y, base_z, x, y, z),
        }
    }
}
