// The `.approx` functions of f32 for fast arithmetic, within the bounds of the PTX manual. Vulkan's own
// bounds are wider, and it leaves special values open. Only arithmetic on normal numbers is asked of the
// device.

const SIGN32 = 0x80000000u;
const INFINITY32 = 0x7f800000u;
const NAN32 = 0x7fffffffu;
const MINUS_126 = 0xc2fc0000u;

// A result that would be subnormal is zero, as a GPU's own is.
fn approx_exp2(a: u32) -> u32 {
    // 2^128 comes out as infinity.
    let x = bitcast<f32>(min(i32(a), 0x43000000));
    // The last place of this sum is 1, so its low bits are the nearest whole number.
    let shifted = x + 12582912.0;
    let f = x - (shifted - 12582912.0);
    // Chebyshev interpolation of (2^f - 1) / f on [-1/2, 1/2].
    let tail = fma(f, fma(f, fma(f, 0.00015453163, 0.0013390863), 0.009618083), 0.05550357);
    let power = bitcast<u32>(fma(f, fma(f, fma(f, tail, 0.2402265), 0.6931472), 1.0));
    let result = select(power + (bitcast<u32>(shifted) << 23u), 0u, a > MINUS_126);
    return select(result, NAN32, (a & ~SIGN32) > INFINITY32);
}

fn approx_log2(a: u32) -> u32 {
    // A subnormal's bits, read as an integer, are its value times 2^149.
    let tiny = a < 0x800000u;
    let normal = select(a, bitcast<u32>(f32(a)), tiny);
    // Splits off a power of two, leaving a factor between the square roots of 1/2 and 2.
    let power = (i32(normal) - 0x3f3504f3) >> 23u;
    let z = bitcast<f32>(normal - (u32(power) << 23u)) - 1.0;
    // Chebyshev interpolation of log2(1 + z) / z there.
    let last = fma(z, fma(z, fma(z, 0.12310968, -0.20586188), 0.21607822), -0.23916988);
    let tail = fma(z, fma(z, fma(z, last, 0.28790325), -0.36069328), 0.48091075);
    let slope = fma(z, fma(z, tail, -0.72134745), 1.442695);

    var result = bitcast<u32>(fma(z, slope, f32(power - select(0, 149, tiny))));
    result = select(result, INFINITY32, a == INFINITY32);
    result = select(result, NAN32, a > INFINITY32);
    return select(result, SIGN32 | INFINITY32, (a & ~SIGN32) == 0u);
}

// An angle's magnitude in turns, less the nearest whole number.
fn part_of_turn(a: u32) -> f32 {
    let turns = bitcast<f32>(a & ~SIGN32) * 0.15915494;
    return turns - round(turns);
}

// The sine of at most a quarter of a turn, either way.
fn sine_of_turns(t: f32) -> u32 {
    let square = t * t;
    // An odd minimax polynomial, adjusted to reach 1.
    let tail = fma(square, fma(square, 39.536705, -76.54978), 81.601006);
    return bitcast<u32>(clamp(t * fma(square, fma(square, tail, -41.341652), 6.283185), -1.0, 1.0));
}

// The sine if `quarter_turns` is 0, and the cosine if it is 1.
fn approx_sine(a: u32, quarter_turns: u32) -> u32 {
    let t = part_of_turn(a);
    let is_sine = quarter_turns == 0u;
    let folded = select(0.25 - abs(t), min(abs(t), 0.5 - abs(t)), is_sine);
    let sign = select(0u, (a ^ bitcast<u32>(t)) & SIGN32, is_sine);
    return select(sine_of_turns(folded) ^ sign, NAN32, (a & INFINITY32) == INFINITY32);
}

// The manual's bound of 2^-11 is wide enough for Vulkan's `Exp2` and division.
fn approx_tanh(a: u32) -> u32 {
    let size = a & ~SIGN32;
    // From 10 on the result rounds to 1; below 2^-6 it is the operand.
    let power = exp2(bitcast<f32>(min(size, 0x41200000u)) * 2.88539);
    let ratio = bitcast<u32>(1.0 - 2.0 / (power + 1.0)) | (a & SIGN32);
    return select(ratio, a, size - 0x3c800000u > INFINITY32 - 0x3c800000u);
}
