//! The number formats of at most eight bits (5.2.3, "Alternate Floating-Point Data Formats", and 5.2.4, "Fixed-point
//! Data format").

use super::Type;
use super::types::keywords;

keywords! {
    /// `eXmY` has a sign, `X` bits of exponent and `Y` of fraction; `ueXmY` has no sign. `s2f6` counts sixty-fourths.
    Narrow {
        E4m3 = "e4m3", E5m2 = "e5m2", E3m2 = "e3m2", E2m3 = "e2m3", E2m1 = "e2m1",
        Ue8m0 = "ue8m0", Ue4m3 = "ue4m3", Ue5m3 = "ue5m3", S2f6 = "s2f6",
    }
}

/// The `ue8m0` for one.
pub const UNIT_SCALE: u64 = 0x7f;

impl Type {
    /// The format of the type's lanes, if that is narrow. A number lies in the low bits of its lane.
    pub fn narrow(self) -> Option<Narrow> {
        use Type::*;
        Some(match self {
            E4m3x2 | E4m3x4 => Narrow::E4m3,
            E5m2x2 | E5m2x4 => Narrow::E5m2,
            E3m2x2 | E3m2x4 => Narrow::E3m2,
            E2m3x2 | E2m3x4 => Narrow::E2m3,
            E2m1x2 | E2m1x4 | E2m1p4x4 => Narrow::E2m1,
            Ue8m0x2 | Ue8m0x4 => Narrow::Ue8m0,
            Ue5m3x2 => Narrow::Ue5m3,
            S2f6x2 => Narrow::S2f6,
            Pred | B8 | B16 | B32 | B64 | B128 | U8 | U16 | U32 | U64 | S8 | S16 | S32 | S64 => return None,
            U16x2 | S16x2 | U8x4 | S8x4 => return None,
            F16 | F16x2 | Bf16 | Bf16x2 | F32 | F32x2 | F64 | Tf32 => return None,
        })
    }
}
