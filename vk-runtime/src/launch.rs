//! Launching a kernel: its arguments, and what each of its dispatches is told.

use std::ops::Range;
use std::sync::Arc;

use ash::vk;
use ptxvk_translator::description::{Description, LaunchValue};

use crate::error::{Error, Result};
use crate::gpu::lock;
use crate::kernel::Variant;
use crate::pacing::{Pace, Slices};
use crate::shape::Part;
use crate::{Buffer, Kernel, Limits, Shape, Stream, Texture};

/// A kernel's argument: `into` makes one of a number, a buffer, a texture, or the bytes of a struct. Its
/// size must be the parameter's.
#[derive(Clone, Copy)]
pub struct Argument<'a>(Kind<'a>);

#[derive(Clone, Copy)]
enum Kind<'a> {
    Number { bytes: [u8; 8], size: usize },
    Bytes(&'a [u8]),
    Pointer(&'a Buffer),
}

macro_rules! numbers {
    ($($ty:ty),*) => {$(
        impl From<$ty> for Argument<'_> {
            fn from(number: $ty) -> Self {
                let (mut bytes, size) = ([0; 8], size_of::<$ty>());
                bytes[..size].copy_from_slice(&number.to_le_bytes());
                Argument(Kind::Number { bytes, size })
            }
        }
    )*};
}
numbers!(u8, i8, u16, i16, u32, i32, u64, i64, f32, f64);

impl<'a> From<&'a [u8]> for Argument<'a> {
    fn from(bytes: &'a [u8]) -> Self {
        Argument(Kind::Bytes(bytes))
    }
}

impl<'a> From<&'a Buffer> for Argument<'a> {
    fn from(buffer: &'a Buffer) -> Self {
        Argument(Kind::Pointer(buffer))
    }
}

impl<'a> From<&'a Texture> for Argument<'a> {
    fn from(texture: &'a Texture) -> Self {
        texture.handle().into()
    }
}

/// What the dispatches of one launch share.
struct Launch<'a> {
    variant: &'a Arc<Variant>,
    pipeline: vk::Pipeline,
    shape: Shape,
    /// The module's variables.
    data: &'a Buffer,
    /// Empty if the push constants hold them.
    parameters: Vec<u8>,
    push: Vec<u8>,
}

impl Launch<'_> {
    fn parts(&self, blocks: Range<u64>, limits: &Limits) -> impl Iterator<Item = Part> + use<> {
        let scratch_bytes =
            self.variant.description.scratch_bytes(self.shape.threads(), self.shape.shared_bytes);
        self.shape.parts(blocks, limits, scratch_bytes)
    }
}

impl Stream {
    /// Queues a launch. Unless a like one has been seen to be short, it goes in slices, and all but the last have
    /// run when this returns. A fault in it is reported by the next call that waits for this stream.
    pub fn launch(&mut self, kernel: &Kernel, shape: Shape, arguments: &[Argument]) -> Result<()> {
        let (name, data) = (&kernel.description.kernel, &kernel.variables.memory);
        self.context.check_owns(&data.context, "kernel")?;
        self.context.gpu.check_alive()?;
        let variant = kernel.variant(shape)?;
        let (description, pipeline) = (&variant.description, variant.pipeline(shape)?);
        if let Some(texture) = description
            .textures
            .iter()
            .find(|&name| !lock(&kernel.variables.bound_textures).contains_key(name))
        {
            return Err(Error::Invalid(format!("`{name}` uses the texture `{texture}`, which is not bound")));
        }
        let layout = &description.push_constants;
        let [mut parameters, mut push] = std::mem::take(&mut self.spare);
        self.lay_out(description, arguments, &mut parameters)?;
        let pace = kernel.paces.of(shape, &description.parameters, &parameters);
        push.clear();
        push.extend(parameters.drain(..if layout.hold_parameters { parameters.len() } else { 0 }));
        push.resize(layout.bytes as usize, 0);

        let mut launch = Launch { variant: &variant, pipeline, shape, data, parameters, push };
        let mut queue = |stream: &mut Stream| {
            if pace.share(shape.blocks()) <= 1.0 {
                stream.launch_whole(&mut launch, &pace)
            } else {
                stream.launch_in_slices(&mut launch, &pace)
            }
        };
        if layout.has(LaunchValue::LogAddress) {
            self.with_log(queue)?;
        } else {
            queue(self)?;
        }
        self.spare = [launch.parameters, launch.push];
        Ok(())
    }

    fn launch_whole(&mut self, launch: &mut Launch, pace: &Arc<Pace>) -> Result<()> {
        for part in launch.parts(0..launch.shape.blocks(), &self.context.info.limits) {
            self.launch_part(launch, part, pace.share(part.blocks()))?;
            self.load()?.note(pace, part.blocks());
        }
        Ok(())
    }

