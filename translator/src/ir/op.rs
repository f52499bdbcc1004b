//! The operations of the IR.

use ptxvk_shaders::{Routine, Single};

use super::{Cooperative, Float, FloatOp, Matrix, Reduction, Register, Type, Variable};
use crate::description::LaunchValue;
use crate::ptx::{Axis, Format, Order, Scope};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Const(u64),
    Input(Input),
    /// A block's parameter.
    Parameter,
    /// Stands for its argument until the end of the pass.
    Alias,
    Get(Variable),
    Set(Variable),
    /// The same for a [`Register`].
    Restore(Register),
    Save(Register),

    Unary(Unary),
    Binary(Binary),
    Ternary(Ternary),
    Compare(Compare),
    /// The second argument if the first holds, else the third.
    Select,
    /// One word of a vector.
    Extract(u8),
    /// A low and a high word as one value. Until the last simplification, that is a shift and an `Or`.
    Join,
    /// The reverse, as a vector.
    Split,
    /// Arithmetic as PTX defines it. Legalisation removes it.
    Float(Float),
    /// Arithmetic as the device does it.
    Native(Float),
    Call(Callee),

    /// The first argument of an access is its address in bytes, and any others are the values.
    Load(Access),
    Store(Access),
    Atomic(Atomic, Access),
    Matrix(Matrix),
    Cooperative(Cooperative),
    Fence(Scope),
    /// Waits for the threads of the block that have not exited. The argument is the barrier's number, which
    /// only the scheduled form reads.
    Barrier,
    /// The thread form removes these, and may bring in the next five.
    Warp(Warp),
    /// The first argument, as the invocation of the subgroup that the second names has it.
    Shuffle,
    /// The same, for the invocation whose number differs from its own in the bits of the second.
    ShuffleXor,
    /// A bit for each invocation of the subgroup, in the first two of four words.
    Ballot,
    /// Combines a word of the active invocations.
    Reduce(Reduction),
    SubgroupBarrier,
    /// Orders the shared accesses of a warp's lanes before it with those after it. Only the forms on subgroups keep
    /// it, as a barrier for the invocations that are active.
    Lockstep,
    /// Asks the driver not to unroll the innermost loop around it.
    KeepRolled,
    /// Notes a fault, which the thread reports when it ends. The arguments are its code and the thread's index, and
    /// for an assertion its line and the device addresses of its texts.
    Fault,
}

/// What an operation does, as far as the passes care that are not about it in particular.
#[derive(Clone, Copy, PartialEq)]
pub enum Class {
    /// A constant or an input, which belongs to no block.
    Floating,
    /// Hands a value on: a parameter, an alias, or an access to a variable or a register.
    Move,
    /// Its result follows from its arguments alone.
    Arithmetic,
    /// A load, a store or an atomic of one thread.
    Access,
    /// An operation of a whole warp on matrices, which may access memory.
    Matrix,
    /// Meets other lanes as PTX has them, wherever they are.
    Warp,
    /// Its result depends on which invocations of the subgroup run it together.
    Subgroup,
    /// Waits for other threads, or orders accesses.
    Synchronisation,
    /// Tells a later pass something.
    Marker,
}

impl Op {
    pub fn class(self) -> Class {
        match self {
            Op::Const(_) | Op::Input(_) => Class::Floating,
            Op::Parameter | Op::Alias | Op::Get(_) | Op::Set(_) | Op::Restore(_) | Op::Save(_) => Class::Move,
            Op::Unary(_) | Op::Binary(_) | Op::Ternary(_) | Op::Compare(_) | Op::Select => Class::Arithmetic,
            Op::Extract(_) | Op::Join | Op::Split => Class::Arithmetic,
            Op::Float(_) | Op::Native(_) | Op::Call(_) => Class::Arithmetic,
            Op::Load(_) | Op::Store(_) | Op::Atomic(..) => Class::Access,
            Op::Matrix(_) | Op::Cooperative(_) => Class::Matrix,
            Op::Warp(_) => Class::Warp,
            Op::Shuffle | Op::ShuffleXor | Op::Ballot | Op::Reduce(_) => Class::Subgroup,
            Op::Fence(_) | Op::Barrier | Op::SubgroupBarrier | Op::Lockstep => Class::Synchronisation,
            Op::KeepRolled | Op::Fault => Class::Marker,
        }
    }

