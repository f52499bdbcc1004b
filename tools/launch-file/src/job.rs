//! A job: buffers, variables, textures, tensor maps and launches, checked against their module and ready for any device.

use std::collections::BTreeSet;

use ptxvk_device::Shape;
use ptxvk_translator::description::{Parameter, Variable, VariableKind};
use ptxvk_translator::texture::Descriptor;

use crate::array::Array;
use crate::code::Code;
use crate::expect::Tolerance;
use crate::number::Element;

/// What a launch file asks for.
pub struct Job {
    /// Its kernels.
    pub code: Code,
    pub(crate) buffers: Vec<Memory>,
    pub(crate) variables: Vec<Memory>,
    pub(crate) textures: Vec<Texture>,
    pub(crate) tensor_maps: Vec<TensorMap>,
    /// In their order.
    pub launches: Vec<Launch>,
    /// What the kernels must print.
    pub stdout: Option<String>,
    /// The findings of `ptxvk check` that are known.
    pub accepted: Vec<String>,
}

impl Job {
    /// One that does nothing yet.
    pub fn new(code: Code) -> Job {
        Job {
            code,
            buffers: Vec::new(),
            variables: Vec::new(),
            textures: Vec::new(),
            tensor_maps: Vec::new(),
            launches: Vec::new(),
            stdout: None,
            accepted: Vec::new(),
        }
    }

    /// The buffers, and then the variables.
    pub fn memories(&self) -> impl Iterator<Item = &Memory> {
        self.buffers.iter().chain(&self.variables)
    }

    /// The memory that it needs below 4 GiB, if its module has 32-bit addresses.
    pub fn low_memory_bytes(&self) -> Option<u64> {
        /// Each allocation may lose some bytes to alignment, and a texture has a descriptor beside it.
        const SLACK: u64 = 1024;
        let data = self.code.data();
        let buffers = self.buffers.iter().map(Memory::bytes);
        let textures = self.textures.iter().map(|texture| texture.bytes);
        let sizes = buffers.chain(textures).chain([data.bytes, data.align]);
        let total = sizes.fold(0_u64, |sum, bytes| sum.saturating_add(bytes).saturating_add(SLACK));
        (self.code.address_bits() == 32).then_some(total)
    }

    /// What is odd about its launches.
    pub fn warnings(&self) -> Vec<String> {
        let without_shared = self.launches.iter().filter(|launch| launch.shape.shared_bytes == 0);
        let kernels: BTreeSet<_> = without_shared.map(|launch| &launch.kernel).collect();
        kernels.into_iter().filter_map(|kernel| self.code.warning_without_shared(kernel)).collect()
    }

    pub(crate) fn tensor_map(&self, name: &str) -> Option<&TensorMap> {
        self.tensor_maps.iter().find(|map| map.name == name)
    }

    pub(crate) fn declared(&self, name: &str, kinds: &[VariableKind]) -> Option<&Variable> {
        let mut variables = self.code.data().variables.iter();
        variables.find(|variable| variable.name == name && kinds.contains(&variable.kind))
    }
}

/// A buffer or a variable.
pub struct Memory {
    /// As the launch file has it.
    pub name: String,
    /// What it holds.
    pub element: Element,
    pub(crate) shape: Vec<u64>,
    pub(crate) is_complex: bool,
    /// Laid over zeros, or over a variable's initial value.
    pub(crate) contents: Vec<Patch>,
    /// Whether the launch file has it as a PNG.
    pub is_image: bool,
    /// What it should hold in the end.
    pub expected: Option<Array>,
    /// How closely.
    pub tolerance: Tolerance,
}

impl Memory {
    /// An array of its type and shape.
    pub fn holding(&self, bytes: Vec<u8>) -> Array {
        Array { element: self.element, shape: self.shape.clone(), is_complex: self.is_complex, bytes }
    }

    /// Its size.
    pub fn bytes(&self) -> u64 {
        self.shape.iter().fold(self.element.bytes as u64, |bytes, &length| bytes.saturating_mul(length))
    }
}

/// Something to put at an offset.
pub(crate) struct Patch {
    pub at: u64,
    pub value: PatchValue,
}

pub(crate) enum PatchValue {
    Bytes(Vec<u8>),
    /// An element, over and over.
    Fill(Vec<u8>),
    /// The pointer to a buffer, or a texture's handle, plus an offset.
    Pointer {
        name: String,
        offset: u64,
        bytes: usize,
    },
}

pub(crate) struct Texture {
    pub name: String,
    pub descriptor: Descriptor,
    pub texels: Texels,
    pub bytes: u64,
    /// Whether the module has a `.texref` or a `.surfref` of this name.
    pub is_reference: bool,
}

pub(crate) enum Texels {
    Own(Vec<u8>),
    /// By its place among the job's.
    Buffer(usize),
}

pub(crate) struct TensorMap {
    pub name: String,
    /// All but its address, which is this far into a buffer.
    pub bytes: [u8; ptxvk_abi::tensor_map::BYTES],
    pub buffer: String,
    pub offset: u64,
}

/// One launch of a job.
pub struct Launch {
    /// Its kernel's name.
    pub kernel: String,
    /// Its threads.
    pub shape: Shape,
    pub(crate) parameters: Vec<Parameter>,
    /// What is laid over zeros in each parameter.
    pub(crate) arguments: Vec<Vec<Patch>>,
}
