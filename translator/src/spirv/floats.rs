//! Floating-point instructions, and the float controls that they rely on.

use std::collections::BTreeSet;

use rspirv::spirv::{self as spv, Decoration, FPFastMathMode, GlslStd450Op as Glsl, Op as Spv, Word};

use super::arithmetic::Opcode::{self, Core, Extended};
use super::module::{Module, Ty, ids};
use super::{Emitter, Typed};
use crate::Capability::{self, *};
use crate::ir::{Float, FloatOp, Shape, Value};
use crate::ptx::{ApproxOp, Format, Relations, Rounding};
use crate::target::Needs;

/// What a module can ask of the arithmetic of one width.
#[derive(Clone, Copy)]
enum Control {
    SpecialValues,
    RoundToNearest,
    PreserveSubnormals,
    FlushSubnormals,
}

/// Each control at each width, with the capability by which a target has it.
const CONTROLS: [(Control, u32, Capability); 10] = [
    (Control::SpecialValues, 16, Float16),
    (Control::SpecialValues, 32, SpecialValues32),
    (Control::SpecialValues, 64, SpecialValues64),
    (Control::RoundToNearest, 16, Float16),
    (Control::RoundToNearest, 32, RoundToNearest32),
    (Control::RoundToNearest, 64, RoundToNearest64),
    (Control::PreserveSubnormals, 16, PreserveSubnormals16),
    (Control::PreserveSubnormals, 32, PreserveSubnormals32),
    (Control::PreserveSubnormals, 64, PreserveSubnormals64),
    (Control::FlushSubnormals, 32, FlushSubnormals32),
];

impl Control {
    fn declare(self, module: &mut Module, main: Word, bits: u32) {
        use spv::{Capability, ExecutionMode};
        let (capability, mode) = match self {
            Control::SpecialValues => {
                (Capability::SignedZeroInfNanPreserve, ExecutionMode::SignedZeroInfNanPreserve)
            }
            Control::RoundToNearest => (Capability::RoundingModeRTE, ExecutionMode::RoundingModeRTE),
            Control::PreserveSubnormals => (Capability::DenormPreserve, ExecutionMode::DenormPreserve),
            Control::FlushSubnormals => (Capability::DenormFlushToZero, ExecutionMode::DenormFlushToZero),
        };
        if module.is_for_vulkan_1_1() {
            module.extension("SPV_KHR_float_controls");
        }
        module.capability(capability);
        module.execution_mode(main, mode, &[bits]);
    }
}

/// A module has the modes that legalisation relied on, and those that cost nothing.
pub fn declare_float_controls(module: &mut Module, main: Word, needs: &mut Needs) {
    for (control, bits, capability) in CONTROLS {
        let relies_on = |capability| needs.used.contains(&capability);
        let is_wanted = match control {
            Control::SpecialValues | Control::RoundToNearest => true,
            // On some devices, f16 and f64 must have the same subnormal mode.
            Control::PreserveSubnormals if bits != 32 => {
                relies_on(PreserveSubnormals16) || relies_on(PreserveSubnormals64)
            }
            Control::PreserveSubnormals | Control::FlushSubnormals => relies_on(capability),
        };
        if is_wanted && module.has_float(bits) && needs.take(&[capability]) {
            control.declare(module, main, bits);
        }
    }
}

fn type_of(shape: Shape) -> Ty {
    if shape.packed { Ty::FloatPair(shape.format.bits()) } else { Ty::Float(shape.format.bits()) }
}

