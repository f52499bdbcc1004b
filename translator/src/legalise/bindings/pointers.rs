//! From which of the host's pointers each address is computed.
//!
//! Like C, this takes a pointer plus an offset to stay in the pointer's buffer. Any parameter of 64 bits may be a pointer, so a
//! sum of two has no known base. One that is scaled is taken for an index, unless it has been divided or subtracted first:
//! that is how a pointer is aligned, and how the distance between two is found.

use crate::analysis::{Cfg, Origin, Origins, origins};
use crate::description::{LaunchValue, Pointer};
use crate::ir::{Binary, Function, Input, Op, Type, Unary, Value};

#[derive(Clone, Copy, PartialEq)]
enum Base {
    Given(Pointer),
    /// A value that the kernel has loaded or put together, which may be any pointer or an index.
    Found,
}

/// An offset has no base and stays [`Origin::Unseen`], so that a null which flows in beside a pointer changes nothing.
pub struct Bases(Origins<Base>);

impl Bases {
    pub fn new(f: &Function, cfg: &Cfg) -> Bases {
        Bases(origins(f, cfg, |value, origins| origin_of(f, value, origins)))
    }

    pub fn pointer_of(&self, address: Value) -> Option<Pointer> {
        if let Origin::Inside(Base::Given(pointer)) = self.0[address] { Some(pointer) } else { None }
    }
}

fn origin_of(f: &Function, value: Value, origins: &Origins<Base>) -> Origin<Base> {
    use Binary::*;
    let args = f.args(value);
    let of_all = || args.iter().fold(Origin::Unseen, |origin, &arg| origin.either(origins[arg]));
    let spoilt = |origin| if origin == Origin::Unseen { origin } else { Origin::Unknown };
    let constant = || f.as_constant(args[1]);
    match f.op(value) {
        _ if f.ty(value) != Type::I64 => Origin::Unseen,
        Op::Input(Input::Launch(address)) => Origin::Inside(Base::Given(Pointer::Launch(address))),
        Op::Const(_) | Op::Unary(Unary::ZeroExtend | Unary::SignExtend) => Origin::Unseen,
        Op::Join => of_join(f, args[0], args[1]),
        Op::Load(_) | Op::Call(_) => Origin::Inside(Base::Found),

        Op::Binary(Add | And | Or | Minimum { .. } | Maximum { .. }) => of_all(),
        Op::Binary(Subtract) => origins[args[0]].either(spoilt(origins[args[1]])),
        // This makes a high word.
        Op::Binary(ShiftLeft) if constant() >= Some(32) => Origin::Unknown,
        Op::Binary(Multiply) if constant() == Some(u64::MAX) => spoilt(of_all()),
        Op::Binary(Multiply | ShiftLeft) if args.iter().all(|&arg| origins[arg] != Origin::Unknown) => {
            Origin::Unseen
        }
        Op::Unary(_) | Op::Binary(_) => spoilt(of_all()),
        _ => Origin::Unknown,
    }
}

fn of_join(f: &Function, low: Value, high: Value) -> Origin<Base> {
    match (parameter_word(f, low), parameter_word(f, high)) {
        (Some(offset), Some(next)) if next == offset + 4 => {
            Origin::Inside(Base::Given(Pointer::ParameterAt(offset)))
        }
        // The wide product of two words.
        _ if matches!(f.op(high), Op::Binary(Binary::MultiplyHigh { .. })) => Origin::Unseen,
        _ => Origin::Inside(Base::Found),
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
