//! Mipmaps: which levels a read wants, and where they lie. PTX ISA, "Mipmaps".
//!
//! A level of detail is a signed number of 256ths of a level.

use ptxvk_shaders::Routine;

use super::image::{Image, flag, read};
use crate::ir::{Binary, Builder, Float, FloatOp, Type, Value};
use crate::ptx::Format;
use crate::texture::layout;

const FRACTION_BITS: u64 = 8;
const ONE_LEVEL: u64 = 1 << FRACTION_BITS;

/// The level of detail that `tex.level` names. It has the type of the coordinates.
pub fn explicit_level(b: &mut Builder, level: Value, is_integer: bool) -> Value {
    let level = if is_integer { float(b, FloatOp::FromInteger { signed: true }, &[level]) } else { level };
    let scale = b.word(Format::F32.power_of_two(FRACTION_BITS as i32));
    let scaled = float(b, FloatOp::Multiply, &[level, scale]);
    float(b, FloatOp::ToInteger { signed: true, bits: 16 }, &[scaled])
}

/// That of `tex.grad`: the base-two logarithm of the longer gradient's length in texels.
pub fn level_of_gradients(
    b: &mut Builder,
    image: &Image,
    gradients: &[Vec<Value>],
    is_normalized: Value,
) -> Value {
    let infinity = u64::from(f32::INFINITY.to_bits());
    let one = b.word(1);
    let mut longest_squared = b.word(0);
    for gradient in gradients {
        let mut squared = b.word(0);
        for (&component, &side) in gradient.iter().zip(&image.sizes) {
            let scale = b.select(is_normalized, side, one);
            let scale = float(b, FloatOp::FromInteger { signed: false }, &[scale]);
            let texels = float(b, FloatOp::Multiply, &[component, scale]);
            let square = float(b, FloatOp::Multiply, &[texels, texels]);
            squared = float(b, FloatOp::Add, &[squared, square]);
        }
        // A NaN counts as infinite, and the bits of the rest are ordered as their values are.
        let squared = b.umin(squared, infinity);
        longest_squared = b.binary(Binary::Maximum { signed: false }, longest_squared, squared);
    }
    logarithm_of_root(b, longest_squared)
}

/// Half the base-two logarithm of a positive f32, in 256ths and rounded down.
///
/// Squaring a significand doubles its logarithm, and so shows the next bit of that.
fn logarithm_of_root(b: &mut Builder, bits: Value) -> Value {
    /// The fraction bits that are kept of the significand, so that its square fits a word.
    const POINT: u64 = 15;
    let exponent = b.shr(bits, 23);
    let mut logarithm = b.sub(exponent, 127);
    let fraction = b.field(bits, 23 - POINT, POINT as u32, false);
    let mut significand = b.or(fraction, 1 << POINT);
    // One bit fewer than a level has makes it the half.
    for _ in 1..FRACTION_BITS {
        let square = b.mul(significand, significand);
        let reached_two = b.shr(square, 2 * POINT + 1);
        let excess = b.add(reached_two, POINT);
        significand = b.shr(square, excess);
        let doubled = b.shl(logarithm, 1);
        logarithm = b.or(doubled, reached_two);
    }
    logarithm
}

