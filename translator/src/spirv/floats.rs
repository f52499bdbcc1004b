//! Floating-point instructions, and the float controls that they rely on.

use std::collections::BTreeSet;

use rspirv::spirv::{self as spv, Decoration, FPFastMathMode, GlslStd450Op as Glsl, Op as Spv, Word};

use super::Emitter;
use super::arithmetic::Opcode::{self, Core, Extended};
use super::module::{Module, Ty, ids};
use crate::Capability::{self, *};
use crate::ir::{Float, FloatOp, Shape, Value};
use crate::ptx::{ApproxOp, Format, Relations, Rounding};
use crate::target::Needs;

/// A module has the modes that legalisation relied on, and those that cost nothing.
pub fn declare_float_controls(module: &mut Module, main: Word, needs: &mut Needs) {
    let special = (spv::Capability::SignedZeroInfNanPreserve, spv::ExecutionMode::SignedZeroInfNanPreserve);
    let nearest = (spv::Capability::RoundingModeRTE, spv::ExecutionMode::RoundingModeRTE);
    let preserve = (spv::Capability::DenormPreserve, spv::ExecutionMode::DenormPreserve);
    let flush = (spv::Capability::DenormFlushToZero, spv::ExecutionMode::DenormFlushToZero);
    let relies_on = |capability| needs.used.contains(&capability);
    // On some devices, f16 and f64 must have the same subnormal mode.
    let preserves_others = relies_on(PreserveSubnormals16) || relies_on(PreserveSubnormals64);
    let controls = [
        (16, Float16, special, true),
        (32, SpecialValues32, special, true),
        (64, SpecialValues64, special, true),
        (16, Float16, nearest, true),
        (32, RoundToNearest32, nearest, true),
        (64, RoundToNearest64, nearest, true),
        (16, PreserveSubnormals16, preserve, preserves_others),
        (32, PreserveSubnormals32, preserve, relies_on(PreserveSubnormals32)),
        (64, PreserveSubnormals64, preserve, preserves_others),
        (32, FlushSubnormals32, flush, relies_on(FlushSubnormals32)),
    ];
    for (bits, needed, (capability, mode), is_wanted) in controls {
        if is_wanted && module.has_float(bits) && needs.take(&[needed]) {
            module.capability(capability);
            module.execution_mode(main, mode, &[bits]);
        }
    }
}

fn type_of(shape: Shape) -> Ty {
    if shape.packed { Ty::FloatPair(shape.format.bits()) } else { Ty::Float(shape.format.bits()) }
}

impl Emitter<'_> {
    pub(super) fn native(&mut self, float: Float, args: &[Value]) -> (Word, Ty) {
        let has_halves =
            [PreserveSubnormals16, Subnormals16].iter().any(|keeps| self.relied_on.contains(keeps));
        if float.op == (FloatOp::Convert { from: Format::F16 }) && !has_halves {
            let args = vec![self.bits(args[0])];
            let pair = self.opcode(Extended(Glsl::UnpackHalf2x16), Ty::FloatPair(32), args);
            return (self.extract(Ty::Float(32), pair, 0), Ty::Float(32));
        }
        let from = float.reads().map_or(self.f.ty(args[0]).into(), type_of);
        let to = match float.op {
            FloatOp::Compare(_) | FloatOp::ToInteger { .. } => float.result_type().into(),
            _ => type_of(float.shape()),
        };
        let opcode = opcode(float, &self.relied_on);
        if matches!(opcode, Core(Spv::FmaKHR)) {
            self.module.extension("SPV_KHR_fma");
            self.module.capability(spv::Capability::FMAKHR);
        }
        let args = args.iter().map(|&arg| self.as_type(arg, from)).collect();
        let id = self.opcode(opcode, to, args);

        if float.op.is_extended() && self.relied_on.contains(&FloatControls2) {
            self.module.extension("SPV_KHR_float_controls2");
            self.module.capability(spv::Capability::FloatControls2);
            let allowed = if float.loose { FPFastMathMode::ALLOW_CONTRACT } else { FPFastMathMode::NONE };
            self.module.decorate(id, Decoration::FPFastMathMode, Some(allowed.into()));
        } else if !float.loose && to != Ty::Bool {
            // Conversions need this too: without it, lavapipe 26 drops one to f32 that is followed by one back.
            self.module.decorate(id, Decoration::NoContraction, None);
        }
        (id, to)
    }

    /// The same bits as another type. An f16 lies in the low half of a word whose other half is zero.
    pub(super) fn cast(&mut self, mut id: Word, from: Ty, to: Ty) -> Word {
        let (half, pair) = (Ty::Float(16), Ty::FloatPair(16));
        if from == half {
            let zero = self.module.constant(half, 0);
            id = self.op(Spv::CompositeConstruct, pair, ids([id, zero]));
        }
        let (whole_from, whole_to) =
            (if from == half { pair } else { from }, if to == half { pair } else { to });
        if whole_from != whole_to {
            id = self.op(Spv::Bitcast, whole_to, ids([id]));
        }
        if to == half { self.extract(half, id, 0) } else { id }
    }
}

