//! Turns every access into ones that the target has.
//!
//! Shared, local and control memory are arrays. Afterwards an access to them is of one element, and its first argument
//! is that element's index. What is narrower than an element, or than what the target can access in global memory, is
//! cut out of the whole or merged into it; other threads may be writing its neighbours.

use super::atomics;
use super::field::{Field, address_or_index};
use super::offsets::with_offset_last;
use crate::analysis::Cfg;
use crate::ir::{
    Access, Atomic, Binary, Builder, FloatOp, Function, Instruction, Memory, Op, Value, rewrite,
};
use crate::ptx::{Format, Order, Scope};
use crate::target::{Needs, is_for_naga};
use crate::{Capability, Emulation, Math, Target};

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
        let is_write = |(op, access): &&(Op, Access)| access.memory == memory && !matches!(op, Op::Load(_));
        if accesses.iter().filter(is_write).any(|&(_, access)| legaliser.unit(access) > access.bytes) {
            legaliser.merged_into.push(memory);
            legaliser.needs.emulations.insert(Emulation::NarrowStores);
        }
    }
    rewrite(f, |b, value| legaliser.instruction(b, value));
}

/// Notes the 64-bit atomics that the kernel needs, whether or not the target has them: they are never emulated.
fn require_atomics64(accesses: &[(Op, Access)], needs: &mut Needs) {
    for (_, access) in accesses.iter().filter(|(_, access)| access.bytes == 8 && access.order.is_strong()) {
        let capability = match access.memory {
            Memory::Shared => Capability::SharedAtomics64,
            Memory::Global => Capability::GlobalAtomics64,
            Memory::Local | Memory::Parameters | Memory::Control | Memory::Cluster | Memory::Generic => {
                continue;
            }
        };
        // A volatile access makes do without.
        if has(needs.target, capability) || access.order != Order::Volatile {
            needs.used.insert(capability);
        } else if access.memory == Memory::Shared || needs.target.binds_memory() {
            needs.emulations.insert(Emulation::WideVolatiles);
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
    let target = needs.target;
    let has_atomics64 = needs.used.contains(&Capability::SharedAtomics64);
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
    fn instruction(&mut self, b: &mut Builder, value: Value) -> Option<Vec<Value>> {
        let op = b.f.op(value);
        let mut access = op.access()?;
        let Instruction { ty, mut args, .. } = b.f.values[value].clone();
        let address = with_offset_last(b, args[0]);
        match access.memory {
            // No other thread can see it.
            Memory::Local => access.order = Order::Weak,
            Memory::Shared => access.scope = Scope::Block,
            Memory::Global | Memory::Control => {}
            Memory::Parameters | Memory::Cluster | Memory::Generic => {
                unreachable!("earlier passes remove these accesses")
            }
        }
        match op {
            Op::Load(_) => Some(self.load(b, access, address)),
            Op::Store(_) => {
                self.store(b, access, address, &args[1..]);
                Some(Vec::new())
            }
            Op::Atomic(atomic, _) => Some(vec![self.atomic(b, atomic, access, address, &args[1..])]),
            // The address and the stride of a matrix count the elements of its array.
            Op::Cooperative(_) => {
                let element =
                    if self.has_vectors(access.memory) { access } else { Access { count: 1, ..access } };
                args[0] = address_or_index(b, element, address);
                args[1] = b.shr(args[1], u64::from(element.count.ilog2()));
                Some(vec![b.emit(op.with_access(element), ty, &args)])
            }
            Op::Matrix(_) => unreachable!("operations on fragments are removed earlier"),
            // None of these has an access.
            Op::Const(_) | Op::Input(_) | Op::Parameter | Op::Alias => None,
            Op::Get(_) | Op::Set(_) | Op::Restore(_) | Op::Save(_) => None,
            Op::Unary(_) | Op::Binary(_) | Op::Ternary(_) | Op::Compare(_) | Op::Select => None,
            Op::Extract(_) | Op::Join | Op::Split | Op::Float(_) | Op::Native(_) | Op::Call(_) => None,
            Op::Warp(_) | Op::Shuffle | Op::ShuffleXor | Op::Ballot | Op::Reduce(_) => None,
            Op::Fence(_) | Op::Barrier | Op::SubgroupBarrier | Op::Lockstep => None,
            Op::KeepRolled | Op::Fault => None,
        }
    }

    fn has_vectors(&self, memory: Memory) -> bool {
        match memory {
            Memory::Global => true,
            Memory::Shared => matches!(self.shared, Elements::Vectors | Elements::Views { .. }),
            Memory::Local | Memory::Parameters | Memory::Control | Memory::Cluster | Memory::Generic => false,
        }
    }

    /// The size of the scalars that an access is made of.
    fn unit(&self, access: Access) -> u8 {
        let target = self.needs.target;
        let is_plain = !access.order.is_strong();
        match (access.memory, access.bytes) {
            (Memory::Global, 1) if is_plain && has(target, Capability::Storage8) => 1,
            (Memory::Global, 2) if is_plain && has(target, Capability::Storage16) => 2,
            (Memory::Global, bytes) => bytes.max(4),
            (Memory::Shared, bytes) => match self.shared {
                Elements::Views { has_narrow: true, .. } if bytes < 4 => bytes,
                Elements::Views { has_atomics64, .. } if bytes == 8 && (is_plain || has_atomics64) => 8,
                Elements::DoubleWords => 8,
                Elements::Words | Elements::Vectors | Elements::Views { .. } => 4,
            },
            (Memory::Local | Memory::Parameters | Memory::Control | Memory::Cluster | Memory::Generic, _) => {
                4
            }
        }
    }

    /// Whether an access must be made one word at a time.
    fn must_split(&self, access: Access) -> bool {
        access.bytes > self.unit(access) || (access.count > 1 && !self.has_vectors(access.memory))
    }

    /// Gives the words of a vector, or one scalar.
    fn load(&self, b: &mut Builder, access: Access, address: Value) -> Vec<Value> {
        if self.must_split(access) {
            let mut words = Vec::new();
            for address in word_addresses(b, access, address) {
                words.extend(self.load(b, one_word(access), address));
            }
            return if access.count > 1 { words } else { vec![b.pack(&words, 32)] };
        }
        let unit = self.unit(access);
        if unit == access.bytes {
            let address = address_or_index(b, access, address);
            let loaded = b.load(access, address);
            return b.scalars(loaded);
        }
        let mut field = Field::new(b, access, unit, address);
        // A plain load would race with the atomics that write its neighbours.
        if access.order == Order::Weak && self.merged_into.contains(&access.memory) {
            field.unit.order = Order::Relaxed;
        }
        let whole = b.load(field.unit, field.address);
        vec![field.extract(b, whole)]
    }

    fn store(&self, b: &mut Builder, access: Access, address: Value, values: &[Value]) {
        if self.must_split(access) {
            let addresses = word_addresses(b, access, address);
            let words = if access.count > 1 {
                values.to_vec()
            } else {
                vec![b.low_word(values[0]), b.high_word(values[0])]
            };
            for (address, word) in addresses.into_iter().zip(words) {
                self.store(b, one_word(access), address, &[word]);
            }
            return;
        }
        let unit = self.unit(access);
        if unit == access.bytes {
            let address = address_or_index(b, access, address);
            b.store(access, address, values);
            return;
        }
        let field = Field::new(b, access, unit, address);
        if access.memory == Memory::Local {
            let old = b.load(field.unit, field.address);
            let new = field.insert(b, old, values[0]);
            b.store(field.unit, field.address, &[new]);
        } else if access.order.is_strong() {
            field.update(b, |_, _| values[0]);
        } else {
            // An `and` clears the field's zeros and an `or` sets its ones, so threads that store the same value at once
            // do not disturb each other.
            let relaxed = Access { order: Order::Relaxed, ..field.unit };
            for (op, neutral) in [(Binary::And, u64::MAX), (Binary::Or, 0)] {
                let neutral = b.constant(field.unit.ty(), neutral);
                let operand = field.insert(b, neutral, values[0]);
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
        // naga takes every atomic on unsigned words for unsigned.
        let is_signed = matches!(
            op,
            Atomic::Integer(Binary::Minimum { signed: true } | Binary::Maximum { signed: true })
        );
        let is_native = is_whole && !(is_signed && is_for_naga(self.needs.target));
        match op {
            Atomic::Integer(_) | Atomic::Exchange | Atomic::CompareExchange if is_native => {
                b.atomic(op, access, field.address, values)
            }
            // These then wrap around as a sum does.
            Atomic::Increment | Atomic::Decrement if is_whole && has_largest_limit => {
                let step = b.word(if op == Atomic::Increment { 1 } else { u64::MAX });
                b.atomic(Atomic::Integer(Binary::Add), access, field.address, &[step])
            }
            Atomic::Float(FloatOp::Add, format) if self.adds_floats(format, access.memory) => {
                self.float_sum(b, op, format, access, &field, values[0])
            }
            Atomic::AddKeepingSubnormals if self.adds_floats(Format::F32, access.memory) => {
                self.float_sum(b, op, Format::F32, access, &field, values[0])
            }
            Atomic::Integer(_)
            | Atomic::Exchange
            | Atomic::CompareExchange
            | Atomic::Increment
            | Atomic::Decrement
            | Atomic::AddKeepingSubnormals
            | Atomic::Float(..) => {
                self.needs.emulations.insert(Emulation::Atomics);
                atomics::in_loop(b, op, access, &field, values)
            }
        }
    }

    /// An atomic sum of floats, by way of the device's own.
    fn float_sum(
        &self,
        b: &mut Builder,
        op: Atomic,
        format: Format,
        access: Access,
        field: &Field,
        operand: Value,
    ) -> Value {
        match self.math {
            Math::Fast => b.atomic(Atomic::Float(FloatOp::Add, format), access, field.address, &[operand]),
            Math::Exact => atomics::exact_sum(b, op, format, access, field, operand),
        }
    }

    /// Whether the target has an atomic sum that is good enough. If so, this relies on how it rounds.
    fn adds_floats(&mut self, format: Format, memory: Memory) -> bool {
        use Capability::*;
        let (in_global, in_shared) = match format {
            Format::F32 => (GlobalFloatAdd32, SharedFloatAdd32),
            Format::F64 => (GlobalFloatAdd64, SharedFloatAdd64),
            Format::Tf32 | Format::F16 | Format::Bf16 => return false,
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

fn one_word(access: Access) -> Access {
    Access { bytes: 4, count: 1, ..access }
}

fn word_addresses(b: &mut Builder, access: Access, address: Value) -> Vec<Value> {
    let bytes = u64::from(access.bytes * access.count);
    (0..bytes).step_by(4).map(|offset| b.add(address, offset)).collect()
}
