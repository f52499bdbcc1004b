//! [`crate::Workaround::WideMasks`]. It concerns the linked routines too, so it is done on SPIR-V.

use rspirv::dr::{Instruction, Operand};
use rspirv::spirv::{BuiltIn, Op as Spv, StorageClass, Word};

use super::Emitter;
use super::module::{Module, Ty, WORD, ids};

const WIDE: Ty = Ty::Int(64);

impl Emitter<'_> {
    /// A variable that holds a zero which the driver cannot see, and which every function can read.
    pub(super) fn hidden_zero(&mut self) -> Word {
        let (groups, [none, zero, one]) = (
            self.component(BuiltIn::NumWorkgroups, 0),
            [(WORD, 0), (WIDE, 0), (WIDE, 1)].map(|(ty, bits)| self.module.constant(ty, bits)),
        );
        let (never, ty) = (self.op(Spv::IEqual, Ty::Bool, ids([groups, none])), self.module.ty(WIDE));
        let (hidden, variable) = (
            self.op(Spv::Select, WIDE, ids([never, one, zero])),
            self.module.variable(StorageClass::Private, ty, "zero"),
        );
        self.effect(Spv::Store, ids([variable, hidden]));
        variable
    }
}

/// Hides the operands of each 64-bit instruction that the driver might find to be a constant mask.
pub fn hide_masks(module: &mut Module, zero: Word) {
    let ([wide, narrow], mut functions) =
        ([WIDE, WORD].map(|ty| Some(module.ty(ty))), std::mem::take(&mut module.parts.functions));
    for block in functions.iter_mut().flat_map(|function| &mut function.blocks) {
        for mut instruction in std::mem::take(&mut block.instructions) {
            let visible = match instruction.class.opcode {
                _ if instruction.result_type != wide => 0..0,
                Spv::BitwiseAnd | Spv::BitwiseOr | Spv::BitwiseXor | Spv::UMod => 0..2,
                Spv::ShiftLeftLogical | Spv::ShiftRightLogical | Spv::UConvert => 0..1,
                Spv::Select => 1..3,
                _ => 0..0,
            };
            let ty = if instruction.class.opcode == Spv::UConvert { narrow } else { wide };
            for operand in &mut instruction.operands[visible] {
                let mut emit = |op, ty, operands| {
                    let id = module.id();
                    block.instructions.push(Instruction::new(op, ty, Some(id), operands));
                    Operand::IdRef(id)
                };
                let mut hidden = emit(Spv::Load, wide, ids([zero]));
                if ty == narrow {
                    hidden = emit(Spv::UConvert, narrow, vec![hidden]);
                }
                *operand = emit(Spv::IAdd, ty, vec![operand.clone(), hidden]);
            }
            block.instructions.push(instruction);
        }
    }
    module.parts.functions = functions;
}
