//! Fits arguments to a kernel's parameters, and fields to a struct.

use ptxvk_translator::description::Parameter;

use crate::file::{Field, Value};
use crate::job::{Job, Patch, PatchValue};
use crate::number::{Class, Element, Number};

pub fn encode_all(
    job: &Job,
    parameters: &[Parameter],
    arguments: &[Value],
) -> Result<Vec<Vec<Patch>>, String> {
    if parameters.len() != arguments.len() {
        let types: Vec<_> = parameters.iter().map(type_of).collect();
        return Err(format!(
            "the kernel takes {} arguments ({}), not {}",
            types.len(),
            types.join(", "),
            arguments.len()
        ));
    }
    let encode = |(index, (parameter, argument)): (usize, (&Parameter, _))| {
        let blame =
            |why| format!("argument {} (`{}`, {}): {why}", index + 1, parameter.name, type_of(parameter));
        encode(job, parameter, argument).map_err(blame)
    };
    parameters.iter().zip(arguments).enumerate().map(encode).collect()
}

/// A parameter's type, for messages.
pub fn type_of(parameter: &Parameter) -> String {
    if parameter.is_array { format!("{} bytes", parameter.size) } else { format!(".{}", parameter.ty) }
}

fn encode(job: &Job, parameter: &Parameter, argument: &Value) -> Result<Vec<Patch>, String> {
    let bytes = parameter.size as usize;
    let value = match argument {
        Value::Struct(given) => return encode_fields(job, &given.fields, parameter.size.into()),
        Value::List(_) => return Err("a list is not an argument; name a buffer".to_owned()),
        Value::Text(name) if let Some(map) = job.tensor_map(name) => {
            if bytes != map.bytes.len() {
                return Err(format!(
                    "the tensor map `{name}` has 128 bytes; to pass its address, put it in a buffer"
                ));
            }
            return Ok(map.patches(0));
        }
        Value::Text(text) => {
            // A texture's handle has 64 bits in any module.
            if is_float(parameter) || (bytes != pointer_bytes(job) && bytes != 8) {
                return Err(format!("`{text}` is an address, which has {} bits", job.code.address_bits()));
            }
            pointer(job, text, bytes)?
        }
        &Value::Number(number) => PatchValue::Bytes(encode_number(parameter, number)?),
    };
    Ok(vec![Patch { at: 0, value }])
}

/// A number's bytes in a parameter's type.
pub fn encode_number(parameter: &Parameter, number: Number) -> Result<Vec<u8>, String> {
    let is_untyped = parameter.ty.starts_with('b') && !parameter.ty.starts_with("bf");
    // Compilers do not keep the sign of a parameter's type, so either range will do.
    let class = match number {
        _ if is_float(parameter) => Class::Float,
        Number::Float(_) if is_untyped => Class::Float,
        Number::Float(_) => return Err(format!("{number} is a float, and the parameter is an integer")),
        Number::Integer(..0) => Class::Signed,
        Number::Integer(_) => Class::Unsigned,
    };
    let element = Element::new(class, parameter.size as usize);
    element.ok_or("a number does not suit it; give its fields")?.encode(number)
}

fn is_float(parameter: &Parameter) -> bool {
    matches!(&*parameter.ty, "f16" | "f32" | "f64")
}

pub fn encode_fields(job: &Job, fields: &[Field], size: u64) -> Result<Vec<Patch>, String> {
    let encode = |Field(field): &Field| {
        let others: Vec<_> = field.iter().filter(|(key, _)| *key != "at").collect();
        let (Some(&Value::Number(Number::Integer(at @ 0..))), &[(key, value)]) =
            (field.get("at"), &others[..])
        else {
            return Err("a field is `{ at = OFFSET, TYPE = VALUE }`".to_owned());
        };
        let single = |value| vec![Patch { at: at as u64, value }];
        let (patches, bytes) = match (key.as_str(), value) {
            ("ptr", Value::Text(text)) => {
                (single(pointer(job, text, pointer_bytes(job))?), pointer_bytes(job))
            }
            ("ptr", _) => return Err("`ptr` takes the name of a buffer".to_owned()),
            ("tensor_map", Value::Text(name)) if let Some(map) = job.tensor_map(name) => {
                (map.patches(at as u64), map.bytes.len())
            }
            ("tensor_map", _) => return Err("`tensor_map` takes the name of one in `tensor_maps`".to_owned()),
            (_, value) => {
                let element: Element = key.parse()?;
                let &Value::Number(number) = value else { return Err(format!("`{key}` takes a number")) };
                (single(PatchValue::Bytes(element.encode(number)?)), element.bytes)
            }
        };
        if at + bytes as i128 > size.into() {
            return Err(format!("the `{key}` field at {at} does not fit in {size} bytes"));
        }
        Ok(patches)
    };
    let patches: Vec<_> = fields.iter().map(encode).collect::<Result<_, String>>()?;
    Ok(patches.into_iter().flatten().collect())
}

fn pointer_bytes(job: &Job) -> usize {
    job.code.address_bits() as usize / 8
}

fn pointer(job: &Job, text: &str, bytes: usize) -> Result<PatchValue, String> {
    let (name, offset) = target(job, text)?;
    Ok(PatchValue::Pointer { name: name.to_owned(), offset, bytes })
}

/// Reads `x` or `x+16`.
pub fn target<'t>(job: &Job, text: &'t str) -> Result<(&'t str, u64), String> {
    let size_of = |name: &str| {
        let buffer = job.buffers.iter().find(|buffer| buffer.name == name).map(|buffer| buffer.bytes());
        buffer.or(job.textures.iter().any(|texture| texture.name == name).then_some(0))
    };
    let (name, offset) = text.rsplit_once('+').filter(|_| size_of(text).is_none()).unwrap_or((text, "0"));
    let name = if size_of(name).is_some() { name } else { name.trim() };
    let size = size_of(name).ok_or_else(|| format!("there is no buffer or texture `{name}`"))?;
    match offset.trim().parse() {
        Ok(Number::Integer(offset)) if (0..=size.into()).contains(&offset) => Ok((name, offset as u64)),
        _ => Err(format!("the offset in `{text}` must be a whole number from 0 to {size}")),
    }
}
