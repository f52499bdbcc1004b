//! Turns accesses to global memory into accesses to words of storage buffers, as [`Bindings`] describes them.
//!
//! A pointer from the host has a binding of its own, and an access through it needs only the low word of its address. Any other
//! access selects: it compares the high word with that of each binding.

mod pointers;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::field::address_or_index;
use super::join_words;
use crate::analysis::{Cfg, Loops};
use crate::description::{Bindings, LaunchValue, Pointer};
use crate::ir::{Access, Buffer, Builder, Function, Input, Instruction, Memory, Op, Type, Value, rewrite};
use crate::ptx::Order;
use crate::target::Needs;
use crate::{Emulation, Target};

/// An access that selects is written once for each binding, so a kernel that has one gets no more than these.
const MOST_TO_SELECT_FROM: u32 = 2 * Bindings::MOST_SPARE;

const PARAMETERS: Pointer = Pointer::Launch(LaunchValue::ParameterAddress);

/// Notes on each global access the parameter that its address is computed from, or that it may lead anywhere.
///
/// This is for the scheduled form, which hides that: its threads keep pointers in registers that many values share.
pub fn name_buffers(f: &mut Function, target: &Target) {
    // A pointer is known by the join of its words, which the passes before `joins` would not see through.
    let mut joined = f.clone();
    join_words(&mut joined, target);
    let cfg = Cfg::new(&joined);
    let bases = pointers::Bases::new(&joined, &cfg);
    for value in joined.code_of(&cfg.order) {
        let op = joined.op(value);
        let Some(access) = op.access().filter(|_| is_global(op)) else { continue };
        let buffer = match bases.pointer_of(joined.args(value)[0]) {
            Some(Pointer::ParameterAt(offset)) => offset.try_into().map_or(Buffer::Any, Buffer::ParameterAt),
            // A launch value is seldom carried. If it is, the access selects.
            Some(_) => continue,
            // Otherwise `bind_memory` could take a pointer that is reloaded from local memory for an index.
            None => Buffer::Any,
        };
        f.values[value].op = op.with_access(Access { buffer: Some(buffer), ..access });
    }
}

/// Takes accesses of whole words. `pushes_parameters` tells where the parameters are.
pub fn bind_memory(f: &mut Function, pushes_parameters: bool, needs: &mut Needs) -> Bindings {
    let cfg = Cfg::new(f);
    let bases = pointers::Bases::new(f, &cfg);
    let mut accesses = BTreeMap::new();
    let mut weights: BTreeMap<Option<Pointer>, usize> = BTreeMap::new();
    let loops = Loops::new(&cfg);
    for &block in &cfg.order {
        for value in f.code_of(&[block]).filter(|&value| is_global(f.op(value))) {
            let pointer = match f.op(value).access().and_then(|access| access.buffer) {
                Some(Buffer::ParameterAt(offset)) => Some(Pointer::ParameterAt(offset.into())),
                Some(Buffer::Any) => None,
                None => bases.pointer_of(f.args(value)[0]),
            };
            accesses.insert(value, pointer);
            *weights.entry(pointer).or_default() += 1 + 8 * loops.around(block).count();
        }
    }
    if !pushes_parameters && weights.contains_key(&None) {
        // A pointer of unknown origin may lead to the parameters, which following pointers does not bind.
        weights.entry(Some(PARAMETERS)).or_default();
    }

    let bindings = choose(&weights, needs.target.most_storage_buffers());
    let high_words = if bindings.spare == 0 {
        Vec::new()
    } else {
        needs.emulations.insert(Emulation::Pointers);
        read_high_words(f, &bindings, pushes_parameters)
    };
    rewrite(f, |b, value| {
        let pointer = *accesses.get(&value)?;
        let instruction = b.f.values[value].clone();
        let low = b.low_word(instruction.args[0]);
        let words = match bindings.direct.iter().position(|&direct| Some(direct) == pointer) {
            Some(binding) => access_binding(b, &instruction, binding, low),
            None => {
                let high = b.high_word(instruction.args[0]);
                select(b, high, &high_words, 0, &|b, binding| access_binding(b, &instruction, binding, low))
            }
        };
        Some(if instruction.ty == Type::I64 { vec![b.pack(&words, 32)] } else { words })
    });
    bindings
}

fn is_global(op: Op) -> bool {
    op.access().is_some_and(|access| access.memory == Memory::Global)
}

