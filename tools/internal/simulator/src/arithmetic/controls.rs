//! What a pipeline's float controls mean for each instruction.
//!
//! Vulkan lists the instructions that must respect each mode. The worst device respects it in those alone.

use super::float::{FloatOp, FloatOp::*, Operation};
use super::format::{Format, Tininess};
use crate::profile::Maker;
use crate::settings::Accuracy;

/// The arithmetic of one pipeline.
#[derive(Clone, Copy)]
pub struct FloatUnit {
    pub accuracy: Accuracy,
    pub maker: Maker,
    /// By [`width_index`].
    pub controls: [Controls; 3],
}

#[derive(Clone, Copy)]
pub struct Controls {
    pub declared: Option<Subnormals>,
    pub flushes_unasked: bool,
    pub truncates: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Subnormals {
    Preserve,
    Flush,
}

/// The place of f16, f32 or f64 in an array that has something for each.
pub fn width_index(bits: u8) -> usize {
    usize::from(bits / 32)
}

impl FloatUnit {
    /// `bits` is the width of the result if that is a float, and else of the operands.
    pub fn operation(&self, op: FloatOp, bits: u8) -> Operation {
        let operand_bits = match op {
            Convert { from } => from,
            PackHalf => 32,
            _ => bits,
        };
        let (operands, format) = (self.format(op, operand_bits), self.format(op, bits));
        Operation { op, operands, format, is_worst: self.accuracy == Accuracy::Worst, maker: self.maker }
    }

    fn format(&self, op: FloatOp, bits: u8) -> Format {
        let Controls { declared, flushes_unasked, truncates } = self.controls[width_index(bits)];
        let is_worst = self.accuracy == Accuracy::Worst;
        let (flushes_operands, flushes_results) = match declared {
            _ if !is_worst && bits == 32 && self.has_no_subnormals(op) => (true, true),
            Some(Subnormals::Preserve) if is_worst && !must_preserve(op) => (true, true),
            Some(Subnormals::Preserve) => (false, false),
            // Only results must be flushed.
            Some(Subnormals::Flush) if is_worst => (false, !matches!(op, Ldexp | Significand)),
            Some(Subnormals::Flush) => (true, true),
            None => (flushes_unasked, flushes_unasked),
        };
        let tininess = match self.maker {
            Maker::Nvidia if !is_worst => Tininess::Unbounded,
            Maker::Amd if !is_worst => Tininess::AfterRounding,
            _ => Tininess::BeforeRounding,
        };
        Format {
            bits,
            flushes_operands,
            tininess: flushes_results.then_some(tininess),
            // No mode governs the rounding of `PackHalf2x16`.
            truncates: truncates || (is_worst && op == PackHalf),
        }
    }

    /// Whether the hardware for an f32 instruction flushes in every mode.
    fn has_no_subnormals(&self, op: FloatOp) -> bool {
        match op {
            Transcendental(_) => true,
            AtomicAdd { is_global } => is_global && self.maker == Maker::Nvidia,
            _ => false,
        }
    }
}

fn must_preserve(op: FloatOp) -> bool {
    match op {
        Add | Subtract | Multiply | Fused | Unfused | AtomicAdd { .. } | Mix => true,
        Negate | Absolute | Sign | Minimum { .. } | Maximum { .. } | Clamp | Compare { .. } => true,
        Convert { .. } | PackHalf => true,
        Divide | Sqrt | InverseSqrt | Transcendental(_) => false,
        RoundEven | Round | Trunc | Floor | Ceil | Fract | Step | Ldexp | Significand | Exponent => false,
        // To these, a subnormal is like a zero.
        IsNan | IsInfinite | FromInteger { .. } | ToInteger { .. } => false,
    }
}
