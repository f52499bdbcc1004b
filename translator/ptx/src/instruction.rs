//! Typed instructions.
//!
//! Every operand carries the type at which it is read or written, so a consumer can fetch all sources and
//! store all results in one place, and deal in values for the rest. Vector operands are flattened.

use smallvec::SmallVec;

use super::types::keywords;
use super::{
    AsyncOp, BarrierOp, FunctionId, Label, MatrixOp, MbarrierOp, Order, Query, RegisterId, Rounding,
    Sampling, Scope, Space, Sparsity, Special, SurfaceAccess, Type, VariableId, Video, WarpOp,
};
use crate::diagnostic::Span;

pub struct Instruction {
    /// The predicate that must hold for the instruction to run.
    pub guard: Option<Source>,
    pub op: Op,
    pub results: SmallVec<[Destination; 1]>,
    pub sources: SmallVec<[Source; 3]>,
    pub span: Span,
}

#[derive(Clone, Copy)]
pub struct Source {
    pub ty: Type,
    pub kind: SourceKind,
}

#[derive(Clone, Copy)]
pub enum SourceKind {
    /// The low bits of a register, which may be wider than the type.
    Register(RegisterId),
    /// `!p`
    Negated(RegisterId),
    Immediate(u64),
    Special(Special),
    /// The address of a variable in its own space, plus an offset. As an argument of a call, its contents.
    Variable(VariableId, i64),
}

#[derive(Clone, Copy)]
pub struct Destination {
    pub ty: Type,
    pub kind: DestinationKind,
}

#[derive(Clone, Copy)]
pub enum DestinationKind {
    /// A register that is wider than the type is filled with the sign, if the type has one, or with zeros.
    Register(RegisterId),
    /// `_`
    Sink,
    /// The `.param` variable that receives a call's result.
    Variable(VariableId),
}

#[derive(Clone, Copy)]
pub enum Op {
    Integer(IntegerOp),
    Bits(BitOp),
    Float(FloatOp, FloatMode),
    /// `add`, `sub`, `mul` and `fma` on operands that differ in their formats, or have narrow ones.
    Mixed(FloatOp, FloatMode),
    /// `setp` and `set`. With `combine`, a third source is joined to the outcome.
    Compare {
        relations: Relations,
        flush: bool,
        combine: Option<Logic>,
    },
    /// `selp`
    Select,
    /// `slct`
    SelectBySign {
        flush: bool,
    },
    /// `testp`
    Test(FloatClass),
    /// With a packed result and two sources, the first is for the upper half.
    Convert(Conversion),
    /// `cvt.pack`: two sources, saturated to this many bits each, below the third if there is one.
    Pack {
        bits: u32,
        signed: bool,
    },
    Video(Video),
    Sparsity(Sparsity),
    /// `mov`: as many results as sources, or values packed from several each, or the reverse.
    Move,
    /// `cvta`
    ToGeneric(Space),
    /// `cvta.to`
    FromGeneric(Space),
    /// `isspacep`
    IsSpace(Space),
    /// The first source of an access is its base address.
    Load(Access),
    Store(Access),
    /// `st.bulk`, which zeroes as many bytes as its second source says.
    Clear(Access),
    /// `atom`, and `red` with sinks for its results. Each element of a vector is atomic by itself.
    Atomic(AtomicOp, Access),
    Fence {
        scope: Scope,
        /// Whether it acquires, releases or does both.
        order: Order,
        sequential: bool,
    },
    /// `cp.async`, with the accesses of its two addresses. The third source is how many of the bytes are read;
    /// the rest are zeros. If there is a fourth, none are read when it holds.
    Copy {
        to: Access,
        from: Access,
        bytes: u32,
    },
    Async(AsyncOp),
    Mbarrier(MbarrierOp, Access),
    /// The sources are the barrier's number and, if it is `counted`, the threads that it waits for.
    Barrier {
        op: BarrierOp,
        counted: bool,
        /// Whether all its threads must come by the same instruction.
        aligned: bool,
    },
    /// If it is `masked`, the last source names the lanes that take part. Otherwise those do that run together.
    Warp {
        op: WarpOp,
        masked: bool,
    },
    Cluster(crate::ClusterOp),
    Matrix(MatrixOp),
    Warpgroup(super::WarpgroupOp),
    TensorMemory(super::TensorMemoryOp),
    /// The sources are the texture, the sampler if there is one, the coordinates, the layer, and an offset for
    /// each coordinate. A last result that is a predicate tells whether the texels are resident.
    Texture(Sampling),
    /// The sources are the surface, the coordinates, the layer and the values.
    Surface(SurfaceAccess),
    Query(Query),
    Branch(Label),
    /// `brx.idx`, to one of `count` consecutive labels.
    BranchIndexed {
        first: Label,
        count: usize,
    },
    Call(FunctionId),
    /// The first source is the pointer.
    CallIndirect,
    /// `alloca`
    Allocate {
        align: u64,
    },
    StackSave,
    StackRestore,
    Return,
    Exit,
    Trap,
    /// A hint with no effect on results.
    Hint,
}

