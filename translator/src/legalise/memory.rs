//! Turns every access into ones that the target has.
//!
//! Shared, local and control memory are arrays. Afterwards an access to them is of one element, and its first argument
//! is that element's index. What is narrower than an element, or than what the target can access in global memory, is
//! cut out of the whole or merged into it; other threads may be writing its neighbours.

use super::atomics;
use super::field::{Field, place};
use super::offsets::with_offset_last;
use crate::analysis::Cfg;
use crate::ir::{Access, Atomic, Binary, Builder, FloatOp, Function, Memory, Op, Value, rewrite};
use crate::ptx::{Format, Order, Scope};
use crate::target::Needs;
use crate::{Capability, Math, Target};

/// The elements of shared memory. Those of local and control memory are words.
#[derive(Clone, Copy)]
enum Elements {
    Words,
    /// For the sake of 64-bit atomics.
    DoubleWords,
    /// Since every access is of four words.
    Vectors,
    /// Those of each access, in a view of its own. Words stand in for what the target lacks.
    Views {
        has_narrow: bool,
        has_atomics64: bool,
    },
}

struct Legaliser<'a, 't> {
    needs: &'a mut Needs<'t>,
    math: Math,
    shared: Elements,
    /// The memories in which a store is merged into a larger unit by atomics.
    merged_into: Vec<Memory>,
}

pub fn memory(f: &mut Function, math: Math, needs: &mut Needs) {
    let order = Cfg::new(f).order;
    let accesses: Vec<_> =
        f.code_of(&order).filter_map(|value| Some((f.op(value), f.op(value).access()?))).collect();
    require_atomics64(&accesses, needs);
    let shared = shared_elements(&accesses, needs);
    let mut legaliser = Legaliser { needs, math, shared, merged_into: Vec::new() };
    for memory in [Memory::Global, Memory::Shared] {
        let mut writes =
            accesses.iter().filter(|(op, access)| access.memory == memory && !matches!(op, Op::Load(_)));
        if writes.any(|&(_, access)| legaliser.unit(access) > access.bytes) {
            legaliser.merged_into.push(memory);
        }
    }

    rewrite(f, |b, value| {
        let (op, mut access) = (b.f.op(value), b.f.op(value).access()?);
        let mut args = b.f.values[value].args.clone();
        args[0] = with_offset_last(b, args[0]);
        match access.memory {
            Memory::Local => access.order = Order::Weak,
            Memory::Shared => access.scope = Scope::Block,
            _ => {}
        }
        Some(match op {
            Op::Load(_) => legaliser.load(b, access, args[0]),
            // The address and the stride of a matrix count the elements of its array.
            Op::Cooperative(_) => {
                let element =
                    if legaliser.has_vectors(access.memory) { access } else { Access { count: 1, ..access } };
                args[0] = place(b, element, args[0]);
                args[1] = b.shr(args[1], u64::from(element.count.ilog2()));
                vec![b.emit(op.with_access(element), b.f.ty(value), &args)]
            }
            Op::Atomic(atomic, _) => vec![legaliser.atomic(b, atomic, access, args[0], &args[1..])],
            _ => {
                legaliser.store(b, access, args[0], &args[1..]);
                Vec::new()
            }
        })
    });
}

fn require_atomics64(accesses: &[(Op, Access)], needs: &mut Needs) {
    for (_, access) in accesses.iter().filter(|(_, access)| access.bytes == 8 && access.order.is_strong()) {
        let capability = match access.memory {
            Memory::Shared => Capability::SharedAtomics64,
            Memory::Global => Capability::GlobalAtomics64,
            _ => continue,
        };
        // A volatile access makes do without.
        if has(needs.target, capability) || access.order != Order::Volatile {
            needs.used.insert(capability);
        }
    }
}

/// This does not yet rely on the capability. [`super::spill`] may move shared memory to global scratch, so a shared
/// access must be possible in both, and the emitter notes what it needs in the end.
fn has(target: &Target, capability: Capability) -> bool {
    target.capabilities.contains(&capability)
}

fn shared_elements(accesses: &[(Op, Access)], needs: &Needs) -> Elements {
    let mut shared =
        accesses.iter().map(|(_, access)| access).filter(|access| access.memory == Memory::Shared);
    let (target, has_atomics64) = (needs.target, needs.used.contains(&Capability::SharedAtomics64));
    if has(target, Capability::SharedLayout) {
        // An atomic on a word would race with plain accesses to its bytes, so all are narrow or none.
        let has_narrow = shared.all(|access| match access.bytes {
            1 | 2 if access.order.is_strong() => false,
            1 => has(target, Capability::SharedLayout8) && has(target, Capability::Storage8),
            2 => has(target, Capability::SharedLayout16) && has(target, Capability::Storage16),
            _ => true,
        });
        Elements::Views { has_narrow, has_atomics64 }
    } else if has_atomics64 {
        Elements::DoubleWords
    } else if shared.all(|access| access.count == 4) {
        Elements::Vectors
    } else {
        Elements::Words
    }
}

impl Legaliser<'_, '_> {
    fn has_vectors(&self, memory: Memory) -> bool {
        match memory {
            Memory::Shared => matches!(self.shared, Elements::Vectors | Elements::Views { .. }),
            _ => memory == Memory::Global,
        }
    }

