//! Typed PTX: a module's text as data.
//!
//! Opcodes and modifiers are enums, names are resolved, literals are the bits of their operand's type,
//! and the defaults of old PTX versions are spelled out. Nothing here knows about SPIR-V or Vulkan.
//!
//! This is all of PTX that the translator and the interpreter share. It grows with PTX and its enums are meant to be
//! matched exhaustively, so any release may change it.

// Fields and variants that bear the PTX manual's own names go without a comment.
#![allow(missing_docs)]

mod asynchronous;
mod calls;
mod cluster;
mod contract;
mod decode;
pub mod diagnostic;
pub mod forms;
mod image;
mod instruction;
mod lexer;
mod matrix;
mod narrow;
mod outline;
mod parse;
mod preprocess;
mod sparsity;
mod special;
mod tensor_memory;
mod text;
mod types;
mod video;
mod warp;
mod warpgroup;

use std::collections::BTreeSet;

use cranelift_entity::{PrimaryMap, entity_impl};

use crate::diagnostic::{Problem, Sources, Span};
pub use asynchronous::*;
pub use calls::{Service, undefined};
pub use cluster::*;
pub use image::*;
pub use instruction::*;
pub use matrix::*;
pub use narrow::*;
pub use outline::Outline;
pub use sparsity::*;
pub use special::*;
pub use tensor_memory::*;
pub use types::*;
pub use video::*;
pub use warp::*;
pub use warpgroup::*;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct RegisterId(u32);
entity_impl!(RegisterId, "register");

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct VariableId(u32);
entity_impl!(VariableId, "variable");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FunctionId(u32);
entity_impl!(FunctionId, "function");

/// One mention of a label within a function.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Label(u32);
entity_impl!(Label, "label");

#[derive(Default)]
pub struct Module {
    /// Of modules that are linked, that of the oldest architecture.
    pub header: Header,
    /// The width of a global or generic address: 32 or 64.
    pub address_bits: u32,
    /// The registers that are used, of all functions.
    pub registers: PrimaryMap<RegisterId, Register>,
    /// The variables and parameters of all scopes.
    pub variables: PrimaryMap<VariableId, Variable>,
    pub functions: PrimaryMap<FunctionId, Function>,
    /// The functions whose address is taken.
    pub addressed: BTreeSet<FunctionId>,
    /// Warnings, and errors outside any function.
    pub problems: Vec<Problem>,
    /// The first name that two linked texts both define. What uses it has an error of its own.
    pub conflict: Option<Problem>,
    /// The texts that spans point into.
    pub sources: Sources,
}

#[derive(Clone, Copy, Default)]
pub struct Header {
    /// Major and minor.
    pub version: (u32, u32),
    /// 70 for `sm_70`.
    pub architecture: u32,
    pub independent_textures: bool,
    pub map_f64_to_f32: bool,
}

#[derive(Clone, Copy)]
pub struct Register {
    pub ty: Type,
    /// Declared outside any function, and so shared by a thread's functions.
    pub module_scope: bool,
}

pub struct Variable {
    pub name: String,
    pub span: Span,
    pub space: Space,
    pub kind: VariableKind,
    pub size: u64,
    pub align: u64,
    /// Declared `.extern` and defined nowhere in the module.
    pub external: bool,
    /// `.attribute(.managed)`
    pub managed: bool,
    /// The function that declares it, if any does.
    pub owner: Option<FunctionId>,
    /// The leading bytes of the value; the rest is zero.
    pub initial: Vec<u8>,
    pub addresses: Vec<InitialAddress>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum VariableKind {
    /// A scalar, or a vector or array if `aggregate`; `stride` bytes lie between array elements.
    Data {
        element: Type,
        aggregate: bool,
        stride: u64,
    },
    Texture,
    Sampler(ptxvk_abi::texture::Sampler),
    Surface,
}

/// A variable's address within an initialiser.
pub struct InitialAddress {
    pub at: u64,
    pub bytes: u64,
    pub target: VariableId,
    pub offset: i64,
    pub generic: bool,
}

#[derive(Default)]
pub struct Function {
    pub name: String,
    pub span: Span,
    pub is_kernel: bool,
    pub results: Vec<Parameter>,
    pub parameters: Vec<Parameter>,
    /// Whether the last parameter is an array of no stated size. It has room for what any call passes.
    pub has_open_array: bool,
    /// `.reqntid`
    pub required_block: Option<[u32; 3]>,
    /// The product of `.maxntid`.
    pub max_threads: Option<u32>,
    pub clusters: ptxvk_abi::cluster::Directives,
    /// Absent if the function is only declared.
    pub body: Option<Body>,
    /// Set by `.alias`.
    pub alias_of: Option<FunctionId>,
    /// If there is any, the rest may be incomplete.
    pub errors: Vec<Problem>,
}

#[derive(Clone, Copy)]
pub enum Parameter {
    Register(RegisterId),
    Variable(VariableId),
}

#[derive(Default)]
pub struct Body {
    pub instructions: Vec<Instruction>,
    /// The index of the instruction that follows each label; it may be one past the last.
    pub labels: PrimaryMap<Label, usize>,
    /// The same, in order, for each `.pragma "nounroll"`.
    pub kept_rolled: Vec<usize>,
}

impl Function {
    pub fn instructions(&self) -> &[Instruction] {
        self.body.as_ref().map_or(&[], |body| &body.instructions)
    }
}
