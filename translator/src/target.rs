//! What a device can do, as a value.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

/// How closely arithmetic follows PTX.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Math {
    /// Every result is the one that PTX defines, and is the same on every device.
    #[default]
    Exact,
    /// Subnormals, `fma`, division and square roots are the device's own.
    Fast,
}

/// Something beyond the baseline of Vulkan 1.2 with device addresses, 64-bit integers and the Vulkan memory
/// model. A kernel uses it where the target has it, and emulates it elsewhere.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Capability {
    /// `shaderFloat64`
    Float64,
    /// `storageBuffer8BitAccess`
    Storage8,
    /// `storageBuffer16BitAccess`
    Storage16,
    /// `shaderBufferInt64Atomics`. This and the next are never emulated: locks could hang.
    GlobalAtomics64,
    /// `shaderSharedInt64Atomics`
    SharedAtomics64,
    /// `shaderSignedZeroInfNanPreserveFloat32`
    SpecialValues32,
    /// `shaderSignedZeroInfNanPreserveFloat64`
    SpecialValues64,
    /// `shaderRoundingModeRTEFloat32`
    RoundToNearest32,
    /// `shaderRoundingModeRTEFloat64`
    RoundToNearest64,

    /// Probed: f32 addition and multiplication follow IEEE 754, except perhaps for subnormals.
    Arithmetic32,
    /// Probed: the same for f64.
    Arithmetic64,
    /// Probed: f32 subnormals are kept.
    Subnormals32,
    /// Probed: f64 subnormals are kept.
    Subnormals64,
    /// Probed: `Fma` rounds once in f32.
    FusedFma32,
    /// Probed: `Fma` rounds once in f64.
    FusedFma64,
    /// Probed, and known of the driver: f32 division and square root are correctly rounded.
    ExactDivision32,
    /// Probed, and known of the driver: the same for f64.
    ExactDivision64,
    /// Probed: f32 division and roots keep the bounds of PTX's `.approx` forms.
    CloseDivision32,
}

impl Capability {
    /// Whether this is how the device behaves, rather than a feature that can be left unused.
    fn is_behaviour(self) -> bool {
        self >= Capability::Arithmetic32
    }
}

/// A driver's fault that kernels are made to survive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Workaround {
    /// lavapipe 22 silently ends all loops after 65,535 iterations in total. The kernel reports that.
    LoopBudget,
    /// lavapipe 26 loads from a uniform address even when no lane is active. No address looks uniform.
    InactiveLoads,
    /// lavapipe 22 folds `x + 0.0` and `x * 0.0` whatever it is told, and mistakes the sign of a zero that it
    /// chooses. No such operand looks constant.
    FloatFolding,
    /// On lavapipe 22, a lane that leaves a loop before others loses what it last loaded there. Whatever
    /// leaves a loop does so through a phi.
    LoopResults,
    /// lavapipe 22 compares a sign-extended 32-bit integer with a 64-bit constant wrongly. No operand of such
    /// a comparison looks extended.
    WideComparisons,
    /// lavapipe 26 takes a subgroup's barrier for the workgroup's, and lavapipe 22 a workgroup's fence. Both become
    /// fences for the device, which is enough since the lanes of a subgroup run in step.
    FalseBarriers,
    /// Mesa 26 bounds a loop's length as if its counter started at zero, although that may wrap around. No limit
    /// of such a counter looks constant.
    TripCounts,
    /// lavapipe 22 crashes on compiling a global atomic whose operand is the bits of a float. None looks like one.
    FloatOperands,
    /// With `LP_NATIVE_VECTOR_WIDTH=512`, lavapipe 26 crashes on compiling a 64-bit mask of which one half is
    /// trivial. No such mask looks constant. This one is too dear for [`Target::portable`].
    WideMasks,
}

/// Shows an enum by the name that it has in JSON.
macro_rules! display_as_serialised {
    ($($ty:ty),*) => {$(
        impl fmt::Display for $ty {
            fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
                self.serialize(out)
            }
        }
    )*};
}
display_as_serialised!(Math, Capability, Workaround, crate::description::ThreadForm);

