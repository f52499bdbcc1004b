//! `atom`, `red` and `mbarrier`.

use ptxvk_ptx::{Access, AtomicOp, FloatMode, FloatOp, MbarrierOp, Order, Space, Type};

use crate::access::{Effect, Location};
use crate::block::Context;
use crate::thread::Thread;
use crate::{Result, float, from_bytes, low, number, put};

/// What the 64 bits of an mbarrier hold. The manual leaves their layout open.
#[derive(Clone, Copy)]
struct Mbarrier {
    pending: u64,
    parity: u64,
    expected: u64,
}

impl Mbarrier {
    fn decode(bits: u64) -> Mbarrier {
        Mbarrier { pending: low(bits, 31), parity: bits >> 31 & 1, expected: bits >> 32 }
    }

    fn encode(self) -> u64 {
        low(self.pending, 31) | self.parity << 31 | self.expected << 32
    }

    fn after_arrival(mut self, count: u64, drops: bool) -> Mbarrier {
        self.expected = self.expected.wrapping_sub(if drops { count } else { 0 });
        self.pending = self.pending.wrapping_sub(count);
        if self.pending == 0 && count > 0 {
            (self.pending, self.parity) = (self.expected, self.parity ^ 1);
        }
        self
    }
}

impl Thread {
    fn update(
        &mut self,
        context: &mut Context,
        access: Access,
        base: u64,
        size: u64,
        change: impl FnOnce(u64) -> u64,
    ) -> Result<u64> {
        let change = |bytes: &mut [u8]| put(bytes, change(from_bytes(bytes)));
        Ok(from_bytes(&self.access(context, access, base, size as usize, Effect::Update, change)?))
    }

    /// Returns the old value.
    pub fn atomic(
        &mut self,
        context: &mut Context,
        (op, ty): (AtomicOp, Type),
        access: Access,
        base: u64,
        operands: &[u64],
    ) -> Result<u64> {
        let space = Location::new(context.launch, access, base).space;
        self.update(context, access, base, ty.bytes(), |old| combine(op, ty, space, old, operands))
    }

    pub fn mbarrier(
        &mut self,
        context: &mut Context,
        op: MbarrierOp,
        access: Access,
        sources: &[u64],
    ) -> Result<u64> {
        Ok(match op {
            MbarrierOp::PendingCount => Mbarrier::decode(sources[0]).pending,
            MbarrierOp::Initialise => {
                let fresh = Mbarrier { pending: sources[1], parity: 0, expected: sources[1] };
                self.store(context, Access { order: Order::Weak, ..access }, sources[0], 8, &[fresh.encode()])
                    .map(|()| 0)?
            }
            MbarrierOp::Arrive { drops } => {
                let arrive = |bits| Mbarrier::decode(bits).after_arrival(sources[1], drops).encode();
                low(self.update(context, access, sources[0], 8, arrive)?, 32)
            }
            MbarrierOp::Test { by_parity } => {
                let now =
                    self.load(context, Access { order: Order::Acquire, ..access }, sources[0], 8, 1)?[0];
                let awaited = if by_parity { sources[1] & 1 } else { Mbarrier::decode(sources[1]).parity };
                (Mbarrier::decode(now).parity != awaited).into()
            }
        })
    }
}

pub fn combine(op: AtomicOp, ty: Type, space: Space, old: u64, operands: &[u64]) -> u64 {
    let (b, value) = (operands[0], |bits| number(bits, ty.bits(), ty.is_signed()));
    match op {
        AtomicOp::Add | AtomicOp::Minimum | AtomicOp::Maximum if ty.format().is_some() => {
            let op = match op {
                AtomicOp::Add => FloatOp::Add,
                AtomicOp::Minimum => FloatOp::Minimum,
                _ => FloatOp::Maximum,
            };
            let mode = FloatMode { flush: ty == Type::F32 && space == Space::Global, ..FloatMode::default() };
            float::compute(op, mode, ty, &[old, b])
        }
        AtomicOp::Add => old.wrapping_add(b),
        AtomicOp::Minimum => value(old).min(value(b)) as u64,
        AtomicOp::Maximum => value(old).max(value(b)) as u64,
        AtomicOp::Increment => {
            if old >= b {
                0
            } else {
                old + 1
            }
        }
        AtomicOp::Decrement => {
            if old == 0 || old > b {
                b
            } else {
                old - 1
            }
        }
        AtomicOp::And => old & b,
        AtomicOp::Or => old | b,
        AtomicOp::Xor => old ^ b,
        AtomicOp::Exchange => b,
        AtomicOp::CompareExchange => {
            if old == b {
                operands[1]
            } else {
                old
            }
        }
    }
}
