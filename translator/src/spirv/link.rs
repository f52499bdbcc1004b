//! Copies routines from the shader library into a module, with what they need and nothing else.

use std::sync::LazyLock;

use rspirv::dr::{self, Instruction, Operand};
use rspirv::spirv::{Decoration, Op, Word};
use rustc_hash::FxHashMap;

use super::module::Module;
use crate::ir::Callee;

/// What naga has made of the WGSL, by its ids.
struct Library {
    /// Types and constants.
    globals: FxHashMap<Word, Instruction>,
    functions: FxHashMap<Word, dr::Function>,
    /// Those of the functions.
    names: FxHashMap<Word, String>,
    glsl: Option<Word>,
}

static LIBRARY: LazyLock<Library> = LazyLock::new(Library::load);

impl Library {
    fn load() -> Library {
        let module = dr::load_bytes(ptxvk_shaders::LIBRARY).expect("naga wrote the library");
        let globals =
            module.types_global_values.into_iter().filter_map(|global| Some((global.result_id?, global)));
        let functions =
            module.functions.into_iter().filter_map(|function| Some((function.def_id()?, function)));
        let mut library = Library {
            globals: globals.collect(),
            functions: functions.collect(),
            names: FxHashMap::default(),
            glsl: module.ext_inst_imports[0].result_id,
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
}

/// Maps the library's ids to the module's. It recurses only as deep as the library's own calls and types.
#[derive(Default)]
pub struct Linker {
    ids: FxHashMap<Word, Word>,
}

impl Linker {
    pub fn link(&mut self, module: &mut Module, routine: Callee) -> Word {
        let found = LIBRARY.names.iter().find(|(_, name)| *name == routine.name());
        let (&id, _) = found.expect("the library defines every routine");
        self.id(module, id)
    }

    /// The module's id for one of the library's. What that names is copied at its first use.
    fn id(&mut self, module: &mut Module, id: Word) -> Word {
        if let Some(&known) = self.ids.get(&id) {
            return known;
        }
        let new = match LIBRARY.globals.get(&id) {
            Some(global) => {
                let mut copy = Instruction { result_id: None, ..global.clone() };
                self.renumber(module, &mut copy);
                module.share(copy.class.opcode, copy.result_type, copy.operands)
            }
            None if Some(id) == LIBRARY.glsl => module.glsl,
            None => module.id(),
        };
        self.ids.insert(id, new);
        if let Some(function) = LIBRARY.functions.get(&id) {
            let mut copy = function.clone();
            for instruction in copy.all_inst_iter_mut() {
                self.renumber(module, instruction);
            }
            module.parts.functions.push(copy);
            module.name(new, LIBRARY.names.get(&id).map_or("", String::as_str));
        }
        new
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
