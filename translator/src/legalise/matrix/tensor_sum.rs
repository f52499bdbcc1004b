//! The sum of a group of float products, with the bits that tensor cores give it.
//!
//! The exact products and the sum so far are aligned to the greatest exponent, cut to a number of bits, and added
//! as integers. Xie et al. give the figures for each generation in "MMA-Sim: bit-accurate reference model of tensor
//! cores and matrix cores" (2025).
//!
//! Narrow floats are taken apart two at a time, each in one *field* of a word. A test of a field is an addition that
//! carries into its top bit.

use crate::ir::{Binary, Builder, Product, Type, Unary, Value, low_bits};
use crate::ptx::{Format, MatrixElement};

/// Added to the exponent of every number but zero, so that a zero's product is below all others.
const NONZERO: u64 = 1 << 10;
/// No term is aligned to a lower exponent than this.
const LEAST_EXPONENT: i64 = -126;

#[derive(Clone, Copy)]
pub struct TensorSum {
    /// Of A, B, C and the result.
    elements: [MatrixElement; 4],
    /// The terms that are added at once.
    pub group: u32,
    /// The bits that a term keeps below the greatest exponent.
    kept: u32,
}

/// A signed multiple of `2^(exponent - kept)`.
struct Term {
    /// All ones if it is negative.
    sign: Value,
    exponent: Value,
    significand: Value,
}

impl TensorSum {
    pub fn new(Product { elements, architecture, .. }: Product) -> TensorSum {
        let (group_bits, kept) = match (elements[0], architecture) {
            (MatrixElement::E4m3 | MatrixElement::E5m2, _) => (128, 13),
            (MatrixElement::F16, ..75) => (64, 23),
            (_, ..90) => (128, 24),
            _ => (256, 25),
        };
        TensorSum { elements, group: group_bits / elements[0].bits(), kept }
    }

    /// Adds the products of the elements in these words to a sum of type `carried`. Gives one of the result's type.
    pub fn add(
        self,
        b: &mut Builder,
        carried: MatrixElement,
        sum: Value,
        left: &[Value],
        right: &[Value],
    ) -> Value {
        let [a, factor, _, d] = self.elements;
        // Between them, two factors have as many fraction bits as a term keeps.
        let left = Floats::of_words(b, a, left, self.kept / 2);
        let right = Floats::of_words(b, factor, right, self.kept - self.kept / 2);
        let addend = Floats::of_one(b, carried, sum, self.kept);
        // All exponents get the bias of a product's.
        let bias = left[0].encoding.bias() + right[0].encoding.bias();
        let addend_term = Term {
            sign: b.sar(addend.bits, 31),
            exponent: b.add(addend.exponents, bias - addend.encoding.bias()),
            significand: addend.significands,
        };
        let terms: Vec<_> = left.iter().zip(&right).flat_map(|(x, y)| x.times(b, y)).collect();

        let greater = Binary::Maximum { signed: false };
        let floor = b.binary(greater, addend_term.exponent, bias.wrapping_add_signed(LEAST_EXPONENT));
        let top = terms.iter().fold(floor, |top, term| b.binary(greater, top, term.exponent));
        let zero = b.word(0);
        let products = terms.iter().fold(zero, |total, term| {
            let aligned = term.aligned(b, top);
            b.add(total, aligned)
        });
        // The products fit a signed word. With the addend, only the total's magnitude is sure to fit.
        let aligned = addend_term.aligned(b, top);
        let (total, opposite) = (b.add(products, aligned), b.negate(aligned));
        let (is_negative, negated) = (b.less(products, opposite), b.negate(total));
        let magnitude = b.select(is_negative, negated, total);

        let format = if d == MatrixElement::F16 { Format::F16 } else { Format::F32 };
        let unit = b.sub(top, bias + u64::from(self.kept));
        let rounded = round(b, d, magnitude, unit);
        // A zero is positive.
        let is_nonzero = b.ne(rounded, 0);
        let has_sign = b.and(is_negative, is_nonzero);
        let sign = b.bits_if(has_sign, Type::I32, format.sign_bit());
        let mut finite = b.or(rounded, sign);
        if format == Format::F32 {
            finite = b.and(finite, u64::MAX << 23_u32.saturating_sub(self.kept));
        }

        let factors = left.iter().chain(&right).map(|floats| floats.are_special).collect();
        let [factors, own] = [(factors, &left[0]), (vec![addend.are_special], &addend)]
            .map(|(tests, floats)| floats.encoding.any(b, tests));
        let any_special = b.or(factors, own);
        b.unless(any_special, finite, |b| special_sum(b, format, &addend, &left, &right))
    }
}

