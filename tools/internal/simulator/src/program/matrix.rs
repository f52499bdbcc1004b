//! Cooperative matrices. Vulkan hides which lane holds which element, so here the seed decides that for each type.

use std::hash::BuildHasher;
use std::rc::Rc;
use std::sync::Arc;

use ash::vk::ComponentTypeKHR as Component;
use rspirv::dr::{self, Operand};
use rspirv::spirv::{CooperativeMatrixLayout, CooperativeMatrixOperands as Flags, Op};
use rustc_hash::FxBuildHasher;

use super::decoder::{Decoder, Registers, Value, id};
use super::types::Type;
use super::{Access, Instruction, Register};
use crate::arithmetic::float::{FloatOp, Operation};
use crate::model::Scope;
use crate::profile::{Maker, Product};
use crate::stop::{require, stop, unknown};

/// A matrix in memory is aligned to this, or to one of its lines if that is shorter.
pub const MATRIX_ALIGN: u32 = 16;
/// On AMD's chips, each lane holds this many elements of A and of B, so that several hold each.
const AMD_FACTOR_LENGTH: u32 = 16;
/// The value of `MatrixAccumulatorKHR`, after those for A and B.
const ACCUMULATOR: usize = 2;

pub struct Layout {
    pub rows: u32,
    pub columns: u32,
    /// For each component, the element that each lane holds there. Elements are numbered row by row.
    pub held: Vec<Vec<u32>>,
}

/// A matrix in registers, one for each component.
pub struct Fragment {
    pub layout: Arc<Layout>,
    pub registers: Vec<Register>,
}

pub enum MatrixOp {
    /// Insists that the subgroup is whole, and agrees on these values.
    Gather(Vec<Register>),
    /// The address of each element.
    Locate {
        to: Fragment,
        place: Place,
    },
    Rearrange {
        to: Fragment,
        from: Fragment,
    },
    MultiplyAdd {
        to: Fragment,
        operands: [Fragment; 3],
        sum: Sum,
    },
}

/// Where a matrix lies in memory.
pub struct Place {
    pub pointer: Register,
    /// The distance between lines, in units of `pointee_bytes`.
    pub stride: Register,
    pub pointee_bytes: u32,
    pub element_bytes: u32,
    pub is_column_major: bool,
    pub align: u32,
}

/// The arithmetic of a product.
pub enum Sum {
    /// The widths and signs of A, B and C.
    Integer { bits: [u8; 3], is_signed: [bool; 3], saturates: bool },
    /// A, B and C are widened to f32, and the sum is narrowed again.
    Float { widen: [Operation; 3], fused: Operation, narrow: Operation },
}

fn component(ty: &Type, is_signed: bool) -> Component {
    match (ty.is_float(), ty.bits(), is_signed) {
        (true, 16, _) => Component::FLOAT16,
        (true, 32, _) => Component::FLOAT32,
        (false, 8, true) => Component::SINT8,
        (false, 8, false) => Component::UINT8,
        (false, 32, true) => Component::SINT32,
        (false, 32, false) => Component::UINT32,
        (_, bits, _) => stop(format_args!("the device has no matrices with such components of {bits} bits")),
    }
}

fn fragment(Value { ty, registers }: Value) -> Fragment {
    let layout = ty.layout().unwrap_or_else(|| stop("an operand is no cooperative matrix")).clone();
    Fragment { layout, registers: registers.to_vec() }
}

