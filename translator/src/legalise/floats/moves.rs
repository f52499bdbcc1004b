//! Follows values through the instructions that only pass them on.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::{Block, Function, Op, Value, Values};

/// Parameters, choices and shuffles, each with the values that it may be a copy of.
pub struct Moves {
    /// For each move, the values that it may copy.
    sources: FxHashMap<Value, Values>,
    /// The reverse: for each value, the moves that may copy it.
    copies: FxHashMap<Value, Values>,
}

/// The arguments that an instruction may pass on unchanged. Naming too few only costs speed.
pub fn moved_arguments(op: Op) -> Range<usize> {
    match op {
        Op::Select => 1..3,
        Op::Shuffle | Op::ShuffleXor => 0..1,
        _ => 0..0,
    }
}

impl Moves {
    /// `also` names further operations that count as passing on all their arguments.
    pub fn new(f: &Function, blocks: &[Block], also: impl Fn(Op) -> bool) -> Moves {
        let mut moves = Moves { sources: FxHashMap::default(), copies: FxHashMap::default() };
        for value in f.code_of(blocks) {
            let op = f.op(value);
            let args = f.args(value);
            let moved = if also(op) { args } else { &args[moved_arguments(op)] };
            for &source in moved {
                moves.add(source, value);
            }
        }
        for (arg, parameter) in f.passed_from(blocks) {
            moves.add(arg, parameter);
        }
        moves
    }

    fn add(&mut self, source: Value, copy: Value) {
        self.sources.entry(copy).or_default().push(source);
        self.copies.entry(source).or_default().push(copy);
    }

    pub fn contains(&self, value: Value) -> bool {
        self.sources.contains_key(&value)
    }

    /// The moves that can only ever copy a value of this kind.
    pub fn only_of(&self, is_of_kind: impl Fn(Value) -> bool) -> FxHashSet<Value> {
        let others = self.copies.keys().copied().filter(|&value| !self.contains(value) && !is_of_kind(value));
        let mixed = self.with_copies(others);
        self.sources.keys().copied().filter(|value| !mixed.contains(value)).collect()
    }

    /// These values, and all that may be copies of them.
    pub fn with_copies(&self, values: impl IntoIterator<Item = Value>) -> FxHashSet<Value> {
        reach(&self.copies, values)
    }

    /// These values, and all that they may be copies of.
    pub fn with_sources(&self, values: impl IntoIterator<Item = Value>) -> FxHashSet<Value> {
        reach(&self.sources, values)
    }
}

fn reach(edges: &FxHashMap<Value, Values>, from: impl IntoIterator<Item = Value>) -> FxHashSet<Value> {
    let mut work = Vec::from_iter(from);
    let mut reached = FxHashSet::default();
    while let Some(value) = work.pop() {
        if reached.insert(value) {
            work.extend(edges.get(&value).into_iter().flatten());
        }
    }
    reached
}
