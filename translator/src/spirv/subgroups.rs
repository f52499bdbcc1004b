//! Subgroup operations: shuffles, ballots and arithmetic.

use rspirv::dr::Operand;
use rspirv::spirv::{Capability, GroupOperation, Op as Spv, Scope, Word};

use super::module::{Ty, WORD, ids};
use super::{Emitter, Typed};
use crate::ir::{Binary, Combine, Extent, Reduction, Value};

impl Emitter<'_> {
    pub(super) fn subgroup_scope(&mut self) -> Operand {
        Operand::IdScope(self.module.word(Scope::Subgroup as u32))
    }

    pub(super) fn shuffle(&mut self, op: Spv, ty: Ty, args: &[Value]) -> Word {
        self.module.capability(Capability::GroupNonUniformShuffle);
        self.in_subgroup(op, ty, args)
    }

    pub(super) fn ballot(&mut self, ty: Ty, args: &[Value]) -> Word {
        self.module.capability(Capability::GroupNonUniformBallot);
        self.in_subgroup(Spv::GroupNonUniformBallot, ty, args)
    }

    fn in_subgroup(&mut self, op: Spv, ty: Ty, args: &[Value]) -> Word {
        let mut operands = vec![self.subgroup_scope()];
        operands.extend(ids(args.iter().map(|&arg| self.bits(arg))));
        self.op(op, ty, operands)
    }

    pub(super) fn reduce(&mut self, reduction: Reduction, value: Value) -> Typed {
        let ty = if reduction.op == Combine::FloatAdd { Ty::Float(32) } else { WORD };
        let (capability, operation) = match reduction.extent {
            Extent::Whole => (Capability::GroupNonUniformArithmetic, GroupOperation::Reduce),
            Extent::Prefix => (Capability::GroupNonUniformArithmetic, GroupOperation::InclusiveScan),
            Extent::Tile(_) => (Capability::GroupNonUniformClustered, GroupOperation::ClusteredReduce),
        };
        self.module.capability(capability);
        let scope = self.subgroup_scope();
        let mut operands = vec![scope, operation.into(), Operand::IdRef(self.as_type(value, ty))];
        if let Extent::Tile(lanes) = reduction.extent {
            operands.push(Operand::IdRef(self.module.word(lanes.into())));
        }
        Typed { id: self.op(opcode(reduction.op), ty, operands), ty }
    }
}

fn opcode(op: Combine) -> Spv {
    let op = match op {
        Combine::Integer(op) => op,
        Combine::FloatAdd => return Spv::GroupNonUniformFAdd,
    };
    match op {
        Binary::Add => Spv::GroupNonUniformIAdd,
        Binary::Minimum { signed: true } => Spv::GroupNonUniformSMin,
        Binary::Minimum { signed: false } => Spv::GroupNonUniformUMin,
        Binary::Maximum { signed: true } => Spv::GroupNonUniformSMax,
        Binary::Maximum { signed: false } => Spv::GroupNonUniformUMax,
        Binary::And => Spv::GroupNonUniformBitwiseAnd,
        Binary::Or => Spv::GroupNonUniformBitwiseOr,
        Binary::Xor => Spv::GroupNonUniformBitwiseXor,
        Binary::Subtract
        | Binary::Multiply
        | Binary::MultiplyHigh { .. }
        | Binary::Dot { .. }
        | Binary::Divide { .. }
        | Binary::Remainder
        | Binary::ShiftLeft
        | Binary::ShiftRight { .. } => unreachable!("lanes do not combine words by {op:?}"),
    }
}
