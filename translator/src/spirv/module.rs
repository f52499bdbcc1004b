//! The parts of a SPIR-V module outside its code: capabilities, types, constants and variables.

use std::collections::BTreeSet;

use rspirv::binary::Assemble;
use rspirv::dr::{self, Instruction, Operand};
use rspirv::spirv::{self as spv, Capability, Op, StorageClass, Word};
use rustc_hash::FxHashMap;

use crate::{Feature, ir};

/// In characters. Names are for people, and an instruction's length is limited.
const LONGEST_NAME: usize = 1024;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Ty {
    Void,
    Bool,
    /// Unsigned, of this many bits.
    Int(u32),
    SignedWord,
    Float(u32),
    Words(u32),
    /// Two floats of this many bits.
    FloatPair(u32),
    Matrix(ir::MatrixType),
}

pub const WORD: Ty = Ty::Int(32);

impl From<ir::Type> for Ty {
    fn from(ty: ir::Type) -> Ty {
        match ty {
            ir::Type::Void => Ty::Void,
            ir::Type::Bool => Ty::Bool,
            ir::Type::I32 | ir::Type::I64 => Ty::Int(ty.bits()),
            ir::Type::Words(count) => Ty::Words(count.into()),
            ir::Type::Matrix(matrix) => Ty::Matrix(matrix),
        }
    }
}

pub fn ids(ids: impl IntoIterator<Item = Word>) -> Vec<Operand> {
    ids.into_iter().map(Operand::IdRef).collect()
}

pub struct Module {
    pub parts: dr::Module,
    /// The id of the `GLSL.std.450` instructions.
    pub glsl: Word,
    last_id: Word,
    /// Types and constants by their definitions, which rspirv does not share.
    shared: FxHashMap<(Op, Option<Word>, Vec<Operand>), Word>,
    variables: Vec<(Word, StorageClass)>,
    lacks: BTreeSet<Feature>,
}

impl Module {
    pub fn new(lacks: &BTreeSet<Feature>) -> Module {
        let mut module = Module {
            parts: dr::Module::new(),
            glsl: 1,
            last_id: 1,
            shared: FxHashMap::default(),
            variables: Vec::new(),
            lacks: lacks.clone(),
        };
        let import =
            Instruction::new(Op::ExtInstImport, None, Some(module.glsl), vec!["GLSL.std.450".into()]);
        module.parts.ext_inst_imports.push(import);
        module.capability(Capability::Shader);
        if !module.has_pairs() {
            module.capability(Capability::Int64);
        }
        let addressing = if module.binds_memory() {
            spv::AddressingModel::Logical
        } else {
            module.capability(Capability::PhysicalStorageBufferAddresses);
            spv::AddressingModel::PhysicalStorageBuffer64
        };
        let memory = if module.has_vulkan_memory_model() {
            module.capability(Capability::VulkanMemoryModel);
            spv::MemoryModel::Vulkan
        } else {
            spv::MemoryModel::GLSL450
        };
        let model = vec![addressing.into(), memory.into()];
        module.parts.memory_model = Some(Instruction::new(Op::MemoryModel, None, None, model));
        module
    }

    /// Whether an integer of 64 bits is a vector of two words.
    pub fn has_pairs(&self) -> bool {
        self.lacks.contains(&Feature::Int64)
    }

    fn binds_memory(&self) -> bool {
        self.lacks.contains(&Feature::DeviceAddresses)
    }

    pub fn has_vulkan_memory_model(&self) -> bool {
        !self.lacks.contains(&Feature::MemoryModel)
    }

    /// Whether it is SPIR-V 1.3, and not 1.5.
    pub fn is_for_vulkan_1_1(&self) -> bool {
        self.binds_memory() && !self.has_vulkan_memory_model()
    }

    /// A new one.
    pub fn id(&mut self) -> Word {
        self.last_id += 1;
        self.last_id
    }

