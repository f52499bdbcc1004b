//! Hand-written shaders on the same device and streams as translated kernels, for benchmarks.
//!
//! It needs the cargo feature `baseline`, and may change with any release.

use std::sync::{Arc, Mutex};

use ash::vk;

use crate::error::{During, Result};
use crate::gpu::{Gpu, lock};
use crate::pipeline::{Shader, record_dispatch};
use crate::shape::Part;
use crate::timeline::{Command, Work};
use crate::{Buffer, Device, Stream};

/// A shader and its buffers.
pub struct Baseline {
    program: Arc<Program>,
    subgroup_size: Option<u32>,
    /// What records the last dispatch, with its workgroups. Repeating it costs as little as the runtime allows.
    last: Mutex<Option<([u32; 3], Command)>>,
}

/// What each dispatch owns until it has run.
struct Program {
    shader: Shader,
    bindings: Option<Bindings>,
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
    /// With the buffers bound in set 0. The SPIR-V must be valid and fit the buffers and the push constants, and the
    /// buffers the device.
    pub fn new(device: &Device, spirv: &[u32], buffers: &[Buffer], push: &[u8]) -> Result<Baseline> {
        let bindings = Bindings::new(&device.context.gpu, buffers)?;
        Baseline::with_bindings(device, spirv, buffers, push, Some(bindings))
    }

    /// Likewise, for a shader that finds the buffers' addresses among its push constants.
    pub fn by_address(device: &Device, spirv: &[u32], buffers: &[Buffer], push: &[u8]) -> Result<Baseline> {
        Baseline::with_bindings(device, spirv, buffers, push, None)
    }

    fn with_bindings(
        device: &Device,
        spirv: &[u32],
        buffers: &[Buffer],
        push: &[u8],
        bindings: Option<Bindings>,
    ) -> Result<Baseline> {
        let layout = bindings.as_ref().map(|bindings| bindings.layout);
        let shader = Shader::new(&device.context.gpu, spirv, "main", push.len() as u32, layout.as_slice())?;
        let program = Program { shader, bindings, push: push.to_vec(), _buffers: buffers.to_vec() };
        Ok(Baseline { program: Arc::new(program), subgroup_size: None, last: Mutex::default() })
    }

    /// Asks for full subgroups, of a size that the device's target has. It must come before the first dispatch.
    pub fn require_subgroups(&mut self, size: u32) {
        self.subgroup_size = Some(size);
    }

    /// Queues a dispatch of so many workgroups, which must be within the device's limits. It is not paced.
    pub fn dispatch(&self, stream: &mut Stream, groups: [u32; 3]) -> Result<()> {
        let mut last = lock(&self.last);
        let command = match &*last {
            Some((last_groups, command)) if *last_groups == groups => command.clone(),
            Some(_) | None => last.insert((groups, self.command(groups)?)).1.clone(),
        };
        drop(last);
        stream.admit()?.push(Work::Command(command)).map(drop)
    }

    fn command(&self, groups: [u32; 3]) -> Result<Command> {
        let program = self.program.clone();
        let pipeline = program.shader.pipeline(&[], self.subgroup_size)?;
        Ok(Command::new(move |device, commands| {
            let layout = program.shader.layout;
            let workgroups = Part { first: [0; 3], size: groups };
            // SAFETY: the set has the layout's one set layout, and this closure owns both and the pipeline.
            unsafe {
                if let Some(bindings) = &program.bindings {
                    let point = vk::PipelineBindPoint::COMPUTE;
                    device.cmd_bind_descriptor_sets(commands, point, layout, 0, &[bindings.set], &[]);
                }
                record_dispatch(device, commands, pipeline, layout, &program.push, workgroups);
            }
        }))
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

        let mut bindings = Bindings {
            gpu: gpu.clone(),
            layout: vk::DescriptorSetLayout::null(),
            pool: vk::DescriptorPool::null(),
            set: vk::DescriptorSet::null(),
        };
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
        // SAFETY: no dispatch is left that owns them, and null handles are ignored.
        unsafe {
            self.gpu.device.destroy_descriptor_pool(self.pool, None);
            self.gpu.device.destroy_descriptor_set_layout(self.layout, None);
        }
    }
}
