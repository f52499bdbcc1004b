//! Keeps local memory in values, where every access to it has a constant address.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;

use super::{simplify, ssa};
use crate::analysis::Cfg;
use crate::ir::{self, Binary, Function, Input, Memory, Op, Type, Unary, Value, Words, rewrite};

/// Unoptimised code passes a pointer through one variable for each call. The bound keeps the time linear.
const ROUNDS: usize = 8;

/// A pointer to a known place in a local variable.
#[derive(Clone, Copy)]
struct Pointer {
    /// Where the variable starts.
    variable: u32,
    address: u64,
    /// Whether the window has been added.
    is_generic: bool,
}

/// Promotes each variable whose address is used for nothing but accesses at constant offsets. That may show the same
/// of another, whose address it held. Afterwards the variables' addresses are constants like any other.
pub fn promote_variables(f: &mut Function) {
    if !f.values.keys().any(|value| matches!(f.op(value), Op::Input(Input::LocalVariable(_)))) {
        return;
    }
    for _ in 0..ROUNDS {
        simplify::simplify(f);
        let order = Cfg::new(f).order;
        let (pointers, escaped) = follow_pointers(f, &order);
        let mut addresses = SecondaryMap::new();
        for access in f.code_of(&order).filter(|&value| f.op(value).access().is_some()) {
            let pointer = pointer_in(f, &pointers, f.args(access)[0]);
            addresses[access] = pointer.filter(|to| !escaped.contains(&to.variable)).map(|to| to.address);
        }
        if addresses.values().all(Option::is_none) {
            break;
        }
        promote(f, &addresses);
    }
    f.replace_inputs(|f, input| match input {
        Input::LocalVariable(start) => Some(f.constant(Type::I32, start.into())),
        _ => None,
    });
}

fn pointer_in(
    f: &Function,
    pointers: &SecondaryMap<Value, Option<Pointer>>,
    value: Value,
) -> Option<Pointer> {
    match f.op(value) {
        Op::Input(Input::LocalVariable(variable)) => {
            Some(Pointer { variable, address: variable.into(), is_generic: false })
        }
        _ => pointers[value],
    }
}

/// Also gives the variables whose addresses are put to any other use.
fn follow_pointers(
    f: &Function,
    order: &[ir::Block],
) -> (SecondaryMap<Value, Option<Pointer>>, FxHashSet<u32>) {
    let mut pointers = SecondaryMap::new();
    let mut escaped = FxHashSet::default();
    for &block in order {
        for &value in &f.blocks[block].code {
            for (position, &arg) in f.args(value).iter().enumerate() {
                let Some(pointer) = pointer_in(f, &pointers, arg) else { continue };
                let memory = if pointer.is_generic { Memory::Generic } else { Memory::Local };
                let is_address = position == 0
                    && matches!(f.op(value), Op::Load(access) | Op::Store(access) if access.memory == memory);
                pointers[value] = moved(f, value, position, pointer);
                if pointers[value].is_none() && !is_address {
                    escaped.insert(pointer.variable);
                }
            }
        }
        let passed = f.blocks[block].exit.uses().filter_map(|used| pointer_in(f, &pointers, used));
        escaped.extend(passed.map(|pointer| pointer.variable));
    }
    (pointers, escaped)
}

/// What an instruction makes of the pointer that is its argument at this position.
fn moved(f: &Function, value: Value, position: usize, pointer: Pointer) -> Option<Pointer> {
    let op = match f.op(value) {
        Op::Unary(Unary::ZeroExtend | Unary::SignExtend | Unary::Truncate) if !pointer.is_generic => {
            return Some(pointer);
        }
        Op::Binary(op) => op,
        _ => return None,
    };
    let window = Op::Input(Input::Window(Memory::Local));
    match (op, f.op(f.args(value)[1 - position])) {
        (Binary::Add, other) if other == window && !pointer.is_generic => {
            Some(Pointer { is_generic: true, ..pointer })
        }
        (Binary::Subtract, other) if other == window && pointer.is_generic && position == 0 => {
            Some(Pointer { is_generic: false, ..pointer })
        }
        (Binary::Add | Binary::Or, Op::Const(bits)) => {
            let address = ir::evaluate(op, Type::I64, pointer.address, bits)? & f.ty(value).all_ones();
            (address < crate::limits::LOCAL_BYTES).then_some(Pointer { address, ..pointer })
        }
        _ => None,
    }
}

/// Promotes all of local memory, if its addresses have become constant by now.
pub fn promote_locals(f: &mut Function) {
    let order = Cfg::new(f).order;
    let is_local = |op: Op| op.access().is_some_and(|access| access.memory == Memory::Local);
    let mut addresses = SecondaryMap::new();
    for access in f.code_of(&order).filter(|&value| is_local(f.op(value))) {
        addresses[access] = f.as_constant(f.args(access)[0]);
        if addresses[access].is_none() || !matches!(f.op(access), Op::Load(_) | Op::Store(_)) {
            return;
        }
    }
    if addresses.values().any(Option::is_some) {
        promote(f, &addresses);
    }
}

/// Replaces the loads and stores that are given an address.
fn promote(f: &mut Function, addresses: &SecondaryMap<Value, Option<u64>>) {
    let mut words = Words::default();
    rewrite(f, |b, value| {
        let address = addresses[value]?;
        let access = b.f.op(value).access()?;
        let args = b.f.values[value].args.clone();
        let bytes = u64::from(access.bytes);
        let at = |index: u64| address + index * bytes;
        Some(match b.f.op(value) {
            Op::Load(_) => (0..access.count.into()).map(|index| words.read(b, at(index), bytes)).collect(),
            _ => {
                for (index, &stored) in (0..).zip(&args[1..]) {
                    words.write(b, at(index), bytes, stored);
                }
                Vec::new()
            }
        })
    });
    ssa::repair(f);
}