    pub fn capability(&mut self, capability: Capability) {
        let operands = vec![capability.into()];
        if !self.parts.capabilities.iter().any(|declared| declared.operands == operands) {
            self.parts.capabilities.push(Instruction::new(Op::Capability, None, None, operands));
        }
    }

    pub fn extension(&mut self, name: &str) {
        let operands = vec![name.into()];
        if !self.parts.extensions.iter().any(|declared| declared.operands == operands) {
            self.parts.extensions.push(Instruction::new(Op::Extension, None, None, operands));
        }
    }

    /// A type, constant or variable that is equal to no other.
    pub fn define(&mut self, op: Op, ty: Option<Word>, operands: Vec<Operand>) -> Word {
        let id = self.id();
        self.parts.types_global_values.push(Instruction::new(op, ty, Some(id), operands));
        id
    }

    /// A type or constant, defined once however often it is asked for.
    pub fn share(&mut self, op: Op, ty: Option<Word>, operands: Vec<Operand>) -> Word {
        let key = (op, ty, operands);
        if let Some(&id) = self.shared.get(&key) {
            return id;
        }
        let (_, _, operands) = &key;
        let id = self.define(op, ty, operands.clone());
        self.shared.insert(key, id);
        id
    }

    pub fn ty(&mut self, ty: Ty) -> Word {
        let literal = Operand::LiteralBit32;
        let (op, operands) = match ty {
            Ty::Matrix(matrix) => return self.matrix_type(matrix),
            Ty::Void => (Op::TypeVoid, Vec::new()),
            Ty::Bool => (Op::TypeBool, Vec::new()),
            Ty::Int(64) if self.has_pairs() => return self.ty(Ty::Words(2)),
            Ty::SignedWord => (Op::TypeInt, vec![literal(32), literal(1)]),
            Ty::Int(bits) => (Op::TypeInt, vec![literal(bits), literal(0)]),
            Ty::Float(bits) => (Op::TypeFloat, vec![literal(bits)]),
            Ty::Words(count) => (Op::TypeVector, vec![Operand::IdRef(self.ty(WORD)), literal(count)]),
            Ty::FloatPair(bits) => {
                (Op::TypeVector, vec![Operand::IdRef(self.ty(Ty::Float(bits))), literal(2)])
            }
        };
        self.share(op, None, operands)
    }

    pub fn has_float(&self, bits: u32) -> bool {
        self.shared.contains_key(&(Op::TypeFloat, None, vec![Operand::LiteralBit32(bits)]))
    }

    pub fn pointer(&mut self, class: StorageClass, pointee: Word) -> Word {
        self.share(Op::TypePointer, None, vec![class.into(), Operand::IdRef(pointee)])
    }

    pub fn constant(&mut self, ty: Ty, bits: u64) -> Word {
        let (op, operands) = match ty {
            Ty::Bool => (if bits == 0 { Op::ConstantFalse } else { Op::ConstantTrue }, Vec::new()),
            Ty::Matrix(matrix) => return self.matrix_constant(matrix, bits),
            // The IR has no such constant but zero.
            Ty::Words(_) => (Op::ConstantNull, Vec::new()),
            Ty::Int(64) if self.has_pairs() => {
                (Op::ConstantComposite, ids([bits, bits >> 32].map(|word| self.constant(WORD, word))))
            }
            Ty::Int(64) | Ty::Float(64) => (Op::Constant, vec![Operand::LiteralBit64(bits)]),
            Ty::FloatPair(width) => {
                let lanes = [bits, bits >> width].map(|lane| self.constant(Ty::Float(width), lane));
                (Op::ConstantComposite, ids(lanes))
            }
            Ty::Float(16) => (Op::Constant, vec![Operand::LiteralBit32((bits as u16).into())]),
            Ty::Int(_) | Ty::SignedWord | Ty::Float(_) => {
                (Op::Constant, vec![Operand::LiteralBit32(bits as u32)])
            }
            Ty::Void => unreachable!("a constant has a value"),
        };
        let ty = self.ty(ty);
        self.share(op, Some(ty), operands)
    }

