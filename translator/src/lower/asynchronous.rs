//! `cp.async`, which copies at once.
//!
//! PTX manual: 9.7.9.26, "Asynchronous copy".

use super::Lowering;
use crate::ir::{Access, Builder, Type, Value};
use crate::ptx;

impl Lowering<'_> {
    pub(super) fn copy(&mut self, to: ptx::Access, from: ptx::Access, bytes: u32, sources: &[Value]) {
        let (write, target) = self.locate(to, sources[0], 4);
        let (read, source) = self.locate(from, sources[1], 4);
        let b = &mut self.b;
        let count = bytes as u8 / 4;
        let size = match sources.get(3) {
            Some(&ignores_source) => b.select(ignores_source, 0, sources[2]),
            None => sources[2],
        };
        // The source is aligned to the whole copy, so that much can be read if any can.
        let load = |b: &mut Builder| {
            let loaded = b.load(Access { count, ..read }, source);
            b.scalars(loaded)
        };
        let reads = b.ne(size, 0);
        let zeros = vec![b.word(0); count.into()];
        let mut words = b.if_else(reads, load, |_| zeros);
        let may_be_partial = b.possible_bits(size) & u64::from(bytes - 1) != 0;
        if may_be_partial {
            for (end, word) in (4_u64..).step_by(4).zip(&mut words) {
                *word = clear_past(b, *word, end, size);
            }
        }
        b.store(Access { count, ..write }, target, &words);
    }
}

/// Clears the bytes of a copy from `size` on, in its word that ends at byte `end`.
pub fn clear_past(b: &mut Builder, word: Value, end: u64, size: Value) -> Value {
    let reached = b.umin(size, end);
    let end = b.word(end);
    let missing = b.sub(end, reached);
    let ones = b.word(u64::MAX);
    let is_read = b.below(missing, 4);
    let shift = b.shl(missing, 3);
    let mask = b.shr(ones, shift);
    let kept = b.and(word, mask);
    b.bits_if(is_read, Type::I32, kept)
}