impl Emitter<'_> {
    pub(super) fn native(&mut self, float: Float, args: &[Value]) -> Typed {
        let has_halves =
            [PreserveSubnormals16, Subnormals16].iter().any(|keeps| self.relied_on.contains(keeps));
        if float.op == (FloatOp::Convert { from: Format::F16 }) && !has_halves {
            // This instruction widens an f16 without the capability for that type.
            let args = vec![self.bits(args[0])];
            let pair = self.opcode(Extended(Glsl::UnpackHalf2x16), Ty::FloatPair(32), args);
            let single = Ty::Float(32);
            return Typed { id: self.extract(single, pair, 0), ty: single };
        }
        let from = float.reads().map_or(self.f.ty(args[0]).into(), type_of);
        let gives_float = !matches!(float.op, FloatOp::Compare(_) | FloatOp::ToInteger { .. });
        let to = if gives_float { type_of(float.shape()) } else { float.result_type().into() };
        let (from, to) = match float.op {
            FloatOp::FromInteger { signed: true } => (self.signed(from), to),
            FloatOp::ToInteger { signed: true, .. } => (from, self.signed(to)),
            FloatOp::Compare(relations) if self.is_for_naga => {
                return self.compare_plainly(relations, from, args);
            }
            _ => (from, to),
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
        Typed { id, ty: to }
    }

    /// A comparison by way of `<`, `<=` and `==`, all ordered. naga drops whether one is ordered.
    fn compare_plainly(&mut self, relations: Relations, ty: Ty, args: &[Value]) -> Typed {
        let Relations { less, equal, greater, unordered } = relations;
        let operands = ids([self.as_type(args[0], ty), self.as_type(args[1], ty)]);
        // An unordered one is the negation of the opposite ordered one.
        let ordered = Relations {
            less: less != unordered,
            equal: equal != unordered,
            greater: greater != unordered,
            unordered: false,
        };
        let mut id = if ordered.less && ordered.greater {
            let sides =
                [Spv::FOrdLessThan, Spv::FOrdGreaterThan].map(|op| self.op(op, Ty::Bool, operands.clone()));
            self.op(Spv::LogicalOr, Ty::Bool, ids(sides))
        } else {
            self.op(comparison(ordered), Ty::Bool, operands)
        };
        if unordered {
            id = self.op(Spv::LogicalNot, Ty::Bool, ids([id]));
        }
        Typed { id, ty: Ty::Bool }
    }

    /// The same bits as another type. An f16 lies in the low half of a word whose other half is zero.
    pub(super) fn cast(&mut self, mut id: Word, from: Ty, to: Ty) -> Word {
        let half = Ty::Float(16);
        let pair = Ty::FloatPair(16);
        // A bitcast keeps the width, so a lone f16 passes through a pair.
        if from == half {
            let zero = self.module.constant(half, 0);
            id = self.op(Spv::CompositeConstruct, pair, ids([id, zero]));
        }
        let whole_from = if from == half { pair } else { from };
        let whole_to = if to == half { pair } else { to };
        if whole_from != whole_to {
            id = self.op(Spv::Bitcast, whole_to, ids([id]));
        }
        if to == half { self.extract(half, id, 0) } else { id }
    }
}

fn opcode(float: Float, relied_on: &BTreeSet<Capability>) -> Opcode {
    let has_fma_instruction = match float.format {
        Format::F16 => relied_on.contains(&FmaInstruction16),
        Format::F32 => relied_on.contains(&FmaInstruction32),
        Format::F64 => relied_on.contains(&FmaInstruction64),
        Format::Bf16 | Format::Tf32 => {
            unreachable!("{:?} is never left to the device", float.format)
        }
    };
    match float.op {
        FloatOp::Add => Core(Spv::FAdd),
        FloatOp::Subtract => Core(Spv::FSub),
        FloatOp::Multiply => Core(Spv::FMul),
        FloatOp::Divide => Core(Spv::FDiv),
        FloatOp::Fma if has_fma_instruction => Core(Spv::FmaKHR),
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
        FloatOp::Approx(
            ApproxOp::Divide | ApproxOp::DivideFull | ApproxOp::Reciprocal | ApproxOp::Sqrt | ApproxOp::Tanh,
        )
        | FloatOp::Saturate
        | FloatOp::Canonicalise => {
            unreachable!("{:?} is never left to the device", float.op)
        }
    }
}

fn comparison(relations: Relations) -> Spv {
    let either = |ordered, unordered| if relations.unordered { unordered } else { ordered };
    match (relations.less, relations.equal, relations.greater) {
        (true, false, false) => either(Spv::FOrdLessThan, Spv::FUnordLessThan),
        (true, true, false) => either(Spv::FOrdLessThanEqual, Spv::FUnordLessThanEqual),
        (true, false, true) => either(Spv::FOrdNotEqual, Spv::FUnordNotEqual),
        (false, false, true) => either(Spv::FOrdGreaterThan, Spv::FUnordGreaterThan),
        (false, true, true) => either(Spv::FOrdGreaterThanEqual, Spv::FUnordGreaterThanEqual),
        (false, true, false) => either(Spv::FOrdEqual, Spv::FUnordEqual),
        (true, true, true) | (false, false, false) => unreachable!("`num` and `nan` become tests for NaNs"),
    }
}
