//! The named targets. `tools/dev compilers` holds each against what real drivers report.

use super::Capability::{self, *};
use super::{Target, Workaround};

const DOUBLES: &[Capability] = &[Float64, Arithmetic64, SpecialValues64];
const NARROW_STORAGE: &[Capability] = &[Storage8, Storage16];
const ATOMICS_64: &[Capability] = &[GlobalAtomics64, SharedAtomics64];
const RECONVERGENCE: &[Capability] = &[SubgroupUniformControlFlow, MaximalReconvergence];

const SHARED_LAYOUT: &[Capability] = &[SharedLayout, SharedLayout8, SharedLayout16];
const FLOAT_ATOMICS: &[Capability] =
    &[GlobalFloatAdd32, GlobalFloatAdd64, SharedFloatAdd32, SharedFloatAdd64];
/// What every current driver of a desktop GPU has.
const DESKTOP: &[Capability] = &[SpecialValues32, DotProduct, SubgroupArithmetic];

/// What a known chip's arithmetic adds.
const KNOWN_HALVES: &[Capability] = &[Float16, PreserveSubnormals16, FusedFma16];
const KNOWN_SINGLES: &[Capability] = &[
    RoundToNearest32,
    PreserveSubnormals32,
    FlushSubnormals32,
    FloatControls2,
    FusedFma32,
    CloseQuotient32,
    CloseSqrt32,
    CloseInverseSqrt32,
];
const KNOWN_DOUBLES: &[Capability] = &[RoundToNearest64, PreserveSubnormals64, FusedFma64];
const FMA_INSTRUCTIONS: &[Capability] = &[FmaInstruction16, FmaInstruction32, FmaInstruction64];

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
        "minimal" => return Some(Target::minimal()),

        // Each of these stands for several drivers and generations of chips.
        "nvidia" => Profile {
            capabilities: &[
                DESKTOP,
                DOUBLES,
                NARROW_STORAGE,
                SHARED_LAYOUT,
                ATOMICS_64,
                FLOAT_ATOMICS,
                RECONVERGENCE,
            ],
            workarounds: &[],
            push_constant_bytes: 256,
            shared_kib: 48,
            subgroup_size: Some(32),
        },
        "amd" => Profile {
            capabilities: &[DESKTOP, DOUBLES, NARROW_STORAGE, SHARED_LAYOUT, ATOMICS_64, RECONVERGENCE],
            workarounds: &[],
            push_constant_bytes: 256,
            shared_kib: 32,
            subgroup_size: Some(64),
        },
        "intel" => Profile {
            capabilities: &[DESKTOP, NARROW_STORAGE, SHARED_LAYOUT, RECONVERGENCE],
            workarounds: &[Workaround::HugeLocals],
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
            capabilities: &[
                DESKTOP,
                KNOWN_HALVES,
                KNOWN_SINGLES,
                DOUBLES,
                KNOWN_DOUBLES,
                FMA_INSTRUCTIONS,
                NARROW_STORAGE,
                SHARED_LAYOUT,
                ATOMICS_64,
                &[GlobalFloatAdd32, SharedFloatAdd32, CloseExp2, CloseLog2],
                &[MatrixF32M16n16k16, MatrixF16M16n16k16, MatrixI32M16n16k16],
                RECONVERGENCE,
            ],
            workarounds: &[],
            push_constant_bytes: 256,
            shared_kib: 64,
            subgroup_size: Some(32),
        },
        "nvk" => Profile {
            capabilities: &[
                DESKTOP,
                KNOWN_HALVES,
                KNOWN_SINGLES,
                DOUBLES,
                KNOWN_DOUBLES,
                FMA_INSTRUCTIONS,
                NARROW_STORAGE,
                SHARED_LAYOUT,
                ATOMICS_64,
                FLOAT_ATOMICS,
                &[MatrixF32M16n8k16, MatrixF16M16n8k16, MatrixI32M16n8k32],
                RECONVERGENCE,
                // Its instructions are the ones that PTX describes.
                &[ExactFlush32, CloseExp2, CloseLog2, CloseSine],
            ],
            workarounds: &[Workaround::SlowReductions],
            push_constant_bytes: 256,
            shared_kib: 48,
            subgroup_size: Some(32),
        },
        "arc" => Profile {
            capabilities: &[
                DESKTOP,
                KNOWN_HALVES,
                KNOWN_SINGLES,
                NARROW_STORAGE,
                SHARED_LAYOUT,
                &[GlobalAtomics64, GlobalFloatAdd32],
                &[MatrixF32M8n8k16, MatrixI32M8n8k32],
                RECONVERGENCE,
            ],
            workarounds: &[Workaround::HugeLocals],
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
        ..Target::portable()
    })
}
