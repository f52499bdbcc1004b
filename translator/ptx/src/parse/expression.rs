//! Literals and constant expressions, which follow C on 64-bit integers and doubles.

use super::cursor::Cursor;
use crate::diagnostic::{Problem, Result, Span};
use crate::lexer::Kind;
use crate::{Keyword, Type};

#[derive(Clone, Copy)]
pub enum Literal {
    Integer {
        bits: u64,
        unsigned: bool,
    },
    /// `0f…`, kept as bits so that a NaN keeps its payload.
    Single(u32),
    Double(f64),
}

impl Literal {
    pub fn signed(value: i64) -> Literal {
        Literal::Integer { bits: value as u64, unsigned: false }
    }

    /// The literal as an operand of type `ty`.
    pub fn bits(self, ty: Type, span: Span) -> Result<u64> {
        let single = |value: f32| u64::from(value.to_bits());
        Ok(match (self, ty) {
            (Literal::Integer { bits, .. }, Type::Pred) => u64::from(bits != 0),
            (Literal::Integer { bits, unsigned: true }, Type::F32) => single(bits as f32),
            (Literal::Integer { bits, unsigned: false }, Type::F32) => single(bits as i64 as f32),
            (Literal::Integer { .. } | Literal::Single(_), Type::F64) => self.double().to_bits(),
            (Literal::Integer { bits, .. }, _) if ty.bits() <= 64 => bits & (u64::MAX >> (64 - ty.bits())),
            (Literal::Single(bits), Type::F32 | Type::B32 | Type::U32 | Type::S32) => u64::from(bits),
            (Literal::Double(value), Type::F32 | Type::B32) => single(value as f32),
            (Literal::Double(value), Type::F64 | Type::B64 | Type::U64 | Type::S64) => value.to_bits(),
            _ => {
                return Err(Problem::invalid(
                    span,
                    format!("this literal cannot have type `.{}`", ty.name()),
                ));
            }
        })
    }

    fn double(self) -> f64 {
        match self {
            Literal::Integer { bits, unsigned: true } => bits as f64,
            Literal::Integer { bits, unsigned: false } => bits as i64 as f64,
            Literal::Single(bits) => f64::from(f32::from_bits(bits)),
            Literal::Double(value) => value,
        }
    }

    fn parse(text: &str) -> Option<Literal> {
        let lower = text.to_ascii_lowercase();
        let digits = lower.strip_suffix('u').unwrap_or(&lower);
        let integer = |digits, radix| {
            let bits = u64::from_str_radix(digits, radix).ok()?;
            Some(Literal::Integer { bits, unsigned: lower.ends_with('u') || bits > i64::MAX as u64 })
        };
        match digits.split_at_checked(2).unwrap_or((digits, "")) {
            ("0f", hex) if hex.len() == 8 => u32::from_str_radix(hex, 16).ok().map(Literal::Single),
            ("0d", hex) if hex.len() == 16 => {
                u64::from_str_radix(hex, 16).ok().map(|bits| Literal::Double(f64::from_bits(bits)))
            }
            ("0x", hex) => integer(hex, 16),
            ("0b", binary) => integer(binary, 2),
            _ if digits.contains(['.', 'e']) => lower.parse().ok().map(Literal::Double),
            _ => integer(digits, if digits.starts_with('0') { 8 } else { 10 }),
        }
    }
}

/// Binary operators, loosest first.
const PRECEDENCE: [&[&str]; 10] = [
    &["||"],
    &["&&"],
    &["|"],
    &["^"],
    &["&"],
    &["==", "!="],
    &["<", ">", "<=", ">="],
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/", "%"],
];

