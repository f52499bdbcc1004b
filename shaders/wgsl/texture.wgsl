// The arithmetic of texture sampling, as the CUDA programming guide describes it. The translator does
// the loads. Modes and elements are numbered as in its `texture` module.

const WRAP = 0u;
const MIRROR = 2u;
const BORDER = 3u;

const OUTSIDE = 0xffffffffu;

// In place of an element: a byte in sRGB.
const SRGB = 16u;

// Where a coordinate falls along an axis: the index of the texel, which may be outside the texture, in
// the low word, and the weight of the next texel, in 256ths, in the high word.
fn texel_position(coordinate: u32, size: u32, normalized: bool, linear: bool, mode: u32) -> u64 {
    // A subnormal or NaN coordinate counts as zero, and an infinite one as large.
    let magnitude = coordinate & ~SIGN32;
    let usable = (magnitude >= 0x800000u) & (magnitude <= INFINITY32);
    var x = bitcast<f32>(select(0u, (coordinate & SIGN32) | min(magnitude, 0x4e000000u), usable));
    if normalized {
        let repeats = (mode == WRAP) | (mode == MIRROR);
        x = select(clamp(x, -2.0, 2.0), x - 2.0 * trunc(x * 0.5), repeats) * f32(size);
    }
    x -= select(0.0, 0.5, linear);
    let whole = floor(x);
    return u64(u32(i32(whole))) | (u64(u32(round((x - whole) * 256.0))) << 32u);
}

// The texel that an index stands for under an address mode, or OUTSIDE for the border.
fn texel_index(position: u32, size: u32, mode: u32) -> u32 {
    // A repeating position is within two sizes of the texture, and nine texels more.
    let turn = (position + 16u * size) % (2u * size);
    var index = u32(clamp(i32(position), 0, i32(size) - 1));
    index = select(index, min(turn, turn - size), mode == WRAP);
    index = select(index, min(turn, 2u * size - 1u - turn), mode == MIRROR);
    return select(index, OUTSIDE, (mode == BORDER) & (position >= size));
}

// The f32 nearest to `count / (2^bits - 1)`, for 7 to 16 bits. In binary, that quotient is `count` over and over.
fn unit_fraction(count: u32, bits: u32) -> u32 {
    let zeros = bits - 1u - firstLeadingBit(count | 1u);
    let once = count << (32u - bits + zeros);
    let twice = once | (once >> bits);
    let digits = twice | ((twice >> bits) >> bits);
    // The digits never end, so there is no tie. The leading one adds 1 to the exponent.
    let significand = ((digits >> 7u) + 1u) >> 1u;
    return select(((125u - zeros) << 23u) + significand, 0u, count == 0u);
}

// One step of Newton's method toward x^(-1/5).
fn refine_inverse_fifth_root(x: f32, root: f32) -> f32 {
    let square = root * root;
    let error = 1.0 - (x * root) * (square * square);
    return root + (0.2 * root) * error;
}

// The linear intensity of a byte in sRGB. A device's `pow` would not give the same bits everywhere.
fn srgb_to_linear(byte: u32) -> u32 {
    // (byte / 255 + 0.055) / 1.055
    let x = (f32(byte) + 14.025) * 0.003717127;
    // Scaling a float's bits scales its logarithm, roughly.
    var root = bitcast<f32>(0x4c2c0000u - bitcast<u32>(x) / 5u);
    root = refine_inverse_fifth_root(x, root);
    root = refine_inverse_fifth_root(x, root);
    root = refine_inverse_fifth_root(x, root);
    // x^2.4 is the cube of x^0.8.
    let base = x * root;
    let curve = bitcast<u32>((base * base) * base);
    // byte / 255 / 12.92
    let line = bitcast<u32>(f32(byte) * 0.000303527);
    return select(select(curve, line, byte <= 10u), ONE32, byte == 255u);
}

// The value of the channel at the bottom of `word`. An `element` is SRGB, or the base-two logarithm of its
// size in bytes, plus 4 if it is a signed integer or 8 if it is a float.
fn texel_value(word: u32, element: u32, normalize: bool) -> u32 {
    let spare = 32u - (8u << (element & 3u));
    let is_signed = (element & 4u) != 0u;
    let value = select((word << spare) >> spare, u32(i32(word << spare) >> spare), is_signed);
    if element == 9u {
        return u32(float_convert(u64(value), 0x50au, F32, NEAREST));
    }
    if element == SRGB {
        return srgb_to_linear(value);
    }
    if normalize & (element < 8u) & (spare != 0u) {
        let bits = 32u - spare - u32(is_signed);
        // The least signed integer reads as -1, as the next does.
        let count = min(u32(abs(i32(value))), (1u << bits) - 1u);
        return (value & SIGN32) | unit_fraction(count, bits);
    }
    return value;
}

// The reverse, for a formatted store: the nearest that the channel can hold. A NaN is a normalised zero.
fn texel_bits(value: u32, element: u32, normalize: bool) -> u32 {
    let spare = 32u - (8u << (element & 3u));
    let is_signed = (element & 4u) != 0u;
    let most = 0xffffffffu >> (spare + u32(is_signed));
    if element == 9u {
        return u32(float_convert(u64(value), F32, 0x50au, NEAREST));
    }
    if normalize & (element < 8u) & (spare != 0u) {
        let number = bitcast<f32>(select(value, 0u, (value & ~SIGN32) > INFINITY32));
        return u32(i32(round(clamp(number, select(0.0, -1.0, is_signed), 1.0) * f32(most))));
    }
    return select(min(value, most), u32(clamp(i32(value), -1 - i32(most), i32(most))), is_signed);
}

// A texel without weight has no effect, even if it is not finite.
fn texel_blend(a: u32, b: u32, weight: u32) -> u32 {
    let share = f32(weight) * (1.0 / 256.0);
    let sum = bitcast<u32>((1.0 - share) * bitcast<f32>(a) + share * bitcast<f32>(b));
    // Two negative zeros keep their sign, although SPIRV-Cross drops that of a product.
    let blend = sum | select(0u, SIGN32, (a == SIGN32) & (b == SIGN32));
    return select(select(blend, a, weight == 0u), b, weight == 256u);
}
