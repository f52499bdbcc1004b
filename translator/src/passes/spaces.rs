//! Removes generic accesses.
//!
//! Where an address is seen to be a shared or local window plus an offset, its access goes there directly.
//! Any other is tested at run time against the windows whose addresses the analysis loses sight of.

use cranelift_entity::SecondaryMap;

use crate::addressing::Addressing;
use crate::analysis::{Cfg, Origin, Origins, origins};
use crate::ir::{Access, Binary, Builder, Function, Input, Instruction, Memory, Op, Unary, Value, rewrite};

pub fn resolve_generic_accesses(f: &mut Function, addressing: Addressing) {
    let cfg = Cfg::new(f);
    if f.code_of(&cfg.order)
        .any(|value| f.op(value).access().is_some_and(|access| access.memory == Memory::Generic))
    {
        resolve(f, &cfg, addressing);
    }
    f.replace_inputs(|f, input| match input {
        Input::Window(memory) => Some(f.constant(addressing.ty, addressing.window(memory))),
        _ => None,
    });
}

fn resolve(f: &mut Function, cfg: &Cfg, addressing: Addressing) {
    let origins = origins(f, cfg, |value, origins| origin(f, value, origins));
    let windows: Vec<_> = [Memory::Shared, Memory::Local]
        .into_iter()
        .filter(|&memory| escapes(f, cfg, &origins, memory))
        .collect();

    // `rewrite` changes an access's arguments, but not which value it is.
    let mut address_origins = SecondaryMap::new();
    for value in f.code_of(&cfg.order).filter(|&value| f.op(value).access().is_some()) {
        address_origins[value] = origins[f.args(value)[0]];
    }
    rewrite(f, |b, value| {
        b.f.op(value).access().filter(|access| access.memory == Memory::Generic)?;
        let instruction = b.f.values[value].clone();
        Some(match address_origins[value] {
            Origin::Inside(memory) => access_in(b, addressing, &instruction, memory),
            _ => access_any(b, addressing, &instruction, &windows),
        })
    });
}

/// Whether a pointer into a window can reach an access that is not seen to go there.
fn escapes(f: &Function, cfg: &Cfg, origins: &Origins<Memory>, memory: Memory) -> bool {
    let is_inside = |&value: &Value| origins[value] == Origin::Inside(memory);
    let by_instruction = f.code_of(&cfg.order).any(|value| match (f.op(value), f.args(value)) {
        (op, [_, values @ ..]) if op.access().is_some() => values.iter().any(is_inside),
        (Op::Compare(_) | Op::Unary(Unary::Truncate), _) => false,
        (Op::Binary(Binary::Subtract), both) if both.iter().all(is_inside) => false,
        (_, args) => args.iter().any(is_inside) && !is_inside(&value),
    });
    by_instruction
        || f.passed_from(&cfg.order).any(|(arg, parameter)| is_inside(&arg) && !is_inside(&parameter))
}

fn access_any(
    b: &mut Builder,
    addressing: Addressing,
    generic: &Instruction,
    windows: &[Memory],
) -> Vec<Value> {
    // No atomic may touch local memory.
    let possible =
        |&(&memory, _): &(&Memory, _)| memory != Memory::Local || !matches!(generic.op, Op::Atomic(..));
    let Some((&memory, rest)) = windows.split_first().filter(possible) else {
        return access_in(b, addressing, generic, Memory::Global);
    };
    let is_inside = addressing.is_in_window(b, generic.args[0], memory);
    b.if_else(
        is_inside,
        |b| access_in(b, addressing, generic, memory),
        |b| access_any(b, addressing, generic, rest),
    )
}

fn access_in(b: &mut Builder, addressing: Addressing, generic: &Instruction, memory: Memory) -> Vec<Value> {
    let mut args = generic.args.clone();
    args[0] = match memory {
        Memory::Global => addressing.device_address(b, args[0]),
        _ => addressing.offset_in_window(b, args[0], memory),
    };
    let memory = if memory == Memory::Shared && addressing.has_ranks { Memory::Cluster } else { memory };
    let op =
        generic.op.access().map_or(generic.op, |access| generic.op.with_access(Access { memory, ..access }));
    let result = b.emit(op, generic.ty, &args);
    b.scalars(result)
}

/// A base is a window.
fn origin(f: &Function, value: Value, origins: &Origins<Memory>) -> Origin<Memory> {
    let arg = |index: usize| origins[f.args(value)[index]];
    let is_small = |index: usize| f.as_constant(f.args(value)[index]).is_some_and(|bits| bits < 1 << 24);
    match f.op(value) {
        Op::Input(Input::Window(memory)) => Origin::Inside(memory),
        Op::Binary(Binary::Add) => arg(0).plus(arg(1)),
        Op::Binary(Binary::Or) if is_small(1) => arg(0),
        Op::Binary(Binary::And) if is_small(1) => Origin::Offset,
        Op::Binary(Binary::Subtract) if matches!(arg(1), Origin::Offset | Origin::Unseen) => {
            arg(0).plus(arg(1))
        }
        Op::Binary(Binary::Multiply | Binary::ShiftLeft) if is_small(1) => Origin::Offset,
        Op::Const(_) | Op::Unary(Unary::ZeroExtend | Unary::SignExtend) => Origin::Offset,
        _ => Origin::Unknown,
    }
}
