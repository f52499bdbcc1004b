//! Registers, and arithmetic on them. The operators name their rounding, so they are never contracted.

use std::fmt;
use std::ops::{Add, BitAnd, BitOr, Div, Mul, Neg, Rem, Sub};

use super::{Type, Writer};

/// A register.
#[derive(Clone, Copy)]
pub struct Value<'w> {
    pub writer: &'w Writer,
    pub ty: Type,
    pub(super) number: u32,
}

impl fmt::Display for Value<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "%{}_{}", self.ty.in_register(), self.number)
    }
}

/// A vector operand.
pub fn braces(values: &[Value]) -> String {
    format!("{{{}}}", Vec::from_iter(values.iter().map(Value::to_string)).join(", "))
}

impl<'w> Value<'w> {
    pub fn set(self, value: Value) {
        self.writer.statement(format!("mov.{} {self}, {value}", self.ty.in_register()));
    }

    /// Another register, which can be set without changing this one.
    pub fn copy(self) -> Self {
        self.writer.compute(self.ty, format!("mov.{}", self.ty.in_register()), self)
    }

    /// A constant of the same type.
    pub fn like(self, number: impl Into<f64>) -> Self {
        let number = number.into();
        let bits = match self.ty {
            Type::F32 => (number as f32).to_bits().into(),
            Type::F64 => number.to_bits(),
            _ => number as u64,
        };
        self.writer.bits(self.ty, bits)
    }

    /// The nearest number of another type.
    pub fn to(self, ty: Type) -> Self {
        // A byte is loaded with its sign extended.
        let from = if self.ty == Type::S8 { Type::S32 } else { self.ty };
        if from == ty {
            return Value { ty, ..self };
        }
        let is_exact = !ty.is_float() || from.is_float() && from.bytes() < ty.bytes();
        self.writer.compute(ty, format!("cvt{}.{ty}.{from}", if is_exact { "" } else { ".rn" }), self)
    }

    /// `self * factor + term`, rounded once.
    pub fn mul_add(self, factor: Value, term: Value) -> Self {
        let opcode = if self.ty.is_float() { "fma.rn" } else { "mad.lo" };
        self.writer.compute(self.ty, format!("{opcode}.{}", self.ty), format!("{self}, {factor}, {term}"))
    }

    /// A product that names no rounding. Only such a one can be taken of a whole cooperative matrix.
    pub fn loose_mul(self, factor: Value<'w>) -> Self {
        if self.ty.is_float() { self.binary("mul", factor) } else { self * factor }
    }

    pub fn abs(self) -> Self {
        self.unary("abs")
    }

    pub fn sqrt(self) -> Self {
        self.unary("sqrt.rn")
    }

    pub fn lt(self, other: Value) -> Self {
        self.compare("lt", other)
    }

    pub fn eq(self, other: Value) -> Self {
        self.compare("eq", other)
    }

    pub fn is_zero(self) -> Self {
        self.eq(self.like(0))
    }

    /// It holds of a NaN.
    pub fn is_nonzero(self) -> Self {
        self.compare(if self.ty.is_float() { "neu" } else { "ne" }, self.like(0))
    }

    /// `self ? yes : no`
    pub fn select(self, yes: Value, no: Value) -> Self {
        self.writer.compute(yes.ty, format!("selp.{}", yes.ty.in_register()), format!("{yes}, {no}, {self}"))
    }

    fn compare(self, relation: &str, other: Value) -> Self {
        self.writer.compute(Type::Pred, format!("setp.{relation}.{}", self.ty), format!("{self}, {other}"))
    }

    fn unary(self, opcode: &str) -> Self {
        self.writer.compute(self.ty, format!("{opcode}.{}", self.ty), self)
    }

    fn binary(self, opcode: &str, other: impl fmt::Display) -> Self {
        self.writer.compute(self.ty, format!("{opcode}.{}", self.ty), format!("{self}, {other}"))
    }
}

/// The right operand is converted to the type of the left.
macro_rules! operators {
    ($($trait:ident::$method:ident: $of_floats:literal, $of_others:literal;)*) => {$(
        impl<'w> $trait for Value<'w> {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                self.binary(if self.ty.is_float() { $of_floats } else { $of_others }, other.to(self.ty))
            }
        }
    )*};
}

operators! {
    Add::add: "add.rn", "add";
    Sub::sub: "sub.rn", "sub";
    Mul::mul: "mul.rn", "mul.lo";
    Div::div: "div.rn", "div";
}

impl BitAnd for Value<'_> {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        self.binary("and", other)
    }
}

impl BitOr for Value<'_> {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        self.binary("or", other)
    }
}

impl Neg for Value<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.unary("neg")
    }
}

impl Add<u32> for Value<'_> {
    type Output = Self;

    fn add(self, term: u32) -> Self {
        if term == 0 { self } else { self.binary("add", term) }
    }
}

impl Mul<u32> for Value<'_> {
    type Output = Self;

    fn mul(self, factor: u32) -> Self {
        if factor == 1 { self } else { self.binary("mul.lo", factor) }
    }
}

impl Div<u32> for Value<'_> {
    type Output = Self;

    fn div(self, divisor: u32) -> Self {
        assert!(divisor.is_power_of_two());
        self.binary("shr", divisor.ilog2())
    }
}

impl Rem<u32> for Value<'_> {
    type Output = Self;

    fn rem(self, divisor: u32) -> Self {
        assert!(divisor.is_power_of_two());
        let opcode = format!("and.{}", self.ty.in_register());
        self.writer.compute(self.ty, opcode, format!("{self}, {}", divisor - 1))
    }
}
