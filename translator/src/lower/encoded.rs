//! `mma` with a sparse A, narrow factors or block scales, as dense products of the kinds that devices have.
//!
//! A sparse A gets its zeros back, and narrow factors become f16, which holds them all. Each block of a scaled product
//! is summed by itself, and then scaled and added in f32.
//!
//! In every fragment, word `w` of a row of A is in lane `w % 4` of the row's quad, in register `2 * (w / 4)`, or the
//! next for the lower eight rows. Word `w` of a column of B is in the same lane of the column's quad, in register `w / 4`.
//!
//! PTX manual (9.4): 9.7.16.3, "Block Scaling for mma.sync", and 9.7.16.6, on `mma.sp`. Its text has only pictures for
//! the lanes that hold metadata and scales; those are as in CUTLASS's layouts.

use super::matrix::{add_saturating, product};
use super::narrow::{self, NAN_SCALE};
use super::warp::Group;
use crate::ir::{Binary, Builder, Float, FloatOp, Type, Value};
use crate::ptx::{Encoded, Format, Fragment, MatrixElement, Multiply, Narrow, Scales, Shape, UNIT_SCALE};

const F32: Format = Format::F32;
/// The words of A and of B in the widest dense product.
const A_WORDS: usize = 4;
const B_WORDS: usize = 2;

/// A lane's place among four neighbours.
#[derive(Clone, Copy)]
struct Quad {
    first: Value,
    place: Value,
}

pub fn multiply(b: &mut Builder, encoded: Encoded, lane: Value, sources: &[Value]) -> Vec<Value> {
    let mut dense = encoded.dense;
    let quad = Quad { first: b.and(lane, !3), place: b.and(lane, 3) };
    let (left, rest) = sources.split_at(encoded.a_registers());
    let (right, rest) = rest.split_at(dense.b.registers());
    let (addends, rest) = rest.split_at(dense.c.registers());
    let (metadata, scale_operands) = rest.split_at(usize::from(encoded.selector.is_some()));

    let mut left = match encoded.selector {
        Some(selector) => with_zeros(b, dense.a.element, quad, left, metadata[0], selector),
        None => left.to_vec(),
    };
    let mut right = right.to_vec();
    if let Some([left_format, right_format]) = encoded.narrow {
        left = to_halves(b, left_format, dense.a.element, quad, &left, 2);
        right = to_halves(b, right_format, dense.b.element, quad, &right, 1);
        dense.a.element = MatrixElement::F16;
        dense.b.element = MatrixElement::F16;
    }

    let zeros = vec![b.word(0); addends.len()];
    if dense.saturate {
        let sums = chain(b, dense, &left, &right, &zeros);
        return sums.iter().zip(addends).map(|(&sum, &addend)| add_saturating(b, sum, addend)).collect();
    }
    let Some(scales) = encoded.scales else { return chain(b, dense, &left, &right, addends) };
    let [of_rows, of_columns] = gather_scales(b, quad, scale_operands);
    let blocks = scales.blocks as usize;
    let mut totals = addends.to_vec();
    for (block, (left, right)) in
        (0..).zip(left.chunks(left.len() / blocks).zip(right.chunks(right.len() / blocks)))
    {
        let sums = chain(b, dense, left, right, &zeros);
        for (index, total) in totals.iter_mut().enumerate() {
            let codes = [of_rows[index / 2], of_columns[index % 2]]
                .map(|word| b.field(word, 8_u64 * block, 8, false));
            let [first, second] = scale_factors(b, scales, codes);
            let exact = b.float(Float::new(FloatOp::Multiply, F32), &[sums[index], first]);
            *total = b.float(Float::new(FloatOp::Fma, F32), &[exact, second, *total]);
        }
    }
    totals
}

/// A product of any depth, as one after another of the widest.
fn chain(b: &mut Builder, whole: Multiply, left: &[Value], right: &[Value], addends: &[Value]) -> Vec<Value> {
    let shape = Shape { k: 4 * 32 * B_WORDS as u32 / whole.b.element.bits(), ..whole.d.shape };
    let [a, factor, c, d] =
        [whole.a, whole.b, whole.c, whole.d].map(|fragment| Fragment { shape, ..fragment });
    let step = Multiply { a, b: factor, c, d, saturate: false, ..whole };
    let mut sums = addends.to_vec();
    for (left, right) in left.chunks(A_WORDS).zip(right.chunks(B_WORDS)) {
        sums = product(b, step, &[left, right, &sums].concat());
    }
    sums
}