impl Cursor<'_> {
    pub fn expression(&mut self) -> Result<Literal> {
        self.conditional(0)
    }

    pub fn integer(&mut self) -> Result<i64> {
        let start = self.span();
        match self.expression()? {
            Literal::Integer { bits, .. } => Ok(bits as i64),
            _ => Err(Problem::invalid(self.since(start), "expected an integer")),
        }
    }

    /// A plain number, where an operator that follows is not part of it.
    pub fn count(&mut self) -> Result<u64> {
        match Literal::parse(self.peek()) {
            Some(Literal::Integer { bits, .. }) => {
                self.advance();
                Ok(bits)
            }
            _ => Err(self.unexpected("a whole number")),
        }
    }

    /// The `<5>` that may follow a name.
    pub fn family_size(&mut self) -> Result<u64> {
        self.expect("<")?;
        let count = self.count()?;
        self.expect(">").map(|()| count)
    }

    /// The `+ 4` or `- 4` that may follow a name.
    pub fn offset(&mut self) -> Result<i64> {
        if matches!(self.peek(), "+" | "-") { self.integer() } else { Ok(0) }
    }

    fn conditional(&mut self, depth: usize) -> Result<Literal> {
        let condition = self.binary(0, depth)?;
        if !self.eat("?") {
            return Ok(condition);
        }
        let when_true = self.conditional(depth + 1)?;
        self.expect(":")?;
        let when_false = self.conditional(depth + 1)?;
        let (chosen, other) =
            if condition.double() != 0.0 { (when_true, when_false) } else { (when_false, when_true) };
        Ok(match (chosen, other) {
            (Literal::Integer { bits, .. }, Literal::Integer { unsigned: true, .. }) => {
                Literal::Integer { bits, unsigned: true }
            }
            _ => chosen,
        })
    }

    fn binary(&mut self, loosest: usize, depth: usize) -> Result<Literal> {
        let mut left = self.unary(depth)?;
        while let Some(level) = PRECEDENCE.iter().position(|level| level.contains(&self.peek()))
            && level >= loosest
        {
            let span = self.span();
            let operator = self.advance();
            let right = self.binary(level + 1, depth + 1)?;
            left = apply(operator, left, right).ok_or_else(|| {
                Problem::invalid(span, format!("`{operator}` has no value for these operands"))
            })?;
        }
        Ok(left)
    }

    fn unary(&mut self, depth: usize) -> Result<Literal> {
        self.check_depth(depth)?;
        let span = self.span();
        if self.kind() == Kind::Number {
            let text = self.advance();
            return Literal::parse(text)
                .ok_or_else(|| Problem::invalid(span, format!("`{text}` is not a number")));
        }
        if self.eat("WARP_SZ") {
            return Ok(Literal::signed(32));
        }
        let operator = match (self.peek(), self.text_ahead(1)) {
            ("+" | "-" | "!" | "~", _) => self.advance(),
            ("(", cast @ (".s64" | ".u64")) => {
                self.position += 2;
                self.expect(")")?;
                cast
            }
            ("(", _) => {
                self.advance();
                let inner = self.conditional(depth + 1)?;
                return self.expect(")").map(|()| inner);
            }
            _ => return Err(self.unexpected("a value")),
        };
        Ok(match (operator, self.unary(depth + 1)?) {
            ("+", operand) => operand,
            ("-", Literal::Single(bits)) => Literal::Single(bits ^ 1 << 31),
            ("-", Literal::Double(value)) => Literal::Double(-value),
            ("-", Literal::Integer { bits, unsigned }) => {
                Literal::Integer { bits: bits.wrapping_neg(), unsigned }
            }
            ("!", Literal::Integer { bits, .. }) => Literal::signed(i64::from(bits == 0)),
            ("~", Literal::Integer { bits, .. }) => Literal::Integer { bits: !bits, unsigned: true },
            (_, Literal::Integer { bits, .. }) => Literal::Integer { bits, unsigned: operator == ".u64" },
            _ => return Err(Problem::invalid(span, format!("`{operator}` needs an integer"))),
        })
    }
}

fn apply(operator: &str, left: Literal, right: Literal) -> Option<Literal> {
    let (Literal::Integer { bits: a, unsigned: left_unsigned }, Literal::Integer { bits: b, unsigned }) =
        (left, right)
    else {
        let (a, b) = (left.double(), right.double());
        return Some(Literal::Double(match operator {
            "+" => a + b,
            "-" => a - b,
            "*" => a * b,
            "/" => a / b,
            _ => return compare(operator, a, b),
        }));
    };
    let unsigned = match operator {
        "<<" | ">>" => left_unsigned,
        "%" => true,
        _ => left_unsigned || unsigned,
    };
    let value = |bits: u64| if unsigned { i128::from(bits) } else { i128::from(bits as i64) };
    let bits = match operator {
        "+" => a.wrapping_add(b),
        "-" => a.wrapping_sub(b),
        "*" => a.wrapping_mul(b),
        "/" => value(a).checked_div(value(b))? as u64,
        "%" => a.checked_rem(b)?,
        "<<" => (value(a) << b.min(64)) as u64,
        ">>" => (value(a) >> b.min(64)) as u64,
        "&" => a & b,
        "|" => a | b,
        "^" => a ^ b,
        "&&" => return Some(Literal::signed(i64::from(a != 0 && b != 0))),
        "||" => return Some(Literal::signed(i64::from(a != 0 || b != 0))),
        _ => return compare(operator, value(a), value(b)),
    };
    Some(Literal::Integer { bits, unsigned })
}

fn compare<T: PartialOrd>(operator: &str, a: T, b: T) -> Option<Literal> {
    Some(Literal::signed(i64::from(match operator {
        "==" => a == b,
        "!=" => a != b,
        "<" => a < b,
        ">" => a > b,
        "<=" => a <= b,
        ">=" => a >= b,
        _ => return None,
    })))
}
