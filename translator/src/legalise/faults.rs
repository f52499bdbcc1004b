//! A thread notes its fault in variables, and reports it at the kernel's end. The first to do so wins.

use crate::analysis::Cfg;
use crate::description::LaunchValue;
use crate::fault::layout;
use crate::ir::{Access, Atomic, Builder, Exit, Function, Memory, Op, Type, Value, Variable, rewrite};
use crate::passes::ssa;
use crate::ptx::{Axis, Order};

pub fn report_faults(f: &mut Function) {
    let order = Cfg::new(f).order;
    let faults = f.code_of(&order).filter(|&value| f.op(value) == Op::Fault);
    let Some(fullest) = faults.max_by_key(|&fault| f.args(fault).len()) else { return };
    let types: Vec<_> = f.args(fullest).iter().map(|&arg| f.ty(arg)).collect();
    let notes: Vec<Variable> = types.into_iter().map(|ty| f.variables.push(ty)).collect();
    rewrite(f, |b, value| {
        (b.f.op(value) == Op::Fault).then(|| {
            notes.iter().zip(b.f.values[value].args.clone()).for_each(|(&note, arg)| b.set(note, arg));
            Vec::new()
        })
    });
    let end = f.join_returns();
    let mut b = Builder::new(f, end);
    let notes: Vec<_> = notes.into_iter().map(|note| b.get(note)).collect();
    let has_failed = b.ne(notes[0], 0);
    b.when(has_failed, |b| {
        let (code, none) = (in_record(b, layout::CODE), b.word(0));
        let earlier = b.atomic(
            Atomic::CompareExchange,
            Access::new(Memory::Global, 4, Order::Relaxed),
            code,
            &[none, notes[0]],
        );
        let is_first = b.eq(earlier, 0);
        b.when(is_first, |b| describe(b, &notes));
    });
    b.f.blocks[b.block].exit = Exit::Return;
    ssa::repair(f);
}

fn in_record(b: &mut Builder, offset: u64) -> Value {
    let record = b.launch(LaunchValue::FaultAddress);
    b.add(record, offset)
}

fn describe(b: &mut Builder, notes: &[Value]) {
    let block = [Axis::X, Axis::Y, Axis::Z].map(|axis| b.block_id(axis));
    let of_thread = [layout::THREAD, layout::ASSERTION_LINE].into_iter().zip(notes[1..].iter().copied());
    for (offset, word) in layout::BLOCK.into_iter().zip(block).chain(of_thread) {
        let address = in_record(b, offset);
        b.store(Access::new(Memory::Global, 4, Order::Weak), address, &[word]);
    }
    for (offset, &text) in layout::TEXTS.into_iter().zip(notes.iter().skip(3)) {
        let (target, byte) = (in_record(b, offset), Access::new(Memory::Global, 1, Order::Weak));
        let (exists, start, none) = (b.ne(text, 0), b.constant(Type::I64, 0), b.word(0));
        b.repeat(&[start], |b, at| {
            let (from, to, next) = (b.add(text, at[0]), b.add(target, at[0]), b.add(at[0], 1));
            let letter = b.unless(exists, none, |b| b.load(byte, from));
            b.store(byte, to, &[letter]);
            let (is_more, has_room) = (b.ne(letter, 0), b.below(next, layout::TEXT_BYTES));
            (b.and(is_more, has_room), vec![next])
        });
    }
}
