//! Removes [`Op::Fault`].
//!
//! A thread notes its fault in variables, and writes the host's record at the kernel's end, so the code for that exists
//! once. The first thread to set the record's code wins.

use crate::analysis::Cfg;
use crate::description::LaunchValue;
use crate::fault::layout;
use crate::ir::{Access, Atomic, Builder, Exit, Function, Memory, Op, Type, Value, Variable, rewrite};
use crate::passes::ssa;
use crate::ptx::{Axis, Order};

/// The arguments of an [`Op::Fault`].
struct Fault<'a> {
    /// Zero in a thread that has none.
    code: Value,
    thread: Value,
    /// The line and the addresses of the texts, in a kernel that has an assertion.
    assertion: Option<(Value, &'a [Value])>,
}

pub fn report_faults(f: &mut Function) {
    let Some(variables) = note_in_variables(f) else { return };
    let end = f.join_returns();
    let mut b = Builder::new(f, end);
    let noted: Vec<_> = variables.into_iter().map(|variable| b.get(variable)).collect();
    let fault = Fault {
        code: noted[0],
        thread: noted[1],
        assertion: noted[2..].split_first().map(|(&line, texts)| (line, texts)),
    };
    let has_failed = b.ne(fault.code, 0);
    b.when(has_failed, |b| {
        let is_first = claim_record(b, fault.code);
        b.when(is_first, |b| fill_record(b, &fault));
    });
    b.f.blocks[b.block].exit = Exit::Return;
    ssa::repair(f);
}

/// Makes each fault set a variable for each of its arguments. Returns those, unless the kernel has no fault.
fn note_in_variables(f: &mut Function) -> Option<Vec<Variable>> {
    let order = Cfg::new(f).order;
    let faults = f.code_of(&order).filter(|&value| f.op(value) == Op::Fault);
    let longest = faults.max_by_key(|&fault| f.args(fault).len())?;
    let types: Vec<_> = f.args(longest).iter().map(|&arg| f.ty(arg)).collect();
    let variables: Vec<_> = types.into_iter().map(|ty| f.variables.push(ty)).collect();
    rewrite(f, |b, value| {
        if b.f.op(value) != Op::Fault {
            return None;
        }
        let args = b.f.values[value].args.clone();
        for (&variable, arg) in variables.iter().zip(args) {
            b.set(variable, arg);
        }
        Some(Vec::new())
    });
    Some(variables)
}

fn in_record(b: &mut Builder, offset: u64) -> Value {
    let record = b.launch(LaunchValue::FaultAddress);
    b.add(record, offset)
}

/// Sets the record's code unless it has one, and tells whether it had none.
fn claim_record(b: &mut Builder, code: Value) -> Value {
    let address = in_record(b, layout::CODE);
    let none = b.word(0);
    let access = Access::new(Memory::Global, 4, Order::Relaxed);
    let earlier = b.atomic(Atomic::CompareExchange, access, address, &[none, code]);
    b.eq(earlier, 0)
}

fn fill_record(b: &mut Builder, fault: &Fault) {
    let axes = [Axis::X, Axis::Y, Axis::Z];
    let (block, thread) = match b.f.cluster {
        None => (axes.map(|axis| b.block_id(axis)), fault.thread),
        Some(size) => {
            let (rank, thread) = b.split_thread_index(fault.thread);
            (axes.map(|axis| b.block_id_in_cluster(size, rank, axis)), thread)
        }
    };
    for (offset, index) in layout::BLOCK.into_iter().zip(block) {
        write_word(b, offset, index);
    }
    write_word(b, layout::THREAD, thread);
    if let Some((line, texts)) = fault.assertion {
        write_word(b, layout::ASSERTION_LINE, line);
        for (offset, &text) in layout::TEXTS.into_iter().zip(texts) {
            write_text(b, offset, text);
        }
    }
}

fn write_word(b: &mut Builder, offset: u64, word: Value) {
    let address = in_record(b, offset);
    b.store(Access::new(Memory::Global, 4, Order::Weak), address, &[word]);
}

/// Copies a C string, or as much of it as fits. A null pointer counts as an empty one.
fn write_text(b: &mut Builder, offset: u64, text: Value) {
    let access = Access::new(Memory::Global, 1, Order::Weak);
    let destination = in_record(b, offset);
    let exists = b.ne(text, 0);
    let start = b.constant(Type::I64, 0);
    let terminator = b.word(0);
    b.repeat(&[start], |b, state| {
        let index = state[0];
        let from = b.add(text, index);
        let to = b.add(destination, index);
        let next = b.add(index, 1);
        let byte = b.unless(exists, terminator, |b| b.load(access, from));
        b.store(access, to, &[byte]);
        let has_more = b.ne(byte, 0);
        let has_room = b.below(next, layout::TEXT_BYTES);
        let goes_on = b.and(has_more, has_room);
        (goes_on, vec![next])
    });
}
