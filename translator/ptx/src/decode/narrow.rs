//! The modifiers of `cvt` to and from the narrow formats.
//!
//! The manual's section is "Data Movement and Conversion Instructions".

use super::Decoder;
use crate::ConversionControl::{OneScale, RandomBits, TwoScales};
use crate::Type::*;
use crate::diagnostic::Result;
use crate::{Conversion, ConversionControl, FloatMode, Keyword, Rounding, Type};

const ONE_SCALE: (&str, ConversionControl) = ("scaled::n1::ue8m0", OneScale);
const TWO_SCALES: (&str, ConversionControl) = ("scaled::n2::ue8m0", TwoScales);

pub fn conversion(d: &mut Decoder, to: Type, from: Type) -> Result<Conversion> {
    let (mode, control) = match (to, from) {
        (E4m3x4 | E5m2x4 | E3m2x4 | E2m3x4 | E2m1x4, F32) => (stochastic(d)?, Some(RandomBits)),
        (E4m3x2 | E5m2x2 | E3m2x2 | E2m3x2 | E2m1x2, F32 | F16x2 | Bf16x2) => {
            let mode = FloatMode { positive_zero: d.flag("pzo"), ..saturating(d)? };
            (mode, d.one_of(&[ONE_SCALE]))
        }
        (S2f6x2, F32 | Bf16x2) => (saturating(d)?, d.one_of(&[TWO_SCALES])),
        (Ue8m0x2, F32 | Bf16x2) => (unsigned(d, &[Rounding::Zero, Rounding::Up])?, None),
        (Ue5m3x2, F32 | F16x2 | Bf16x2) => {
            let scale = d.one_of(&[ONE_SCALE]);
            let roundings = [Rounding::Nearest, Rounding::Zero, Rounding::Up];
            (unsigned(d, if scale.is_some() { &roundings[..2] } else { &roundings })?, scale)
        }

        (F16x2, E4m3x2 | E5m2x2 | E3m2x2 | E2m3x2 | E2m1x2) => {
            (FloatMode { relu: d.flag("relu"), ..rounded(d, &[Rounding::Nearest])? }, None)
        }
        (F16x2, Ue5m3x2) | (Bf16x2, Ue8m0x2) => (rounded(d, &[Rounding::Nearest])?, None),
        (Bf16x2, E4m3x2 | E5m2x2 | E3m2x2 | E2m3x2 | E2m1x2 | S2f6x2 | Ue5m3x2) => {
            let relu = from != Ue5m3x2 && d.flag("relu");
            let finite = d.flag("satfinite");
            let scales = d.one_of(&[TWO_SCALES]);
            (FloatMode { relu, finite, ..rounded(d, &[Rounding::Nearest])? }, scales)
        }
        _ => return Err(d.mismatched_types()),
    };
    Ok(Conversion { mode, integral: false, ties_away: false, control })
}

/// Takes one of these roundings.
fn rounded(d: &mut Decoder, allowed: &[Rounding]) -> Result<FloatMode> {
    let rounding = d.take(|name| Rounding::from_name(name).filter(|rounding| allowed.contains(rounding)));
    if rounding.is_none() {
        return Err(d.missing(&format!("a rounding, such as `.{}`", allowed[0].name())));
    }
    Ok(FloatMode { rounding, ..FloatMode::default() })
}

fn saturating(d: &mut Decoder) -> Result<FloatMode> {
    let relu = d.flag("relu");
    let finite = d.flag("satfinite");
    let mode = rounded(d, &[Rounding::Nearest, Rounding::Zero])?;
    if !finite {
        return Err(d.missing("`.satfinite`"));
    }
    Ok(FloatMode { relu, finite, ..mode })
}

fn stochastic(d: &mut Decoder) -> Result<FloatMode> {
    let relu = d.flag("relu");
    let positive_zero = d.flag("pzo");
    if !(d.flag("rs") && d.flag("satfinite")) {
        return Err(d.missing("`.rs` and `.satfinite`"));
    }
    Ok(FloatMode { relu, positive_zero, finite: true, ..FloatMode::default() })
}

fn unsigned(d: &mut Decoder, roundings: &[Rounding]) -> Result<FloatMode> {
    Ok(FloatMode { finite: d.flag("satfinite"), ..rounded(d, roundings)? })
}
