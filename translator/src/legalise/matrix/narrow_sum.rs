//! One element of a `tcgen05.mma` whose factors are floats of eight bits or fewer.
//!
//! The terms go in *groups* of 16. A group's factors become f16, their products are added as those of f16 are, and that
//! sum is scaled and added to the element by one `fma`. To become an f16, a float's fields only move to that format's
//! places. It is then too small by the difference of the two biases, which the group's sum makes up for.

use super::product::{Arithmetic, to_single};
use super::{count_rolled, select_member, sign_bits};
use crate::Math;
use crate::ir::{Binary, Builder, Float, FloatOp, Product, Type, Value, low_bits};
use crate::ptx::{Format, LINE_BYTES, MatrixElement, ProductKind};
use crate::tensor_memory::{E2M1, E2M3, E3M2, E4M3, E5M2};

const GROUP_TERMS: u32 = 16;
const HALF_FRACTION_BITS: u32 = 10;
const HALF_BIAS: u32 = 15;
const SINGLE_FRACTION_BITS: u64 = 23;
const SINGLE_BIAS: u64 = 127;

/// A row of A, or a column of B.
pub struct NarrowLine {
    pub words: Vec<Value>,
    /// Its type, as the instruction descriptor has it.
    pub code: Value,
    /// Whether each element has a byte, as in tensor memory. Otherwise a group is packed, and any padding follows it.
    pub in_bytes: bool,
}

/// The scale factors of a row and of a column.
#[derive(Clone, Copy)]
pub struct Scales {
    /// A byte for each, from the lowest.
    pub words: [Value; 2],
    pub count: u32,
    /// Whether they are ue8m0, and not ue4m3.
    pub are_powers: Value,
}

#[derive(Clone, Copy)]
struct Encoding {
    code: u64,
    exponent_bits: u32,
    fraction_bits: u32,
}

const FOUR_BITS: Encoding = Encoding { code: E2M1, exponent_bits: 2, fraction_bits: 1 };
const ENCODINGS: [Encoding; 5] = [
    Encoding { code: E4M3, exponent_bits: 4, fraction_bits: 3 },
    Encoding { code: E5M2, exponent_bits: 5, fraction_bits: 2 },
    Encoding { code: E2M3, exponent_bits: 2, fraction_bits: 3 },
    Encoding { code: E3M2, exponent_bits: 3, fraction_bits: 2 },
    FOUR_BITS,
];

/// Adds the products of two lines to an f32.
pub fn add(
    b: &mut Builder,
    kind: ProductKind,
    lines: &[NarrowLine; 2],
    scales: Option<Scales>,
    negates: Value,
    addend: Value,
    math: Math,
) -> Value {
    // Under `fast` a device may flush a subnormal f16, and in fewer than eight bits those are numbers such as 1/2.
    let is_bytes = |line: &NarrowLine| matches!(b.f.as_constant(line.code), Some(E4M3 | E5M2));
    let math = if !kind.packs_nibbles() && lines.iter().all(is_bytes) { math } else { Math::Exact };
    let halves = Product::of_line([MatrixElement::F16, MatrixElement::F16, MatrixElement::F32]);
    let arithmetic = Arithmetic::new(halves, math);
    let groups: u32 = if kind.packs_nibbles() { 4 } else { 2 };
    let flips = b.bits_if(negates, Type::I32, sign_bits(16));

    count_rolled(b, groups as usize, &[addend], |b, group, sum| {
        let [row, column] = lines.each_ref().map(|line| {
            let parts: Vec<_> =
                line.words.chunks((LINE_BYTES / 4 / groups) as usize).map(<[_]>::to_vec).collect();
            let words = select_member(b, group, &parts);
            if kind.packs_nibbles() { FOUR_BITS.widen(b, &words, false) } else { widen_any(b, line, &words) }
        });
        let signed: Vec<_> = row.halves.iter().map(|&word| b.xor(word, flips)).collect();
        let zero = b.word(0);
        let small = arithmetic.add_group(b, zero, &signed, &column.halves);
        let shortfall = b.add(row.shortfall, column.shortfall);
        let exponent = b.add(shortfall, SINGLE_BIAS);
        let correction = b.shl(exponent, SINGLE_FRACTION_BITS);

        let multiply = |b: &mut Builder, x, y| b.float(Float::new(FloatOp::Multiply, Format::F32), &[x, y]);
        let (x, y) = match scales {
            None => (small, correction),
            Some(scales) => {
                let index = b.shr(group, u64::from((groups / scales.count).ilog2()));
                let [first, second] = scales.factors(b, index);
                let products = multiply(b, small, correction);
                (multiply(b, products, first), second)
            }
        };
        vec![b.float(Float::new(FloatOp::Fma, Format::F32), &[x, y, sum[0]])]
    })[0]
}

