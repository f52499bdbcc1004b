//! The instructions on matrices that are spread over a warp.
//!
//! They become operations on whole fragments, so that [`crate::legalise::matrices`] can choose how to make them.
//!
//! PTX manual: 9.7.15, "Warp Level Matrix Multiply-Accumulate Instructions".

use super::warp::Group;
use super::{Lowering, bits, byte_rows, encoded, integer};
use crate::diagnostic::{Problem, Result};
use crate::ir::{Access, Builder, Matrix, Memory, Product, Stored, Type, Value};
use crate::ptx::{self, Instruction, MatrixElement, MatrixOp, Multiply, Shape, Special};

impl Lowering<'_> {
    pub(super) fn matrix(
        &mut self,
        op: MatrixOp,
        instruction: &Instruction,
        sources: &[Value],
    ) -> Result<Vec<Value>> {
        self.require_whole_warps(instruction)?;
        Ok(match op {
            MatrixOp::Multiply(multiply) => product(&mut self.b, multiply, sources),
            MatrixOp::MultiplyEncoded(product) => {
                let lane = self.special(Special::LaneId);
                encoded::multiply(&mut self.b, product, lane, sources)
            }
            MatrixOp::Load(stored, access) => {
                let (access, address) = self.locate_matrix(access, sources[0], instruction)?;
                let b = &mut self.b;
                let fragment = stored.fragment;
                if needs_sync(access) {
                    b.matrix(Matrix::Sync { before_store: false }, 0, &[]);
                }
                let load = Matrix::Load(in_memory(stored), access);
                let words = b.matrix(load, fragment.words(), &[address, sources[1]]);
                let registers = to_registers(b, fragment.element, &words);
                registers.into_iter().cycle().take(instruction.results.len()).collect()
            }
            MatrixOp::Store(stored, access) => {
                let (access, address) = self.locate_matrix(access, sources[0], instruction)?;
                let b = &mut self.b;
                let args = [vec![address], to_words(b, &sources[1..])].concat();
                if needs_sync(access) {
                    b.matrix(Matrix::Sync { before_store: true }, 0, &[]);
                }
                b.matrix(Matrix::Store(in_memory(stored), access), 0, &args);
                if needs_sync(access) {
                    Group::whole_warp(b).sync(b);
                }
                Vec::new()
            }
            MatrixOp::LoadRows { transpose, access } => {
                let (access, row) = self.locate_row(access, sources[0], instruction)?;
                self.b.matrix(Matrix::LoadRows { transpose, access }, instruction.results.len(), &[row])
            }
            MatrixOp::StoreRows { transpose, access } => {
                let (access, row) = self.locate_row(access, sources[0], instruction)?;
                self.b.matrix(Matrix::StoreRows { transpose, access }, 0, &[&[row], &sources[1..]].concat())
            }
            MatrixOp::LoadBytes(rows, access) => {
                let (access, row) = self.locate_row(access, sources[0], instruction)?;
                let lane = self.special(Special::LaneId);
                byte_rows::load(&mut self.b, rows, access, lane, row, instruction.results.len())
            }
            MatrixOp::StoreBytes(access) => {
                let (access, row) = self.locate_row(access, sources[0], instruction)?;
                let lane = self.special(Special::LaneId);
                byte_rows::store(&mut self.b, access, lane, row, &sources[1..]);
                Vec::new()
            }
            MatrixOp::Transpose => {
                let lane = self.special(Special::LaneId);
                vec![transpose(&mut self.b, lane, sources[0])]
            }
        })
    }

    pub(super) fn require_whole_warps(&self, instruction: &Instruction) -> Result<()> {
        if self.plan.warp_size != ptx::WARP_SIZE {
            return Err(Problem::unsupported(instruction.span, "a matrix instruction in a narrow warp"));
        }
        Ok(())
    }

    fn locate_matrix(
        &mut self,
        access: ptx::Access,
        base: Value,
        instruction: &Instruction,
    ) -> Result<(Access, Value)> {
        let (access, address) = self.locate(access, base, 4);
        match access.memory {
            Memory::Global | Memory::Shared | Memory::Cluster | Memory::Generic => Ok((access, address)),
            Memory::Local | Memory::Parameters | Memory::Control => {
                Err(Problem::invalid(instruction.span, "a matrix must be in global or shared memory"))
            }
        }
    }

    /// The rows of `ldmatrix` and `stmatrix` are in shared memory, even if their addresses are generic.
    fn locate_row(
        &mut self,
        access: ptx::Access,
        base: Value,
        instruction: &Instruction,
    ) -> Result<(Access, Value)> {
        let (access, mut address) = self.locate_matrix(access, base, instruction)?;
        if access.memory != Memory::Shared {
            address = self.plan.addressing.offset_in_window(&mut self.b, address, Memory::Shared);
        }
        Ok((Access { memory: Memory::Shared, ..access }, address))
    }
}

