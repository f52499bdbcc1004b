//! A compute shader, decoded from valid SPIR-V into instructions on scalar registers.
//!
//! Specialisation constants have their values, composites are taken apart, and phis have become copies on edges. What
//! a compiler may do to arithmetic has been done.

mod control;
mod decoder;
mod globals;
mod memory;
mod modes;
mod types;
mod values;

use rspirv::spirv::BuiltIn;

pub use decoder::decode;

use crate::arithmetic::float::{FloatOp, FloatUnit};
use crate::arithmetic::integer::IntegerOp;
use crate::model::{Ordering, Scope, Sharing};

pub type Register = u32;
/// The SPIR-V id of a block or of a function.
pub type Label = u32;

pub struct Program {
    pub name: String,
    pub code: Vec<Instruction>,
    /// Where each label is in the code.
    pub places: Vec<usize>,
    pub entry: Label,
    pub registers: usize,
    pub constants: Vec<(Register, u64)>,
    /// Where each is in an invocation's private memory.
    pub built_ins: Vec<(BuiltIn, usize)>,
    pub workgroup_size: [u32; 3],
    pub private_bytes: usize,
    pub shared_bytes: usize,
    pub push_constant_bytes: usize,
    pub reconvergence: Reconvergence,
    /// Whether it can tell which invocations share a subgroup.
    pub uses_subgroups: bool,
    pub floats: FloatUnit,
}

/// Where the module has secured that invocations which parted meet again.
#[derive(Clone, Copy, PartialEq)]
pub enum Reconvergence {
    /// After a construct that the whole workgroup entered together, and left through its merge block.
    Workgroup,
    /// The same for each subgroup: `SubgroupUniformControlFlowKHR`.
    Subgroup,
    /// At every merge block and continue target: `MaximallyReconvergesKHR`.
    Maximal,
}

pub enum Instruction {
    Copy {
        to: Register,
        from: Register,
    },
    Select {
        to: Register,
        condition: Register,
        values: [Register; 2],
    },
    Integer {
        op: IntegerOp,
        bits: u8,
        to: Register,
        operands: [Register; 2],
    },
    Float {
        op: FloatOp,
        bits: u8,
        to: Register,
        operands: [Register; 3],
    },
    /// A pointer to an element of an array. An index outside it gives a pointer to nothing.
    Element {
        to: Register,
        array: Register,
        index: Register,
        stride: u32,
        length: u32,
    },

    Load {
        to: Register,
        access: Access,
    },
    Store {
        from: Register,
        access: Access,
    },
    Atomic(Box<Atomic>),
    Fence(Ordering),
    Barrier {
        execution: Scope,
        ordering: Ordering,
    },

    Ballot {
        to: Register,
        holds: Register,
    },
    Shuffle {
        to: Register,
        value: Register,
        lane: Register,
        is_xor: bool,
    },

    /// A selection or, with a continue target, a loop starts here.
    Open {
        merge: Label,
        latch: Option<Label>,
    },
    Jump(Box<Edge>),
    Branch {
        condition: Register,
        edges: Box<[Edge; 2]>,
    },
    Call(Label),
    Return,
    Unreachable,
}

pub struct Edge {
    pub target: Label,
    /// `(to, from)`, in order.
    pub copies: Vec<(Register, Register)>,
}

/// A pointer is a device address in global memory, and an offset in the others.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Space {
    Global,
    Shared,
    Private,
    PushConstants,
}

/// An access to one scalar.
#[derive(Clone, Copy)]
pub struct Access {
    pub space: Space,
    pub pointer: Register,
    pub offset: u32,
    pub bytes: u8,
    /// What the module says that the pointer is a multiple of.
    pub align: u32,
    pub sharing: Sharing,
}

pub struct Atomic {
    pub op: AtomicOp,
    pub access: Access,
    pub ordering: Ordering,
    pub to: Register,
    pub operand: Register,
}

#[derive(Clone, Copy)]
pub enum AtomicOp {
    Load,
    Store,
    Exchange,
    Integer(IntegerOp),
    CompareExchange { expected: Register, on_failure: Ordering },
}
