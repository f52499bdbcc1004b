//! A launch file, as it is written.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use serde::Deserialize;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, Deserializer, MapAccess, SeqAccess, Visitor};
use toml::Spanned;

use crate::number::{Element, Number, NumberVisitor};

/// The latest version of the format. A file that names none has the first.
pub const FORMAT: u32 = 1;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LaunchFile {
    #[serde(default)]
    pub format: u32,
    pub module: PathBuf,
    #[serde(default)]
    pub link: Vec<PathBuf>,
    pub stdout: Option<String>,
    #[serde(default)]
    pub buffers: BTreeMap<Spanned<String>, MemorySpec>,
    #[serde(default)]
    pub variables: BTreeMap<Spanned<String>, MemorySpec>,
    #[serde(default)]
    pub textures: BTreeMap<Spanned<String>, TextureSpec>,
    #[serde(default)]
    pub surfaces: BTreeMap<Spanned<String>, TextureSpec>,
    #[serde(default)]
    pub launch: Vec<LaunchSpec>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MemorySpec {
    pub file: Option<PathBuf>,
    #[serde(rename = "type")]
    pub element: Option<Element>,
    pub count: Option<u64>,
    pub shape: Option<Vec<u64>>,
    pub fill: Option<Number>,
    pub values: Option<Vec<Number>>,
    pub fields: Option<Vec<Field>>,
    pub expect: Option<Value>,
    pub atol: Option<f64>,
    pub rtol: Option<f64>,
    pub ulp: Option<u64>,
}

/// `at`, and one key that names a type or is `ptr`.
pub type Field = BTreeMap<String, Value>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TextureSpec {
    pub file: Option<PathBuf>,
    pub buffer: Option<String>,
    pub shape: Option<Vec<u64>>,
    pub geometry: Option<Geometry>,
    #[serde(default)]
    pub filter: Filter,
    #[serde(default)]
    pub address: Address,
    #[serde(default)]
    pub normalized_coords: bool,
    #[serde(default)]
    pub read: Read,
}

#[derive(Clone, Copy, Deserialize)]
pub enum Geometry {
    #[serde(rename = "1d")]
    Line,
    #[serde(rename = "2d")]
    Plane,
    #[serde(rename = "3d")]
    Volume,
    #[serde(rename = "a1d")]
    Lines,
    #[serde(rename = "a2d")]
    Planes,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Filter {
    #[default]
    Nearest,
    Linear,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Address {
    #[default]
    Clamp,
    Wrap,
    Mirror,
    Border,
}

#[derive(Default, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Read {
    #[default]
    Element,
    Normalized,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LaunchSpec {
    pub kernel: Spanned<String>,
    pub grid: Vec<u32>,
    pub block: Vec<u32>,
    #[serde(default)]
    pub shared: u32,
    #[serde(default)]
    pub args: Vec<Value>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Struct {
    pub fields: Vec<Field>,
}

/// What stands where several forms may. serde's untagged enums would lose the error within a form.
pub enum Value {
    Number(Number),
    Text(String),
    List(Vec<Number>),
    Struct(Struct),
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Value, D::Error> {
        deserializer.deserialize_any(ValueVisitor)
    }
}

struct ValueVisitor;

impl<'de> Visitor<'de> for ValueVisitor {
    type Value = Value;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a number, a string, a list of numbers or `{ fields = [...] }`")
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<Value, E> {
        NumberVisitor.visit_i64(value).map(Value::Number)
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<Value, E> {
        NumberVisitor.visit_u64(value).map(Value::Number)
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<Value, E> {
        NumberVisitor.visit_f64(value).map(Value::Number)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Value, E> {
        Ok(Value::Text(text.to_owned()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Value, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(items)).map(Value::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<Value, A::Error> {
        Struct::deserialize(MapAccessDeserializer::new(entries)).map(Value::Struct)
    }
}
