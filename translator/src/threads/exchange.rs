//! Warp instructions without subgroups: lanes exchange their words through control memory.

use super::control::{self, WORD_BYTES};
use crate::analysis::Cfg;
use crate::ir::{
    ALL_LANES, Binary, Builder, Combine, Extent, Function, Input, Op, Reduction, Type, Value, Variable, Warp,
    rewrite,
};
use crate::passes::ssa;
use crate::ptx::WARP_SIZE;

/// The most words that a lane reads in one step of a reduction.
const GROUP_LANES: u64 = 8;

/// A slot of some words for each thread, which the other lanes of its warp read. They lie after all other control
/// memory.
#[derive(Clone, Copy)]
pub struct ExchangeSlots {
    start: u64,
    words: u64,
    pub warp_size: u64,
}

impl ExchangeSlots {
    pub fn reserve(f: &mut Function, words: u64, warp_size: u32) -> ExchangeSlots {
        f.control.bytes_per_warp = u32::from(WORD_BYTES) * words as u32 * WARP_SIZE;
        ExchangeSlots { start: f.control.bytes.into(), words, warp_size: warp_size.into() }
    }

    pub fn own_lane(self, b: &mut Builder) -> Value {
        let thread = b.input(Input::ThreadIndex);
        b.and(thread, self.warp_size - 1)
    }

    /// This lane's bit of a mask.
    pub fn own_bit(self, b: &mut Builder) -> Value {
        let one = b.word(1);
        let lane = self.own_lane(b);
        b.shl(one, lane)
    }

    /// The index of the first thread of this thread's warp.
    fn first_thread(self, b: &mut Builder) -> Value {
        let thread = b.input(Input::ThreadIndex);
        b.and(thread, !(self.warp_size - 1))
    }

    /// The address of a word of a lane in this thread's warp.
    pub fn address(self, b: &mut Builder, lane: Value, word: Value) -> Value {
        let first_thread = self.first_thread(b);
        let lane = b.and(lane, self.warp_size - 1);
        let thread = b.or(first_thread, lane);
        let slot = b.mul(thread, self.words);
        let start = b.word(self.start);
        let index = b.add(slot, word);
        b.word_at(start, index)
    }

    /// Writes to this thread's slot, from the word `first` on.
    pub fn write(self, b: &mut Builder, first: Value, words: &[Value]) {
        let lane = self.own_lane(b);
        let start = self.address(b, lane, first);
        for (index, &word) in (0_u64..).zip(words) {
            let address = b.add(start, index * u64::from(WORD_BYTES));
            b.store(control::plain(), address, &[word]);
        }
    }

    pub fn read(self, b: &mut Builder, lane: Value, word: Value) -> Value {
        let address = self.address(b, lane, word);
        b.load(control::plain(), address)
    }
}

/// The most words that any meeting shows.
pub(super) fn most_words(f: &Function) -> u64 {
    let order = Cfg::new(f).order;
    let meetings = f.code_of(&order).filter(|&value| matches!(f.op(value), Op::Warp(Warp::Meet(_))));
    meetings.map(|meeting| f.args(meeting)[1..].len() as u64).max().unwrap_or(0)
}

/// For a function whose whole block reaches every warp instruction together. Tells whether it had any.
pub fn meet_in_memory(f: &mut Function, warp_size: u32) -> bool {
    if !f.contains(Op::is_warp) {
        return false;
    }
    // A vote or a reduction needs a word too.
    let words = most_words(f).max(1);
    let halves = Halves { words, current: f.variables.push(Type::I32) };
    let slots = ExchangeSlots::reserve(f, 2 * words, warp_size);
    rewrite(f, |b, value| {
        let Op::Warp(op) = b.f.op(value) else { return None };
        let args = b.f.values[value].args.clone();
        Some(match op {
            Warp::Meet(_) => {
                let half = halves.flip(b);
                slots.write(b, half, &args[1..]);
                b.barrier();
                // The meeting's token says where its words are.
                vec![half]
            }
            Warp::Peek => {
                let word = b.add(args[0], args[1]);
                vec![slots.read(b, args[2], word)]
            }
            Warp::Vote(_) => {
                let half = halves.flip(b);
                vec![vote(b, slots, half, args[1])]
            }
            Warp::Sync(_) => {
                b.barrier();
                Vec::new()
            }
            Warp::Reduce(_, reduction) => {
                let half = halves.flip(b);
                vec![reduce(b, slots, half, reduction, args[1])]
            }
            Warp::Yield | Warp::Await => unreachable!("a kernel that waits is scheduled"),
        })
    });
    ssa::repair(f);
    true
}

