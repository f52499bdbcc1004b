//! A launch file, as it is written. This one model reads and writes them; `docs/launch-files.md` explains the keys.
#![allow(missing_docs)]

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use ptxvk_device::Shape;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, Deserializer, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Serialize};
use toml::Spanned;

use crate::number::{Element, Number, NumberVisitor};

/// The latest version of the format. A file that names none has the first.
pub const FORMAT: u32 = 1;

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct LaunchFile {
    #[serde(default)]
    pub format: u32,
    pub module: PathBuf,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub link: Vec<PathBuf>,
    pub stdout: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub accept: Vec<String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub buffers: BTreeMap<Name, MemorySpec>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub variables: BTreeMap<Name, MemorySpec>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub textures: BTreeMap<Name, TextureSpec>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub surfaces: BTreeMap<Name, TextureSpec>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub tensor_maps: BTreeMap<Name, TensorMapSpec>,
    #[serde(default)]
    pub launch: Vec<LaunchSpec>,
}

impl LaunchFile {
    /// One of the latest format, which does nothing yet.
    pub fn new(module: impl Into<PathBuf>) -> LaunchFile {
        LaunchFile {
            format: FORMAT,
            module: module.into(),
            link: Vec::new(),
            stdout: None,
            accept: Vec::new(),
            buffers: BTreeMap::new(),
            variables: BTreeMap::new(),
            textures: BTreeMap::new(),
            surfaces: BTreeMap::new(),
            tensor_maps: BTreeMap::new(),
            launch: Vec::new(),
        }
    }

    /// Its text. This fails if a path is not UTF-8.
    pub fn to_toml(&self) -> Result<String, String> {
        toml::to_string(self).map_err(|error| format!("cannot write a launch file: {error}"))
    }
}

/// A name, with its place in the file that it was read from.
#[derive(PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(transparent)]
pub struct Name(Spanned<String>);

impl Name {
    pub fn as_str(&self) -> &str {
        self.0.get_ref()
    }

    pub(crate) fn offset(&self) -> usize {
        self.0.span().start
    }
}

impl From<&str> for Name {
    fn from(name: &str) -> Name {
        Name(Spanned::new(0..0, name.to_owned()))
    }
}

#[derive(Default, Deserialize, Serialize)]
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

/// `at`, and one key that names a type, or is `ptr` or `tensor_map`.
#[derive(Deserialize, Serialize)]
#[serde(transparent)]
pub struct Field(pub(crate) BTreeMap<String, Value>);

impl Field {
    pub fn number(at: u64, element: Element, number: Number) -> Field {
        Field::new(at, element.to_string(), Value::Number(number))
    }

    /// `target` is a buffer's name, perhaps with an offset: `x` or `x+16`.
    pub fn pointer(at: u64, target: String) -> Field {
        Field::new(at, "ptr".to_owned(), Value::Text(target))
    }

    pub fn tensor_map(at: u64, name: String) -> Field {
        Field::new(at, "tensor_map".to_owned(), Value::Text(name))
    }

    fn new(at: u64, key: String, value: Value) -> Field {
        Field([("at".to_owned(), Value::Number(Number::Integer(at.into()))), (key, value)].into())
    }
}

#[derive(Default, Deserialize, Serialize)]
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
    pub border: Option<[Number; 4]>,
    #[serde(default)]
    pub srgb: bool,
    #[serde(default)]
    pub seamless: bool,
}

#[derive(Clone, Copy, Deserialize, Serialize)]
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
    #[serde(rename = "cube")]
    Cube,
    #[serde(rename = "acube")]
    Cubes,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Filter {
    #[default]
    Nearest,
    Linear,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Address {
    #[default]
    Clamp,
    Wrap,
    Mirror,
    Border,
}

#[derive(Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Read {
    #[default]
    Element,
    Normalized,
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct TensorMapSpec {
    pub buffer: String,
    #[serde(rename = "type")]
    pub element: Option<String>,
    pub shape: Option<Vec<u64>>,
    pub strides: Option<Vec<u64>>,
    #[serde(rename = "box")]
    pub box_shape: Vec<u32>,
    pub element_strides: Option<Vec<u32>>,
    pub swizzle: Option<u32>,
    pub atomicity: Option<u32>,
    #[serde(default)]
    pub fill: Fill,
}

#[derive(Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Fill {
    #[default]
    Zero,
    Nan,
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct LaunchSpec {
    pub kernel: Name,
    pub grid: Vec<u32>,
    pub block: Vec<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster: Option<Vec<u32>>,
    #[serde(default)]
    pub shared: u32,
    #[serde(default)]
    pub args: Vec<Value>,
}

impl LaunchSpec {
    pub fn new(kernel: &str, shape: Shape, args: Vec<Value>) -> LaunchSpec {
        let Shape { grid, block, shared_bytes, cluster, .. } = shape;
        LaunchSpec {
            kernel: kernel.into(),
            grid: grid.into(),
            block: block.into(),
            cluster: cluster.map(Vec::from),
            shared: shared_bytes,
            args,
        }
    }
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Struct {
    pub fields: Vec<Field>,
}

/// What stands where several forms may. Reading it as an untagged enum would lose the error within a form.
#[derive(Serialize)]
#[serde(untagged)]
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
