//! One product of matrices, as scalars.
//!
//! The lanes show each other their fragments. Each then works out its own elements of the result, in *steps*
//! that add one group of terms to one element.

use super::layout::{Layout, per_register};
use super::tensor_sum::TensorSum;
use super::{meet, own_lane};
use crate::Math;
use crate::ir::{Binary, Builder, Float, FloatOp, Op, Product, Type, Unary, Value, Warp};
use crate::ptx::{Format, Fragment, Logic, MatrixElement};

/// The words of A, and of B, in a step whose size is ours to choose.
const STEP_WORDS: u32 = 4;

/// Whether a step is many times longer than its multiplications.
pub fn has_long_steps(product: Product, math: Math) -> bool {
    math == Math::Exact && product.elements[3] != MatrixElement::S32
}

#[derive(Clone, Copy, PartialEq)]
pub enum Steps {
    Unrolled,
    /// A loop after one meeting, for targets on which each meeting is a barrier.
    Rolled,
    /// A loop whose steps each hold a meeting. That is free on subgroups, where peeks must be in its block.
    RolledWithMeetings,
}

/// Gives the words of the result.
pub fn multiply(b: &mut Builder, product: Product, math: Math, steps: Steps, args: &[Value]) -> Vec<Value> {
    let [a, factor, c, d] = product.fragments();
    let (arithmetic, layout, lane) = (Arithmetic::new(product, math), Layout::new(d), own_lane(b));
    let (factors, own_addends) = args.split_at(a.words() + factor.words());
    let shown = |fragment, meeting, first_word| Shown {
        fragment,
        layout: Layout::new(fragment),
        meeting,
        first_word,
        lane,
    };

    // Only sums of different types in quad pairs have different layouts.
    let addends = if Layout::new(c) != layout {
        let addends = shown(c, meet(b, own_addends), 0);
        let addend = |index: u32| {
            let index = b.word(index.into());
            let coordinates = layout.coordinates(b, lane, index);
            addends.line(b, coordinates, 1, 1)[0]
        };
        (0..d.elements()).map(addend).collect()
    } else {
        elements(b, c.element, own_addends)
    };
    let mut sums: Vec<_> =
        addends.into_iter().map(|addend| convert(b, c.element, arithmetic.carried, addend)).collect();

    // Each step takes the first of the sums, and puts it last.
    let only_meeting = (steps != Steps::RolledWithMeetings).then(|| meet(b, factors));
    let step = |b: &mut Builder, number: Value, sums: &[Value]| {
        let meeting = only_meeting.unwrap_or_else(|| meet(b, factors));
        let (left, right) = (shown(a, meeting, 0), shown(factor, meeting, a.words()));
        let index = b.and(number, u64::from(d.elements() - 1));
        let group = b.shr(number, u64::from(d.elements().ilog2()));
        let [row, column] = layout.coordinates(b, lane, index);
        let k = b.mul(group, u64::from(arithmetic.group));
        let across = left.line(b, [row, k], 1, arithmetic.group);
        let down = right.line(b, [k, column], 0, arithmetic.group);
        [&sums[1..], &[arithmetic.add_group(b, sums[0], &across, &down)]].concat()
    };
    let count = d.elements() * d.shape.k / arithmetic.group;
    if steps == Steps::Unrolled {
        for number in 0..count {
            let number = b.word(number.into());
            sums = step(b, number, &sums);
        }
    } else {
        let count = b.word(count.into());
        sums = b.count_to(count, &sums, |b, number, sums| {
            b.emit(Op::KeepRolled, Type::Void, &[]);
            step(b, number, sums)
        });
    }

    let results: Vec<_> =
        sums.into_iter().map(|sum| convert(b, arithmetic.carried, d.element, sum)).collect();
    match d.element {
        MatrixElement::F64 => {
            results.into_iter().flat_map(|sum| [b.low_word(sum), b.high_word(sum)]).collect()
        }
        element => {
            results.chunks(per_register(element) as usize).map(|word| b.pack(word, element.bits())).collect()
        }
    }
}

/// A fragment that the lanes have shown each other.
struct Shown {
    fragment: Fragment,
    layout: Layout,
    meeting: Value,
    first_word: usize,
    lane: Value,
}

impl Shown {
    /// `count` elements from these coordinates on along an axis, packed into words.
    fn line(&self, b: &mut Builder, start: [Value; 2], axis: usize, count: u32) -> Vec<Value> {
        let element = self.fragment.element;
        let together =
            if self.layout.packs_along(axis, element) { per_register(element).min(count) } else { 1 };
        let piece_bits = (together * element.bits()).min(32);
        let (first_lane, first_index) = self.layout.holder(b, self.lane, start);
        let mut pieces = Vec::new();
        for distance in (0..count).step_by(together as usize) {
            let mut offset = [b.word(0); 2];
            offset[axis] = b.word(distance.into());
            let (lane, index) = self.layout.holder(b, offset[1 - axis], offset);
            let (lane, index) = (b.or(first_lane, lane), b.or(first_index, index));
            let position = b.mul(index, u64::from(element.bits()));
            let (word, shift) = (b.shr(position, 5), b.and(position, 31));
            for part in 0..element.bits().div_ceil(32) {
                let word = b.add(word, self.first_word as u64 + u64::from(part));
                let theirs = b.warp(Warp::Peek, &[self.meeting, word, lane]);
                pieces.push(if piece_bits < 32 { b.shr(theirs, shift) } else { theirs });
            }
        }
        pieces.chunks(32 / piece_bits as usize).map(|word| b.pack(word, piece_bits)).collect()
    }
}

