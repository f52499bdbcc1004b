//! `atom`, `red` and `mbarrier`.
//!
//! The manual's section is "Parallel Synchronization and Communication Instructions".

use ptxvk_ptx::{Access, AtomicOp, Instruction, MbarrierOp, Order, Type};

use crate::access;
use crate::arithmetic::combine::combine;
use crate::context::Context;
use crate::error::Result;
use crate::location::Location;
use crate::thread::Thread;
use crate::words::{Values, low};

const MBARRIER_BYTES: usize = 8;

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
        if drops {
            self.expected = self.expected.wrapping_sub(count);
        }
        self.pending = self.pending.wrapping_sub(count);
        if self.pending == 0 && count > 0 {
            self.pending = self.expected;
            self.parity ^= 1;
        }
        self
    }
}

/// `atom` and `red`. Each element of a vector is atomic by itself.
pub fn vector(
    context: &mut Context,
    thread: &mut Thread,
    op: AtomicOp,
    access: Access,
    instruction: &Instruction,
    sources: &[u64],
) -> Result<Values> {
    let ty = instruction.sources[1].ty;
    let operands = &sources[1..];
    let elements = operands.chunks(operands.len() / instruction.results.len());
    let bases = (0..).map(|index| sources[0].wrapping_add(index * ty.bytes()));
    bases
        .zip(elements)
        .map(|(base, operands)| atomic(context, thread, op, ty, access, base, operands))
        .collect()
}

/// Returns the old value.
pub fn atomic(
    context: &mut Context,
    thread: &mut Thread,
    op: AtomicOp,
    ty: Type,
    access: Access,
    base: u64,
    operands: &[u64],
) -> Result<u64> {
    let space = Location::new(context.launch, access, base).space;
    let change = |old| combine(op, ty, space, old, operands);
    access::update(context, thread, access, base, ty.bytes() as usize, change)
}

pub fn mbarrier(
    context: &mut Context,
    thread: &mut Thread,
    op: MbarrierOp,
    access: Access,
    sources: &[u64],
) -> Result<u64> {
    Ok(match op {
        MbarrierOp::PendingCount => Mbarrier::decode(sources[0]).pending,
        MbarrierOp::Initialise => {
            let fresh = Mbarrier { pending: sources[1], parity: 0, expected: sources[1] };
            let plain = Access { order: Order::Weak, ..access };
            access::store(context, thread, plain, sources[0], MBARRIER_BYTES, &[fresh.encode()])?;
            0
        }
        MbarrierOp::Arrive { drops } => {
            let arrive = |bits| Mbarrier::decode(bits).after_arrival(sources[1], drops).encode();
            // The state that it gives is the pending count and the parity.
            low(access::update(context, thread, access, sources[0], MBARRIER_BYTES, arrive)?, 32)
        }
        MbarrierOp::Test { by_parity } => {
            let acquiring = Access { order: Order::Acquire, ..access };
            let now = access::load_one(context, thread, acquiring, sources[0], MBARRIER_BYTES)?;
            let awaited = if by_parity { sources[1] & 1 } else { Mbarrier::decode(sources[1]).parity };
            (Mbarrier::decode(now).parity != awaited).into()
        }
    })
}
