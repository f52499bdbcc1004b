//! Integer instructions.

use rspirv::dr::Operand;
use rspirv::spirv::{GlslStd450Op as Glsl, Op as Spv, Word};

use super::Emitter;
use super::module::{Ty, WORD, ids};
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
        let is_signed = matches!(
            op,
            Binary::Divide { signed: true }
                | Binary::Minimum { signed: true }
                | Binary::Maximum { signed: true }
                | Binary::ShiftRight { signed: true }
        );
        let operand = if is_signed { self.signed(ty) } else { ty };
        let right = if matches!(op, Binary::ShiftLeft | Binary::ShiftRight { .. }) { WORD } else { operand };
        let args = vec![self.as_type(a, operand), self.as_type(b, right)];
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
        let result = self.opcode(opcode, operand, args);
        self.cast(result, operand, ty)
    }

    /// The type on which a signed instruction works. naga goes by the type, and not by the instruction.
    pub(super) fn signed(&self, ty: Ty) -> Ty {
        if ty == WORD && self.is_for_naga { Ty::SignedWord } else { ty }
    }

    pub(super) fn select(&mut self, ty: Ty, args: &[Value]) -> Word {
        let mut operands: Vec<_> = args.iter().map(|&arg| self.bits(arg)).collect();
        // Before SPIR-V 1.4, each component of a vector has a condition of its own.
        if let Ty::Words(count) = ty
            && self.module.is_for_vulkan_1_1()
        {
            let boolean = Operand::IdRef(self.module.ty(Ty::Bool));
            let vector = self.module.share(Spv::TypeVector, None, vec![boolean, count.into()]);
            operands[0] =
                self.typed_op(Spv::CompositeConstruct, vector, ids(vec![operands[0]; count as usize]));
        }
        self.op(Spv::Select, ty, ids(operands))
    }

    pub(super) fn compare(&mut self, op: Compare, a: Value, b: Value) -> Word {
        let is_signed = matches!(op, Compare::Less { signed: true } | Compare::LessOrEqual { signed: true });
        let ty = self.f.ty(a).into();
        let ty = if is_signed { self.signed(ty) } else { ty };
        let op = match op {
            Compare::Equal => Spv::IEqual,
            Compare::NotEqual => Spv::INotEqual,
            Compare::Less { signed: true } => Spv::SLessThan,
            Compare::Less { signed: false } => Spv::ULessThan,
            Compare::LessOrEqual { signed: true } => Spv::SLessThanEqual,
            Compare::LessOrEqual { signed: false } => Spv::ULessThanEqual,
        };
        let operands = ids([self.as_type(a, ty), self.as_type(b, ty)]);
        self.op(op, Ty::Bool, operands)
    }
}