/// Meetings alternate between the two halves of a slot, so that one barrier serves for each.
#[derive(Clone, Copy)]
struct Halves {
    /// The size of each.
    words: u64,
    /// The first word of the one in use.
    current: Variable,
}

impl Halves {
    fn flip(self, b: &mut Builder) -> Value {
        let last = b.get(self.current);
        let next = b.xor(last, self.words);
        b.set(self.current, next);
        next
    }
}

/// Each lane clears or sets its own bit of a word in the first lane's slot, so nothing has to clear the word first.
fn vote(b: &mut Builder, slots: ExchangeSlots, half: Value, holds: Value) -> Value {
    let first_lane = b.word(0);
    let own_bit = slots.own_bit(b);
    let address = slots.address(b, first_lane, half);
    let other_bits = b.not(own_bit);
    let own_vote = b.bits_if(holds, Type::I32, own_bit);
    control::update(b, Binary::And, address, other_bits);
    control::update(b, Binary::Or, address, own_vote);
    b.barrier();
    let votes = b.load(control::relaxed(), address);
    // The last warp of a block may lack lanes, whose bits hold anything.
    let present = lanes_present(b, slots);
    b.and(votes, present)
}

/// With more than one group, the first lane of each combines its group's words, and then every lane combines those results.
///
/// An atomic would be shorter, but lanes take turns at one word. On lavapipe that is slower than reading all 32.
fn reduce(b: &mut Builder, slots: ExchangeSlots, half: Value, reduction: Reduction, word: Value) -> Value {
    let lanes = match reduction.extent {
        Extent::Whole => slots.warp_size,
        Extent::Tile(lanes) => lanes.into(),
        Extent::Prefix => unreachable!("only subgroups get scans"),
    };
    let lane = slots.own_lane(b);
    slots.write(b, half, &[word]);
    b.barrier();

    let has_groups = lanes > GROUP_LANES;
    if has_groups {
        let position = b.and(lane, GROUP_LANES - 1);
        let is_first = b.eq(position, 0);
        b.when(is_first, |b| {
            let of_group = combine(b, slots, half, reduction.op, lane, 0..GROUP_LANES);
            slots.write(b, half, &[of_group]);
        });
        b.barrier();
    }
    let step = if has_groups { GROUP_LANES as usize } else { 1 };
    let first_lane = b.and(lane, !(lanes - 1));
    combine(b, slots, half, reduction.op, first_lane, (0..lanes).step_by(step))
}

/// Combines the words of the lanes at these distances from `first_lane`, as far as the block has them.
fn combine(
    b: &mut Builder,
    slots: ExchangeSlots,
    half: Value,
    op: Combine,
    first_lane: Value,
    distances: impl Iterator<Item = u64>,
) -> Value {
    let has_whole_warps =
        b.f.threads().is_some_and(|threads| u64::from(threads).is_multiple_of(slots.warp_size));
    let threads = b.block_threads();
    let first_thread = slots.first_thread(b);
    let identity = b.word(op.identity());
    let mut total = identity;
    for distance in distances {
        let lane = b.or(first_lane, distance);
        let thread = b.or(first_thread, lane);
        let is_present = if has_whole_warps { b.boolean(true) } else { b.below(thread, threads) };
        let word = slots.read(b, lane, half);
        let term = b.select(is_present, word, identity);
        total = op.apply(b, total, term);
    }
    total
}

fn lanes_present(b: &mut Builder, slots: ExchangeSlots) -> Value {
    let threads = b.block_threads();
    let first_thread = slots.first_thread(b);
    let all = b.word(ALL_LANES);
    let threads_left = b.sub(threads, first_thread);
    let mask_bits = b.word(u32::BITS.into());
    let lanes = b.umin(threads_left, slots.warp_size);
    let absent = b.sub(mask_bits, lanes);
    b.shr(all, absent)
}
