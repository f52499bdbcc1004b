//! From which of the host's pointers each address is computed.
//!
//! Like C, this takes a pointer plus an offset to stay in the pointer's buffer. Any parameter of 64 bits may be a pointer until
//! it is scaled, so a sum of two that are not has no known origin.

use crate::analysis::{Cfg, Origin, Origins, origins};
use crate::description::{LaunchValue, Pointer};
use crate::ir::{Binary, Function, Input, Op, Type, Unary, Value};

/// A value in which no pointer has a part stays [`Origin::Unseen`], so a null that flows in beside a pointer changes nothing.
pub fn origins_of_addresses(f: &Function, cfg: &Cfg) -> Origins<Pointer> {
    origins(f, cfg, |value, origins| {
        let args = f.args(value);
        match f.op(value) {
            _ if f.ty(value) != Type::I64 => Origin::Unseen,
            Op::Input(Input::Launch(address)) => Origin::Inside(Pointer::Launch(address)),
            Op::Const(_) | Op::Unary(Unary::ZeroExtend | Unary::SignExtend) => Origin::Unseen,
            Op::Join => of_join(f, args[0], args[1]),
            Op::Binary(Binary::Multiply | Binary::ShiftLeft) => of_product(f, value, origins),
            Op::Unary(_) | Op::Binary(_) => {
                args.iter().fold(Origin::Unseen, |origin, &arg| origin.either(origins[arg]))
            }
            _ => Origin::Unknown,
        }
    })
}

fn of_join(f: &Function, low: Value, high: Value) -> Origin<Pointer> {
    match (parameter_word(f, low), parameter_word(f, high)) {
        (Some(offset), Some(next)) if next == offset + 4 => Origin::Inside(Pointer::ParameterAt(offset)),
        // The wide product of two words.
        _ if matches!(f.op(high), Op::Binary(Binary::MultiplyHigh { .. })) => Origin::Unseen,
        _ => Origin::Unknown,
    }
}

/// What is scaled is an index, unless it is put back where a pointer has it.
fn of_product(f: &Function, product: Value, origins: &Origins<Pointer>) -> Origin<Pointer> {
    let &[scaled, factor] = f.args(product) else { return Origin::Unknown };
    let is_high_word = f.op(product) == Op::Binary(Binary::ShiftLeft) && f.as_constant(factor) >= Some(32);
    let rounds_down = matches!(f.op(scaled), Op::Binary(Binary::ShiftRight { .. } | Binary::Divide { .. }))
        && f.args(scaled)[1] == factor;
    if is_high_word {
        Origin::Unknown
    } else if rounds_down {
        origins[scaled]
    } else {
        Origin::Unseen
    }
}

/// The offset among the parameters from which a word comes, by a push constant or from their buffer.
fn parameter_word(f: &Function, word: Value) -> Option<u32> {
    let is_buffer = |address| f.op(address) == Op::Input(Input::Launch(LaunchValue::ParameterAddress));
    match (f.op(word), f.args(word)) {
        (Op::Input(Input::ParameterWord(offset)), _) => Some(offset),
        (Op::Load(access), &[address]) if access.bytes == 4 => match (f.op(address), f.args(address)) {
            _ if is_buffer(address) => Some(0),
            (Op::Binary(Binary::Add), &[base, offset]) if is_buffer(base) => {
                f.as_constant(offset).and_then(|offset| u16::try_from(offset).ok()).map(u32::from)
            }
            _ => None,
        },
        _ => None,
    }
}
