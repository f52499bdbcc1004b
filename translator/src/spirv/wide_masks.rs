//! [`crate::Workaround::WideMasks`]. It concerns the linked routines too, so it is done on SPIR-V.

use rspirv::dr::{Instruction, Operand};
use rspirv::spirv::{BuiltIn, Op as Spv, StorageClass, Word};

use super::Emitter;
use super::module::{Module, Ty, WORD, ids};

const WIDE: Ty = Ty::Int(64);
/// An operand is hidden by adding this openly and taking it away unseen. A hidden zero would do, but each time that Mesa
/// finds `0 + zero` it visits all uses of that, which takes quadratic time.
const BIAS: u64 = 0x2d5b_c3a7;

impl Emitter<'_> {
    /// A variable that holds the negative of [`BIAS`], which the driver cannot see and every function can read.
    pub(super) fn hidden_bias(&mut self) -> Word {
        // No dispatch has zero workgroups, but the driver does not use that.
        let groups = self.component(BuiltIn::NumWorkgroups, 0);
        let zero = self.module.word(0);
        let bias = self.module.word(BIAS.wrapping_neg() as u32);
        let never = self.op(Spv::IEqual, Ty::Bool, ids([groups, zero]));
        let ty = self.module.ty(WIDE);
        // None of these is an instruction whose operands are hidden.
        let word = self.op(Spv::Select, WORD, ids([never, zero, bias]));
        let hidden = self.op(Spv::SConvert, WIDE, ids([word]));
        let variable = self.module.variable(StorageClass::Private, ty, "bias");
        self.effect(Spv::Store, ids([variable, hidden]));
        variable
    }
}

/// Hides the operands of each 64-bit instruction that the driver might find to be a constant mask.
pub fn hide_masks(module: &mut Module, variable: Word) {
    let wide = Some(module.ty(WIDE));
    let narrow = Some(module.ty(WORD));
    let mut functions = std::mem::take(&mut module.parts.functions);
    for block in functions.iter_mut().flat_map(|function| &mut function.blocks) {
        for mut instruction in std::mem::take(&mut block.instructions) {
            // The operands to hide.
            let visible = match instruction.class.opcode {
                _ if instruction.result_type != wide => 0..0,
                Spv::BitwiseAnd | Spv::BitwiseOr | Spv::BitwiseXor | Spv::UMod => 0..2,
                Spv::ShiftLeftLogical | Spv::ShiftRightLogical | Spv::UConvert => 0..1,
                Spv::Select => 1..3,
                _ => 0..0,
            };
            let ty = if instruction.class.opcode == Spv::UConvert { narrow } else { wide };
            for operand in &mut instruction.operands[visible] {
                let bias = Operand::IdRef(module.constant(if ty == wide { WIDE } else { WORD }, BIAS));
                let mut emit = |op, ty, operands| {
                    let id = module.id();
                    block.instructions.push(Instruction::new(op, ty, Some(id), operands));
                    Operand::IdRef(id)
                };
                let mut hidden = emit(Spv::Load, wide, ids([variable]));
                if ty == narrow {
                    hidden = emit(Spv::UConvert, narrow, vec![hidden]);
                }
                let biased = emit(Spv::IAdd, ty, vec![operand.clone(), bias]);
                *operand = emit(Spv::IAdd, ty, vec![biased, hidden]);
            }
            block.instructions.push(instruction);
        }
    }
    module.parts.functions = functions;
}
