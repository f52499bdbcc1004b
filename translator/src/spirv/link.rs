//! Copies routines from the shader library into a module, with what they need and nothing else.

use std::sync::LazyLock;

use rspirv::dr::{self, Instruction, Operand};
use rspirv::spirv::{Decoration, Op, Word};
use rustc_hash::{FxHashMap, FxHashSet};

use super::module::{Module, Ty};
use super::pairs;
use crate::ir::Callee;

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
}

static LIBRARY: LazyLock<Library> = LazyLock::new(Library::load);

impl Library {
    fn load() -> Library {
        let module = dr::load_bytes(ptxvk_shaders::LIBRARY).expect("naga wrote the library");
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
#[derive(Default)]
pub struct Linker {
    ids: FxHashMap<Word, Word>,
}

impl Linker {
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
            for instruction in copy.all_inst_iter_mut() {
                if module.has_pairs() {
                    pairs::adapt(instruction, &LIBRARY.wide, |name| LIBRARY.function(name));
                }
                self.renumber(module, instruction);
            }
            module.parts.functions.push(copy);
            module.name(new, LIBRARY.names.get(&id).map_or("", String::as_str));
        }
        new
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
