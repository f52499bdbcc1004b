//! `mbarrier`, in two words, since not every device has 64-bit atomics on shared memory.
//!
//! The first word holds all that ends a phase, so that one sum changes it and tells whether it has. From the lowest bit up,
//! that is the pending arrivals, the parity of the phase, and in a kernel that counts bytes the tx-count. It is also the
//! state that an arrival returns. The second word is the number of arrivals that each phase expects.
//!
//! PTX manual: 9.7.14.16, `mbarrier`.

use super::Lowering;
use super::cluster::Rank;
use crate::diagnostic::{Problem, Result};
use crate::fault::FaultKind;
use crate::ir::{Access, Atomic, Binary, Builder, Value, low_bits};
use crate::ptx::{
    self, AsyncOp, BulkCopy, Instruction, MbarrierOp, Op, Order, RANK_SHIFT, Scope, SourceKind,
};

/// The tx-count is signed, and less than 2^20 either way. So it is zero if this many of its bits are.
const TX_BITS: u64 = 20;

/// How the first word of a kernel's mbarriers is divided.
#[derive(Clone, Copy)]
pub struct Layout {
    counts_bytes: bool,
}

impl Layout {
    pub fn new<'a>(mut instructions: impl Iterator<Item = &'a Instruction>) -> Layout {
        let counts_bytes = instructions.any(|instruction| match instruction.op {
            Op::Mbarrier(op, _) | Op::Async(AsyncOp::Multicast(op, _)) => match op {
                MbarrierOp::Arrive { .. } => !matches!(instruction.sources[2].kind, SourceKind::Immediate(0)),
                op => matches!(op, MbarrierOp::Expect | MbarrierOp::Complete),
            },
            op => {
                matches!(op, Op::Async(AsyncOp::Store(_) | AsyncOp::Bulk(BulkCopy { mbarrier: Some(_), .. })))
            }
        });
        Layout { counts_bytes }
    }

    fn phase_shift(self) -> u64 {
        if self.counts_bytes { 31 - TX_BITS } else { 31 }
    }

    fn phase(self) -> u64 {
        1 << self.phase_shift()
    }

    fn pending(self) -> u64 {
        self.phase() - 1
    }
}

impl Lowering<'_> {
    pub(super) fn mbarrier(
        &mut self,
        op: MbarrierOp,
        access: ptx::Access,
        sources: &[Value],
    ) -> Result<Vec<Value>> {
        if op == MbarrierOp::PendingCount {
            let state = self.b.low_word(sources[0]);
            return Ok(vec![self.b.and(state, self.mbarriers.pending())]);
        }
        let result = self.locate_mbarrier(access, sources[0]).perform(&mut self.b, op, &sources[1..]);
        if op == MbarrierOp::Initialise {
            self.check_arrivals(sources[1])?;
        }
        Ok(Vec::from_iter(result))
    }

    pub(super) fn locate_mbarrier(&mut self, access: ptx::Access, base: Value) -> Mbarrier {
        // Only the blocks that the workgroup runs can reach it.
        let (access, state) = self.locate(ptx::Access { scope: Scope::Block, ..access }, base, 4);
        Mbarrier { layout: self.mbarriers, access, state }
    }

    /// One whose counterparts in other blocks can be had.
    pub(super) fn locate_in_any_block(&mut self, access: ptx::Access, base: Value) -> Result<Mbarrier> {
        let (access, base) = self.in_cluster_space(access, base)?;
        Ok(self.locate_mbarrier(access, base))
    }

    /// Beside the tx-count there is room for fewer arrivals than PTX allows, though for more than a block has threads.
    fn check_arrivals(&mut self, count: Value) -> Result<()> {
        if !self.mbarriers.counts_bytes {
            return Ok(());
        }
        let most = self.mbarriers.pending();
        if self.b.f.as_constant(count).is_some_and(|count| count > most) {
            let message =
                format!("in a kernel that counts bytes, an mbarrier expects at most {most} arrivals");
            return Err(Problem::limit(self.b.span, message));
        }
        let is_too_many = self.b.above(count, most);
        self.note_fault_if(is_too_many, FaultKind::BadCopy);
        Ok(())
    }
}

