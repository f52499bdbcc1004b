//! The state of the scheduled form, and the code by which threads settle who is ready after a round:
//!
//! - A thread at a barrier is, if every thread of its block that has not exited waits at a barrier of that number.
//! - A thread that waits for its cluster is, once every thread that has not exited has arrived at the cluster's barrier.
//! - A lane that names others is, if all of them that have not exited wait with the same mask.
//! - A lane that waits for its turn is, if no lane of its warp waits at an earlier point or may be about to run.
//! - A thread that waits for a counter is, once that has passed its ticket.
//!
//! All this is done by atomics on control memory, without a loop. Rounds rotate through several *sets* of words, so
//! that one can be cleared while another is in use. Lanes that meet need a second barrier, before which they write
//! their words.

use super::control;
use super::exchange::ExchangeSlots;
use crate::ir::{Binary, Builder, Function, Input, Type, Unary, Value, Variable, low_bits};
use crate::limits;

/// What a thread waits for, as one bit.
pub mod waits {
    /// A block has this many barriers, and each has the bit of its number.
    pub const BARRIERS: u64 = 16;
    pub const TURN: u64 = 1 << BARRIERS;
    pub const LANES: u64 = TURN << 1;
    pub const COUNTER: u64 = LANES << 1;
    pub const ANYTHING: u64 = (COUNTER << 1) - 1;
    /// Not among [`ANYTHING`], so that a kernel without a cluster barrier does not test for it.
    pub const CLUSTER: u64 = COUNTER << 2;
    /// It has exited.
    pub const NOTHING: u64 = 0;
}

/// Beside those bits: the thread has just run.
const HAS_RUN: u64 = waits::ANYTHING + 1;
/// And: the cluster's barrier waits for it.
const IS_AWAITED: u64 = waits::CLUSTER << 1;
/// And, as the highest bit: it has noted a fault.
const HAS_FAULTED: u64 = IS_AWAITED << 1;

/// No point has a priority this high.
pub const TOP_PRIORITY: u64 = u32::MAX as u64;

/// A counter's generation lies above this many bits.
const COUNT_BITS: u32 = 16;

/// What the kernel needs of the scheduler.
#[derive(Clone, Copy)]
pub struct Features {
    pub turns: bool,
    pub meetings: bool,
    pub partial_masks: bool,
    pub votes: bool,
    pub counters: bool,
    /// Whether a fault ends the whole block, which might otherwise poll for ever for what that thread was to do.
    pub abandons: bool,
    pub cluster_barrier: bool,
    /// The most that a lane brings to a meeting.
    pub words: u64,
}

impl Features {
    fn need_two_barriers(self) -> bool {
        self.meetings || self.votes || self.words > 0
    }
}

/// A thread's state between segments.
pub struct ThreadState {
    pub waits_for: Variable,
    /// The highest in a warp runs next. Zero unless the thread waits for its turn.
    pub priority: Variable,
    /// The lanes that it names.
    pub mask: Variable,
    /// The result of its latest vote.
    pub votes: Variable,
    /// The address of the counter that it waits for, and the generation that this must pass.
    pub counter: Variable,
    pub ticket: Variable,
    /// The number of the current set, on which all threads agree.
    set: Variable,
    pub is_ready: Variable,
    /// Whether it has arrived at the cluster's barrier, and that is not complete yet.
    pub has_arrived: Variable,
    /// What it brings to a vote, and to a meeting.
    pub holds: Variable,
    pub words: Vec<Variable>,
    /// See [`Features::abandons`].
    pub has_faulted: Option<Variable>,
}

/// The words that a set has for each warp, after those for what the workgroup and its blocks wait for.
#[derive(Clone, Copy)]
enum WarpWord {
    Priority = 0,
    Alive = 1,
    Arrived = 2,
    VotesOfMeetings = 3,
    VotesOfTurn = 4,
}

impl WarpWord {
    const COUNT: u64 = 5;
}

/// The outcome of a round, which is the same for all threads.
pub struct Progress {
    /// Whether any thread has not exited.
    pub is_live: Value,
    /// Whether anything may still change.
    pub is_moving: Value,
}

/// Where a lane has signed in for a meeting.
struct Arrival {
    /// The address of the word that has a bit for each lane that has.
    word: Value,
    expected: Value,
    /// Whether this lane has a bit there.
    has_signed_in: Value,
}

pub struct SchedulerState {
    pub thread: ThreadState,
    /// A slot holds a thread's words. With partial masks it then holds its mask, and for each set the arrivals at the
    /// meeting that it leads.
    pub slots: ExchangeSlots,
    features: Features,
    /// The address of the first set.
    start: u64,
    sets: u64,
    words_per_set: u64,
    /// One for each block of a joined cluster, and else none.
    block_words: u64,
    words_per_warp: u64,
}

