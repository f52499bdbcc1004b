//! Follows values through the instructions that only pass them on.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::{Block, Function, Op, Value, Values};

/// Parameters, choices and shuffles, each with the values that it may be a copy of.
pub struct Moves {
    sources: FxHashMap<Value, Values>,
    copies: FxHashMap<Value, Values>,
}

/// The arguments that an instruction may pass on unchanged.
pub fn moved_arguments(op: Op) -> std::ops::Range<usize> {
    match op {
        Op::Select => 1..3,
        Op::Shuffle | Op::ShuffleXor => 0..1,
        _ => 0..0,
    }
}

impl Moves {
    /// `also` names further operations that count as passing on all their arguments.
    pub fn new(f: &Function, blocks: &[Block], also: impl Fn(Op) -> bool) -> Moves {
        let by_code = f.code_of(blocks).flat_map(|value| {
            let (op, args) = (f.op(value), f.args(value));
            let moved = if also(op) { args } else { &args[moved_arguments(op)] };
            moved.iter().map(move |&source| (source, value))
        });
        let mut moves = Moves { sources: FxHashMap::default(), copies: FxHashMap::default() };
        for (source, copy) in by_code.chain(f.passed_from(blocks)) {
            moves.sources.entry(copy).or_default().push(source);
            moves.copies.entry(source).or_default().push(copy);
        }
        moves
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
