// Integers wider than the device's own: bit scans of 64 bits, and 128-bit arithmetic.

struct Wide {
    high: u64,
    low: u64,
}

fn low_mask(count: u32) -> u64 {
    return (1lu << count) - 1lu;
}

// The position of the highest set bit, or -1.
fn top_bit(a: u64) -> i32 {
    let high = u32(a >> 32u);
    return i32(firstLeadingBit(select(u32(a), high, high != 0u))) + select(0, 32, high != 0u);
}

// Shifts right by any amount. The lowest bit of the result is set if a set bit was lost, which is all
// that a later rounding needs to know of them.
fn shift_sticky(a: u64, amount: u32) -> u64 {
    let count = min(amount, 63u);
    return (a >> count) | u64((a & low_mask(count)) != 0lu);
}

fn wide_product(a: u64, b: u64) -> Wide {
    let half = 0xfffffffflu;
    let lowest = (a & half) * (b & half);
    let first = (a >> 32u) * (b & half) + (lowest >> 32u);
    let second = (a & half) * (b >> 32u) + (first & half);
    return Wide((a >> 32u) * (b >> 32u) + (first >> 32u) + (second >> 32u), (second << 32u) | (lowest & half));
}

fn multiply_high(a: u64, b: u64) -> u64 {
    return wide_product(a, b).high;
}

fn wide_shift_sticky(a: Wide, amount: u32) -> Wide {
    let far = amount >= 64u;
    let high = select(a.high, 0lu, far);
    let low = select(a.low, a.high | u64(a.low != 0lu), far);
    let count = min(select(amount, amount - 64u, far), 63u);
    return Wide(high >> count, ((high << 1u) << (63u - count)) | shift_sticky(low, count));
}

fn wide_add(a: Wide, b: Wide) -> Wide {
    let low = a.low + b.low;
    return Wide(a.high + b.high + u64(low < a.low), low);
}

fn wide_negate_if(a: Wide, negate: bool) -> Wide {
    return Wide(select(a.high, ~a.high + u64(a.low == 0lu), negate), select(a.low, 0lu - a.low, negate));
}
