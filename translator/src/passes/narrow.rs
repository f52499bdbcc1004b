//! Computes in 32 bits the values of 64 of which only the low word is ever used.
//!
//! Compilers count through shared and local arrays with 64-bit pointers. Folding narrows an expression; this pass
//! also follows what is carried round a loop.

use cranelift_entity::EntitySet;
use rustc_hash::FxHashMap;

use crate::analysis::Cfg;
use crate::ir::{Binary, Block, Builder, Function, Op, Type, Unary, Value, Values, rewrite};

pub fn narrow(f: &mut Function) {
    let order = Cfg::new(f).order;
    let narrowed = with_idle_high_words(f, &order);
    if narrowed.is_empty() {
        return;
    }
    for value in narrowed.iter() {
        if f.op(value) == Op::Parameter {
            f.values[value].ty = Type::I32;
        }
    }
    rewrite(f, |b, value| {
        let op = b.f.op(value);
        let args = b.f.values[value].args.clone();
        if op == Op::Unary(Unary::Truncate) && b.f.ty(args[0]) == Type::I32 {
            return Some(vec![args[0]]);
        }
        narrowed.contains(value).then(|| {
            let args: Values = args.into_iter().map(|arg| b.low_word(arg)).collect();
            vec![b.emit(op, Type::I32, &args)]
        })
    });
    for block in order {
        let mut exit = std::mem::take(&mut f.blocks[block].exit);
        let mut b = Builder::new(f, block);
        for edge in exit.edges_mut() {
            for (index, arg) in edge.args.iter_mut().enumerate() {
                *arg = b.resize(*arg, b.f.ty(b.f.blocks[edge.target].parameters[index]), false);
            }
        }
        f.blocks[block].exit = exit;
    }
}

/// Whether the low word of a result follows from the low words of the arguments.
fn keeps_words_apart(f: &Function, value: Value) -> bool {
    use Binary::*;
    f.ty(value) == Type::I64
        && match f.op(value) {
            Op::Binary(ShiftLeft) => f.as_constant(f.args(value)[1]).is_some_and(|amount| amount < 32),
            Op::Binary(op) => matches!(op, Add | Subtract | Multiply | And | Or | Xor),
            op => matches!(op, Op::Parameter | Op::Select | Op::Unary(Unary::Not)),
        }
}

fn with_idle_high_words(f: &Function, order: &[Block]) -> EntitySet<Value> {
    let mut idle = EntitySet::new();
    let mut needed = Vec::new();
    let mut received: FxHashMap<Value, Values> = FxHashMap::default();
    for data in order.iter().map(|&block| &f.blocks[block]) {
        for &value in data.parameters.iter().chain(&data.code) {
            if keeps_words_apart(f, value) {
                idle.insert(value);
            } else if f.op(value) != Op::Unary(Unary::Truncate) {
                needed.extend(f.args(value).iter().filter(|&&arg| f.ty(arg) == Type::I64));
            }
        }
    }
    for (arg, parameter) in f.passed_from(order).filter(|&(arg, _)| f.ty(arg) == Type::I64) {
        received.entry(parameter).or_default().push(arg);
    }
    while let Some(value) = needed.pop() {
        if idle.remove(value) {
            needed.extend(f.args(value).iter().chain(received.get(&value).into_iter().flatten()));
        }
    }
    idle
}
