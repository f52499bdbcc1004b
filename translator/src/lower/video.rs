//! The video instructions. A scalar one works in 64 bits, since its intermediate result has 34.
//!
//! PTX manual: 9.7.19, "Video Instructions".

use super::bits::{blend, clamp_or_wrap};
use super::integer::{clamp_to, overflow_signs};
use crate::ir::{Binary, Builder, Type, Value, low_bits};
use crate::ptx::{Instruction, Part, Secondary, Video, VideoOp};

const MINIMUM: Binary = Binary::Minimum { signed: true };
const MAXIMUM: Binary = Binary::Maximum { signed: true };

pub fn lower(b: &mut Builder, video: &Video, instruction: &Instruction, sources: &[Value]) -> Value {
    let ty = if video.lanes == 1 { Type::I64 } else { Type::I32 };
    let signs = [0, 1].map(|index| instruction.sources[index].ty.is_signed());
    let signed = instruction.results[0].ty.is_signed();
    // Without saturation, signs make no difference to a sum.
    let has_one_range = signs == [signed; 2] || !video.saturate;
    if matches!(video.op, VideoOp::Add | VideoOp::Subtract) && has_one_range && is_in_place(video) {
        let op = if video.op == VideoOp::Add { Binary::Add } else { Binary::Subtract };
        return within_word(b, video, op, signed, sources);
    }

    let third = sources.get(2).copied().unwrap_or_else(|| b.word(0));
    let mut result = b.resize(third, ty, signed);
    for (parts, place) in video.operands.iter().zip(video.results) {
        let Some(place) = place else { continue };
        let x = read_part(b, sources, parts[0], ty, signs[0]);
        let y = read_part(b, sources, parts[1], ty, signs[1]);
        let mut value = operate(b, video, signs, [x, y, third]);
        if video.saturate {
            value = clamp_to(b, value, place.bits.into(), saturates_as_signed(video.op, signs, signed));
        }
        result = match video.secondary {
            Some(Secondary::Add) => b.add(result, value),
            Some(Secondary::Minimum) => b.binary(MINIMUM, result, value),
            Some(Secondary::Maximum) => b.binary(MAXIMUM, result, value),
            None => write_part(b, result, place, value),
        };
    }
    b.low_word(result)
}

fn read_part(b: &mut Builder, sources: &[Value], part: Part, ty: Type, signed: bool) -> Value {
    let source = sources[usize::from(part.position / 32)];
    let field = b.field(source, u64::from(part.position % 32), part.bits.into(), signed);
    b.resize(field, ty, signed)
}

fn write_part(b: &mut Builder, whole: Value, part: Part, value: Value) -> Value {
    let mask = low_bits(part.bits.into());
    let position = u64::from(part.position);
    let kept = b.and(whole, !(mask << position));
    let field = b.and(value, mask);
    let placed = b.shl(field, position);
    b.or(kept, placed)
}

/// `vmad` goes by its operands, and the others by the result's type.
fn saturates_as_signed(op: VideoOp, signs: [bool; 2], result_is_signed: bool) -> bool {
    let VideoOp::MultiplyAdd { negate_product, negate_addend, .. } = op else { return result_is_signed };
    signs.contains(&true) || negate_product || negate_addend
}

/// Whether there are several lanes, and each takes its operands from its own place and leaves its result there.
fn is_in_place(video: &Video) -> bool {
    let stays = |lane: u8| {
        let [x, y] = video.operands[usize::from(lane)];
        let own = lane * (32 / video.lanes);
        x.position == own && y.position == 32 + own && video.results[usize::from(lane)].is_some()
    };
    video.lanes > 1 && video.secondary.is_none() && (0..video.lanes).all(stays)
}

/// Adds or subtracts all lanes in one word. Their top bits are left out, so that nothing carries between them.
fn within_word(b: &mut Builder, video: &Video, op: Binary, signed: bool, sources: &[Value]) -> Value {
    let x = sources[0];
    let y = sources[1];
    let bits = 32 / u32::from(video.lanes);
    let top = u64::from(bits - 1);
    let tops = (low_bits(32) / low_bits(bits)) << top;
    // In a difference the top bits are set instead, so that nothing borrows past them.
    let left = if op == Binary::Add { b.and(x, !tops) } else { b.or(x, tops) };
    let addend = if op == Binary::Add { y } else { b.not(y) };
    let right = b.and(y, !tops);
    let lower = b.binary(op, left, right);
    let differing = b.xor(x, addend);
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
    // The top bit of each lane that has overflowed, and what each lane then gets.
    let overflows;
    let limits;
    if signed {
        let is_negative = flags(b, x);
        overflows = overflow_signs(b, op, x, y, wrapped);
        limits = b.add(is_negative, !tops);
    } else {
        // A difference borrows where the sum with the complement does not carry.
        let not_wrapped = b.not(wrapped);
        let generated = b.and(x, addend);
        let propagated = b.and(differing, not_wrapped);
        let carries = b.or(generated, propagated);
        overflows = if op == Binary::Add { carries } else { b.not(carries) };
        limits = b.word(if op == Binary::Add { u64::MAX } else { 0 });
    }
    let overflowed = flags(b, overflows);
    let mask = b.mul(overflowed, low_bits(bits));
    blend(b, mask, limits, wrapped)
}

/// The intermediate result.
fn operate(b: &mut Builder, video: &Video, signs: [bool; 2], [x, y, third]: [Value; 3]) -> Value {
    match video.op {
        VideoOp::Add => b.add(x, y),
        VideoOp::Subtract => b.sub(x, y),
        VideoOp::Minimum => b.binary(MINIMUM, x, y),
        VideoOp::Maximum => b.binary(MAXIMUM, x, y),
        VideoOp::AbsoluteDifference => {
            let high = b.binary(MAXIMUM, x, y);
            let low = b.binary(MINIMUM, x, y);
            b.sub(high, low)
        }
        // Halves round away from zero.
        VideoOp::Average => {
            let sum = b.add(x, y);
            let raised = b.add(sum, 1);
            let sign = b.sar(sum, 31);
            let rounded = b.add(raised, sign);
            b.sar(rounded, 1)
        }
        VideoOp::Shift { left, clamp } => {
            let amount = b.low_word(y);
            let amount = clamp_or_wrap(b, clamp, amount);
            if !left {
                return b.sar(x, amount);
            }
            let shifted = b.shl(x, amount);
            b.extend_from(shifted, Video::INTERMEDIATE_BITS, true)
        }
        VideoOp::Set(relations) => {
            let holds = b.relate(relations, true, x, y);
            b.bits_if(holds, b.f.ty(x), 1)
        }
        VideoOp::MultiplyAdd { negate_product, negate_addend, plus_one, shift } => {
            let mut product = b.mul(x, y);
            // Far past the point of saturation, an unsigned product would pass for a negative one.
            if video.saturate && signs == [false; 2] {
                product = b.umin(product, 1 << 62);
            }
            let addend = b.resize(third, Type::I64, saturates_as_signed(video.op, signs, false));
            let product = if negate_product { b.negate(product) } else { product };
            let addend = if negate_addend { b.negate(addend) } else { addend };
            let sum = b.add(product, addend);
            let sum = b.add(sum, u64::from(plus_one));
            b.sar(sum, u64::from(shift))
        }
    }
}
