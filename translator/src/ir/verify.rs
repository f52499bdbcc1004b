//! Checks what every pass may assume: definitions reach their uses, and types agree.

use cranelift_entity::SecondaryMap;

use super::text::Listing;
use super::*;
use crate::analysis::{Cfg, Dominators};

/// The error names blocks and values as the function's text does.
pub fn verify(f: &Function) -> Result<(), String> {
    let cfg = Cfg::new(f);
    if !cfg.predecessors[f.entry].is_empty() || !f.blocks[f.entry].parameters.is_empty() {
        return Err("the entry block has predecessors or parameters".to_owned());
    }
    let dominators = Dominators::new(&cfg);
    // Dominators come first in the order, so a definition that reaches a use has been seen by then.
    let mut home: SecondaryMap<Value, Option<Block>> = SecondaryMap::new();
    for &block in &cfg.order {
        let reaches = |home: &SecondaryMap<Value, Option<Block>>, used: Value| {
            f.op(used).is_floating() || home[used].is_some_and(|home| dominators.dominates(home, block))
        };
        for value in f.defined_in(block) {
            let complain = |what: &str| Err(format!("`{}` {what}", Listing::new(f).instruction(value)));
            if !f.args(value).iter().all(|&arg| reaches(&home, arg)) {
                return complain("uses a value that does not reach it");
            }
            if home[value].replace(block).is_some() {
                return complain("is defined twice");
            }
        }
        if let Some(wrong) = f.code_of(&[block]).find(|&value| !is_well_typed(f, value)) {
            return Err(format!("`{}` is ill-formed", Listing::new(f).instruction(wrong)));
        }

        let exit = &f.blocks[block].exit;
        let complain = |what: &str| Err(format!("the exit of {} {what}", Listing::new(f).blocks[block]));
        if !exit.uses().all(|used| reaches(&home, used)) {
            return complain("uses a value that does not reach it");
        }
        let types = |values: &[Value]| values.iter().map(|&value| f.ty(value)).collect::<Vec<_>>();
        let fits = |edge: &Edge| types(&edge.args) == types(&f.blocks[edge.target].parameters);
        let tests_a_boolean = exit.condition().is_none_or(|condition| f.ty(condition) == Type::Bool);
        if !exit.edges().iter().all(fits) || !tests_a_boolean {
            return complain("is ill-typed");
        }
    }
    Ok(())
}

/// Whatever is not listed is refused, so a new operation cannot pass unchecked.
fn is_well_typed(f: &Function, value: Value) -> bool {
    use Type::*;
    let args: Vec<_> = f.args(value).iter().map(|&arg| f.ty(arg)).collect();
    let ty = f.ty(value);
    let is_integer = |ty| matches!(ty, I32 | I64);
    let accesses = |access: Access, values: usize| {
        let address_fits = match access.memory {
            Memory::Global if access.binding.is_none() => args[0] == I64,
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

#[test]
fn faulty_functions_are_refused() {
    for (text, message) in [
        ("a:\n jump a", "the entry block has predecessors or parameters"),
        ("a:\n x: i32 = add 1, 2:i64\n return", "`v0: i32 = add 1, 2:i64` is ill-formed"),
        ("a:\n x: i32 = get.0\n return", "`v0: i32 = get.0` is ill-formed"),
        (
            "a:\n branch true, b, c\n b:\n x: i32 = not 1\n jump c\n c:\n barrier x\n return",
            "`barrier v0` uses a value that does not reach it",
        ),
        ("a:\n jump b(true)\n b(x: i32):\n return", "the exit of block0 is ill-typed"),
        ("a:\n branch 1, b, b\n b:\n return", "the exit of block0 is ill-typed"),
    ] {
        assert_eq!(verify(&text::read(text).unwrap().function), Err(message.to_owned()));
    }
}
