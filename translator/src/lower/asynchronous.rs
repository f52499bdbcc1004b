//! `cp.async`, which copies at once, and `mbarrier`.
//!
//! An mbarrier's first word holds the parity of its phase above the arrivals that are pending, and is also the
//! state that an arrival returns. Its second word is the number that each phase expects.
//!
//! PTX manual: 9.7.9.26, "Asynchronous copy", and 9.7.14.16, `mbarrier`.

use super::Lowering;
use crate::ir::{Access, Atomic, Binary, Builder, Type, Value};
use crate::ptx::{self, MbarrierOp, Order};

const PHASE_SHIFT: u64 = 31;
const PHASE: u64 = 1 << PHASE_SHIFT;
const PENDING: u64 = PHASE - 1;

impl Lowering<'_> {
    pub(super) fn copy(&mut self, to: ptx::Access, from: ptx::Access, bytes: u32, sources: &[Value]) {
        let (write, target) = self.locate(to, sources[0], 4);
        let (read, source) = self.locate(from, sources[1], 4);
        let b = &mut self.b;
        let count = bytes as u8 / 4;
        let size = match sources.get(3) {
            Some(&ignores_source) => b.select(ignores_source, 0, sources[2]),
            None => sources[2],
        };
        // The source is aligned to the whole copy, so that much can be read if any can.
        let load = |b: &mut Builder| {
            let loaded = b.load(Access { count, ..read }, source);
            b.scalars(loaded)
        };
        let reads = b.ne(size, 0);
        let zeros = vec![b.word(0); count.into()];
        let mut words = b.if_else(reads, load, |_| zeros);
        let may_be_partial = b.possible_bits(size) & u64::from(bytes - 1) != 0;
        if may_be_partial {
            for (end, word) in (4_u64..).step_by(4).zip(&mut words) {
                *word = clear_past(b, *word, end, size);
            }
        }
        b.store(Access { count, ..write }, target, &words);
    }

    pub(super) fn mbarrier(&mut self, op: MbarrierOp, access: ptx::Access, sources: &[Value]) -> Vec<Value> {
        match op {
            MbarrierOp::Initialise => {
                let object = self.locate_mbarrier(access, sources[0]);
                let count = self.b.low_word(sources[1]);
                object.initialise(&mut self.b, count);
                Vec::new()
            }
            MbarrierOp::Arrive { drops } => {
                let object = self.locate_mbarrier(access, sources[0]);
                let count = self.b.low_word(sources[1]);
                vec![object.arrive(&mut self.b, count, drops)]
            }
            MbarrierOp::Test { by_parity } => {
                let object = self.locate_mbarrier(access, sources[0]);
                let phase = self.b.low_word(sources[1]);
                vec![object.has_completed(&mut self.b, phase, by_parity)]
            }
            MbarrierOp::PendingCount => {
                let state = self.b.low_word(sources[0]);
                vec![self.b.and(state, PENDING)]
            }
        }
    }

    fn locate_mbarrier(&mut self, access: ptx::Access, base: Value) -> Mbarrier {
        let (access, state) = self.locate(access, base, 4);
        Mbarrier { access, state, expected: self.b.add(state, 4) }
    }
}

/// Clears the bytes of a copy from `size` on, in its word that ends at byte `end`.
fn clear_past(b: &mut Builder, word: Value, end: u64, size: Value) -> Value {
    let reached = b.umin(size, end);
    let end = b.word(end);
    let missing = b.sub(end, reached);
    let ones = b.word(u64::MAX);
    let is_read = b.below(missing, 4);
    let shift = b.shl(missing, 3);
    let mask = b.shr(ones, shift);
    let kept = b.and(word, mask);
    b.bits_if(is_read, Type::I32, kept)
}

struct Mbarrier {
    /// With the order and the scope that the instruction asks for.
    access: Access,
    /// The addresses of its two words.
    state: Value,
    expected: Value,
}

impl Mbarrier {
    fn relaxed(&self) -> Access {
        Access { order: Order::Relaxed, is_own: true, ..self.access }
    }

    fn initialise(&self, b: &mut Builder, count: Value) {
        b.store(self.relaxed(), self.expected, &[count]);
        b.store(self.relaxed(), self.state, &[count]);
    }

    /// Gives the state before the arrival.
    fn arrive(&self, b: &mut Builder, count: Value, drops: bool) -> Value {
        let add = Atomic::Integer(Binary::Add);
        let arrival = Access { is_own: true, ..self.access };
        let negated = b.negate(count);
        if drops {
            b.atomic(add, self.relaxed(), self.expected, &[negated]);
        }
        let before = b.atomic(add, arrival, self.state, &[negated]);
        let pending = b.and(before, PENDING);
        let is_last = b.eq(pending, count);
        let counts = b.ne(count, 0);
        let completes = b.and(is_last, counts);
        b.when(completes, |b| {
            // Nothing is pending now, so one sum flips the phase and sets the count.
            let expected = b.load(self.relaxed(), self.expected);
            let next_phase = b.or(expected, PHASE);
            b.atomic(add, arrival, self.state, &[next_phase]);
        });
        b.widen(before)
    }

    /// `phase` is a parity, or else a state that an arrival has given.
    fn has_completed(&self, b: &mut Builder, phase: Value, by_parity: bool) -> Value {
        // This load is not our own: a thread waits for others through it.
        let now = b.load(Access { order: Order::Acquire, ..self.access }, self.state);
        let awaited = b.shl(phase, if by_parity { PHASE_SHIFT } else { 0 });
        let changed = b.xor(now, awaited);
        b.above(changed, PENDING)
    }
}