impl Term {
    /// In units of `2^(top - kept)`, rounded toward zero.
    fn aligned(&self, b: &mut Builder, top: Value) -> Value {
        let distance = b.sub(top, self.exponent);
        let shift = b.umin(distance, 31);
        let magnitude = b.shr(self.significand, shift);
        let flipped = b.xor(magnitude, self.sign);
        b.sub(flipped, self.sign)
    }
}

/// The float for `magnitude * 2^unit`. An f16 is rounded to the nearest, an f32 toward zero, and both may be infinite.
fn round(b: &mut Builder, element: MatrixElement, magnitude: Value, unit: Value) -> Value {
    let Encoding { exponent_bits, fraction_bits, .. } = Encoding::new(element, 32);
    let greatest_field = low_bits(exponent_bits);
    let odd = b.or(magnitude, 1);
    let top_bit = b.unary(Unary::TopBit, odd);
    let leading_zeros = b.xor(top_bit, 31);
    let normalised = b.shl(magnitude, leading_zeros);

    // The hidden bit will add the one that is taken off here.
    let exponent = b.add(unit, top_bit);
    let exact_field = b.add(exponent, greatest_field / 2 - 1);
    let field = b.binary(Binary::Maximum { signed: true }, exact_field, 0);
    let denormalisation = b.sub(field, exact_field);
    let significand = if element == MatrixElement::F16 {
        // Two bits of room keep the addition from overflowing, and the longest shift from leaving anything.
        let (upper, lost) = (b.shr(normalised, 2), b.and(normalised, 3));
        let sticky = b.umin(lost, 1);
        let (roomy, distance) = (b.or(upper, sticky), b.add(denormalisation, u64::from(29 - fraction_bits)));
        let shift = b.umin(distance, 31);
        shift_to_nearest(b, roomy, shift)
    } else {
        let (whole, shift) = (b.shr(normalised, u64::from(31 - fraction_bits)), b.umin(denormalisation, 31));
        b.shr(whole, shift)
    };

    let field = b.umin(field, greatest_field - 1);
    let placed = b.shl(field, u64::from(fraction_bits));
    let number = b.add(placed, significand);
    let (bounded, is_nonzero) = (b.umin(number, greatest_field << fraction_bits), b.ne(magnitude, 0));
    b.bits_if(is_nonzero, Type::I32, bounded)
}

/// Shifts right by at least one bit. A tie goes to even.
fn shift_to_nearest(b: &mut Builder, x: Value, shift: Value) -> Value {
    let (truncated, below_top) = (b.shr(x, shift), b.word(low_bits(30)));
    let (is_odd, spare) = (b.and(truncated, 1), b.xor(shift, 31));
    let below_half = b.shr(below_top, spare);
    let increment = b.add(below_half, is_odd);
    let raised = b.add(x, increment);
    b.shr(raised, shift)
}