/// Any lane may access any element of a matrix. In shared memory, lockstep keeps the lanes' order.
fn needs_sync(access: Access) -> bool {
    access.memory != Memory::Shared
}

fn in_memory(ptx::Stored { fragment, by_columns }: ptx::Stored) -> Stored {
    let size = fragment.size().map(|length| length as u8);
    Stored { role: fragment.role, element: fragment.element, size, by_columns }
}

fn to_words(b: &mut Builder, registers: &[Value]) -> Vec<Value> {
    registers.iter().flat_map(|&register| bits::words(b, register)).collect()
}

fn to_registers(b: &mut Builder, element: MatrixElement, words: &[Value]) -> Vec<Value> {
    words.chunks(element.register().bits() as usize / 32).map(|register| b.pack(register, 32)).collect()
}

pub fn product(b: &mut Builder, multiply: Multiply, sources: &[Value]) -> Vec<Value> {
    let Multiply { a, b: factor, c, d, saturate, rounding, logic, architecture } = multiply;
    let Shape { m, n, k } = d.shape;
    let product = Product {
        size: [m, n, k].map(|length| length as u16),
        elements: [a, factor, c, d].map(|fragment| fragment.element),
        quad_pairs: a.quad_pairs.zip(factor.quad_pairs).map(Into::into),
        rounding,
        logic,
        architecture: architecture.try_into().unwrap_or(u16::MAX),
    };
    let mut args = to_words(b, sources);
    if !saturate {
        let words = b.matrix(Matrix::Product(product), d.words(), &args);
        return to_registers(b, d.element, &words);
    }

    // The products alone cannot overflow, so only their sum with C saturates.
    let first_addend = args.len() - c.words();
    let zero = b.word(0);
    let addends = args.split_off(first_addend);
    args.resize(first_addend + c.words(), zero);
    let sums = b.matrix(Matrix::Product(product), d.words(), &args);
    sums.into_iter().zip(addends).map(|(sum, addend)| add_saturating(b, sum, addend)).collect()
}

pub fn add_saturating(b: &mut Builder, sum: Value, addend: Value) -> Value {
    let [sum, addend] = [sum, addend].map(|term| b.resize(term, Type::I64, true));
    let total = b.add(sum, addend);
    integer::saturate(b, total, ptx::Type::S64, ptx::Type::S32)
}

/// `movmatrix`. A lane has two neighbours in the row of its quad, and wants two in that column.
fn transpose(b: &mut Builder, lane: Value, word: Value) -> Value {
    let meeting = Group::whole_warp(b).meet(b, &[word]);
    let place_in_quad = b.shr(lane, 3);
    let odd_column = b.and(lane, 4);
    let shift = b.shl(odd_column, 2);
    let raised = b.shl(lane, 3);
    let first_quad = b.and(raised, 24);
    let halves = [0, 4].map(|next_quad| {
        let quad = b.or(first_quad, next_quad);
        let holder = b.or(quad, place_in_quad);
        let word = meeting.peek(b, 0, holder);
        b.shr(word, shift)
    });
    b.pack(&halves, 16)
}
