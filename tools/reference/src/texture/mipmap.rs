//! The choice among the levels of a mipmap: PTX ISA, "Mipmaps". A level of detail counts in 256ths of a level.

use ptxvk_abi::texture::{Filter, Mipmaps};

const ONE_LEVEL: i32 = Mipmaps::ONE_LEVEL as i32;

pub struct Choice {
    pub finer: u32,
    /// Of the level after that.
    pub weight: f32,
}

/// The level of detail that `tex.level` names. A NaN is 0.
pub fn explicit_level(bits: u32, is_integer: bool) -> i32 {
    let level = if is_integer { bits as i32 as f32 } else { f32::from_bits(bits) };
    ((level * ONE_LEVEL as f32).round_ties_even() as i16).into()
}

/// That of `tex.grad`: the base-two logarithm of the longer gradient's length, once `scales` has made that texels.
pub fn level_of_gradients(gradients: impl Iterator<Item = Vec<f32>>, scales: [i64; 4]) -> i32 {
    let squared_length = |gradient: Vec<f32>| {
        let texels = gradient.into_iter().zip(scales).map(|(component, scale)| component * scale as f32);
        let sum = texels.fold(0.0, |sum, component| sum + component * component);
        if sum.is_nan() { f32::INFINITY } else { sum }
    };
    let bits = gradients.map(squared_length).fold(0.0, f32::max).to_bits();

    // Each squaring of a significand of 16 bits shows a further bit of its logarithm. Seven make 128ths of the
    // square's logarithm, which are 256ths of the length's.
    const ONE: u32 = 1 << 15;
    let mut logarithm = (bits >> 23) as i32 - 127;
    let mut significand = ONE + (bits >> 8) % ONE;
    for _ in 0..7 {
        significand = significand * significand / ONE;
        logarithm *= 2;
        if significand >= 2 * ONE {
            significand /= 2;
            logarithm += 1;
        }
    }
    logarithm
}

/// The levels to read for a level of detail.
pub fn choose(mipmaps: Option<Mipmaps>, asked: i32, may_blend: bool) -> Choice {
    let Some(Mipmaps { levels, filter, bias, lowest, highest, .. }) = mipmaps else {
        return Choice { finer: 0, weight: 0.0 };
    };
    let last = (levels as i32 - 1) * ONE_LEVEL;
    let level = (asked + i32::from(bias)).max(lowest.into()).min(highest.into()).min(last);
    if filter == Filter::Linear && may_blend {
        Choice { finer: (level / ONE_LEVEL) as u32, weight: (level % ONE_LEVEL) as f32 / ONE_LEVEL as f32 }
    } else {
        Choice { finer: ((level + ONE_LEVEL / 2) / ONE_LEVEL) as u32, weight: 0.0 }
    }
}
