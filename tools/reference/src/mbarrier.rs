//! `mbarrier`. The manual's section is "Parallel Synchronization and Communication Instructions".

use ptxvk_abi::fault::FaultKind;
use ptxvk_ptx::{Access, MbarrierOp, Order, Queue, Space};

use crate::access;
use crate::context::Context;
use crate::error::{Error, Result};
use crate::location::{self, Location};
use crate::thread::Thread;
use crate::words::{join, low};

const BYTES: usize = 8;
/// Each count has this many bits. That of bytes is signed and wraps around, which cannot hide it within its range.
const COUNT_BITS: u32 = 20;

/// What the 64 bits of an mbarrier hold. The manual leaves their layout open.
#[derive(Clone, Copy)]
struct Mbarrier {
    pending: u64,
    expected: u64,
    /// The tx-count.
    bytes: u64,
    parity: u64,
}

/// What an operation does to the counts.
#[derive(Clone, Copy, Default)]
struct Change {
    arrivals: u64,
    drops: bool,
    /// Expected, or if negative completed.
    bytes: i64,
}

impl Mbarrier {
    fn decode(bits: u64) -> Mbarrier {
        let [pending, expected, bytes, parity] =
            [0, 1, 2, 3].map(|field| low(bits >> (field * COUNT_BITS), COUNT_BITS));
        Mbarrier { pending, expected, bytes, parity: parity & 1 }
    }

    fn encode(self) -> u64 {
        join([self.pending, self.expected, self.bytes, self.parity], COUNT_BITS)
    }

    fn after(mut self, change: Change) -> Mbarrier {
        if change.drops {
            self.expected = self.expected.wrapping_sub(change.arrivals);
        }
        self.pending = self.pending.wrapping_sub(change.arrivals);
        self.bytes = low(self.bytes.wrapping_add_signed(change.bytes), COUNT_BITS);
        let has_changed = change.arrivals != 0 || change.bytes != 0;
        if has_changed && self.pending == 0 && self.bytes == 0 {
            self.pending = self.expected;
            self.parity ^= 1;
        }
        self
    }
}

pub fn perform(
    context: &mut Context,
    thread: &mut Thread,
    op: MbarrierOp,
    access: Access,
    sources: &[u64],
) -> Result<u64> {
    let mut base = sources[0];
    // `tcgen05.commit` may have a generic address for its shared one.
    if op == MbarrierOp::ArriveAfter(Queue::Products)
        && access.space == Some(Space::Cluster)
        && location::is_in_space(context.launch, thread, Space::Cluster, base)
    {
        base = location::from_generic(context.launch, Space::Cluster, base);
    }
    let location = Location::new(context.launch, thread, access, base);
    let change = match op {
        MbarrierOp::PendingCount => return Ok(Mbarrier::decode(sources[0]).pending),
        MbarrierOp::Initialise => return initialise(context, thread, access, base, sources[1]).map(|()| 0),
        MbarrierOp::Test { by_parity } => {
            let acquiring = Access { order: Order::Acquire, ..access };
            let now = access::load_one(context, thread, acquiring, base, BYTES)?;
            let awaited = if by_parity { sources[1] & 1 } else { Mbarrier::decode(sources[1]).parity };
            let is_complete = Mbarrier::decode(now).parity != awaited;
            if is_complete {
                context.watch(|checker, launch| checker.pass_mbarrier(launch, thread, location));
            }
            return Ok(is_complete.into());
        }
        MbarrierOp::Arrive { drops } => Change { arrivals: sources[1], drops, bytes: sources[2] as i64 },
        MbarrierOp::ArriveAfter(queue) => {
            context.watch(|checker, _| checker.flights.track(thread, queue, location));
            Change { arrivals: sources[1], ..Change::default() }
        }
        MbarrierOp::Expect => Change { bytes: sources[1] as i64, ..Change::default() },
        MbarrierOp::Complete => return complete_bytes(context, thread, access, base, sources[1]).map(|()| 0),
    };
    update(context, thread, access, base, change)
}

/// The manual's complete-tx operation.
pub fn complete_bytes(
    context: &mut Context,
    thread: &mut Thread,
    access: Access,
    base: u64,
    bytes: u64,
) -> Result<()> {
    update(context, thread, access, base, Change { bytes: -(bytes as i64), ..Change::default() }).map(drop)
}

fn initialise(
    context: &mut Context,
    thread: &mut Thread,
    access: Access,
    base: u64,
    count: u64,
) -> Result<()> {
    if count >> COUNT_BITS != 0 {
        return Err(Error::fault(FaultKind::BadCopy, format!("an mbarrier cannot expect {count} arrivals")));
    }
    let fresh = Mbarrier { pending: count, expected: count, bytes: 0, parity: 0 };
    let plain = Access { order: Order::Weak, ..access };
    context
        .watch(|checker, launch| checker.flights.reset_phases(Location::new(launch, thread, access, base)));
    access::store(context, thread, plain, base, BYTES, &[fresh.encode()])
}

/// Gives the state before the change.
fn update(
    context: &mut Context,
    thread: &mut Thread,
    access: Access,
    base: u64,
    change: Change,
) -> Result<u64> {
    let apply = |bits| Mbarrier::decode(bits).after(change);
    let before = access::update(context, thread, access, base, BYTES, |bits| apply(bits).encode())?;
    if apply(before).parity != Mbarrier::decode(before).parity {
        context
            .watch(|checker, launch| checker.flights.end_phase(Location::new(launch, thread, access, base)));
    }
    Ok(before)
}
