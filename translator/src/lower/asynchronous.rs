//! `cp.async`, which copies at once, and `mbarrier`.
//!
//! An mbarrier's first word holds the parity of its phase above the arrivals that are pending, and is also the
//! state that an arrival returns. Its second word is the number that each phase expects.

use super::Lowering;
use crate::ir::{Access, Atomic, Binary, Builder, Type, Value};
use crate::ptx::{self, MbarrierOp, Order};

const PHASE: u64 = 1 << 31;

impl Lowering<'_> {
    pub(super) fn copy(&mut self, to: ptx::Access, from: ptx::Access, bytes: u32, sources: &[Value]) {
        let ((write, target), (read, source)) =
            (self.locate(to, sources[0], 4), self.locate(from, sources[1], 4));
        let (b, count) = (&mut self.b, bytes as u8 / 4);
        let size = sources.get(3).map_or(sources[2], |&ignores| b.select(ignores, 0, sources[2]));
        // The source is aligned to the whole copy, so that much can be read if any can.
        let load = |b: &mut Builder| {
            let loaded = b.load(Access { count, ..read }, source);
            b.scalars(loaded)
        };
        let (reads, zeros) = (b.ne(size, 0), vec![b.word(0); count.into()]);
        let mut words = b.if_else(reads, load, |_| zeros);
        if b.possible_bits(size) & u64::from(bytes - 1) != 0 {
            for (end, word) in (4_u64..).step_by(4).zip(&mut words) {
                let (reached, end) = (b.umin(size, end), b.word(end));
                let (missing, ones) = (b.sub(end, reached), b.word(u64::MAX));
                let (is_read, shift) = (b.below(missing, 4), b.shl(missing, 3));
                let mask = b.shr(ones, shift);
                let kept = b.and(*word, mask);
                *word = b.bits_if(is_read, Type::I32, kept);
            }
        }
        b.store(Access { count, ..write }, target, &words);
    }

    pub(super) fn mbarrier(&mut self, op: MbarrierOp, access: ptx::Access, sources: &[Value]) -> Vec<Value> {
        if op == MbarrierOp::PendingCount {
            let state = self.b.low_word(sources[0]);
            return vec![self.b.and(state, PHASE - 1)];
        }
        let (access, state) = self.locate(access, sources[0], 4);
        let (b, relaxed) = (&mut self.b, Access { order: Order::Relaxed, is_own: true, ..access });
        let (expected, operand) = (b.add(state, 4), b.low_word(sources[1]));
        let add = Atomic::Integer(Binary::Add);
        match op {
            MbarrierOp::Arrive { drops } => {
                let (fewer, arrival) = (b.negate(operand), Access { is_own: true, ..access });
                if drops {
                    b.atomic(add, relaxed, expected, &[fewer]);
                }
                let before = b.atomic(add, arrival, state, &[fewer]);
                let pending = b.and(before, PHASE - 1);
                let (is_last, counts) = (b.eq(pending, operand), b.ne(operand, 0));
                let completes = b.and(is_last, counts);
                b.when(completes, |b| {
                    let count = b.load(relaxed, expected);
                    let next_phase = b.or(count, PHASE);
                    b.atomic(add, arrival, state, &[next_phase]);
                });
                vec![b.widen(before)]
            }
            MbarrierOp::Test { by_parity } => {
                let (now, awaited) = (
                    b.load(Access { order: Order::Acquire, ..access }, state),
                    b.shl(operand, if by_parity { 31 } else { 0 }),
                );
                let changed = b.xor(now, awaited);
                vec![b.above(changed, PHASE - 1)]
            }
            _ => {
                [expected, state].into_iter().for_each(|address| b.store(relaxed, address, &[operand]));
                Vec::new()
            }
        }
    }
}