    pub fn is_floating(self) -> bool {
        self.class() == Class::Floating
    }

    pub fn is_warp(self) -> bool {
        self.class() == Class::Warp
    }

    /// Whether the result depends on the arguments alone, and computing it can do no harm. That of a subgroup
    /// operation also depends on which lanes are there, so it must not be moved to another block.
    pub fn is_pure(self) -> bool {
        match self.class() {
            Class::Arithmetic | Class::Subgroup => true,
            Class::Warp => self == Op::Warp(Warp::Peek),
            Class::Floating | Class::Move | Class::Access | Class::Matrix => false,
            Class::Synchronisation | Class::Marker => false,
        }
    }

    /// Whether the instruction must stay although nothing uses it.
    pub fn has_effect(self) -> bool {
        match self {
            Op::Load(access) => access.order.is_strong(),
            Op::Warp(warp) => warp != Warp::Peek,
            Op::Matrix(op) => op.has_effect(),
            Op::Cooperative(op) => op.has_effect(),
            Op::Set(_) | Op::Save(_) | Op::Store(_) | Op::Atomic(..) | Op::Fault | Op::KeepRolled => true,
            Op::Fence(_) | Op::Barrier | Op::SubgroupBarrier | Op::Lockstep => true,
            Op::Const(_) | Op::Input(_) | Op::Parameter | Op::Alias | Op::Get(_) | Op::Restore(_) => false,
            Op::Unary(_) | Op::Binary(_) | Op::Ternary(_) | Op::Compare(_) | Op::Select => false,
            Op::Extract(_) | Op::Join | Op::Split | Op::Float(_) | Op::Native(_) | Op::Call(_) => false,
            Op::Shuffle | Op::ShuffleXor | Op::Ballot | Op::Reduce(_) => false,
        }
    }

    /// Which lanes it meets, if any.
    pub fn lanes(self) -> Option<Lanes> {
        let Op::Warp(warp) = self else { return None };
        match warp {
            Warp::Sync(lanes) | Warp::Meet(lanes) | Warp::Vote(lanes) | Warp::Reduce(lanes, _) => Some(lanes),
            Warp::Peek | Warp::Yield | Warp::Await => None,
        }
    }

    pub fn access(mut self) -> Option<Access> {
        self.access_mut().copied()
    }

    pub fn with_access(mut self, access: Access) -> Op {
        if let Some(own) = self.access_mut() {
            *own = access;
        }
        self
    }

    fn access_mut(&mut self) -> Option<&mut Access> {
        match self {
            Op::Load(access) | Op::Store(access) | Op::Atomic(_, access) => Some(access),
            Op::Matrix(op) => op.access_mut(),
            Op::Cooperative(op) => op.access_mut(),
            Op::Const(_) | Op::Input(_) | Op::Parameter | Op::Alias => None,
            Op::Get(_) | Op::Set(_) | Op::Restore(_) | Op::Save(_) => None,
            Op::Unary(_) | Op::Binary(_) | Op::Ternary(_) | Op::Compare(_) | Op::Select => None,
            Op::Extract(_) | Op::Join | Op::Split | Op::Float(_) | Op::Native(_) | Op::Call(_) => None,
            Op::Warp(_) | Op::Shuffle | Op::ShuffleXor | Op::Ballot | Op::Reduce(_) => None,
            Op::Fence(_) | Op::Barrier | Op::SubgroupBarrier | Op::Lockstep => None,
            Op::KeepRolled | Op::Fault => None,
        }
    }
}

/// A function of the shader library.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Callee {
    General(Routine),
    Single(Single),
}

