//! Branches, calls and barriers.

use cranelift_entity::EntityRef;

use super::Decoder;
use crate::diagnostic::{Problem, Result};
use crate::ptx::parse::{Operand, OperandKind};
use crate::ptx::{
    Destination, DestinationKind, Label, Op, Parameter, Source, SourceKind, Space, Type, VariableKind,
};

/// `.uni` is a promise that is not relied on, here or in `call` and `ret`.
pub fn bra(d: &mut Decoder) -> Result<Op> {
    d.flag("uni");
    let target = d.next()?;
    if matches!(target.kind, OperandKind::Register(_)) {
        return Err(Problem::unsupported(target.span, "an indirect branch"));
    }
    d.label_mentions.push(target.span);
    Ok(Op::Branch(Label::new(d.label_mentions.len() - 1)))
}

/// `ret` and `exit`
pub fn leave(d: &mut Decoder, op: Op) -> Result<Op> {
    d.flag("uni");
    Ok(op)
}

pub fn call(d: &mut Decoder) -> Result<Op> {
    d.flag("uni");
    let results = list(d);
    let target = d.next()?;
    let id = match target.kind {
        OperandKind::Function(id) if !d.module.functions[id].is_kernel => id,
        OperandKind::Register(_) => return Err(Problem::unsupported(target.span, "an indirect call")),
        _ => return Err(d.expected(&target, "a device function")),
    };
    let (callee, arguments) = (&d.module.functions[id], list(d));
    // A function whose heading is broken is reported by the kernels that reach it.
    if !callee.errors.is_empty() {
        return Ok(Op::Call(id));
    }
    if (results.len(), arguments.len()) != (callee.results.len(), callee.parameters.len()) {
        let (name, takes, gives) = (&callee.name, callee.parameters.len(), callee.results.len());
        return Err(Problem::invalid(
            target.span,
            format!("`{name}` takes {takes} arguments and has {gives} results"),
        ));
    }
    for (result, &formal) in results.iter().zip(&callee.results) {
        match passed(d, result, formal)? {
            (ty, Some(variable)) => {
                d.results.push(Destination { ty, kind: DestinationKind::Variable(variable) })
            }
            (ty, None) => d.push_result(result, ty)?,
        }
    }
    for (argument, &formal) in arguments.iter().zip(&callee.parameters) {
        match passed(d, argument, formal)? {
            (ty, Some(variable)) => d.sources.push(Source { ty, kind: SourceKind::Variable(variable, 0) }),
            (ty, None) => d.push_source(argument, ty)?,
        }
    }
    Ok(Op::Call(id))
}

fn list(d: &mut Decoder) -> Vec<Operand> {
    let Some(Operand { kind: OperandKind::List(items), .. }) = d.operands.as_slice().first() else {
        return Vec::new();
    };
    let items = items.clone();
    d.operands.next();
    items
}

/// The type at which `actual` is passed for `formal`, and its variable if it is a `.param` one.
fn passed(
    d: &Decoder,
    actual: &Operand,
    formal: Parameter,
) -> Result<(Type, Option<crate::ptx::VariableId>)> {
    let (ty, size) = match formal {
        Parameter::Register(id) => (Some(d.module.registers[id].ty), d.module.registers[id].ty.bytes()),
        Parameter::Variable(id) => match d.module.variables[id].kind {
            VariableKind::Data { element, aggregate: false, .. } => (Some(element), element.bytes()),
            _ => (None, d.module.variables[id].size),
        },
    };
    match (&actual.kind, ty) {
        (&OperandKind::Variable(id, 0), _) if d.module.variables[id].space == Space::Param => {
            if d.module.variables[id].size != size || ty == Some(Type::Pred) {
                return Err(d.expected(actual, &format!("a parameter of {size} bytes")));
            }
            Ok((ty.unwrap_or(Type::B8), Some(id)))
        }
        (OperandKind::Variable(..), _) | (_, None) => Err(d.expected(actual, "a `.param` variable")),
        (_, Some(ty)) => Ok((ty, None)),
    }
}

/// `bar` and `barrier`
pub fn barrier(d: &mut Decoder) -> Result<Op> {
    d.flag("cta");
    d.flag("aligned");
    if !d.flag("sync") {
        return Err(d.missing("`.sync`"));
    }
    let number = d.next()?;
    d.push_source(&number, Type::U32)?;
    if let SourceKind::Immediate(16..) = d.sources[0].kind {
        return Err(d.expected(&number, "a barrier from 0 to 15"));
    }
    match d.operands.next() {
        Some(count) => Err(Problem::unsupported(count.span, "a barrier with a thread count")),
        None => Ok(Op::Barrier),
    }
}

/// The manual allows a sleep to take no time.
pub fn nanosleep(d: &mut Decoder) -> Result<Op> {
    let ty = d.ty(&[Type::U32])?;
    d.source(ty)?;
    Ok(Op::Hint)
}
