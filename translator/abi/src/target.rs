//! What a device can do, as a value.

mod matrices;
mod profiles;

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

pub use matrices::{MatrixProduct, MatrixSums};

/// How closely arithmetic follows PTX.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Math {
    /// Every result is the one that PTX defines, and is the same on every device.
    #[default]
    Exact,
    /// Subnormals, `fma`, division and square roots are the device's own.
    Fast,
}

/// What nearly every device has, and a target is taken to have unless it [lacks](Target::lacks) it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Feature {
    /// `shaderInt64`. Without it, an integer of 64 bits is a pair of words.
    Int64,
    /// `bufferDeviceAddress`. Without it, global memory is [bound](crate::description::Bindings), and integers are pairs too.
    DeviceAddresses,
    /// `vulkanMemoryModel`. Without it, a module has GLSL450's.
    MemoryModel,
}

impl Feature {
    /// A device of Vulkan 1.1 lacks them all.
    pub const ALL: &[Feature] = &[Feature::Int64, Feature::DeviceAddresses, Feature::MemoryModel];
}

/// Something optional that is no [`Feature`]. A kernel uses it where the target has it, and emulates it elsewhere.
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
    /// Probed: f32 division and roots keep the bounds of PTX's `.approx` forms. It stands for the next three together.
    CloseDivision32,
    /// Probed: f32 quotients and reciprocals do.
    CloseQuotient32,
    /// Probed: `Sqrt` does.
    CloseSqrt32,
    /// Probed: `InverseSqrt` does.
    CloseInverseSqrt32,

    /// `shaderSubgroupUniformControlFlow`
    SubgroupUniformControlFlow,
    /// `shaderMaximalReconvergence`
    MaximalReconvergence,
    /// Known of the driver: a subgroup reconverges at every merge block, without being asked to.
    AlwaysReconverges,

    /// `shaderFloat16`, with `shaderSignedZeroInfNanPreserveFloat16` and `shaderRoundingModeRTEFloat16`
    Float16,
    /// `shaderDenormPreserveFloat16`
    PreserveSubnormals16,
    /// `shaderDenormPreserveFloat32`
    PreserveSubnormals32,
    /// `shaderDenormPreserveFloat64`
    PreserveSubnormals64,
    /// `shaderDenormFlushToZeroFloat32`, whatever the mode of the other widths
    FlushSubnormals32,
    /// `shaderFloatControls2`
    FloatControls2,
    /// `shaderFmaFloat16`
    FmaInstruction16,
    /// `shaderFmaFloat32`
    FmaInstruction32,
    /// `shaderFmaFloat64`
    FmaInstruction64,

    /// `shaderIntegerDotProduct`
    DotProduct,
    /// `shaderBufferFloat32AtomicAdd`
    GlobalFloatAdd32,
    /// `shaderBufferFloat64AtomicAdd`
    GlobalFloatAdd64,
    /// `shaderSharedFloat32AtomicAdd`
    SharedFloatAdd32,
    /// `shaderSharedFloat64AtomicAdd`
    SharedFloatAdd64,
    /// The arithmetic and the clustered subgroup operations
    SubgroupArithmetic,
    /// `workgroupMemoryExplicitLayout`
    SharedLayout,
    /// `workgroupMemoryExplicitLayout8BitAccess`
    SharedLayout8,
    /// `workgroupMemoryExplicitLayout16BitAccess`
    SharedLayout16,

    /// Probed: f16 subnormals are kept.
    Subnormals16,
    /// Probed: `Fma` rounds once in f16.
    FusedFma16,
    /// Probed: under `DenormFlushToZero`, sums and products are flushed just where `.ftz` flushes them.
    ExactFlush32,
    /// Probed: `Exp2` keeps the bound of `ex2.approx`.
    CloseExp2,
    /// Probed: `Log2` keeps the bound of `lg2.approx`.
    CloseLog2,
    /// Probed: `Sin` and `Cos` keep the bounds of `sin.approx` and `cos.approx`.
    CloseSine,
    /// Proved on all operands: the device's reciprocal has the bits of `rcp.approx`, wherever all is normal.
    NvidiaReciprocal,
    /// The same for `Sqrt` and `sqrt.approx`.
    NvidiaSqrt,
    /// The same for `InverseSqrt` and `rsqrt.approx`.
    NvidiaInverseSqrt,
    /// The same for `Exp2` and `ex2.approx`.
    NvidiaExp2,
    /// The same for `Log2` and `lg2.approx`.
    NvidiaLog2,

    /// `cooperativeMatrix`, with a product in [`Capability::MATRIX_PRODUCTS`]: 16x8x16, f16 summed in f32.
    MatrixF32M16n8k16,
    /// Likewise: 8x8x16, f16 summed in f32.
    MatrixF32M8n8k16,
    /// Likewise: 16x16x16, f16 summed in f32.
    MatrixF32M16n16k16,
    /// Likewise: 8x16x16, f16 summed in f32.
    MatrixF32M8n16k16,
    /// Likewise: 16x8x16, f16 summed in f16.
    MatrixF16M16n8k16,
    /// Likewise: 16x16x16, f16 summed in f16.
    MatrixF16M16n16k16,
    /// Likewise: 16x8x32, bytes summed in 32 bits.
    MatrixI32M16n8k32,
    /// Likewise: 8x8x32, bytes summed in 32 bits.
    MatrixI32M8n8k32,
    /// Likewise: 16x16x16, bytes summed in 32 bits.
    MatrixI32M16n16k16,
    /// Likewise: 8x16x32, bytes summed in 32 bits.
    MatrixI32M8n16k32,

    /// Known of the driver: accesses stay in order without a fence.
    NeedsNoFences,
}

