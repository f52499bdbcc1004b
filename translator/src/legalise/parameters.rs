//! Where a kernel's parameters come from: push constants while they fit, and otherwise a buffer.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use crate::Target;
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
        let (offset, bytes) = (b.f.args(value)[0], u64::from(access.bytes));
        let is_inside = |start: &u64| start + bytes * u64::from(access.count) <= parameter_bytes.into();
        let Some(start) = b.f.as_constant(offset).filter(is_inside) else {
            let loaded = from_buffer(b, access, offset);
            return Some(b.scalars(loaded));
        };
        let scalar = |index: u64| {
            let at = start + index * bytes;
            let [low, high] = [0, 4].map(|step| b.input(Input::ParameterWord((at & !3) as u32 + step)));
            if bytes == 8 {
                b.pack(&[low, high], 32)
            } else {
                b.field(low, at % 4 * 8, 8 * bytes as u32, false)
            }
        };
        Some((0..access.count.into()).map(scalar).collect())
    });
}

fn from_buffer(b: &mut Builder, access: Access, offset: Value) -> Value {
    let (buffer, offset) = (b.launch(LaunchValue::ParameterAddress), b.widen(offset));
    let address = b.add(buffer, offset);
    b.load(Access { memory: Memory::Global, order: Order::ReadOnly, ..access }, address)
}

/// Lays out the push constants for the inputs that are still in use.
pub fn push_constants(f: &mut Function, parameter_bytes: u32, target: &Target) -> PushConstants {
    let inputs = |f: &Function| -> BTreeSet<_> {
        let order = Cfg::new(f).order;
        f.uses_in(&order)
            .filter_map(|used| if let Op::Input(input) = f.op(used) { Some(input) } else { None })
            .collect()
    };
    let used = inputs(f);
    let inline = lay_out(&used, Some(parameter_bytes));
    if inline.bytes <= target.push_constant_bytes
        && !used.contains(&Input::Launch(LaunchValue::ParameterAddress))
    {
        return inline;
    }
    let code = std::mem::take(&mut f.blocks[f.entry].code);
    f.replace_inputs(|f, input| {
        let Input::ParameterWord(offset) = input else { return None };
        let mut b = Builder::new(f, f.entry);
        let offset = b.word(offset.into());
        used.contains(&input)
            .then(|| from_buffer(&mut b, Access::new(Memory::Global, 4, Order::ReadOnly), offset))
    });
    f.blocks[f.entry].code.extend(code);
    f.resolve_aliases();
    lay_out(&inputs(f), None)
}

/// Addresses sort first, which keeps padding small.
fn lay_out(inputs: &BTreeSet<Input>, parameter_bytes: Option<u32>) -> PushConstants {
    let mut layout = PushConstants::new(parameter_bytes);
    for &input in inputs {
        if let Input::Launch(value) = input {
            layout.push(value);
        }
    }
    // Intel's compiler fetches push constants in one message only if those in use span a power of two of bytes.
    if let Some(last) = layout.values.last_mut().filter(|_| ONE_FETCH.contains(&layout.bytes)) {
        layout.bytes = layout.bytes.next_power_of_two();
        last.offset = layout.bytes - last.value.bytes();
    }
    layout
}