impl SchedulerState {
    pub fn new(f: &mut Function, features: Features, warp_size: u32) -> SchedulerState {
        let thread = ThreadState {
            waits_for: f.variables.push(Type::I32),
            priority: f.variables.push(Type::I32),
            mask: f.variables.push(Type::I32),
            votes: f.variables.push(Type::I32),
            counter: f.variables.push(Type::I32),
            ticket: f.variables.push(Type::I32),
            set: f.variables.push(Type::I32),
            is_ready: f.variables.push(Type::Bool),
            holds: f.variables.push(Type::Bool),
            words: (0..features.words).map(|_| f.variables.push(Type::I32)).collect(),
            has_faulted: features.abandons.then(|| f.variables.push(Type::Bool)),
            has_arrived: f.variables.push(Type::Bool),
        };

        // With one barrier a round, a set can be cleared only two rounds after it was read.
        let sets = if features.need_two_barriers() { 2 } else { 3 };
        // Turns alone need only the first word.
        let words_per_warp =
            if features.need_two_barriers() { WarpWord::COUNT } else { features.turns.into() };
        let warps = f.threads().unwrap_or(limits::BLOCK_THREADS).div_ceil(warp_size);
        let block_words = f.cluster.map_or(0, |_| f.workgroup_blocks().into());
        let words_per_set = 1 + block_words + u64::from(warps) * words_per_warp;
        let start = f.reserve_control(sets * words_per_set);

        let words_for_masks = if features.partial_masks { 1 + sets } else { 0 };
        let slots = ExchangeSlots::reserve(f, features.words + words_for_masks, warp_size);
        SchedulerState { thread, slots, features, start, sets, words_per_set, block_words, words_per_warp }
    }

    /// Before the first round.
    pub fn initialise(&self, b: &mut Builder) {
        let first = b.word(0);
        self.clear(b, first);
        b.barrier();
        b.set(self.thread.is_ready, 1);
    }

    /// Ends a round, and tells each thread whether it runs in the next.
    pub fn settle(&self, b: &mut Builder) -> Progress {
        let set = b.get(self.thread.set);
        let waits_for = b.get(self.thread.waits_for);
        let has_run = b.get(self.thread.is_ready);
        let wants_turn = b.eq(waits_for, waits::TURN);
        let wants_lanes = b.eq(waits_for, waits::LANES);
        let wants_counter = b.eq(waits_for, waits::COUNTER);
        let has_exited = b.eq(waits_for, waits::NOTHING);

        // Each thread says what it waits for.
        let common_word = self.common_word(b, set);
        let run_bit = b.bits_if(has_run, Type::I32, HAS_RUN);
        let mut own_bits = b.or(waits_for, run_bit);
        if self.features.cluster_barrier {
            let has_arrived = b.get(self.thread.has_arrived);
            let is_excused = b.or(has_arrived, has_exited);
            let awaited_bit = b.word(IS_AWAITED);
            let awaited_bit = b.select(is_excused, 0, awaited_bit);
            own_bits = b.or(own_bits, awaited_bit);
        }
        if let Some(has_faulted) = self.thread.has_faulted {
            let has_faulted = b.get(has_faulted);
            let fault_bit = b.bits_if(has_faulted, Type::I32, HAS_FAULTED);
            own_bits = b.or(own_bits, fault_bit);
        }
        control::update(b, Binary::Or, common_word, own_bits);
        let block_word = self.block_word(b, set);
        if let Some(block_word) = block_word {
            control::update(b, Binary::Or, block_word, waits_for);
        }
        let priority = b.get(self.thread.priority);
        let priority_word = self.warp_word(b, set, WarpWord::Priority);
        if self.features.turns {
            // A lane that has just come to a meeting, or exited, may let others go on that are at earlier points.
            let may_release_lanes = b.or(wants_lanes, has_exited);
            let holds_up_turns = b.and(has_run, may_release_lanes);
            let claim = b.select(holds_up_turns, TOP_PRIORITY, priority);
            control::update(b, Binary::Maximum { signed: false }, priority_word, claim);
        }
        if self.features.meetings {
            self.announce_mask(b, set, wants_lanes, has_exited);
        }
        if !self.features.need_two_barriers() {
            self.prepare_next_set(b, set);
        }
        b.barrier();

        // Each reads what all have said.
        let all_bits = b.load(control::relaxed(), common_word);
        let reasons = waits::ANYTHING | if self.features.cluster_barrier { waits::CLUSTER } else { 0 };
        let awaited = b.and(all_bits, reasons);
        let awaited_in_block = block_word.map_or(awaited, |word| b.load(control::relaxed(), word));
        let all_agree = b.eq(awaited_in_block, waits_for);
        let is_at_barrier = is_barrier_bit(b, waits_for);
        let mut has_turn = wants_turn;
        if self.features.turns {
            let highest = b.load(control::relaxed(), priority_word);
            let is_highest = b.eq(priority, highest);
            has_turn = b.and(wants_turn, is_highest);
        }
        let mut is_ready = b.select(is_at_barrier, all_agree, has_turn);
        if self.features.counters {
            is_ready = b.unless(wants_counter, is_ready, |b| self.has_counter_passed(b));
        }
        if self.features.cluster_barrier {
            let has_passed = self.settle_cluster_barrier(b, all_bits, waits_for);
            is_ready = b.or(is_ready, has_passed);
        }
        if self.features.need_two_barriers() {
            let has_met = self.meet(b, set, wants_lanes, has_turn);
            is_ready = b.or(is_ready, has_met);
        }
        b.set(self.thread.is_ready, is_ready);

        // If nobody has run, only a turn can still be granted: all else would have been in the last round.
        let mut moving = b.and(all_bits, HAS_RUN | waits::TURN);
        if self.features.abandons {
            let is_sound = b.below(all_bits, HAS_FAULTED);
            moving = b.bits_if(is_sound, Type::I32, moving);
        }
        Progress { is_live: b.ne(awaited, 0), is_moving: b.ne(moving, 0) }
    }