impl Capability {
    /// Whether this is how the device behaves, rather than a feature that can be left unused.
    fn is_behaviour(self) -> bool {
        use Capability::*;
        match self {
            Float64 | Storage8 | Storage16 | GlobalAtomics64 | SharedAtomics64 => false,
            SpecialValues32 | SpecialValues64 | RoundToNearest32 | RoundToNearest64 => false,
            Arithmetic32 | Arithmetic64 | Subnormals32 | Subnormals64 | FusedFma32 | FusedFma64 => true,
            ExactDivision32 | ExactDivision64 | CloseDivision32 => true,
            CloseQuotient32 | CloseSqrt32 | CloseInverseSqrt32 => true,
            SubgroupUniformControlFlow | MaximalReconvergence => false,
            AlwaysReconverges | NeedsNoFences => true,
            Float16 | PreserveSubnormals16 | PreserveSubnormals32 | PreserveSubnormals64 => false,
            FlushSubnormals32 | FloatControls2 => false,
            FmaInstruction16 | FmaInstruction32 | FmaInstruction64 => false,
            GlobalFloatAdd32 | GlobalFloatAdd64 | SharedFloatAdd32 | SharedFloatAdd64 => false,
            DotProduct | SubgroupArithmetic | SharedLayout | SharedLayout8 | SharedLayout16 => false,
            Subnormals16 | FusedFma16 | ExactFlush32 | CloseExp2 | CloseLog2 | CloseSine => true,
            NvidiaReciprocal | NvidiaSqrt | NvidiaInverseSqrt | NvidiaExp2 | NvidiaLog2 => true,
            MatrixF32M16n8k16 | MatrixF32M8n8k16 | MatrixF32M16n16k16 | MatrixF32M8n16k16 => false,
            MatrixF16M16n8k16 | MatrixF16M16n16k16 => false,
            MatrixI32M16n8k32 | MatrixI32M8n8k32 | MatrixI32M16n16k16 | MatrixI32M8n16k32 => false,
        }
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
    /// trivial. No such mask looks constant. This one is too expensive for [`Target::portable`].
    WideMasks,
    /// SPIRV-Cross, and so MoltenVK, makes every atomic relaxed. Fences stand beside those that acquire or release.
    RelaxedAtomics,
    /// SPIRV-Cross adds +0 to a product that must not be contracted, which turns -0 into +0. Its sign is set afterwards.
    ZeroProducts,
    /// lavapipe 26 takes `0.0 / x` for zero, and rounds an `Fma` of two constant factors twice. No such operand looks
    /// constant.
    ConstantOperands,
    /// lavapipe takes many seconds to compile a large private array. Such local memory goes to scratch. A kernel is
    /// right without this one, and a GPU is slower with it, so [`Target::portable`] lacks it.
    LargeLocals,
    /// NVK compiles subgroup arithmetic twice, the second time for lanes that are absent. Trees of shuffles stay as
    /// they are. A kernel is right without this one too.
    SlowReductions,
    /// ANV refuses to compile for an Arc a private array of 60 KiB. Such local memory goes to scratch. Wherever a kernel
    /// compiles without this one, it is right.
    HugeLocals,
    /// lavapipe 26 tests an integer for the bits of ±0.0 as a float, and so takes a small one for zero. No such test has
    /// a constant.
    FalseZeros,
    /// SwiftShader rounds twice when it converts an unsigned word of 2^31 or more to f32. Only signed words are converted.
    UnsignedConversions,
    /// The time in which SwiftShader compiles a loop doubles with each `if` there that has an `else`. Each becomes two
    /// without. A kernel is right without this one.
    SlowElse,
    /// Without the Vulkan memory model, lavapipe 22 takes every fence for a barrier. Fences are left out. That is right
    /// only with [`Capability::NeedsNoFences`], so no profile has this one. A kernel that has no fence lists it too.
    FalseFences,
    /// On a processor without AVX-512, lavapipe rounds some f64 to the wrong whole number. That is done in software.
    WholeDoubles,
}

impl Workaround {
    /// Counts the releases that have added workarounds. A description records it.
    pub(crate) const REVISION: u32 = 4;