    /// The size of the scalars that an access is made of.
    fn unit(&self, access: Access) -> u8 {
        let (target, is_plain) = (self.needs.target, !access.order.is_strong());
        match (access.memory, access.bytes) {
            (Memory::Global, 1) if is_plain && has(target, Capability::Storage8) => 1,
            (Memory::Global, 2) if is_plain && has(target, Capability::Storage16) => 2,
            (Memory::Global, bytes) => bytes.max(4),
            (Memory::Shared, bytes) => match self.shared {
                Elements::Views { has_narrow: true, .. } if bytes < 4 => bytes,
                Elements::Views { has_atomics64, .. } if bytes == 8 && (is_plain || has_atomics64) => 8,
                Elements::DoubleWords => 8,
                _ => 4,
            },
            _ => 4,
        }
    }

    /// The words of an access that must be made one word at a time.
    fn parts(
        &self,
        b: &mut Builder,
        access: Access,
        unit: u8,
        address: Value,
    ) -> Option<Vec<(Access, Value)>> {
        let must_split = access.bytes > unit || (access.count > 1 && !self.has_vectors(access.memory));
        let words = u64::from(access.bytes * access.count / 4);
        must_split.then(|| {
            (0..words)
                .map(|index| (Access { bytes: 4, count: 1, ..access }, b.add(address, 4 * index)))
                .collect()
        })
    }

    fn load(&self, b: &mut Builder, access: Access, address: Value) -> Vec<Value> {
        let unit = self.unit(access);
        if let Some(parts) = self.parts(b, access, unit, address) {
            let words: Vec<_> =
                parts.into_iter().flat_map(|(word, address)| self.load(b, word, address)).collect();
            return if access.count > 1 { words } else { vec![b.pack(&words, 32)] };
        }
        if unit == access.bytes {
            let place = place(b, access, address);
            let loaded = b.load(access, place);
            return b.scalars(loaded);
        }
        let mut field = Field::new(b, access, unit, address);
        // A plain load would race with the atomics that write its neighbours.
        if access.order == Order::Weak && self.merged_into.contains(&access.memory) {
            field.unit.order = Order::Relaxed;
        }
        let whole = b.load(field.unit, field.address);
        vec![field.cut(b, whole)]
    }

    fn store(&self, b: &mut Builder, access: Access, address: Value, values: &[Value]) {
        let unit = self.unit(access);
        if let Some(parts) = self.parts(b, access, unit, address) {
            let words = if access.count > 1 {
                values.to_vec()
            } else {
                vec![b.low_word(values[0]), b.high_word(values[0])]
            };
            return parts
                .into_iter()
                .zip(words)
                .for_each(|((word, at), value)| self.store(b, word, at, &[value]));
        }
        if unit == access.bytes {
            let place = place(b, access, address);
            b.store(access, place, values);
            return;
        }
        let field = Field::new(b, access, unit, address);
        if access.memory == Memory::Local {
            let old = b.load(field.unit, field.address);
            let new = field.merge(b, old, values[0]);
            b.store(field.unit, field.address, &[new]);
        } else if access.order.is_strong() {
            field.update(b, |_, _| values[0]);
        } else {
            // Threads that store the same value at once do not disturb each other.
            let (ty, relaxed) = (field.unit.ty(), Access { order: Order::Relaxed, ..field.unit });
            for (op, others) in [(Binary::And, u64::MAX), (Binary::Or, 0)] {
                let others = b.constant(ty, others);
                let operand = field.merge(b, others, values[0]);
                b.atomic(Atomic::Integer(op), relaxed, field.address, &[operand]);
            }
        }
    }

    fn atomic(
        &mut self,
        b: &mut Builder,
        op: Atomic,
        access: Access,
        address: Value,
        values: &[Value],
    ) -> Value {
        let unit = self.unit(access);
        let field = Field::new(b, access, unit, address);
        let is_whole = unit == access.bytes;
        let has_largest_limit = b.f.as_constant(values[0]) == Some(u32::MAX.into());
        match op {
            Atomic::Integer(_) | Atomic::Exchange | Atomic::CompareExchange if is_whole => {
                b.atomic(op, access, field.address, values)
            }
            // These then wrap around as a sum does.
            Atomic::Increment | Atomic::Decrement if is_whole && has_largest_limit => {
                let step = b.word(if op == Atomic::Increment { 1 } else { u64::MAX });
                b.atomic(Atomic::Integer(Binary::Add), access, field.address, &[step])
            }
            Atomic::Float(FloatOp::Add, format) if self.adds_floats(format, access.memory) => match self.math
            {
                Math::Fast => b.atomic(op, access, field.address, values),
                Math::Exact => atomics::exact_sum(b, format, access, &field, values[0]),
            },
            _ => atomics::in_loop(b, op, access, &field, values),
        }
    }

    /// Whether the target has an atomic sum that is good enough. If so, this relies on how it rounds.
    fn adds_floats(&mut self, format: Format, memory: Memory) -> bool {
        use Capability::*;
        let (in_global, in_shared) = match format {
            Format::F32 => (GlobalFloatAdd32, SharedFloatAdd32),
            Format::F64 => (GlobalFloatAdd64, SharedFloatAdd64),
            _ => return false,
        };
        let arithmetic: &[_] = match (format, self.math) {
            (Format::F32, Math::Fast) => &[Arithmetic32],
            (Format::F32, Math::Exact) => &[Arithmetic32, RoundToNearest32, SpecialValues32],
            (_, Math::Fast) => &[Float64, Arithmetic64],
            (_, Math::Exact) => &[Float64, Arithmetic64, RoundToNearest64, SpecialValues64],
        };
        let target = self.needs.target;
        let has_view = matches!(self.shared, Elements::Views { .. }) && has(target, in_shared);
        has(target, in_global) && (memory == Memory::Global || has_view) && self.needs.take(arithmetic)
    }
}
