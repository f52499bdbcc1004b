// Conversions between float formats, and to and from integers.

fn float_convert(a: u64, source: u32, format: u32, mode: u32) -> u64 {
    let x = unpack(a, source);
    let unbounded = with_sign(infinity(format), x.negative, format);
    let result = select(pack(x, format, mode), unbounded, is_infinite(a, source));

    // Between f32 and f64 a NaN keeps its sign and the top of its payload.
    let payload = ((a << (64u - fraction_bits(source))) | (1lu << 63u)) >> (64u - fraction_bits(format));
    let keeps_payload = min(fraction_bits(source), fraction_bits(format)) >= 23u;
    return select(result, select(sign_bit(format) - 1lu, unbounded | payload, keeps_payload), is_nan(a, source));
}

fn float_from_integer(a: u64, is_signed: bool, format: u32, mode: u32) -> u64 {
    let negative = is_signed & (i64(a) < 0li);
    let size = select(a, 0lu - a, negative);
    let excess = u32(size >> 63u);
    return pack(Number(negative, i32(excess), shift_sticky(size, excess)), format, mode);
}

// The magnitude of a normalised number below 2^64, rounded to an integer.
fn whole_part(x: Number, mode: u32) -> u64 {
    let count = u32(max(-x.exponent, 1));
    let kept = min(count, 62u);
    let rounded = round_off(shift_sticky(x.significand, count - kept), kept, x.negative, mode);
    return select(rounded, x.significand << u32(clamp(x.exponent, 0, 2)), x.exponent >= 0);
}

// Saturates to `width` bits, and extends the result to 64. The caller deals with NaN.
fn float_to_integer(a: u64, is_signed: bool, width: u32, format: u32, mode: u32) -> u64 {
    let x = unpack(a, format);
    let most = ~0lu >> (64u - width + u32(is_signed));
    let limit = select(most, select(0lu, most + 1lu, is_signed), x.negative);
    let size = select(min(whole_part(x, mode), limit), limit, (x.exponent > 2) | is_infinite(a, format));
    return select(size, 0lu - size, x.negative);
}

fn float_round_to_integral(a: u64, format: u32, mode: u32) -> u64 {
    let x = unpack(a, format);
    let rounded = pack(Number(x.negative, 0, whole_part(x, mode) & low_mask(63u)), format, NEAREST);
    let result = select(rounded, a, (x.exponent >= 0) | is_infinite(a, format));
    return select(result, nan_result(a, a, a, format), is_nan(a, format));
}