#[derive(Clone, Copy, PartialEq)]
pub enum IntegerOp {
    Add(Overflow),
    Subtract(Overflow),
    Multiply(Product),
    MultiplyAdd(Product, Overflow),
    /// `sad`
    AbsoluteDifference,
    Divide,
    Remainder,
    Absolute,
    Negate,
    Minimum {
        relu: bool,
    },
    Maximum {
        relu: bool,
    },
    /// `clmad`
    CarrylessMultiplyAdd {
        high: bool,
    },
    /// `dp4a`
    Dot4,
    /// `dp2a`, on the low or the high bytes of its second source.
    Dot2 {
        high: bool,
    },
}

/// What an addition does with what does not fit.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Overflow {
    pub saturate: bool,
    /// `addc`, `subc` and `madc`
    pub carry_in: bool,
    /// `.cc`
    pub carry_out: bool,
}

/// Which bits of a product are wanted.
#[derive(Clone, Copy, PartialEq)]
pub enum Product {
    Low,
    High,
    Wide,
    /// Bits 0 to 31 of the product of two 24-bit numbers.
    Low24,
    /// Bits 16 to 47 of it.
    High24,
}

#[derive(Clone, Copy, PartialEq)]
pub enum BitOp {
    Logic(Logic),
    Not,
    /// `cnot`
    IsZero,
    /// `lop3`. With `combine`, a second result joins a fourth source to whether the first is not zero.
    Table {
        table: u8,
        combine: Option<Logic>,
    },
    ShiftLeft,
    ShiftRight,
    /// `shf`
    Funnel {
        left: bool,
        clamp: bool,
    },
    Count,
    LeadingZeros,
    /// `bfind`
    FindTop {
        shift_amount: bool,
    },
    Reverse,
    /// `bfe`
    Extract,
    /// `bfi`
    Insert,
    /// `prmt`
    Permute(Option<PermuteMode>),
    /// `fns`
    FindNth,
    /// `szext`
    Extend {
        clamp: bool,
    },
    /// `bmsk`
    Mask {
        clamp: bool,
    },
}

keywords! {
    PermuteMode {
        Forward = "f4e", Backward = "b4e", Replicate8 = "rc8", ClampLeft = "ecl", ClampRight = "ecr", Replicate16 = "rc16",
    }
}

keywords! {
    FloatClass {
        Finite = "finite", Infinite = "infinite", Number = "number", NotANumber = "notanumber",
        Normal = "normal", Subnormal = "subnormal",
    }
}

