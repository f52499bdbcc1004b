//! Fences, and barriers. Those with a thread count or a reduction keep a control word for each barrier's number.
//!
//! PTX manual: 9.7.14.1, `bar` and `barrier`, and 9.7.14.4, `membar` and `fence`.

use super::Lowering;
use super::warp::Group;
use crate::ir::{self, Access, Atomic, Binary, Builder, Input, Memory, Type, Value, Warp, low_bits};
use crate::ptx::{BarrierOp, Instruction, Op, Order, Scope, SourceKind, Special, WARPGROUP_SIZE};
use crate::{data, limits};

/// A block has this many barriers.
const NUMBERS: u64 = 16;
/// A counter has the warps that have arrived in its low bits, and the generation from this one up.
const GENERATION_SHIFT: u32 = 16;

#[derive(Default)]
pub struct Barriers {
    /// A bit for each number that any barrier may have.
    numbers: u16,
    /// The same for `bar.arrive` alone.
    arrivals: u16,
    /// Where the counters of arrivals start.
    counters: Option<u64>,
    /// Where the sums of `bar.red` start.
    tallies: Option<u64>,
    /// Where the counters of the warpgroups' own barriers start.
    warpgroups: Option<u64>,
    /// The word that tells which columns of tensor memory are taken.
    pub(super) tensor_allocator: Option<u64>,
    /// Whether any control word must be zero at the start.
    needs_clearing: bool,
    /// Whether any `fence.sc` reaches beyond its block.
    has_device_fence: bool,
    /// The word by which the others are ordered if there is none.
    fence_word: Option<u64>,
}

