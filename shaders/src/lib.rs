//! Arithmetic that Vulkan devices lack, written in WGSL and compiled at build time.
//!
//! This crate is an internal part of `ptxvk-translator`, which links into a kernel the routines that it
//! calls. It has no stable interface of its own.
//!
//! Every routine is a pure function of integers, and none holds a loop: on lavapipe 22 each loop that is
//! visited, even in an untaken branch, spends an iteration budget that the kernel needs.

pub mod tables;

/// A SPIR-V module without entry points, in which each [`Routine`] has an `OpName`.
pub static LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/library.spv"));

macro_rules! routines {
    ($(#[$attribute:meta])* $kind:ident: $($variant:ident $name:literal $signature:literal,)*) => {
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $kind {
            $(#[doc = concat!("`", $name, $signature, "`")] $variant,)*
        }

        impl $kind {
            /// The function's name in the WGSL source and in the library.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            /// The function that has this [`name`](Self::name).
            pub fn from_name(name: &str) -> Option<Self> {
                match name {
                    $($name => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }
    };
}

routines! {
    /// A function of [`LIBRARY`]. The WGSL source says how formats and modes are encoded.
    ///
    /// Programs may match on all of these, so none is added or removed, even if the translator no longer calls it.
    Routine:
    MultiplyHigh "multiply_high" "(a: u64, b: u64) -> u64",
    Add "float_add" "(a: u64, b: u64, format: u32, mode: u32) -> u64",
    Multiply "float_multiply" "(a: u64, b: u64, format: u32, mode: u32) -> u64",
    FmaNarrow "float_fma_narrow" "(a: u64, b: u64, c: u64, format: u32, mode: u32) -> u64",
    FmaWide "float_fma_wide" "(a: u64, b: u64, c: u64, format: u32, mode: u32) -> u64",
    FmaThroughDouble "fma_through_double" "(a: u32, b: u32, c: u32) -> u32",
    Divide "float_divide" "(a: u64, b: u64, format: u32, mode: u32) -> u64",
    Sqrt "float_sqrt" "(a: u64, format: u32, mode: u32) -> u64",
    NanResult "nan_result" "(a: u64, b: u64, c: u64, format: u32) -> u64",
    Convert "float_convert" "(a: u64, source: u32, format: u32, mode: u32) -> u64",
    FromInteger "float_from_integer" "(a: u64, is_signed: bool, format: u32, mode: u32) -> u64",
    ToInteger "float_to_integer" "(a: u64, is_signed: bool, width: u32, format: u32, mode: u32) -> u64",
    RoundToIntegral "float_round_to_integral" "(a: u64, format: u32, mode: u32) -> u64",
    Exp2 "approx_exp2" "(a: u32) -> u32",
    Log2 "approx_log2" "(a: u32) -> u32",
    Sine "approx_sine" "(a: u32, quarter_turns: u32) -> u32",
    Tanh "approx_tanh" "(a: u32) -> u32",
    SfuScale "sfu_scale" "(a: u32, power: u32) -> u32",
    SfuReciprocalPosition "sfu_reciprocal_position" "(a: u32, flush: bool) -> u32",
    SfuReciprocal "sfu_reciprocal" "(a: u32, flush: bool, position: u32, row: u64, table_bias: u32) -> u32",
    SfuRootPosition "sfu_root_position" "(a: u32, flush: bool) -> u32",
    SfuSqrt "sfu_sqrt" "(a: u32, flush: bool, position: u32, row: u64, table_bias: u32) -> u32",
    SfuReciprocalSqrt "sfu_reciprocal_sqrt" "(a: u32, flush: bool, position: u32, row: u64, table_bias: u32) -> u32",
    SfuExp2Position "sfu_exp2_position" "(a: u32) -> u32",
    SfuExp2 "sfu_exp2" "(a: u32, position: u32, row: u64, table_bias: u32) -> u32",
    SfuLog2Position "sfu_log2_position" "(a: u32, flush: bool) -> u32",
    SfuLog2 "sfu_log2" "(a: u32, flush: bool, position: u32, row: u64, table_bias: u32) -> u32",
    SfuSinePosition "sfu_sine_position" "(a: u32, quarter_turns: u32) -> u32",
    SfuSine "sfu_sine" "(a: u32, quarter_turns: u32, position: u32, row: u64, table_bias: u32) -> u32",
    TensorRound "tensor_round" "(total: u64, unit: u32, format: u32, mode: u32) -> u32",
    TensorClass "tensor_class" "(a: u32, a_infinity: u32, b: u32, b_infinity: u32) -> u32",
    TexelBits "texel_bits" "(value: u32, element: u32, normalize: bool) -> u32",
    TexelPosition "texel_position" "(coordinate: u32, size: u32, normalized: bool, linear: bool, mode: u32) -> u64",
    TexelIndex "texel_index" "(position: u32, size: u32, mode: u32) -> u32",
    TexelValue "texel_value" "(word: u32, element: u32, normalize: bool) -> u32",
    TexelBlend "texel_blend" "(a: u32, b: u32, weight: u32) -> u32",
}

routines! {
    /// A further function of [`LIBRARY`], for f32 alone.
    #[non_exhaustive]
    Single:
    Fma "single_fma" "(a: u32, b: u32, c: u32, mode: u32) -> u32",
    Divide "single_divide" "(a: u32, b: u32, mode: u32) -> u32",
    Sqrt "single_sqrt" "(a: u32, mode: u32) -> u32",
}
