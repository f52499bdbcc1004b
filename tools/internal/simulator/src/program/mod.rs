//! A compute shader, decoded from valid SPIR-V into instructions on scalar registers.
//!
//! Specialisation constants have their values, composites are taken apart, and phis have become copies on edges. What
//! a compiler may do to arithmetic has been done.

mod bindings;
mod capabilities;
mod control;
mod cost;
mod decoder;
mod floats;
mod globals;
mod integers;
mod matrix;
mod memory;
mod modes;
mod pointers;
mod subgroup;
mod types;
mod values;

use rspirv::spirv::BuiltIn;

pub use bindings::split_bound_pointer;
pub use decoder::{Source, decode};
pub use matrix::{Fragment, Layout, MATRIX_ALIGN, MatrixOp, Place, Sum};

use crate::arithmetic::float::Operation;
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
    /// The bytes of its narrowest access to shared memory, up to 4.
    pub shared_grain: usize,
    pub push_constant_bytes: usize,
    /// The numbers of the bindings that it uses statically, in order.
    pub bindings: Vec<u32>,
    pub reconvergence: Reconvergence,
    /// Whether it can tell which invocations share a subgroup.
    pub uses_subgroups: bool,
    pub needs_full_subgroups: bool,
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
        operation: Operation,
        to: Register,
        operands: [Register; 3],
    },
    /// A pointer to an element of an array. An index outside it gives a pointer to nothing.
    Element {
        to: Register,
        array: Register,
        index: Register,
        stride: u32,
        length: u64,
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
        choice: LaneChoice,
    },
    Combine(Box<Combination>),
    /// A mask of the lanes within an extent, whether or not they are active.
    Lanes {
        to: Register,
        extent: Extent,
    },
    Matrix(Box<MatrixOp>),

    /// Adds a block's instructions to the dispatch's count.
    Count(u32),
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
    /// The edge after those of the cases is the default.
    Switch {
        selector: Register,
        cases: Box<[u64]>,
        edges: Box<[Edge]>,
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

/// A pointer is an offset, unless its space says otherwise.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Space {
    /// Global memory, by a device address.
    Global,
    /// Global memory, by a binding and an offset: see [`split_bound_pointer`].
    Bound,
    Shared,
    Private,
    PushConstants,
}

impl Space {
    pub fn is_global(self) -> bool {
        matches!(self, Space::Global | Space::Bound)
    }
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
    Float(Operation),
    CompareExchange { expected: Register, on_failure: Ordering },
}

/// How a shuffle finds the lane to read, from its operand.
#[derive(Clone, Copy)]
pub enum LaneChoice {
    Index,
    UniformIndex,
    Xor,
    Below,
    Above,
    First,
}

/// A reduction or a scan.
pub struct Combination {
    pub combiner: Combiner,
    pub identity: u64,
    pub extent: Extent,
    pub to: Register,
    pub value: Register,
}

#[derive(Clone, Copy)]
pub enum Combiner {
    /// With its width.
    Integer(IntegerOp, u8),
    Float(Operation),
}

/// The lanes that count toward a lane's result.
#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    All,
    Inclusive,
    Exclusive,
    Cluster(u8),
}
