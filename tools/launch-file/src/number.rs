//! Numbers as users write them, and the element types that they are stored in.

use std::fmt::{self, Display};
use std::str::FromStr;

use half::f16;
use serde::de::{self, Deserializer, Visitor};
use serde::{Deserialize, Serialize, Serializer, ser};

/// A number of any type.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub enum Number {
    Integer(i128),
    Float(f64),
}

impl Number {
    /// Rounded, if need be.
    pub fn to_f64(self) -> f64 {
        match self {
            Number::Integer(value) => value as f64,
            Number::Float(value) => value,
        }
    }
}

impl Display for Number {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Number::Integer(value) => write!(out, "{value}"),
            Number::Float(value) => write!(out, "{value:?}"),
        }
    }
}

impl FromStr for Number {
    type Err = std::num::ParseFloatError;

    fn from_str(text: &str) -> Result<Number, Self::Err> {
        let integer =
            text.strip_prefix("0x").map_or_else(|| text.parse(), |hex| i128::from_str_radix(hex, 16));
        integer.map(Number::Integer).or_else(|_| text.parse().map(Number::Float))
    }
}

pub(crate) struct NumberVisitor;

impl Visitor<'_> for NumberVisitor {
    type Value = Number;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a number")
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<Number, E> {
        Ok(Number::Integer(value.into()))
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<Number, E> {
        Ok(Number::Integer(value.into()))
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<Number, E> {
        Ok(Number::Float(value))
    }
}

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Number, D::Error> {
        deserializer.deserialize_any(NumberVisitor)
    }
}

impl Serialize for Number {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match *self {
            Number::Integer(value) => match (i64::try_from(value), u64::try_from(value)) {
                (Ok(signed), _) => serializer.serialize_i64(signed),
                (_, Ok(unsigned)) => serializer.serialize_u64(unsigned),
                _ => Err(ser::Error::custom(format_args!("{value} has more than 64 bits"))),
            },
            Number::Float(value) => serializer.serialize_f64(value),
        }
    }
}

/// How an element's bits are read.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Class {
    Unsigned,
    Signed,
    Float,
}

/// An element type, such as `u8` or `f32`.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
pub struct Element {
    /// How its bits are read.
    pub class: Class,
    /// Its size.
    pub bytes: usize,
}

impl Element {
    /// `u8`
    pub const BYTE: Element = Element { class: Class::Unsigned, bytes: 1 };
    /// `u32`
    pub const WORD: Element = Element { class: Class::Unsigned, bytes: 4 };

    /// None if there is no such type.
    pub fn new(class: Class, bytes: usize) -> Option<Element> {
        (matches!(bytes, 2 | 4 | 8) || (bytes == 1 && class != Class::Float))
            .then_some(Element { class, bytes })
    }

    /// The element that holds a PTX type; what has no element of its own travels as unsigned bits.
    pub fn of_ptx(ty: &str) -> Option<Element> {
        let bits = |name: &str| name.trim_start_matches(char::is_alphabetic).parse::<usize>().ok();
        ty.parse().ok().or_else(|| Element::new(Class::Unsigned, bits(ty)? / 8))
    }

    /// The number's bytes. Floats are rounded, but not to infinity.
    pub fn encode(self, number: Number) -> Result<Vec<u8>, String> {
        let width = 8 * self.bytes as u32;
        let bits = match (self.class, number) {
            (Class::Float, _) => {
                let bits = match (self.bytes, number) {
                    (2, _) => round_to_half(number.to_f64()).to_bits().into(),
                    (4, Number::Integer(value)) => (value as f32).to_bits().into(),
                    (4, Number::Float(value)) => (value as f32).to_bits().into(),
                    _ => number.to_f64().to_bits(),
                };
                (self.decode(bits).to_f64().is_finite() == number.to_f64().is_finite()).then_some(bits)
            }
            (_, Number::Float(_)) => return Err(format!("{number} is a float, and the type is {self}")),
            (Class::Unsigned, Number::Integer(value)) => (value >> width == 0).then_some(value as u64),
            (Class::Signed, Number::Integer(value)) => {
                matches!(value >> (width - 1), 0 | -1).then_some(value as u64)
            }
        };
        Ok(bits.ok_or_else(|| format!("{number} does not fit in {self}"))?.to_le_bytes()[..self.bytes]
            .to_vec())
    }

    /// The number that these bits stand for.
    pub fn decode(self, bits: u64) -> Number {
        let spare = 64 - 8 * self.bytes;
        match (self.class, self.bytes) {
            (Class::Unsigned, _) => Number::Integer(bits.into()),
            (Class::Signed, _) => Number::Integer(((bits << spare) as i64 >> spare).into()),
            (Class::Float, 2) => Number::Float(f16::from_bits(bits as u16).to_f64()),
            (Class::Float, 4) => Number::Float(f32::from_bits(bits as u32).into()),
            (Class::Float, _) => Number::Float(f64::from_bits(bits)),
        }
    }

    /// An element with no more digits than tell it from its neighbours.
    pub fn show(self, bits: u64) -> String {
        match self.decode(bits) {
            Number::Float(value) if self.bytes < 8 => format!("{:?}", value as f32),
            number => number.to_string(),
        }
    }
}

/// `half` rounds twice from f64. Rounding to odd on the way through f32 makes that harmless.
fn round_to_half(value: f64) -> f16 {
    let nearest = value as f32;
    if f64::from(nearest) == value || !nearest.is_finite() {
        return f16::from_f32(nearest);
    }
    let toward_zero = nearest.to_bits() - u32::from(f64::from(nearest).abs() > value.abs());
    f16::from_f32(f32::from_bits(toward_zero | 1))
}

impl Display for Element {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let letter = match self.class {
            Class::Unsigned => 'u',
            Class::Signed => 's',
            Class::Float => 'f',
        };
        write!(out, "{letter}{}", 8 * self.bytes)
    }
}

impl FromStr for Element {
    type Err = String;

    fn from_str(name: &str) -> Result<Element, String> {
        let mut all = [Class::Unsigned, Class::Signed, Class::Float]
            .into_iter()
            .flat_map(|class| [1, 2, 4, 8].map(|bytes| Element::new(class, bytes)))
            .flatten();
        all.find(|element| element.to_string() == name).ok_or_else(|| {
            format!("unknown type `{name}`; the types are u8 s8 u16 s16 u32 s32 u64 s64 f16 f32 f64")
        })
    }
}

impl From<Element> for String {
    fn from(element: Element) -> String {
        element.to_string()
    }
}

impl TryFrom<String> for Element {
    type Error = String;

    fn try_from(name: String) -> Result<Element, String> {
        name.parse()
    }
}
