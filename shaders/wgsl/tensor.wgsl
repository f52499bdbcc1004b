// The ends of a tensor core's sum, whose terms the translator aligns and adds.

// Rounds total * 2^unit. A zero is positive, and a result that is too large is infinite in either rounding.
fn tensor_round(total: u64, unit: u32, format: u32, mode: u32) -> u32 {
    let negative = i64(total) < 0li;
    let size = select(total, 0lu - total, negative);
    let overflows = (size != 0lu) & (top_bit(size) + i32(unit) > bias(format));
    let rounded = select(pack(Number(false, i32(unit), size), format, mode), infinity(format), overflows);
    return u32(with_sign(rounded, negative & (rounded != 0lu), format));
}

// What a product is: 0 finite, 1 positive infinity, 2 negative infinity, 3 not a number. The class of a sum is
// the union of its terms'. Each factor has its sign at the top of the word, and comes with its infinity.
fn tensor_class(a: u32, a_infinity: u32, b: u32, b_infinity: u32) -> u32 {
    let x = a & ~SIGN32;
    let y = b & ~SIGN32;
    let invalid = (x > a_infinity) | (y > b_infinity) | (min(x, y) == 0u);
    return select(0u, select(1u + ((a ^ b) >> 31u), 3u, invalid), (x >= a_infinity) | (y >= b_infinity));
}
