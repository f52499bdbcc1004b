//! Hand-written shaders on the same device and streams as translated kernels, for benchmarks.

use std::sync::Arc;

use ash::vk;

use crate::error::{During, Result};
use crate::gpu::Gpu;
use crate::pipeline::Shader;
use crate::retire::Retiring;
use crate::shape::Part;
use crate::{Buffer, Device, Stream};

/// A shader with its storage buffers bound in set 0.
pub struct Baseline {
    shader: Retiring<Shader>,
    bindings: Retiring<Bindings>,
    push: Vec<u8>,
    _buffers: Vec<Buffer>,
}

struct Bindings {
    gpu: Arc<Gpu>,
    layout: vk::DescriptorSetLayout,
    pool: vk::DescriptorPool,
    set: vk::DescriptorSet,
}

impl Baseline {
    /// The SPIR-V must be valid and fit the buffers and the push constants, and the buffers the device.
    pub fn new(device: &Device, spirv: &[u32], buffers: &[Buffer], push: &[u8]) -> Result<Baseline> {
        let (gpu, retirement) = (&device.context.gpu, &device.context.retirement);
        let bindings = Bindings::new(gpu, buffers)?;
        let shader = Shader::new(gpu, spirv, "main", push.len() as u32, &[bindings.layout])?;
        Ok(Baseline {
            shader: Retiring::new(retirement, shader),
            bindings: Retiring::new(retirement, bindings),
            push: push.to_vec(),
            _buffers: buffers.to_vec(),
        })
    }

    pub fn dispatch(&self, stream: &mut Stream, groups: [u32; 3]) -> Result<()> {
        let (layout, sets) = (self.shader.layout, [self.bindings.set]);
        // SAFETY: the set has the layout's one set layout, and outlives the batch.
        stream.dispatch(
            self.shader.pipeline(&[], None)?,
            layout,
            &self.push,
            Part { first: [0; 3], size: groups },
            |device, commands| unsafe {
                device.cmd_bind_descriptor_sets(
                    commands,
                    vk::PipelineBindPoint::COMPUTE,
                    layout,
                    0,
                    &sets,
                    &[],
                );
            },
        )
    }
}

impl Bindings {
    fn new(gpu: &Arc<Gpu>, buffers: &[Buffer]) -> Result<Bindings> {
        let (ty, count) = (vk::DescriptorType::STORAGE_BUFFER, buffers.len() as u32);
        let slot = vk::DescriptorSetLayoutBinding::default().descriptor_type(ty).descriptor_count(1);
        let slots: Vec<_> =
            (0..count).map(|index| slot.binding(index).stage_flags(vk::ShaderStageFlags::COMPUTE)).collect();
        let range = |buffer: &Buffer| vk::DescriptorBufferInfo {
            buffer: buffer.region().buffer,
            offset: buffer.region().offset,
            range: buffer.size(),
        };
        let ranges: Vec<_> = buffers.iter().map(range).collect();
        let sizes = [vk::DescriptorPoolSize { ty, descriptor_count: count }];

        let (layout, pool, set) = Default::default();
        let mut bindings = Bindings { gpu: gpu.clone(), layout, pool, set };
        // SAFETY: the descriptions are complete and outlive the calls; `drop` destroys what has been created.
        unsafe {
            let layout = vk::DescriptorSetLayoutCreateInfo::default().bindings(&slots);
            bindings.layout = gpu
                .device
                .create_descriptor_set_layout(&layout, None)
                .during("vkCreateDescriptorSetLayout")?;
            let pool = vk::DescriptorPoolCreateInfo::default().max_sets(1).pool_sizes(&sizes);
            bindings.pool =
                gpu.device.create_descriptor_pool(&pool, None).during("vkCreateDescriptorPool")?;
            let layouts = [bindings.layout];
            let sets =
                vk::DescriptorSetAllocateInfo::default().descriptor_pool(bindings.pool).set_layouts(&layouts);
            bindings.set = gpu.device.allocate_descriptor_sets(&sets).during("vkAllocateDescriptorSets")?[0];
            let write = vk::WriteDescriptorSet::default()
                .dst_set(bindings.set)
                .descriptor_type(ty)
                .buffer_info(&ranges);
            gpu.device.update_descriptor_sets(&[write], &[]);
        }
        Ok(bindings)
    }
}

impl Drop for Bindings {
    fn drop(&mut self) {
        // SAFETY: they have retired, and null handles are ignored.
        unsafe {
            self.gpu.device.destroy_descriptor_pool(self.pool, None);
            self.gpu.device.destroy_descriptor_set_layout(self.layout, None);
        }
    }
}
