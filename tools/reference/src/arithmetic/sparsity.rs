//! `spcompress` and `spdecompress`.
//!
//! The manual's section is "Data Movement and Conversion Instructions".

use std::cmp::Ordering;

use ptxvk_ptx::{Narrow, Sparsity};

use super::narrow;
use crate::real::{BF16, F16, Real};
use crate::words::{Values, join, low, number};

pub fn compute(sparsity: Sparsity, sources: &[u64]) -> Values {
    let Sparsity { compresses, element_bits, index_bits, .. } = sparsity;
    let [kept, dense, groups] = [sparsity.kept, sparsity.dense, sparsity.groups].map(|count| count as usize);
    if !compresses {
        let (metadata, compressed) = sources.split_at(sparsity.metadata_words());
        let mut elements = vec![0; groups * dense];
        for index in 0..groups * kept {
            let place = field(metadata, index_bits, index) as usize;
            // The manual leaves open what a place past the group does.
            if place < dense {
                elements[index / kept * dense + place] = field(compressed, element_bits, index);
            }
        }
        return words(&elements, element_bits).collect();
    }

    let descriptor = sources[sparsity.dense_words()];
    let mut indices = Vec::new();
    let mut values = Vec::new();
    for group in 0..groups {
        let element = |place: usize| field(sources, element_bits, group * dense + place);
        let mut places: Vec<_> = (0..dense).collect();
        places.sort_by(|&a, &b| preference(descriptor, element_bits, [element(a), element(b)]));
        places.truncate(kept);
        places.sort_unstable();
        indices.extend(places.iter().map(|&place| place as u64));
        values.extend(places.into_iter().map(element));
    }
    words(&indices, index_bits).chain(words(&values, element_bits)).collect()
}

fn field(words: &[u64], bits: u32, index: usize) -> u64 {
    let position = index * bits as usize;
    low(words[position / 32] >> (position % 32), bits)
}

fn words(fields: &[u64], bits: u32) -> impl Iterator<Item = u64> {
    fields.chunks(32 / bits as usize).map(move |word| join(word.iter().copied(), bits))
}

/// `Less` if the first is to be kept rather than the second.
fn preference(descriptor: u64, element_bits: u32, pair: [u64; 2]) -> Ordering {
    let by_magnitude = descriptor & 1 == 1;
    let wants_least = descriptor & 2 == 2;
    let [a, b] = pair.map(|bits| {
        let value = value(descriptor >> 2 & 7, element_bits, bits);
        if by_magnitude && value.is_negative() { value.negated() } else { value }
    });
    match a.compare(&b).map(|order| order.then(b.is_negative().cmp(&a.is_negative()))) {
        Some(order) if wants_least => order,
        Some(order) => order.reverse(),
        None => matches!(b, Real::Nan).cmp(&matches!(a, Real::Nan)),
    }
}

/// A type that the manual does not give to elements of this size counts as the first that it does.
fn value(ty: u64, element_bits: u32, bits: u64) -> Real {
    match (element_bits, ty) {
        (16, 1) => BF16.value(bits),
        (16, _) => F16.value(bits),
        (_, 2..=5) => {
            narrow::value([Narrow::E5m2, Narrow::E4m3, Narrow::E3m2, Narrow::E2m3][ty as usize - 2], bits)
        }
        _ => Real::of(number(bits, 8, ty == 1)),
    }
}
