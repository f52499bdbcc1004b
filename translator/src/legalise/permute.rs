//! `prmt`, which picks each byte of its result from two words.
//!
//! A selector has four bits: two for a byte, one for a word, and one that asks for that byte's sign in all eight bits.

use crate::ir::{Builder, Value, low_bits};

const SELECTOR_BITS: u32 = 4;
const BYTE: u64 = 3;
const WORD: u64 = 4;
const SIGN: u64 = 8;

pub fn permute(b: &mut Builder, words: [Value; 2], selectors: Value) -> Value {
    if let Some(known) = b.f.as_constant(selectors) {
        let selector = |index| (known >> (SELECTOR_BITS * index)) & low_bits(SELECTOR_BITS);
        return with_constant_selectors(b, words, [0, 1, 2, 3].map(selector));
    }
    let bytes = [0, 1, 2, 3].map(|index| {
        let selector = b.shr(selectors, u64::from(SELECTOR_BITS * index));
        select_byte(b, words, selector)
    });
    b.pack(&bytes, 8)
}

/// The bits above the byte may be anything.
fn select_byte(b: &mut Builder, [low, high]: [Value; 2], selector: Value) -> Value {
    let byte = b.and(selector, BYTE);
    let word_bit = b.and(selector, WORD);
    let sign_bit = b.and(selector, SIGN);
    let is_low = b.eq(word_bit, 0);
    let is_copy = b.eq(sign_bit, 0);
    let position = b.shl(byte, 3);
    let word = b.select(is_low, low, high);
    let copy = b.shr(word, position);
    let extended = b.field(word, position, 8, true);
    let sign = b.sar(extended, 7);
    b.select(is_copy, copy, sign)
}

/// Where a byte of the result comes from.
#[derive(Clone, Copy, PartialEq)]
enum Source {
    /// The same byte of a word that is shifted left, or right if the distance is negative.
    Shifted { word: Value, distance: i64 },
    /// The sign of this byte of a word, in every bit.
    Sign { word: Value, byte: u64 },
}

/// Bytes that move the same distance from the same word share a shift and a mask.
fn with_constant_selectors(b: &mut Builder, words: [Value; 2], selectors: [u64; 4]) -> Value {
    let word_of = |selector: u64| words[usize::from(selector & WORD != 0)];
    let first = selectors[0];
    // Compilers extend the sign of a byte so.
    if first & SIGN == 0 && selectors[1..] == [first | SIGN; 3] {
        let raised = raise_to_top(b, word_of(first), first & BYTE);
        return b.sar(raised, 24);
    }

    // Each source, with the bits of the result that it gives.
    let mut masks: Vec<(Source, u64)> = Vec::new();
    for (target, selector) in (0..).zip(selectors) {
        let word = word_of(selector);
        let byte = selector & BYTE;
        let source = if selector & SIGN == 0 {
            Source::Shifted { word, distance: 8 * (target - byte as i64) }
        } else {
            Source::Sign { word, byte }
        };
        let target_bits = 0xff << (8 * target);
        match masks.iter_mut().find(|(other, _)| *other == source) {
            Some((_, mask)) => *mask |= target_bits,
            None => masks.push((source, target_bits)),
        }
    }

    let mut result = b.word(0);
    for (source, mask) in masks {
        let moved = match source {
            Source::Shifted { word, distance } if distance < 0 => b.shr(word, distance.unsigned_abs()),
            Source::Shifted { word, distance } => b.shl(word, distance.unsigned_abs()),
            Source::Sign { word, byte } => {
                let raised = raise_to_top(b, word, byte);
                b.sar(raised, 31)
            }
        };
        let part = b.and(moved, mask);
        result = b.or(result, part);
    }
    result
}

/// Shifts a word so that this byte is its highest.
fn raise_to_top(b: &mut Builder, word: Value, byte: u64) -> Value {
    b.shl(word, 24 - 8 * byte)
}
