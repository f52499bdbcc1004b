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
    Ok(hide_extended_operands(module).assemble())
}

/// SwiftShader optimises as if specialisation constants could still change. In a folded module for any block, it then compiles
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

/// SwiftShader goes wrong on an extended instruction of constants, in two ways:
///
/// - It folds `SMin` and `SMax` by the sign of their operands' type.
/// - In a module with float controls it folds no minimum, maximum or clamp, and takes the result for undefined.
///
/// So each first operand is selected by a specialisation constant, of which the optimiser knows nothing.
fn hide_extended_operands(module: dr::Module) -> dr::Module {
    // A lone boolean cannot select a vector before SPIR-V 1.4, and no extended instruction of ours takes one.
    let is_scalar = |ty: &&Instruction| matches!(ty.class.opcode, Op::TypeInt | Op::TypeFloat);
    let scalar_types: FxHashSet<_> =
        module.types_global_values.iter().filter(is_scalar).map(|ty| ty.result_id).collect();
    let scalars = module.all_inst_iter().filter(|one| scalar_types.contains(&one.result_type));
    let types: FxHashMap<_, _> = scalars.filter_map(|one| one.result_id.zip(one.result_type)).collect();

    let mut b = dr::Builder::new_from_module(module);
    let boolean = b.type_bool();
    let always = b.spec_constant_true(boolean);
    let mut zeros = FxHashMap::default();
    let mut functions = std::mem::take(&mut b.module_mut().functions);
    for block in functions.iter_mut().flat_map(|function| &mut function.blocks) {
        for mut instruction in std::mem::take(&mut block.instructions) {
            if let (Op::ExtInst, [_set, _number, Operand::IdRef(first), ..]) =
                (instruction.class.opcode, &mut instruction.operands[..])
                && let Some(&ty) = types.get(first)
            {
                let zero = *zeros.entry(ty).or_insert_with(|| b.constant_null(ty));
                let operands = [always, *first, zero].map(Operand::IdRef).into();
                *first = b.id();
                block.instructions.push(Instruction::new(Op::Select, Some(ty), Some(*first), operands));
            }
            block.instructions.push(instruction);
        }
    }
    dr::Module { functions, ..b.module() }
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
