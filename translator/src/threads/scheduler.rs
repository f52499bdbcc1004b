//! The control memory on which scheduled threads settle who is ready after a round:
//!
//! - A thread at a barrier is, if every thread that has not exited waits at a barrier of that number.
//! - A lane that names others is, if all of them that have not exited wait with the same mask.
//! - A lane that waits for its turn is, if no lane of its warp waits at an earlier point or may be about to run.
//! - A thread that waits for a counter is, once that has passed its ticket.
//!
//! All this is done by atomics, without a loop. Rounds take turns with several sets of words, so that one can be
//! cleared while another is in use. Lanes that meet need a second barrier, before which they show their words.

use super::exchange::Desks;
use super::{clear, control};
use crate::ir::{Atomic, Binary, Builder, Function, Input, Type, Unary, Value, Variable, low_bits};
use crate::limits;

/// What a thread waits for, as a bit. Bits 0 to 15 are the barriers, and none is set once it has exited.
pub mod waits {
    pub const TURN: u64 = 1 << 16;
    pub const LANES: u64 = 1 << 17;
    pub const COUNTER: u64 = 1 << 18;
}

/// Beside those bits: the thread has just run.
const RAN: u64 = 1 << 19;

/// What the kernel needs of the board.
#[derive(Clone, Copy)]
pub struct Features {
    pub turns: bool,
    pub meetings: bool,
    pub partial_masks: bool,
    pub votes: bool,
    pub counters: bool,
    pub words: u64,
}

/// A thread's state between segments.
pub struct Thread {
    pub is_ready: Variable,
    pub waits_for: Variable,
    /// The highest in a warp runs next. Zero unless the thread waits for its turn.
    pub priority: Variable,
    /// What it brings to a meeting, and takes from one.
    pub mask: Variable,
    pub holds: Variable,
    pub words: Vec<Variable>,
    pub votes: Variable,
    pub counter: Variable,
    pub ticket: Variable,
}

/// The words that a set has for each warp, after the one for what the block waits for.
#[derive(Clone, Copy)]
enum WarpWord {
    Priority,
    Alive,
    Arrived,
    VotesOfMeetings,
    VotesOfTurn,
}

pub struct Board {
    pub thread: Thread,
    /// A desk holds a thread's words; with partial masks, then its mask, and the group that it leads in each set.
    pub desks: Desks,
    features: Features,
    /// The number of the current set.
    set: Variable,
    sets: u64,
    start: u64,
    warp_words: u64,
    warps: u64,
}

impl Board {
    pub fn new(f: &mut Function, features: Features, warp_size: u32) -> Board {
        let [waits_for, priority, mask, votes, counter, ticket, set] =
            [(); 7].map(|()| f.variables.push(Type::I32));
        let [is_ready, holds] = [(); 2].map(|()| f.variables.push(Type::Bool));
        let words = (0..features.words).map(|_| f.variables.push(Type::I32)).collect();
        let has_two_barriers = features.meetings || features.votes || features.words > 0;
        let (sets, warp_words) = if has_two_barriers { (2, 5) } else { (3, u64::from(features.turns)) };
        let threads = f.block.map_or(limits::BLOCK_THREADS, |block| block.iter().product());
        let warps = u64::from(threads.div_ceil(warp_size));
        let start = f.reserve_control(sets * (1 + warps * warp_words));
        let desks =
            Desks::reserve(f, features.words + if features.partial_masks { 1 + sets } else { 0 }, warp_size);
        let thread = Thread { is_ready, waits_for, priority, mask, holds, words, votes, counter, ticket };
        Board { thread, desks, features, set, sets, start, warp_words, warps }
    }

    fn block_word(&self, b: &mut Builder, set: Value) -> Value {
        let (first, start) = (b.mul(set, 1 + self.warps * self.warp_words), b.word(self.start));
        b.word_at(start, first)
    }

    fn warp_word(&self, b: &mut Builder, set: Value, word: u64) -> Value {
        let (start, thread) = (self.block_word(b, set), b.input(Input::ThreadIndex));
        let warp = b.shr(thread, u64::from(self.desks.width.ilog2()));
        let first = b.mul(warp, self.warp_words);
        let index = b.add(first, 1 + word);
        b.word_at(start, index)
    }

    fn group_word(&self, b: &mut Builder, set: Value, leader: Value) -> Value {
        let word = b.add(set, self.features.words + 1);
        self.desks.address(b, leader, word)
    }

    fn clear(&self, b: &mut Builder, set: Value) {
        let lane = self.desks.own_lane(b);
        let is_first = b.eq(lane, 0);
        b.when(is_first, |b| {
            let mut words = vec![self.block_word(b, set)];
            words.extend((0..self.warp_words).map(|word| self.warp_word(b, set, word)));
            words.into_iter().for_each(|word| clear(b, word));
        });
        if self.features.partial_masks {
            let group = self.group_word(b, set, lane);
            clear(b, group);
        }
    }

    pub fn start(&self, b: &mut Builder) {
        let first = b.word(0);
        self.clear(b, first);
        b.barrier();
        b.set(self.thread.is_ready, 1);
    }

    /// Sets the lane's bit in a word if a condition holds.
    fn mark(&self, b: &mut Builder, address: Value, condition: Value) {
        let bit = self.desks.own_bit(b);
        let bit = b.bits_if(condition, Type::I32, bit);
        b.atomic(Atomic::Integer(Binary::Or), control(), address, &[bit]);
    }

