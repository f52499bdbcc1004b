//! What an expression evaluates to while it is compiled.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Bool,
    I32,
    U32,
    I64,
    U64,
    F32,
    F64,
    /// An integer constant that has not met a type yet.
    Literal,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    Register(usize),
    /// A parameter, or the result.
    Named(&'static str),
    /// A `bool` too.
    Integer(i128),
    /// The bits of an f64, which holds any f32.
    Float(u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Scalar {
    pub ty: Type,
    pub operand: Operand,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Scalar(Scalar),
    /// A struct, with its name; or else a tuple or an array.
    Aggregate(Option<String>, Vec<Value>),
    /// A parameter that points to values of a type.
    Pointer(&'static str, Type),
}

pub const UNIT: Value = Value::Aggregate(None, Vec::new());

impl Type {
    pub fn named(name: &str) -> Option<Type> {
        match name {
            "bool" => Some(Type::Bool),
            "i32" => Some(Type::I32),
            "u32" | "usize" => Some(Type::U32),
            "i64" => Some(Type::I64),
            "u64" => Some(Type::U64),
            "f32" => Some(Type::F32),
            "f64" => Some(Type::F64),
            _ => None,
        }
    }

    pub fn bits(self) -> u32 {
        match self {
            Type::Bool => 1,
            Type::I32 | Type::U32 | Type::F32 | Type::Literal => 32,
            Type::I64 | Type::U64 | Type::F64 => 64,
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Type::F32 | Type::F64)
    }

    /// As PTX names it.
    pub fn name(self) -> &'static str {
        match self {
            Type::Bool => "pred",
            Type::I32 | Type::Literal => "s32",
            Type::U32 => "u32",
            Type::I64 => "s64",
            Type::U64 => "u64",
            Type::F32 => "f32",
            Type::F64 => "f64",
        }
    }

    /// PTX's type for its bits.
    pub fn untyped(self) -> String {
        if self == Type::Bool { "pred".to_owned() } else { format!("b{}", self.bits()) }
    }
}

impl Scalar {
    /// The number wraps around, as in a cast.
    pub fn integer(ty: Type, number: i128) -> Scalar {
        let wrapped = match ty {
            Type::Bool | Type::Literal => number,
            Type::I32 => (number as i32).into(),
            Type::U32 => (number as u32).into(),
            Type::I64 => (number as i64).into(),
            Type::U64 => (number as u64).into(),
            Type::F32 | Type::F64 => return Scalar::float(ty, number as f64),
        };
        Scalar { ty, operand: Operand::Integer(wrapped) }
    }

    pub fn float(ty: Type, number: f64) -> Scalar {
        let rounded = if ty == Type::F32 { (number as f32).into() } else { number };
        Scalar { ty, operand: Operand::Float(rounded.to_bits()) }
    }

    pub fn as_integer(self) -> Option<i128> {
        if let Operand::Integer(number) = self.operand { Some(number) } else { None }
    }

    pub fn as_float(self) -> Option<f64> {
        if let Operand::Float(bits) = self.operand { Some(f64::from_bits(bits)) } else { None }
    }

    /// A literal takes the type, and anything else must have it.
    pub fn with_type(self, ty: Type) -> Scalar {
        match self.as_integer() {
            Some(number) if self.ty == Type::Literal => Scalar::integer(ty, number),
            _ => {
                assert_eq!(self.ty, ty, "a literal's type must be written out");
                self
            }
        }
    }

    pub fn with_default_type(self) -> Scalar {
        if self.ty == Type::Literal { self.with_type(Type::I32) } else { self }
    }

    /// Both with the type of either.
    pub fn unify(a: Scalar, b: Scalar) -> (Scalar, Scalar) {
        let ty = if a.ty == Type::Literal { b.ty } else { a.ty };
        (a.with_type(ty), b.with_type(ty))
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.operand {
            Operand::Register(number) if self.ty == Type::Bool => write!(out, "%p{number}"),
            Operand::Register(number) if self.ty.bits() == 32 => write!(out, "%r{number}"),
            Operand::Register(number) => write!(out, "%w{number}"),
            Operand::Named(name) => out.write_str(name),
            Operand::Integer(number) => write!(out, "{number}"),
            Operand::Float(bits) if self.ty == Type::F32 => {
                write!(out, "0f{:08x}", (f64::from_bits(bits) as f32).to_bits())
            }
            Operand::Float(bits) => write!(out, "0d{bits:016x}"),
        }
    }
}

impl Value {
    pub fn scalar(&self) -> Scalar {
        let Value::Scalar(scalar) = self else { panic!("{self:?} is no number") };
        *scalar
    }

    pub fn elements(self) -> Vec<Value> {
        let Value::Aggregate(_, elements) = self else { panic!("{self:?} has no elements") };
        elements
    }

    /// A value of the shape that both have, from the scalars that they have at each place.
    pub fn zip(&self, other: &Value, combine: &mut impl FnMut(Scalar, Scalar) -> Scalar) -> Value {
        match (self, other) {
            (&Value::Scalar(a), &Value::Scalar(b)) => Value::Scalar(combine(a, b)),
            (Value::Aggregate(name, own), Value::Aggregate(_, others)) if own.len() == others.len() => {
                Value::Aggregate(
                    name.clone(),
                    own.iter().zip(others).map(|(a, b)| a.zip(b, combine)).collect(),
                )
            }
            (Value::Pointer(..), _) if self == other => self.clone(),
            _ => panic!("{self:?} and {other:?} differ in shape"),
        }
    }

    pub fn map(&self, mut change: impl FnMut(Scalar) -> Scalar) -> Value {
        self.zip(self, &mut |scalar, _| change(scalar))
    }
}