/// `weights` tells how much each pointer is used, and under `None` those of unknown origin.
fn choose(weights: &BTreeMap<Option<Pointer>, usize>, limit: u32) -> Bindings {
    let mut bindings = Bindings::default();
    bindings.follows_pointers = weights.contains_key(&None);
    bindings.direct = weights.keys().flatten().copied().collect();
    // A binding's number must fit an `Access`.
    if !bindings.follows_pointers && bindings.count() <= limit.min(u8::MAX.into()) {
        return bindings;
    }

    let count = limit.min(MOST_TO_SELECT_FROM);
    // To select, a kernel needs its parameters. It seldom reports a fault.
    let is_rare = |pointer| pointer == Pointer::Launch(LaunchValue::FaultAddress);
    bindings
        .direct
        .sort_by_key(|&pointer| (pointer != PARAMETERS, is_rare(pointer), Reverse(weights[&Some(pointer)])));
    bindings.selected = bindings.direct.split_off(bindings.direct.len().min(count as usize / 2));
    bindings.direct.sort();
    bindings.selected.sort();
    bindings.spare = (count - bindings.count()).min(Bindings::MOST_SPARE);
    bindings
}

/// Reads the high word of each binding, at the start of the kernel.
fn read_high_words(f: &mut Function, bindings: &Bindings, pushes_parameters: bool) -> Vec<Value> {
    let code = std::mem::take(&mut f.blocks[f.entry].code);
    let mut b = Builder::new(f, f.entry);
    let mut high_words = Vec::new();
    for &pointer in &bindings.direct {
        let [low, high] = match pointer {
            Pointer::ParameterAt(offset) => [offset, offset + 4].map(|offset| match pushes_parameters {
                true => b.input(Input::ParameterWord(offset)),
                false => load_parameter_word(&mut b, bindings, offset),
            }),
            Pointer::Launch(address) => {
                let address = b.launch(address);
                [b.low_word(address), b.high_word(address)]
            }
            _ => unreachable!("no address is found to come from {pointer:?}"),
        };
        // As in `Bindings::high_word`.
        let borrowed = b.shr(low, 31);
        high_words.push(b.add(high, borrowed));
    }
    let of_spare = b.launch(LaunchValue::SpareHighWords);
    for spare in 0..bindings.spare {
        let position = u64::from(spare * Bindings::HIGH_WORD_BITS);
        high_words.push(b.field(of_spare, position, Bindings::HIGH_WORD_BITS, false));
    }
    f.blocks[f.entry].code.extend(code);
    high_words
}

fn load_parameter_word(b: &mut Builder, bindings: &Bindings, offset: u32) -> Value {
    let binding = bindings.direct.iter().position(|&pointer| pointer == PARAMETERS);
    let word =
        word_in(binding.expect("the parameters come first"), Access::new(Memory::Global, 4, Order::ReadOnly));
    let buffer = b.launch(LaunchValue::ParameterAddress);
    let start = b.low_word(buffer);
    let address = b.add(start, u64::from(offset));
    let index = address_or_index(b, word, address);
    b.load(word, index)
}

/// Makes an access in the first binding from `binding` on that has this high word. A wild pointer gets the last.
fn select(
    b: &mut Builder,
    high: Value,
    high_words: &[Value],
    binding: usize,
    access: &dyn Fn(&mut Builder, usize) -> Vec<Value>,
) -> Vec<Value> {
    if binding + 1 == high_words.len() {
        return access(b, binding);
    }
    let is_there = b.eq(high, high_words[binding]);
    b.if_else(is_there, |b| access(b, binding), |b| select(b, high, high_words, binding + 1, access))
}

fn word_in(binding: usize, access: Access) -> Access {
    Access { bytes: 4, count: 1, binding: Some(binding as u8), ..access }
}

/// Makes an access a word at a time, from an offset in bytes on. Gives the words that it reads.
fn access_binding(b: &mut Builder, instruction: &Instruction, binding: usize, offset: Value) -> Vec<Value> {
    let whole = instruction.op.access().expect("it is an access");
    let word = word_in(binding, whole);
    let first = address_or_index(b, word, offset);
    let operands = &instruction.args[1..];
    let mut results = Vec::new();
    for position in 0..whole.bytes * whole.count / 4 {
        let index = b.add(first, u64::from(position));
        match instruction.op {
            Op::Atomic(op, _) => results.push(b.atomic(op, word, index, operands)),
            Op::Store(_) if whole.bytes == 8 => {
                let half = b.field(operands[0], 32 * u64::from(position), 32, false);
                b.store(word, index, &[half]);
            }
            Op::Store(_) => b.store(word, index, &[operands[usize::from(position)]]),
            _ => results.push(b.load(word, index)),
        }
    }
    results
}
