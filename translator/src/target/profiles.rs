//! The named targets. `tools/dev compilers` holds each against what real drivers report.

use super::Capability::{self, *};
use super::{Target, Workaround};

const DOUBLES: &[Capability] = &[Float64, Arithmetic64, SpecialValues64];
const NARROW_STORAGE: &[Capability] = &[Storage8, Storage16];
const ATOMICS_64: &[Capability] = &[GlobalAtomics64, SharedAtomics64];
const RECONVERGENCE: &[Capability] = &[SubgroupUniformControlFlow, MaximalReconvergence];

/// What a known chip's f32 arithmetic adds. Subnormals are not among it: their default mode is the driver's choice.
const KNOWN_SINGLES: &[Capability] =
    &[RoundToNearest32, FusedFma32, CloseQuotient32, CloseSqrt32, CloseInverseSqrt32];
const KNOWN_DOUBLES: &[Capability] = &[RoundToNearest64, FusedFma64];
const KNOWN_WITH_DOUBLES: &[&[Capability]] =
    &[&[SpecialValues32], KNOWN_SINGLES, DOUBLES, KNOWN_DOUBLES, NARROW_STORAGE, ATOMICS_64, RECONVERGENCE];

struct Profile {
    /// Beyond [`Arithmetic32`], which all have.
    capabilities: &'static [&'static [Capability]],
    workarounds: &'static [Workaround],
    push_constant_bytes: u32,
    shared_kib: u32,
    subgroup_size: Option<u32>,
}

pub fn named(name: &str) -> Option<Target> {
    let profile = match name {
        "portable" => return Some(Target::portable()),

        // Each of these stands for several drivers and generations of chips.
        "nvidia" => Profile {
            capabilities: &[&[SpecialValues32], DOUBLES, NARROW_STORAGE, ATOMICS_64, RECONVERGENCE],
            workarounds: &[],
            push_constant_bytes: 256,
            shared_kib: 48,
            subgroup_size: Some(32),
        },
        "amd" => Profile {
            capabilities: &[&[SpecialValues32], DOUBLES, NARROW_STORAGE, ATOMICS_64, RECONVERGENCE],
            workarounds: &[],
            push_constant_bytes: 256,
            shared_kib: 32,
            subgroup_size: Some(64),
        },
        "intel" => Profile {
            capabilities: &[&[SpecialValues32], NARROW_STORAGE, RECONVERGENCE],
            workarounds: &[],
            push_constant_bytes: 256,
            shared_kib: 32,
            subgroup_size: Some(32),
        },
        // Early releases of KosmicKrisp report no float control at all.
        "apple" => Profile {
            capabilities: &[NARROW_STORAGE, RECONVERGENCE],
            workarounds: &[Workaround::RelaxedAtomics, Workaround::ZeroProducts],
            push_constant_bytes: 256,
            shared_kib: 32,
            subgroup_size: Some(32),
        },
        "adreno" => Profile {
            capabilities: &[&[SpecialValues32, SubgroupUniformControlFlow]],
            workarounds: &[],
            push_constant_bytes: 128,
            shared_kib: 32,
            subgroup_size: Some(64),
        },
        "mali" => Profile {
            capabilities: &[&[SpecialValues32]],
            workarounds: &[],
            push_constant_bytes: 128,
            shared_kib: 32,
            subgroup_size: None,
        },

        // Each of these stands for one generation of chips under Mesa: RX 7900, RTX 30 and Arc A770.
        "rdna3" => Profile {
            capabilities: KNOWN_WITH_DOUBLES,
            workarounds: &[],
            push_constant_bytes: 256,
            shared_kib: 64,
            subgroup_size: Some(32),
        },
        "nvk" => Profile {
            capabilities: KNOWN_WITH_DOUBLES,
            workarounds: &[],
            push_constant_bytes: 256,
            shared_kib: 48,
            subgroup_size: Some(32),
        },
        "arc" => Profile {
            capabilities: &[
                &[SpecialValues32, GlobalAtomics64],
                KNOWN_SINGLES,
                NARROW_STORAGE,
                RECONVERGENCE,
            ],
            workarounds: &[],
            push_constant_bytes: 256,
            shared_kib: 48,
            subgroup_size: Some(32),
        },
        _ => return None,
    };

    Some(Target {
        capabilities: profile.capabilities.concat().into_iter().chain([Arithmetic32]).collect(),
        workarounds: profile.workarounds.iter().copied().collect(),
        push_constant_bytes: profile.push_constant_bytes,
        shared_bytes: profile.shared_kib << 10,
        subgroup_size: profile.subgroup_size,
    })
}
