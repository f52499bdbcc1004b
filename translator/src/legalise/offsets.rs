//! Draws the constant terms out of an address, so that neighbouring accesses share the rest and drivers fold the
//! offset into the instruction.

use crate::ir::{Binary, Builder, Op, Unary, Value, evaluate, low_bits};

/// How far the expression behind an address is followed.
const DEPTH: u32 = 6;

/// `base + offset`, which wraps at the width of `base`.
struct Sum {
    base: Value,
    offset: u64,
}

impl Sum {
    fn without_offset(base: Value) -> Sum {
        Sum { base, offset: 0 }
    }
}

/// The same address, as a base plus a constant.
pub fn with_offset_last(b: &mut Builder, address: Value) -> Value {
    match split(b, address, DEPTH) {
        Some(Sum { base, offset }) => b.add(base, offset),
        None => address,
    }
}

/// Builds a value anew without its constant terms, if it has any.
fn split(b: &mut Builder, value: Value, depth: u32) -> Option<Sum> {
    let depth = depth.checked_sub(1)?;
    let ty = b.f.ty(value);
    let args = b.f.values[value].args.clone();
    let sum = match (b.f.op(value), b.with_constant(value)) {
        // An `or` of disjoint bits is a sum too.
        (_, Some((op @ (Binary::Add | Binary::Or), x, constant)))
            if op == Binary::Add || b.possible_bits(x) & constant == 0 =>
        {
            let Sum { base, offset } = split(b, x, depth).unwrap_or(Sum::without_offset(x));
            Sum { base, offset: offset.wrapping_add(constant) }
        }
        (_, Some((op @ (Binary::ShiftLeft | Binary::Multiply), x, constant))) => {
            let Sum { base, offset } = split(b, x, depth)?;
            Sum { base: b.binary(op, base, constant), offset: evaluate(op, ty, offset, constant)? }
        }
        (Op::Binary(Binary::Add), _) => {
            let left = split(b, args[0], depth);
            let right = split(b, args[1], depth);
            if left.is_none() && right.is_none() {
                return None;
            }
            let left = left.unwrap_or(Sum::without_offset(args[0]));
            let right = right.unwrap_or(Sum::without_offset(args[1]));
            Sum { base: b.add(left.base, right.base), offset: left.offset.wrapping_add(right.offset) }
        }
        (Op::Binary(Binary::Subtract), _) => {
            let Sum { base, offset } = split(b, args[0], depth)?;
            Sum { base: b.sub(base, args[1]), offset }
        }
        (Op::Unary(extend @ (Unary::ZeroExtend | Unary::SignExtend)), _) => {
            let Sum { base, offset } = split(b, args[0], depth)?;
            // The sum must carry neither out of the word nor into its sign.
            let magnitude = low_bits(if extend == Unary::SignExtend { 31 } else { 32 });
            let may_carry = (b.possible_bits(base) & magnitude) + offset > magnitude;
            if may_carry {
                return None;
            }
            Sum { base: b.unary(extend, base), offset }
        }
        _ => return None,
    };
    Some(Sum { offset: sum.offset & ty.all_ones(), ..sum })
}