/// The dense fragment for a sparse A.
///
/// A row is *chunks* of four units, of which two are kept. A nibble of the metadata has their two places. A unit is a
/// byte, or 16 bits of a wider type: the two values of that nibble for tf32 name the halves of one element.
fn with_zeros(
    b: &mut Builder,
    element: MatrixElement,
    quad: Quad,
    kept: &[Value],
    metadata: Value,
    selector: u32,
) -> Vec<Value> {
    let has_wide_units = element.bits() > 8;
    let meeting = Group::whole_warp(b).meet(b, &[kept, &[metadata]].concat());
    let pair = b.shr(quad.place, 1);
    let is_odd = b.and(quad.place, 1);
    let metadata_lanes = if has_wide_units { kept.len() / 2 } else { kept.len() } as u64;
    let first_with_metadata = b.add(quad.first, u64::from(selector) * metadata_lanes);

    let dense_word = |register: u64| {
        let (tile, lower) = (register / 2, register % 2);
        // Two dense words come from one that is kept.
        let first_holder = b.add(quad.first, 2 * (tile % 2));
        let holder = b.add(first_holder, pair);
        let word = meeting.peek(b, 2 * (tile / 2) + lower, holder);

        // Wide units have both rows in one lane's metadata, and bytes a lane for each row.
        let (lane, first_nibble, own_nibble) = match has_wide_units {
            true => (tile / 2, 4 * lower + 2 * (tile % 2), pair),
            false => (2 * (tile / 2) + lower, 4 * (tile % 2), quad.place),
        };
        let lane = b.add(first_with_metadata, lane);
        let nibbles = meeting.peek(b, kept.len() as u64, lane);
        let nibble = b.add(own_nibble, first_nibble);
        let position = b.shl(nibble, 2);
        let places = b.shr(nibbles, position);
        if has_wide_units {
            spread_halves(b, word, places, is_odd)
        } else {
            spread_bytes(b, word, places, is_odd)
        }
    };
    (0..2 * kept.len() as u64).map(dense_word).collect()
}

/// Word `which` of the chunk whose kept units are the halves of `word`.
fn spread_halves(b: &mut Builder, word: Value, places: Value, which: Value) -> Value {
    let [first, second] = [0_u64, 1].map(|index| {
        let half = b.field(word, 16 * index, 16, false);
        let is_upper = b.field(places, 2 * index, 1, false);
        let distance = b.shl(is_upper, 4);
        let placed = b.shl(half, distance);
        let target = b.field(places, 2 * index + 1, 1, false);
        let is_here = b.eq(target, which);
        b.bits_if(is_here, Type::I32, placed)
    });
    b.or(first, second)
}

/// The chunk whose kept bytes are half `which` of `word`.
fn spread_bytes(b: &mut Builder, word: Value, places: Value, which: Value) -> Value {
    let position = b.shl(which, 4);
    let half = b.shr(word, position);
    let [first, second] = [0_u64, 1].map(|index| {
        let byte = b.field(half, 8 * index, 8, false);
        let place = b.field(places, 2 * index, 2, false);
        let distance = b.shl(place, 3);
        b.shl(byte, distance)
    });
    b.or(first, second)
}

/// A fragment of f16 for one of narrow numbers, whose lanes have words of so many `lines`: rows or columns.
///
/// A lane keeps its four neighbours among each 16, where f16's own layout would give it two and two. That changes the
/// order of those terms alike in A and in B, and tensor cores add them all at once.
fn to_halves(
    b: &mut Builder,
    format: Narrow,
    container: MatrixElement,
    quad: Quad,
    words: &[Value],
    lines: usize,
) -> Vec<Value> {
    let bits = container.bits();
    let fours = if bits == 8 { words.to_vec() } else { fours_of_nibbles(b, quad, words, lines) };
    let padding = if format == Narrow::E2m1 && bits == 8 { 2 } else { 0 };
    let mut halves = Vec::new();
    for tile in fours.chunks(lines) {
        for first in [0, 2] {
            for &four in tile {
                let pair = [first, first + 1].map(|index| {
                    let element = b.shr(four, u64::from(index * bits + padding));
                    narrow::widen(b, format, element, Format::F16)
                });
                halves.push(b.pack(&pair, 16));
            }
        }
    }
    halves
}

