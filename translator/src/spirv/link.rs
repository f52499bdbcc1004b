//! Copies routines from the shader library into a module, with what they need and nothing else.

use std::sync::LazyLock;

use rspirv::dr::{self, Instruction, Operand};
use rspirv::spirv::{Decoration, Op, Word};
use rustc_hash::FxHashMap;

use super::module::Module;
use crate::ir::Callee;

#[derive(Default)]
struct Library {
    globals: FxHashMap<Word, Instruction>,
    functions: FxHashMap<Word, (String, dr::Function)>,
    glsl: Option<Word>,
}

static LIBRARY: LazyLock<Library> = LazyLock::new(|| {
    let module = dr::load_bytes(ptxvk_shaders::LIBRARY).expect("naga wrote the library");
    let mut library = Library { glsl: module.ext_inst_imports[0].result_id, ..Library::default() };
    library.globals.extend(
        module.types_global_values.into_iter().filter_map(|global| Some((global.result_id?, global))),
    );
    library.functions.extend(
        module
            .functions
            .into_iter()
            .filter_map(|function| Some((function.def_id()?, (String::new(), function)))),
    );
    for name in module.debug_names {
        if let [Operand::IdRef(id), Operand::LiteralString(name)] = &name.operands[..]
            && let Some(function) = library.functions.get_mut(id)
        {
            function.0.clone_from(name);
        }
    }
    library
});

/// Maps the library's ids to the module's. It recurses only as deep as the library's own calls and types.
#[derive(Default)]
pub struct Linker {
    ids: FxHashMap<Word, Word>,
}

impl Linker {
    pub fn link(&mut self, module: &mut Module, routine: Callee) -> Word {
        let found = LIBRARY.functions.iter().find(|(_, (name, _))| name == routine.name());
        self.id(module, *found.expect("the library defines every routine").0)
    }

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
        if let Some((name, function)) = LIBRARY.functions.get(&id) {
            let mut copy = function.clone();
            copy.all_inst_iter_mut().for_each(|instruction| self.renumber(module, instruction));
            module.parts.functions.push(copy);
            module.name(new, name);
        }
        new
    }

    fn renumber(&mut self, module: &mut Module, instruction: &mut Instruction) {
        let operands = instruction.operands.iter_mut().filter_map(Operand::id_ref_any_mut);
        for id in instruction.result_type.iter_mut().chain(&mut instruction.result_id).chain(operands) {
            *id = self.id(module, *id);
        }
        // The routines count on every operation rounding by itself, which WGSL cannot say.
        if let (Op::FAdd | Op::FSub | Op::FMul | Op::FConvert | Op::ConvertSToF | Op::ConvertUToF, Some(id)) =
            (instruction.class.opcode, instruction.result_id)
        {
            module.decorate(id, Decoration::NoContraction, None);
        }
    }
}
