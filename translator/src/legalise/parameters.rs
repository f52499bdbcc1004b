//! Where a kernel's parameters come from: push constants while they fit, and otherwise a buffer.
//!
//! [`read_parameters`] runs early and leaves no access to [`Memory::Parameters`]. [`push_constants`] runs last, when it is
//! known which launch values the kernel needs beside them.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use crate::analysis::Cfg;
use crate::description::{LaunchValue, PushConstants};
use crate::ir::{Access, Builder, Function, Input, Memory, Op, Value, rewrite};
use crate::ptx::Order;

/// The sizes of push constants that are worth padding. Smaller ones need no fetch, and larger ones several anyway.
const ONE_FETCH: RangeInclusive<u32> = 17..=64;

/// Turns reads at constant offsets into inputs, and the others into reads of the buffer.
pub fn read_parameters(f: &mut Function, parameter_bytes: u32) {
    rewrite(f, |b, value| {
        let access = b.f.op(value).access().filter(|access| access.memory == Memory::Parameters)?;
        let offset = b.f.args(value)[0];
        let bytes = u64::from(access.bytes);
        let count = u64::from(access.count);
        let is_inside = |start: &u64| start + bytes * count <= parameter_bytes.into();
        let Some(start) = b.f.as_constant(offset).filter(is_inside) else {
            let loaded = from_buffer(b, access, offset);
            return Some(b.scalars(loaded));
        };
        Some((0..count).map(|index| from_inputs(b, start + index * bytes, bytes)).collect())
    });
}

/// A scalar that is aligned to its size.
fn from_inputs(b: &mut Builder, offset: u64, bytes: u64) -> Value {
    let word_offset = (offset & !3) as u32;
    let low = b.input(Input::ParameterWord(word_offset));
    let high = b.input(Input::ParameterWord(word_offset + 4));
    if bytes == 8 { b.pack(&[low, high], 32) } else { b.field(low, offset % 4 * 8, 8 * bytes as u32, false) }
}

fn from_buffer(b: &mut Builder, access: Access, offset: Value) -> Value {
    let buffer = b.launch(LaunchValue::ParameterAddress);
    let offset = b.widen(offset);
    let address = b.add(buffer, offset);
    b.load(Access { memory: Memory::Global, order: Order::ReadOnly, ..access }, address)
}

/// Lays out the push constants for the inputs that are still in use, in at most `room` bytes.
pub fn push_constants(f: &mut Function, parameter_bytes: u32, room: u32) -> PushConstants {
    let used = used_inputs(f);
    let with_parameters = lay_out(&used, Some(parameter_bytes));
    let reads_buffer = used.contains(&Input::Launch(LaunchValue::ParameterAddress));
    if with_parameters.bytes <= room && !reads_buffer {
        return with_parameters;
    }
    load_parameters_on_entry(f, &used);
    lay_out(&used_inputs(f), None)
}

fn used_inputs(f: &Function) -> BTreeSet<Input> {
    let order = Cfg::new(f).order;
    let as_input = |value| if let Op::Input(input) = f.op(value) { Some(input) } else { None };
    f.uses_in(&order).filter_map(as_input).collect()
}

/// Replaces each word of the parameters by a load from the buffer, before all other code.
fn load_parameters_on_entry(f: &mut Function, used: &BTreeSet<Input>) {
    let code = std::mem::take(&mut f.blocks[f.entry].code);
    f.replace_inputs(|f, input| {
        let Input::ParameterWord(offset) = input else { return None };
        let mut b = Builder::new(f, f.entry);
        let offset = b.word(offset.into());
        let access = Access::new(Memory::Global, 4, Order::ReadOnly);
        used.contains(&input).then(|| from_buffer(&mut b, access, offset))
    });
    f.blocks[f.entry].code.extend(code);
    f.resolve_aliases();
}

/// The launch values among these inputs follow the parameters, if those are push constants too.
fn lay_out(inputs: &BTreeSet<Input>, parameter_bytes: Option<u32>) -> PushConstants {
    let as_launch_value = |&input| if let Input::Launch(value) = input { Some(value) } else { None };
    let mut launch_values: Vec<_> = inputs.iter().filter_map(as_launch_value).collect();
    // The widest come first, which keeps padding small.
    launch_values.sort_by_key(|value| Reverse(value.bytes()));

    let mut layout = PushConstants::new(parameter_bytes);
    for value in launch_values {
        layout.push(value);
    }
    // Intel's compiler fetches push constants in one message only if those in use span a power of two of bytes.
    if ONE_FETCH.contains(&layout.bytes)
        && let Some(last) = layout.values.last_mut()
    {
        layout.bytes = layout.bytes.next_power_of_two();
        last.offset = layout.bytes - last.value.bytes();
    }
    layout
}
