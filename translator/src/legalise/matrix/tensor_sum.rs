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
/// The fraction bits of an f32.
const SINGLE_FRACTION_BITS: u32 = 23;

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
        let [factor, ..] = elements;
        // The bits of A in a group, and `kept`.
        let (group_bits, kept) = match (factor, architecture) {
            (MatrixElement::E4m3 | MatrixElement::E5m2, _) => (128, 13),
            (MatrixElement::F16, ..75) => (64, 23),
            (_, ..90) => (128, 24),
            _ => (256, 25),
        };
        TensorSum { elements, group: group_bits / factor.bits(), kept }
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
        let [left_type, right_type, _, result_type] = self.elements;
        // Between them, two factors have as many fraction bits as a term keeps.
        let left = Unpacked::of_words(b, left_type, left, self.kept / 2);
        let right = Unpacked::of_words(b, right_type, right, self.kept - self.kept / 2);
        let addend = Unpacked::of_one(b, carried, sum, self.kept);
        // All exponents get the bias of a product's.
        let bias = left[0].encoding.bias() + right[0].encoding.bias();
        let addend_term = Term {
            sign: b.sar(addend.bits, 31),
            exponent: b.add(addend.exponents, bias - addend.encoding.bias()),
            significand: addend.significands,
        };
        let terms: Vec<_> = left.iter().zip(&right).flat_map(|(x, y)| x.times(b, y)).collect();

        let maximum = Binary::Maximum { signed: false };
        let mut top = b.binary(maximum, addend_term.exponent, bias.wrapping_add_signed(LEAST_EXPONENT));
        for term in &terms {
            top = b.binary(maximum, top, term.exponent);
        }
        let mut products = b.word(0);
        for term in &terms {
            let aligned = term.aligned(b, top);
            products = b.add(products, aligned);
        }
        // The products fit a signed word. With the addend, only the total's magnitude is sure to fit.
        let aligned = addend_term.aligned(b, top);
        let total = b.add(products, aligned);
        let opposite = b.negate(aligned);
        let is_negative = b.less(products, opposite);
        let negated = b.negate(total);
        let magnitude = b.select(is_negative, negated, total);

        let format = if result_type == MatrixElement::F16 { Format::F16 } else { Format::F32 };
        let unit = b.sub(top, bias + u64::from(self.kept));
        let rounded = round(b, result_type, magnitude, unit);
        // A zero is positive.
        let is_nonzero = b.ne(rounded, 0);
        let has_sign = b.and(is_negative, is_nonzero);
        let sign = b.bits_if(has_sign, Type::I32, format.sign_bit());
        let mut finite = b.or(rounded, sign);
        if format == Format::F32 {
            // The result has no more fraction bits than a term keeps.
            finite = b.and(finite, u64::MAX << SINGLE_FRACTION_BITS.saturating_sub(self.kept));
        }

        let tests = left.iter().chain(&right).map(|floats| floats.are_special).collect();
        let factor_is_special = left[0].encoding.any(b, tests);
        let addend_is_special = addend.encoding.any(b, vec![addend.are_special]);
        let any_special = b.or(factor_is_special, addend_is_special);
        b.unless(any_special, finite, |b| special_sum(b, format, &addend, &left, &right))
    }
}

impl Term {
    /// In units of `2^(top - kept)`, rounded toward zero.
    fn aligned(&self, b: &mut Builder, top: Value) -> Value {
        let distance = b.sub(top, self.exponent);
        let shift = b.umin(distance, 31);
        let magnitude = b.shr(self.significand, shift);
        // Negates it where the sign is all ones.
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
        let upper = b.shr(normalised, 2);
        let lost = b.and(normalised, 3);
        let sticky = b.umin(lost, 1);
        let with_room = b.or(upper, sticky);
        let distance = b.add(denormalisation, u64::from(29 - fraction_bits));
        let shift = b.umin(distance, 31);
        shift_to_nearest(b, with_room, shift)
    } else {
        let whole = b.shr(normalised, u64::from(31 - fraction_bits));
        let shift = b.umin(denormalisation, 31);
        b.shr(whole, shift)
    };

    let field = b.umin(field, greatest_field - 1);
    let placed = b.shl(field, u64::from(fraction_bits));
    let number = b.add(placed, significand);
    let bounded = b.umin(number, greatest_field << fraction_bits);
    let is_nonzero = b.ne(magnitude, 0);
    b.bits_if(is_nonzero, Type::I32, bounded)
}

/// Shifts right by at least one bit. A tie goes to even.
fn shift_to_nearest(b: &mut Builder, x: Value, shift: Value) -> Value {
    let truncated = b.shr(x, shift);
    let below_top = b.word(low_bits(30));
    let is_odd = b.and(truncated, 1);
    let spare = b.xor(shift, 31);
    let below_half = b.shr(below_top, spare);
    let increment = b.add(below_half, is_odd);
    let raised = b.add(x, increment);
    b.shr(raised, shift)
}

