//! What PTX computes, in plain Rust, to judge translated kernels by.
//!
//! The [`Interpreter`] is written to be read against the PTX manual. It shares with the translator the
//! parser, the choice of what is contracted and the tables of the approximate functions, and nothing else.

mod access;
mod approx;
mod atomic;
mod bits;
mod block;
pub mod check;
mod control;
mod convert;
mod execute;
mod float;
pub mod forms;
mod image;
mod integer;
mod launch;
mod matrix;
mod memory;
mod order;
mod reach;
pub mod real;
pub mod replay;
mod services;
pub mod sfu;
mod tensor;
mod texture;
mod thread;
mod video;
mod warp;

use std::collections::HashMap;
use std::sync::Arc;

pub use launch::Shape;
pub use memory::Memory;
use ptxvk_abi::fault::FaultKind;
use ptxvk_abi::texture::Descriptor;
pub use ptxvk_ptx as ptx;
use ptxvk_ptx::Module;
use ptxvk_ptx::{Space, VariableId, WARP_SIZE};
use rustc_hash::FxHashMap;

/// Why the interpreter stopped.
#[derive(Debug)]
pub enum Error {
    /// The request does not fit the module.
    Invalid(String),
    /// A kernel did what it must not, or memory ran out.
    Fault(String),
}

impl std::fmt::Display for Error {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let (Error::Invalid(message) | Error::Fault(message)) = self;
        out.write_str(message)
    }
}

impl std::error::Error for Error {}

type Result<T> = std::result::Result<T, Error>;

impl From<FaultKind> for Error {
    fn from(kind: FaultKind) -> Error {
        Error::Fault(kind.to_string())
    }
}

/// A device that runs kernels on this thread, a block at a time.
pub struct Interpreter {
    /// Holds the modules' variables, and whatever the host allocates.
    pub memory: Memory,
    /// What kernels have printed.
    pub printed: Vec<u8>,
    /// The lanes of a warp: 32, unless a test asks for fewer.
    pub warp_size: u32,
    /// Whether blocks, warps and lanes take their turns from the last to the first.
    pub is_reversed: bool,
    /// Watches the kernels that run, and lets them go on after a bad access.
    pub checker: Option<Box<check::Checker>>,
    /// A global address.
    pub watched: Option<u64>,
    /// The block and the thread that have written there last.
    pub writer: Option<([u32; 3], u32)>,
    /// By their handles.
    textures: HashMap<u64, texture::Texture>,
    /// The size of each allocation that `malloc` has made.
    heap: HashMap<u64, u64>,
    heap_bytes: u64,
}

/// A module whose variables are in an interpreter's memory.
pub struct Program {
    /// Its code.
    pub module: Arc<Module>,
    /// A constant has the same address in its own space as in the generic one.
    addresses: FxHashMap<VariableId, u64>,
}

impl Interpreter {
    /// For modules whose pointers have this many bits.
    pub fn new(address_bits: u32) -> Interpreter {
        let (printed, is_reversed, checker, watched, writer, textures, heap) = Default::default();
        Interpreter {
            memory: Memory::new(address_bits),
            printed,
            warp_size: WARP_SIZE,
            is_reversed,
            checker,
            watched,
            writer,
            textures,
            heap,
            heap_bytes: 0,
        }
    }

    /// Allocates and initialises a module's variables.
    pub fn load(&mut self, module: Arc<Module>) -> Result<Program> {
        let (typed, mut addresses) = (&module, FxHashMap::default());
        let in_memory = || {
            typed
                .variables
                .iter()
                .filter(|(_, v)| matches!(v.space, Space::Global | Space::Const) && !v.external)
        };
        for (id, variable) in in_memory() {
            addresses.insert(id, self.memory.allocate(variable.size, variable.align)?);
        }
        for (id, variable) in in_memory() {
            let bytes = self.memory.bytes(addresses[&id], variable.initial.len())?;
            bytes.copy_from_slice(&variable.initial);
            for address in &variable.addresses {
                let value = addresses.get(&address.target).unwrap_or(&0).wrapping_add_signed(address.offset);
                put(&mut bytes[address.at as usize..][..address.bytes as usize], value);
            }
        }
        Ok(Program { module, addresses })
    }

    /// Frees a module's variables.
    pub fn unload(&mut self, program: &Program) {
        program.addresses.values().for_each(|&address| self.memory.free(address));
    }

    /// Makes a texture or a surface of the texels at an address, and returns its handle. That is the address
    /// of a reference if one is given, which is then bound.
    pub fn create_texture(
        &mut self,
        descriptor: &Descriptor,
        texels: u64,
        reference: Option<u64>,
    ) -> Result<u64> {
        self.memory.bytes(texels, descriptor.bytes().map_err(Error::Invalid)? as usize)?;
        let handle = reference.map_or_else(|| self.memory.allocate(0, 256), Ok)?;
        self.textures.insert(handle, texture::Texture { descriptor: *descriptor, texels });
        Ok(handle)
    }
}

impl Program {
    /// The address of a global or constant variable, or of a texture or surface reference.
    pub fn address_of(&self, name: &str) -> Result<u64> {
        let mut named = self.module.variables.iter().filter(|(_, variable)| variable.name == name);
        let address = named.find_map(|(id, _)| self.addresses.get(&id).copied());
        address.ok_or_else(|| Error::Invalid(format!("the module has no variable `{name}`")))
    }
}

/// The low `count` bits.
fn low(value: u64, count: u32) -> u64 {
    if count >= 64 { value } else { value & ((1 << count) - 1) }
}

/// The number that the low `count` bits stand for.
fn number(value: u64, count: u32, signed: bool) -> i128 {
    let unsigned = i128::from(low(value, count));
    if signed && unsigned >> (count - 1) == 1 { unsigned - (1 << count) } else { unsigned }
}

/// The nearest number that `count` bits can hold.
fn saturate(value: i128, count: u32, signed: bool) -> i128 {
    if signed {
        value.clamp(-1 << (count - 1), (1 << (count - 1)) - 1)
    } else {
        value.clamp(0, (1 << count) - 1)
    }
}

/// Joins values of `bits` each, lowest first.
fn join(values: impl IntoIterator<Item = u64>, bits: u32) -> u64 {
    (0..).zip(values).map(|(index, value): (u32, _)| low(value, bits) << (index * bits)).sum()
}

fn from_bytes(bytes: &[u8]) -> u64 {
    join(bytes.iter().take(8).map(|&byte| byte.into()), 8)
}

fn put(place: &mut [u8], value: u64) {
    place.copy_from_slice(&value.to_le_bytes()[..place.len()]);
}

/// The numbers below `count`, in the order in which they take their turns.
fn turns(count: usize, is_reversed: bool) -> impl Iterator<Item = usize> {
    (0..count).map(move |index| if is_reversed { count - 1 - index } else { index })
}
