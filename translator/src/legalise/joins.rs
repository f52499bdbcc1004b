//! Finds where two words are joined or parted. Not every driver sees that this takes no instruction.

use crate::ir::{Binary, Builder, Function, Op, Type, Unary, Value, rewrite};
use crate::passes::simplify;
use crate::{Target, Workaround};

pub fn join_words(f: &mut Function, target: &Target) {
    // A join is what that driver makes of a mask, and crashes on.
    if target.workarounds.contains(&Workaround::WideMasks) {
        return;
    }
    rewrite(f, |b, value| Some(vec![join(b, value).or_else(|| high_word(b, value))?]));
    simplify::remove_dead_code(f);
}

fn join(b: &mut Builder, value: Value) -> Option<Value> {
    let (Op::Binary(Binary::Or), &[low, high]) = (b.f.op(value), b.f.args(value)) else { return None };
    let (Binary::ShiftLeft, high, 32) = b.with_constant(high)? else { return None };
    let words = [word_in(b, low)?, word_in(b, high)?];
    Some(b.emit(Op::Join, Type::I64, &words))
}

fn high_word(b: &mut Builder, value: Value) -> Option<Value> {
    let (Op::Unary(Unary::Truncate), &[shifted]) = (b.f.op(value), b.f.args(value)) else { return None };
    let (Binary::ShiftRight { .. }, whole, 32) = b.with_constant(shifted)? else { return None };
    let words = b.emit(Op::Split, Type::Words(2), &[whole]);
    Some(b.emit(Op::Extract(1), Type::I32, &[words]))
}

fn word_in(b: &Builder, value: Value) -> Option<Value> {
    (b.f.op(value) == Op::Unary(Unary::ZeroExtend)).then(|| b.f.args(value)[0])
}
