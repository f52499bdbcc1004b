//! Launching a kernel: its shape, its arguments, and the dispatches that it becomes.

use ash::vk;
use ptxvk_translator::description::{Description, LaunchValue, constant_id};

use crate::adapter::Limits;
use crate::error::{Error, Result};
use crate::gpu::lock;
use crate::stream::SUBMISSION_THREADS;
use crate::{Buffer, Kernel, Stream, Texture};

/// CUDA's limits, which kernels may count on.
const LARGEST_GRID: [u32; 3] = [i32::MAX as u32, 65535, 65535];

/// The threads of a launch, and its dynamic shared memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Shape {
    /// Blocks in x, y and z.
    pub grid: [u32; 3],
    /// Threads of a block in x, y and z.
    pub block: [u32; 3],
    /// Dynamic shared memory for each block.
    pub shared_bytes: u32,
}

impl Shape {
    /// A grid of blocks, without dynamic shared memory.
    pub fn new(grid: [u32; 3], block: [u32; 3]) -> Shape {
        Shape { grid, block, shared_bytes: 0 }
    }

    /// The same in one dimension.
    pub fn linear(blocks: u32, threads: u32) -> Shape {
        Shape::new([blocks, 1, 1], [threads, 1, 1])
    }

    /// This shape with dynamic shared memory.
    pub fn with_shared(self, shared_bytes: u32) -> Shape {
        Shape { shared_bytes, ..self }
    }

    fn threads(&self) -> u32 {
        self.block.into_iter().fold(1, u32::saturating_mul)
    }

    fn check(&self, kernel: &Description, limits: &Limits) -> Result<()> {
        let Shape { grid, block, shared_bytes } = *self;
        let shared: u64 = [kernel.static_shared_bytes, kernel.reserved_shared_bytes, shared_bytes]
            .into_iter()
            .map(u64::from)
            .sum();
        let why = if grid.contains(&0) || block.contains(&0) {
            format!("a grid of {grid:?} with blocks of {block:?} has no threads")
        } else if grid.iter().zip(LARGEST_GRID).any(|(&blocks, most)| blocks > most) {
            format!("a grid of {grid:?} is too large; the limit is {LARGEST_GRID:?}")
        } else if self.threads() > limits.block_threads {
            format!("a block of {block:?} is too large; the limit is {} threads", limits.block_threads)
        } else if let Some(most) = kernel.max_threads.filter(|&most| self.threads() > most) {
            format!("a block of {block:?} is too large; the kernel's `.maxntid` allows {most} threads")
        } else if let Some(fixed) = kernel.block.filter(|&fixed| fixed != block) {
            format!("its block is fixed at {fixed:?}, not {block:?}")
        } else if shared > limits.shared_bytes.into() {
            format!("it needs {shared} bytes of shared memory, and the device has {}", limits.shared_bytes)
        } else {
            return Ok(());
        };
        Err(Error::Invalid(format!("cannot launch `{}`: {why}", kernel.kernel)))
    }

    /// The first block and the size of each dispatch.
    fn dispatches(&self, limits: &Limits) -> impl Iterator<Item = ([u32; 3], [u32; 3])> + use<> {
        let (grid, mut room) = (self.grid, (SUBMISSION_THREADS / u64::from(self.threads())) as u32);
        let most: [u32; 3] = std::array::from_fn(|axis| {
            let blocks = grid[axis].min(limits.dispatch_blocks[axis]).min(room);
            room /= blocks;
            blocks
        });
        let starts = move |axis: usize| (0..grid[axis]).step_by(most[axis] as usize);
        let firsts =
            starts(2).flat_map(move |z| starts(1).flat_map(move |y| starts(0).map(move |x| [x, y, z])));
        firsts.map(move |first| (first, std::array::from_fn(|axis| most[axis].min(grid[axis] - first[axis]))))
    }
}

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
        let (description, data) = (&kernel.description, &kernel.variables.memory);
        self.context.check_owns(&data.context, "kernel")?;
        let limits = self.context.info.limits;
        shape.check(description, &limits)?;
        let parameters = self.parameters(description, arguments)?;
        if let Some(name) = description
            .textures
            .iter()
            .find(|&name| !lock(&kernel.variables.bound_textures).contains_key(name))
        {
            return Err(Error::Invalid(format!(
                "`{}` uses the texture `{name}`, which is not bound",
                kernel.name
            )));
        }

        let mut constants = [0; 5];
        constants[constant_id::THREADS as usize] = shape.threads();
        constants[constant_id::DYNAMIC_SHARED_BYTES as usize] = shape.shared_bytes;
        constant_id::BLOCK.iter().zip(shape.block).for_each(|(&id, size)| constants[id as usize] = size);
        let pipeline = kernel.shader.pipeline(&constants)?;

        let layout = &description.push_constants;
        let (mut push, spilled) =
            if layout.hold_parameters { (parameters, Vec::new()) } else { (Vec::new(), parameters) };
        push.resize(layout.bytes as usize, 0);
        for (first, blocks) in shape.dispatches(&limits) {
            let threads = blocks.into_iter().chain([shape.threads()]).map(u64::from).product();
            let (parameter_address, fault_address) =
                self.prepare_dispatch(&kernel.name, threads, &spilled)?;
            for constant in &layout.values {
                let value = match constant.value {
                    LaunchValue::DataAddress => data.address(),
                    LaunchValue::ArenaAddress => data.address() - data.pointer(32)?,
                    LaunchValue::ParameterAddress => parameter_address,
                    LaunchValue::TableAddress => kernel.tables.as_ref().map_or(0, Buffer::address),
                    LaunchValue::FaultAddress => fault_address,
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
            self.dispatch(pipeline, kernel.shader.layout, &push, blocks, |_, _| {})?;
        }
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

    fn parameters(&self, kernel: &Description, arguments: &[Argument]) -> Result<Vec<u8>> {
        let (name, takes, given) = (&kernel.kernel, kernel.parameters.len(), arguments.len());
        if takes != given {
            return Err(Error::Invalid(format!("`{name}` takes {takes} arguments, not {given}")));
        }
        let mut block = vec![0; kernel.parameter_bytes as usize];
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
        Ok(block)
    }
}