/// A device, or a class of devices.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
#[non_exhaustive]
pub struct Target {
    /// What it has beyond the baseline.
    pub capabilities: BTreeSet<Capability>,
    /// What its driver needs.
    pub workarounds: BTreeSet<Workaround>,
    /// `maxPushConstantsSize`, which is at least 128.
    pub push_constant_bytes: u32,
    /// `maxComputeSharedMemorySize`, which is at least 16 KiB.
    pub shared_bytes: u32,
    /// A size of 4 to 64 at which a pipeline can require full subgroups, with ballots and shuffles.
    pub subgroup_size: Option<u32>,
}

impl Target {
    /// The names that [`Target::profile`] knows.
    pub const PROFILES: &[&str] = &["portable", "nvidia", "amd", "intel", "apple", "adreno", "mali"];

    /// Runs everywhere: it has the workarounds for every driver as it is installed, and assumes only that f32 adds and multiplies rightly.
    pub fn portable() -> Target {
        use Workaround::*;
        Target {
            capabilities: [Capability::Arithmetic32].into(),
            workarounds: [
                LoopBudget,
                InactiveLoads,
                FloatFolding,
                LoopResults,
                WideComparisons,
                FalseBarriers,
                TripCounts,
                FloatOperands,
            ]
            .into(),
            push_constant_bytes: 128,
            shared_bytes: 16 << 10,
            subgroup_size: None,
        }
    }

    /// A class of devices by name: the features that its drivers report. No profile assumes behaviour that
    /// only a probe can show, beyond correct addition and multiplication.
    pub fn profile(name: &str) -> Option<Target> {
        use Capability::*;
        const DOUBLES: &[Capability] = &[Float64, Arithmetic64, SpecialValues64];
        const NARROW: &[Capability] = &[Storage8, Storage16];
        const ATOMICS: &[Capability] = &[GlobalAtomics64, SharedAtomics64];
        let (groups, push_constant_bytes, shared_kib, subgroup_size): (&[_], _, u32, _) = match name {
            "portable" => return Some(Target::portable()),
            "nvidia" => (&[DOUBLES, NARROW, ATOMICS], 256, 48, Some(32)),
            "amd" => (&[DOUBLES, NARROW, ATOMICS], 256, 32, Some(64)),
            "intel" => (&[NARROW], 256, 32, Some(32)),
            "apple" => (&[NARROW], 256, 32, None),
            "adreno" => (&[], 128, 32, Some(64)),
            "mali" => (&[], 128, 32, None),
            _ => return None,
        };
        let capabilities = groups.concat().into_iter().chain([Arithmetic32, SpecialValues32]).collect();
        let (workarounds, shared_bytes) = (BTreeSet::new(), shared_kib << 10);
        Some(Target { capabilities, workarounds, push_constant_bytes, shared_bytes, subgroup_size })
    }

    /// This device without the features that `profile` lacks, and with the lower of their limits. Its
    /// probed arithmetic and its workarounds stay, and so does its subgroup size if the profile has subgroups.
    pub fn restricted_to(&self, profile: &Target) -> Target {
        let mut target = self.clone();
        target
            .capabilities
            .retain(|capability| capability.is_behaviour() || profile.capabilities.contains(capability));
        target.push_constant_bytes = self.push_constant_bytes.min(profile.push_constant_bytes);
        target.shared_bytes = self.shared_bytes.min(profile.shared_bytes);
        target.subgroup_size = profile.subgroup_size.and(self.subgroup_size);
        target
    }
}

impl Default for Target {
    fn default() -> Target {
        Target::portable()
    }
}

/// A target, and the capabilities that a translation has come to rely on.
pub struct Needs<'a> {
    pub target: &'a Target,
    pub used: BTreeSet<Capability>,
}

impl<'a> Needs<'a> {
    pub fn new(target: &'a Target) -> Self {
        Needs { target, used: BTreeSet::new() }
    }

    /// Tells whether the target has all of these, and if so relies on them.
    pub fn take(&mut self, capabilities: &[Capability]) -> bool {
        let has_all = capabilities.iter().all(|capability| self.target.capabilities.contains(capability));
        self.used.extend(capabilities.iter().filter(|_| has_all));
        has_all
    }
}