impl Callee {
    pub fn name(self) -> &'static str {
        match self {
            Callee::General(routine) => routine.name(),
            Callee::Single(routine) => routine.name(),
        }
    }

    #[cfg(test)]
    pub fn from_name(name: &str) -> Option<Callee> {
        Routine::from_name(name).map(Callee::General).or(Single::from_name(name).map(Callee::Single))
    }
}

/// A value that is fixed for the life of a thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Input {
    /// The thread's place in its block, with x varying fastest. Once the thread form is settled, it is the
    /// invocation's place in its workgroup.
    ThreadIndex,
    /// The subgroup's place in its workgroup, and the invocation's in its subgroup.
    Subgroup,
    SubgroupLane,
    /// The block's place within one dispatch, which may be a part of the grid.
    Workgroup(Axis),
    /// The size of that dispatch.
    Workgroups(Axis),
    BlockSize(Axis),
    /// The block's rank in a cluster that one workgroup runs, until [`crate::passes::clusters`] has joined that.
    ClusterRank,
    DynamicSharedBytes,
    Launch(LaunchValue),
    /// The word of the kernel's parameters at this offset.
    ParameterWord(u32),
    /// The generic address of byte 0 of shared or local memory.
    Window(Memory),
    /// The device address of control memory that is in scratch, until [`crate::legalise::spill`] has laid that out.
    ControlAddress,
    /// The address of the shared variable that starts here, until [`crate::passes::arrays`] makes it a constant.
    SharedVariable(u32),
    /// The same for a local variable, until [`crate::passes::locals`] has looked at its uses.
    LocalVariable(u32),
}

impl Input {
    /// A window may have another: that of the module's pointers.
    pub fn usual_type(self) -> Type {
        match self {
            Input::Launch(value) => Type::holding(8 * value.bytes()),
            Input::ControlAddress => Type::I64,
            Input::ThreadIndex | Input::Subgroup | Input::SubgroupLane | Input::ClusterRank => Type::I32,
            Input::Workgroup(_) | Input::Workgroups(_) | Input::BlockSize(_) => Type::I32,
            Input::DynamicSharedBytes | Input::ParameterWord(_) | Input::Window(_) => Type::I32,
            Input::SharedVariable(_) | Input::LocalVariable(_) => Type::I32,
        }
    }

