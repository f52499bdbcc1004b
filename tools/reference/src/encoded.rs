//! `mma` with a sparse A, narrow factors or block scales.
//!
//! The manual's sections are "Block Scaling for mma.sync" and "Matrix multiply-accumulate operation using mma.sp
//! instruction with sparse matrix A". Its text has only pictures for the lanes that hold metadata and scales; those are
//! as in CUTLASS's layouts.

use ptxvk_ptx::{Encoded, Fragment, MatrixElement, Multiply, Narrow, Shape};

use crate::arithmetic::{narrow, tensor};
use crate::fragment::{self, Matrix};
use crate::meeting::Meeting;
use crate::real::{F16, F32, NEAREST};
use crate::words::{Values, low};

/// A, B and C, with the zeros of a sparse A, and narrow elements as f16.
pub fn gather_operands(encoded: Encoded, meeting: &Meeting) -> [Matrix; 3] {
    let Multiply { a, b, c, .. } = encoded.dense;
    let first_of_c = encoded.a_registers() + b.registers();
    let mut left = match encoded.selector {
        Some(selector) => gather_sparse(a, meeting, selector as usize, first_of_c + c.registers()),
        None => Matrix::gather(a, meeting, 0),
    };
    let mut right = Matrix::gather(b, meeting, encoded.a_registers());
    for (matrix, format) in [&mut left, &mut right].into_iter().zip(encoded.narrow.into_iter().flatten()) {
        let padding = if format == Narrow::E2m1 && a.element.bits() == 8 { 2 } else { 0 };
        for element in &mut matrix.elements {
            *element = F16.round(&narrow::value(format, *element >> padding), NEAREST, false);
        }
    }
    [left, right, Matrix::gather(c, meeting, first_of_c)]
}

/// What is kept of A lies as a dense matrix of half its width would.
fn gather_sparse(a: Fragment, meeting: &Meeting, selector: usize, metadata: usize) -> Matrix {
    let halved = Fragment { shape: Shape { k: a.shape.k / 2, ..a.shape }, ..a };
    let kept = Matrix::gather(halved, meeting, 0);
    let columns = a.shape.k as usize;
    // The elements of a chunk, half of which are kept.
    let width = match a.element.bits() {
        32 => 2,
        4 => 8,
        _ => 4,
    };
    let chunks = columns / width;
    let mut elements = vec![0; 2 * kept.elements.len()];
    for (index, &element) in kept.elements.iter().enumerate() {
        let (row, column) = (index / kept.columns, index % kept.columns);
        let (chunk, within) = (column / (width / 2), column % (width / 2));
        let (lane, nibble) = match a.element.bits() {
            16.. => (selector * chunks / 4 + chunk / 4, row / 8 * 4 + chunk % 4),
            _ => (selector * chunks / 4 + chunk / 8 * 2 + row / 8, chunk % 8),
        };
        let indices = meeting.source(row % 8 * 4 + lane, metadata) as usize >> (4 * nibble);
        let index = |which: usize| indices >> (2 * which) & 3;
        let place = match width {
            2 => index(0) / 2,
            4 => index(within),
            _ => 2 * index(within / 2) + within % 2,
        };
        elements[row * columns + chunk * width + place] |= element;
    }
    Matrix { elements, columns }
}

/// A lane's results.
pub fn product(encoded: Encoded, operands: &[Matrix; 3], meeting: &Meeting, lane: usize) -> Values {
    let mut multiply = encoded.dense;
    if encoded.narrow.is_some() {
        multiply.a.element = MatrixElement::F16;
        multiply.b.element = MatrixElement::F16;
    }
    let Some(scales) = encoded.scales else { return fragment::product(multiply, operands, lane) };

    let [a, b, c] = operands;
    let own = &meeting.sources[lane];
    let [of_a, of_b] = [own.len() - 6, own.len() - 3];
    let scale = |first: usize, holder: usize, block: usize| {
        let byte = meeting.source(holder, first + 1) as usize % 4 + block;
        narrow::value(scales.format, low(meeting.source(holder, first) >> (8 * byte), 8))
    };
    let length = (multiply.d.shape.k / scales.blocks) as usize;
    let element = |i: usize| {
        let (row, column) = fragment::position(multiply.d, lane, i);
        let holder_of_a = row % 8 * 4 + own[of_a + 2] as usize % 2 * 2 + row / 8;
        let holder_of_b = column * 4 + own[of_b + 2] as usize % 4;
        (0..scales.blocks as usize).fold(c.at(row, column), |total, block| {
            let terms: Vec<_> =
                (block * length..).take(length).map(|k| [a.at(row, k), b.at(k, column)]).collect();
            let sum = F32.value(tensor::sum(multiply, &terms, 0));
            let scaled = sum.times(&scale(of_a, holder_of_a, block)).times(&scale(of_b, holder_of_b, block));
            F32.round(&scaled.plus(&F32.value(total), NEAREST), NEAREST, false)
        })
    };
    (0..multiply.d.elements() as usize).map(element).collect()
}
