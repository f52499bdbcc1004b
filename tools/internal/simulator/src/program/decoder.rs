//! The state of decoding: which registers hold which of the module's values.

use std::rc::Rc;

use rspirv::binary::{Consumer, ParseAction, parse_words};
use rspirv::dr::{self, Operand};
use rspirv::spirv::{Decoration, Op, Word};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::modes::Modes;
use super::types::{Qualifier, Type};
use super::{Instruction, Program, Register, capabilities};
use crate::arithmetic::float::FloatOp;
use crate::features::Features;
use crate::settings::Settings;
use crate::stop::{stop, unknown};

pub type Registers = SmallVec<[Register; 4]>;

#[derive(Clone)]
pub struct Value {
    pub ty: Rc<Type>,
    pub registers: Registers,
}

pub struct Decoder<'a> {
    pub program: Program,
    pub settings: &'a Settings,
    pub features: &'a Features,
    /// Of a subgroup.
    pub lanes: u32,
    pub modes: Modes,
    pub types: FxHashMap<Word, Rc<Type>>,
    pub values: FxHashMap<Word, Value>,
    /// By target and member, with the decoration's argument if it has one.
    pub decorations: FxHashMap<(Word, Option<u32>, Decoration), Option<&'a Operand>>,
    /// Those that access chains have passed through, by their results.
    pub qualifiers: FxHashMap<Word, Qualifier>,
    /// The binding number of each variable in a storage buffer.
    pub bindings: FxHashMap<Word, u32>,
    pub constants: FxHashMap<Register, u64>,
    constant_registers: FxHashMap<u64, Register>,
    /// The registers of the current function that each block uses afresh, and how many this block has taken.
    temporaries: Vec<Register>,
    is_temporary: FxHashSet<Register>,
    taken: usize,
    /// The current block's results that a compiler may rearrange, with their operands.
    pub contractible: FxHashMap<Register, (FloatOp, [Register; 3])>,
}

/// A pipeline's shader.
pub struct Source<'a> {
    pub words: &'a [u32],
    pub entry_point: &'a str,
    pub specialisation: &'a FxHashMap<u32, u64>,
}

/// rspirv's loader, which has no place for `OpExecutionModeId`.
#[derive(Default)]
struct Loader {
    inner: dr::Loader,
    modes: Vec<dr::Instruction>,
}

impl Consumer for Loader {
    fn initialize(&mut self) -> ParseAction {
        self.inner.initialize()
    }

    fn finalize(&mut self) -> ParseAction {
        self.inner.finalize()
    }

    fn consume_header(&mut self, header: dr::ModuleHeader) -> ParseAction {
        self.inner.consume_header(header)
    }

    fn consume_instruction(&mut self, instruction: dr::Instruction) -> ParseAction {
        match instruction.class.opcode {
            Op::ExecutionModeId => self.modes.push(instruction),
            Op::Line | Op::NoLine => {}
            _ => return self.inner.consume_instruction(instruction),
        }
        ParseAction::Continue
    }
}

fn load(words: &[u32]) -> dr::Module {
    let mut loader = Loader::default();
    parse_words(words, &mut loader).unwrap_or_else(|error| stop(format_args!("bad SPIR-V: {error}")));
    let mut module = loader.inner.module();
    module.execution_modes.extend(loader.modes);
    module
}

/// Ends the process if the module is one that the device cannot take, or that the simulator does not know.
pub fn decode(source: Source, lanes: u32, settings: &Settings, features: &Features) -> Program {
    let Source { words, entry_point, specialisation } = source;
    let module = load(words);
    capabilities::check(&module, settings.profile, features);
    let modes = Modes::read(&module, entry_point, settings, features);
    let name = module.debug_names.iter().find_map(|name| match &name.operands[..] {
        [Operand::IdRef(id), Operand::LiteralString(name)] if *id == modes.entry => Some(name.as_str()),
        _ => None,
    });
    let program = Program {
        name: name.unwrap_or(entry_point).to_owned(),
        code: Vec::new(),
        places: vec![0; module.header.as_ref().map_or(0, |header| header.bound as usize)],
        entry: modes.entry,
        registers: 0,
        constants: Vec::new(),
        built_ins: Vec::new(),
        workgroup_size: modes.local_size,
        private_bytes: 0,
        shared_bytes: 0,
        shared_grain: 4,
        push_constant_bytes: 0,
        bindings: Vec::new(),
        reconvergence: modes.reconvergence,
        uses_subgroups: false,
        needs_full_subgroups: false,
    };
    let mut decoder = Decoder {
        program,
        settings,
        features,
        lanes,
        modes,
        types: FxHashMap::default(),
        values: FxHashMap::default(),
        decorations: FxHashMap::default(),
        qualifiers: FxHashMap::default(),
        bindings: FxHashMap::default(),
        constants: FxHashMap::default(),
        constant_registers: FxHashMap::default(),
        temporaries: Vec::new(),
        is_temporary: FxHashSet::default(),
        taken: 0,
        contractible: FxHashMap::default(),
    };
    module.annotations.iter().for_each(|annotation| decoder.annotate(annotation));
    decoder.globals(&module.types_global_values, specialisation);
    decoder.read_modes_with_ids(&module);
    decoder.functions(&module.functions);
    decoder.find_used_bindings(&module.functions);
    decoder.program
}

