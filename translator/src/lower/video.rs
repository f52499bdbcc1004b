//! The video instructions. A scalar one works in 64 bits, since its intermediate result has 34.

use super::bits::{blend, bounded};
use super::integer::{clamp_to, overflow_signs};
use crate::ir::{Binary, Builder, Type, Value, low_bits};
use crate::ptx::{Instruction, Secondary, Video, VideoOp};

const MINIMUM: Binary = Binary::Minimum { signed: true };
const MAXIMUM: Binary = Binary::Maximum { signed: true };

pub fn lower(b: &mut Builder, video: &Video, instruction: &Instruction, sources: &[Value]) -> Value {
    let ty = if video.lanes == 1 { Type::I64 } else { Type::I32 };
    let (signs, signed) = (
        [0, 1].map(|index| instruction.sources[index].ty.is_signed()),
        instruction.results[0].ty.is_signed(),
    );
    let is_uniform = signs == [signed; 2] || !video.saturate;
    match video.op {
        VideoOp::Add if is_uniform && is_plain(video) => {
            return at_once(b, video, Binary::Add, signed, sources);
        }
        VideoOp::Subtract if is_uniform && is_plain(video) => {
            return at_once(b, video, Binary::Subtract, signed, sources);
        }
        _ => {}
    }
    let third = sources.get(2).copied().unwrap_or_else(|| b.word(0));
    let mut result = b.resize(third, ty, signed);
    for (parts, place) in video.operands.iter().zip(video.results) {
        let Some(place) = place else { continue };
        let [x, y] = [0, 1].map(|index| {
            let part = parts[index];
            let field = b.field(
                sources[usize::from(part.position / 32)],
                u64::from(part.position % 32),
                part.bits.into(),
                signs[index],
            );
            b.resize(field, ty, signs[index])
        });
        let (value, signed) = operate(b, video, signs, signed, [x, y, third]);
        let value = if video.saturate { clamp_to(b, value, place.bits.into(), signed) } else { value };
        result = match video.secondary {
            Some(Secondary::Add) => b.add(result, value),
            Some(Secondary::Minimum) => b.binary(MINIMUM, result, value),
            Some(Secondary::Maximum) => b.binary(MAXIMUM, result, value),
            None => {
                let (mask, position) = (low_bits(place.bits.into()), u64::from(place.position));
                let (kept, field) = (b.and(result, !(mask << position)), b.and(value, mask));
                let placed = b.shl(field, position);
                b.or(kept, placed)
            }
        };
    }
    b.low_word(result)
}

/// Whether there are several lanes, and each takes its operands from its own place and leaves its result there.
fn is_plain(video: &Video) -> bool {
    let is_in_place = |lane: u8| {
        let ([x, y], own) = (video.operands[usize::from(lane)], lane * (32 / video.lanes));
        x.position == own && y.position == 32 + own && video.results[usize::from(lane)].is_some()
    };
    video.lanes > 1 && video.secondary.is_none() && (0..video.lanes).all(is_in_place)
}

/// Adds or subtracts all lanes in one word. Their top bits are left out, so that nothing carries between them.
fn at_once(b: &mut Builder, video: &Video, op: Binary, signed: bool, sources: &[Value]) -> Value {
    let (x, y, bits) = (sources[0], sources[1], 32 / u32::from(video.lanes));
    let top = u64::from(bits - 1);
    let tops = (low_bits(32) / low_bits(bits)) << top;
    let (left, addend) = if op == Binary::Add { (b.and(x, !tops), y) } else { (b.or(x, tops), b.not(y)) };
    let right = b.and(y, !tops);
    let (lower, differing) = (b.binary(op, left, right), b.xor(x, addend));
    let flips = b.and(differing, tops);
    let wrapped = b.xor(lower, flips);
    if !video.saturate {
        return wrapped;
    }

    // The lowest bit of each lane that has its top bit set.
    let flags = |b: &mut Builder, word: Value| {
        let marks = b.and(word, tops);
        b.shr(marks, top)
    };
    let (overflows, limits) = if signed {
        let is_negative = flags(b, x);
        (overflow_signs(b, op, x, y, wrapped), b.add(is_negative, !tops))
    } else {
        // A difference borrows where the sum with the complement does not carry.
        let not_wrapped = b.not(wrapped);
        let (generated, passed) = (b.and(x, addend), b.and(differing, not_wrapped));
        let carries = b.or(generated, passed);
        if op == Binary::Add { (carries, b.word(u64::MAX)) } else { (b.not(carries), b.word(0)) }
    };
    let overflowed = flags(b, overflows);
    let mask = b.mul(overflowed, low_bits(bits));
    blend(b, mask, limits, wrapped)
}

/// The intermediate result, and whether it saturates as a signed number.
fn operate(
    b: &mut Builder,
    video: &Video,
    signs: [bool; 2],
    signed: bool,
    [x, y, third]: [Value; 3],
) -> (Value, bool) {
    let value = match video.op {
        VideoOp::Add => b.add(x, y),
        VideoOp::Subtract => b.sub(x, y),
        VideoOp::Minimum => b.binary(MINIMUM, x, y),
        VideoOp::Maximum => b.binary(MAXIMUM, x, y),
        VideoOp::AbsoluteDifference => {
            let (high, low) = (b.binary(MAXIMUM, x, y), b.binary(MINIMUM, x, y));
            b.sub(high, low)
        }
        // Halves round away from zero.
        VideoOp::Average => {
            let sum = b.add(x, y);
            let (raised, sign) = (b.add(sum, 1), b.sar(sum, 31));
            let rounded = b.add(raised, sign);
            b.sar(rounded, 1)
        }
        VideoOp::Shift { left, clamp } => {
            let amount = b.low_word(y);
            let amount = bounded(b, clamp, amount);
            if !left {
                return (b.sar(x, amount), signed);
            }
            let shifted = b.shl(x, amount);
            b.extend_from(shifted, Video::INTERMEDIATE_BITS, true)
        }
        VideoOp::Set(relations) => {
            let holds = b.relate(relations, true, x, y);
            b.bits_if(holds, b.f.ty(x), 1)
        }
        VideoOp::MultiplyAdd { negate_product, negate_addend, plus_one, shift } => {
            let signed = signs.contains(&true) || negate_product || negate_addend;
            let mut product = b.mul(x, y);
            // Far past the point of saturation, an unsigned product would pass for a negative one.
            if video.saturate && signs == [false; 2] {
                product = b.umin(product, 1 << 62);
            }
            let addend = b.resize(third, Type::I64, signed);
            let [product, addend] = [(product, negate_product), (addend, negate_addend)]
                .map(|(term, negates)| if negates { b.negate(term) } else { term });
            let sum = b.add(product, addend);
            let sum = b.add(sum, u64::from(plus_one));
            return (b.sar(sum, u64::from(shift)), signed);
        }
    };
    (value, signed)
}
