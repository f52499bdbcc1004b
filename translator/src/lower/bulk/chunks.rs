//! Moves a chunk, or a part of one.

use super::CHUNK;
use super::share::Share;
use crate::ir::{Access, Builder, Value};
use crate::lower::memory;
use crate::ptx::{Order, Reduction, WHOLE_CHUNK};

#[derive(Clone, Copy)]
pub struct Pointer {
    /// That of one word.
    pub access: Access,
    pub address: Value,
}

impl Pointer {
    pub fn plus(self, b: &mut Builder, offset: Value) -> Pointer {
        let offset = b.resize(offset, b.f.ty(self.address), false);
        Pointer { address: b.add(self.address, offset), ..self }
    }

    pub fn load_chunk(self, b: &mut Builder) -> Vec<Value> {
        let chunk = b.load(Access { count: 4, ..self.access }, self.address);
        b.scalars(chunk)
    }

    /// Gives `fill` in each word unless the condition holds.
    pub fn load_chunk_if(self, b: &mut Builder, condition: Value, fill: Value) -> Vec<Value> {
        b.if_else(condition, |b| self.load_chunk(b), |_| vec![fill; 4])
    }

    pub fn store_chunk(self, b: &mut Builder, words: &[Value]) {
        b.store(Access { count: 4, ..self.access }, self.address, words);
    }

    /// Reads no word that lies wholly past the first `bytes`, which are at least one. Those words are any value.
    pub fn load_start(self, b: &mut Builder, bytes: Value) -> Vec<Value> {
        let last_byte = b.sub(bytes, 1);
        let last_word = b.and(last_byte, CHUNK - 4);
        let word = |offset: u64| {
            let offset = b.umin(last_word, offset);
            let word = self.plus(b, offset);
            b.load(word.access, word.address)
        };
        (0..CHUNK).step_by(4).map(word).collect()
    }
}

/// Whether these are all multiples of a chunk.
pub fn are_aligned(b: &mut Builder, numbers: &[Value]) -> Value {
    let mut bits = b.word(0);
    for &number in numbers {
        let low = b.low_word(number);
        bits = b.or(bits, low);
    }
    let excess = b.and(bits, CHUNK - 1);
    b.eq(excess, 0)
}

/// Whether so many bits make whole chunks.
pub fn are_bits_aligned(b: &mut Builder, bits: Value) -> Value {
    let excess = b.and(bits, 8 * CHUNK - 1);
    b.eq(excess, 0)
}

/// Copies the bytes of a chunk that have a bit in the mask.
pub fn copy_masked(b: &mut Builder, to: Pointer, from: Pointer, mask: Value) {
    let is_whole = b.eq(mask, WHOLE_CHUNK);
    let whole = |b: &mut Builder| {
        let words = from.load_chunk(b);
        to.store_chunk(b, &words);
        Vec::new()
    };
    b.if_else(is_whole, whole, |b| {
        let end = b.word(CHUNK);
        Share::all(b).for_each(b, end, |b, offset| {
            let bit = b.shr(mask, offset);
            let bit = b.and(bit, 1);
            let is_wanted = b.ne(bit, 0);
            b.when(is_wanted, |b| copy_byte(b, to, from, offset));
        });
        Vec::new()
    });
}

/// This reads a word, since one narrow access would cost all of shared memory a view.
fn copy_byte(b: &mut Builder, to: Pointer, from: Pointer, offset: Value) {
    let word_offset = b.and(offset, CHUNK - 4);
    let source = from.plus(b, word_offset);
    let word = b.load(source.access, source.address);
    let place = b.and(offset, 3);
    let shift = b.shl(place, 3);
    let byte = b.field(word, shift, 8, false);
    let target = to.plus(b, offset);
    b.store(Access { bytes: 1, ..target.access }, target.address, &[byte]);
}

/// Joins one element to the one that is there.
pub fn reduce_element(b: &mut Builder, reduction: Reduction, to: Pointer, from: Pointer) {
    let bytes = reduction.ty.bytes() as u8;
    let value = b.load(Access { bytes, ..from.access }, from.address);
    let access = Access { bytes, order: Order::Relaxed, ..to.access };
    b.atomic(memory::atomic(reduction.op, reduction.ty), access, to.address, &[value]);
}