keywords! {
    Logic { And = "and", Or = "or", Xor = "xor", }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FloatOp {
    Add,
    Subtract,
    Multiply,
    Fma,
    /// A `mul` and an `add` or `sub` that have been contracted.
    Contracted {
        negate_product: bool,
        negate_addend: bool,
    },
    Divide,
    Reciprocal,
    Sqrt,
    Absolute,
    Negate,
    CopySign,
    Minimum,
    Maximum,
    Approx(ApproxOp),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ApproxOp {
    Divide,
    /// `div.full`
    DivideFull,
    Reciprocal,
    Sqrt,
    ReciprocalSqrt,
    Exp2,
    Log2,
    Sin,
    Cos,
    Tanh,
}

#[derive(Clone, Copy, Default)]
pub struct FloatMode {
    /// Absent where the instruction names none: it then rounds to nearest, and may be fused with another.
    pub rounding: Option<Rounding>,
    /// `.ftz`, written or implied by an sm_1x target.
    pub flush: bool,
    pub saturate: bool,
    pub relu: bool,
    /// `.satfinite`
    pub finite: bool,
    /// `.NaN`
    pub propagate_nan: bool,
    /// `.xorsign`
    pub xor_sign: bool,
    /// `.abs`: `min` and `max` compare magnitudes.
    pub absolute: bool,
    /// `.pzo`
    pub positive_zero: bool,
    /// `.oob`: `fma` gives zero if a factor is [`OUT_OF_BOUNDS_NAN`].
    pub zero_out_of_bounds: bool,
}

/// What a tensor copy fills in for an f16 or a bf16 outside its tensor, if it is asked for NaN.
pub const OUT_OF_BOUNDS_NAN: u64 = 0x7ff7;

#[derive(Clone, Copy)]
pub struct Conversion {
    pub mode: FloatMode,
    /// Whether the rounding is to a whole number, as in `.rni`.
    pub integral: bool,
    /// `.rna`
    pub ties_away: bool,
    /// What the last source is, if it is not converted.
    pub control: Option<ConversionControl>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum ConversionControl {
    /// `.rs`: each half has the random bits of one lane. Four lanes share them in pairs, and the upper lane of a pair
    /// takes its 16 in reverse. A pair of bytes has a half, and a pair of nibbles a byte of each half.
    RandomBits,
    /// `.scaled::n1::ue8m0`: a divisor for both lanes. Subnormal sources are flushed.
    OneScale,
    /// `.scaled::n2::ue8m0`: a byte for each lane, which divides on the way to a narrow format and multiplies on the
    /// way back.
    TwoScales,
}

/// A comparison, as the set of outcomes for which it is true.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Relations {
    pub less: bool,
    pub equal: bool,
    pub greater: bool,
    pub unordered: bool,
}

impl Relations {
    pub const AT_LEAST: Relations = Relations { less: false, equal: true, greater: true, unordered: false };

    pub(crate) fn from_name(name: &str) -> Option<Relations> {
        let (ordered, unordered) = match name {
            "nan" => ("", true),
            "equ" | "neu" | "ltu" | "leu" | "gtu" | "geu" => (&name[..2], true),
            "eq" | "ne" | "lt" | "le" | "gt" | "ge" | "lo" | "ls" | "hi" | "hs" | "num" => (name, false),
            _ => return None,
        };
        Some(Relations {
            less: matches!(ordered, "ne" | "lt" | "le" | "lo" | "ls" | "num"),
            equal: matches!(ordered, "eq" | "le" | "ge" | "ls" | "hs" | "num"),
            greater: matches!(ordered, "ne" | "gt" | "ge" | "hi" | "hs" | "num"),
            unordered,
        })
    }
}

#[derive(Clone, Copy)]
pub struct Access {
    /// Absent for a generic address.
    pub space: Option<Space>,
    pub offset: i64,
    pub order: Order,
    pub scope: Scope,
}

keywords! {
    AtomicOp {
        Add = "add", Minimum = "min", Maximum = "max", Increment = "inc", Decrement = "dec",
        And = "and", Or = "or", Xor = "xor", Exchange = "exch", CompareExchange = "cas",
        AddKeepingSubnormals = "add.noftz",
    }
}
