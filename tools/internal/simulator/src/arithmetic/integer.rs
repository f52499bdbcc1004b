//! Integer and Boolean instructions. A Boolean is an integer of one bit.

use rspirv::spirv::{GlslStd450Op as Glsl, Op};

use super::{ones, sign_extend};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum IntegerOp {
    Add,
    Carry,
    Subtract,
    Multiply,
    MultiplyHighUnsigned,
    MultiplyHighSigned,
    DivideUnsigned,
    DivideSigned,
    Modulo,
    /// Vulkan defines it only for operands that are not negative.
    ModuloSigned,
    AddSaturatingUnsigned,
    AddSaturatingSigned,
    /// Of four bytes with four bytes.
    Dot {
        is_signed: [bool; 2],
    },
    /// A mask of `b` bits from position `a`.
    Field,
    /// From the lowest `b` bits.
    SignExtendField,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
    ShiftRightSigned,
    MinimumUnsigned,
    MinimumSigned,
    MaximumUnsigned,
    MaximumSigned,
    Equal,
    NotEqual,
    LessUnsigned,
    LessSigned,
    LessOrEqualUnsigned,
    LessOrEqualSigned,
    GreaterUnsigned,
    GreaterSigned,
    GreaterOrEqualUnsigned,
    GreaterOrEqualSigned,
    // The rest have one operand.
    Not,
    Negate,
    CountOnes,
    Reverse,
    TopBit,
    TopBitSigned,
    BottomBit,
    Absolute,
    Sign,
    /// To 64 bits.
    SignExtend,
}
use IntegerOp::*;

impl IntegerOp {
    pub fn of_core(op: Op) -> Option<IntegerOp> {
        Some(match op {
            Op::IAdd => Add,
            Op::ISub => Subtract,
            Op::IMul => Multiply,
            Op::UDiv => DivideUnsigned,
            Op::SDiv => DivideSigned,
            Op::UMod => Modulo,
            Op::SMod | Op::SRem => ModuloSigned,
            Op::BitwiseAnd | Op::LogicalAnd => And,
            Op::BitwiseOr | Op::LogicalOr => Or,
            Op::BitwiseXor => Xor,
            Op::ShiftLeftLogical => ShiftLeft,
            Op::ShiftRightLogical => ShiftRight,
            Op::ShiftRightArithmetic => ShiftRightSigned,
            Op::IEqual | Op::LogicalEqual => Equal,
            Op::INotEqual | Op::LogicalNotEqual => NotEqual,
            Op::ULessThan => LessUnsigned,
            Op::SLessThan => LessSigned,
            Op::ULessThanEqual => LessOrEqualUnsigned,
            Op::SLessThanEqual => LessOrEqualSigned,
            Op::UGreaterThan => GreaterUnsigned,
            Op::SGreaterThan => GreaterSigned,
            Op::UGreaterThanEqual => GreaterOrEqualUnsigned,
            Op::SGreaterThanEqual => GreaterOrEqualSigned,
            Op::Not | Op::LogicalNot => Not,
            Op::SNegate => Negate,
            Op::BitCount => CountOnes,
            Op::BitReverse => Reverse,
            _ => return None,
        })
    }

    pub fn of_extended(op: Glsl) -> Option<IntegerOp> {
        Some(match op {
            Glsl::UMin => MinimumUnsigned,
            Glsl::SMin => MinimumSigned,
            Glsl::UMax => MaximumUnsigned,
            Glsl::SMax => MaximumSigned,
            Glsl::FindUMsb => TopBit,
            Glsl::FindSMsb => TopBitSigned,
            Glsl::FindILsb => BottomBit,
            Glsl::SAbs => Absolute,
            Glsl::SSign => Sign,
            _ => return None,
        })
    }

    /// The operation that an atomic instruction applies to the old value and its operand.
    pub fn of_atomic(op: Op) -> Option<IntegerOp> {
        Some(match op {
            Op::AtomicIAdd => Add,
            Op::AtomicISub => Subtract,
            Op::AtomicUMin => MinimumUnsigned,
            Op::AtomicSMin => MinimumSigned,
            Op::AtomicUMax => MaximumUnsigned,
            Op::AtomicSMax => MaximumSigned,
            Op::AtomicAnd => And,
            Op::AtomicOr => Or,
            Op::AtomicXor => Xor,
            _ => return None,
        })
    }

