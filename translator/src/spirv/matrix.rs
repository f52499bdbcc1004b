//! Cooperative matrices, of `SPV_KHR_cooperative_matrix`.

use rspirv::dr::Operand;
use rspirv::spirv::{
    self as spv, CooperativeMatrixLayout, CooperativeMatrixOperands, CooperativeMatrixUse, Decoration,
    MemoryAccess, Op as Spv, StorageClass, Word,
};

use super::Emitter;
use super::module::{Module, Ty, ids};
use crate::ir::{Access, Cooperative, Elementwise, MatrixType, Memory, Value};
use crate::ptx::{MatrixElement, Role};

impl Module {
    pub(super) fn matrix_type(&mut self, matrix: MatrixType) -> Word {
        self.extension("SPV_KHR_cooperative_matrix");
        self.capability(spv::Capability::CooperativeMatrixKHR);
        let usage = match matrix.role {
            Role::A => CooperativeMatrixUse::MatrixAKHR,
            Role::B => CooperativeMatrixUse::MatrixBKHR,
            Role::Sum => CooperativeMatrixUse::MatrixAccumulatorKHR,
        };
        let [rows, columns] = matrix.size.map(u32::from);
        let [scope, rows, columns, usage] =
            [spv::Scope::Subgroup as u32, rows, columns, usage as u32].map(|number| self.word(number));
        let head = vec![Operand::IdRef(self.component_type(matrix)), Operand::IdScope(scope)];
        self.share(Spv::TypeCooperativeMatrixKHR, None, [head, ids([rows, columns, usage])].concat())
    }

    fn component_type(&mut self, matrix: MatrixType) -> Word {
        let bits = matrix.element.bits();
        if bits == 8 {
            self.capability(spv::Capability::Int8);
        }
        if matches!(matrix.element, MatrixElement::F16 | MatrixElement::F32) {
            return self.ty(Ty::Float(bits));
        }
        // Unlike all other integers of a module, these may be signed.
        let operands = vec![Operand::LiteralBit32(bits), Operand::LiteralBit32(matrix.is_signed.into())];
        self.share(Spv::TypeInt, None, operands)
    }

    pub(super) fn matrix_constant(&mut self, matrix: MatrixType, bits: u64) -> Word {
        // A narrow signed literal is extended by its sign.
        let literal = if matrix.element == MatrixElement::S8 { bits as i8 as u32 } else { bits as u32 };
        let ty = self.matrix_type(matrix);
        let component_type = self.component_type(matrix);
        let component = self.share(Spv::Constant, Some(component_type), vec![Operand::LiteralBit32(literal)]);
        self.share(Spv::ConstantComposite, Some(ty), ids([component]))
    }

    /// A pointer to a block of global memory that is an array of these elements.
    fn array_pointer(&mut self, element: Word, bytes: u32) -> Word {
        let known = self.parts.types_global_values.len();
        let array = self.share(Spv::TypeRuntimeArray, None, ids([element]));
        let block = self.share(Spv::TypeStruct, None, ids([array]));
        let is_new = self.parts.types_global_values.len() > known;
        if is_new {
            self.decorate(array, Decoration::ArrayStride, Some(Operand::LiteralBit32(bytes)));
            self.decorate(block, Decoration::Block, None);
            self.decorate_member(block, 0, Decoration::Offset, Some(0));
        }
        self.pointer(StorageClass::PhysicalStorageBuffer, block)
    }
}

impl Emitter<'_> {
    /// Gives the result, if there is one.
    pub(super) fn cooperative(&mut self, op: Cooperative, ty: Ty, args: &[Value]) -> Option<Word> {
        match op {
            Cooperative::Load { by_columns, access } => {
                let operands = self.transfer_operands(access, by_columns, args);
                Some(self.op(Spv::CooperativeMatrixLoadKHR, ty, operands))
            }
            Cooperative::Store { by_columns, access } => {
                let mut operands = self.transfer_operands(access, by_columns, args);
                operands.insert(1, Operand::IdRef(self.bits(args[2])));
                self.effect(Spv::CooperativeMatrixStoreKHR, operands);
                None
            }
            Cooperative::MultiplyAdd => {
                let mut operands = ids(args.iter().map(|&arg| self.bits(arg)));
                if matches!(ty, Ty::Matrix(MatrixType { is_signed: true, .. })) {
                    let all_signed = CooperativeMatrixOperands::MATRIX_A_SIGNED_COMPONENTS_KHR
                        | CooperativeMatrixOperands::MATRIX_B_SIGNED_COMPONENTS_KHR
                        | CooperativeMatrixOperands::MATRIX_C_SIGNED_COMPONENTS_KHR
                        | CooperativeMatrixOperands::MATRIX_RESULT_SIGNED_COMPONENTS_KHR;
                    operands.push(all_signed.into());
                }
                Some(self.op(Spv::CooperativeMatrixMulAddKHR, ty, operands))
            }
            Cooperative::Fill => {
                let element = self.as_type(args[0], Ty::Float(32));
                Some(self.op(Spv::CompositeConstruct, ty, ids([element])))
            }
            Cooperative::Elementwise(Elementwise::Add) => Some(self.apply(Spv::FAdd, ty, args)),
            Cooperative::Elementwise(Elementwise::Subtract) => Some(self.apply(Spv::FSub, ty, args)),
            Cooperative::Elementwise(Elementwise::Multiply) => Some(self.apply(Spv::FMul, ty, args)),
            Cooperative::Gather(_) | Cooperative::Scatter => {
                unreachable!("`{op}` becomes a store and a load")
            }
        }
    }

    /// The pointer, the layout, the stride and the memory operands.
    fn transfer_operands(&mut self, access: Access, by_columns: bool, args: &[Value]) -> Vec<Operand> {
        let address = self.bits(args[0]);
        let pointer = if access.memory == Memory::Global {
            self.pointer_into_array(access, address)
        } else {
            self.element(access.memory, access.ty().into(), address)
        };
        let layout = if by_columns {
            CooperativeMatrixLayout::ColumnMajorKHR
        } else {
            CooperativeMatrixLayout::RowMajorKHR
        };
        let operands = ids([pointer, self.module.word(layout as u32), self.bits(args[1])]);
        [operands, self.access_operands(access, MemoryAccess::NONE)].concat()
    }

    /// A matrix must lie in an array.
    fn pointer_into_array(&mut self, access: Access, address: Word) -> Word {
        let element = self.module.ty(access.ty().into());
        let to_block = self.module.array_pointer(element, access.ty().bits() / 8);
        let to_element = self.module.pointer(StorageClass::PhysicalStorageBuffer, element);
        let first = self.module.word(0);
        let block = self.typed_op(Spv::ConvertUToPtr, to_block, ids([address]));
        self.typed_op(Spv::AccessChain, to_element, ids([block, first, first]))
    }
}