    /// Each slice has a submission to itself, whose time sizes the next.
    fn launch_in_slices(&mut self, launch: &mut Launch, pace: &Arc<Pace>) -> Result<()> {
        self.flush()?;
        let blocks = launch.shape.blocks();
        let mut slices = Slices::new(
            self.context.info.multiprocessors,
            launch.shape.threads(),
            launch.variant.description.thread_form,
        );
        let mut done = 0;
        let launch_start = self.busy;
        loop {
            let slice_start = self.busy;
            let slice = done..done + slices.blocks.min(blocks - done);
            done = slice.end;
            for part in launch.parts(slice, &self.context.info.limits) {
                self.launch_part(launch, part, 0.0)?;
            }
            if done == blocks {
                break;
            }
            self.flush()?;
            slices.advance(self.busy - slice_start);
        }
        let earlier_slices = self.busy - launch_start;
        self.load()?.note_sliced(pace, blocks, earlier_slices);
        Ok(())
    }

    fn launch_part(&mut self, launch: &mut Launch, part: Part, share: f64) -> Result<()> {
        let Launch { variant, pipeline, shape, data, .. } = *launch;
        let addresses = self.prepare_dispatch(variant, shape, part.blocks(), share, &launch.parameters)?;
        // A block's id is the sum of the two. The driver's base leaves a small grid its own translation.
        let (base, first) = if variant.small_grid { (part.first, [0; 3]) } else { ([0; 3], part.first) };
        for constant in &variant.description.push_constants.values {
            let value = match constant.value {
                LaunchValue::DataAddress => data.address(),
                LaunchValue::ArenaAddress => data.address() - data.pointer(32)?,
                LaunchValue::ParameterAddress => addresses.parameters,
                LaunchValue::TableAddress => variant.tables.as_ref().map_or(0, Buffer::address),
                LaunchValue::ScratchAddress => addresses.scratch,
                LaunchValue::LogAddress => addresses.log,
                LaunchValue::FaultAddress => addresses.fault,
                LaunchValue::GridX => shape.grid[0].into(),
                LaunchValue::GridY => shape.grid[1].into(),
                LaunchValue::GridZ => shape.grid[2].into(),
                LaunchValue::FirstBlockX => first[0].into(),
                LaunchValue::FirstBlockY => first[1].into(),
                LaunchValue::FirstBlockZ => first[2].into(),
                LaunchValue::Zero => 0,
                other => return Err(Error::Unsupported(format!("this runtime cannot supply {other:?}"))),
            };
            let size = constant.value.bytes() as usize;
            launch.push[constant.offset as usize..][..size].copy_from_slice(&value.to_le_bytes()[..size]);
        }
        self.dispatch(pipeline, variant.shader.layout, &launch.push, Part { first: base, ..part }, |_, _| {})
    }

    /// Records a dispatch within the device's limits; `bind` adds whatever else the pipeline needs.
    pub(crate) fn dispatch(
        &mut self,
        pipeline: vk::Pipeline,
        layout: vk::PipelineLayout,
        push: &[u8],
        workgroups: Part,
        bind: impl FnOnce(&ash::Device, vk::CommandBuffer),
    ) -> Result<()> {
        let [x, y, z] = workgroups.size;
        // SAFETY: the pipeline allows a base, it and its layout outlive the batch, and the push constants fill
        // their range.
        self.record(|device, commands| unsafe {
            device.cmd_bind_pipeline(commands, vk::PipelineBindPoint::COMPUTE, pipeline);
            bind(device, commands);
            if !push.is_empty() {
                device.cmd_push_constants(commands, layout, vk::ShaderStageFlags::COMPUTE, 0, push);
            }
            match workgroups.first {
                [0, 0, 0] => device.cmd_dispatch(commands, x, y, z),
                [base_x, base_y, base_z] => {
                    device.cmd_dispatch_base(commands, base_x, base_y, base_z, x, y, z)
                }
            }
        })
    }

    fn lay_out(&self, kernel: &Description, arguments: &[Argument], block: &mut Vec<u8>) -> Result<()> {
        let (name, takes, given) = (&kernel.kernel, kernel.parameters.len(), arguments.len());
        if takes != given {
            return Err(Error::Invalid(format!("`{name}` takes {takes} arguments, not {given}")));
        }
        block.clear();
        block.resize(kernel.parameter_bytes as usize, 0);
        for (parameter, Argument(argument)) in kernel.parameters.iter().zip(arguments) {
            let pointer;
            let bytes = match argument {
                Kind::Number { bytes, size } => &bytes[..*size],
                Kind::Bytes(bytes) => bytes,
                Kind::Pointer(buffer) => {
                    self.context.check_owns(&buffer.context, "buffer")?;
                    pointer = buffer.pointer(kernel.address_bits)?.to_le_bytes();
                    // A texture's handle has 64 bits in any module.
                    &pointer[..if kernel.address_bits == 32 && parameter.size != 8 { 4 } else { 8 }]
                }
            };
            if bytes.len() != parameter.size as usize {
                let (parameter, size, given) = (&parameter.name, parameter.size, bytes.len());
                return Err(Error::Invalid(format!(
                    "`{name}` takes {size} bytes for `{parameter}`, not {given}"
                )));
            }
            block[parameter.offset as usize..][..bytes.len()].copy_from_slice(bytes);
        }
        Ok(())
    }
}