    /// Whether the threads of a block may have different values.
    pub fn is_per_thread(self) -> bool {
        match self {
            Input::ThreadIndex | Input::Subgroup | Input::SubgroupLane | Input::ClusterRank => true,
            Input::Workgroup(_) | Input::Workgroups(_) | Input::BlockSize(_) => false,
            Input::DynamicSharedBytes | Input::Launch(_) | Input::ParameterWord(_) => false,
            Input::ControlAddress => false,
            Input::Window(_) | Input::SharedVariable(_) | Input::LocalVariable(_) => false,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unary {
    Not,
    /// These three take 32 bits.
    CountOnes,
    /// The position of the highest set bit, or all ones.
    TopBit,
    Reverse,
    ZeroExtend,
    SignExtend,
    Truncate,
}

/// A shift's amount has 32 bits; past the width, the result is undefined. A divisor is never zero, nor -1
/// where it is signed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    Add,
    Subtract,
    Multiply,
    /// Takes 32 bits.
    MultiplyHigh {
        signed: bool,
    },
    /// Takes 32 bits, and sums the four products of their bytes.
    Dot {
        left_signed: bool,
        right_signed: bool,
    },
    Divide {
        signed: bool,
    },
    /// Unsigned.
    Remainder,
    Minimum {
        signed: bool,
    },
    Maximum {
        signed: bool,
    },
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight {
        signed: bool,
    },
}

impl Binary {
    /// Whether some right operands are not allowed.
    pub fn divides(self) -> bool {
        match self {
            Binary::Divide { .. } | Binary::Remainder => true,
            Binary::Add | Binary::Subtract | Binary::Multiply | Binary::MultiplyHigh { .. } => false,
            Binary::Dot { .. } | Binary::Minimum { .. } | Binary::Maximum { .. } => false,
            Binary::And | Binary::Or | Binary::Xor | Binary::ShiftLeft | Binary::ShiftRight { .. } => false,
        }
    }
}

/// Each takes a low word, a high word and a control. Legalisation removes them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Ternary {
    /// `prmt`, by four selectors.
    Permute,
    /// `shf`, by an amount of at most 32.
    Funnel { left: bool },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Compare {
    Equal,
    NotEqual,
    Less { signed: bool },
    LessOrEqual { signed: bool },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Memory {
    /// Addressed by device addresses of 64 bits; constants and module variables live here too.
    Global,
    /// These four are addressed by 32-bit offsets.
    Shared,
    Local,
    /// The kernel's parameters.
    Parameters,
    /// Workgroup memory of the translator's own, in which threads agree on what to do next.
    Control,
    /// The shared memory of any block of the cluster, by its rank above the offset. [`crate::passes::clusters`] removes it.
    Cluster,
    /// Any of global, shared and local, by an address of the module's width.
    Generic,
}

/// The address is a multiple of the whole size. Narrow loads fill with zeros.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub memory: Memory,
    /// 1, 2, 4 or 8.
    pub bytes: u8,
    /// 1, or for plain accesses to words 2 or 4.
    pub count: u8,
    pub order: Order,
    pub scope: Scope,
    /// Made by the translator's own code, which waits for no other thread through it.
    pub is_own: bool,
    /// Where the shared variable starts that it stays within, if that is known.
    pub array: Option<u32>,
    /// What was known of a global address, before a pass hid where it comes from.
    pub buffer: Option<Buffer>,
    /// The storage buffer that stands for global memory. The address is then the index of a word there.
    pub binding: Option<u8>,
}

/// The allocation that a global access stays within.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Buffer {
    /// That of the pointer at this offset among the parameters.
    ParameterAt(u16),
    Any,
}

impl Access {
    pub fn new(memory: Memory, bytes: u8, order: Order) -> Access {
        let scope = if memory == Memory::Global { Scope::Device } else { Scope::Block };
        Access {
            memory,
            bytes,
            count: 1,
            order,
            scope,
            is_own: true,
            array: None,
            buffer: None,
            binding: None,
        }
    }

    pub fn ty(self) -> Type {
        if self.count > 1 { Type::Words(self.count) } else { Type::holding(8 * u32::from(self.bytes)) }
    }
}

/// Each gives the old value. Those that the device lacks become loops.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Atomic {
    /// Add, minimum, maximum, and, or, xor.
    Integer(Binary),
    Exchange,
    /// The arguments are the address, the expected value and the new one.
    CompareExchange,
    Increment,
    Decrement,
    /// Add, minimum or maximum, on each of the floats that the access holds.
    Float(FloatOp, Format),
    /// The sum of f32 that flushes nothing in global memory either.
    AddKeepingSubnormals,
}

/// What the lanes of a warp do together. The first four meet other lanes, and their first argument is a mask.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Warp {
    /// Orders the accesses of the lanes that meet.
    Sync(Lanes),
    /// Shows the other arguments, which are words, to the lanes that meet. The result is a token for `Peek`.
    Meet(Lanes),
    /// The lanes for which the second argument holds. Bits outside the mask may be set.
    Vote(Lanes),
    /// Combines the second argument of the lanes that meet.
    Reduce(Lanes, Reduction),
    /// Takes the token of the latest `Meet`, the number of one of its words, and a lane.
    Peek,
    /// Lets all lanes run first that can do something other than poll.
    Yield,
    /// Takes the address of a control word, and waits until its upper half has counted past the second argument.
    Await,
}

/// The mask that names every lane.
pub const ALL_LANES: u64 = u32::MAX as u64;

/// Which lanes meet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Lanes {
    /// Those of the mask that have not exited, wherever they are.
    Masked,
    /// The whole warp, which PTX requires to run this very instruction.
    Aligned,
    /// Those that come to this instruction together, once the lanes at earlier points have run.
    Converged,
}