    /// Tells whether the thread has waited for the cluster's barrier, and may go on.
    fn settle_cluster_barrier(&self, b: &mut Builder, all_bits: Value, waits_for: Value) -> Value {
        let awaited_bit = b.and(all_bits, IS_AWAITED);
        let is_incomplete = b.ne(awaited_bit, 0);
        let has_arrived = b.get(self.thread.has_arrived);
        let is_pending = b.and(has_arrived, is_incomplete);
        b.set(self.thread.has_arrived, is_pending);
        let wants_cluster = b.eq(waits_for, waits::CLUSTER);
        let is_complete = b.not(is_pending);
        b.and(wants_cluster, is_complete)
    }

    /// Says that the lane has not exited, and which lanes it names.
    fn announce_mask(&self, b: &mut Builder, set: Value, wants_lanes: Value, has_exited: Value) {
        let alive_word = self.warp_word(b, set, WarpWord::Alive);
        let is_alive = b.not(has_exited);
        self.set_own_bit(b, alive_word, is_alive);
        if self.features.partial_masks {
            let mask = b.get(self.thread.mask);
            let mask_word = self.mask_word(b);
            let mask = b.bits_if(wants_lanes, Type::I32, mask);
            self.slots.write(b, mask_word, &[mask]);
        }
    }

    fn has_counter_passed(&self, b: &mut Builder) -> Value {
        let address = b.get(self.thread.counter);
        let ticket = b.get(self.thread.ticket);
        let counter = b.load(control::relaxed(), address);
        let ticket = b.shl(ticket, u64::from(COUNT_BITS));
        let generation = b.and(counter, !low_bits(COUNT_BITS));
        // Generations wrap around, so only the sign of their difference orders them.
        let difference = b.sub(ticket, generation);
        b.less(difference, 0)
    }

    /// The second half of a round. Tells whether all the lanes have come that this one names.
    fn meet(&self, b: &mut Builder, set: Value, wants_lanes: Value, has_turn: Value) -> Value {
        let takes_part = b.or(wants_lanes, has_turn);
        b.when(takes_part, |b| {
            let first = b.word(0);
            let words: Vec<_> = self.thread.words.iter().map(|&word| b.get(word)).collect();
            self.slots.write(b, first, &words);
        });
        let votes_of_meetings = self.warp_word(b, set, WarpWord::VotesOfMeetings);
        let votes_of_turn = self.warp_word(b, set, WarpWord::VotesOfTurn);
        let votes_word = b.select(wants_lanes, votes_of_meetings, votes_of_turn);
        if self.features.votes {
            let holds = b.get(self.thread.holds);
            let counts = b.and(takes_part, holds);
            self.set_own_bit(b, votes_word, counts);
        }
        let arrival = self.features.meetings.then(|| self.sign_in(b, set, wants_lanes));
        self.prepare_next_set(b, set);
        b.barrier();

        let votes = b.load(control::relaxed(), votes_word);
        b.set(self.thread.votes, votes);
        let Some(arrival) = arrival else { return b.boolean(false) };
        let arrived = b.load(control::relaxed(), arrival.word);
        let is_complete = b.eq(arrived, arrival.expected);
        b.and(arrival.has_signed_in, is_complete)
    }

