// The `.approx` functions of f32 with the bits of NVIDIA's special function unit, on integers.
//
// A routine cannot read memory, so each function is two: the first reduces the operand to a position, the
// caller loads the row `position >> 17` of the table, and the second interpolates and builds the result.
// `src/tables/mod.rs` gives the formula and the layout of a row. `flush` and `table_bias` are constants at
// every call, so the driver specialises the code when it inlines it.

const FRACTION32 = 0x7fffffu;
const HIDDEN32 = 0x800000u;
const ONE32 = 0x3f800000u;

// The value is high * 2^-27 + low * 2^-40, and low has 13 bits.
struct Interpolated {
    high: u32,
    low: u32,
}

// The low bits of `bits`, one in each byte.
fn spread(bits: u32) -> u32 {
    return (bits * 0x204081u) & 0x01010101u;
}

// k^2 / 2^19 without the partial products below 2^19. All products among the top eight bits count, but for
// the square of the lowest; none among the other nine does.
fn inexact_square(k: u32) -> u32 {
    let top = k >> 9u;
    // Bit i of k, from 8 down to 2, adds k >> (18 - i). With those in the bytes of one factor and the bits in the bytes
    // of the other, the top byte of a product is their sum. No byte carries.
    let shifted = (k >> 10u) * 0x204081u;
    let upper = (shifted & 0x0f1f3f7fu) * spread((k >> 5u) & 15u);
    let lower = ((shifted >> 4u) & 0x010307u) * spread((k >> 1u) & 14u);
    return ((top * top) >> 1u) + ((upper + lower) >> 24u);
}

fn interpolate(position: u32, row: u64, table_bias: u32) -> Interpolated {
    let k = position & 0x1ffffu;
    let constant = u32(row) & 0x1fffffffu;
    let quadratic = i32(u32(row >> 13u)) >> 16u;
    let linear = i32(u32(row >> 32u)) >> 13u;
    // The linear term is split so that no sum needs more than 32 bits.
    let low = linear * i32(k & 0x1fffu) + quadratic * i32(inexact_square(k)) + i32(table_bias);
    return Interpolated(constant + u32(linear * i32(k >> 13u) + (low >> 13u)), u32(low & 0x1fff));
}

fn interpolate_wide(position: u32, row: u64, table_bias: u32) -> u64 {
    let value = interpolate(position, row, table_bias);
    return (u64(value.high) << 13u) | u64(value.low);
}

// The bits of value * 2^-point, truncated. That must be normal or zero, and the value below 2^48.
fn truncate_fixed(value: u64, point: u32) -> u32 {
    let upper = u32(value >> 24u);
    let is_large = upper != 0u;
    // Converting a number below 2^24 is exact, and finds its top bit faster than a scan does on a CPU.
    let leading = bitcast<u32>(f32(i32(select(u32(value), upper, is_large))));
    let rest = select(0u, (24u << 23u) + ((u32(value) & 0xffffffu) >> (((leading >> 23u) - 126u) & 31u)), is_large);
    return select(leading + rest - (point << 23u), 0u, leading == 0u);
}

// Drops 1 to 31 low bits, rounding to nearest even.
fn shift_to_nearest(a: u32, count: u32) -> u32 {
    return (a + (1u << (count - 1u)) - 1u + ((a >> count) & 1u)) >> count;
}

fn counts_as_zero(a: u32, flush: bool) -> bool {
    return (a & select(~SIGN32, INFINITY32, flush)) == 0u;
}

// The magnitude's bits with an exponent field that goes on below 1, so that a subnormal needs no scaling.
fn unbounded_bits(a: u32, flush: bool) -> i32 {
    let size = i32(a & ~SIGN32);
    // A subnormal's bits, read as an integer, are its value times 2^149.
    return select(size, bitcast<i32>(f32(size)) - (149i << 23u), !flush & (size < i32(HIDDEN32)));
}

// a * 2^power. A result that would be subnormal is zero.
fn sfu_scale(a: u32, power: u32) -> u32 {
    let bits = unbounded_bits(a, false);
    let field = (bits >> 23u) + i32(power);
    let scaled = min(u32(bits) + (power << 23u), INFINITY32);
    let size = select(scaled, 0u, (field < 1) | counts_as_zero(a, false));
    return select((a & SIGN32) | size, a, (a & INFINITY32) == INFINITY32);
}

fn sfu_reciprocal_position(a: u32, flush: bool) -> u32 {
    return (u32(unbounded_bits(a, flush)) & FRACTION32) << 1u;
}

fn sfu_reciprocal(a: u32, flush: bool, position: u32, row: u64, table_bias: u32) -> u32 {
    // In [2^23, 2^24]: the top bit of 2^24 carries into the exponent field.
    let significand = interpolate(position, row, table_bias).high >> 3u;
    let field = 253 - (unbounded_bits(a, flush) >> 23u);
    let normal = i32(u32(min(field, 255) - 1) << 23u) + i32(significand);
    let subnormal = select(shift_to_nearest(significand, select(1u, 2u, field < 0)), 0u, flush);

    var size = select(min(u32(normal), INFINITY32), subnormal, (field < 1) & (normal < i32(HIDDEN32)));
    size = select(size, INFINITY32, counts_as_zero(a, flush));
    size = select(size, 0u, (a & ~SIGN32) == INFINITY32);
    return select((a & SIGN32) | size, NAN32, (a & ~SIGN32) > INFINITY32);
}

