//! Makes the library's routines work on pairs of words. Their types of 64 bits are then vectors; see `pairs.wgsl`.

use rspirv::dr::{Instruction, Operand};
use rspirv::spirv::{GlslStd450Op as Glsl, Op, Word};
use rustc_hash::FxHashSet;

/// Turns an instruction on 64 bits into a call, unless it means the same on a vector. `wide` has the ids of such values.
pub fn adapt(instruction: &mut Instruction, wide: &FxHashSet<Word>, function: impl Fn(&str) -> Word) {
    let gives_wide = instruction.result_id.is_some_and(|id| wide.contains(&id));
    let takes_wide = instruction.operands.iter().filter_map(Operand::id_ref_any).any(|id| wide.contains(&id));
    if !gives_wide && !takes_wide {
        return;
    }
    let mut operands = instruction.operands.clone();
    let routine = match instruction.class.opcode {
        Op::Function | Op::FunctionParameter | Op::FunctionCall | Op::ReturnValue => return,
        Op::Variable | Op::Load | Op::Store | Op::CompositeConstruct | Op::CompositeExtract => return,
        Op::BitwiseAnd | Op::BitwiseOr | Op::BitwiseXor | Op::Not => return,
        // Both signs are one type now.
        Op::Bitcast if gives_wide && takes_wide => {
            *instruction =
                Instruction::new(Op::CopyObject, instruction.result_type, instruction.result_id, operands);
            return;
        }
        Op::IAdd => "pair_add",
        Op::ISub => "pair_subtract",
        Op::SNegate => "pair_negate",
        Op::IMul => "pair_multiply",
        Op::Select => "pair_select",
        Op::ShiftLeftLogical => "pair_shift_left",
        Op::ShiftRightLogical => "pair_shift_right",
        Op::ShiftRightArithmetic => "pair_shift_right_signed",
        Op::IEqual => "pair_equal",
        Op::INotEqual => "pair_not_equal",
        Op::ULessThan => "pair_less",
        Op::SLessThan => "pair_less_signed",
        Op::UGreaterThan => "pair_greater",
        Op::ULessThanEqual => "pair_at_most",
        Op::UGreaterThanEqual => "pair_at_least",
        Op::UConvert if gives_wide => "pair_from_unsigned",
        Op::SConvert if gives_wide => "pair_from_signed",
        Op::UConvert => "pair_to_unsigned",
        Op::SConvert => "pair_to_signed",
        Op::ExtInst if operands[1] == Operand::LiteralExtInstInteger(Glsl::UMin as u32) => {
            operands.drain(..2);
            "pair_minimum"
        }
        other => unreachable!("no routine that runs on pairs has {other:?} on 64 bits"),
    };
    operands.insert(0, Operand::IdRef(function(routine)));
    *instruction =
        Instruction::new(Op::FunctionCall, instruction.result_type, instruction.result_id, operands);
}
