//! Arrays with texels in them, and kernels that read one.

use std::sync::Arc;

use abi::Handle;
use abi::textures::array::{ArrayDescription, ArrayFlags, Channels};
use abi::textures::format::ArrayFormat;
use abi::textures::sampling::{AddressMode, Sampling, SamplingFlags};
use ptxvk_cuda_core::memory::owned::Owned;
use ptxvk_cuda_core::modules::function::Function;
use ptxvk_cuda_core::stream::Stream;
use ptxvk_cuda_core::textures::{array, lifetime};
use ptxvk_device::Memory;

use crate::support::Fixture;

pub fn channels(format: ArrayFormat, count: u32) -> Channels {
    Channels { format: format.into(), count }
}

/// Of single floats.
pub fn shape([width, height, depth]: [usize; 3], flags: ArrayFlags) -> ArrayDescription {
    ArrayDescription { width, height, depth, channels: channels(ArrayFormat::Float, 1), flags }
}

pub fn sampling(mode: AddressMode, flags: SamplingFlags) -> Sampling {
    Sampling { address_modes: [mode.into(); 3], flags, ..Sampling::default() }
}

pub fn clamped() -> Sampling {
    sampling(AddressMode::Clamp, SamplingFlags::empty())
}

pub fn normalized() -> Sampling {
    sampling(AddressMode::Clamp, SamplingFlags::NORMALIZED_COORDINATES)
}

/// Has the floats in some memory count up from `first`.
fn count_in(cuda: &Fixture, memory: &Memory, first: u16) {
    let floats = (first..).take(memory.bytes() as usize / 4).map(f32::from);
    write(cuda, memory, &floats.flat_map(f32::to_le_bytes).collect::<Vec<_>>());
}

pub fn write(cuda: &Fixture, memory: &Memory, bytes: &[u8]) {
    let stream = cuda.non_blocking_stream();
    stream.enqueue(|queue| queue.write(memory, bytes)).unwrap();
    stream.wait().unwrap();
}

pub fn memory_of(cuda: &Fixture, array: Handle) -> Memory {
    array::storage(array).unwrap().span.memory_on(cuda.context.device()).unwrap()
}

pub fn fill(cuda: &Fixture, array: Handle, first: u16) {
    count_in(cuda, &memory_of(cuda, array), first);
}

/// An array whose floats count up from `first`.
pub fn counting(cuda: &Fixture, description: ArrayDescription, first: u16) -> Handle {
    let array = lifetime::create_array(&cuda.context, description).unwrap().handle();
    fill(cuda, array, first);
    array
}

/// A mipmapped array with all levels, each of which counts up from 100 times its number.
pub fn pyramid(cuda: &Fixture, description: ArrayDescription) -> Handle {
    let array = lifetime::create_mipmapped_array(&cuda.context, description, u32::MAX).unwrap();
    let levels = (0..).map_while(|level| array.level(level).ok());
    (0..).zip(levels).for_each(|(number, level)| fill(cuda, level.handle(), 100 * number));
    array.handle()
}

/// Linear memory whose floats count up from 0.
pub fn linear(cuda: &Fixture, floats: u64) -> Owned {
    let owned = Owned::array(&cuda.context, 4 * floats).unwrap();
    count_in(cuda, &owned.span().memory_on(cuda.context.device()).unwrap(), 0);
    owned
}

/// A kernel that runs one instruction, and stores `%r0` to `%r3`.
///
/// The instruction has the parameters `%object`, `%x`, `%y`, `%z` and `%w`, and the references `image` and `canvas`.
pub struct Reader {
    pub function: Arc<Function>,
}

pub const OUT: &str = "{%r0, %r1, %r2, %r3}";

/// The results of a launch that has been queued.
pub struct Pending {
    stream: Stream,
    out: Memory,
}

impl Reader {
    pub fn new(cuda: &Fixture, instruction: &str) -> Reader {
        let ptx = format!(
            ".global .texref image;
            .global .surfref canvas;
            .visible .entry k(.param .u64 out, .param .u64 object, .param .b32 x, .param .b32 y, .param .b32 z, .param .b32 w) {{
                .reg .b64 %out, %object;
                .reg .b32 %x, %y, %z, %w, %r<4>;
                ld.param.u64 %out, [out]; ld.param.u64 %object, [object];
                ld.param.b32 %x, [x]; ld.param.b32 %y, [y]; ld.param.b32 %z, [z]; ld.param.b32 %w, [w];
                {instruction}
                st.global.v4.b32 [%out], {OUT};
            }}"
        );
        Reader { function: cuda.function(&ptx, "k") }
    }

    pub fn queue(&self, cuda: &Fixture, stream: &Stream, object: u64, operands: &[u32]) -> Pending {
        let out = cuda.context.backend().allocate(16, ptxvk_device::MemoryKind::Device).unwrap();
        let arguments = [out.pointer(), object].into_iter().chain(operands.iter().map(|&bits| bits.into()));
        cuda.launch(&self.function, &arguments.collect::<Vec<_>>()).run(stream).unwrap();
        Pending { stream: stream.clone(), out }
    }

    pub fn words(&self, cuda: &Fixture, object: u64, operands: &[u32]) -> [u32; 4] {
        self.queue(cuda, &cuda.legacy_stream(), object, operands).words()
    }

    /// The first channel as a float, at coordinates that are floats.
    pub fn red(&self, cuda: &Fixture, object: u64, operands: &[f32]) -> f32 {
        self.fetch(cuda, object, &operands.iter().map(|operand| operand.to_bits()).collect::<Vec<_>>())
    }

    /// The same at integers.
    pub fn fetch(&self, cuda: &Fixture, object: u64, operands: &[u32]) -> f32 {
        f32::from_bits(self.words(cuda, object, operands)[0])
    }
}

impl Pending {
    pub fn words(self) -> [u32; 4] {
        let mut bytes = [0; 16];
        self.stream.enqueue(|queue| queue.read(&self.out, &mut bytes)).unwrap();
        std::array::from_fn(|index| u32::from_le_bytes(bytes[4 * index..][..4].try_into().unwrap()))
    }

    pub fn red(self) -> f32 {
        f32::from_bits(self.words()[0])
    }
}