// An odd exponent picks the second half of the table.
fn sfu_root_position(a: u32, flush: bool) -> u32 {
    return (u32(unbounded_bits(a, flush)) - ONE32) & 0xffffffu;
}

// Half of the exponent, rounded down, in the place of the exponent field.
fn halved_exponent(a: u32, flush: bool) -> u32 {
    return u32((unbounded_bits(a, flush) - i32(ONE32)) >> 24u) << 23u;
}

// For the functions that are defined on positive numbers.
fn with_special_values(usual: u32, a: u32, flush: bool, of_zero: u32, of_infinity: u32) -> u32 {
    let result = select(select(usual, of_infinity, a == INFINITY32), NAN32, a > INFINITY32);
    return select(result, of_zero, counts_as_zero(a, flush));
}

fn sfu_sqrt(a: u32, flush: bool, position: u32, row: u64, table_bias: u32) -> u32 {
    let significand = interpolate(position, row, table_bias).high >> 4u;
    let result = (126u << 23u) + significand + halved_exponent(a, flush);
    return with_special_values(result, a, flush, a & SIGN32, INFINITY32);
}

fn sfu_reciprocal_sqrt(a: u32, flush: bool, position: u32, row: u64, table_bias: u32) -> u32 {
    // Powers of 4 bypass the table.
    let significand = select(interpolate(position, row, table_bias).high >> 3u, 1u << 24u, position == 0u);
    let result = (125u << 23u) + significand - halved_exponent(a, flush);
    return with_special_values(result, a, flush, (a & SIGN32) | INFINITY32, 0u);
}

// The operand with 23 fraction bits. A negative one is complemented, unless it is whole.
fn exp2_fixed(a: u32) -> i32 {
    // From 255 on the result is zero or infinite.
    let size = min(a & ~SIGN32, 0x437f0000u);
    // Adding to the exponent scales it. Zero and the subnormals stay far below 1.
    let fixed = i32(bitcast<f32>(size + (23u << 23u)));
    return select(fixed, ~fixed + i32((u32(fixed) & FRACTION32) == 0u), a >= SIGN32);
}

fn sfu_exp2_position(a: u32) -> u32 {
    return u32(exp2_fixed(a)) & FRACTION32;
}

// Flushes its result.
fn sfu_exp2(a: u32, position: u32, row: u64, table_bias: u32) -> u32 {
    let fraction = (interpolate(position, row, table_bias).high >> 4u) & FRACTION32;
    let field = (exp2_fixed(a) >> 23u) + 127;
    let result = select(min((u32(field) << 23u) | fraction, INFINITY32), 0u, field < 1);
    return select(result, NAN32, (a & ~SIGN32) > INFINITY32);
}

fn sfu_log2_position(a: u32, flush: bool) -> u32 {
    return u32(unbounded_bits(a, flush)) & FRACTION32;
}

fn sfu_log2(a: u32, flush: bool, position: u32, row: u64, table_bias: u32) -> u32 {
    // A subnormal is scaled by 2^24, and 24 is subtracted afterwards.
    let is_scaled = !flush & (a < HIDDEN32);
    let exponent = (unbounded_bits(a, flush) >> 23u) - select(127, 103, is_scaled);
    let is_negative = exponent < 0;
    // A negative sum is complemented.
    let value = interpolate_wide(position, row, table_bias) >> 4u;
    let fraction = select(value, value ^ low_mask(36u), is_negative);
    let size = truncate_fixed((u64(u32(select(exponent, ~exponent, is_negative))) << 36u) + fraction, 36u);

    // That size is then in [64, 128), where 1 is 2^17 last places. Past 128 the sum has to be rounded.
    let sum = size + (24u << 17u);
    let rounded = select(sum, 0x43000000u + shift_to_nearest(sum - 0x43000000u, 1u), sum > 0x43000000u);
    let result = select(select(size, rounded, is_scaled) | select(0u, SIGN32, is_negative), 0u, a == ONE32);
    return with_special_values(result, a, flush, SIGN32 | INFINITY32, INFINITY32);
}

// The magnitude in turns, with 25 fraction bits, plus some quadrants. Whole turns are garbage.
fn sine_angle(a: u32, quarter_turns: u32) -> u32 {
    // The significand of 1 / 2 pi in f32, whose exponent is -3. The product is rounded toward zero.
    let product = u32((u64((a & FRACTION32) | HIDDEN32) * 0xa2f983lu) >> 23u);
    let turns = product & ~(product >> 24u);
    let shift = i32((a & INFINITY32) >> 23u) - 128;
    let angle = (turns << u32(clamp(shift, 0, 31))) >> u32(clamp(-shift, 0, 31));
    return angle + (quarter_turns << 23u);
}

// Odd quadrants run backwards through the table.
fn sfu_sine_position(a: u32, quarter_turns: u32) -> u32 {
    let angle = sine_angle(a, quarter_turns);
    return select(angle, ~angle, (angle & HIDDEN32) != 0u) & FRACTION32;
}

// The sine if `quarter_turns` is 0, and the cosine if it is 1.
fn sfu_sine(a: u32, quarter_turns: u32, position: u32, row: u64, table_bias: u32) -> u32 {
    let sign = ((sine_angle(a, quarter_turns) << 7u) ^ select(0u, a, quarter_turns == 0u)) & SIGN32;
    let size = truncate_fixed(interpolate_wide(position, row, table_bias), 40u);
    return select(sign | size, NAN32, (a & INFINITY32) == INFINITY32);
}
