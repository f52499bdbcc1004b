//! Turns the shifts that join two words, or take the upper one, into [`Op::Join`] and [`Op::Split`].
//!
//! On a GPU those take no instruction, which not every driver sees from the shifts.

use crate::ir::{Binary, Builder, Function, Op, Type, Unary, Value, rewrite};
use crate::passes::simplify;
use crate::{Target, Workaround};

pub fn join_words(f: &mut Function, target: &Target) {
    // A join is what that driver makes of a mask, and crashes on.
    if target.workarounds.contains(&Workaround::WideMasks) {
        return;
    }
    rewrite(f, |b, value| {
        let result = as_join(b, value).or_else(|| as_high_word(b, value))?;
        Some(vec![result])
    });
    simplify::remove_dead_code(f);
}

/// Replaces `zext(low) | zext(high) << 32`.
fn as_join(b: &mut Builder, value: Value) -> Option<Value> {
    let (Op::Binary(Binary::Or), &[low, shifted]) = (b.f.op(value), b.f.args(value)) else { return None };
    let (Binary::ShiftLeft, high, 32) = b.with_constant(shifted)? else { return None };
    let words = [before_extension(b, low)?, before_extension(b, high)?];
    Some(b.emit(Op::Join, Type::I64, &words))
}

/// Replaces `truncate(whole >> 32)`.
fn as_high_word(b: &mut Builder, value: Value) -> Option<Value> {
    let (Op::Unary(Unary::Truncate), &[shifted]) = (b.f.op(value), b.f.args(value)) else { return None };
    let (Binary::ShiftRight { .. }, whole, 32) = b.with_constant(shifted)? else { return None };
    let words = b.emit(Op::Split, Type::Words(2), &[whole]);
    Some(b.emit(Op::Extract(1), Type::I32, &[words]))
}

/// The word that a value extends with zeros, if it does.
fn before_extension(b: &Builder, value: Value) -> Option<Value> {
    (b.f.op(value) == Op::Unary(Unary::ZeroExtend)).then(|| b.f.args(value)[0])
}
