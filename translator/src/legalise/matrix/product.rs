//! One product of matrices, as scalars.
//!
//! The lanes show each other their fragments. Each then works out its own elements of the result, in *steps*
//! that add one group of terms to one element.

use super::layout::{COLUMN, Layout, ROW, per_register};
use super::tensor_sum::TensorSum;
use super::{meet, own_lane};
use crate::Math;
use crate::ir::{Binary, Builder, Float, FloatOp, Op, Product, Type, Unary, Value, Warp};
use crate::ptx::{Format, Fragment, Logic, MatrixElement};

/// The words of A, and of B, in a step whose size is ours to choose.
const STEP_WORDS: u32 = 4;

/// Whether a step is many times longer than its multiplications.
pub fn has_long_steps(product: Product, math: Math) -> bool {
    let [.., result] = product.elements;
    math == Math::Exact && result != MatrixElement::S32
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
    let [left, right, c, d] = product.fragments();
    let arithmetic = Arithmetic::new(product, math);
    let layout = Layout::new(d);
    let lane = own_lane(b);
    let (factors, addend_words) = args.split_at(left.words() + right.words());
    let addends = addends(b, c, d, lane, addend_words);
    let mut sums: Vec<_> =
        addends.into_iter().map(|addend| convert(b, c.element, arithmetic.carried, addend)).collect();

    // Each step takes the first of the sums, and puts it last.
    let only_meeting = (steps != Steps::RolledWithMeetings).then(|| meet(b, factors));
    let step = |b: &mut Builder, number: Value, sums: &[Value]| {
        let meeting = only_meeting.unwrap_or_else(|| meet(b, factors));
        let index = b.and(number, u64::from(d.elements() - 1));
        let group = b.shr(number, u64::from(d.elements().ilog2()));
        let [row, column] = layout.coordinates(b, lane, index);
        let k = b.mul(group, u64::from(arithmetic.group));
        let across = Exchanged::new(left, meeting, 0, lane).line(b, [row, k], COLUMN, arithmetic.group);
        let down =
            Exchanged::new(right, meeting, left.words(), lane).line(b, [k, column], ROW, arithmetic.group);
        let sum = arithmetic.add_group(b, sums[0], &across, &down);
        [&sums[1..], &[sum]].concat()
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
    words(b, d.element, &results)
}

/// The elements of C that belong to a lane's elements of the result `d`.
fn addends(b: &mut Builder, c: Fragment, d: Fragment, lane: Value, words: &[Value]) -> Vec<Value> {
    let layout = Layout::new(d);
    // Only sums of different types in quad pairs have different layouts.
    if Layout::new(c) == layout {
        return elements(b, c.element, words);
    }
    let exchanged = Exchanged::new(c, meet(b, words), 0, lane);
    let addend = |index: u32| {
        let index = b.word(index.into());
        let coordinates = layout.coordinates(b, lane, index);
        exchanged.line(b, coordinates, COLUMN, 1)[0]
    };
    (0..d.elements()).map(addend).collect()
}

/// A fragment that the lanes have shown each other.
struct Exchanged {
    fragment: Fragment,
    layout: Layout,
    meeting: Value,
    /// Where its words start among those of the meeting.
    first_word: usize,
    own_lane: Value,
}

impl Exchanged {
    fn new(fragment: Fragment, meeting: Value, first_word: usize, own_lane: Value) -> Exchanged {
        Exchanged { fragment, layout: Layout::new(fragment), meeting, first_word, own_lane }
    }

    /// `count` elements from these coordinates on along an axis, packed into words.
    fn line(&self, b: &mut Builder, start: [Value; 2], axis: usize, count: u32) -> Vec<Value> {
        let element = self.fragment.element;
        let together =
            if self.layout.packs_along(axis, element) { per_register(element).min(count) } else { 1 };
        let piece_bits = (together * element.bits()).min(32);
        let first = self.layout.holder(b, self.own_lane, start);
        let mut pieces = Vec::new();
        for distance in (0..count).step_by(together as usize) {
            // A layout only moves bits, and the start has none of the distance's. So their holders combine by `or`.
            let zero = b.word(0);
            let mut offset = [zero; 2];
            offset[axis] = b.word(distance.into());
            let further = self.layout.holder(b, zero, offset);
            let lane = b.or(first.lane, further.lane);
            let index = b.or(first.index, further.index);
            let position = b.mul(index, u64::from(element.bits()));
            let word = b.shr(position, 5);
            let shift = b.and(position, 31);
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
pub struct Arithmetic {
    product: Product,
    /// For floats whose bits must be those of tensor cores.
    tensor_sum: Option<TensorSum>,
    /// The terms of a step.
    group: u32,
    /// The type of a sum between steps.
    pub carried: MatrixElement,
}

impl Arithmetic {
    pub fn new(product: Product, math: Math) -> Arithmetic {
        use MatrixElement::*;
        let [a, _, c, d] = product.elements;
        let tensor_sum = (math == Math::Exact && matches!(d, F16 | F32)).then(|| TensorSum::new(product));
        let group = match tensor_sum {
            Some(tensor_sum) => tensor_sum.group,
            None => STEP_WORDS * 32 / a.bits(),
        };
        // An f16 sum stays one between steps only as tensor cores round it, and only if the addend is one too.
        let carried = if d == F16 && (c != F16 || tensor_sum.is_none()) { F32 } else { d };
        let [_, _, k] = product.size;
        Arithmetic { product, tensor_sum, group: group.min(k.into()), carried }
    }

    pub fn add_group(&self, b: &mut Builder, mut sum: Value, left: &[Value], right: &[Value]) -> Value {
        let Product { elements: [left_type, right_type, _, result_type], rounding, .. } = self.product;
        if let Some(tensor_sum) = self.tensor_sum {
            let rounded = tensor_sum.add(b, self.carried, sum, left, right);
            return convert(b, result_type, self.carried, rounded);
        }
        if result_type == MatrixElement::S32 {
            for (&x, &y) in left.iter().zip(right) {
                let terms = dot(b, self.product, x, y);
                sum = b.add(sum, terms);
            }
            return sum;
        }
        let left = elements(b, left_type, left);
        let right = elements(b, right_type, right);
        for (x, y) in left.into_iter().zip(right) {
            sum = if result_type == MatrixElement::F64 {
                b.float(Float { rounding, ..Float::new(FloatOp::Fma, Format::F64) }, &[x, y, sum])
            } else {
                let x = to_single(b, left_type, x);
                let y = to_single(b, right_type, y);
                b.float(Float { loose: true, ..Float::new(FloatOp::Fma, Format::F32) }, &[x, y, sum])
            };
        }
        sum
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
pub fn elements(b: &mut Builder, element: MatrixElement, words: &[Value]) -> Vec<Value> {
    let bits = element.bits();
    if bits == 64 {
        return words.chunks(2).map(|halves| b.pack(halves, 32)).collect();
    }
    let mut elements = Vec::new();
    for &word in words {
        for position in (0..32_u64).step_by(bits as usize) {
            elements.push(b.field(word, position, bits, false));
        }
    }
    elements
}

/// The reverse.
pub fn words(b: &mut Builder, element: MatrixElement, elements: &[Value]) -> Vec<Value> {
    if element.bits() == 64 {
        return elements.iter().flat_map(|&wide| [b.low_word(wide), b.high_word(wide)]).collect();
    }
    elements.chunks(per_register(element) as usize).map(|word| b.pack(word, element.bits())).collect()
}

/// Between the types of sums.
pub fn convert(b: &mut Builder, from: MatrixElement, to: MatrixElement, sum: Value) -> Value {
    if from == to {
        sum
    } else if to == MatrixElement::F16 {
        b.float(Float::new(FloatOp::Convert { from: Format::F32 }, Format::F16), &[sum])
    } else {
        to_single(b, from, sum)
    }
}

pub fn to_single(b: &mut Builder, element: MatrixElement, bits: Value) -> Value {
    let widen = |b: &mut Builder, half| {
        b.float(Float::new(FloatOp::Convert { from: Format::F16 }, Format::F32), &[half])
    };
    match element {
        MatrixElement::F16 => widen(b, bits),
        MatrixElement::Bf16 => b.shl(bits, 16),
        // Tensor cores ignore the 13 bits that a tf32 lacks.
        MatrixElement::Tf32 => b.and(bits, u64::MAX << 13),
        MatrixElement::E5m2 => {
            let half = b.shl(bits, 8);
            widen(b, half)
        }
        MatrixElement::E4m3 => {
            // With its fields in an f16's places, it has a bias that is too large by eight.
            let magnitude = b.and(bits, 0x7f);
            let sign = b.and(bits, 0x80);
            let placed = b.shl(magnitude, 7);
            let sign = b.shl(sign, 8);
            let number = b.or(sign, placed);
            let is_nan = b.eq(magnitude, 0x7f);
            let half = b.select(is_nan, Format::F16.canonical_nan(), number);
            let args = [widen(b, half), b.word(Format::F32.power_of_two(8))];
            b.float(Float::new(FloatOp::Multiply, Format::F32), &args)
        }
        MatrixElement::F32 => bits,
        MatrixElement::F64
        | MatrixElement::S32
        | MatrixElement::S8
        | MatrixElement::U8
        | MatrixElement::S4
        | MatrixElement::U4
        | MatrixElement::B1 => {
            unreachable!("no product sums these in f32")
        }
    }
}