/// A group, as words of f16.
struct Widened {
    halves: Vec<Value>,
    /// They are too small by two to this power.
    shortfall: Value,
}

/// Branches on the line's type, unless that is a constant.
fn widen_any(b: &mut Builder, line: &NarrowLine, words: &[Value]) -> Widened {
    fn among(b: &mut Builder, encodings: &[Encoding], line: &NarrowLine, words: &[Value]) -> Vec<Value> {
        let (first, others) = encodings.split_first().expect("one is left");
        let widen = |b: &mut Builder| {
            let Widened { halves, shortfall } = first.widen(b, words, line.in_bytes);
            [halves, vec![shortfall]].concat()
        };
        if others.is_empty() {
            return widen(b);
        }
        let is_first = b.eq(line.code, first.code);
        b.if_else(is_first, widen, |b| among(b, others, line, words))
    }
    let mut halves = among(b, &ENCODINGS, line, words);
    let shortfall = halves.pop().expect("it has been put last");
    Widened { halves, shortfall }
}

impl Encoding {
    fn widen(self, b: &mut Builder, words: &[Value], in_bytes: bool) -> Widened {
        let bits = 1 + self.exponent_bits + self.fraction_bits;
        // Four bits lie in the middle of their byte, and six at the bottom.
        let (pitch, first) = if in_bytes { (8, if bits == 4 { 2 } else { 0 }) } else { (bits, 0) };
        let element = |index: u32| {
            let code = bits_from(b, words, first + index * pitch, bits);
            self.to_half(b, code)
        };
        let halves: Vec<_> = (0..GROUP_TERMS).map(element).collect();
        let bias = low_bits(self.exponent_bits - 1);
        Widened {
            halves: halves.chunks(2).map(|pair| b.pack(pair, 16)).collect(),
            shortfall: b.word(u64::from(HALF_BIAS) - bias),
        }
    }

    /// The bits above the code may be anything.
    fn to_half(self, b: &mut Builder, code: Value) -> Value {
        let magnitude_bits = self.exponent_bits + self.fraction_bits;
        let magnitude = b.and(code, low_bits(magnitude_bits));
        let sign = b.and(code, 1_u64 << magnitude_bits);
        let placed = b.shl(magnitude, u64::from(HALF_FRACTION_BITS - self.fraction_bits));
        let sign = b.shl(sign, u64::from(15 - magnitude_bits));
        let half = b.or(sign, placed);
        if self.code != E4M3 {
            return half;
        }
        let is_nan = b.eq(magnitude, low_bits(magnitude_bits));
        b.select(is_nan, Format::F16.canonical_nan(), half)
    }
}

/// A word whose low bits are the `count` that start at a position in these words.
fn bits_from(b: &mut Builder, words: &[Value], position: u32, count: u32) -> Value {
    let index = position as usize / 32;
    let shift = position % 32;
    let low = b.shr(words[index], u64::from(shift));
    if shift + count <= 32 {
        return low;
    }
    let high = b.shl(words[index + 1], u64::from(32 - shift));
    b.or(low, high)
}

impl Scales {
    /// Two f32 whose product is that of the row's factor at this index and the column's.
    fn factors(self, b: &mut Builder, index: Value) -> [Value; 2] {
        let position = b.shl(index, 3);
        let codes = self.words.map(|word| b.field(word, position, 8, false));
        let of_e4m3 = |b: &mut Builder| {
            let unsigned = codes.map(|code| b.and(code, 0x7f));
            unsigned.map(|code| to_single(b, MatrixElement::E4m3, code)).to_vec()
        };
        let factors = b.if_else(self.are_powers, |b| balanced_powers(b, codes).to_vec(), of_e4m3);
        [factors[0], factors[1]]
    }
}

/// Two ue8m0 as f32, with their exponents shared out evenly, so that the first overflows nothing that both would not.
fn balanced_powers(b: &mut Builder, [x, y]: [Value; 2]) -> [Value; 2] {
    let greatest = b.binary(Binary::Maximum { signed: false }, x, y);
    let is_nan = b.eq(greatest, 0xff);
    let total = b.add(x, y);
    let first = b.shr(total, 1);
    let second = b.sub(total, first);
    [first, second].map(|exponent| {
        let normal = b.shl(exponent, SINGLE_FRACTION_BITS);
        // The least is subnormal.
        let power = b.binary(Binary::Maximum { signed: false }, normal, 1_u64 << (SINGLE_FRACTION_BITS - 1));
        b.select(is_nan, Format::F32.canonical_nan(), power)
    })
}
