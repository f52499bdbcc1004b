// The instructions on u64 and i64 that the other routines use, on a low and a high word. For a device without 64-bit
// integers, the linker puts these in their place. It may inline them, so none may have a branch or a variable.

fn pair_add(a: vec2u, b: vec2u) -> vec2u {
    let low = a.x + b.x;
    return vec2u(low, a.y + b.y + u32(low < a.x));
}

fn pair_subtract(a: vec2u, b: vec2u) -> vec2u {
    return vec2u(a.x - b.x, a.y - b.y - u32(a.x < b.x));
}

fn pair_negate(a: vec2u) -> vec2u {
    return vec2u(0u - a.x, 0u - a.y - u32(a.x != 0u));
}

fn pair_multiply(a: vec2u, b: vec2u) -> vec2u {
    let half = 0xffffu;
    let first = (a.x >> 16u) * (b.x & half) + (((a.x & half) * (b.x & half)) >> 16u);
    let second = (a.x & half) * (b.x >> 16u) + (first & half);
    let carry = (a.x >> 16u) * (b.x >> 16u) + (first >> 16u) + (second >> 16u);
    return vec2u(a.x * b.x, carry + a.x * b.y + a.y * b.x);
}

fn pair_select(condition: bool, a: vec2u, b: vec2u) -> vec2u {
    return vec2u(select(b.x, a.x, condition), select(b.y, a.y, condition));
}

// Bits pass from word to word in two steps, since a shift by 32 is undefined.
fn pair_shift_left(a: vec2u, amount: u32) -> vec2u {
    let count = amount & 31u;
    let low = a.x << count;
    let high = (a.y << count) | ((a.x >> 1u) >> (count ^ 31u));
    return pair_select((amount & 32u) != 0u, vec2u(0u, low), vec2u(low, high));
}

fn pair_shift_right(a: vec2u, amount: u32) -> vec2u {
    let count = amount & 31u;
    let high = a.y >> count;
    let low = (a.x >> count) | ((a.y << 1u) << (count ^ 31u));
    return pair_select((amount & 32u) != 0u, vec2u(high, 0u), vec2u(low, high));
}

fn pair_shift_right_signed(a: vec2u, amount: u32) -> vec2u {
    let sign = vec2u(u32(i32(a.y) >> 31u));
    return pair_shift_right(a ^ sign, amount) ^ sign;
}

fn pair_equal(a: vec2u, b: vec2u) -> bool {
    return (a.x == b.x) & (a.y == b.y);
}

fn pair_not_equal(a: vec2u, b: vec2u) -> bool {
    return (a.x != b.x) | (a.y != b.y);
}

fn pair_less(a: vec2u, b: vec2u) -> bool {
    return select(a.y < b.y, a.x < b.x, a.y == b.y);
}

fn pair_less_signed(a: vec2u, b: vec2u) -> bool {
    return select(i32(a.y) < i32(b.y), a.x < b.x, a.y == b.y);
}

fn pair_greater(a: vec2u, b: vec2u) -> bool {
    return pair_less(b, a);
}

fn pair_at_most(a: vec2u, b: vec2u) -> bool {
    return !pair_less(b, a);
}

fn pair_at_least(a: vec2u, b: vec2u) -> bool {
    return !pair_less(a, b);
}

fn pair_minimum(a: vec2u, b: vec2u) -> vec2u {
    return pair_select(pair_less(a, b), a, b);
}

fn pair_from_unsigned(a: u32) -> vec2u {
    return vec2u(a, 0u);
}

fn pair_from_signed(a: i32) -> vec2u {
    return vec2u(u32(a), u32(a >> 31u));
}

fn pair_to_unsigned(a: vec2u) -> u32 {
    return a.x;
}

fn pair_to_signed(a: vec2u) -> i32 {
    return i32(a.x);
}