impl Decoder<'_> {
    /// The operands are a component type, a scope, rows, columns and a use.
    pub fn matrix_type(&mut self, operands: &[Operand]) -> Type {
        require(self.scope(&operands[1]) == Scope::Subgroup, "a cooperative matrix is not a subgroup's");
        let element = self.ty(id(&operands[0]));
        let [rows, columns, role] = [2, 3, 4].map(|index| self.constant_value(&operands[index]) as u32);
        let components = [true, false].map(|is_signed| component(&element, is_signed));
        let takes_it = |&Product { shape: [m, n, k], components: own, .. }: &Product| {
            [[m, k], [k, n], [m, n]][role as usize] == [rows, columns]
                && components.contains(&own[role as usize])
        };
        let profile = self.settings.profile;
        require(
            profile.products.iter().any(takes_it),
            format_args!(
                "the device has no matrix of {rows} by {columns} {:?} for use {role}",
                components[0]
            ),
        );
        self.program.uses_subgroups = true;
        self.program.needs_full_subgroups = true;

        let is_repeated = profile.maker() == Maker::Amd && role as usize != ACCUMULATOR;
        let length = if is_repeated { AMD_FACTOR_LENGTH } else { (rows * columns).div_ceil(self.lanes) };
        let mut places: Vec<u32> = (0..rows * columns).cycle().take((length * self.lanes) as usize).collect();
        let seed = FxBuildHasher.hash_one((self.settings.seed, rows, columns, role, element.bits()));
        fastrand::Rng::with_seed(seed).shuffle(&mut places);
        let held = places.chunks(self.lanes as usize).map(<[u32]>::to_vec).collect();
        Type::Matrix {
            layout: Arc::new(Layout { rows, columns, held }),
            held: Rc::new(Type::Repeated { stride: element.bytes(), element, length }),
        }
    }

    /// Checks any instruction on matrices, and gives the result of one that treats them as more than arrays.
    pub fn on_matrices(&mut self, instruction: &dr::Instruction) -> Option<Registers> {
        if !self.modes.has_matrices {
            return None;
        }
        let (op, operands, ty) =
            (instruction.class.opcode, &instruction.operands[..], self.result_type(instruction));
        if op == Op::CooperativeMatrixLengthKHR {
            return Some([self.constant(self.ty(id(&operands[0])).scalars() as u64)][..].into());
        }
        let mut values = operands.iter().filter_map(|operand| self.values.get(&operand.id_ref_any()?));
        if ty.layout().is_none() && !values.any(|value| value.ty.layout().is_some()) {
            return None;
        }
        require(op != Op::Select, "OpSelect cannot choose between cooperative matrices");
        let uniform = match op {
            Op::CompositeConstruct | Op::CooperativeMatrixLoadKHR | Op::CooperativeMatrixStoreKHR => {
                vec![self.scalar(&operands[0])]
            }
            Op::MatrixTimesScalar => vec![self.scalar(&operands[1])],
            _ => Vec::new(),
        };
        self.emit_matrix(MatrixOp::Gather(uniform));
        Some(match op {
            Op::CompositeConstruct => Registers::from_elem(self.scalar(&operands[0]), ty.scalars()),
            Op::CooperativeMatrixLoadKHR => {
                let accesses = self.locate(&ty, &operands[0], &operands[1..]);
                accesses.into_iter().map(|access| self.load(access)).collect()
            }
            Op::CooperativeMatrixStoreKHR => {
                let matrix = self.value(&operands[1]);
                let accesses = self.locate(&matrix.ty, &operands[0], &operands[2..]);
                for (access, from) in accesses.into_iter().zip(matrix.registers) {
                    self.emit(Instruction::Store { from, access });
                }
                Registers::new()
            }
            Op::CooperativeMatrixMulAddKHR => self.multiply_add(&ty, operands),
            Op::FConvert
            | Op::UConvert
            | Op::SConvert
            | Op::ConvertFToU
            | Op::ConvertFToS
            | Op::ConvertUToF
            | Op::ConvertSToF => {
                let registers = self.compute(instruction);
                let from = fragment(Value { registers, ..self.value(&operands[0]) });
                self.define_matrix(&ty, |to| MatrixOp::Rearrange { to, from })
            }
            _ => return None,
        })
    }

    fn emit_matrix(&mut self, op: MatrixOp) {
        self.emit(Instruction::Matrix(Box::new(op)));
    }

    fn define_matrix(&mut self, ty: &Rc<Type>, op: impl FnOnce(Fragment) -> MatrixOp) -> Registers {
        let registers: Registers = (0..ty.scalars()).map(|_| self.temporary()).collect();
        self.emit_matrix(op(fragment(Value { ty: ty.clone(), registers: registers.clone() })));
        registers
    }

    /// An access for each component. The operands are a memory layout, a stride and memory operands.
    fn locate(&mut self, ty: &Rc<Type>, pointer: &Operand, operands: &[Operand]) -> Vec<Access> {
        let is_column_major = match CooperativeMatrixLayout::from_u32(self.constant_value(&operands[0]) as u32)
        {
            Some(CooperativeMatrixLayout::RowMajorKHR) => false,
            Some(CooperativeMatrixLayout::ColumnMajorKHR) => true,
            other => unknown(format_args!("the matrix layout {other:?}")),
        };
        let (pointer, stride) = (self.pointer(pointer), self.scalar(&operands[1]));
        let access = self.access(&pointer, ty.bits() / 8, &operands[2..]);
        let place = Place {
            pointer: pointer.register,
            stride,
            pointee_bytes: pointer.pointee.bytes(),
            element_bytes: access.bytes.into(),
            is_column_major,
            align: access.align,
        };
        self.emit_matrix(MatrixOp::Gather(vec![stride]));
        let addresses = self.define_matrix(ty, |to| MatrixOp::Locate { to, place });
        addresses.into_iter().map(|pointer| Access { pointer, align: 1, ..access }).collect()
    }

    fn multiply_add(&mut self, ty: &Rc<Type>, operands: &[Operand]) -> Registers {
        let flags = operands.get(3).map_or(Flags::empty(), Operand::unwrap_cooperative_matrix_operands);
        let signs = [
            Flags::MATRIX_A_SIGNED_COMPONENTS_KHR,
            Flags::MATRIX_B_SIGNED_COMPONENTS_KHR,
            Flags::MATRIX_C_SIGNED_COMPONENTS_KHR,
        ];
        let is_signed = signs.map(|sign| flags.contains(sign));
        let saturates = flags.contains(Flags::SATURATING_ACCUMULATION_KHR);
        let values = [0, 1, 2].map(|index| self.value(&operands[index]));
        let components = [0, 1, 2].map(|index| component(&values[index].ty, is_signed[index]));
        let result = component(ty, flags.contains(Flags::MATRIX_RESULT_SIGNED_COMPONENTS_KHR));
        let bits = values.each_ref().map(|value| value.ty.bits());

        let operands = values.map(fragment);
        let [a, b, _] = operands.each_ref().map(|operand| &operand.layout);
        let product = Product { shape: [a.rows, b.columns, a.columns], components, saturates };
        require(
            self.settings.profile.products.contains(&product) && result == components[ACCUMULATOR],
            format_args!("the device has no {product:?} that gives {result:?}"),
        );
        let floats = &self.modes.floats;
        let sum = if ty.is_float() {
            Sum::Float {
                widen: bits.map(|from| floats.operation(FloatOp::Convert { from }, 32)),
                fused: floats.operation(FloatOp::Fused, 32),
                narrow: floats.operation(FloatOp::Convert { from: 32 }, ty.bits()),
            }
        } else {
            Sum::Integer { bits, is_signed, saturates }
        };
        self.define_matrix(ty, |to| MatrixOp::MultiplyAdd { to, operands, sum })
    }
}