    /// Tells whether any thread has not exited, and whether anything may still change.
    pub fn settle(&self, b: &mut Builder) -> (Value, Value) {
        let (set, waits_for, has_run) =
            (b.get(self.set), b.get(self.thread.waits_for), b.get(self.thread.is_ready));
        let [wants_turn, wants_lanes, wants_counter, has_exited] =
            [waits::TURN, waits::LANES, waits::COUNTER, 0].map(|bit| b.eq(waits_for, bit));
        let (block_word, ran) = (self.block_word(b, set), b.bits_if(has_run, Type::I32, RAN));
        let state = b.or(waits_for, ran);
        b.atomic(Atomic::Integer(Binary::Or), control(), block_word, &[state]);
        let (priority, highest) =
            (b.get(self.thread.priority), self.warp_word(b, set, WarpWord::Priority as u64));
        if self.features.turns {
            // A lane that has just come to a meeting, or exited, may let others go on that are at earlier points.
            let matters = b.or(wants_lanes, has_exited);
            let blocks = b.and(has_run, matters);
            let claim = b.select(blocks, low_bits(32), priority);
            b.atomic(Atomic::Integer(Binary::Maximum { signed: false }), control(), highest, &[claim]);
        }
        if self.features.meetings {
            self.announce(b, set, wants_lanes, has_exited);
        }
        self.pass_barrier(b, set, self.sets == 3);

        let seen = b.load(control(), block_word);
        let awaited = b.and(seen, waits::TURN | waits::LANES | waits::COUNTER | 0xffff);
        let (all_agree, lower) = (b.eq(awaited, waits_for), b.sub(waits_for, 1));
        let (is_at_barrier, mut has_turn) = (b.below(lower, 1 << 15), wants_turn);
        if self.features.turns {
            let highest = b.load(control(), highest);
            let is_highest = b.eq(priority, highest);
            has_turn = b.and(wants_turn, is_highest);
        }
        let mut is_ready = b.select(is_at_barrier, all_agree, has_turn);
        if self.features.counters {
            is_ready = b.unless(wants_counter, is_ready, |b| self.has_counted(b));
        }
        if self.sets == 2 {
            let has_met = self.meet(b, set, wants_lanes, has_turn);
            is_ready = b.or(is_ready, has_met);
        }
        b.set(self.thread.is_ready, is_ready);
        let moving = b.and(seen, RAN | waits::TURN);
        (b.ne(awaited, 0), b.ne(moving, 0))
    }

    /// Before the last barrier of a round, the next set is cleared.
    fn pass_barrier(&self, b: &mut Builder, set: Value, is_last: bool) {
        if is_last {
            let following = b.add(set, 1);
            let wraps = b.eq(following, self.sets);
            let next = b.select(wraps, 0, following);
            b.set(self.set, next);
            self.clear(b, next);
        }
        b.barrier();
    }

    fn announce(&self, b: &mut Builder, set: Value, wants_lanes: Value, has_exited: Value) {
        let (alive, is_alive) = (self.warp_word(b, set, WarpWord::Alive as u64), b.not(has_exited));
        self.mark(b, alive, is_alive);
        if self.features.partial_masks {
            let (mask, word) = (b.get(self.thread.mask), b.word(self.features.words));
            let mask = b.bits_if(wants_lanes, Type::I32, mask);
            self.desks.show(b, word, &[mask]);
        }
    }

    fn has_counted(&self, b: &mut Builder) -> Value {
        let (counter, ticket) = (b.get(self.thread.counter), b.get(self.thread.ticket));
        let (count, ticket) = (b.load(control(), counter), b.shl(ticket, 16));
        let generation = b.and(count, !0xffff);
        let behind = b.sub(ticket, generation);
        b.less(behind, 0)
    }

    /// The second half of a round. Tells whether all the lanes have come that this one names.
    fn meet(&self, b: &mut Builder, set: Value, wants_lanes: Value, has_turn: Value) -> Value {
        let takes_part = b.or(wants_lanes, has_turn);
        b.when(takes_part, |b| {
            let (first, words) =
                (b.word(0), self.thread.words.iter().map(|&word| b.get(word)).collect::<Vec<_>>());
            self.desks.show(b, first, &words);
        });
        let [of_meetings, of_turn] = [WarpWord::VotesOfMeetings, WarpWord::VotesOfTurn]
            .map(|word| self.warp_word(b, set, word as u64));
        let votes = b.select(wants_lanes, of_meetings, of_turn);
        if self.features.votes {
            let holds = b.get(self.thread.holds);
            let counts = b.and(takes_part, holds);
            self.mark(b, votes, counts);
        }
        let group = self.features.meetings.then(|| self.join_group(b, set, wants_lanes));
        self.pass_barrier(b, set, true);
        let votes = b.load(control(), votes);
        b.set(self.thread.votes, votes);
        let Some((address, expected, agrees)) = group else { return b.boolean(false) };
        let arrived = b.load(control(), address);
        let is_complete = b.eq(arrived, expected);
        b.and(agrees, is_complete)
    }

    /// A lane signs in with the lowest lane that it names, if that one has the same mask. Returns where, the
    /// lanes that are expected there, and whether it did.
    fn join_group(&self, b: &mut Builder, set: Value, wants_lanes: Value) -> (Value, Value, Value) {
        let alive = self.warp_word(b, set, WarpWord::Alive as u64);
        let mut group =
            (self.warp_word(b, set, WarpWord::Arrived as u64), b.load(control(), alive), wants_lanes);
        if self.features.partial_masks {
            let (mask, word) = (b.get(self.thread.mask), b.word(self.features.words));
            let expected = b.and(group.1, mask);
            let negated = b.negate(expected);
            let lowest = b.and(expected, negated);
            let leader = b.unary(Unary::TopBit, lowest);
            let leaders_mask = self.desks.peek(b, leader, word);
            let is_same = b.eq(leaders_mask, mask);
            group = (self.group_word(b, set, leader), expected, b.and(wants_lanes, is_same));
        }
        self.mark(b, group.0, group.2);
        group
    }
}