    /// The first revision to have it.
    pub(crate) fn revision(self) -> u32 {
        use Workaround::*;
        match self {
            LoopBudget | InactiveLoads | FloatFolding | LoopResults | WideComparisons => 1,
            FalseBarriers | TripCounts | FloatOperands | WideMasks => 1,
            RelaxedAtomics | ZeroProducts | ConstantOperands | LargeLocals | SlowReductions => 2,
            HugeLocals => 2,
            FalseZeros => 3,
            UnsignedConversions | SlowElse | FalseFences | WholeDoubles => 4,
        }
    }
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
display_as_serialised!(Math, Feature, Capability, Workaround, crate::description::ThreadForm);

/// A device, or a class of devices.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Target {
    /// What it has that is optional.
    pub capabilities: BTreeSet<Capability>,
    /// What its driver needs.
    pub workarounds: BTreeSet<Workaround>,
    /// `maxPushConstantsSize`, which is at least 128.
    pub push_constant_bytes: u32,
    /// `maxComputeSharedMemorySize`, which is at least 16 KiB.
    pub shared_bytes: u32,
    /// A size of 4 to 64 at which a pipeline can require full subgroups, with ballots and shuffles.
    pub subgroup_size: Option<u32>,
    /// What it does without.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub lacks: BTreeSet<Feature>,
    /// `maxComputeWorkGroupInvocations`, which is at least 128. None if it is enough for any block.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub invocations: Option<u32>,
    /// `maxPerStageDescriptorStorageBuffers`, which is at least 4 and by default that. It counts only without device addresses.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub storage_buffers: Option<u32>,
}

/// What Vulkan promises of every device.
const LEAST_INVOCATIONS: u32 = 128;
const LEAST_STORAGE_BUFFERS: u32 = 4;

impl Target {
    /// The names that [`Target::profile`] knows.
    pub const PROFILES: &[&str] =
        &["portable", "nvidia", "amd", "intel", "apple", "adreno", "mali", "rdna3", "nvk", "arc", "minimal"];