    /// A lane signs in with its *leader*, the lowest lane that it names, if that one has the same mask. If all masks
    /// are full, the warp's own word serves.
    fn sign_in(&self, b: &mut Builder, set: Value, wants_lanes: Value) -> Arrival {
        let alive_word = self.warp_word(b, set, WarpWord::Alive);
        let arrived_word = self.warp_word(b, set, WarpWord::Arrived);
        let alive = b.load(control::relaxed(), alive_word);
        let arrival = if self.features.partial_masks {
            let mask = b.get(self.thread.mask);
            let mask_word = self.mask_word(b);
            let expected = b.and(alive, mask);
            let leader = lowest_lane(b, expected);
            let leaders_mask = self.slots.read(b, leader, mask_word);
            let is_same = b.eq(leaders_mask, mask);
            let word = self.arrivals_word(b, set, leader);
            Arrival { word, expected, has_signed_in: b.and(wants_lanes, is_same) }
        } else {
            Arrival { word: arrived_word, expected: alive, has_signed_in: wants_lanes }
        };
        self.set_own_bit(b, arrival.word, arrival.has_signed_in);
        arrival
    }

    fn set_own_bit(&self, b: &mut Builder, address: Value, condition: Value) {
        let bit = self.slots.own_bit(b);
        let bit = b.bits_if(condition, Type::I32, bit);
        control::update(b, Binary::Or, address, bit);
    }

    /// Comes before the last barrier of a round, which then parts the clearing from the next round's writes.
    fn prepare_next_set(&self, b: &mut Builder, set: Value) {
        let following = b.add(set, 1);
        let wraps = b.eq(following, self.sets);
        let next = b.select(wraps, 0, following);
        b.set(self.thread.set, next);
        self.clear(b, next);
    }

    fn clear(&self, b: &mut Builder, set: Value) {
        let lane = self.slots.own_lane(b);
        let is_first = b.eq(lane, 0);
        b.when(is_first, |b| {
            let mut addresses = vec![self.common_word(b, set)];
            addresses.extend(self.block_word(b, set));
            addresses.extend((0..self.words_per_warp).map(|index| self.nth_warp_word(b, set, index)));
            for address in addresses {
                control::clear(b, address);
            }
        });
        if self.features.partial_masks {
            let arrivals = self.arrivals_word(b, set, lane);
            control::clear(b, arrivals);
        }
    }

    /// The address of the word that has a bit for all that any thread waits for. A set starts with it.
    fn common_word(&self, b: &mut Builder, set: Value) -> Value {
        let index = b.mul(set, self.words_per_set);
        let start = b.word(self.start);
        b.word_at(start, index)
    }

    /// The same for the threads of one block, in a joined cluster.
    fn block_word(&self, b: &mut Builder, set: Value) -> Option<Value> {
        b.f.cluster?;
        let start = self.common_word(b, set);
        let thread = b.input(Input::ThreadIndex);
        let (rank, _) = b.split_thread_index(thread);
        let index = b.add(rank, 1);
        Some(b.word_at(start, index))
    }

    fn warp_word(&self, b: &mut Builder, set: Value, word: WarpWord) -> Value {
        self.nth_warp_word(b, set, word as u64)
    }

    fn nth_warp_word(&self, b: &mut Builder, set: Value, index: u64) -> Value {
        let start = self.common_word(b, set);
        let thread = b.input(Input::ThreadIndex);
        let warp = b.shr(thread, u64::from(self.slots.warp_size.ilog2()));
        let of_earlier_warps = b.mul(warp, self.words_per_warp);
        let index = b.add(of_earlier_warps, 1 + self.block_words + index);
        b.word_at(start, index)
    }

    /// Which word of a slot holds its thread's mask.
    fn mask_word(&self, b: &mut Builder) -> Value {
        b.word(self.features.words)
    }

    /// The address of the word at which lanes sign in with a leader.
    fn arrivals_word(&self, b: &mut Builder, set: Value, leader: Value) -> Value {
        let word = b.add(set, self.features.words + 1);
        self.slots.address(b, leader, word)
    }
}

/// One comparison does for both ends, since [`waits::NOTHING`] wraps around.
fn is_barrier_bit(b: &mut Builder, waits_for: Value) -> Value {
    let last_barrier = 1 << (waits::BARRIERS - 1);
    let lower = b.sub(waits_for, 1);
    b.below(lower, last_barrier)
}

fn lowest_lane(b: &mut Builder, mask: Value) -> Value {
    let negated = b.negate(mask);
    let lowest_bit = b.and(mask, negated);
    b.unary(Unary::TopBit, lowest_bit)
}
