// The arithmetic of f32, for all operands and in every rounding. It is far shorter than the routines for any format.
// Division and roots start from the device's estimates, and are right with any that keep Vulkan's bounds.

// With TOWARD_ZERO, makes an inexact result odd.
const STICKY = 8u;

fn significand_of(bits: i32) -> u32 {
    return (u32(bits) & FRACTION32) | HIDDEN32;
}

// Rounds `digits`, in [2^25, 2^26), whose lowest bit is sticky. `field` is the exponent field, which may be out of range.
fn pack_single(sign: u32, field: i32, digits: u32, mode: u32) -> u32 {
    let flush = (mode & FLUSH) != 0u;
    let kept_field = clamp(field, select(1, 0, flush), 255);
    let count = 2u + u32(clamp(kept_field - field, 0, 25));
    let mask = (1u << count) - 1u;
    let away = rounds_away(sign != 0u, mode);
    let is_nearest = (mode & 3u) == NEAREST;
    let increment = select(select(0u, mask, away), (mask >> 1u) + ((digits >> count) & 1u), is_nearest);

    // The hidden bit adds one to the exponent field, and a carry out of the fraction another.
    let raised = (u32(kept_field) << 23u) + ((digits + increment) >> count);
    let size = min(raised - HIDDEN32, INFINITY32 - u32(!is_nearest & !away));
    let odd = u32(((mode & STICKY) != 0u) & ((digits & mask) != 0u));
    return sign | select(size | odd, 0u, flush & (raised < 2u * HIDDEN32));
}

fn single_fma(a: u32, b: u32, c: u32, mode: u32) -> u32 {
    let x = unbounded_bits(a, false);
    let y = unbounded_bits(b, false);
    let z = unbounded_bits(c, false);
    let smaller_factor = min(a & ~SIGN32, b & ~SIGN32);
    let larger_factor = max(a & ~SIGN32, b & ~SIGN32);
    let c_size = c & ~SIGN32;
    let product_sign = (a ^ b) & SIGN32;
    let subtracts = product_sign != (c & SIGN32);

    // Each term has its unit at bit 59 and at least 13 zeros below, so a shift that loses bits leaves nothing to cancel.
    let product = (u64(select(significand_of(x), 0u, smaller_factor == 0u)) * u64(significand_of(y))) << 13u;
    let addend = u64(select(significand_of(z), 0u, c_size == 0u)) << 36u;
    let product_field = select((x >> 23u) + (y >> 23u) - 127, ZERO_EXPONENT, smaller_factor == 0u);
    let addend_field = select(z >> 23u, ZERO_EXPONENT, c_size == 0u);
    let addend_leads = addend_field > product_field;
    let lesser = i64(shift_sticky(select(addend, product, addend_leads), u32(abs(product_field - addend_field))));
    let total = i64(select(product, addend, addend_leads)) + select(lesser, -lesser, subtracts);

    let size = u64(select(total, -total, total < 0li));
    let top = top_bit(size);
    let normalised = size << u32(62 - top);
    let digits = u32(normalised >> 37u) | u32((normalised & low_mask(37u)) != 0lu);
    let sign = (select(product_sign, c, addend_leads) ^ u32(u64(total) >> 32u)) & SIGN32;
    var result = pack_single(sign, max(product_field, addend_field) + top - 59, digits, mode);

    let zero_sign = select(product_sign, select(0u, SIGN32, (mode & 3u) == DOWN), subtracts);
    result = select(result, zero_sign, total == 0li);
    result = select(result, c, c_size == INFINITY32);
    let is_unbounded = larger_factor == INFINITY32;
    result = select(result, product_sign | INFINITY32, is_unbounded);
    let is_invalid = is_unbounded & ((smaller_factor == 0u) | (subtracts & (c_size == INFINITY32)));
    return select(result, NAN32, is_invalid | (max(larger_factor, c_size) > INFINITY32));
}

// Twice an integer that is less than 1 from the true value, with a sticky bit for the rest.
fn with_sticky(nearby: u32, remainder: u32) -> u32 {
    return 2u * nearby + u32(clamp(i32(remainder), -1, 1));
}

fn single_divide(a: u32, b: u32, mode: u32) -> u32 {
    let x = unbounded_bits(a, false);
    let y = unbounded_bits(b, false);
    let divisor = significand_of(y);
    let significand = significand_of(x);
    let shift = u32(significand < divisor);
    let dividend = significand << shift;

    // The quotient times 2^24. The first guess is within 16, so its remainder can be computed modulo 2^32.
    let reciprocal = 1.0 / f32(i32(divisor));
    let guess = u32(i32(f32(i32(dividend)) * reciprocal * 16777216.0));
    let nearby = guess + u32(i32(round(f32(i32((dividend << 24u) - guess * divisor)) * reciprocal)));
    let digits = with_sticky(nearby, (dividend << 24u) - nearby * divisor);

    let sign = (a ^ b) & SIGN32;
    let finite = pack_single(sign, (x >> 23u) - (y >> 23u) + 127 - i32(shift), digits, mode);
    let a_size = a & ~SIGN32;
    let b_size = b & ~SIGN32;
    let vanishes = (a_size == 0u) | (b_size >= INFINITY32);
    let is_unbounded = (b_size == 0u) | (a_size >= INFINITY32);
    let result = select(select(finite, sign, vanishes), sign | INFINITY32, is_unbounded);
    return select(result, NAN32, (vanishes & is_unbounded) | (max(a_size, b_size) > INFINITY32));
}

fn single_sqrt(a: u32, mode: u32) -> u32 {
    let x = unbounded_bits(a, false) - i32(ONE32);
    let radicand = significand_of(x) << ((u32(x) >> 23u) & 1u);

    // The root of the radicand times 2^25. The first guess is within 12, so its remainder can be computed modulo 2^32.
    let scaled = f32(i32(radicand)) * 33554432.0;
    let inverse = inverseSqrt(scaled);
    let guess = u32(i32(scaled * inverse));
    let nearby = guess + u32(i32(round(f32(i32((radicand << 25u) - guess * guess)) * inverse * 0.5)));
    let digits = with_sticky(nearby, (radicand << 25u) - nearby * nearby);

    // No root is subnormal, or a tie.
    let increment = select(select(0u, 3u, (mode & 3u) == UP), 2u, (mode & 3u) == NEAREST);
    let finite = (u32((x >> 24u) + 126) << 23u) + ((digits + increment) >> 2u);
    return with_special_values(finite, a, false, a, INFINITY32);
}
