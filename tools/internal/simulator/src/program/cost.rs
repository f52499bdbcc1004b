//! What an instruction adds to a dispatch's count. It does not depend on how the simulator executes it.

use rspirv::dr::{self, Operand};
use rspirv::spirv::Op;

use super::Space;
use super::decoder::Decoder;
use super::types::Type;

/// The most that one load or store moves for a lane.
const ACCESS_BYTES: u32 = 16;
/// M × N × K × the bits of a factor, for the largest product that is one instruction on NVIDIA's chips.
const PRODUCT_BITS: u32 = 16 * 8 * 16 * 16;

impl Decoder<'_> {
    /// For an instruction that has been decoded.
    pub fn cost(&self, instruction: &dr::Instruction) -> u32 {
        let (operands, ty) = (&instruction.operands[..], self.result_type(instruction));
        let result = instruction.result_id.and_then(|result| self.values.get(&result));
        if result
            .is_some_and(|value| value.registers.iter().all(|register| self.constants.contains_key(register)))
        {
            return 0;
        }
        match instruction.class.opcode {
            Op::Phi | Op::SelectionMerge | Op::LoopMerge | Op::Branch => 0,
            // Drivers inline every call.
            Op::FunctionCall | Op::Return | Op::ReturnValue | Op::Unreachable => 0,
            Op::Bitcast | Op::CopyObject | Op::CopyLogical | Op::ConvertUToPtr | Op::ConvertPtrToU => 0,
            Op::CompositeConstruct | Op::CompositeExtract | Op::CompositeInsert | Op::VectorShuffle => 0,
            Op::BranchConditional | Op::Switch => self.variables(&operands[..1]),
            Op::AccessChain | Op::InBoundsAccessChain | Op::PtrAccessChain => self.variables(&operands[1..]),
            Op::Load | Op::CooperativeMatrixLoadKHR => self.access_cost(&operands[0], &ty),
            Op::Store | Op::CooperativeMatrixStoreKHR => {
                self.access_cost(&operands[0], &self.value(&operands[1]).ty)
            }
            Op::CooperativeMatrixMulAddKHR => {
                let factor = self.value(&operands[0]).ty;
                let sizes = factor.layout().zip(ty.layout());
                let products = sizes.map_or(0, |(a, result)| result.rows * result.columns * a.columns);
                (products * u32::from(factor.bits())).div_ceil(PRODUCT_BITS)
            }
            Op::Dot => components(&self.value(&operands[0]).ty),
            Op::GroupNonUniformBallot => 1,
            _ => components(&ty),
        }
    }

    /// How many of some scalars are not constants.
    fn variables(&self, operands: &[Operand]) -> u32 {
        operands.iter().filter(|operand| !self.constants.contains_key(&self.scalar(operand))).count() as u32
    }

    fn access_cost(&self, pointer: &Operand, ty: &Type) -> u32 {
        match self.pointer(pointer).space {
            Space::Private | Space::PushConstants => 0,
            Space::Global | Space::Bound | Space::Shared => ty.bytes().div_ceil(ACCESS_BYTES),
        }
    }
}

fn components(ty: &Type) -> u32 {
    match ty {
        Type::Void => 1,
        // Both halves of a product, or a sum and its carry, come from one instruction.
        Type::Struct(members) => members.first().map_or(0, |member| components(&member.ty)),
        _ if ty.is_float() && ty.bits() == 16 => ty.scalars().div_ceil(2) as u32,
        _ => ty.scalars() as u32,
    }
}