fn opcode(float: Float, relied_on: &BTreeSet<Capability>) -> Opcode {
    let fma_instruction = match float.format {
        Format::F16 => FmaInstruction16,
        Format::F32 => FmaInstruction32,
        _ => FmaInstruction64,
    };
    match float.op {
        FloatOp::Add => Core(Spv::FAdd),
        FloatOp::Subtract => Core(Spv::FSub),
        FloatOp::Multiply => Core(Spv::FMul),
        FloatOp::Divide => Core(Spv::FDiv),
        FloatOp::Fma if relied_on.contains(&fma_instruction) => Core(Spv::FmaKHR),
        FloatOp::Fma => Extended(Glsl::Fma),
        FloatOp::Sqrt => Extended(Glsl::Sqrt),
        FloatOp::Minimum => Extended(Glsl::NMin),
        FloatOp::Maximum => Extended(Glsl::NMax),
        FloatOp::Absolute => Extended(Glsl::FAbs),
        FloatOp::Negate => Core(Spv::FNegate),
        FloatOp::Approx(ApproxOp::ReciprocalSqrt) => Extended(Glsl::InverseSqrt),
        FloatOp::Approx(ApproxOp::Exp2) => Extended(Glsl::Exp2),
        FloatOp::Approx(ApproxOp::Log2) => Extended(Glsl::Log2),
        FloatOp::Approx(ApproxOp::Sin) => Extended(Glsl::Sin),
        FloatOp::Approx(ApproxOp::Cos) => Extended(Glsl::Cos),
        FloatOp::Compare(relations) => Core(comparison(relations)),
        FloatOp::Convert { .. } => Core(Spv::FConvert),
        FloatOp::FromInteger { signed } => Core(if signed { Spv::ConvertSToF } else { Spv::ConvertUToF }),
        FloatOp::ToInteger { signed, .. } => Core(if signed { Spv::ConvertFToS } else { Spv::ConvertFToU }),
        FloatOp::Integral => Extended(match float.rounding {
            Rounding::Nearest => Glsl::RoundEven,
            Rounding::Zero => Glsl::Trunc,
            Rounding::Down => Glsl::Floor,
            Rounding::Up => Glsl::Ceil,
        }),
        FloatOp::Approx(_) | FloatOp::Saturate | FloatOp::Canonicalise => {
            unreachable!("{:?} is never left to the device", float.op)
        }
    }
}

fn comparison(relations: Relations) -> Spv {
    let (ordered, unordered) = match (relations.less, relations.equal, relations.greater) {
        (true, false, false) => (Spv::FOrdLessThan, Spv::FUnordLessThan),
        (true, true, _) => (Spv::FOrdLessThanEqual, Spv::FUnordLessThanEqual),
        (true, false, true) => (Spv::FOrdNotEqual, Spv::FUnordNotEqual),
        (false, false, _) => (Spv::FOrdGreaterThan, Spv::FUnordGreaterThan),
        (false, true, true) => (Spv::FOrdGreaterThanEqual, Spv::FUnordGreaterThanEqual),
        (false, true, false) => (Spv::FOrdEqual, Spv::FUnordEqual),
    };
    if relations.unordered { unordered } else { ordered }
}
