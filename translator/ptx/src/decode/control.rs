//! Branches and calls.
//!
//! The manual's section is "Control Flow Instructions".

use cranelift_entity::EntityRef;

use super::Decoder;
use crate::diagnostic::{Problem, Result};
use crate::parse::{LabelMention, Operand, OperandKind};
use crate::{
    Destination, DestinationKind, Function, FunctionId, Label, Op, Parameter, Source, SourceKind, Space,
    Type, VariableKind,
};

/// `.uni` is a promise that is not relied on, here or in `call` and `ret`.
pub fn bra(d: &mut Decoder) -> Result<Op> {
    d.flag("uni");
    let target = d.next()?;
    if matches!(target.kind, OperandKind::Register(_)) {
        return Err(
            Problem::unsupported(target.span, "an indirect branch").help("PTX has dropped it for `brx.idx`")
        );
    }
    d.label_mentions.push((&target).into());
    Ok(Op::Branch(Label::new(d.label_mentions.len() - 1)))
}

pub fn brx(d: &mut Decoder) -> Result<Op> {
    d.flag("uni");
    d.one_of(&[("idx", ())]).ok_or_else(|| d.missing("`.idx`"))?;
    d.source(Type::U32)?;
    let targets = d.next()?;
    let first = Label::new(d.label_mentions.len());
    let OperandKind::List(labels) = &targets.kind else {
        return Err(d.expected(&targets, "a `.branchtargets` list"));
    };
    d.label_mentions.extend(labels.iter().map(LabelMention::from));
    Ok(Op::BranchIndexed { first, count: labels.len() })
}

pub fn ret(d: &mut Decoder) -> Result<Op> {
    d.flag("uni");
    Ok(Op::Return)
}

pub fn call(d: &mut Decoder) -> Result<Op> {
    d.flag("uni");
    let results = list(d);
    let target = d.next()?;
    let arguments = list(d);
    let (op, callee) = match target.kind {
        OperandKind::Function(id) if !d.module.functions[id].is_kernel => {
            (Op::Call(id), Some(&d.module.functions[id]))
        }
        OperandKind::Register(_) => {
            d.push_source(&target, d.address_type(&target))?;
            (Op::CallIndirect, prototype(d)?)
        }
        OperandKind::Undeclared => return Err(crate::undefined(&d.text[target.span.range()], target.span)),
        _ => return Err(d.expected(&target, "a device function")),
    };
    let own =
        |operands: &[Operand]| operands.iter().map(|operand| as_parameter(d, operand)).collect::<Result<_>>();
    let (formal_results, mut formals) = match callee {
        // A function whose heading is broken is reported by the kernels that reach it.
        Some(callee) if !callee.errors.is_empty() => return Ok(op),
        Some(callee) => (callee.results.clone(), callee.parameters.clone()),
        None => (own(&results)?, own(&arguments)?),
    };
    // An open array takes a variable of any size, or none.
    if callee.is_some_and(|callee| callee.has_open_array) {
        formals.pop();
        if let Some(&Operand { kind: OperandKind::Variable(id, _), .. }) = arguments.get(formals.len()) {
            formals.push(Parameter::Variable(id));
        }
    }
    if (results.len(), arguments.len()) != (formal_results.len(), formals.len()) {
        let name = callee.map_or("", |callee| &callee.name);
        let takes = formals.len();
        let gives = formal_results.len();
        return Err(Problem::invalid(
            target.span,
            format!("`{name}` takes {takes} arguments and has {gives} results"),
        ));
    }
    for (result, &formal) in results.iter().zip(&formal_results) {
        match passed(d, result, formal)? {
            (ty, Some(variable)) => {
                d.results.push(Destination { ty, kind: DestinationKind::Variable(variable) })
            }
            (ty, None) => d.push_result(result, ty)?,
        }
    }
    for (argument, &formal) in arguments.iter().zip(&formals) {
        match passed(d, argument, formal)? {
            (ty, Some(variable)) => d.sources.push(Source { ty, kind: SourceKind::Variable(variable, 0) }),
            (ty, None) => d.push_source(argument, ty)?,
        }
    }
    Ok(op)
}

/// The last operand of an indirect call. A table has that of its first function, if it starts with one.
fn prototype<'a>(d: &mut Decoder<'a>) -> Result<Option<&'a Function>> {
    let operand = d.next()?;
    match operand.kind {
        OperandKind::Function(id) => Ok(Some(&d.module.functions[id])),
        OperandKind::Variable(id, _) => {
            let table = &d.module.variables[id];
            let first = table
                .initial
                .first_chunk()
                .and_then(|&bytes| FunctionId::at(u32::from_le_bytes(bytes).into(), d.module));
            Ok(first.map(|id| &d.module.functions[id]))
        }
        _ => Err(d.expected(&operand, "a prototype or a list of targets")),
    }
}

fn as_parameter(d: &Decoder, operand: &Operand) -> Result<Parameter> {
    match operand.kind {
        OperandKind::Register(id) => Ok(Parameter::Register(id)),
        OperandKind::Variable(id, _) => Ok(Parameter::Variable(id)),
        _ => Err(d.expected(operand, "a register or a `.param` variable")),
    }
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
fn passed(d: &Decoder, actual: &Operand, formal: Parameter) -> Result<(Type, Option<crate::VariableId>)> {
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
