//! Rust's operators, casts and methods on numbers, as instructions or as constants.
//!
//! Every float instruction names its rounding, so none is ever contracted.

use crate::code::Code;
use crate::value::{Operand, Scalar, Type, Value};

impl Code {
    /// `op` is PTX's name for the operation, or for the comparison.
    pub fn binary(&mut self, op: &str, a: Scalar, b: Scalar) -> Scalar {
        let is_shift = matches!(op, "shl" | "shr");
        let (a, b) = if is_shift { (a, b) } else { Scalar::unify(a, b) };
        if let Some(constant) = fold(op, a, b) {
            return constant;
        }
        let a = a.with_default_type();
        let ty = a.ty;
        match op {
            "ne" if ty.is_float() => self.compute(format!("setp.neu.{}", ty.name()), Type::Bool, &[a, b]),
            "eq" if ty == Type::Bool => {
                let differ = self.binary("xor", a, b);
                self.not(differ)
            }
            "eq" | "ne" | "lt" | "le" | "gt" | "ge" => {
                self.compute(format!("setp.{op}.{}", ty.name()), Type::Bool, &[a, b])
            }
            "div" if a.as_float() == Some(1.0) => self.typed("rcp.rn", &[b]),
            "add" | "sub" | "mul" | "div" if ty.is_float() => self.typed(&format!("{op}.rn"), &[a, b]),
            "mul" => self.typed("mul.lo", &[a, b]),
            "and" | "or" | "xor" | "shl" => self.compute(format!("{op}.{}", ty.untyped()), ty, &[a, b]),
            _ => self.typed(op, &[a, b]),
        }
    }

    /// An instruction whose type, and whose result's, is that of its first source.
    fn typed(&mut self, opcode: &str, sources: &[Scalar]) -> Scalar {
        let ty = sources[0].ty;
        self.compute(format!("{opcode}.{}", ty.name()), ty, sources)
    }

    pub fn negate(&mut self, x: Scalar) -> Scalar {
        match x.operand {
            Operand::Integer(number) => Scalar::integer(x.ty, -number),
            Operand::Float(bits) => Scalar::float(x.ty, -f64::from_bits(bits)),
            Operand::Register(_) | Operand::Named(_) => self.typed("neg", &[x]),
        }
    }

    pub fn not(&mut self, x: Scalar) -> Scalar {
        match x.as_integer() {
            Some(truth) if x.ty == Type::Bool => Scalar::integer(x.ty, 1 - truth),
            Some(number) => Scalar::integer(x.ty, !number),
            None => self.compute(format!("not.{}", x.ty.untyped()), x.ty, &[x]),
        }
    }

    pub fn select(&mut self, condition: Scalar, a: Scalar, b: Scalar) -> Scalar {
        let (a, b) = Scalar::unify(a, b);
        assert!(a == b || a.ty != Type::Bool, "conditions must be combined by `&&` and `||`");
        if a == b { a } else { self.typed("selp", &[a, b, condition]) }
    }

    /// Unlike Rust's, that of a NaN to an integer need not give zero.
    pub fn cast(&mut self, x: Scalar, to: Type) -> Scalar {
        if let Some(number) = x.as_integer() {
            return Scalar::integer(to, number);
        }
        if x.ty == Type::Bool {
            return self.select(x, Scalar::integer(to, 1), Scalar::integer(to, 0));
        }
        let rounding = match (x.ty.is_float(), to.is_float()) {
            (true, false) => ".rzi",
            (false, true) => ".rn",
            (true, true) => return x.with_type(to),
            (false, false) if x.ty.bits() == to.bits() => return Scalar { ty: to, ..x },
            (false, false) => "",
        };
        match x.as_float() {
            Some(number) => Scalar::integer(to, number as i128),
            None => self.compute(format!("cvt{rounding}.{}.{}", to.name(), x.ty.name()), to, &[x]),
        }
    }

