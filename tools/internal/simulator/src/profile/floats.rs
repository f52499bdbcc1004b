//! What each driver reports of floats. Each array is for f16, f32 and f64.

use ash::vk::ShaderFloatControlsIndependence as Independence;

pub struct Floats {
    pub special_values: [bool; 3],
    pub round_to_nearest: [bool; 3],
    pub preserve_subnormals: [bool; 3],
    pub flush_subnormals: [bool; 3],
    pub subnormal_independence: Independence,
    pub rounding_independence: Independence,
    pub controls2: bool,
    /// `OpFmaKHR`.
    pub fma: [bool; 3],
    pub global_atomics: FloatAtomics,
    pub shared_atomics: FloatAtomics,
    /// Not reported: whether GLSL's `Fma` is fused, and whether f32 subnormals are kept unasked.
    pub fuses: bool,
    pub keeps_subnormals32: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct FloatAtomics {
    /// Loads, stores and exchanges.
    pub plain: [bool; 3],
    pub add: [bool; 3],
}

const ALL: [bool; 3] = [true; 3];
const NONE: [bool; 3] = [false; 3];
const F16: [bool; 3] = [true, false, false];
const F32: [bool; 3] = [false, true, false];
const F16_F32: [bool; 3] = [true, true, false];
const F32_F64: [bool; 3] = [false, true, true];

pub const NVIDIA: Floats = Floats {
    special_values: ALL,
    round_to_nearest: ALL,
    preserve_subnormals: F16,
    flush_subnormals: NONE,
    subnormal_independence: Independence::ALL,
    rounding_independence: Independence::ALL,
    controls2: true,
    // The extension came with the developer driver 580.94.03.
    fma: ALL,
    global_atomics: FloatAtomics { plain: F32_F64, add: F32_F64 },
    shared_atomics: FloatAtomics { plain: F32_F64, add: F32_F64 },
    fuses: true,
    keeps_subnormals32: true,
};

pub const NVK: Floats = Floats { preserve_subnormals: ALL, flush_subnormals: F32, ..NVIDIA };

pub const VEGA: Floats = Floats {
    preserve_subnormals: ALL,
    flush_subnormals: ALL,
    subnormal_independence: Independence::TYPE_32_ONLY,
    rounding_independence: Independence::TYPE_32_ONLY,
    global_atomics: FloatAtomics { plain: F32_F64, add: NONE },
    shared_atomics: FloatAtomics { plain: F32_F64, add: F32 },
    // Before RDNA 2, RADV compiles `Fma` to the faster instruction, which rounds twice.
    fuses: false,
    keeps_subnormals32: false,
    ..NVIDIA
};

pub const RDNA3: Floats =
    Floats { global_atomics: FloatAtomics { plain: F32_F64, add: F32 }, fuses: true, ..VEGA };

pub const IRIS: Floats = Floats {
    preserve_subnormals: ALL,
    flush_subnormals: F32_F64,
    rounding_independence: Independence::NONE,
    fma: F16_F32,
    global_atomics: FloatAtomics { plain: F32, add: NONE },
    shared_atomics: FloatAtomics { plain: F32, add: NONE },
    keeps_subnormals32: false,
    ..NVIDIA
};

pub const ARC: Floats = Floats { global_atomics: FloatAtomics { plain: F32, add: F32 }, ..IRIS };

pub const APPLE: Floats = Floats {
    special_values: F16_F32,
    round_to_nearest: F16_F32,
    preserve_subnormals: NONE,
    flush_subnormals: NONE,
    subnormal_independence: Independence::NONE,
    ..ARC
};

pub const ADRENO: Floats = Floats {
    special_values: F16_F32,
    round_to_nearest: F16_F32,
    preserve_subnormals: NONE,
    flush_subnormals: F16_F32,
    rounding_independence: Independence::ALL,
    // Turnip has it. Without it, one profile has nothing that Debian 12's validation layer refuses.
    controls2: false,
    fma: NONE,
    fuses: false,
    ..IRIS
};

pub const MALI: Floats = Floats {
    preserve_subnormals: F16_F32,
    subnormal_independence: Independence::NONE,
    controls2: true,
    fma: F16_F32,
    global_atomics: FloatAtomics { plain: NONE, add: NONE },
    shared_atomics: FloatAtomics { plain: NONE, add: NONE },
    fuses: true,
    keeps_subnormals32: true,
    ..ADRENO
};

/// Vulkan 1.1 has no float controls.
pub const MINIMAL: Floats = Floats {
    special_values: NONE,
    round_to_nearest: NONE,
    preserve_subnormals: NONE,
    flush_subnormals: NONE,
    subnormal_independence: Independence::NONE,
    rounding_independence: Independence::NONE,
    controls2: false,
    fma: NONE,
    global_atomics: FloatAtomics { plain: NONE, add: NONE },
    shared_atomics: FloatAtomics { plain: NONE, add: NONE },
    fuses: false,
    keeps_subnormals32: false,
};
