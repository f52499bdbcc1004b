//! Matrices that are spread over a warp, with the manual's formulas for who holds what.
//!
//! The manual's section is "Warp Level Matrix Multiply-Accumulate Instructions".

use ptxvk_ptx::{Fragment, MatrixElement, Multiply, Role, WARP_SIZE};

use crate::arithmetic::tensor;
use crate::meeting::Meeting;
use crate::words::{Values, join, low};

const LANES: usize = WARP_SIZE as usize;

/// The elements of a matrix, by rows. Quad pairs have four matrices, one below the other.
pub struct Matrix {
    pub elements: Vec<u64>,
    pub columns: usize,
}

fn per_register(element: MatrixElement) -> usize {
    (element.register().bits() / element.bits()) as usize
}

/// The row and the column of a lane's element.
pub fn position(fragment: Fragment, lane: usize, i: usize) -> (usize, usize) {
    // The manual's `groupID` and `threadID_in_group`.
    let group = lane / 4;
    let in_group = lane % 4;
    let rows = fragment.size()[0] as usize;
    if let Some(by_columns) = fragment.quad_pairs {
        let high = if lane >= 16 { 4 } else { 0 };
        let (row, column) = match (fragment.role, by_columns) {
            (Role::A, false) => (in_group + high, i),
            (Role::A, true) => (i + high, in_group),
            (Role::B, false) => (in_group, i + high),
            (Role::B, true) => (i, in_group + high),
            (Role::Sum, _) if fragment.element == MatrixElement::F16 => (in_group + high, i),
            (Role::Sum, _) => ((lane & 1) + (i & 2) + high, (i & 4) + (lane & 2) + (i & 1)),
        };
        return (group % 4 * rows + row, column);
    }
    // The matrix is tiles, numbered down and then across. In each, a lane has a run of neighbours.
    let run = if fragment.role == Role::Sum { 2 } else { per_register(fragment.element) };
    let tile = i / run;
    let along = in_group * run + i % run;
    let is_b = fragment.role == Role::B;
    let (height, width) = if is_b { (4 * run, 8) } else { (8, 4 * run) };
    let (row, column) = if is_b { (along, group) } else { (group, along) };
    let down = rows / height;
    (tile % down * height + row, tile / down * width + column)
}

impl Matrix {
    /// From the lanes' sources, starting at their `first`.
    pub fn gather(fragment: Fragment, meeting: &Meeting, first: usize) -> Matrix {
        let count = fragment.elements() as usize;
        let columns = fragment.size()[1] as usize;
        let mut elements = vec![0; LANES * count];
        for lane in 0..LANES {
            for i in 0..count {
                let (row, column) = position(fragment, lane, i);
                elements[row * columns + column] =
                    unpack(fragment.element, i, |register| meeting.source(lane, first + register));
            }
        }
        Matrix { elements, columns }
    }

    pub fn at(&self, row: usize, column: usize) -> u64 {
        self.elements[row * self.columns + column]
    }
}

/// Element `i` of a lane, whose registers are asked for by their numbers.
pub fn unpack(element: MatrixElement, i: usize, register: impl Fn(usize) -> u64) -> u64 {
    let packed = per_register(element);
    low(register(i / packed) >> ((i % packed) as u32 * element.bits()), element.bits())
}

pub fn to_registers(element: MatrixElement, elements: &[u64]) -> Values {
    elements
        .chunks(per_register(element))
        .map(|packed| join(packed.iter().copied(), element.bits()))
        .collect()
}

/// A, B and C.
pub fn gather_operands(Multiply { a, b, c, .. }: Multiply, meeting: &Meeting) -> [Matrix; 3] {
    [
        Matrix::gather(a, meeting, 0),
        Matrix::gather(b, meeting, a.registers()),
        Matrix::gather(c, meeting, a.registers() + b.registers()),
    ]
}

pub fn product(multiply: Multiply, [a, b, c]: &[Matrix; 3], lane: usize) -> Values {
    let d = multiply.d;
    let depth = d.shape.k as usize;
    let element = |i: usize| {
        let (row, column) = position(d, lane, i);
        // Each quad pair has a B of its own.
        let first = row / d.shape.m as usize * depth;
        let terms: Vec<_> = (0..depth).map(|k| [a.at(row, k), b.at(first + k, column)]).collect();
        tensor::sum(multiply, &terms, c.at(row, column))
    };
    to_registers(d.element, &(0..d.elements() as usize).map(element).collect::<Vec<_>>())
}