    pub fn method(&mut self, name: &str, operands: &[Scalar]) -> Value {
        Value::Scalar(match (name, operands) {
            ("abs", &[x]) => self.typed("abs", &[x]),
            ("sqrt", &[x]) => self.typed("sqrt.rn", &[x]),
            ("mul_add", &[_, _, _]) => self.typed("fma.rn", operands),
            ("copysign", &[size, sign]) => self.typed("copysign", &[sign, size]),
            ("floor", &[x]) => self.typed(&format!("cvt.rmi.{}", x.ty.name()), &[x]),
            ("trunc", &[x]) => self.typed(&format!("cvt.rzi.{}", x.ty.name()), &[x]),
            ("round_ties_even", &[x]) => self.typed(&format!("cvt.rni.{}", x.ty.name()), &[x]),
            ("is_nan", &[x]) => self.binary("ne", x, x),
            ("to_bits", &[x]) => bits_of(x),
            ("min" | "max", &[a, b]) => self.binary(name, a, b),
            ("clamp", &[x, least, most]) => self.clamp(x, least, most),
            ("wrapping_add", &[a, b]) => self.binary("add", a, b),
            ("wrapping_sub", &[a, b]) => self.binary("sub", a, b),
            ("leading_zeros", &[x]) => self.compute(format!("clz.{}", x.ty.untyped()), Type::U32, &[x]),
            ("carrying_mul", &[a, b, carry]) => return self.carrying_multiply(a, b, carry),
            _ => panic!("the method `{name}` is outside the subset"),
        })
    }

    /// A NaN stays one.
    fn clamp(&mut self, x: Scalar, least: Scalar, most: Scalar) -> Scalar {
        if !x.ty.is_float() {
            let raised = self.binary("max", x, least);
            return self.binary("min", raised, most);
        }
        let is_below = self.binary("lt", x, least);
        let is_above = self.binary("gt", x, most);
        let raised = self.select(is_below, least, x);
        self.select(is_above, most, raised)
    }

    fn carrying_multiply(&mut self, a: Scalar, b: Scalar, carry: Scalar) -> Value {
        let product = self.binary("mul", a, b);
        let low = self.binary("add", product, carry);
        let has_wrapped = self.binary("lt", low, product);
        let extra = self.select(has_wrapped, Scalar::integer(a.ty, 1), Scalar::integer(a.ty, 0));
        let high = self.typed("mad.hi", &[a, b, extra]);
        Value::Aggregate(None, vec![Value::Scalar(low), Value::Scalar(high)])
    }
}

/// Registers hold bits, so only the type changes.
fn bits_of(x: Scalar) -> Scalar {
    let ty = if x.ty == Type::F32 { Type::U32 } else { Type::U64 };
    match x.as_float() {
        Some(number) if ty == Type::U32 => Scalar::integer(ty, (number as f32).to_bits().into()),
        Some(number) => Scalar::integer(ty, number.to_bits().into()),
        None => Scalar { ty, ..x },
    }
}

pub fn from_bits(ty: Type, bits: Scalar) -> Scalar {
    match bits.as_integer() {
        Some(number) if ty == Type::F32 => Scalar::float(ty, f32::from_bits(number as u32).into()),
        Some(number) => Scalar::float(ty, f64::from_bits(number as u64)),
        None => Scalar { ty, ..bits },
    }
}

/// The result, if it is known.
fn fold(op: &str, a: Scalar, b: Scalar) -> Option<Scalar> {
    if let (Some(x), Some(y)) = (a.as_float(), b.as_float()) {
        // An f64 is wide enough that rounding twice gives an f32 the same as rounding once.
        let number = match op {
            "add" => x + y,
            "sub" => x - y,
            "mul" => x * y,
            "div" => x / y,
            _ => return compare(op, x, y),
        };
        return Some(Scalar::float(a.ty, number));
    }
    let (x, y) = (a.as_integer()?, b.as_integer()?);
    let number = match op {
        "add" => x + y,
        "sub" => x - y,
        "mul" => x * y,
        "div" => x / y,
        "and" => x & y,
        "or" => x | y,
        "shl" => x << y,
        "shr" => x >> y,
        _ => return compare(op, x, y),
    };
    Some(Scalar::integer(a.ty, number))
}

fn compare<T: PartialOrd>(op: &str, x: T, y: T) -> Option<Scalar> {
    let holds = match op {
        "eq" => x == y,
        "ne" => x != y,
        "lt" => x < y,
        "le" => x <= y,
        "gt" => x > y,
        "ge" => x >= y,
        _ => return None,
    };
    Some(Scalar::integer(Type::Bool, holds.into()))
}
