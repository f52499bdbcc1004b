//! Draws the constant terms out of an address, so that neighbouring accesses share the rest and drivers fold the
//! offset into the instruction.

use crate::ir::{Binary, Builder, Op, Unary, Value, low_bits};

/// How far the expression behind an address is followed.
const DEPTH: u32 = 6;

/// The same address, as a base plus a constant.
pub fn with_offset_last(b: &mut Builder, address: Value) -> Value {
    split(b, address, DEPTH).map_or(address, |(base, offset)| b.add(base, offset))
}

/// Two terms of a value, if one is a constant.
fn split(b: &mut Builder, value: Value, depth: u32) -> Option<(Value, u64)> {
    let (depth, ty) = (depth.checked_sub(1)?, b.f.ty(value));
    let (base, offset) = match (b.f.op(value), b.with_constant(value)) {
        (_, Some((op @ (Binary::Add | Binary::Or), x, constant)))
            if op == Binary::Add || b.possible_bits(x) & constant == 0 =>
        {
            let (base, offset) = split(b, x, depth).unwrap_or((x, 0));
            (base, offset.wrapping_add(constant))
        }
        (_, Some((op @ (Binary::ShiftLeft | Binary::Multiply), x, constant))) => {
            let (base, offset) = split(b, x, depth)?;
            (b.binary(op, base, constant), crate::ir::evaluate(op, ty, offset, constant)?)
        }
        (Op::Binary(Binary::Add), _) => {
            let terms = [0, 1].map(|side| b.f.args(value)[side]);
            let parts = terms.map(|term| split(b, term, depth));
            parts.iter().flatten().next()?;
            let [(x, first), (y, second)] = [0, 1].map(|side| parts[side].unwrap_or((terms[side], 0)));
            (b.add(x, y), first.wrapping_add(second))
        }
        (Op::Binary(Binary::Subtract), _) => {
            let (base, offset) = split(b, b.f.args(value)[0], depth)?;
            (b.sub(base, b.f.args(value)[1]), offset)
        }
        (Op::Unary(extend @ (Unary::ZeroExtend | Unary::SignExtend)), _) => {
            let (base, offset) = split(b, b.f.args(value)[0], depth)?;
            // The sum must carry neither out of the word nor into its sign.
            let magnitude = low_bits(if extend == Unary::SignExtend { 31 } else { 32 });
            let cannot_wrap = (b.possible_bits(base) & magnitude) + offset <= magnitude;
            cannot_wrap.then(|| (b.unary(extend, base), offset))?
        }
        _ => return None,
    };
    Some((base, offset & ty.all_ones()))
}
