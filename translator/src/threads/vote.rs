//! Asks whether something holds for any thread of a block or a warp, all of which come here together.

use super::{clear, control};
use crate::ir::{Access, Builder, Function, Lanes, Type, Value, Variable, Warp};
use crate::ptx::Order;

/// How a block votes: the threads for which it holds write the vote's number, which no earlier vote has left in its word. Votes
/// take turns with two words, so that one barrier serves for each.
#[derive(Clone, Copy)]
pub struct Ballot {
    words: u64,
    number: Variable,
}

impl Ballot {
    pub fn new(f: &mut Function) -> Ballot {
        Ballot { words: f.reserve_control(2), number: f.variables.push(Type::I32) }
    }

    pub fn start(self, b: &mut Builder) {
        for address in [self.words, self.words + 4] {
            let address = b.word(address);
            clear(b, address);
        }
        b.barrier();
    }

    fn any(self, b: &mut Builder, holds: Value) -> Value {
        let earlier = b.get(self.number);
        let number = b.add(earlier, 1);
        b.set(self.number, number);
        let (turn, words) = (b.and(number, 1), b.word(self.words));
        let address = b.word_at(words, turn);
        b.when(holds, |b| b.store(control(), address, &[number]));
        b.barrier();
        // Nothing writes the word before the next barrier, and a plain load is known to be uniform.
        let written = b.load(Access { order: Order::Weak, ..control() }, address);
        b.eq(written, number)
    }
}

/// Asks the block if there is a ballot, and otherwise the warp, which needs none.
pub fn any(b: &mut Builder, ballot: Option<Ballot>, holds: Value) -> Value {
    if let Some(ballot) = ballot {
        return ballot.any(b, holds);
    }
    let all = b.word(u64::MAX);
    let lanes = b.warp(Warp::Vote(Lanes::Converged), &[all, holds]);
    b.ne(lanes, 0)
}