#[derive(Clone, Copy)]
pub struct Mbarrier {
    layout: Layout,
    /// With the order and the scope that the instruction asks for.
    access: Access,
    /// The address of its first word.
    state: Value,
}

impl Mbarrier {
    /// `operands` follow the address.
    pub fn perform(&self, b: &mut Builder, op: MbarrierOp, operands: &[Value]) -> Option<Value> {
        let operand = b.low_word(operands[0]);
        let zero = b.word(0);
        match op {
            MbarrierOp::Initialise => self.initialise(b, operand),
            MbarrierOp::Arrive { drops } => {
                if drops {
                    self.expect_fewer(b, operand);
                }
                let state = self.change(b, operand, operands[1]);
                return Some(b.widen(state));
            }
            MbarrierOp::ArriveAfter(_) => _ = self.change(b, operand, zero),
            MbarrierOp::Expect => _ = self.change(b, zero, operand),
            MbarrierOp::Complete => self.complete_bytes(b, operand),
            MbarrierOp::Test { by_parity } => return Some(self.has_completed(b, operand, by_parity)),
            MbarrierOp::PendingCount => unreachable!("it has no object"),
        }
        None
    }

    pub fn in_block(self, b: &mut Builder, rank: Rank) -> Mbarrier {
        Mbarrier { state: rank.counterpart(b, self.state), ..self }
    }

    /// Its counterpart in a block's pair, on the side that it is on in its own.
    pub fn in_pair_of(self, b: &mut Builder, rank: Rank) -> Mbarrier {
        let side = b.field(self.state, u64::from(RANK_SHIFT), 1, false);
        let rank = rank.in_pair(b, side);
        self.in_block(b, rank)
    }

    /// The address of its second word.
    fn expected(&self, b: &mut Builder) -> Value {
        b.add(self.state, 4)
    }

    fn relaxed(&self) -> Access {
        Access { order: Order::Relaxed, is_own: true, ..self.access }
    }

    fn initialise(&self, b: &mut Builder, count: Value) {
        let expected = self.expected(b);
        b.store(self.relaxed(), expected, &[count]);
        b.store(self.relaxed(), self.state, &[count]);
    }

    fn expect_fewer(&self, b: &mut Builder, count: Value) {
        let negated = b.negate(count);
        let expected = self.expected(b);
        b.atomic(Atomic::Integer(Binary::Add), self.relaxed(), expected, &[negated]);
    }

    /// The manual's complete-tx operation.
    pub fn complete_bytes(&self, b: &mut Builder, bytes: Value) {
        let no_arrivals = b.word(0);
        let negated = b.negate(bytes);
        self.change(b, no_arrivals, negated);
    }

    /// Counts arrivals, and expects more bytes. Gives the state before that.
    fn change(&self, b: &mut Builder, arrivals: Value, bytes: Value) -> Value {
        let add = Atomic::Integer(Binary::Add);
        let access = Access { is_own: true, ..self.access };
        let phase = self.layout.phase();
        let more_bytes = b.shl(bytes, 32 - TX_BITS);
        let amount = b.sub(more_bytes, arrivals);
        let before = b.atomic(add, access, self.state, &[amount]);
        let after = b.add(before, amount);
        let outstanding = b.and(after, low_bits(32) & !phase);
        let is_last = b.eq(outstanding, 0);
        let counts = b.ne(amount, 0);
        let completes = b.and(is_last, counts);
        b.when(completes, |b| {
            // This is a sum and no store, so that what already comes for the next phase is kept.
            let address = self.expected(b);
            let expected = b.load(self.relaxed(), address);
            let flipped = b.xor(after, phase);
            let next = b.or(flipped, expected);
            let difference = b.sub(next, after);
            b.atomic(add, access, self.state, &[difference]);
        });
        before
    }

    /// `phase` is a parity, or else a state that an arrival has given.
    fn has_completed(&self, b: &mut Builder, phase: Value, by_parity: bool) -> Value {
        // This load is not our own: a thread waits for others through it.
        let now = b.load(Access { order: Order::Acquire, ..self.access }, self.state);
        let awaited = b.shl(phase, if by_parity { self.layout.phase_shift() } else { 0 });
        let changed = b.xor(now, awaited);
        let has_flipped = b.and(changed, self.layout.phase());
        b.ne(has_flipped, 0)
    }
}