/// From eight neighbours among 32 in each word, to four among 16 in the low half of each, so that blocks stay apart.
fn fours_of_nibbles(b: &mut Builder, quad: Quad, words: &[Value], lines: usize) -> Vec<Value> {
    let meeting = Group::whole_warp(b).meet(b, words);
    let pair = b.shr(quad.place, 1);
    let first_holder = b.add(quad.first, pair);
    let is_odd = b.and(quad.place, 1);
    let position = b.shl(is_odd, 4);
    let mut fours = Vec::new();
    for tile in (0..words.len()).step_by(lines) {
        for further in [0, 2] {
            let holder = b.add(first_holder, further);
            for line in 0..lines {
                let word = meeting.peek(b, (tile + line) as u64, holder);
                fours.push(b.shr(word, position));
            }
        }
    }
    fours
}

/// The scales of the lane's two rows of the result, and of its two columns: a byte for each block.
fn gather_scales(b: &mut Builder, quad: Quad, operands: &[Value]) -> [[Value; 2]; 2] {
    let [of_a, of_b] = [0, 3].map(|start| {
        let byte = b.and(operands[start + 1], 3);
        let position = b.shl(byte, 3);
        b.shr(operands[start], position)
    });
    let meeting = Group::whole_warp(b).meet(b, &[of_a, of_b]);

    // A pair of the quad has its two rows' scales.
    let pair = b.and(operands[2], 1);
    let first_of_pair = b.shl(pair, 1);
    let for_rows = b.add(quad.first, first_of_pair);
    // One lane of quad `n` has those of column `n`, and a lane's columns are twice its place and the next.
    let thread = b.and(operands[5], 3);
    let first_quad = b.shl(quad.place, 3);
    let for_columns = b.add(first_quad, thread);
    [(0, for_rows, 1), (1, for_columns, 4)].map(|(word, first, stride)| {
        let second = b.add(first, stride);
        [first, second].map(|lane| meeting.peek(b, word, lane))
    })
}

/// Two f32 whose product is that of two scales, and by the first of which a block's sum is multiplied exactly.
fn scale_factors(b: &mut Builder, scales: Scales, codes: [Value; 2]) -> [Value; 2] {
    /// A sum that is not zero lies between 2^-32 and 2^38, so with no more than this it stays a normal number.
    const FIRST_EXPONENT: i64 = 88;

    if scales.format != Narrow::Ue8m0 {
        // The sums of e2m1 have few bits.
        return codes.map(|code| narrow::widen(b, scales.format, code, F32));
    }
    let clamp = |b: &mut Builder, exponent: Value, least: i64, greatest: i64| {
        let raised = b.binary(Binary::Maximum { signed: true }, exponent, least as u64);
        b.binary(Binary::Minimum { signed: true }, raised, greatest as u64)
    };
    let biased = b.add(codes[0], codes[1]);
    let exponent = b.sub(biased, 2 * UNIT_SCALE);
    let first = clamp(b, exponent, -FIRST_EXPONENT, FIRST_EXPONENT);
    let rest = b.sub(exponent, first);
    // What this cuts off overflows or vanishes all the same.
    let second = clamp(b, rest, -126, 127);
    let [first, second] = [first, second].map(|exponent| {
        let field = b.add(exponent, UNIT_SCALE);
        b.shl(field, u64::from(F32.fraction_bits()))
    });
    let greater = b.binary(Binary::Maximum { signed: false }, codes[0], codes[1]);
    let is_nan = b.eq(greater, NAN_SCALE);
    [first, b.select(is_nan, F32.canonical_nan(), second)]
}