/// The sum if an operand is infinite or not a number.
fn special_sum(
    b: &mut Builder,
    format: Format,
    addend: &Unpacked,
    left: &[Unpacked],
    right: &[Unpacked],
) -> Value {
    // A term that is not a number counts as an infinity of each sign.
    let signs_of_infinities = |b: &mut Builder, are_special: Value, signs: Value, are_invalid: Value| {
        [b.not(signs), signs].map(|have_sign| {
            let counted = b.or(have_sign, are_invalid);
            b.and(are_special, counted)
        })
    };
    let of_products = |(x, y): (&Unpacked, &Unpacked)| {
        let are_special = b.or(x.are_special, y.are_special);
        let signs = b.xor(x.bits, y.bits);
        let x_nan = x.are_nan(b);
        let y_nan = y.are_nan(b);
        let are_nonzero = b.and(x.are_nonzero, y.are_nonzero);
        let have_nan = b.or(x_nan, y_nan);
        let have_zero = b.not(are_nonzero);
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

    let has_both = b.and(has_positive, has_negative);
    let sign = b.bits_if(has_negative, Type::I32, format.sign_bit());
    let infinity = b.or(sign, format.infinity());
    b.select(has_both, format.canonical_nan(), infinity)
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
            MatrixElement::F32 => (8, SINGLE_FRACTION_BITS),
            MatrixElement::F64
            | MatrixElement::S32
            | MatrixElement::S8
            | MatrixElement::U8
            | MatrixElement::S4
            | MatrixElement::U4
            | MatrixElement::B1 => {
                unreachable!("these have no tensor sum")
            }
        };
        Encoding { width, exponent_bits, fraction_bits, has_infinity: element != MatrixElement::E4m3 }
    }

    /// What [`Unpacked::exponents`] exceed the true ones by.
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
        if self.has_infinity {
            low_bits(self.exponent_bits) << self.exponent_position()
        } else {
            low_bits(self.width - 1) - low_bits(self.fraction_position() + 1)
        }
    }

    /// Tests whether each field's magnitude exceeds a bound.
    fn exceed(self, b: &mut Builder, magnitudes: Value, bound: u64) -> Value {
        b.add(magnitudes, self.each(low_bits(self.width - 1) - bound))
    }

    /// Whether any field of any of these tests holds.
    fn any(self, b: &mut Builder, tests: Vec<Value>) -> Value {
        let mut combined = b.word(0);
        for test in tests {
            combined = b.or(combined, test);
        }
        let held = b.and(combined, self.top_bits());
        b.ne(held, 0)
    }
}

/// The floats of one word, taken apart. The tests are in the top bit of each field, and the bits below are anything.
struct Unpacked {
    encoding: Encoding,
    bits: Value,
    magnitudes: Value,
    exponents: Value,
    significands: Value,
    are_nonzero: Value,
    /// Whether each is infinite or not a number.
    are_special: Value,
}

impl Unpacked {
    /// `precision` is the fraction bits that the significands get.
    fn of_words(b: &mut Builder, element: MatrixElement, words: &[Value], precision: u32) -> Vec<Unpacked> {
        let encoding = Encoding::new(element, element.bits().max(16));
        let used = encoding.each(low_bits(encoding.width) - low_bits(encoding.fraction_position()));
        // A word of four bytes gives two words of two fields.
        let shifts: &[u64] = if element.bits() == 8 { &[8, 0] } else { &[0] };
        let mut unpacked = Vec::new();
        for &word in words {
            for &shift in shifts {
                let raised = b.shl(word, shift);
                let bits = b.and(raised, used);
                unpacked.push(Unpacked::new(b, encoding, bits, precision));
            }
        }
        unpacked
    }

    fn of_one(b: &mut Builder, element: MatrixElement, float: Value, precision: u32) -> Unpacked {
        let bits = b.shl(float, u64::from(32 - element.bits()));
        Unpacked::new(b, Encoding::new(element, 32), bits, precision)
    }

    fn new(b: &mut Builder, encoding: Encoding, bits: Value, precision: u32) -> Unpacked {
        let top_bits = encoding.top_bits();
        let top_position = u64::from(encoding.width - 1);
        let position = encoding.exponent_position();
        let magnitudes = b.and(bits, !top_bits);
        let fields = b.and(bits, encoding.each(low_bits(encoding.exponent_bits) << position));
        let are_nonzero = encoding.exceed(b, magnitudes, 0);
        let are_normal = encoding.exceed(b, fields, 0);
        let are_special =
            encoding.exceed(b, magnitudes, encoding.greatest() - u64::from(encoding.has_infinity));

        let fractions = b.xor(magnitudes, fields);
        let normal_bits = b.and(are_normal, top_bits);
        let hidden_bits = b.shr(normal_bits, u64::from(encoding.exponent_bits));
        let whole = b.or(fractions, hidden_bits);
        let significands = match precision.checked_sub(position) {
            Some(more) => b.shl(whole, u64::from(more)),
            None => b.shr(whole, u64::from(position - precision)),
        };

        // A subnormal has the exponent of the least normal number.
        let subnormal_bits = b.xor(normal_bits, top_bits);
        let nonzero_bits = b.and(are_nonzero, top_bits);
        let stored = b.shr(fields, u64::from(position));
        let least = b.shr(subnormal_bits, top_position);
        let marks = b.shr(nonzero_bits, top_position - u64::from(NONZERO.ilog2()));
        let unmarked = b.or(stored, least);
        let exponents = b.or(unmarked, marks);
        Unpacked { encoding, bits, magnitudes, exponents, significands, are_nonzero, are_special }
    }

    fn are_nan(&self, b: &mut Builder) -> Value {
        self.encoding.exceed(b, self.magnitudes, self.encoding.greatest())
    }

    /// The product of each field with the same field of the other.
    fn times(&self, b: &mut Builder, other: &Unpacked) -> Vec<Term> {
        let width = self.encoding.width;
        let signs = b.xor(self.bits, other.bits);
        let exponents = b.add(self.exponents, other.exponents);
        let term = |position: u64| {
            let sign_at_top = b.shl(signs, u64::from(32 - width) - position);
            let [exponent, x, y] = [exponents, self.significands, other.significands]
                .map(|word| b.field(word, position, width, false));
            Term { sign: b.sar(sign_at_top, 31), exponent, significand: b.mul(x, y) }
        };
        (0..32).step_by(width as usize).map(term).collect()
    }
}
