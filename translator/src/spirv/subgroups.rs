//! Subgroup arithmetic.

use rspirv::dr::Operand;
use rspirv::spirv::{Capability, GroupOperation, Op as Spv, Scope, Word};

use super::Emitter;
use super::module::{Ty, WORD};
use crate::ir::{Binary, Combine, Extent, Reduction, Value};

impl Emitter<'_> {
    /// Gives the result with its type.
    pub(super) fn reduce(&mut self, reduction: Reduction, value: Value) -> (Word, Ty) {
        let ty = if reduction.op == Combine::FloatAdd { Ty::Float(32) } else { WORD };
        let (capability, operation) = match reduction.extent {
            Extent::Whole => (Capability::GroupNonUniformArithmetic, GroupOperation::Reduce),
            Extent::Prefix => (Capability::GroupNonUniformArithmetic, GroupOperation::InclusiveScan),
            Extent::Tile(_) => (Capability::GroupNonUniformClustered, GroupOperation::ClusteredReduce),
        };
        self.module.capability(capability);
        let scope = Operand::IdScope(self.module.word(Scope::Subgroup as u32));
        let mut operands = vec![scope, operation.into(), Operand::IdRef(self.as_type(value, ty))];
        if let Extent::Tile(lanes) = reduction.extent {
            operands.push(Operand::IdRef(self.module.word(lanes.into())));
        }
        (self.op(opcode(reduction.op), ty, operands), ty)
    }
}

fn opcode(op: Combine) -> Spv {
    let Combine::Integer(op) = op else { return Spv::GroupNonUniformFAdd };
    match op {
        Binary::Add => Spv::GroupNonUniformIAdd,
        Binary::Minimum { signed: true } => Spv::GroupNonUniformSMin,
        Binary::Minimum { signed: false } => Spv::GroupNonUniformUMin,
        Binary::Maximum { signed: true } => Spv::GroupNonUniformSMax,
        Binary::Maximum { signed: false } => Spv::GroupNonUniformUMax,
        Binary::And => Spv::GroupNonUniformBitwiseAnd,
        Binary::Or => Spv::GroupNonUniformBitwiseOr,
        Binary::Xor => Spv::GroupNonUniformBitwiseXor,
        other => unreachable!("lanes do not combine words by {other:?}"),
    }
}