pub fn id(operand: &Operand) -> Word {
    operand.id_ref_any().unwrap_or_else(|| stop(format_args!("`{operand}` is no id")))
}

pub fn result_id(instruction: &dr::Instruction) -> Word {
    instruction
        .result_id
        .unwrap_or_else(|| stop(format_args!("Op{} has no result", instruction.class.opname)))
}

pub fn unknown_instruction(instruction: &dr::Instruction) -> ! {
    unknown(format_args!("the instruction Op{}", instruction.class.opname))
}

impl Decoder<'_> {
    pub fn emit(&mut self, instruction: Instruction) {
        self.program.code.push(instruction);
    }

    pub fn ty(&self, id: Word) -> Rc<Type> {
        self.types.get(&id).cloned().unwrap_or_else(|| stop(format_args!("%{id} is no type")))
    }

    pub fn result_type(&self, instruction: &dr::Instruction) -> Rc<Type> {
        instruction.result_type.map_or_else(|| Rc::new(Type::Void), |ty| self.ty(ty))
    }

    pub fn value(&self, operand: &Operand) -> Value {
        let found = self.values.get(&id(operand)).cloned();
        found.unwrap_or_else(|| stop(format_args!("{operand} is used before it is defined")))
    }

    pub fn scalar(&self, operand: &Operand) -> Register {
        self.value(operand).registers[0]
    }

    pub fn constant_value(&self, operand: &Operand) -> u64 {
        let found = self.constants.get(&self.scalar(operand)).copied();
        found.unwrap_or_else(|| stop(format_args!("{operand} is no constant")))
    }

    pub fn constant(&mut self, bits: u64) -> Register {
        if let Some(&known) = self.constant_registers.get(&bits) {
            return known;
        }
        let register = self.lasting();
        self.constants.insert(register, bits);
        self.constant_registers.insert(bits, register);
        self.program.constants.push((register, bits));
        register
    }

    /// A register that nothing else uses.
    pub fn lasting(&mut self) -> Register {
        self.program.registers += 1;
        self.program.registers as Register - 1
    }

    pub fn lasting_value(&mut self, ty: Rc<Type>) -> Value {
        Value { registers: (0..ty.scalars()).map(|_| self.lasting()).collect(), ty }
    }

    /// A register that holds until the end of the block.
    pub fn temporary(&mut self) -> Register {
        if self.taken == self.temporaries.len() {
            let register = self.lasting();
            self.temporaries.push(register);
            self.is_temporary.insert(register);
        }
        self.taken += 1;
        self.temporaries[self.taken - 1]
    }

    pub fn copy_to_temporary(&mut self, from: Register) -> Register {
        let to = self.temporary();
        self.emit(Instruction::Copy { to, from });
        to
    }

    /// A register with the same value that holds past the end of the block.
    pub fn keep(&mut self, from: Register) -> Register {
        if !self.is_temporary.contains(&from) {
            return from;
        }
        let to = self.lasting();
        self.emit(Instruction::Copy { to, from });
        to
    }

    /// A caller's temporaries hold across a call, so each function has its own.
    pub fn start_function(&mut self) {
        self.temporaries.clear();
    }

    pub fn start_block(&mut self, label: Word) {
        self.program.places[label as usize] = self.program.code.len();
        self.taken = 0;
        self.contractible.clear();
    }
}
