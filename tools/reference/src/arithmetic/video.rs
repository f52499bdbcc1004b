//! The video instructions.
//!
//! The manual's section is "Video Instructions".

use ptxvk_ptx::{Instruction, Secondary, Video, VideoOp};

use super::{bits, float};
use crate::words::{join, low, number, saturate};

pub fn compute(video: &Video, instruction: &Instruction, sources: &[u64]) -> u64 {
    let is_signed = |index: usize| instruction.sources[index].ty.is_signed();
    let both = join([sources[0], sources[1]], 32);
    let c = sources.get(2).copied().unwrap_or(0);
    let mut signed = instruction.results[0].ty.is_signed();
    let mut d = number(c, 32, signed);
    for (parts, place) in video.operands.iter().zip(video.results) {
        let Some(place) = place else { continue };
        let [a, b] = [0, 1]
            .map(|index| number(both >> parts[index].position, parts[index].bits.into(), is_signed(index)));
        let mut t = match video.op {
            VideoOp::Add => a + b,
            VideoOp::Subtract => a - b,
            VideoOp::AbsoluteDifference => (a - b).abs(),
            VideoOp::Minimum => a.min(b),
            VideoOp::Maximum => a.max(b),
            VideoOp::Average => (a + b + i128::from(a + b >= 0)) >> 1,
            VideoOp::Shift { left: true, clamp } => {
                let shifted = a << bits::amount(b as u64, clamp);
                number(shifted as u64, Video::INTERMEDIATE_BITS, true)
            }
            VideoOp::Shift { left: false, clamp } => a >> bits::amount(b as u64, clamp),
            VideoOp::Set(relations) => float::holds(relations, Some(a.cmp(&b))).into(),
            VideoOp::MultiplyAdd { negate_product, negate_addend, plus_one, shift } => {
                signed = is_signed(0) || is_signed(1) || negate_product || negate_addend;
                let sign = |negates| if negates { -1 } else { 1 };
                let product = sign(negate_product) * a * b;
                let addend = sign(negate_addend) * number(c, 32, signed);
                (product + addend + i128::from(plus_one)) >> shift
            }
        };
        if video.saturate {
            t = saturate(t, place.bits.into(), signed);
        }
        d = match video.secondary {
            Some(Secondary::Add) => d + t,
            Some(Secondary::Minimum) => d.min(t),
            Some(Secondary::Maximum) => d.max(t),
            None => {
                let mask = i128::from(low(u64::MAX, place.bits.into()));
                (d & !(mask << place.position)) | (t & mask) << place.position
            }
        };
    }
    d as u64
}
