// Correctly rounded arithmetic on integers alone. Each routine computes the finite case, and then
// overrides it where an operand is special.

// An exact zero takes the sign that its terms share; if they differ, it is negative only when rounding down.
fn sign_of_zero_sum(a: bool, b: bool, mode: u32) -> bool {
    return select((mode & 3u) == DOWN, a, a == b);
}

fn sum(x: Number, y: Number, mode: u32) -> Number {
    let exponent = max(x.exponent, y.exponent);
    let a = i64(shift_sticky(x.significand, u32(exponent - x.exponent)));
    let b = i64(shift_sticky(y.significand, u32(exponent - y.exponent)));
    let total = select(a, -a, x.negative) + select(b, -b, y.negative);
    let negative = select(total < 0li, sign_of_zero_sum(x.negative, y.negative, mode), total == 0li);
    return Number(negative, exponent, u64(select(total, -total, total < 0li)));
}

// Exact for f32 and narrower; for f64 the lowest bit is sticky.
fn product(x: Number, y: Number, format: u32) -> Number {
    let negative = x.negative != y.negative;
    if format == F64 {
        let wide = wide_product(x.significand, y.significand);
        return Number(negative, x.exponent + y.exponent + 64, wide.high | u64(wide.low != 0lu));
    }
    return Number(negative, x.exponent + y.exponent + 64, (x.significand >> 32u) * (y.significand >> 32u));
}

fn float_add(a: u64, b: u64, format: u32, mode: u32) -> u64 {
    var result = pack(sum(unpack(a, format), unpack(b, format), mode), format, mode);
    result = select(result, a, is_infinite(a, format));
    result = select(result, b, is_infinite(b, format));
    let invalid = is_nan(a, format) | is_nan(b, format) | (is_infinite(a, format) & ((a ^ b) == sign_bit(format)));
    return select(result, nan_result(a, b, b, format), invalid);
}

// The result of a * b + c, given the result that holds if all three are finite.
fn fma_specials(finite: u64, a: u64, b: u64, c: u64, format: u32) -> u64 {
    let unbounded = is_infinite(a, format) | is_infinite(b, format);
    let infinite_product = with_sign(infinity(format), is_negative(a ^ b, format), format);
    let result = select(select(finite, c, is_infinite(c, format)), infinite_product, unbounded);
    let cancels = (infinite_product ^ c) == sign_bit(format);
    let invalid = is_nan(a, format) | is_nan(b, format) | is_nan(c, format)
        | (unbounded & (is_zero(a, format) | is_zero(b, format) | cancels));
    return select(result, nan_result(a, b, c, format), invalid);
}

fn float_multiply(a: u64, b: u64, format: u32, mode: u32) -> u64 {
    let finite = pack(product(unpack(a, format), unpack(b, format), format), format, mode);
    return fma_specials(finite, a, b, 0lu, format);
}

// For f32 and narrower, whose products fit in 64 bits.
fn float_fma_narrow(a: u64, b: u64, c: u64, format: u32, mode: u32) -> u64 {
    let exact = normalise(product(unpack(a, format), unpack(b, format), format));
    return fma_specials(pack(sum(exact, unpack(c, format), mode), format, mode), a, b, c, format);
}

fn float_fma_wide(a: u64, b: u64, c: u64, format: u32, mode: u32) -> u64 {
    let x = unpack(a, format);
    let y = unpack(b, format);
    let z = unpack(c, format);
    let product_negative = x.negative != y.negative;

    // Both terms start with their top bit at 122 or 123 and at least 18 zeros below, so a shift that
    // loses bits leaves the terms too far apart to cancel.
    let exponent = max(x.exponent + y.exponent, z.exponent - 62);
    let left = wide_shift_sticky(wide_product(x.significand, y.significand), u32(exponent - x.exponent - y.exponent));
    let right = wide_shift_sticky(Wide(z.significand >> 2u, 0lu), u32(exponent - z.exponent + 62));
    let total = wide_add(wide_negate_if(left, product_negative), wide_negate_if(right, z.negative));
    let below_zero = i64(total.high) < 0li;
    let size = wide_negate_if(total, below_zero);

    let excess = select(top_bit(size.high) + 2, i32(size.low >> 63u), size.high == 0lu);
    let significand = wide_shift_sticky(size, u32(excess)).low;
    let negative = select(below_zero, sign_of_zero_sum(product_negative, z.negative, mode), significand == 0lu);
    return fma_specials(pack(Number(negative, exponent + excess, significand), format, mode), a, b, c, format);
}

