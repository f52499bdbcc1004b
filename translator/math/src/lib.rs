//! The functions of CUDA's libdevice guide, by our own algorithms, as PTX for `ptxvk-ptx` to link in.
//!
//! This crate is an internal part of `ptxvk-translator`. It has no stable interface of its own.
//!
//! The algorithms are plain Rust, and are compiled twice: by the build script to PTX, and by rustc, so that tests can
//! run them at the host's speed and can hold one compiler against the other. `build/main.rs` says which Rust that may be.
//! Functions that PTX has instructions for are listed in `instructions.txt`.

// `functions` is a module of both `single` and `double`, and some of its casts convert in only one.
#![allow(clippy::duplicate_mod, clippy::unnecessary_cast)]

mod double;
pub mod host;
mod single;

/// What every function's name starts with.
pub const PREFIX: &str = "__nv_";

/// All functions, in the order of their names.
pub static FUNCTIONS: &[Function] = include!(concat!(env!("OUT_DIR"), "/functions.rs"));

/// A function of the library.
pub struct Function {
    /// Its name without the [`PREFIX`].
    pub name: &'static str,
    /// What it takes.
    pub parameters: &'static [Parameter],
    /// What it returns.
    pub result: Option<Type>,
    ptx: &'static str,
}

/// The type of a value. Integers may be signed or not.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Type {
    I32,
    I64,
    F32,
    F64,
}

/// How something is passed. Pointers are generic addresses.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Parameter {
    /// In a register.
    Value(Type),
    /// By a pointer to where a further result goes.
    Output(Type),
    /// By a pointer to the first of some elements.
    Array(Type),
    /// By a pointer that is not read.
    Ignored,
}

impl Type {
    /// Its width.
    pub fn bits(self) -> u32 {
        match self {
            Type::I32 | Type::F32 => 32,
            Type::I64 | Type::F64 => 64,
        }
    }
}

impl Parameter {
    /// The width of what is passed.
    pub fn bits(self, address_bits: u32) -> u32 {
        match self {
            Parameter::Value(ty) => ty.bits(),
            Parameter::Output(_) | Parameter::Array(_) | Parameter::Ignored => address_bits,
        }
    }
}

impl Function {
    /// The one that a module would call by this name.
    pub fn find(symbol: &str) -> Option<&'static Function> {
        let name = symbol.strip_prefix(PREFIX)?;
        FUNCTIONS.binary_search_by_key(&name, |function| function.name).ok().map(|index| &FUNCTIONS[index])
    }

    /// Whether it takes or gives an f64.
    pub fn passes_doubles(&self) -> bool {
        let is_double = |parameter: &Parameter| match *parameter {
            Parameter::Value(ty) | Parameter::Output(ty) | Parameter::Array(ty) => ty == Type::F64,
            Parameter::Ignored => false,
        };
        self.result == Some(Type::F64) || self.parameters.iter().any(is_double)
    }

    /// A module that defines it and nothing else. It has no calls and no variables, and names every rounding.
    pub fn module(&self, address_bits: u32) -> String {
        let definition = self.ptx.replace("POINTER", &address_bits.to_string());
        format!(".version 8.0\n.target sm_80\n.address_size {address_bits}\n{definition}")
    }

    /// The line by which a module declares it.
    pub fn declaration(&self, address_bits: u32) -> String {
        let result = self.result.map(|ty| format!("(.param .b{} result) ", ty.bits())).unwrap_or_default();
        let declare =
            |(index, each): (usize, &Parameter)| format!(".param .b{} p{index}", each.bits(address_bits));
        let parameters: Vec<_> = self.parameters.iter().enumerate().map(declare).collect();
        format!(".extern .func {result}{PREFIX}{}({});", self.name, parameters.join(", "))
    }
}
