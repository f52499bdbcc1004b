//! Finds where two words are joined. Not every driver sees that this takes no instruction.

use crate::ir::{Binary, Builder, Function, Op, Type, Unary, Value, rewrite};
use crate::passes::simplify;
use crate::{Target, Workaround};

pub fn join_words(f: &mut Function, target: &Target) {
    // A join is what that driver makes of a mask, and crashes on.
    if target.workarounds.contains(&Workaround::WideMasks) {
        return;
    }
    rewrite(f, |b, value| {
        let (Op::Binary(Binary::Or), &[low, high]) = (b.f.op(value), b.f.args(value)) else { return None };
        let (Binary::ShiftLeft, high, 32) = b.with_constant(high)? else { return None };
        let words = [word_in(b, low)?, word_in(b, high)?];
        Some(vec![b.emit(Op::Join, Type::I64, &words)])
    });
    simplify::remove_dead_code(f);
}

fn word_in(b: &Builder, value: Value) -> Option<Value> {
    (b.f.op(value) == Op::Unary(Unary::ZeroExtend)).then(|| b.f.args(value)[0])
}
