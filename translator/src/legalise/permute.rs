//! `prmt`, which picks each byte of its result from two words.
//!
//! A selector has four bits: two for a byte, one for a word, and one that asks for that byte's sign in all eight bits.

use crate::ir::{Builder, Value};

const BYTE: u64 = 3;
const WORD: u64 = 4;
const SIGN: u64 = 8;

pub fn permute(b: &mut Builder, words: [Value; 2], selectors: Value) -> Value {
    if let Some(known) = b.f.as_constant(selectors) {
        return by_masks(b, words, [0, 1, 2, 3].map(|index| known >> (4 * index) & 15));
    }
    let pick = |index: u64| {
        let selector = b.shr(selectors, 4 * index);
        let [byte, from_high, wants_sign] = [BYTE, WORD, SIGN].map(|mask| b.and(selector, mask));
        let (is_low, is_plain, position) = (b.eq(from_high, 0), b.eq(wants_sign, 0), b.shl(byte, 3));
        let word = b.select(is_low, words[0], words[1]);
        let (plain, extended) = (b.shr(word, position), b.field(word, position, 8, true));
        let sign = b.sar(extended, 7);
        b.select(is_plain, plain, sign)
    };
    let bytes: Vec<_> = (0..4).map(pick).collect();
    b.pack(&bytes, 8)
}

/// Bytes that move the same distance from the same word share a shift and a mask.
fn by_masks(b: &mut Builder, words: [Value; 2], selectors: [u64; 4]) -> Value {
    let word_of = |selector: u64| words[usize::from(selector & WORD != 0)];
    let first = selectors[0];
    // Compilers extend the sign of a byte so.
    if first & SIGN == 0 && selectors[1..] == [first | SIGN; 3] {
        let raised = b.shl(word_of(first), 24 - 8 * (first & BYTE));
        return b.sar(raised, 24);
    }

    // Each source, with how many bits up it moves and which bits of the result it gives.
    let mut moves: Vec<(Source, i64, u64)> = Vec::new();
    for (target, selector) in (0..).zip(selectors) {
        let (word, byte) = (word_of(selector), selector & BYTE);
        let (source, distance) = match selector & SIGN {
            0 => (Source::Word(word), 8 * (target - byte as i64)),
            _ => (Source::Sign(word, byte), 0),
        };
        let mask = 0xff << (8 * target);
        match moves.iter_mut().find(|other| (other.0, other.1) == (source, distance)) {
            Some(other) => other.2 |= mask,
            None => moves.push((source, distance, mask)),
        }
    }
    let zero = b.word(0);
    moves.into_iter().fold(zero, |result, (source, distance, mask)| {
        let moved = match source {
            Source::Word(word) if distance < 0 => b.shr(word, distance.unsigned_abs()),
            Source::Word(word) => b.shl(word, distance.unsigned_abs()),
            Source::Sign(word, byte) => {
                let raised = b.shl(word, 24 - 8 * byte);
                b.sar(raised, 31)
            }
        };
        let part = b.and(moved, mask);
        b.or(result, part)
    })
}

#[derive(Clone, Copy, PartialEq)]
enum Source {
    Word(Value),
    /// The sign of this byte of a word, in every bit.
    Sign(Value, u64),
}
