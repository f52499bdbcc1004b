//! Fences, and barriers. Those with a thread count or a reduction keep a control word for each barrier's number.

use super::Lowering;
use super::warp::Group;
use crate::data;
use crate::ir::{self, Access, Atomic, Binary, Builder, Input, Memory, Type, Value, Warp};
use crate::ptx::{BarrierOp, Instruction, Op, Order, Scope, SourceKind, Special};

#[derive(Default)]
pub struct Barriers {
    /// As bits, the numbers that any barrier may have, and those that `bar.arrive` may.
    numbers: u16,
    arrivals: u16,
    /// Where the words start. A counter has the generation in its upper half, and the warps that have arrived
    /// in its lower.
    counters: Option<u64>,
    tallies: Option<u64>,
    /// Whether any `fence.sc` reaches beyond its block.
    has_device_fence: bool,
    /// The word by which the others are ordered if there is none.
    fence_word: Option<u64>,
}

impl Barriers {
    pub fn new<'a>(instructions: impl Iterator<Item = &'a Instruction>) -> Barriers {
        let mut barriers = Barriers::default();
        for instruction in instructions {
            barriers.has_device_fence |=
                matches!(instruction.op, Op::Fence { scope: Scope::Device, sequential: true });
            if let Op::Barrier { op, .. } = instruction.op {
                let numbers = if let SourceKind::Immediate(number) = instruction.sources[0].kind {
                    1 << number
                } else {
                    u16::MAX
                };
                barriers.numbers |= numbers;
                barriers.arrivals |= if op == BarrierOp::Arrive { numbers } else { 0 };
            }
        }
        barriers
    }

    fn words(&self) -> u64 {
        (u16::BITS - self.numbers.leading_zeros()).into()
    }
}

fn control(order: Order) -> Access {
    Access::new(Memory::Control, 4, order)
}

fn add(b: &mut Builder, address: Value, amount: Value) -> Value {
    b.atomic(Atomic::Integer(Binary::Add), control(Order::Relaxed), address, &[amount])
}

impl Lowering<'_> {
    pub(super) fn barrier(&mut self, op: BarrierOp, counted: bool, sources: &[Value]) -> Vec<Value> {
        let number = self.b.and(sources[0], 15);
        let threads = self.threads_to_count(number, counted.then(|| sources[1]));
        if matches!(op, BarrierOp::Sync | BarrierOp::Arrive) {
            self.arrive(number, threads, op == BarrierOp::Sync);
            return Vec::new();
        }
        // All add to a tally, all read it, and all take back what they added.
        let (tally, b) = (self.word_of(|barriers| &mut barriers.tallies, number), &mut self.b);
        let holds = sources[sources.len() - 1];
        let counts = if op == BarrierOp::All { b.not(holds) } else { holds };
        let share = b.bits_if(counts, Type::I32, 1);
        add(b, tally, share);
        self.arrive(number, threads, true);
        let total = self.b.load(control(Order::Weak), tally);
        self.arrive(number, threads, true);
        let (refund, b) = (self.b.negate(share), &mut self.b);
        add(b, tally, refund);
        vec![match op {
            BarrierOp::All => b.eq(total, 0),
            BarrierOp::Any => b.ne(total, 0),
            _ => total,
        }]
    }

    /// None if the barrier simply waits for the block.
    fn threads_to_count(&mut self, number: Value, count: Option<Value>) -> Option<Value> {
        let numbers = self.b.f.as_constant(number).map_or(u16::MAX, |number| 1 << number);
        if self.barriers.arrivals & numbers != 0 {
            return count.or(Some(self.b.block_threads()));
        }
        let block = self.plan.threads().map(|threads| threads.next_multiple_of(self.plan.warp_size).into());
        count.filter(|&count| block.is_none() || self.b.f.as_constant(count) != block)
    }

    fn word_of(&mut self, words: fn(&mut Barriers) -> &mut Option<u64>, number: Value) -> Value {
        let count = self.barriers.words();
        let start = *words(&mut self.barriers).get_or_insert_with(|| self.b.f.reserve_control(count));
        let start = self.b.word(start);
        self.b.word_at(start, number)
    }

    /// A warp arrives as a whole, however many of its lanes have exited. Its leader takes a ticket, which is
    /// the generation that it belongs to.
    fn arrive(&mut self, number: Value, threads: Option<Value>, waits: bool) {
        let Some(threads) = threads else {
            self.b.emit(ir::Op::Barrier, Type::Void, &[number]);
            return;
        };
        let (counter, lane) =
            (self.word_of(|barriers| &mut barriers.counters, number), self.special(Special::LaneId));
        let (b, width) = (&mut self.b, u64::from(self.plan.warp_size));
        let (warp, zero, one) = (Group::whole_warp(b), b.word(0), b.word(1));
        let leader = warp.leader(b);
        let is_leader = b.eq(lane, leader);
        let ticket = b.unless(is_leader, zero, |b| {
            let padded = b.add(threads, width - 1);
            let warps = b.shr(padded, u64::from(width.ilog2()));
            let (warps, before) =
                (b.binary(Binary::Maximum { signed: false }, warps, 1), add(b, counter, one));
            // More warps than are counted may arrive before the generation is advanced.
            let (generation, earlier) = (b.shr(before, 16), b.and(before, 0xffff));
            let (ahead, place) = (
                b.binary(Binary::Divide { signed: false }, earlier, warps),
                b.binary(Binary::Remainder, earlier, warps),
            );
            let (last, unit) = (b.sub(warps, 1), b.word(1 << 16));
            let (completes, advance) = (b.eq(place, last), b.sub(unit, warps));
            b.when(completes, |b| _ = add(b, counter, advance));
            b.add(generation, ahead)
        });
        if waits {
            let ticket = warp.meet(b, &[ticket]).peek(b, 0, leader);
            b.warp(Warp::Await, &[counter, ticket]);
        }
    }

    pub(super) fn fence(&mut self, scope: Scope, sequential: bool) {
        self.b.emit(ir::Op::Fence(scope), Type::Void, &[]);
        if !sequential {
            return;
        }
        // Vulkan has no sequential consistency. Fences that each update one word get a total order from it.
        let (memory, word) = if self.barriers.has_device_fence {
            let offset = self.b.word(data::FENCE_WORD);
            (Memory::Global, self.in_data(offset))
        } else {
            let address = *self.barriers.fence_word.get_or_insert_with(|| self.b.f.reserve_control(1));
            (Memory::Control, self.b.word(address))
        };
        let (access, one) = (Access::new(memory, 4, Order::AcquireRelease), self.b.word(1));
        self.b.atomic(Atomic::Integer(Binary::Add), access, word, &[one]);
        self.b.emit(ir::Op::Fence(scope), Type::Void, &[]);
    }

    /// Zeroes the words at the start of the kernel.
    pub(super) fn clear_barriers(&mut self) {
        let (bytes, b) = (u64::from(self.b.f.control.bytes), &mut self.b);
        if self.barriers.counters.or(self.barriers.tallies).is_some() {
            let (thread, zero) = (b.input(Input::ThreadIndex), b.word(0));
            let is_first = b.eq(thread, 0);
            b.when(is_first, |b| {
                for address in (0..bytes).step_by(4) {
                    let address = b.word(address);
                    b.store(control(Order::Relaxed), address, &[zero]);
                }
            });
            b.barrier();
        }
    }
}