/// How the terms of one element are added.
struct Arithmetic {
    product: Product,
    /// For floats whose bits must be those of tensor cores.
    tensor_sum: Option<TensorSum>,
    /// The terms of a step.
    group: u32,
    /// The type of a sum between steps.
    carried: MatrixElement,
}

impl Arithmetic {
    fn new(product: Product, math: Math) -> Arithmetic {
        use MatrixElement::*;
        let [a, _, c, d] = product.elements;
        let tensor_sum = (math == Math::Exact && matches!(d, F16 | F32)).then(|| TensorSum::new(product));
        let group = match tensor_sum {
            Some(tensor_sum) => tensor_sum.group,
            None => STEP_WORDS * 32 / a.bits(),
        };
        let carried = match d {
            F16 if c != F16 || tensor_sum.is_none() => F32,
            _ => d,
        };
        Arithmetic { product, tensor_sum, group: group.min(product.size[2].into()), carried }
    }

    fn add_group(&self, b: &mut Builder, sum: Value, left: &[Value], right: &[Value]) -> Value {
        let Product { elements: [a, factor, _, d], rounding, .. } = self.product;
        if let Some(tensor_sum) = self.tensor_sum {
            let rounded = tensor_sum.add(b, self.carried, sum, left, right);
            return convert(b, d, self.carried, rounded);
        }
        if d == MatrixElement::S32 {
            return left.iter().zip(right).fold(sum, |sum, (&x, &y)| {
                let terms = dot(b, self.product, x, y);
                b.add(sum, terms)
            });
        }
        let (left, right) = (elements(b, a, left), elements(b, factor, right));
        left.into_iter().zip(right).fold(sum, |sum, (x, y)| match d {
            MatrixElement::F64 => {
                b.float(Float { rounding, ..Float::new(FloatOp::Fma, Format::F64) }, &[x, y, sum])
            }
            _ => {
                let args = [to_single(b, a, x), to_single(b, factor, y), sum];
                b.float(Float { loose: true, ..Float::new(FloatOp::Fma, Format::F32) }, &args)
            }
        })
    }
}

/// The sum of the products of the integers in two words.
fn dot(b: &mut Builder, product: Product, x: Value, y: Value) -> Value {
    let are_signed = [0, 1].map(|factor| product.elements[factor].is_signed());
    match product.elements[0].bits() {
        1 => {
            let both = b.binary(if product.logic == Logic::Xor { Binary::Xor } else { Binary::And }, x, y);
            b.unary(Unary::CountOnes, both)
        }
        4 => {
            // At the top of a byte a nibble keeps its sign, and is 16 times as large.
            let [low, high] = [4, 0].map(|shift| {
                let [x, y] = [x, y].map(|word| {
                    let raised = b.shl(word, shift);
                    b.and(raised, 0xf0f0_f0f0)
                });
                b.dot4(x, y, are_signed)
            });
            let scaled = b.add(low, high);
            b.sar(scaled, 8)
        }
        _ => b.dot4(x, y, are_signed),
    }
}

/// The elements that are packed into these words.
fn elements(b: &mut Builder, element: MatrixElement, words: &[Value]) -> Vec<Value> {
    match element.bits() {
        64 => words.chunks(2).map(|halves| b.pack(halves, 32)).collect(),
        bits => {
            let positions = (0..32_u64).step_by(bits as usize);
            let places =
                words.iter().flat_map(|&word| positions.clone().map(move |position| (word, position)));
            places.map(|(word, position)| b.field(word, position, bits, false)).collect()
        }
    }
}

/// Between the types of sums.
fn convert(b: &mut Builder, from: MatrixElement, to: MatrixElement, sum: Value) -> Value {
    match to {
        _ if from == to => sum,
        MatrixElement::F16 => {
            b.float(Float::new(FloatOp::Convert { from: Format::F32 }, Format::F16), &[sum])
        }
        _ => to_single(b, from, sum),
    }
}

fn to_single(b: &mut Builder, element: MatrixElement, bits: Value) -> Value {
    let widen = |b: &mut Builder, half| {
        b.float(Float::new(FloatOp::Convert { from: Format::F16 }, Format::F32), &[half])
    };
    match element {
        MatrixElement::F16 => widen(b, bits),
        MatrixElement::Bf16 => b.shl(bits, 16),
        MatrixElement::Tf32 => b.and(bits, u64::MAX << 13),
        MatrixElement::E5m2 => {
            let half = b.shl(bits, 8);
            widen(b, half)
        }
        MatrixElement::E4m3 => {
            // With its fields in an f16's places, it has a bias that is too large by eight.
            let (magnitude, sign) = (b.and(bits, 0x7f), b.and(bits, 0x80));
            let (placed, sign) = (b.shl(magnitude, 7), b.shl(sign, 8));
            let (number, is_nan) = (b.or(sign, placed), b.eq(magnitude, 0x7f));
            let half = b.select(is_nan, Format::F16.sign_bit() - 1, number);
            let args = [widen(b, half), b.word(Format::F32.power_of_two(8))];
            b.float(Float::new(FloatOp::Multiply, Format::F32), &args)
        }
        _ => bits,
    }
}
