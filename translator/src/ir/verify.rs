//! Checks what every pass may assume: definitions reach their uses, and types agree.

use cranelift_entity::SecondaryMap;

use super::*;
use crate::analysis::{Cfg, Dominators};

pub fn verify(f: &Function) -> Result<(), String> {
    let cfg = Cfg::new(f);
    if !cfg.predecessors[f.entry].is_empty() || !f.blocks[f.entry].parameters.is_empty() {
        return Err("the entry block has predecessors or parameters".to_owned());
    }
    let dominators = Dominators::new(&cfg);
    // Dominators come first in the order, so a definition that reaches a use has been seen by then.
    let mut home: SecondaryMap<Value, Option<Block>> = SecondaryMap::new();
    for &block in &cfg.order {
        let data = &f.blocks[block];
        let check_use = |home: &SecondaryMap<Value, Option<Block>>, used: Value| {
            let reaches =
                f.op(used).is_floating() || home[used].is_some_and(|home| dominators.dominates(home, block));
            if reaches { Ok(()) } else { Err(format!("{used} does not reach its use in {block}")) }
        };
        for &value in data.parameters.iter().chain(&data.code) {
            f.args(value).iter().try_for_each(|&arg| check_use(&home, arg))?;
            if home[value].replace(block).is_some() {
                return Err(format!("{value} is defined twice"));
            }
        }
        if let Some(&wrong) = data.code.iter().find(|&&value| !is_well_typed(f, value)) {
            return Err(format!("`{}` is ill-formed", f.show_instruction(wrong)));
        }
        data.exit.uses().try_for_each(|used| check_use(&home, used))?;
        let types = |values: &[Value]| values.iter().map(|&value| f.ty(value)).collect::<Vec<_>>();
        let edges_fit = data
            .exit
            .edges()
            .iter()
            .all(|edge| types(&edge.args) == types(&f.blocks[edge.target].parameters));
        if !edges_fit || data.exit.condition().is_some_and(|condition| f.ty(condition) != Type::Bool) {
            return Err(format!("the exit of {block} is ill-typed"));
        }
    }
    Ok(())
}

fn is_well_typed(f: &Function, value: Value) -> bool {
    use Type::*;
    let args: Vec<_> = f.args(value).iter().map(|&arg| f.ty(arg)).collect();
    let ty = f.ty(value);
    let is_integer = |ty| matches!(ty, I32 | I64);
    let accesses = |access: Access, values: usize| {
        let address_fits = match access.memory {
            Memory::Global => args[0] == I64,
            Memory::Generic => is_integer(args[0]),
            _ => args[0] == I32,
        };
        address_fits && args[1..] == vec![Access { count: 1, ..access }.ty(); values]
    };
    match (f.op(value), &args[..]) {
        (Op::Unary(Unary::Not), &[a]) => a == ty,
        (Op::Unary(Unary::ZeroExtend | Unary::SignExtend), [I32]) => ty == I64,
        (Op::Unary(Unary::Truncate), [I64]) => ty == I32,
        (Op::Unary(Unary::CountOnes | Unary::TopBit | Unary::Reverse), [I32]) => ty == I32,
        (Op::Binary(Binary::ShiftLeft | Binary::ShiftRight { .. }), &[a, amount]) => a == ty && amount == I32,
        (Op::Binary(Binary::And | Binary::Or | Binary::Xor), &[a, b]) => a == ty && b == ty,
        (Op::Binary(Binary::MultiplyHigh { .. } | Binary::Dot { .. }), _) => args == [I32, I32] && ty == I32,
        (Op::Binary(_), &[a, b]) => a == ty && b == ty && is_integer(ty),
        (Op::Ternary(_), [I32, I32, I32]) => ty == I32,
        (Op::Compare(_), &[a, b]) => a == b && is_integer(a) && ty == Bool,
        (Op::Select, &[Bool, a, b]) => a == ty && b == ty && ty.as_matrix().is_none(),
        (Op::Extract(index), &[Words(count)]) => index < count && ty == I32,
        (Op::Float(float) | Op::Native(float), [first, ..]) => {
            ty == float.result_type() && is_integer(*first) && args.iter().all(|arg| arg == first)
        }
        (Op::Call(_), _) => is_integer(ty),
        (Op::Load(access), [_]) => accesses(access, 0) && ty == access.ty(),
        (Op::Store(access), [_, ..]) => accesses(access, access.count.into()),
        (Op::Atomic(op, access), [_, ..]) => accesses(access, 1 + usize::from(op == Atomic::CompareExchange)),
        (Op::Fence(_) | Op::SubgroupBarrier | Op::Lockstep | Op::KeepRolled | Op::Warp(Warp::Yield), [])
        | (Op::Barrier | Op::Warp(Warp::Sync(_)), [I32])
        | (Op::Warp(Warp::Await), [I32, I32])
        | (Op::Fault, [I32, I32] | [I32, I32, I32, I64, I64, I64]) => ty == Void,
        (Op::Warp(Warp::Meet(_)), [_, ..]) => args.iter().all(|&arg| arg == I32),
        (Op::Warp(Warp::Vote(_)), [I32, Bool])
        | (Op::Warp(Warp::Peek), [I32, I32, I32])
        | (Op::Reduce(_), [I32])
        | (Op::Shuffle | Op::ShuffleXor | Op::Warp(Warp::Reduce(..)), [I32, I32]) => ty == I32,
        (Op::Restore(_), []) | (Op::Save(_), [_]) => true,
        (Op::Matrix(op), _) => op.is_well_typed(&args, ty),
        (Op::Cooperative(op), _) => op.is_well_typed(&args, ty),
        (Op::Join, [I32, I32]) => ty == I64,
        (Op::Split, [I64]) => ty == Words(2),
        (Op::Ballot, [Bool]) => ty == Words(4),
        _ => false,
    }
}
