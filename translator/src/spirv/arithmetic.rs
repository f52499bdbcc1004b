//! Integer and floating-point instructions.

use rspirv::dr::Operand;
use rspirv::spirv::{Decoration, GlslStd450Op as Glsl, Op as Spv, Word};

use super::Emitter;
use super::module::{Ty, ids};
use crate::ir::{Binary, Compare, Float, FloatOp, Unary, Value};
use crate::ptx::{ApproxOp, Format, Relations, Rounding};

/// An instruction of the core or of the extended set.
enum Opcode {
    Core(Spv),
    Extended(Glsl),
}
use Opcode::{Core, Extended};

impl Emitter<'_> {
    fn opcode(&mut self, opcode: Opcode, ty: Ty, args: Vec<Word>) -> Word {
        match opcode {
            Core(op) => self.op(op, ty, ids(args)),
            Extended(op) => {
                let head = vec![Operand::IdRef(self.module.glsl), Operand::LiteralExtInstInteger(op as u32)];
                self.op(Spv::ExtInst, ty, [head, ids(args)].concat())
            }
        }
    }

    pub(super) fn unary(&mut self, op: Unary, ty: Ty, a: Value) -> Word {
        let opcode = match op {
            Unary::Not if ty == Ty::Bool => Core(Spv::LogicalNot),
            Unary::Not => Core(Spv::Not),
            Unary::CountOnes => Core(Spv::BitCount),
            Unary::TopBit => Extended(Glsl::FindUMsb),
            Unary::Reverse => Core(Spv::BitReverse),
            Unary::ZeroExtend | Unary::Truncate => Core(Spv::UConvert),
            Unary::SignExtend => Core(Spv::SConvert),
        };
        let args = vec![self.bits(a)];
        self.opcode(opcode, ty, args)
    }

    pub(super) fn binary(&mut self, op: Binary, ty: Ty, a: Value, b: Value) -> Word {
        let args = vec![self.bits(a), self.bits(b)];
        let logic = |on_booleans, on_bits| Core(if ty == Ty::Bool { on_booleans } else { on_bits });
        let opcode = match op {
            Binary::Add => Core(Spv::IAdd),
            Binary::Subtract => Core(Spv::ISub),
            Binary::Multiply => Core(Spv::IMul),
            Binary::MultiplyHigh { signed } => {
                let half = self.module.ty(ty);
                let halves = self.module.share(Spv::TypeStruct, None, ids([half, half]));
                let product = self.typed_op(
                    if signed { Spv::SMulExtended } else { Spv::UMulExtended },
                    halves,
                    ids(args),
                );
                return self.extract(ty, product, 1);
            }
            Binary::Dot { left_signed, right_signed } => {
                return self.dot([a, b], [left_signed, right_signed]);
            }
            Binary::Divide { signed } => Core(if signed { Spv::SDiv } else { Spv::UDiv }),
            Binary::Remainder => Core(Spv::UMod),
            Binary::Minimum { signed } => Extended(if signed { Glsl::SMin } else { Glsl::UMin }),
            Binary::Maximum { signed } => Extended(if signed { Glsl::SMax } else { Glsl::UMax }),
            Binary::And => logic(Spv::LogicalAnd, Spv::BitwiseAnd),
            Binary::Or => logic(Spv::LogicalOr, Spv::BitwiseOr),
            Binary::Xor => logic(Spv::LogicalNotEqual, Spv::BitwiseXor),
            Binary::ShiftLeft => Core(Spv::ShiftLeftLogical),
            Binary::ShiftRight { signed } => {
                Core(if signed { Spv::ShiftRightArithmetic } else { Spv::ShiftRightLogical })
            }
        };
        self.opcode(opcode, ty, args)
    }

    pub(super) fn compare(&mut self, op: Compare, a: Value, b: Value) -> Word {
        let op = match op {
            Compare::Equal => Spv::IEqual,
            Compare::NotEqual => Spv::INotEqual,
            Compare::Less { signed: true } => Spv::SLessThan,
            Compare::Less { signed: false } => Spv::ULessThan,
            Compare::LessOrEqual { signed: true } => Spv::SLessThanEqual,
            Compare::LessOrEqual { signed: false } => Spv::ULessThanEqual,
        };
        self.apply(op, Ty::Bool, &[a, b])
    }

    fn widen_f16(&mut self, bits: Value) -> Word {
        let args = vec![self.bits(bits)];
        let pair = self.opcode(Extended(Glsl::UnpackHalf2x16), Ty::FloatPair, args);
        self.extract(Ty::Float(32), pair, 0)
    }

    pub(super) fn native(&mut self, float: Float, args: &[Value]) -> (Word, Ty) {
        let own = Ty::Float(float.format.bits());
        let (from, to) = match float.op {
            FloatOp::Convert { from: Format::F16 } => return (self.widen_f16(args[0]), own),
            FloatOp::Convert { from } => (Ty::Float(from.bits()), own),
            FloatOp::FromInteger { .. } => (self.f.ty(args[0]).into(), own),
            FloatOp::Compare(_) | FloatOp::ToInteger { .. } => (own, float.result_type().into()),
            _ => (own, own),
        };
        let opcode = match float.op {
            FloatOp::Add => Core(Spv::FAdd),
            FloatOp::Subtract => Core(Spv::FSub),
            FloatOp::Multiply => Core(Spv::FMul),
            FloatOp::Divide => Core(Spv::FDiv),
            FloatOp::Fma => Extended(Glsl::Fma),
            FloatOp::Sqrt => Extended(Glsl::Sqrt),
            FloatOp::Minimum => Extended(Glsl::NMin),
            FloatOp::Maximum => Extended(Glsl::NMax),
            FloatOp::Absolute => Extended(Glsl::FAbs),
            FloatOp::Approx(ApproxOp::ReciprocalSqrt) => Extended(Glsl::InverseSqrt),
            FloatOp::Compare(relations) => Core(comparison(relations)),
            FloatOp::Convert { .. } => Core(Spv::FConvert),
            FloatOp::FromInteger { signed } => Core(if signed { Spv::ConvertSToF } else { Spv::ConvertUToF }),
            FloatOp::ToInteger { signed, .. } => {
                Core(if signed { Spv::ConvertFToS } else { Spv::ConvertFToU })
            }
            FloatOp::Integral => Extended(match float.rounding {
                Rounding::Nearest => Glsl::RoundEven,
                Rounding::Zero => Glsl::Trunc,
                Rounding::Down => Glsl::Floor,
                Rounding::Up => Glsl::Ceil,
            }),
            other => unreachable!("{other:?} is never left to the device"),
        };
        let args = args.iter().map(|&arg| self.as_type(arg, from)).collect();
        let id = self.opcode(opcode, to, args);
        // Conversions need this too: without it, lavapipe 26 drops one to f32 that is followed by one back.
        if !float.loose && to != Ty::Bool {
            self.module.decorate(id, Decoration::NoContraction, None);
        }
        (id, to)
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
