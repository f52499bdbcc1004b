//! Hand-written shaders on the same device and streams as translated kernels, for benchmarks.
//!
//! It needs the cargo feature `baseline`, and may change with any release.

use std::sync::{Arc, Mutex};

use ash::vk;

use crate::descriptors::{SetLayout, Sets, record_binding};
use crate::error::Result;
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
    layout: SetLayout,
    _sets: Sets,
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
        let layout = bindings.as_ref().map(|bindings| bindings.layout.raw);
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
                    record_binding(device, commands, layout, bindings.set);
                }
                record_dispatch(device, commands, pipeline, layout, &program.push, workgroups);
            }
        }))
    }
}

impl Bindings {
    fn new(gpu: &Arc<Gpu>, buffers: &[Buffer]) -> Result<Bindings> {
        let range = |buffer: &Buffer| vk::DescriptorBufferInfo {
            buffer: buffer.region().buffer,
            offset: buffer.region().offset,
            range: buffer.size(),
        };
        let layout = SetLayout::new(gpu, buffers.len() as u32)?;
        let mut sets = Sets::new(gpu);
        let set = sets.add(&layout, &Vec::from_iter(buffers.iter().map(range)))?;
        Ok(Bindings { layout, _sets: sets, set })
    }
}
