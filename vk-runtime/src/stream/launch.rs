//! A stream's launches: their arguments, and the memory that the stream lends them.

use std::sync::{Arc, Weak};

use ptxvk_translator::description::Description;
use ptxvk_translator::printing;

use super::Stream;
use crate::bound;
use crate::buffer::Buffer;
use crate::context::Context;
use crate::error::{Error, Result};
use crate::gpu::lock;
use crate::kernel::{Kernel, Prepared};
use crate::memory::{ALIGN, Allocation, Location};
use crate::shape::Shape;
use crate::texture::Texture;
use crate::timeline::{Launch, Parameters, Work};
use crate::variant::{Constants, Variant};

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

/// What a stream's launches use by turns. Each part is made when a kernel first needs it.
#[derive(Default)]
pub(super) struct Workspace {
    scratch: Option<Arc<Allocation>>,
    log: Option<Arc<Allocation>>,
    /// The compilations that the stream has been given.
    compiling: Vec<(Weak<Variant>, Constants)>,
}

impl Workspace {
    /// Launches that have been queued keep the scratch that they were given.
    fn scratch(&mut self, context: &Context, bytes: u64) -> Result<Arc<Allocation>> {
        if let Some(scratch) = self.scratch.take().filter(|scratch| scratch.region().bytes >= bytes) {
            return Ok(self.scratch.insert(scratch).clone());
        }
        // A program may fill the device's memory, and knows nothing of scratch.
        let allocate = |location| context.allocator.allocate(location, bytes, ALIGN);
        let scratch = allocate(Location::Device).or_else(|_| allocate(Location::Host))?;
        Ok(self.scratch.insert(Arc::new(scratch)).clone())
    }

    fn log(&mut self, context: &Context, words: usize) -> Result<Arc<Allocation>> {
        const WORD_BYTES: usize = size_of::<u32>();
        let bytes = (WORD_BYTES * words) as u64;
        if let Some(log) = self.log.as_ref().filter(|log| log.region().bytes >= bytes) {
            return Ok(log.clone());
        }
        let mut log = context.allocator.allocate(Location::Host, bytes, ALIGN)?;
        log.mapped()[..WORD_BYTES * printing::HEADER_WORDS].fill(0);
        Ok(self.log.insert(Arc::new(log)).clone())
    }
}

impl Stream {
    /// Queues a launch, after compiling the kernel if the shape is new to it. A fault in it is reported by the next
    /// call that waits for this stream.
    pub fn launch(&mut self, kernel: &Kernel, shape: Shape, arguments: &[Argument]) -> Result<()> {
        let prepared = self.prepare(kernel, shape)?;
        let parameters = self.lay_out(&kernel.description, arguments)?;
        self.queue_launch(kernel, prepared, parameters)
    }

    /// The same with each argument at its parameter's offset. The bytes must end with the last, or with the padding
    /// after it.
    pub fn launch_packed(&mut self, kernel: &Kernel, shape: Shape, bytes: &[u8]) -> Result<()> {
        let prepared = self.prepare(kernel, shape)?;
        let description = &kernel.description;
        let least = description.parameters.last().map_or(0, |last| last.offset + last.size) as usize;
        let most = description.parameter_bytes as usize;
        if !(least..=most).contains(&bytes.len()) {
            let (name, given) = (&description.kernel, bytes.len());
            return Err(Error::Invalid(format!("`{name}` takes {least} bytes of arguments, not {given}")));
        }
        let mut parameters = Parameters::from_slice(bytes);
        parameters.resize(most, 0);
        self.queue_launch(kernel, prepared, parameters)
    }

    fn prepare(&self, kernel: &Kernel, shape: Shape) -> Result<Prepared> {
        self.timeline().context.check_owns(&kernel.variables.memory.context, "kernel")?;
        let prepared = kernel.prepared(shape)?;
        let is_unbound = |name: &&String| !kernel.variables.is_bound(name);
        if let Some(texture) = prepared.variant.description.textures.iter().find(is_unbound) {
            let name = &kernel.description.kernel;
            return Err(Error::Invalid(format!("`{name}` uses the texture `{texture}`, which is not bound")));
        }
        Ok(prepared)
    }

    fn queue_launch(&self, kernel: &Kernel, prepared: Prepared, parameters: Parameters) -> Result<()> {
        let Prepared { dispatched: shape, variant, pipeline, .. } = prepared;
        if let Some(older) = &kernel.older {
            let bound = |name: &str| kernel.variables.revision_bound_to(name);
            older.check(&kernel.description, &parameters, bound, &kernel.device.context.textures)?;
        }
        let timeline = self.admit()?;
        if pipeline.is_none() {
            self.queue_compilation(kernel, &variant, shape)?;
        }
        let workspace = || lock(&self.shared.workspace);
        let scratch_bytes = shape.scratch_bytes(variant.scratch_bytes(shape));
        let scratch = (scratch_bytes > 0).then(|| workspace().scratch(&timeline.context, scratch_bytes));
        let log = variant.prints.then(|| workspace().log(&timeline.context, kernel.resources.log_words));
        let mut launch = Launch {
            pace: kernel.paces.of(shape, &variant.description.parameters, &parameters),
            data_address: kernel.variables.memory.address(),
            arena_address: kernel.variables.memory.arena_address().unwrap_or(0),
            heap: kernel.resources.heap.as_ref().map(Buffer::region),
            scratch: scratch.transpose()?,
            log: log.transpose()?,
            variant,
            pipeline,
            shape,
            parameters,
            bound: Vec::new(),
        };
        if let Some(bindings) = &launch.variant.description.bindings {
            launch.bound = bound::buffers(&launch, bindings, &timeline.context)?;
        }
        timeline.push(Work::Launch(Arc::new(launch))).map(drop)
    }

    /// Has a pipeline compiled in the stream's order, unless that has been asked for already.
    fn queue_compilation(&self, kernel: &Kernel, variant: &Arc<Variant>, shape: Shape) -> Result<()> {
        let constants = variant.constants(shape);
        let compiling = &mut lock(&self.shared.workspace).compiling;
        compiling.retain(|(other, _)| other.strong_count() > 0);
        if !compiling.iter().any(|(other, its)| other.as_ptr() == Arc::as_ptr(variant) && *its == constants) {
            self.timeline().push(kernel.compilation(variant.clone(), constants))?;
            compiling.push((Arc::downgrade(variant), constants));
        }
        Ok(())
    }

    fn lay_out(&self, kernel: &Description, arguments: &[Argument]) -> Result<Parameters> {
        let (name, takes, given) = (&kernel.kernel, kernel.parameters.len(), arguments.len());
        if takes != given {
            return Err(Error::Invalid(format!("`{name}` takes {takes} arguments, not {given}")));
        }
        let mut block = Parameters::from_elem(0, kernel.parameter_bytes as usize);
        for (parameter, Argument(argument)) in kernel.parameters.iter().zip(arguments) {
            let pointer;
            let bytes = match argument {
                Kind::Number { bytes, size } => &bytes[..*size],
                Kind::Bytes(bytes) => bytes,
                Kind::Pointer(buffer) => {
                    self.timeline().context.check_owns(&buffer.context, "buffer")?;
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