// An f32 fma, rounded to nearest, for devices with f64 but no fused instruction. The product is exact in
// f64. Rounding the sum to odd makes the second rounding harmless (Boldo and Melquiond, "Emulation of
// FMA and correctly rounded sums", 2008); Knuth's two-sum tells which way the first one went.
fn fma_through_double(a: u32, b: u32, c: u32) -> u32 {
    let exact = f64(bitcast<f32>(a)) * f64(bitcast<f32>(b));
    let addend = f64(bitcast<f32>(c));
    let total = exact + addend;
    let part = total - exact;
    let error = bitcast<u64>((exact - (total - part)) + (addend - part));
    let bits = bitcast<u64>(total);
    let inexact = !is_zero(error, F64) & (magnitude(bits, F64) < infinity(F64));
    let odd = (bits - ((bits ^ error) >> 63u)) | 1lu;
    return bitcast<u32>(f32(bitcast<f64>(select(bits, odd, inexact))));
}

// One digit of a long division, and what remains. The digit is at most one too small, so the remainder stays below twice
// the divisor, and can be computed modulo 2^64.
fn divide_digit(so_far: Wide, divisor: u64, reciprocal: u32, bits: u32) -> Wide {
    let digit = u64(u32((u64(u32(so_far.low >> 22u)) * u64(reciprocal)) >> (62u - bits)));
    return Wide((so_far.high << bits) + digit, (so_far.low << bits) - digit * divisor);
}

// The quotient of two normalised significands, times 2^56, with a sticky lowest bit. No GPU divides 64-bit integers.
fn quotient(dividend: u64, divisor: u64) -> u64 {
    // A little less than 2^63 over the divisor's top word: to 14 bits, and by Newton's method to 28.
    let top = u32(divisor >> 30u);
    let rough = 0xffffffffu / ((top >> 16u) + 1u);
    let error = u32(((1lu << 48u) - u64(rough) * u64(top) - u64(rough)) >> 2u);
    let reciprocal = (rough << 15u) + u32((u64(rough) * u64(error)) >> 31u);

    let d = divisor >> 9u;
    var digits = divide_digit(Wide(0lu, dividend >> 9u), d, reciprocal, 19u);
    digits = divide_digit(digits, d, reciprocal, 19u);
    digits = divide_digit(digits, d, reciprocal, 18u);
    return (digits.high + u64(digits.low >= d)) | u64((digits.low != 0lu) & (digits.low != d));
}

fn float_divide(a: u64, b: u64, format: u32, mode: u32) -> u64 {
    let x = unpack(a, format);
    let y = unpack(b, format);
    let negative = x.negative != y.negative;
    let digits = quotient(x.significand, y.significand | (1lu << 61u));
    var result = pack(Number(negative, x.exponent - y.exponent - 56, digits), format, mode);
    result = select(result, with_sign(0lu, negative, format), is_infinite(b, format));
    result = select(result, with_sign(infinity(format), negative, format), is_infinite(a, format) | is_zero(b, format));
    let invalid = is_nan(a, format) | is_nan(b, format) | (is_zero(a, format) & is_zero(b, format))
        | (is_infinite(a, format) & is_infinite(b, format));
    return select(result, nan_result(a, b, b, format), invalid);
}

// A step of Newton's method toward 1 / sqrt(x). `x` has 30 fraction bits, and `y` 31.
fn refine_inverse_root(x: u32, y: u32) -> u32 {
    let square = u32((u64(y) * u64(y)) >> 32u);
    let near_one = u32((u64(x) * u64(square)) >> 30u);
    return u32((u64(y) * u64((3u << 30u) - near_one)) >> 31u);
}

// The square root of a radicand in [2^60, 2^62), times 2^25, with a sticky lowest bit.
fn root(radicand: u64) -> u64 {
    // A line within 9% of the inverse root, which three steps take to 2^-23.
    let x = u32(radicand >> 30u);
    let line = 2289217569u - u32((u64(x) * 1305670058lu) >> 32u);
    let y = refine_inverse_root(x, refine_inverse_root(x, refine_inverse_root(x, line)));

    // The root to 24, 43 and 56 bits. Each is within a few units, so its remainder can be computed modulo 2^64.
    let first = (u64(x) * u64(y)) >> 38u;
    let first_rest = i32(i64(radicand - ((first * first) << 14u)) >> 12u);
    let second = (first << 19u) + u64((i64(first_rest) * i64(i32(y))) >> 38u);
    let second_rest = i32(i64((radicand << 24u) - second * second) >> 17u);
    let third = (second << 13u) + u64((i64(second_rest) * i64(i32(y)) + (1li << 43u)) >> 44u);
    let rest = i64((radicand << 50u) - third * third);
    return (third - u64(rest < 0li)) | u64(rest != 0li);
}

fn float_sqrt(a: u64, format: u32, mode: u32) -> u64 {
    let x = unpack(a, format);
    let odd = x.exponent & 1;
    let digits = root((x.significand | (1lu << 61u)) >> u32(odd));
    let finite = pack(Number(false, ((x.exponent + odd) >> 1u) - 25, digits), format, mode);
    let result = select(finite, a, is_zero(a, format) | is_infinite(a, format));
    return select(result, nan_result(a, a, a, format), is_nan(a, format) | (x.negative & !is_zero(a, format)));
}
