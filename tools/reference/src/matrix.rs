//! Matrices that are spread over a warp, with the manual's formulas for who holds what.

use ptxvk_ptx::{Access, Fragment, Instruction, MatrixElement, MatrixOp, Multiply, Role, Stored};
use smallvec::smallvec;

use crate::access::{Effect, Location};
use crate::block::Context;
use crate::thread::{Thread, Values};
use crate::warp::Meeting;
use crate::{Result, join, low, tensor};

/// The elements of a matrix, by rows. Quad pairs have four matrices, one below the other.
pub struct Matrix {
    elements: Vec<u64>,
    columns: usize,
}

fn per_register(element: MatrixElement) -> usize {
    (element.register().bits() / element.bits()) as usize
}

/// The row and the column of a lane's element.
fn position(fragment: Fragment, lane: usize, i: usize) -> (usize, usize) {
    let (group, in_group, rows) = (lane / 4, lane % 4, fragment.size()[0] as usize);
    if let Some(by_columns) = fragment.quad_pairs {
        let high = if lane >= 16 { 4 } else { 0 };
        let (row, column) = match (fragment.role, by_columns) {
            (Role::A, false) => (in_group + high, i),
            (Role::A, true) => (i + high, in_group),
            (Role::B, false) => (in_group, i + high),
            (Role::B, true) => (i, in_group + high),
            _ if fragment.element == MatrixElement::F16 => (in_group + high, i),
            _ => ((lane & 1) + (i & 2) + high, (i & 4) + (lane & 2) + (i & 1)),
        };
        return (group % 4 * rows + row, column);
    }
    // The matrix is tiles, numbered down and then across. In each, a lane has a run of neighbours.
    let run = if fragment.role == Role::Sum { 2 } else { per_register(fragment.element) };
    let (tile, along) = (i / run, in_group * run + i % run);
    let ((height, width), (row, column)) = if fragment.role == Role::B {
        ((4 * run, 8), (along, group))
    } else {
        ((8, 4 * run), (group, along))
    };
    let down = rows / height;
    (tile % down * height + row, tile / down * width + column)
}

impl Matrix {
    fn gather(fragment: Fragment, meeting: &Meeting, first: usize) -> Matrix {
        let (count, packed, bits) =
            (fragment.elements() as usize, per_register(fragment.element), fragment.element.bits());
        let mut matrix = Matrix { elements: vec![0; 32 * count], columns: fragment.size()[1] as usize };
        for (lane, i) in (0..32).flat_map(|lane| (0..count).map(move |i| (lane, i))) {
            let ((row, column), register) =
                (position(fragment, lane, i), meeting.source(lane, first + i / packed));
            matrix.elements[row * matrix.columns + column] =
                low(register >> ((i % packed) as u32 * bits), bits);
        }
        matrix
    }

    fn at(&self, row: usize, column: usize) -> u64 {
        self.elements[row * self.columns + column]
    }
}

