//! Warp instructions without subgroups: lanes show each other their words in control memory.

use super::{control, has_warps};
use crate::analysis::Cfg;
use crate::ir::{
    Access, Atomic, Binary, Builder, Function, Input, Memory, Op, Type, Value, Warp, low_bits, rewrite,
};
use crate::passes::ssa;
use crate::ptx::{Order, WARP_SIZE};

/// Some words for each thread, after all other control memory.
#[derive(Clone, Copy)]
pub struct Desks {
    start: u64,
    words: u64,
    pub width: u64,
}

impl Desks {
    pub fn reserve(f: &mut Function, words: u64, warp_size: u32) -> Desks {
        f.control.bytes_per_warp = 4 * words as u32 * WARP_SIZE;
        Desks { start: f.control.bytes.into(), words, width: warp_size.into() }
    }

    pub fn own_lane(self, b: &mut Builder) -> Value {
        let thread = b.input(Input::ThreadIndex);
        b.and(thread, self.width - 1)
    }

    pub fn own_bit(self, b: &mut Builder) -> Value {
        let (one, lane) = (b.word(1), self.own_lane(b));
        b.shl(one, lane)
    }

    /// The address of a word of a lane in this thread's warp.
    pub fn address(self, b: &mut Builder, lane: Value, word: Value) -> Value {
        let thread = b.input(Input::ThreadIndex);
        let (first, lane) = (b.and(thread, !(self.width - 1)), b.and(lane, self.width - 1));
        let thread = b.or(first, lane);
        let (desk, start) = (b.mul(thread, self.words), b.word(self.start));
        let index = b.add(desk, word);
        b.word_at(start, index)
    }

    /// Puts words on this thread's desk, from `first` on.
    pub fn show(self, b: &mut Builder, first: Value, words: &[Value]) {
        let lane = self.own_lane(b);
        let start = self.address(b, lane, first);
        for (offset, &word) in (0_u64..).step_by(4).zip(words) {
            let address = b.add(start, offset);
            b.store(Access::new(Memory::Control, 4, Order::Weak), address, &[word]);
        }
    }

    pub fn peek(self, b: &mut Builder, lane: Value, word: Value) -> Value {
        let address = self.address(b, lane, word);
        b.load(Access::new(Memory::Control, 4, Order::Weak), address)
    }
}

/// The most words that any meeting shows.
pub fn most_words(f: &Function) -> u64 {
    let order = Cfg::new(f).order;
    let meetings = f.code_of(&order).filter(|&value| matches!(f.op(value), Op::Warp(Warp::Meet(_))));
    meetings.map(|meeting| f.args(meeting).len() as u64 - 1).max().unwrap_or(0)
}

/// For a function whose whole block reaches every anchor together. Meetings take turns with the two halves of
/// a desk, so that one barrier serves for each.
pub fn meet_in_memory(f: &mut Function, warp_size: u32) {
    if !has_warps(f) {
        return;
    }
    let (words, half) = (most_words(f).max(1), f.variables.push(Type::I32));
    let desks = Desks::reserve(f, 2 * words, warp_size);
    rewrite(f, |b, value| {
        let (Op::Warp(op), args) = (b.f.op(value), b.f.values[value].args.clone()) else { return None };
        let take_turn = |b: &mut Builder| {
            let last = b.get(half);
            let next = b.xor(last, words);
            b.set(half, next);
            next
        };
        Some(match op {
            Warp::Meet(_) => {
                let half = take_turn(b);
                desks.show(b, half, &args[1..]);
                b.barrier();
                vec![half]
            }
            Warp::Peek => {
                let word = b.add(args[0], args[1]);
                vec![desks.peek(b, args[2], word)]
            }
            Warp::Vote(_) => {
                let half = take_turn(b);
                vec![vote(b, desks, half, args[1])]
            }
            _ => {
                b.barrier();
                Vec::new()
            }
        })
    });
    ssa::repair(f);
}

/// Each lane writes its bit of a word of the first lane's.
fn vote(b: &mut Builder, desks: Desks, half: Value, holds: Value) -> Value {
    let (first, bit) = (b.word(0), desks.own_bit(b));
    let (address, others, own) =
        (desks.address(b, first, half), b.not(bit), b.bits_if(holds, Type::I32, bit));
    b.atomic(Atomic::Integer(Binary::And), control(), address, &[others]);
    b.atomic(Atomic::Integer(Binary::Or), control(), address, &[own]);
    b.barrier();
    let (votes, threads, thread) =
        (b.load(control(), address), b.block_threads(), b.input(Input::ThreadIndex));
    // The last warp of a block may lack lanes.
    let (start, all) = (b.and(thread, !(desks.width - 1)), b.word(low_bits(32)));
    let (left, full) = (b.sub(threads, start), b.word(32));
    let lanes = b.umin(left, desks.width);
    let absent = b.sub(full, lanes);
    let present = b.shr(all, absent);
    b.and(votes, present)
}