    /// Runs on every device that lacks no [`Feature`]: it has the workarounds for every driver as it is installed, and assumes only that f32 adds and multiplies rightly.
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
                RelaxedAtomics,
                ZeroProducts,
                ConstantOperands,
                FalseZeros,
                WholeDoubles,
            ]
            .into(),
            push_constant_bytes: 128,
            shared_bytes: 16 << 10,
            subgroup_size: None,
            lacks: BTreeSet::new(),
            invocations: None,
            storage_buffers: None,
        }
    }

    /// Runs everywhere: it is [`Target::portable`] on Vulkan 1.1 with no optional feature, and the least limits.
    pub fn minimal() -> Target {
        let mut target = Target::portable();
        target.lacks.extend(Feature::ALL);
        target.invocations = Some(LEAST_INVOCATIONS);
        target.storage_buffers = Some(LEAST_STORAGE_BUFFERS);
        target.workarounds.extend([Workaround::UnsignedConversions, Workaround::SlowElse]);
        // An invocation has the local memory of up to eight threads, and SwiftShader ends the process at 128 KiB.
        target.workarounds.insert(Workaround::HugeLocals);
        target
    }

    /// The target as a translation takes it: without what is of no use for lack of a [`Feature`].
    pub fn usable(&self) -> Target {
        use Capability::*;
        let mut target = self.clone();
        let mut unusable = Vec::new();
        if target.binds_memory() {
            // A binding is an array of words, and nothing else.
            target.lacks.insert(Feature::Int64);
            unusable.extend([Storage8, Storage16, GlobalFloatAdd32, SharedLayout]);
        }
        if target.lacks.contains(&Feature::Int64) {
            unusable.extend([Float64, GlobalAtomics64, SharedAtomics64]);
            target.workarounds.remove(&Workaround::WideComparisons);
            target.workarounds.remove(&Workaround::WideMasks);
        }
        if target.lacks.contains(&Feature::MemoryModel) {
            // GLSL's atomics order nothing.
            target.workarounds.insert(Workaround::RelaxedAtomics);
            target
                .workarounds
                .extend(self.capabilities.contains(&NeedsNoFences).then_some(Workaround::FalseFences));
        }
        if !target.lacks.is_empty() {
            unusable.extend(Capability::MATRIX_PRODUCTS.iter().map(|product| product.capability));
        }
        target.capabilities.retain(|capability| !unusable.contains(capability));
        target
    }

    /// Whether global memory is storage buffers.
    pub fn binds_memory(&self) -> bool {
        self.lacks.contains(&Feature::DeviceAddresses)
    }

    /// The storage buffers that a kernel may bind.
    pub fn most_storage_buffers(&self) -> u32 {
        self.storage_buffers.unwrap_or(LEAST_STORAGE_BUFFERS).max(LEAST_STORAGE_BUFFERS)
    }

    /// The invocations that a workgroup may have, of those that a block could use.
    pub fn most_invocations(&self) -> u32 {
        self.invocations.unwrap_or(u32::MAX).clamp(LEAST_INVOCATIONS, crate::limits::BLOCK_THREADS)
    }

    /// A class of devices by name: the features that its drivers report. `rdna3`, `nvk` and `arc` also assume
    /// behaviour that only a probe can show, and the others only correct addition and multiplication.
    pub fn profile(name: &str) -> Option<Target> {
        profiles::named(name)
    }

    /// This device without the features that `profile` lacks, and with the lower of their limits. Its
    /// probed arithmetic and its workarounds stay, and so does its subgroup size if the profile has subgroups.
    ///
    /// The size also stays under an unchanged [`Target::minimal`], which stands for the lack of every [`Feature`] and
    /// for the least limits. Clear [`Target::subgroup_size`] to do without subgroups too.
    pub fn restricted_to(&self, profile: &Target) -> Target {
        let mut target = self.clone();
        target
            .capabilities
            .retain(|capability| capability.is_behaviour() || profile.capabilities.contains(capability));
        target.push_constant_bytes = self.push_constant_bytes.min(profile.push_constant_bytes);
        target.shared_bytes = self.shared_bytes.min(profile.shared_bytes);
        let keeps_subgroups = profile.subgroup_size.is_some() || *profile == Target::minimal();
        target.subgroup_size = self.subgroup_size.filter(|_| keeps_subgroups);
        target.lacks.extend(&profile.lacks);
        target.invocations = self.invocations.into_iter().chain(profile.invocations).min();
        target.storage_buffers = self.storage_buffers.into_iter().chain(profile.storage_buffers).min();
        target
    }

    /// Refuses limits that no Vulkan device has, or that no thread form can use.
    fn check_limits(&self) -> Result<(), String> {
        let Target { push_constant_bytes, shared_bytes, subgroup_size, .. } = *self;
        let least = Target::portable();
        if push_constant_bytes < least.push_constant_bytes {
            let least = least.push_constant_bytes;
            return Err(format!(
                "`push_constant_bytes` is {push_constant_bytes}, and every device has {least}"
            ));
        }
        if shared_bytes < least.shared_bytes {
            let least = least.shared_bytes;
            return Err(format!("`shared_bytes` is {shared_bytes}, and every device has {least}"));
        }
        let further = [
            ("invocations", self.invocations, LEAST_INVOCATIONS),
            ("storage_buffers", self.storage_buffers, LEAST_STORAGE_BUFFERS),
        ];
        for (name, limit, least) in further {
            if let Some(limit) = limit.filter(|&limit| limit < least) {
                return Err(format!("`{name}` is {limit}, and every device has {least}"));
            }
        }
        match subgroup_size {
            None | Some(4 | 8 | 16 | 32 | 64) => Ok(()),
            Some(size) => Err(format!("`subgroup_size` is {size}, and must be 4, 8, 16, 32, 64 or null")),
        }
    }
}

/// Reads a profile's name, or the JSON object that a target is serialised to. The error says what is wrong.
impl FromStr for Target {
    type Err = String;

    fn from_str(text: &str) -> Result<Target, String> {
        if !text.starts_with('{') {
            let names = Target::PROFILES.join(", ");
            return Target::profile(text).ok_or(format!("there is no profile `{text}`; choose from {names}"));
        }
        // By way of a value, so that no message has a position: the text may be only part of the user's file.
        let target: Target = serde_json::from_str(text)
            .and_then(serde_json::from_value)
            .map_err(|error| format!("the target cannot be read: {error}"))?;
        target.check_limits()?;
        Ok(target)
    }
}

impl Default for Target {
    fn default() -> Target {
        Target::portable()
    }
}
