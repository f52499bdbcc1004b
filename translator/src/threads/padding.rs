//! The lanes that fill a block up to whole subgroups. They exit at once.

use crate::ir::{Block, Builder, Exit, Function, Input, Value};

#[derive(Clone, Copy)]
pub struct Padding {
    /// Ends in the branch at which they exit.
    pub block: Block,
    multiple: u32,
}

impl Padding {
    pub fn add(f: &mut Function, multiple: u32) -> Padding {
        let mut b = Builder::new(f, f.entry);
        let start = b.start_anew();
        let end = b.f.new_block();
        let padding = Padding { block: b.block, multiple };
        let is_empty = padding.is_empty(&mut b);
        let exit = if b.f.as_constant(is_empty) == Some(1) {
            Exit::jump(start)
        } else {
            let threads = b.block_threads();
            let index = b.input(Input::ThreadIndex);
            let is_inside = b.below(index, threads);
            Exit::branch(b.or(is_empty, is_inside), start, end)
        };
        b.finish(exit, start);
        padding
    }

    /// A driver folds this once it has the block's size, and with it every trace of the padding.
    pub(super) fn is_empty(self, b: &mut Builder) -> Value {
        let threads = b.block_threads();
        let spare = b.and(threads, u64::from(self.multiple - 1));
        b.eq(spare, 0)
    }
}
