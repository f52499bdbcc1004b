//! Launching a kernel: its arguments, and what each of its dispatches is told.

use ash::vk;
use ptxvk_translator::description::{Description, LaunchValue};

use crate::error::{Error, Result};
use crate::gpu::lock;
use crate::{Buffer, Kernel, Shape, Stream, Texture};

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

impl Stream {
    /// Queues a launch. A fault in it is reported by a later call on this stream, at the latest by
    /// [`Stream::wait`].
    pub fn launch(&mut self, kernel: &Kernel, shape: Shape, arguments: &[Argument]) -> Result<()> {
        let (name, data) = (&kernel.description.kernel, &kernel.variables.memory);
        self.context.check_owns(&data.context, "kernel")?;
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
        push.clear();
        push.extend(parameters.drain(..if layout.hold_parameters { parameters.len() } else { 0 }));
        push.resize(layout.bytes as usize, 0);

        let each = description.scratch_bytes(shape.threads(), shape.shared_bytes);

        for (first, blocks) in shape.dispatches(&self.context.info.limits, each) {
            let count: u64 = blocks.into_iter().map(u64::from).product();
            let addresses = self.prepare_dispatch(&variant, shape, count, &parameters)?;
            for constant in &layout.values {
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
                push[constant.offset as usize..][..size].copy_from_slice(&value.to_le_bytes()[..size]);
            }
            self.dispatch(pipeline, variant.shader.layout, &push, blocks, |_, _| {})?;
        }
        self.spare = [parameters, push];
        Ok(())
    }

    /// Records a dispatch within the device's limits; `bind` adds whatever else the pipeline needs.
    pub(crate) fn dispatch(
        &mut self,
        pipeline: vk::Pipeline,
        layout: vk::PipelineLayout,
        push: &[u8],
        [x, y, z]: [u32; 3],
        bind: impl FnOnce(&ash::Device, vk::CommandBuffer),
    ) -> Result<()> {
        // SAFETY: the pipeline and its layout outlive the batch, and the push constants fill their range.
        self.record(|device, commands| unsafe {
            device.cmd_bind_pipeline(commands, vk::PipelineBindPoint::COMPUTE, pipeline);
            bind(device, commands);
            if !push.is_empty() {
                device.cmd_push_constants(commands, layout, vk::ShaderStageFlags::COMPUTE, 0, push);
            }
            device.cmd_dispatch(commands, x, y, z);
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
