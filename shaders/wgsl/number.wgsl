// Taking IEEE 754 numbers apart and rounding them back together, for any binary format up to f64.
//
// A `format` is its count of fraction bits plus 256 times its count of exponent bits. A `mode` is one of
// the four roundings, plus FLUSH for `.ftz` on the result; callers flush operands themselves. Both are
// constants at every call, so the driver specialises the code when it inlines it.

const F32 = 0x817u;
const F64 = 0xb34u;

const NEAREST = 0u;
const TOWARD_ZERO = 1u;
const DOWN = 2u;
const UP = 3u;
const FLUSH = 4u;

// Below every real exponent, so that a zero is always the smaller term of a sum.
const ZERO_EXPONENT = -0x10000;

// The value is significand * 2^exponent.
struct Number {
    negative: bool,
    exponent: i32,
    significand: u64,
}

fn fraction_bits(format: u32) -> u32 {
    return format & 0xffu;
}

fn bias(format: u32) -> i32 {
    return i32((1u << ((format >> 8u) - 1u)) - 1u);
}

fn sign_bit(format: u32) -> u64 {
    return 1lu << (fraction_bits(format) + (format >> 8u));
}

fn infinity(format: u32) -> u64 {
    return low_mask(format >> 8u) << fraction_bits(format);
}

fn magnitude(a: u64, format: u32) -> u64 {
    return a & (sign_bit(format) - 1lu);
}

fn is_negative(a: u64, format: u32) -> bool {
    return (a & sign_bit(format)) != 0lu;
}

fn is_nan(a: u64, format: u32) -> bool {
    return magnitude(a, format) > infinity(format);
}

fn is_infinite(a: u64, format: u32) -> bool {
    return magnitude(a, format) == infinity(format);
}

fn is_zero(a: u64, format: u32) -> bool {
    return magnitude(a, format) == 0lu;
}

fn with_sign(unsigned_bits: u64, negative: bool, format: u32) -> u64 {
    return unsigned_bits | select(0lu, sign_bit(format), negative);
}

// What an operation gives when its result is not a number. In f64 a NaN operand is passed on, quieted;
// the narrower formats have one NaN.
fn nan_result(a: u64, b: u64, c: u64, format: u32) -> u64 {
    var payload = 0xfff8000000000000lu;
    payload = select(payload, c, is_nan(c, F64));
    payload = select(payload, b, is_nan(b, F64));
    payload = select(payload, a, is_nan(a, F64));
    return select(sign_bit(format) - 1lu, payload | (1lu << 51u), format == F64);
}

// Puts the top bit of the significand, which must not be higher, at bit 61.
fn normalise(n: Number) -> Number {
    let shift = 61 - top_bit(n.significand);
    let exponent = select(n.exponent - shift, ZERO_EXPONENT, n.significand == 0lu);
    return Number(n.negative, exponent, n.significand << u32(shift));
}

// The normalised value of a finite number. Infinities and NaNs give a harmless large one.
fn unpack(a: u64, format: u32) -> Number {
    let width = fraction_bits(format);
    let field = i32(magnitude(a, format) >> width);
    let significand = (a & low_mask(width)) | (u64(field != 0) << width);
    return normalise(Number(is_negative(a, format), max(field, 1) - bias(format) - i32(width), significand));
}

fn rounds_away(negative: bool, mode: u32) -> bool {
    return (mode & 3u) == select(UP, DOWN, negative);
}

// Drops the low `count` bits (1 to 62) of a significand below 2^63, rounding what is left.
fn round_off(significand: u64, count: u32, negative: bool, mode: u32) -> u64 {
    let to_even = low_mask(count - 1u) + ((significand >> count) & 1lu);
    let directed = select(0lu, low_mask(count), rounds_away(negative, mode));
    return (significand + select(directed, to_even, (mode & 3u) == NEAREST)) >> count;
}

// Rounds a number whose significand is below 2^63 to the format. With FLUSH it is rounded as if the
// exponent had no lower bound and flushed if it is then still tiny, as NVIDIA's hardware does.
fn pack(n: Number, format: u32, mode: u32) -> u64 {
    let width = fraction_bits(format);
    let flush = (mode & FLUSH) != 0u;
    let top = top_bit(n.significand);
    let exact_field = n.exponent + top + bias(format);
    let field = clamp(exact_field, select(1, 0, flush), 2 * bias(format) + 1);
    let significand = shift_sticky(n.significand << u32(62 - top), u32(max(field - exact_field, 0)));

    // The hidden bit adds one to the exponent field, and a carry out of the fraction another.
    let smallest_normal = 1lu << width;
    let raised = (u64(u32(field)) << width) + round_off(significand, 62u - width, n.negative, mode);
    let vanishes = (n.significand == 0lu) | (flush & (raised < 2lu * smallest_normal));
    let saturates = ((mode & 3u) != NEAREST) & !rounds_away(n.negative, mode);
    let rounded = min(raised - smallest_normal, infinity(format) - u64(saturates));
    return with_sign(select(rounded, 0lu, vanishes), n.negative, format);
}
