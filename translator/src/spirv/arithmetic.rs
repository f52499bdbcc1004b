//! Integer instructions.

use rspirv::dr::Operand;
use rspirv::spirv::{GlslStd450Op as Glsl, Op as Spv, Word};

use super::Emitter;
use super::module::{Ty, ids};
use crate::ir::{Binary, Compare, Unary, Value};

/// An instruction of the core or of the extended set.
pub enum Opcode {
    Core(Spv),
    Extended(Glsl),
}
use Opcode::{Core, Extended};

impl Emitter<'_> {
    pub(super) fn opcode(&mut self, opcode: Opcode, ty: Ty, args: Vec<Word>) -> Word {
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
                let op = if signed { Spv::SMulExtended } else { Spv::UMulExtended };
                let product = self.typed_op(op, halves, ids(args));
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
}