impl Barriers {
    pub fn new<'a>(instructions: impl Iterator<Item = &'a Instruction>) -> Barriers {
        let mut barriers = Barriers::default();
        for instruction in instructions {
            barriers.has_device_fence |= matches!(
                instruction.op,
                Op::Fence { scope: Scope::Cluster | Scope::Device, sequential: true, .. }
            );
            if let Op::Barrier { op, .. } = instruction.op {
                let numbers = if let SourceKind::Immediate(number) = instruction.sources[0].kind {
                    1 << number
                } else {
                    u16::MAX
                };
                barriers.numbers |= numbers;
                if op == BarrierOp::Arrive {
                    barriers.arrivals |= numbers;
                }
            }
        }
        barriers
    }

    /// Enough for the highest number.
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
        let number = self.b.and(sources[0], NUMBERS - 1);
        let threads = self.threads_to_count(number, counted.then(|| sources[1]));
        let predicate = sources[sources.len() - 1];
        match op {
            BarrierOp::Sync | BarrierOp::Arrive => {
                self.arrive(number, threads, op == BarrierOp::Sync);
                Vec::new()
            }
            BarrierOp::Count => {
                let tally = self.tally(number);
                vec![self.count(tally, number, threads, predicate)]
            }
            BarrierOp::Any => {
                let tally = self.tally(number);
                let holding = self.count(tally, number, threads, predicate);
                vec![self.b.ne(holding, 0)]
            }
            BarrierOp::All => {
                let tally = self.tally(number);
                let fails = self.b.not(predicate);
                let failing = self.count(tally, number, threads, fails);
                vec![self.b.eq(failing, 0)]
            }
        }
    }

    fn tally(&mut self, number: Value) -> Value {
        self.word_of(|barriers| &mut barriers.tallies, number)
    }

    /// The threads for which a condition holds. All add to the tally, all read it, and all take back what they added.
    fn count(&mut self, tally: Value, number: Value, threads: Option<Value>, holds: Value) -> Value {
        let share = self.b.bits_if(holds, Type::I32, 1);
        add(&mut self.b, tally, share);
        self.arrive(number, threads, true);
        let total = self.b.load(control(Order::Weak), tally);
        self.arrive(number, threads, true);
        let negated = self.b.negate(share);
        add(&mut self.b, tally, negated);
        total
    }

    /// None if the barrier simply waits for the block.
    fn threads_to_count(&mut self, number: Value, count: Option<Value>) -> Option<Value> {
        let numbers = self.b.f.as_constant(number).map_or(u16::MAX, |number| 1 << number);
        if self.barriers.arrivals & numbers != 0 {
            // A barrier that some threads pass without waiting has to be counted.
            let all = self.b.block_threads();
            return Some(count.unwrap_or(all));
        }
        let block = self.plan.threads().map(|threads| threads.next_multiple_of(self.plan.warp_size).into());
        let is_whole_block = |count| block.is_some() && self.b.f.as_constant(count) == block;
        count.filter(|&count| !is_whole_block(count))
    }

    /// The address of a barrier's word among some, which are reserved at their first use.
    fn word_of(&mut self, words: fn(&mut Barriers) -> &mut Option<u64>, number: Value) -> Value {
        let count = self.barriers.words();
        let start = self.cleared_words(words, count);
        self.b.word_at(start, number)
    }

    /// The address of some words that are zero when the kernel starts.
    pub(super) fn cleared_words(
        &mut self,
        words: fn(&mut Barriers) -> &mut Option<u64>,
        count: u64,
    ) -> Value {
        self.barriers.needs_clearing = true;
        let start = *words(&mut self.barriers).get_or_insert_with(|| self.b.f.reserve_control(count));
        self.b.word(start)
    }

    /// Waits for the four warps of the thread's warpgroup.
    pub(super) fn warpgroup_barrier(&mut self) {
        let groups = self.plan.threads().unwrap_or(limits::BLOCK_THREADS).div_ceil(WARPGROUP_SIZE);
        let counters = self.cleared_words(|barriers| &mut barriers.warpgroups, groups.into());
        let thread = self.b.input(Input::ThreadIndex);
        let group = self.b.shr(thread, u64::from(WARPGROUP_SIZE.ilog2()));
        let counter = self.b.word_at(counters, group);
        let threads = self.b.word(WARPGROUP_SIZE.into());
        self.count_arrival(counter, threads, true);
    }

    fn arrive(&mut self, number: Value, threads: Option<Value>, waits: bool) {
        let Some(threads) = threads else {
            self.b.emit(ir::Op::Barrier, Type::Void, &[number]);
            return;
        };
        let counter = self.word_of(|barriers| &mut barriers.counters, number);
        self.count_arrival(counter, threads, waits);
    }

    /// A warp arrives as a whole, however many of its lanes have exited. Its leader takes a ticket, which is
    /// the generation that it belongs to.
    fn count_arrival(&mut self, counter: Value, threads: Value, waits: bool) {
        let lane = self.special(Special::LaneId);
        let b = &mut self.b;
        let width = u64::from(self.plan.warp_size);
        let warp = Group::whole_warp(b);
        let zero = b.word(0);
        let one = b.word(1);
        let leader = warp.leader(b);
        let is_leader = b.eq(lane, leader);
        let ticket = b.unless(is_leader, zero, |b| {
            let padded = b.add(threads, width - 1);
            let warps = b.shr(padded, u64::from(width.ilog2()));
            let warps = b.binary(Binary::Maximum { signed: false }, warps, 1);
            let before = add(b, counter, one);
            let generation = b.shr(before, u64::from(GENERATION_SHIFT));
            let earlier = b.and(before, low_bits(GENERATION_SHIFT));

            // More warps than are counted may arrive before the generation is advanced.
            let generations_ahead = b.binary(Binary::Divide { signed: false }, earlier, warps);
            let place = b.binary(Binary::Remainder, earlier, warps);

            // The last warp advances it, and takes its own generation's warps off the count.
            let last = b.sub(warps, 1);
            let one_generation = b.word(1 << GENERATION_SHIFT);
            let completes = b.eq(place, last);
            let advance = b.sub(one_generation, warps);
            b.when(completes, |b| _ = add(b, counter, advance));
            b.add(generation, generations_ahead)
        });
        if waits {
            let ticket = warp.meet(b, &[ticket]).peek(b, 0, leader);
            b.warp(Warp::Await, &[counter, ticket]);
        }
    }

    pub(super) fn fence(&mut self, scope: Scope, sequential: bool) {
        // The word that orders a cluster's sequential fences is the device's.
        let scope = if sequential && scope == Scope::Cluster { Scope::Device } else { self.scope(scope) };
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
        let access = Access::new(memory, 4, Order::AcquireRelease);
        let one = self.b.word(1);
        self.b.atomic(Atomic::Integer(Binary::Add), access, word, &[one]);
        self.b.emit(ir::Op::Fence(scope), Type::Void, &[]);
    }

    /// Zeroes the words at the start of the kernel.
    pub(super) fn clear_barriers(&mut self) {
        if !self.barriers.needs_clearing {
            return;
        }
        let b = &mut self.b;
        let bytes = u64::from(b.f.control.bytes);
        let thread = b.input(Input::ThreadIndex);
        let zero = b.word(0);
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
