//! Notes on each access the shared variable that its address is computed from, where that is certain.
//!
//! An index cannot validly lead out of its variable, so accesses to different ones never overlap. Until this has run,
//! the variables' addresses are inputs, which nothing folds. Afterwards they are constants like any other.

use crate::analysis::{Cfg, Origin, Origins, origins};
use crate::ir::{Access, Binary, Function, Input, Op, Type, Unary, Value};

pub fn name_shared_arrays(f: &mut Function) {
    let is_variable = |value| matches!(f.op(value), Op::Input(Input::SharedVariable(_)));
    if !f.values.keys().any(is_variable) {
        return;
    }
    let cfg = Cfg::new(f);
    let origins = origins(f, &cfg, |value, origins| origin(f, value, origins));
    let code: Vec<_> = f.code_of(&cfg.order).collect();
    for value in code {
        if let Some(access) = f.op(value).access()
            && let Origin::Inside(start) = origins[f.args(value)[0]]
        {
            f.values[value].op = f.op(value).with_access(Access { array: Some(start), ..access });
        }
    }
    f.replace_inputs(|f, input| match input {
        Input::SharedVariable(start) => Some(f.constant(Type::I32, start.into())),
        _ => None,
    });
}

/// A base is where a variable starts.
fn origin(f: &Function, value: Value, origins: &Origins<u32>) -> Origin<u32> {
    let arg = |index: usize| origins[f.args(value)[index]];
    // After arithmetic that does not keep a pointer inside its variable.
    let scrambled = |origin| if let Origin::Inside(_) = origin { Origin::Unknown } else { origin };
    match f.op(value) {
        Op::Input(Input::SharedVariable(start)) => Origin::Inside(start),
        Op::Unary(Unary::ZeroExtend | Unary::SignExtend | Unary::Truncate) => arg(0),
        Op::Binary(Binary::Add) => arg(0).plus(arg(1)),
        Op::Binary(Binary::Subtract) => arg(0).plus(scrambled(arg(1))),
        Op::Unary(_) => scrambled(arg(0)),
        Op::Binary(_) => scrambled(arg(0).plus(arg(1))),
        // Nothing else is taken for arithmetic on a pointer.
        Op::Const(_) | Op::Input(_) | Op::Ternary(_) | Op::Compare(_) | Op::Extract(_) => Origin::Offset,
        Op::Join | Op::Split | Op::Float(_) | Op::Native(_) | Op::Call(_) => Origin::Offset,
        Op::Load(_) | Op::Atomic(..) | Op::Matrix(_) | Op::Cooperative(_) | Op::Warp(_) => Origin::Offset,
        Op::Shuffle | Op::ShuffleXor | Op::Ballot | Op::Reduce(_) => Origin::Offset,
        // These have no result, are gone by now, or are followed by `origins` itself.
        Op::Store(_) | Op::Fence(_) | Op::Barrier | Op::SubgroupBarrier | Op::Lockstep => Origin::Offset,
        Op::KeepRolled | Op::Fault | Op::Set(_) | Op::Save(_) | Op::Get(_) | Op::Restore(_) => Origin::Offset,
        Op::Alias | Op::Parameter | Op::Select => Origin::Offset,
    }
}
