//! `spcompress` and `spdecompress`.
//!
//! PTX manual (9.4): 9.7.10.30 and 9.7.10.31.

use crate::ir::{Builder, Type, Value};
use crate::ptx::Sparsity;

pub fn lower(b: &mut Builder, sparsity: Sparsity, sources: &[Value]) -> Vec<Value> {
    if sparsity.compresses { compress(b, sparsity, sources) } else { decompress(b, sparsity, sources) }
}

/// So many of the fields that are packed into these words.
fn fields(b: &mut Builder, words: &[Value], bits: u32, count: u32) -> Vec<Value> {
    let field = |position: u32| b.field(words[position as usize / 32], u64::from(position % 32), bits, false);
    (0..count).map(|index| index * bits).map(field).collect()
}

fn words(b: &mut Builder, fields: &[Value], bits: u32) -> Vec<Value> {
    fields.chunks(32 / bits as usize).map(|word| b.pack(word, bits)).collect()
}

fn decompress(b: &mut Builder, sparsity: Sparsity, sources: &[Value]) -> Vec<Value> {
    let Sparsity { element_bits, index_bits, kept, dense, groups, .. } = sparsity;
    let (metadata, compressed) = sources.split_at(sparsity.metadata_words());
    let indices = fields(b, metadata, index_bits, groups * kept);
    let values = fields(b, compressed, element_bits, groups * kept);
    let mut elements = Vec::new();
    for (indices, values) in indices.chunks(kept as usize).zip(values.chunks(kept as usize)) {
        for place in 0..u64::from(dense) {
            let mut element = b.word(0);
            for (&index, &value) in indices.iter().zip(values) {
                let is_here = b.eq(index, place);
                element = b.select(is_here, value, element);
            }
            elements.push(element);
        }
    }
    words(b, &elements, element_bits)
}

/// Keeps the two of each four that rank highest, in their order. Of equals, the earlier ranks higher.
fn compress(b: &mut Builder, sparsity: Sparsity, sources: &[Value]) -> Vec<Value> {
    let Sparsity { element_bits, index_bits, groups, .. } = sparsity;
    let ranking = Ranking::new(b, element_bits, sources[sparsity.dense_words()]);
    let mut indices = Vec::new();
    let mut values = Vec::new();
    for group in fields(b, sources, element_bits, 4 * groups).chunks(4) {
        // The low two bits make the keys distinct.
        let keys: Vec<_> =
            (0..4).zip(group).map(|(place, &element)| ranking.key(b, element, 3 - place)).collect();
        let is_kept: Vec<_> = keys.iter().map(|&key| is_among_highest_two(b, key, &keys)).collect();
        for places in [[2, 1, 0], [1, 2, 3]] {
            let mut index = b.word(places[0] as u64);
            let mut value = group[places[0]];
            for place in [places[1], places[2]] {
                index = b.select(is_kept[place], place as u64, index);
                value = b.select(is_kept[place], group[place], value);
            }
            indices.push(index);
            values.push(value);
        }
    }
    [words(b, &indices, index_bits), words(b, &values, element_bits)].concat()
}

fn is_among_highest_two(b: &mut Builder, key: Value, keys: &[Value]) -> Value {
    let mut higher = b.word(0);
    for &other in keys {
        let is_higher = b.less(key, other);
        let one = b.bits_if(is_higher, Type::I32, 1);
        higher = b.add(higher, one);
    }
    b.below(higher, 2)
}

/// What the descriptor of `spcompress` says.
struct Ranking {
    by_magnitude: Value,
    /// All ones if the least are wanted.
    flip: Value,
    /// The sign bit, which for `u8` lies above the element.
    sign: Value,
    /// Any greater magnitude is not a number.
    greatest: Value,
    is_twos_complement: Value,
}

impl Ranking {
    fn new(b: &mut Builder, element_bits: u32, descriptor: Value) -> Ranking {
        // For f16 and bf16; and for u8, s8, e5m2, e4m3 and the two formats of six bits.
        let types: &[(u64, u64)] = match element_bits {
            16 => &[(0x8000, 0x7c00), (0x8000, 0x7f80)],
            _ => &[(0x100, 0xff), (0x80, 0xff), (0x80, 0x7c), (0x80, 0x7e), (0x20, 0xff), (0x20, 0xff)],
        };
        let number = b.field(descriptor, 2, 3, false);
        let mut sign = b.word(types[0].0);
        let mut greatest = b.word(types[0].1);
        for (other, &(other_sign, other_greatest)) in (0_u64..).zip(types).skip(1) {
            let is_chosen = b.eq(number, other);
            sign = b.select(is_chosen, other_sign, sign);
            greatest = b.select(is_chosen, other_greatest, greatest);
        }
        let lowest = b.and(descriptor, 1);
        Ranking {
            by_magnitude: b.ne(lowest, 0),
            flip: b.field(descriptor, 1, 1, true),
            sign,
            greatest,
            is_twos_complement: if element_bits == 8 { b.eq(number, 1) } else { b.boolean(false) },
        }
    }

    /// A signed number that is greater for an element that is more wanted, with `tie` in its low two bits.
    fn key(&self, b: &mut Builder, element: Value, tie: u64) -> Value {
        /// Above any number's.
        const NAN_RANK: u64 = 1 << 20;

        let below_sign = b.sub(self.sign, 1);
        let field = b.and(element, below_sign);
        let sign = b.and(element, self.sign);
        let is_negative = b.ne(sign, 0);
        let is_complemented = b.and(is_negative, self.is_twos_complement);
        let complement = b.sub(self.sign, field);
        let magnitude = b.select(is_complemented, complement, field);

        // This puts -0 below +0.
        let below_zero = b.not(magnitude);
        let signed = b.select(is_negative, below_zero, magnitude);
        let rank = b.select(self.by_magnitude, magnitude, signed);
        let rank = b.xor(rank, self.flip);
        let is_nan = b.above(magnitude, self.greatest);
        let rank = b.select(is_nan, NAN_RANK, rank);
        let raised = b.shl(rank, 2);
        b.or(raised, tie)
    }
}