/// A lane's results. `operands` keeps the matrices of a product for the other lanes.
pub fn perform(
    context: &mut Context,
    thread: &mut Thread,
    (op, instruction): (MatrixOp, &Instruction),
    meeting: &Meeting,
    operands: &mut Option<[Matrix; 3]>,
) -> Result<Values> {
    let lane = (thread.index % context.machine.warp_size) as usize;
    let (own, count) = (&meeting.sources[lane], instruction.results.len());
    let mut check_lines = |stored, access, effect| {
        let address = Location::new(context.launch, access, own[0]).address;
        context
            .watch(|checker, launch| checker.matrix_lines(launch, thread, stored, address, own[1], effect));
    };
    Ok(match op {
        MatrixOp::Multiply(multiply) => {
            let Multiply { a, b, c, .. } = multiply;
            let firsts = [(a, 0), (b, a.registers()), (c, a.registers() + b.registers())];
            product(
                multiply,
                operands.get_or_insert_with(|| {
                    firsts.map(|(fragment, first)| Matrix::gather(fragment, meeting, first))
                }),
                lane,
            )
        }
        MatrixOp::Load(stored, access) => {
            check_lines(stored, access, Effect::Read);
            let (bits, mut elements) = (stored.fragment.element.bits(), Vec::new());
            for bit in bit_offsets(stored, lane, own[1]) {
                elements.push(
                    thread.load(
                        context,
                        access,
                        own[0].wrapping_add(bit / 8),
                        bits.div_ceil(8) as usize,
                        1,
                    )?[0]
                        >> (bit % 8),
                );
            }
            to_registers(stored.fragment.element, &elements).into_iter().cycle().take(count).collect()
        }
        MatrixOp::Store(stored, access) => {
            check_lines(stored, access, Effect::Write);
            let (bits, packed) = (stored.fragment.element.bits(), per_register(stored.fragment.element));
            for (i, bit) in bit_offsets(stored, lane, own[1]).enumerate() {
                let element = own[2 + i / packed] >> ((i % packed) as u32 * bits);
                thread.store(context, access, own[0].wrapping_add(bit / 8), bits as usize / 8, &[element])?;
            }
            Values::new()
        }
        MatrixOp::LoadRows { transpose, access } => {
            let halves = in_rows(meeting, access, transpose, lane, count)
                .map(|(access, row)| Ok(thread.load(context, access, row, 2, 1)?[0]));
            to_registers(MatrixElement::F16, &halves.collect::<Result<Vec<_>>>()?)
        }
        MatrixOp::StoreRows { transpose, access } => {
            for (i, (access, row)) in in_rows(meeting, access, transpose, lane, own.len() - 1).enumerate() {
                thread.store(context, access, row, 2, &[own[1 + i / 2] >> (i % 2 * 16)])?;
            }
            Values::new()
        }
        MatrixOp::Transpose => {
            let element =
                |row: usize, column: usize| meeting.source(4 * row + column / 2, 0) >> (column % 2 * 16);
            smallvec![join([0, 1].map(|i| element(lane % 4 * 2 + i, lane / 4)), 16)]
        }
    })
}

fn to_registers(element: MatrixElement, elements: &[u64]) -> Values {
    elements
        .chunks(per_register(element))
        .map(|packed| join(packed.iter().copied(), element.bits()))
        .collect()
}

fn product(multiply: Multiply, [a, b, c]: &[Matrix; 3], lane: usize) -> Values {
    let (d, shape) = (multiply.d, multiply.d.shape);
    let element = |i: usize| {
        let ((row, column), depth) = (position(d, lane, i), shape.k as usize);
        let first = row / shape.m as usize * depth;
        let terms: Vec<_> = (0..depth).map(|k| [a.at(row, k), b.at(first + k, column)]).collect();
        tensor::sum(multiply, &terms, c.at(row, column))
    };
    to_registers(d.element, &(0..d.elements() as usize).map(element).collect::<Vec<_>>())
}

/// Where a lane's elements are in memory, in bits from the start.
fn bit_offsets(stored: Stored, lane: usize, stride: u64) -> impl Iterator<Item = u64> {
    (0..stored.fragment.elements() as usize).map(move |i| {
        let (row, column) = position(stored.fragment, lane, i);
        let (line, within) = if stored.by_columns { (column, row) } else { (row, column) };
        (line as u64 * stride + within as u64) * u64::from(stored.fragment.element.bits())
    })
}

/// The same for `ldmatrix` and `stmatrix`: each element's access, and the address of its row.
fn in_rows(
    meeting: &Meeting,
    access: Access,
    transpose: bool,
    lane: usize,
    matrices: usize,
) -> impl Iterator<Item = (Access, u64)> {
    (0..2 * matrices).map(move |i| {
        let (group, along) = (lane / 4, lane % 4 * 2 + i % 2);
        let (row, column) = if transpose { (along, group) } else { (group, along) };
        (
            Access { offset: access.offset.wrapping_add(2 * column as i64), ..access },
            meeting.source(i / 2 * 8 + row, 0),
        )
    })
}
