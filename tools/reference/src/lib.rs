//! What PTX computes, in plain Rust, to judge translated kernels by.
//!
//! The [`Interpreter`] is written to be read against the PTX manual. It shares with the translator the
//! parser, the choice of what is contracted and the tables of the approximate functions, and nothing else.

mod approx;
mod bits;
mod convert;
mod float;
pub mod forms;
mod integer;
mod launch;
mod memory;
pub mod real;
pub mod sfu;
mod texture;
mod thread;
mod video;
mod warps;

use std::collections::HashMap;
use std::sync::Arc;

pub use memory::Memory;
use ptxvk_translator::Module;
use ptxvk_translator::ptx::{Space, VariableId};
use ptxvk_translator::texture::Descriptor;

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

/// A module with its own global memory.
pub struct Interpreter {
    module: Arc<Module>,
    /// Holds the module's variables, and whatever the host allocates.
    pub memory: Memory,
    /// A constant has the same address in its own space as in the generic one.
    addresses: HashMap<VariableId, u64>,
    /// By their handles.
    textures: HashMap<u64, Arc<texture::Texture>>,
}

impl Interpreter {
    /// Allocates and initialises the module's variables.
    pub fn new(module: Arc<Module>) -> Result<Interpreter> {
        let typed = module.typed();
        let (mut memory, mut addresses) = (Memory::new(typed.address_bits), HashMap::new());
        let in_memory = || {
            typed
                .variables
                .iter()
                .filter(|(_, v)| matches!(v.space, Space::Global | Space::Const) && !v.external)
        };
        for (id, variable) in in_memory() {
            addresses.insert(id, memory.allocate(variable.size, variable.align)?);
        }
        for (id, variable) in in_memory() {
            let bytes = memory.bytes(addresses[&id], variable.initial.len())?;
            bytes.copy_from_slice(&variable.initial);
            for address in &variable.addresses {
                let value = addresses.get(&address.target).unwrap_or(&0).wrapping_add_signed(address.offset);
                bytes[address.at as usize..][..address.bytes as usize]
                    .copy_from_slice(&value.to_le_bytes()[..address.bytes as usize]);
            }
        }
        Ok(Interpreter { module, memory, addresses, textures: HashMap::new() })
    }

    /// The address of a global or constant variable, or of a texture reference.
    pub fn address_of(&self, name: &str) -> Result<u64> {
        let mut named = self.module.typed().variables.iter().filter(|(_, variable)| variable.name == name);
        let address = named.find_map(|(id, _)| self.addresses.get(&id).copied());
        address.ok_or_else(|| Error::Invalid(format!("the module has no variable `{name}`")))
    }

    /// Makes a texture, binds it to the reference if one is named, and returns its handle.
    pub fn create_texture(
        &mut self,
        descriptor: &Descriptor,
        texels: &[u8],
        reference: Option<&str>,
    ) -> Result<u64> {
        let texture = Arc::new(texture::Texture::new(*descriptor, texels)?);
        let (handle, reference) =
            (self.memory.allocate(0, 256)?, reference.map(|name| self.address_of(name)).transpose()?);
        self.textures.extend([handle].into_iter().chain(reference).map(|handle| (handle, texture.clone())));
        Ok(handle)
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
