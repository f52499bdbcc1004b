//! Compiles the library's Rust to PTX, and lists its functions for `lib.rs` and `host.rs`.
//!
//! The compiler is a partial evaluator. It inlines every call, unrolls every `for`, and takes structs, tuples and tables
//! apart, so that what is left is scalar instructions, `if` and `while`. It relies on rustc to check the source, and
//! fails the build on whatever lies outside this subset:
//!
//! - Items are functions, constants, structs with named fields, `impl`s and type aliases, all in one namespace.
//! - There is no `return`, `break`, `match`, closure, generic or recursion.
//! - Every float is the module's `Float`. An integer literal that meets no type is an `i32`.
//! - `&&` and `||` evaluate both sides.
//! - The methods of numbers are those of `scalars.rs`.

mod code;
mod control;
mod expressions;
mod instructions;
mod items;
mod scalars;
mod value;

use std::path::Path;
use std::{env, fs};

use expressions::Compiler;
use items::{Export, Items};
use value::Type;

/// How something is passed, as in `lib.rs`.
#[derive(Clone, Copy)]
enum Parameter {
    Value(Type),
    Output(Type),
    Array(Type),
    Ignored,
}

/// A function whose parameters are the registers `%a` to `%d`, and whose result is `%y`.
struct Definition {
    name: String,
    parameters: Vec<Parameter>,
    result: Option<Type>,
    body: String,
}

const PARAMETERS: [&str; 4] = ["%a", "%b", "%c", "%d"];

fn main() {
    println!("cargo::rerun-if-changed=src");
    let mut definitions = instructions::definitions();
    let mut on_host = String::new();
    for (module, suffix) in [("single", "f"), ("double", "")] {
        let items = Items::read(module, suffix);
        for export in &items.exports {
            let definition = Compiler::compile(&items, export);
            on_host += &host_entry(module, export, &definition);
            definitions.push(definition);
        }
    }
    definitions.sort_by(|a, b| a.name.cmp(&b.name));
    assert!(definitions.is_sorted_by(|a, b| a.name < b.name), "a function is defined twice");
    let functions: String = definitions.iter().map(Definition::entry).collect();

    let folder = env::var_os("OUT_DIR").expect("cargo sets OUT_DIR");
    for (file, entries) in [("functions.rs", functions), ("host.rs", on_host)] {
        fs::write(Path::new(&folder).join(file), format!("&[\n{entries}]")).expect("OUT_DIR is writable");
    }
}

impl Definition {
    /// A `Function` of `lib.rs`.
    fn entry(&self) -> String {
        let spell = |ty: Type| format!("Type::{}{}", if ty.is_float() { 'F' } else { 'I' }, ty.bits());
        let parameters = self.parameters.iter().map(|parameter| match *parameter {
            Parameter::Value(ty) => format!("Parameter::Value({})", spell(ty)),
            Parameter::Output(ty) => format!("Parameter::Output({})", spell(ty)),
            Parameter::Array(ty) => format!("Parameter::Array({})", spell(ty)),
            Parameter::Ignored => "Parameter::Ignored".to_owned(),
        });
        let parameters = parameters.collect::<Vec<_>>().join(", ");
        let result = self.result.map_or("None".to_owned(), |ty| format!("Some({})", spell(ty)));
        let name = &self.name;
        let ptx = self.ptx();
        format!(
            "Function {{ name: {name:?}, parameters: &[{parameters}], result: {result}, ptx: {ptx:?} }},\n"
        )
    }

    fn ptx(&self) -> String {
        let declare = |(parameter, register): (&Parameter, &str)| match parameter {
            Parameter::Value(ty) => format!(".reg .b{} {register}", ty.bits()),
            Parameter::Output(_) | Parameter::Array(_) | Parameter::Ignored => {
                format!(".reg .bPOINTER {register}")
            }
        };
        let parameters: Vec<_> = self.parameters.iter().zip(PARAMETERS).map(declare).collect();
        let result = self.result.map(|ty| format!("(.reg .b{} %y) ", ty.bits())).unwrap_or_default();
        format!(".func {result}__nv_{}({}) {{\n{}}}\n", self.name, parameters.join(", "), self.body)
    }
}

/// A name and a `Compiled` of `host.rs`.
fn host_entry(module: &str, export: &Export, definition: &Definition) -> String {
    let mut outputs = String::new();
    let mut arguments = Vec::new();
    let mut results = Vec::from_iter(definition.result.map(|_| "result.to_word()".to_owned()));
    for (index, parameter) in definition.parameters.iter().enumerate() {
        arguments.push(match parameter {
            Parameter::Value(_) => format!("Word::from_word(words[{index}])"),
            Parameter::Array(_) => format!("&words.map(Word::from_word)[{index}..]"),
            Parameter::Output(_) => {
                outputs += &format!("let mut output{index} = Default::default(); ");
                results.push(format!("output{index}.to_word()"));
                format!("&mut output{index}")
            }
            Parameter::Ignored => unreachable!("no Rust function ignores a pointer"),
        });
    }
    results.resize(2, "0".to_owned());
    let binding = if definition.result.is_some() { "let result = " } else { "" };
    let call = format!("{module}::{}({})", export.function, arguments.join(", "));
    format!("({:?}, |words| {{ {outputs}{binding}{call}; [{}] }}),\n", export.name, results.join(", "))
}