/// Reads the level nearest to a level of detail, or blends the two around it. `filter` reads one level.
pub fn sample(
    b: &mut Builder,
    image: &Image,
    level_of_detail: Value,
    may_blend: bool,
    filter: impl FnOnce(&mut Builder, &Image) -> Vec<Value>,
) -> Vec<Value> {
    let level_of_detail = bias_and_clamp(b, image, level_of_detail);
    let blends = if may_blend { flag(b, image.format, layout::LINEAR_LEVELS_BIT) } else { b.boolean(false) };
    let rounded = b.add(level_of_detail, ONE_LEVEL / 2);
    let rounded = b.and(rounded, !(ONE_LEVEL - 1));
    let level_of_detail = b.select(blends, level_of_detail, rounded);
    let finer = b.shr(level_of_detail, FRACTION_BITS);
    let weight = b.and(level_of_detail, ONE_LEVEL - 1);
    let has_coarser = b.ne(weight, 0);

    // The two levels share one copy of the filter, since drivers inline every routine.
    let first = [vec![b.word(0); 4], vec![finer]].concat();
    let mut last = b.repeat(&first, |b, state| {
        let (earlier, level) = (&state[..4], state[4]);
        let is_finer = b.eq(level, finer);
        let share = b.select(is_finer, ONE_LEVEL, weight);
        let image = level_of(b, image, level);
        let colour = filter(b, &image);
        let blend = |(&from, to)| b.call(Routine::TexelBlend, Type::I32, &[from, to, share]);
        let mut next: Vec<_> = earlier.iter().zip(colour).map(blend).collect();
        next.push(b.add(level, 1));
        (b.and(is_finer, has_coarser), next)
    });
    last.truncate(4);
    last
}

/// Brings a level of detail into the range that the texture allows, which without mipmaps is 0.
fn bias_and_clamp(b: &mut Builder, image: &Image, level_of_detail: Value) -> Value {
    // A descriptor without mipmaps may end before their fields.
    let levels = b.field(image.format, layout::LEVELS_BIT, layout::LEVELS_BITS, false);
    let has_mipmaps = b.ne(levels, 0);
    let zero = b.word(0);
    b.unless(has_mipmaps, zero, |b| {
        let sampler = read(b, image.descriptor, layout::SAMPLER, 4);
        let bias = b.field(sampler, layout::LEVEL_BIAS_BIT, 16, true);
        let range = read(b, image.descriptor, layout::LEVEL_RANGE, 4);
        let lowest = b.field(range, 0, 16, false);
        let highest = b.field(range, 16, 16, false);
        let biased = b.add(level_of_detail, bias);
        let raised = b.binary(Binary::Maximum { signed: true }, biased, lowest);
        b.umin(raised, highest)
    })
}

/// One level, which starts where those before it end.
fn level_of(b: &mut Builder, first: &Image, level: Value) -> Image {
    let is_later = b.ne(level, 0);
    let texels = b.unless(is_later, first.texels, |b| {
        let skip = |b: &mut Builder, earlier: Value, start: &[Value]| {
            let image = Image { texels: start[0], ..shape_of(b, first, earlier) };
            let zero = b.word(0);
            vec![image.address(b, [zero, zero, zero, image.sizes[3]])]
        };
        b.count_to(level, &[first.texels], skip)[0]
    });
    let image = shape_of(b, first, level);
    // Only a texture of one level can have padding between its rows.
    Image { texels, row_bytes: b.select(is_later, image.row_bytes, first.row_bytes), ..image }
}

/// A level's sizes, with the first level's address.
fn shape_of(b: &mut Builder, first: &Image, level: Value) -> Image {
    let [width, height, depth, layers] = first.sizes;
    let [width, height, depth] = [width, height, depth].map(|side| side_at(b, side, level));
    Image { sizes: [width, height, depth, layers], row_bytes: b.mul(width, first.texel_bytes), ..*first }
}

pub fn side_at(b: &mut Builder, side: Value, level: Value) -> Value {
    let halved = b.shr(side, level);
    b.binary(Binary::Maximum { signed: false }, halved, 1)
}

/// The nearest to a whole level that a texture has. Without mipmaps, `levels` is 0.
pub fn existing_level(b: &mut Builder, level: Value, levels: Value) -> Value {
    let last = b.sub(levels, 1);
    let lowered = b.binary(Binary::Minimum { signed: true }, level, last);
    b.binary(Binary::Maximum { signed: true }, lowered, 0)
}

fn float(b: &mut Builder, op: FloatOp, arguments: &[Value]) -> Value {
    b.float(Float::new(op, Format::F32), arguments)
}
