//! Defines from the math library what a module calls and does not define.
//!
//! A definition takes the place of its declaration, and brings no other function and no variable. So linking changes
//! no address, and all that reads a module sees ordinary functions.

use std::collections::BTreeSet;

use super::Parser;
use super::scope::Symbol;
use crate::diagnostic::{Problem, Result, Span};
use crate::{Function, FunctionId, Module, Op};

/// The module's spans end before `first_offset`.
pub fn link(mut module: Module, first_offset: usize) -> Result<Module> {
    let mut next_offset = first_offset as u32;
    for id in used_functions(&module) {
        let declared = &module.functions[id];
        let Some(definition) = ptxvk_math::Function::find(&declared.name) else { continue };
        if module.is_defined(id) || declared.is_kernel {
            continue;
        }
        if let Err(problem) = check_declaration(&module, declared, definition) {
            module.functions[id].errors.push(problem);
            continue;
        }
        let declaration = declared.span;
        module = define(module, id, definition)?;

        // An instruction is known by its offset, so each gets one of its own.
        module.sources.library.push((next_offset as usize, declaration));
        let function = &mut module.functions[id];
        function.span = declaration;
        for instruction in function.body.iter_mut().flat_map(|body| &mut body.instructions) {
            instruction.span = Span { start: next_offset, end: next_offset };
            next_offset += 1;
        }
    }
    Ok(module)
}

/// Those that are called, or whose address is taken.
fn used_functions(module: &Module) -> BTreeSet<FunctionId> {
    let instructions = module.functions.values().flat_map(|function| function.instructions());
    let called = instructions.filter_map(|call| if let Op::Call(id) = call.op { Some(id) } else { None });
    let used = called.chain(module.addressed.iter().copied());
    used.map(|id| module.functions[id].alias_of.unwrap_or(id)).collect()
}

fn check_declaration(module: &Module, declared: &Function, definition: &ptxvk_math::Function) -> Result<()> {
    let name = &declared.name;
    let parameters = definition.parameters.iter().map(|each| u64::from(each.bits(module.address_bits)));
    let result = definition.result.map(|ty| u64::from(ty.bits()));
    if !module.sizes(&declared.parameters).eq(parameters) || !module.sizes(&declared.results).eq(result) {
        let message = format!("`{name}` is not declared as the math library defines it");
        let help = format!("write `{}`", definition.declaration(module.address_bits));
        return Err(Problem::invalid(declared.span, message).help(help));
    }
    // Such a module's doubles are floats, which the library would misread.
    if module.header.map_f64_to_f32 && definition.passes_doubles() {
        let problem = Problem::unsupported(declared.span, format_args!("`{name}` with `map_f64_to_f32`"));
        return Err(problem.help("call the function for f32"));
    }
    Ok(())
}

/// Reads a definition under its own header, since an old target's would change what its instructions mean.
fn define(mut module: Module, id: FunctionId, definition: &ptxvk_math::Function) -> Result<Module> {
    let text = definition.module(module.address_bits);
    let name = module.functions[id].name.clone();
    let header = std::mem::take(&mut module.header);
    let mut parser = Parser::new(&text, module)?;
    parser.header()?;
    parser.scopes.declare(&name, Symbol::Function(id));
    parser.statements();
    Ok(Module { header, ..parser.module })
}
