//! Reads `instructions.txt`, whose heading gives its syntax.

use crate::value::Type;
use crate::{Definition, Parameter};

const TABLE: &str = include_str!("../src/instructions.txt");
const SCRATCH: &str = ".reg .pred %p; .reg .b16 %h; .reg .b32 %r; .reg .b64 %w;";

/// CUDA's name for each, and PTX's.
const ROUNDINGS: [(&str, &str); 4] = [("rn", "rn"), ("rz", "rz"), ("rd", "rm"), ("ru", "rp")];

pub fn definitions() -> Vec<Definition> {
    let mut definitions = Vec::new();
    for line in TABLE.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let roundings = if line.contains("ROUND") { &ROUNDINGS[..] } else { &ROUNDINGS[..1] };
        for (in_name, in_ptx) in roundings {
            let line = line.replacen("ROUND", in_name, 1).replace("ROUND", in_ptx);
            definitions.push(definition(&line).unwrap_or_else(|| panic!("cannot read `{line}`")));
        }
    }
    definitions
}

fn definition(line: &str) -> Option<Definition> {
    let (name, rest) = line.split_once('(')?;
    let (parameters, rest) = rest.split_once(')')?;
    let (result, instructions) = rest.split_once(':')?;
    Some(Definition {
        name: name.to_owned(),
        parameters: parameters.split(", ").map(parameter).collect::<Option<_>>()?,
        result: if result.is_empty() { None } else { Some(Type::named(result.trim())?) },
        body: format!("{SCRATCH}\n{instructions};\n"),
    })
}

fn parameter(text: &str) -> Option<Parameter> {
    match text.strip_prefix('*') {
        Some("") => Some(Parameter::Ignored),
        Some(pointee) => Type::named(pointee).map(Parameter::Output),
        None => Type::named(text).map(Parameter::Value),
    }
}