    /// Whether operands without a result make the behaviour undefined, and not merely the value.
    pub fn traps(self) -> bool {
        matches!(self, DivideUnsigned | DivideSigned | Modulo)
    }

    /// The result, where SPIR-V defines one. `bits` is the width of `a`.
    #[inline(always)]
    pub fn apply(self, bits: u8, a: u64, b: u64) -> Option<u64> {
        let (signed_a, signed_b) = (sign_extend(a, bits), sign_extend(b, bits));
        let amount = (b < bits.into()).then_some(b);
        let result = match self {
            Add => a.wrapping_add(b),
            Carry => (b > ones(bits) - a).into(),
            Subtract => a.wrapping_sub(b),
            Multiply => a.wrapping_mul(b),
            MultiplyHighUnsigned => ((u128::from(a) * u128::from(b)) >> bits) as u64,
            MultiplyHighSigned => ((i128::from(signed_a) * i128::from(signed_b)) >> bits) as u64,
            DivideUnsigned => a.checked_div(b)?,
            DivideSigned if a == 1 << (bits - 1) && signed_b == -1 => return None,
            DivideSigned => signed_a.checked_div(signed_b)? as u64,
            Modulo => a.checked_rem(b)?,
            ModuloSigned => a.checked_rem(b).filter(|_| signed_a >= 0 && signed_b >= 0)?,
            AddSaturatingUnsigned => a.saturating_add(b).min(ones(bits)),
            AddSaturatingSigned => {
                let largest = ones(bits - 1) as i64;
                signed_a.saturating_add(signed_b).clamp(!largest, largest) as u64
            }
            Dot { is_signed } => dot([a, b], is_signed) as u64,
            Field if a.saturating_add(b) > bits.into() => return None,
            Field | SignExtendField if b == 0 => 0,
            Field => ones(b as u8) << a,
            SignExtendField => sign_extend(a, b.min(bits.into()) as u8) as u64,
            And => a & b,
            Or => a | b,
            Xor => a ^ b,
            ShiftLeft => a << amount?,
            ShiftRight => a >> amount?,
            ShiftRightSigned => (signed_a >> amount?) as u64,
            MinimumUnsigned => a.min(b),
            MinimumSigned => signed_a.min(signed_b) as u64,
            MaximumUnsigned => a.max(b),
            MaximumSigned => signed_a.max(signed_b) as u64,
            Equal => (a == b).into(),
            NotEqual => (a != b).into(),
            LessUnsigned => (a < b).into(),
            LessSigned => (signed_a < signed_b).into(),
            LessOrEqualUnsigned => (a <= b).into(),
            LessOrEqualSigned => (signed_a <= signed_b).into(),
            GreaterUnsigned => (a > b).into(),
            GreaterSigned => (signed_a > signed_b).into(),
            GreaterOrEqualUnsigned => (a >= b).into(),
            GreaterOrEqualSigned => (signed_a >= signed_b).into(),
            Not => !a,
            Negate => a.wrapping_neg(),
            CountOnes => a.count_ones().into(),
            Reverse => a.reverse_bits() >> (64 - bits),
            TopBit => a.checked_ilog2().map_or(u64::MAX, u64::from),
            TopBitSigned => signed_a.max(!signed_a).checked_ilog2().map_or(u64::MAX, u64::from),
            BottomBit if a == 0 => u64::MAX,
            BottomBit => a.trailing_zeros().into(),
            Absolute => signed_a.unsigned_abs(),
            Sign => signed_a.signum() as u64,
            SignExtend => return Some(signed_a as u64),
        };
        Some(result & ones(bits))
    }
}

fn dot([a, b]: [u64; 2], is_signed: [bool; 2]) -> i64 {
    let byte = |word: u64, is_signed| if is_signed { sign_extend(word, 8) } else { (word & 0xff) as i64 };
    [0, 8, 16, 24]
        .map(|position| byte(a >> position, is_signed[0]) * byte(b >> position, is_signed[1]))
        .iter()
        .sum()
}
