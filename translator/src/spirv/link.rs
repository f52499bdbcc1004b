//! Copies routines from the shader library into a module, with what they need and nothing else.

use std::sync::LazyLock;

use rspirv::dr::{self, Instruction, Operand};
use rspirv::spirv::{Decoration, Op, Word};
use rustc_hash::{FxHashMap, FxHashSet};

use super::module::{Module, Ty};
use super::pairs;
use crate::ir::Callee;
use crate::target::{Target, is_for_naga};

/// What naga has made of the WGSL, by its ids.
struct Library {
    /// Types and constants.
    globals: FxHashMap<Word, Instruction>,
    functions: FxHashMap<Word, dr::Function>,
    /// Those of the functions.
    names: FxHashMap<Word, String>,
    glsl: Option<Word>,
    /// The results that are integers of 64 bits.
    wide: FxHashSet<Word>,
    /// No id is this high.
    bound: Word,
}

static LIBRARY: LazyLock<Library> = LazyLock::new(Library::load);

impl Library {
    fn load() -> Library {
        let module = dr::load_bytes(ptxvk_shaders::LIBRARY).expect("naga wrote the library");
        let bound = module.header.as_ref().expect("a module that was loaded has a header").bound;
        let is_wide = |ty: &&Instruction| ty.class.opcode == Op::TypeInt && ty.operands[0] == 64_u32.into();
        let wide_types: Vec<_> =
            module.types_global_values.iter().filter(is_wide).map(|ty| ty.result_id).collect();
        let wide = module.all_inst_iter().filter(|one| wide_types.contains(&one.result_type));
        let wide = wide.filter_map(|one| one.result_id).collect();
        let globals =
            module.types_global_values.into_iter().filter_map(|global| Some((global.result_id?, global)));
        let functions =
            module.functions.into_iter().filter_map(|function| Some((function.def_id()?, function)));
        let mut library = Library {
            globals: globals.collect(),
            functions: functions.collect(),
            names: FxHashMap::default(),
            glsl: module.ext_inst_imports[0].result_id,
            wide,
            bound,
        };
        for name in module.debug_names {
            if let [Operand::IdRef(id), Operand::LiteralString(name)] = &name.operands[..]
                && library.functions.contains_key(id)
            {
                library.names.insert(*id, name.clone());
            }
        }
        library
    }

    fn function(&self, name: &str) -> Word {
        let found = self.names.iter().find(|(_, own)| *own == name);
        *found.expect("the library defines every routine").0
    }
}

/// Maps the library's ids to the module's. It recurses only as deep as the library's own calls and types.
pub struct Linker {
    /// Not for naga: in WGSL it is an error if constants overflow, and inlining brings them together.
    inlines_pairs: bool,
    ids: FxHashMap<Word, Word>,
    /// How many ids inlining has added to the library's.
    added_ids: Word,
}

impl Linker {
    pub fn new(target: &Target) -> Linker {
        Linker { inlines_pairs: !is_for_naga(target), ids: FxHashMap::default(), added_ids: 0 }
    }

    pub fn link(&mut self, module: &mut Module, routine: Callee) -> Word {
        self.id(module, LIBRARY.function(routine.name()))
    }

    /// The module's id for one of the library's. What that names is copied at its first use.
    fn id(&mut self, module: &mut Module, id: Word) -> Word {
        if let Some(&known) = self.ids.get(&id) {
            return known;
        }
        let new = match LIBRARY.globals.get(&id) {
            Some(global) => self.global(module, global),
            None if Some(id) == LIBRARY.glsl => module.glsl,
            None => module.id(),
        };
        self.ids.insert(id, new);
        if let Some(function) = LIBRARY.functions.get(&id) {
            let mut copy = function.clone();
            if module.has_pairs() {
                for block in &mut copy.blocks {
                    for mut instruction in std::mem::take(&mut block.instructions) {
                        pairs::adapt(&mut instruction, &LIBRARY.wide, |name| LIBRARY.function(name));
                        if self.inlines_pairs {
                            self.inline_pairs(instruction, &mut block.instructions);
                        } else {
                            block.instructions.push(instruction);
                        }
                    }
                }
            }
            for instruction in copy.all_inst_iter_mut() {
                self.renumber(module, instruction);
            }
            module.parts.functions.push(copy);
            module.name(new, LIBRARY.names.get(&id).map_or("", String::as_str));
        }
        new
    }

    /// Appends an instruction, or in place of a call of an operation on pairs, its body. None of those has a branch.
    ///
    /// A function of the math library would make thousands of such calls, which triple the memory that SwiftShader
    /// needs to compile it.
    fn inline_pairs(&mut self, instruction: Instruction, code: &mut Vec<Instruction>) {
        let ids: Vec<_> = instruction.operands.iter().filter_map(Operand::id_ref_any).collect();
        if instruction.class.opcode != Op::FunctionCall || !LIBRARY.names[&ids[0]].starts_with("pair_") {
            return code.push(instruction);
        }
        let callee = &LIBRARY.functions[&ids[0]];
        let parameters = callee.parameters.iter().filter_map(|parameter| parameter.result_id);
        let mut renamed: FxHashMap<Word, Word> = parameters.zip(ids[1..].iter().copied()).collect();
        for original in callee.blocks.iter().flat_map(|block| &block.instructions) {
            let mut copy = original.clone();
            for id in copy.operands.iter_mut().filter_map(Operand::id_ref_any_mut) {
                *id = renamed.get(id).copied().unwrap_or(*id);
            }
            match (copy.class.opcode, copy.result_id) {
                // naga starts each function with a jump to its code.
                (Op::Branch, _) => {}
                (Op::ReturnValue, _) => {
                    let Instruction { result_type, result_id, .. } = instruction;
                    code.push(Instruction::new(Op::CopyObject, result_type, result_id, copy.operands));
                }
                (_, Some(result)) => {
                    let new = LIBRARY.bound + self.added_ids;
                    self.added_ids += 1;
                    renamed.insert(result, new);
                    self.inline_pairs(Instruction { result_id: Some(new), ..copy }, code);
                }
                (other, None) => unreachable!("no operation on pairs has {other:?}"),
            }
        }
    }

    fn global(&mut self, module: &mut Module, global: &Instruction) -> Word {
        let is_wide = global.result_id.is_some_and(|id| LIBRARY.wide.contains(&id));
        match (global.class.opcode, &global.operands[..]) {
            (Op::TypeInt, [Operand::LiteralBit32(64), _]) if module.has_pairs() => module.ty(Ty::Int(64)),
            (Op::Constant, &[Operand::LiteralBit64(bits)]) if is_wide && module.has_pairs() => {
                module.constant(Ty::Int(64), bits)
            }
            _ => {
                let mut copy = Instruction { result_id: None, ..global.clone() };
                self.renumber(module, &mut copy);
                module.share(copy.class.opcode, copy.result_type, copy.operands)
            }
        }
    }

    fn renumber(&mut self, module: &mut Module, instruction: &mut Instruction) {
        let operands = instruction.operands.iter_mut().filter_map(Operand::id_ref_any_mut);
        for id in instruction.result_type.iter_mut().chain(&mut instruction.result_id).chain(operands) {
            *id = self.id(module, *id);
        }
        // The routines count on every operation rounding by itself, which WGSL cannot say.
        let rounds = matches!(
            instruction.class.opcode,
            Op::FAdd | Op::FSub | Op::FMul | Op::FConvert | Op::ConvertSToF | Op::ConvertUToF
        );
        if rounds && let Some(id) = instruction.result_id {
            module.decorate(id, Decoration::NoContraction, None);
        }
    }
}
