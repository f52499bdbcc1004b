//! Collects instructions that only some threads may run, so that one branch serves for many.

use rustc_hash::FxHashSet;

use crate::ir::{Builder, Value};

#[derive(Default)]
pub struct Guarded {
    code: Vec<Value>,
    members: FxHashSet<Value>,
}

impl Guarded {
    pub fn push(&mut self, instruction: Value) {
        self.code.push(instruction);
        self.members.insert(instruction);
    }

    /// An instruction that uses none of these may go ahead of them.
    pub fn defines_any(&self, values: &[Value]) -> bool {
        values.iter().any(|value| self.members.contains(value))
    }

    /// Emits what has been collected, for the threads for which a condition holds.
    pub fn flush(&mut self, b: &mut Builder, condition: Value) {
        if !self.code.is_empty() {
            b.when(condition, |b| b.f.blocks[b.block].code.append(&mut self.code));
            self.members.clear();
        }
    }

    pub fn into_code(self) -> Vec<Value> {
        self.code
    }
}
