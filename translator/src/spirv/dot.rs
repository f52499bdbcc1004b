//! Integer dot products, of `SPV_KHR_integer_dot_product`.

use rspirv::spirv::{Capability, Op as Spv, PackedVectorFormat, Word};

use super::Emitter;
use super::module::{WORD, ids};
use crate::ir::Value;

impl Emitter<'_> {
    /// Of two words of four bytes, which are signed or not.
    pub(super) fn dot(&mut self, [x, y]: [Value; 2], signed: [bool; 2]) -> Word {
        self.module.extension("SPV_KHR_integer_dot_product");
        self.module.capability(Capability::DotProduct);
        self.module.capability(Capability::DotProductInput4x8BitPacked);
        let (op, factors) = match signed {
            [true, true] => (Spv::SDot, [x, y]),
            [true, false] => (Spv::SUDot, [x, y]),
            [false, true] => (Spv::SUDot, [y, x]),
            [false, false] => (Spv::UDot, [x, y]),
        };
        let mut operands = ids(factors.map(|factor| self.bits(factor)));
        operands.push(PackedVectorFormat::PackedVectorFormat4x8Bit.into());
        self.op(op, WORD, operands)
    }
}