    pub fn word(&mut self, value: u32) -> Word {
        self.constant(WORD, value.into())
    }

    pub fn variable(&mut self, class: StorageClass, ty: Word, name: &str) -> Word {
        let pointer = self.pointer(class, ty);
        let id = self.define(Op::Variable, Some(pointer), vec![class.into()]);
        self.name(id, name);
        self.variables.push((id, class));
        id
    }

    pub fn name(&mut self, id: Word, name: &str) {
        let name: String = name.chars().take(LONGEST_NAME).collect();
        let operands = vec![Operand::IdRef(id), name.into()];
        self.parts.debug_names.push(Instruction::new(Op::Name, None, None, operands));
    }

    pub fn decorate(&mut self, id: Word, decoration: spv::Decoration, argument: Option<Operand>) {
        let operands = [Operand::IdRef(id), decoration.into()].into_iter().chain(argument).collect();
        self.parts.annotations.push(Instruction::new(Op::Decorate, None, None, operands));
    }

    pub fn decorate_member(
        &mut self,
        block: Word,
        index: u32,
        decoration: spv::Decoration,
        literal: Option<u32>,
    ) {
        let mut operands = vec![Operand::IdRef(block), Operand::LiteralBit32(index), decoration.into()];
        operands.extend(literal.map(Operand::LiteralBit32));
        self.parts.annotations.push(Instruction::new(Op::MemberDecorate, None, None, operands));
    }

    /// A new block type with one member.
    pub fn block_of(&mut self, member: Word) -> Word {
        let block = self.define(Op::TypeStruct, None, ids([member]));
        self.decorate(block, spv::Decoration::Block, None);
        self.decorate_member(block, 0, spv::Decoration::Offset, Some(0));
        block
    }

    pub fn execution_mode(&mut self, main: Word, mode: spv::ExecutionMode, literals: &[u32]) {
        let mut operands = vec![Operand::IdRef(main), mode.into()];
        operands.extend(literals.iter().copied().map(Operand::LiteralBit32));
        self.parts.execution_modes.push(Instruction::new(Op::ExecutionMode, None, None, operands));
    }

    pub fn main_function(&mut self, blocks: Vec<dr::Block>) -> Word {
        let id = self.id();
        let void = self.ty(Ty::Void);
        let signature = self.share(Op::TypeFunction, None, ids([void]));
        let operands = vec![spv::FunctionControl::NONE.into(), Operand::IdRef(signature)];
        let def = Some(Instruction::new(Op::Function, Some(void), Some(id), operands));
        let end = Some(Instruction::new(Op::FunctionEnd, None, None, Vec::new()));
        self.parts.functions.insert(0, dr::Function { def, end, parameters: Vec::new(), blocks });
        id
    }

    pub fn finish(mut self, main: Word, name: &str) -> Vec<u32> {
        for (bits, capability) in [(16, Capability::Float16), (64, Capability::Float64)] {
            if self.has_float(bits) {
                self.capability(capability);
            }
        }
        let mut operands = vec![spv::ExecutionModel::GLCompute.into(), Operand::IdRef(main), name.into()];
        // Before SPIR-V 1.4, an entry point lists only its inputs.
        let is_old = self.is_for_vulkan_1_1();
        let listed = self.variables.iter().filter(|&&(_, class)| !is_old || class == StorageClass::Input);
        operands.extend(ids(listed.map(|&(id, _)| id)));
        self.parts.entry_points.push(Instruction::new(Op::EntryPoint, None, None, operands));
        let mut header = dr::ModuleHeader::new(self.last_id + 1);
        header.set_version(1, if is_old { 3 } else { 5 });
        self.parts.header = Some(header);
        self.parts.assemble()
    }
}
