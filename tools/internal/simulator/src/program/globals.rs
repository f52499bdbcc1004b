//! Decorations, types, constants and variables.

use std::rc::Rc;

use rspirv::dr::{self, Operand};
use rspirv::spirv::{BuiltIn, Decoration, Op, StorageClass, Word};
use rustc_hash::FxHashMap;

use super::Space;
use super::decoder::{Decoder, Registers, Value, id, result_id, unknown_instruction};
use super::types::Type;
use crate::stop::{require, stop, unknown};

impl<'a> Decoder<'a> {
    pub fn annotate(&mut self, annotation: &'a dr::Instruction) {
        use Decoration::*;
        let (member, rest) = match (annotation.class.opcode, &annotation.operands[1..]) {
            (Op::Decorate, rest) => (None, rest),
            (Op::MemberDecorate, [member, rest @ ..]) => (Some(member.unwrap_literal_bit32()), rest),
            _ => unknown_instruction(annotation),
        };
        let decoration = rest[0].unwrap_decoration();
        if !matches!(decoration, Block | Offset | ArrayStride | BuiltIn | SpecId | NoContraction) {
            unknown(format_args!("the decoration {decoration:?}"));
        }
        self.decorations.insert((id(&annotation.operands[0]), member, decoration), rest.get(1));
    }

    fn number(&self, target: Word, member: Option<u32>, decoration: Decoration) -> Option<u32> {
        Some((*self.decorations.get(&(target, member, decoration))?)?.unwrap_literal_bit32())
    }

    fn built_in(&self, target: Word) -> Option<BuiltIn> {
        Some((*self.decorations.get(&(target, None, Decoration::BuiltIn))?)?.unwrap_built_in())
    }

    pub fn global(&mut self, global: &dr::Instruction, specialisation: &FxHashMap<u32, u64>) {
        let result = result_id(global);
        if global.result_type.is_none() {
            let ty = self.define_type(global);
            self.types.insert(result, Rc::new(ty));
            return;
        }
        let (ty, operands) = (self.result_type(global), &global.operands[..]);
        let given =
            self.number(result, None, Decoration::SpecId).and_then(|id| specialisation.get(&id)).copied();
        let registers: Registers = match (global.class.opcode, operands) {
            (Op::Constant | Op::SpecConstant, &[Operand::LiteralBit32(bits)]) => {
                [self.constant(given.unwrap_or(bits.into()))][..].into()
            }
            (Op::Constant | Op::SpecConstant, &[Operand::LiteralBit64(bits)]) => {
                [self.constant(given.unwrap_or(bits))][..].into()
            }
            (Op::ConstantTrue, _) => [self.constant(1)][..].into(),
            (Op::ConstantFalse | Op::ConstantNull, _) => {
                (0..ty.scalars()).map(|_| self.constant(0)).collect()
            }
            (Op::ConstantComposite | Op::SpecConstantComposite, _) => self.join(operands),
            (Op::SpecConstantOp, &[Operand::LiteralSpecConstantOpInteger(op), ref operands @ ..]) => self
                .compute(&dr::Instruction::new(op, global.result_type, global.result_id, operands.to_vec())),
            (Op::Variable, [_]) => self.variable(global),
            _ => unknown_instruction(global),
        };
        require(self.program.code.is_empty(), "a specialisation constant has no defined value");
        if self.built_in(result) == Some(BuiltIn::WorkgroupSize) {
            self.program.workgroup_size = [0, 1, 2].map(|axis| self.constants[&registers[axis]] as u32);
        }
        self.values.insert(result, Value { ty, registers });
    }

    fn define_type(&self, definition: &dr::Instruction) -> Type {
        let (result, operands) = (result_id(definition), &definition.operands[..]);
        match (definition.class.opcode, operands) {
            (Op::TypeVoid | Op::TypeFunction, _) => Type::Void,
            (Op::TypeBool, _) => Type::Scalar { bits: 1 },
            (Op::TypeInt, &[Operand::LiteralBit32(bits), _]) => Type::Scalar { bits: bits as u8 },
            (Op::TypeFloat, &[Operand::LiteralBit32(bits @ (32 | 64))]) => Type::Scalar { bits: bits as u8 },
            (Op::TypeVector, &[Operand::IdRef(element), Operand::LiteralBit32(length)]) => {
                let element = self.ty(element);
                Type::Repeated { stride: element.bytes(), element, length }
            }
            (Op::TypeArray, [element, length]) => {
                let (element, length) = (self.ty(id(element)), self.constant_value(length) as u32);
                require(length > 0, "an array has no elements");
                let stride = self.number(result, None, Decoration::ArrayStride).unwrap_or(element.bytes());
                Type::Repeated { element, length, stride }
            }
            (Op::TypeStruct, _) => {
                let mut end = 0_u32;
                let place = |(index, member)| {
                    let member = self.ty(id(member));
                    let natural = end.next_multiple_of(8);
                    let offset = self.number(result, Some(index), Decoration::Offset).unwrap_or(natural);
                    end = offset + member.bytes();
                    (offset, member)
                };
                Type::Struct((0..).zip(operands).map(place).collect())
            }
            (Op::TypePointer, &[Operand::StorageClass(class), Operand::IdRef(pointee)]) => {
                Type::Pointer { space: space(class), pointee: self.ty(pointee) }
            }
            _ => unknown_instruction(definition),
        }
    }

    /// Gives a variable its place, whatever its scope: no function calls itself.
    pub fn variable(&mut self, variable: &dr::Instruction) -> Registers {
        let Type::Pointer { space, pointee } = &*self.result_type(variable) else {
            stop("a variable's type is no pointer")
        };
        let built_in = self.built_in(result_id(variable));
        let program = &mut self.program;
        let used = match space {
            Space::Shared => &mut program.shared_bytes,
            Space::Private => &mut program.private_bytes,
            Space::PushConstants => &mut program.push_constant_bytes,
            Space::Global => stop("a variable is in physical storage"),
        };
        // A struct may hold 64 bits after its first member.
        let align = if matches!(**pointee, Type::Struct(_)) { 8 } else { pointee.bits().div_ceil(8) };
        let start = used.next_multiple_of(align.into());
        *used = start + pointee.bytes() as usize;
        if let Some(built_in) = built_in {
            program.uses_subgroups |= matches!(
                built_in,
                BuiltIn::SubgroupId
                    | BuiltIn::SubgroupLocalInvocationId
                    | BuiltIn::SubgroupSize
                    | BuiltIn::NumSubgroups
            );
            program.built_ins.push((built_in, start));
        }
        [self.constant(start as u64)][..].into()
    }
}

fn space(class: StorageClass) -> Space {
    match class {
        StorageClass::PhysicalStorageBuffer => Space::Global,
        StorageClass::Workgroup => Space::Shared,
        StorageClass::Private | StorageClass::Function | StorageClass::Input => Space::Private,
        StorageClass::PushConstant => Space::PushConstants,
        _ => unknown(format_args!("the storage class {class:?}")),
    }
}
