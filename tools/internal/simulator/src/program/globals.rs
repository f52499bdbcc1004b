//! Decorations, types, constants and variables.

use std::rc::Rc;

use rspirv::dr::{self, Operand};
use rspirv::spirv::{BuiltIn, Decoration, Op, StorageClass, Word};
use rustc_hash::FxHashMap;

use super::decoder::{Decoder, Registers, Value, id, result_id, unknown_instruction};
use super::types::{Member, Qualifier, Type};
use super::{MATRIX_ALIGN, Space};
use crate::arithmetic::ones;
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
        match decoration {
            Block | Offset | ArrayStride | BuiltIn | SpecId | NoContraction | FPFastMathMode => {}
            DescriptorSet | Binding => {}
            NonWritable | Coherent | Volatile | Aliased => {}
            // The device makes no use of these promises.
            NonReadable | Restrict | RestrictPointer | AliasedPointer | NoSignedWrap | NoUnsignedWrap => {}
            RelaxedPrecision => {}
            _ => unknown(format_args!("the decoration {decoration:?}")),
        }
        self.decorations.insert((id(&annotation.operands[0]), member, decoration), rest.get(1));
    }

    pub fn number(&self, target: Word, member: Option<u32>, decoration: Decoration) -> Option<u32> {
        Some((*self.decorations.get(&(target, member, decoration))?)?.unwrap_literal_bit32())
    }

    fn built_in(&self, target: Word) -> Option<BuiltIn> {
        Some((*self.decorations.get(&(target, None, Decoration::BuiltIn))?)?.unwrap_built_in())
    }

    pub fn has(&self, target: Word, member: Option<u32>, decoration: Decoration) -> bool {
        self.decorations.contains_key(&(target, member, decoration))
    }

    pub fn qualifier(&self, target: Word, member: Option<u32>) -> Option<Qualifier> {
        if self.has(target, member, Decoration::Coherent) || self.has(target, member, Decoration::Volatile) {
            return Some(Qualifier::Coherent);
        }
        self.has(target, member, Decoration::NonWritable).then_some(Qualifier::NonWritable)
    }

    pub fn globals(&mut self, globals: &[dr::Instruction], specialisation: &FxHashMap<u32, u64>) {
        // Pointer types come first, since a struct may hold one that is only declared so far.
        let (pointers, others): (Vec<_>, Vec<_>) =
            globals.iter().partition(|global| global.class.opcode == Op::TypePointer);
        for global in pointers.into_iter().chain(others) {
            if global.result_type.is_some() {
                self.global_value(global, specialisation);
            } else if let Some(result) = global.result_id {
                let ty = self.define_type(global);
                self.types.insert(result, Rc::new(ty));
            }
        }
        let blocks: Vec<_> = globals.iter().filter(|global| self.is_shared_block(global)).collect();
        require(
            blocks.len() < 2
                || blocks.iter().all(|block| self.has(result_id(block), None, Decoration::Aliased)),
            "blocks in workgroup memory overlap, and are not all Aliased",
        );
    }

    fn global_value(&mut self, global: &dr::Instruction, specialisation: &FxHashMap<u32, u64>) {
        let (result, ty, operands) = (result_id(global), self.result_type(global), &global.operands[..]);
        let given =
            self.number(result, None, Decoration::SpecId).and_then(|id| specialisation.get(&id)).copied();
        let registers: Registers = match (global.class.opcode, operands) {
            (Op::Constant | Op::SpecConstant, &[Operand::LiteralBit32(bits)]) => {
                [self.constant(given.unwrap_or(bits.into()) & ones(ty.bits()))][..].into()
            }
            (Op::Constant | Op::SpecConstant, &[Operand::LiteralBit64(bits)]) => {
                [self.constant(given.unwrap_or(bits))][..].into()
            }
            (Op::ConstantTrue | Op::SpecConstantTrue, _) => {
                [self.constant((given != Some(0)).into())][..].into()
            }
            (Op::SpecConstantFalse, _) => {
                [self.constant(given.is_some_and(|given| given != 0).into())][..].into()
            }
            (Op::Undef, _) => self.compute(global),
            (Op::ConstantComposite | Op::SpecConstantComposite, [element]) if ty.layout().is_some() => {
                Registers::from_elem(self.scalar(element), ty.scalars())
            }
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

    fn define_type(&mut self, definition: &dr::Instruction) -> Type {
        let (result, operands) = (result_id(definition), &definition.operands[..]);
        match (definition.class.opcode, operands) {
            (Op::TypeVoid | Op::TypeFunction, _) => Type::Void,
            (Op::TypeBool, _) => Type::Scalar { bits: 1, is_float: false },
            (Op::TypeInt, &[Operand::LiteralBit32(bits), _]) => {
                require(bits != 64 || self.features.int64, "an integer of 64 bits needs shaderInt64");
                Type::Scalar { bits: bits as u8, is_float: false }
            }
            (Op::TypeFloat, &[Operand::LiteralBit32(bits)]) => {
                Type::Scalar { bits: bits as u8, is_float: true }
            }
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
            (Op::TypeRuntimeArray, [element]) => {
                let stride = self.number(result, None, Decoration::ArrayStride);
                let stride = stride.unwrap_or_else(|| stop("a runtime array has no ArrayStride"));
                Type::Repeated { element: self.ty(id(element)), length: 0, stride }
            }
            (Op::TypeCooperativeMatrixKHR, _) => self.matrix_type(operands),
            (Op::TypeStruct, _) => {
                let mut end = 0_u32;
                let place = |(index, member)| {
                    let member = self.ty(id(member));
                    let natural = end.next_multiple_of(8);
                    let offset = self.number(result, Some(index), Decoration::Offset).unwrap_or(natural);
                    end = offset + member.bytes();
                    Member { offset, ty: member, qualifier: self.qualifier(result, Some(index)) }
                };
                Type::Struct((0..).zip(operands).map(place).collect())
            }
            (Op::TypePointer, &[Operand::StorageClass(class), Operand::IdRef(pointee)]) => {
                let stride = self.number(result, None, Decoration::ArrayStride);
                Type::Pointer { space: space(class), pointee, stride }
            }
            _ => unknown_instruction(definition),
        }
    }

    fn is_shared_block(&self, global: &dr::Instruction) -> bool {
        let Type::Pointer { space: Space::Shared, pointee, .. } = *self.result_type(global) else {
            return false;
        };
        global.class.opcode == Op::Variable && self.has(pointee, None, Decoration::Block)
    }

    /// Gives a variable its place, whatever its scope: no function calls itself.
    pub fn variable(&mut self, variable: &dr::Instruction) -> Registers {
        let Type::Pointer { space, pointee, .. } = *self.result_type(variable) else {
            stop("a variable's type is no pointer")
        };
        if space == Space::Bound {
            return [self.bound_variable(result_id(variable), pointee)][..].into();
        }
        let (pointee, built_in) = (self.ty(pointee), self.built_in(result_id(variable)));
        let is_overlaid = self.is_shared_block(variable);
        require(!is_overlaid || self.features.shared_layout, "workgroupMemoryExplicitLayout is not enabled");
        let may_hold_matrices = self.modes.has_matrices;
        let program = &mut self.program;
        let align = match *pointee {
            Type::Repeated { .. } if space == Space::Shared && may_hold_matrices => MATRIX_ALIGN,
            // A struct may hold 64 bits after its first member.
            Type::Struct(_) => 8,
            _ => pointee.bits().div_ceil(8).into(),
        };
        let used = match space {
            Space::Shared => &mut program.shared_bytes,
            Space::Private => &mut program.private_bytes,
            Space::PushConstants => &mut program.push_constant_bytes,
            Space::Global | Space::Bound => stop("a variable is in physical storage"),
        };
        let start = if is_overlaid { 0 } else { used.next_multiple_of(align as usize) };
        *used = (start + pointee.bytes() as usize).max(*used);
        if let Some(built_in) = built_in {
            program.uses_subgroups |= matches!(
                built_in,
                BuiltIn::SubgroupId
                    | BuiltIn::SubgroupLocalInvocationId
                    | BuiltIn::SubgroupSize
                    | BuiltIn::NumSubgroups
                    | BuiltIn::SubgroupEqMask
                    | BuiltIn::SubgroupLtMask
                    | BuiltIn::SubgroupLeMask
            );
            program.built_ins.push((built_in, start));
        }
        [self.constant(start as u64)][..].into()
    }
}

fn space(class: StorageClass) -> Space {
    match class {
        StorageClass::PhysicalStorageBuffer => Space::Global,
        StorageClass::StorageBuffer => Space::Bound,
        StorageClass::Workgroup => Space::Shared,
        StorageClass::Private | StorageClass::Function | StorageClass::Input => Space::Private,
        StorageClass::PushConstant => Space::PushConstants,
        _ => unknown(format_args!("the storage class {class:?}")),
    }
}
