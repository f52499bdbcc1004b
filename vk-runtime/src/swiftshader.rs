//! Rewrites a module for SwiftShader's optimiser, with a function for each of its faults.
//!
//! This is done when a pipeline is created, so it serves stored modules too.

use rspirv::binary::Assemble;
use rspirv::dr::{self, Instruction, Operand};
use rspirv::spirv::{Decoration, Op};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::error::{Error, Result};

/// `constants` has a value for each `SpecId`. Each specialisation constant must have 32 bits, as ours do.
pub fn adapt(spirv: &[u32], constants: &[u32]) -> Result<Vec<u32>> {
    let mut module =
        dr::load_words(spirv).map_err(|error| Error::Invalid(format!("this SPIR-V is damaged: {error}")))?;
    freeze_constants(&mut module, constants);
    Ok(hide_extended_results(module).assemble())
}

/// It optimises as if specialisation constants could still change. In a folded module for any block, it then compiles
/// the slots that a small block leaves vacant, and may outgrow its stack frame.
fn freeze_constants(module: &mut dr::Module, constants: &[u32]) {
    let mut values = FxHashMap::default();
    for annotation in std::mem::take(&mut module.annotations) {
        if let [Operand::IdRef(result), Operand::Decoration(Decoration::SpecId), Operand::LiteralBit32(id)] =
            annotation.operands[..]
            && let Some(&value) = constants.get(id as usize)
        {
            values.insert(result, value);
        } else {
            module.annotations.push(annotation);
        }
    }

    for global in &mut module.types_global_values {
        if let Some(&value) = global.result_id.and_then(|result| values.get(&result)) {
            *global =
                Instruction::new(Op::Constant, global.result_type, global.result_id, vec![value.into()]);
        }
    }
}

/// In a module with float controls, it declines to fold an extended instruction of constants, even `UMax`.
/// Its constant propagation then takes the result for undefined, so a phi of that and a constant becomes the constant.
///
/// A selection by a specialisation constant makes the result merely unknown.
fn hide_extended_results(module: dr::Module) -> dr::Module {
    // It has no rule to fold those on vectors, which a lone boolean could not select before SPIR-V 1.4.
    let vectors = module.types_global_values.iter().filter(|ty| ty.class.opcode == Op::TypeVector);
    let vectors: FxHashSet<_> = vectors.map(|ty| ty.result_id).collect();

    let mut b = dr::Builder::new_from_module(module);
    let boolean = b.type_bool();
    let unknown = b.spec_constant_true(boolean);
    let mut functions = std::mem::take(&mut b.module_mut().functions);
    let mut renamed = FxHashMap::default();
    for block in functions.iter_mut().flat_map(|function| &mut function.blocks) {
        for mut instruction in std::mem::take(&mut block.instructions) {
            let Instruction { result_type, result_id, .. } = instruction;
            if instruction.class.opcode != Op::ExtInst || vectors.contains(&result_type) {
                block.instructions.push(instruction);
                continue;
            }
            let computed = b.id();
            instruction.result_id = Some(computed);
            renamed.insert(result_id, computed);
            let operands = [unknown, computed, computed].map(Operand::IdRef).into();
            block
                .instructions
                .extend([instruction, Instruction::new(Op::Select, result_type, result_id, operands)]);
        }
    }

    let mut module = b.module();
    module.functions = functions;
    // `NoContraction` stays with the instruction that computes.
    for annotation in &mut module.annotations {
        if let Some(&computed) = renamed.get(&annotation.operands[0].id_ref_any()) {
            annotation.operands[0] = Operand::IdRef(computed);
        }
    }
    module
}

#[cfg(test)]
mod tests {
    use ptxvk_translator::description::constant_id;
    use ptxvk_translator::{Module, Options, Target};

    use super::*;

    /// A kernel for any block, which stores the block's width.
    fn translated() -> Vec<u32> {
        let text = ".version 8.3\n.target sm_90\n.address_size 64
            .visible .entry k(.param .u64 data) {
                .reg .b32 %width; .reg .b64 %data;
                ld.param.u64 %data, [data]; mov.u32 %width, %ntid.x; st.global.u32 [%data], %width;
            }";
        let mut options = Options::default();
        options.target = Target::minimal();
        Module::parse("k.ptx", text).unwrap().translate("k", &options).unwrap().spirv
    }

    #[test]
    fn a_frozen_constant_has_the_value_of_its_id() {
        let mut constants = [1; 5];
        constants[constant_id::BLOCK[0] as usize] = 77;
        let module = dr::load_words(adapt(&translated(), &constants).unwrap()).unwrap();

        let is_open = |one: &Instruction| {
            one.class.opcode == Op::SpecConstant || one.operands.contains(&Decoration::SpecId.into())
        };
        assert!(!module.all_inst_iter().any(is_open));

        let store = module.all_inst_iter().find(|one| one.class.opcode == Op::Store).unwrap();
        let stored =
            module.all_inst_iter().find(|one| one.result_id == store.operands[1].id_ref_any()).unwrap();
        assert_eq!((stored.class.opcode, &stored.operands[..]), (Op::Constant, &[77_u32.into()][..]));
    }

    #[test]
    fn a_constant_that_is_given_no_value_stays() {
        let mut module = dr::load_words(translated()).unwrap();
        freeze_constants(&mut module, &[]);
        assert_eq!(module.assemble(), translated());
    }

    #[test]
    fn a_damaged_module_is_refused() {
        let error = adapt(&translated()[..6], &[]).unwrap_err();
        assert!(error.to_string().contains("this SPIR-V is damaged"), "{error}");
    }
}