/// The sum if an operand is infinite or not a number.
fn special_sum(b: &mut Builder, format: Format, addend: &Floats, left: &[Floats], right: &[Floats]) -> Value {
    // A term that is not a number counts as an infinity of each sign.
    let signs_of_infinities = |b: &mut Builder, are_special: Value, signs: Value, are_invalid: Value| {
        [b.not(signs), signs].map(|have_sign| {
            let counted = b.or(have_sign, are_invalid);
            b.and(are_special, counted)
        })
    };
    let of_products = |(x, y): (&Floats, &Floats)| {
        let (are_special, signs) = (b.or(x.are_special, y.are_special), b.xor(x.bits, y.bits));
        let (x_nan, y_nan, are_nonzero) = (x.are_nan(b), y.are_nan(b), b.and(x.are_nonzero, y.are_nonzero));
        let (have_nan, have_zero) = (b.or(x_nan, y_nan), b.not(are_nonzero));
        let are_invalid = b.or(have_nan, have_zero);
        signs_of_infinities(b, are_special, signs, are_invalid)
    };
    let products: Vec<_> = left.iter().zip(right).map(of_products).collect();
    let is_nan = addend.are_nan(b);
    let own = signs_of_infinities(b, addend.are_special, addend.bits, is_nan);
    let [has_positive, has_negative] = [0, 1].map(|sign| {
        let among_products = left[0].encoding.any(b, products.iter().map(|tests| tests[sign]).collect());
        let in_addend = addend.encoding.any(b, vec![own[sign]]);
        b.or(among_products, in_addend)
    });

    let (has_both, sign) =
        (b.and(has_positive, has_negative), b.bits_if(has_negative, Type::I32, format.sign_bit()));
    let infinity = b.or(sign, format.infinity());
    b.select(has_both, format.sign_bit() - 1, infinity)
}

/// How floats lie in a word: each at the top of a field, with zeros below.
#[derive(Clone, Copy)]
struct Encoding {
    /// Of a field: 16 or 32.
    width: u32,
    exponent_bits: u32,
    fraction_bits: u32,
    /// e4m3 has none, and only its greatest magnitude is not a number.
    has_infinity: bool,
}

impl Encoding {
    fn new(element: MatrixElement, width: u32) -> Encoding {
        let (exponent_bits, fraction_bits) = match element {
            MatrixElement::E4m3 => (4, 3),
            MatrixElement::E5m2 => (5, 2),
            MatrixElement::F16 => (5, 10),
            MatrixElement::Bf16 => (8, 7),
            MatrixElement::Tf32 => (8, 10),
            _ => (8, 23),
        };
        Encoding { width, exponent_bits, fraction_bits, has_infinity: element != MatrixElement::E4m3 }
    }

    /// What [`Floats::exponents`] exceed the true ones by.
    fn bias(self) -> u64 {
        NONZERO + low_bits(self.exponent_bits - 1)
    }

    /// A word with these bits in each field.
    fn each(self, bits: u64) -> u64 {
        bits * (low_bits(32) / low_bits(self.width))
    }

    fn top_bits(self) -> u64 {
        self.each(1 << (self.width - 1))
    }

    /// Where in a field the exponent starts.
    fn exponent_position(self) -> u32 {
        self.width - 1 - self.exponent_bits
    }

    /// The same for the fraction.
    fn fraction_position(self) -> u32 {
        self.exponent_position() - self.fraction_bits
    }

    /// The greatest magnitude that is a number, or infinite.
    fn greatest(self) -> u64 {
        match self.has_infinity {
            true => low_bits(self.exponent_bits) << self.exponent_position(),
            false => low_bits(self.width - 1) - low_bits(self.fraction_position() + 1),
        }
    }

    /// Tests each field's magnitude.
    fn exceed(self, b: &mut Builder, magnitudes: Value, bound: u64) -> Value {
        b.add(magnitudes, self.each(low_bits(self.width - 1) - bound))
    }

    /// Whether any field of any of these tests holds.
    fn any(self, b: &mut Builder, tests: Vec<Value>) -> Value {
        let none = b.word(0);
        let all = tests.into_iter().fold(none, |all, test| b.or(all, test));
        let held = b.and(all, self.top_bits());
        b.ne(held, 0)
    }
}

