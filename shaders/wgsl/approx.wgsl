// The `.approx` functions of f32 for fast arithmetic, within the bounds of the PTX manual. Vulkan's own
// bounds are wider, and it leaves special values open. Only additions and multiplications of normal numbers
// are asked of the device.

const SIGN32 = 0x80000000u;
const INFINITY32 = 0x7f800000u;
const NAN32 = 0x7fffffffu;

fn approx_exp2(a: u32) -> u32 {
    // Past 160 the result is zero or infinite.
    let x = bitcast<f32>((a & SIGN32) | min(a & ~SIGN32, 0x43200000u));
    let whole = round(x);
    let f = x - whole;
    // Chebyshev interpolation of (2^f - 1) / f on [-1/2, 1/2].
    let tail = fma(f, fma(f, fma(f, 0.00015453163, 0.0013390863), 0.009618083), 0.05550357);
    let power = bitcast<u32>(fma(f, fma(f, fma(f, tail, 0.2402265), 0.6931472), 1.0));

    // Half of the exponent is added to the bits. The product with the other half overflows or underflows as it should.
    let half = i32(whole) >> 1u;
    let result = bitcast<f32>(power + u32(half << 23u)) * bitcast<f32>((i32(whole) - half + 127) << 23u);
    return select(bitcast<u32>(result), NAN32, (a & ~SIGN32) > INFINITY32);
}

fn approx_log2(a: u32) -> u32 {
    // A subnormal's bits, read as an integer, are its value times 2^149.
    let tiny = a < 0x800000u;
    let normal = select(a, bitcast<u32>(f32(a)), tiny);
    // Splits off a power of two, leaving a factor between the square roots of 1/2 and 2.
    let power = (i32(normal) - 0x3f3504f3) >> 23u;
    let z = bitcast<f32>(normal - (u32(power) << 23u)) - 1.0;
    // Chebyshev interpolation of log2(1 + z) / z there.
    let tail = 0.28790325 + z * (-0.23916988 + z * (0.21607822 + z * (-0.20586188 + z * 0.12310968)));
    let fraction = z * (1.442695 + z * (-0.72134745 + z * (0.48091075 + z * (-0.36069328 + z * tail))));

    var result = bitcast<u32>(f32(power - select(0, 149, tiny)) + fraction);
    result = select(result, INFINITY32, a == INFINITY32);
    result = select(result, NAN32, a > INFINITY32);
    return select(result, SIGN32 | INFINITY32, (a & ~SIGN32) == 0u);
}

// The sine of a + quarter_turns * pi / 2.
fn approx_sine(a: u32, quarter_turns: u32) -> u32 {
    // Past 2^24 the manual promises nothing, and the count of quadrants must fit an integer.
    let x = bitcast<f32>((a & SIGN32) | min(a & ~SIGN32, 0x4b800000u));
    let quadrants = round(x * 0.63661975);
    // The first part of pi / 2 is short enough for its multiples to be exact (Cody and Waite).
    let r = clamp((x - quadrants * 1.5703125) - quadrants * 4.8382679e-4, -1.0, 1.0);
    let square = r * r;
    let sine = r + r * square * (-1.0 / 6.0 + square * (1.0 / 120.0 + square * (-1.0 / 5040.0 + square * (1.0 / 362880.0))));
    let cosine = 1.0 + square * (-0.5 + square * (1.0 / 24.0 + square * (-1.0 / 720.0 + square * (1.0 / 40320.0))));

    let quadrant = u32(i32(quadrants)) + quarter_turns;
    var result = bitcast<u32>(select(sine, cosine, (quadrant & 1u) != 0u)) ^ ((quadrant & 2u) << 30u);
    result = select(result, a & SIGN32, (quarter_turns == 0u) & ((a & INFINITY32) == 0u));
    return select(result, NAN32, (a & INFINITY32) == INFINITY32);
}

fn approx_tanh(a: u32) -> u32 {
    let size = a & ~SIGN32;
    // From 10 on the result rounds to 1; below 2^-6 it is the operand, well within the bound.
    let e = bitcast<f32>(approx_exp2(bitcast<u32>(bitcast<f32>(min(size, 0x41200000u)) * 2.88539)));
    let ratio = u32(float_divide(u64(bitcast<u32>(e - 1.0)), u64(bitcast<u32>(e + 1.0)), F32, NEAREST));
    return select(select(ratio | (a & SIGN32), a, size < 0x3c800000u), NAN32, size > INFINITY32);
}
