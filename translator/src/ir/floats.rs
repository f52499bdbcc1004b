//! Floating-point operations, and tests on the bits of a float.

use super::{Builder, Type, Value};
use crate::ptx::{ApproxOp, Format, Relations, Rounding};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Float {
    pub op: FloatOp,
    /// Of the result if that is a float, else of the arguments.
    pub format: Format,
    /// Whether each word holds two f16.
    pub packed: bool,
    pub rounding: Rounding,
    /// With rounding toward zero: whether an inexact result is made odd, so that it can be rounded again without harm.
    pub sticky: bool,
    /// `.ftz`, which concerns f32 alone in a conversion.
    pub flush: bool,
    /// Whether a driver may fuse or reorder the operation.
    pub loose: bool,
}

impl Float {
    pub const fn new(op: FloatOp, format: Format) -> Float {
        Float {
            op,
            format,
            packed: false,
            rounding: Rounding::Nearest,
            sticky: false,
            flush: false,
            loose: false,
        }
    }

    pub fn shape(self) -> Shape {
        Shape { format: self.format, packed: self.packed }
    }

    /// What its arguments are, unless they are integers.
    pub fn reads(self) -> Option<Shape> {
        use FloatOp::*;
        match self.op {
            Convert { from } => Some(Shape::scalar(from)),
            FromInteger { .. } => None,
            Add | Subtract | Multiply | Fma | Divide | Sqrt | Approx(_) | Integral => Some(self.shape()),
            Absolute | Negate | Minimum | Maximum | Saturate | Canonicalise => Some(self.shape()),
            Compare(_) | ToInteger { .. } => Some(self.shape()),
        }
    }

    pub fn result_type(self) -> Type {
        use FloatOp::*;
        let of_format = Type::holding(self.format.bits());
        match self.op {
            Compare(_) => Type::Bool,
            ToInteger { bits, .. } => Type::holding(bits.into()),
            Add | Subtract | Multiply | Fma | Divide | Sqrt | Approx(_) | Integral => of_format,
            Absolute | Negate | Minimum | Maximum | Saturate | Canonicalise => of_format,
            Convert { .. } | FromInteger { .. } => of_format,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FloatOp {
    Add,
    Subtract,
    Multiply,
    Fma,
    Divide,
    Sqrt,
    Absolute,
    Negate,
    Minimum,
    Maximum,
    /// `.sat`
    Saturate,
    /// Turns any NaN into NVIDIA's.
    Canonicalise,
    Approx(ApproxOp),
    Compare(Relations),
    Convert {
        from: Format,
    },
    /// Rounds to a whole number.
    Integral,
    FromInteger {
        signed: bool,
    },
    /// Saturates to `bits`, and extends to the type that holds them.
    ToInteger {
        signed: bool,
        bits: u8,
    },
}

impl FloatOp {
    /// Whether the device's instruction is one that `SignedZeroInfNanPreserve` does not cover.
    pub fn is_extended(self) -> bool {
        use FloatOp::*;
        match self {
            Fma | Sqrt | Absolute | Minimum | Maximum | Approx(_) | Integral => true,
            Add | Subtract | Multiply | Divide | Negate | Saturate | Canonicalise | Compare(_) => false,
            Convert { .. } | FromInteger { .. } | ToInteger { .. } => false,
        }
    }
}

/// The floats that a value holds.
#[derive(Clone, Copy, PartialEq)]
pub struct Shape {
    pub format: Format,
    pub packed: bool,
}

impl Shape {
    pub const PAIR: Shape = Shape { format: Format::F16, packed: true };

    pub fn scalar(format: Format) -> Shape {
        Shape { format, packed: false }
    }

    pub fn in_each_lane(self, bits: u64) -> u64 {
        if self.packed { bits | bits << self.format.bits() } else { bits }
    }

    pub fn has_nan(self, bits: u64) -> bool {
        let is_nan = |lane: u64| lane & (self.format.sign_bit() - 1) > self.format.infinity();
        is_nan(bits) || (self.packed && is_nan(bits >> self.format.bits()))
    }
}

/// Tests on the bits of a float, as code.
pub trait FloatBits: Copy {
    fn format(self) -> Format;

    fn magnitude(self, b: &mut Builder, x: Value) -> Value {
        b.and(x, self.format().sign_bit() - 1)
    }

    fn is_nan(self, b: &mut Builder, x: Value) -> Value {
        let magnitude = self.magnitude(b, x);
        b.above(magnitude, self.format().infinity())
    }

    fn is_zero(self, b: &mut Builder, x: Value) -> Value {
        let magnitude = self.magnitude(b, x);
        b.eq(magnitude, 0)
    }

    fn is_nonzero(self, b: &mut Builder, x: Value) -> Value {
        let magnitude = self.magnitude(b, x);
        b.ne(magnitude, 0)
    }

    fn is_subnormal(self, b: &mut Builder, x: Value) -> Value {
        self.is_below_but_nonzero(b, x, self.format().smallest_normal())
    }

    fn is_below_but_nonzero(self, b: &mut Builder, x: Value, limit: u64) -> Value {
        let magnitude = self.magnitude(b, x);
        let wrapped = b.sub(magnitude, 1);
        b.below(wrapped, limit - 1)
    }

    /// Whether a result may have been flushed, or rounded up from what `.ftz` would flush.
    fn is_tiny(self, b: &mut Builder, x: Value) -> Value {
        let magnitude = self.magnitude(b, x);
        b.below(magnitude, self.format().smallest_normal() + 1)
    }
}

impl FloatBits for Format {
    fn format(self) -> Format {
        self
    }
}