/// The floats of one word, taken apart. The tests are in the top bit of each field, and the bits below are anything.
struct Floats {
    encoding: Encoding,
    bits: Value,
    magnitudes: Value,
    exponents: Value,
    significands: Value,
    are_nonzero: Value,
    are_special: Value,
}

impl Floats {
    /// `precision` is the fraction bits that the significands get.
    fn of_words(b: &mut Builder, element: MatrixElement, words: &[Value], precision: u32) -> Vec<Floats> {
        let encoding = Encoding::new(element, element.bits().max(16));
        let used = encoding.each(low_bits(encoding.width) - low_bits(encoding.fraction_position()));
        let shifts: &[u64] = if element.bits() == 8 { &[8, 0] } else { &[0] };
        let floats = |(word, shift)| {
            let raised = b.shl(word, shift);
            let bits = b.and(raised, used);
            Floats::new(b, encoding, bits, precision)
        };
        words.iter().flat_map(|&word| shifts.iter().map(move |&shift| (word, shift))).map(floats).collect()
    }

    fn of_one(b: &mut Builder, element: MatrixElement, float: Value, precision: u32) -> Floats {
        let bits = b.shl(float, u64::from(32 - element.bits()));
        Floats::new(b, Encoding::new(element, 32), bits, precision)
    }

    fn new(b: &mut Builder, encoding: Encoding, bits: Value, precision: u32) -> Floats {
        let (top_bits, top_position) = (encoding.top_bits(), u64::from(encoding.width - 1));
        let position = encoding.exponent_position();
        let magnitudes = b.and(bits, !top_bits);
        let fields = b.and(bits, encoding.each(low_bits(encoding.exponent_bits) << position));
        let are_nonzero = encoding.exceed(b, magnitudes, 0);
        let are_normal = encoding.exceed(b, fields, 0);
        let are_special =
            encoding.exceed(b, magnitudes, encoding.greatest() - u64::from(encoding.has_infinity));

        let (fractions, normal_bits) = (b.xor(magnitudes, fields), b.and(are_normal, top_bits));
        let hidden_bits = b.shr(normal_bits, u64::from(encoding.exponent_bits));
        let whole = b.or(fractions, hidden_bits);
        let significands = match precision.checked_sub(position) {
            Some(more) => b.shl(whole, u64::from(more)),
            None => b.shr(whole, u64::from(position - precision)),
        };

        // A subnormal has the exponent of the least normal number.
        let (subnormal_bits, nonzero_bits) = (b.xor(normal_bits, top_bits), b.and(are_nonzero, top_bits));
        let (stored, least) = (b.shr(fields, u64::from(position)), b.shr(subnormal_bits, top_position));
        let marks = b.shr(nonzero_bits, top_position - u64::from(NONZERO.ilog2()));
        let unmarked = b.or(stored, least);
        let exponents = b.or(unmarked, marks);
        Floats { encoding, bits, magnitudes, exponents, significands, are_nonzero, are_special }
    }

    fn are_nan(&self, b: &mut Builder) -> Value {
        self.encoding.exceed(b, self.magnitudes, self.encoding.greatest())
    }

    /// The product of each field with the same field of the other.
    fn times(&self, b: &mut Builder, other: &Floats) -> Vec<Term> {
        let width = self.encoding.width;
        let (signs, exponents) = (b.xor(self.bits, other.bits), b.add(self.exponents, other.exponents));
        let term = |position: u64| {
            let sign_at_top = b.shl(signs, u64::from(32 - width) - position);
            let [exponent, x, y] = [exponents, self.significands, other.significands]
                .map(|word| b.field(word, position, width, false));
            Term { sign: b.sar(sign_at_top, 31), exponent, significand: b.mul(x, y) }
        };
        (0..32).step_by(width as usize).map(term).collect()
    }
}
