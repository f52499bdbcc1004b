//! Asks whether something holds for any thread of a block or a warp, all of which come here together.

use super::control::{self, WORD_BYTES};
use crate::ir::{ALL_LANES, Builder, Function, Lanes, Type, Value, Variable, Warp};

/// Votes alternate between two words, so that one barrier serves for each.
const WORDS: u64 = 2;

/// How a block votes: the threads for which it holds write the vote's number, which no earlier vote has left in its
/// word.
#[derive(Clone, Copy)]
pub struct BlockVote {
    /// The address of its words in control memory.
    start: u64,
    /// How many votes there have been.
    number: Variable,
}

impl BlockVote {
    pub fn new(f: &mut Function) -> BlockVote {
        BlockVote { start: f.reserve_control(WORDS), number: f.variables.push(Type::I32) }
    }

    /// The whole block must run this before its first vote.
    pub fn initialise(self, b: &mut Builder) {
        for word in 0..WORDS {
            let address = b.word(self.start + word * u64::from(WORD_BYTES));
            control::clear(b, address);
        }
        b.barrier();
    }

    fn any(self, b: &mut Builder, holds: Value) -> Value {
        let earlier = b.get(self.number);
        let number = b.add(earlier, 1);
        b.set(self.number, number);
        let word = b.and(number, WORDS - 1);
        let start = b.word(self.start);
        let address = b.word_at(start, word);
        b.when(holds, |b| b.store(control::relaxed(), address, &[number]));
        b.barrier();
        // Nothing writes the word before the next barrier, and a plain load is known to be uniform.
        let written = b.load(control::plain(), address);
        b.eq(written, number)
    }
}

/// Asks the block if there is a [`BlockVote`], and otherwise the warp, which needs no memory for it.
pub fn any(b: &mut Builder, block_vote: Option<BlockVote>, holds: Value) -> Value {
    if let Some(block_vote) = block_vote {
        return block_vote.any(b, holds);
    }
    let mask = b.word(ALL_LANES);
    let lanes = b.warp(Warp::Vote(Lanes::Converged), &[mask, holds]);
    b.ne(lanes, 0)
}
