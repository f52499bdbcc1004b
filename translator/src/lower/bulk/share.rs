//! The loops in which a lane does its part of a copy.

use crate::ir::{Builder, Unary, Value};

/// The numbers that fall to one lane. Its step is at least one.
#[derive(Clone, Copy)]
pub struct Share {
    pub first: Value,
    pub step: Value,
}

impl Share {
    pub fn all(b: &mut Builder) -> Share {
        Share::every(b, 1)
    }

    pub fn every(b: &mut Builder, step: u64) -> Share {
        Share { first: b.word(0), step: b.word(step) }
    }

    /// The lane's columns and rows in a table of this width.
    ///
    /// So many lanes stand side by side as the largest power of two that divides both their number and the width. A lane then
    /// stays in its column from row to row, and divides nothing.
    pub fn of_table(self, b: &mut Builder, width: Value) -> (Share, Share) {
        let either = b.or(width, self.step);
        let negated = b.negate(either);
        let abreast = b.and(either, negated);
        let low_bits = b.sub(abreast, 1);
        let shift = b.unary(Unary::CountOnes, low_bits);
        let columns = Share { first: b.and(self.first, low_bits), step: abreast };
        let rows = Share { first: b.shr(self.first, shift), step: b.shr(self.step, shift) };
        (columns, rows)
    }

    /// Runs `body` on those below `end`.
    pub fn for_each(self, b: &mut Builder, end: Value, body: impl FnOnce(&mut Builder, Value)) {
        let has_any = b.below(self.first, end);
        b.when(has_any, |b| {
            b.repeat(&[self.first], |b, state| {
                body(b, state[0]);
                let next = b.add(state[0], self.step);
                (b.below(next, end), vec![next])
            });
        });
    }

    /// Loads for so many of those below `end` before it stores for any, so that the latencies of the loads overlap.
    ///
    /// `load` is also told whether its number is below `end`, and must access nothing if not.
    pub fn in_batches<T>(
        self,
        b: &mut Builder,
        end: Value,
        batch: u64,
        load: impl Fn(&mut Builder, Value, Value) -> T,
        store: impl Fn(&mut Builder, T),
    ) {
        let batches = Share { step: b.mul(self.step, batch), ..self };
        batches.for_each(b, end, |b, first| {
            let mut loaded = Vec::new();
            for position in 0..batch {
                let distance = b.mul(self.step, position);
                let number = b.add(first, distance);
                let exists = if position == 0 { b.boolean(true) } else { b.below(number, end) };
                loaded.push((exists, load(b, number, exists)));
            }
            for (exists, item) in loaded {
                b.when(exists, |b| store(b, item));
            }
        });
    }
}
