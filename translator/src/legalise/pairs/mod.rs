//! Computes with integers of 64 bits as pairs of words.
//!
//! Afterwards such a value is only ever handed over whole: to an access, to a routine, or from a push constant. It is made by
//! [`Op::Join`] and taken apart by [`Op::Split`]. A high word that nothing needs is dead code.

mod arithmetic;

use super::divide::divide;
use crate::Emulation;
use crate::analysis::Cfg;
use crate::ir::{Binary, Builder, Function, Instruction, Op, Register, Type, Unary, Value, Values, rewrite};
use crate::target::{Needs, is_for_naga};
use arithmetic::Pair;

pub fn split_into_pairs(f: &mut Function, needs: &mut Needs) {
    expand_divisions(f);
    split_parameters(f);
    rewrite(f, instruction);
    split_arguments(f);
    if is_for_naga(needs.target) {
        // naga reads no `OpUMulExtended`.
        rewrite(f, |b, value| {
            let (Op::Binary(Binary::MultiplyHigh { signed }), &[x, y]) = (b.f.op(value), b.f.args(value))
            else {
                return None;
            };
            Some(vec![arithmetic::high_product_by_halves(b, x, y, signed)])
        });
    }
    needs.emulations.insert(Emulation::WideIntegers);
}

/// Those that [`super::integers`] leaves to a driver: by a constant, or of signed numbers.
fn expand_divisions(f: &mut Function) {
    rewrite(f, |b, value| {
        let (Op::Binary(op), Type::I64, &[x, y]) = (b.f.op(value), b.f.ty(value), b.f.args(value)) else {
            return None;
        };
        let result = match op {
            Binary::Remainder => divide(b, x, y).remainder,
            Binary::Divide { signed: false } => divide(b, x, y).quotient,
            Binary::Divide { signed: true } => {
                let [x_sign, y_sign] = [x, y].map(|number| b.sar(number, 63));
                let dividend = negate_by(b, x, x_sign);
                let divisor = negate_by(b, y, y_sign);
                let quotient = divide(b, dividend, divisor).quotient;
                let sign = b.xor(x_sign, y_sign);
                negate_by(b, quotient, sign)
            }
            _ => return None,
        };
        Some(vec![result])
    });
}

/// `sign` is all ones to negate, or else zero.
fn negate_by(b: &mut Builder, value: Value, sign: Value) -> Value {
    let flipped = b.xor(value, sign);
    b.sub(flipped, sign)
}

/// Each parameter becomes the join of two new ones.
fn split_parameters(f: &mut Function) {
    for block in Cfg::new(f).order {
        let mut joins = Vec::new();
        for parameter in std::mem::take(&mut f.blocks[block].parameters) {
            if f.ty(parameter) != Type::I64 {
                f.blocks[block].parameters.push(parameter);
                continue;
            }
            f.values[parameter].args = (0..2).map(|_| f.new_parameter(block, Type::I32)).collect();
            f.values[parameter].op = Op::Join;
            joins.push(parameter);
        }
        f.blocks[block].code.splice(0..0, joins);
    }
}

fn split_arguments(f: &mut Function) {
    for block in Cfg::new(f).order {
        let mut exit = std::mem::take(&mut f.blocks[block].exit);
        let mut b = Builder::new(f, block);
        for edge in exit.edges_mut() {
            edge.args = edge.args.iter().flat_map(|&arg| words_of(&mut b, arg)).collect();
        }
        f.blocks[block].exit = exit;
    }
}

/// A value that is no wider than a word stands for itself.
fn words_of(b: &mut Builder, value: Value) -> Values {
    if b.f.ty(value) != Type::I64 {
        return [value][..].into();
    }
    let Pair { low, high } = Pair::of(b, value);
    [low, high][..].into()
}

fn instruction(b: &mut Builder, value: Value) -> Option<Vec<Value>> {
    let Instruction { op, ty, args, .. } = b.f.values[value].clone();
    let is_wide = ty == Type::I64 || args.iter().any(|&arg| b.f.ty(arg) == Type::I64);
    // Each register becomes two, whatever it holds.
    let halves = |register: Register| [0, 1].map(|half| Register::from_u32(2 * register.as_u32() + half));
    let result = match op {
        Op::Save(register) => {
            for (half, word) in halves(register).into_iter().zip(words_of(b, args[0])) {
                b.emit(Op::Save(half), Type::Void, &[word]);
            }
            return Some(Vec::new());
        }
        Op::Restore(register) if is_wide => {
            let [low, high] = halves(register).map(|half| b.emit(Op::Restore(half), Type::I32, &[]));
            Pair { low, high }.join(b)
        }
        Op::Restore(register) => b.emit(Op::Restore(halves(register)[0]), ty, &[]),
        _ if !is_wide => return None,

        Op::Split => return Some(words_of(b, args[0]).to_vec()),
        Op::Unary(Unary::Truncate) => Pair::of(b, args[0]).low,
        Op::Unary(Unary::ZeroExtend) => Pair { low: args[0], high: b.word(0) }.join(b),
        Op::Unary(Unary::SignExtend) => Pair { low: args[0], high: b.sar(args[0], 31) }.join(b),
        Op::Unary(Unary::Not) => {
            let Pair { low, high } = Pair::of(b, args[0]);
            Pair { low: b.not(low), high: b.not(high) }.join(b)
        }
        Op::Binary(op) => arithmetic::binary(b, op, args[0], args[1]).join(b),
        Op::Compare(op) => {
            let [x, y] = [args[0], args[1]].map(|arg| Pair::of(b, arg));
            arithmetic::compare(b, op, x, y)
        }
        Op::Select => {
            let [when_true, when_false] = [args[1], args[2]].map(|arg| Pair::of(b, arg));
            Pair::select(b, args[0], when_true, when_false).join(b)
        }
        Op::Join | Op::Call(_) | Op::Load(_) | Op::Store(_) | Op::Atomic(..) => return None,
        _ => unreachable!("`{op}` has no operand or result of 64 bits on such a target"),
    };
    Some(vec![result])
}
