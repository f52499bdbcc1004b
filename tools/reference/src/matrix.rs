//! Matrices that are spread over a warp, with the manual's formulas for who holds what.
//!
//! The manual's section is "Warp Level Matrix Multiply-Accumulate Instructions".

use ptxvk_ptx::{
    Access, ByteRows, Fragment, Instruction, MatrixElement, MatrixOp, Multiply, Role, Stored, WARP_SIZE,
};
use smallvec::smallvec;

use crate::access;
use crate::arithmetic::tensor;
use crate::check::Lines;
use crate::context::Context;
use crate::encoded;
use crate::error::Result;
use crate::location::{Effect, Location};
use crate::meeting::Meeting;
use crate::thread::Thread;
use crate::words::{Values, join, low, number};

const LANES: usize = WARP_SIZE as usize;
/// What `ldmatrix` and `stmatrix` move are 8 by 8 matrices of these.
const HALF_BYTES: usize = 2;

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

/// A lane's results. `operands` keeps the matrices of a product for the other lanes.
pub fn perform(
    context: &mut Context,
    thread: &mut Thread,
    op: MatrixOp,
    instruction: &Instruction,
    meeting: &Meeting,
    operands: &mut Option<[Matrix; 3]>,
) -> Result<Values> {
    let lane = (thread.index % context.launch.settings.warp_size) as usize;
    let own = &meeting.sources[lane];
    let count = instruction.results.len();
    Ok(match op {
        MatrixOp::Multiply(multiply) => {
            product(multiply, operands.get_or_insert_with(|| gather_operands(multiply, meeting)), lane)
        }
        MatrixOp::MultiplyEncoded(product) => {
            let factors = operands.get_or_insert_with(|| encoded::gather_operands(product, meeting));
            encoded::product(product, factors, meeting, lane)
        }
        MatrixOp::Load(stored, access) => {
            let registers = load(context, thread, stored, access, lane, own)?;
            registers.into_iter().cycle().take(count).collect()
        }
        MatrixOp::Store(stored, access) => {
            store(context, thread, stored, access, lane, own)?;
            Values::new()
        }
        MatrixOp::LoadRows { transpose, access } => {
            let halves = in_rows(meeting, access, transpose, lane, count)
                .map(|(access, row)| access::load_one(context, thread, access, row, HALF_BYTES));
            to_registers(MatrixElement::F16, &halves.collect::<Result<Vec<_>>>()?)
        }
        MatrixOp::StoreRows { transpose, access } => {
            let registers = &own[1..];
            for (i, (access, row)) in in_rows(meeting, access, transpose, lane, registers.len()).enumerate() {
                let half = unpack(MatrixElement::F16, i, |register| registers[register]);
                access::store(context, thread, access, row, HALF_BYTES, &[half])?;
            }
            Values::new()
        }
        MatrixOp::LoadBytes(rows, access) => {
            let elements =
                (0..4 * count).map(|i| load_narrow(context, thread, rows, access, meeting, [lane, i]));
            to_registers(MatrixElement::U8, &elements.collect::<Result<Vec<_>>>()?)
        }
        MatrixOp::StoreBytes(access) => {
            for i in 0..4 * (own.len() - 1) {
                let row = i / 4 * 8 + lane % 4 * 2 + i % 2;
                let column = lane / 4 + i / 2 % 2 * 8;
                let byte = unpack(MatrixElement::U8, i, |register| own[1 + register]);
                access::store(
                    context,
                    thread,
                    access,
                    meeting.source(row, 0).wrapping_add(column as u64),
                    1,
                    &[byte],
                )?;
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

/// A lane's element `i` in an `ldmatrix` of at most 8 bits. Lane `n` gives the address of row `n`.
fn load_narrow(
    context: &mut Context,
    thread: &mut Thread,
    rows: ByteRows,
    access: Access,
    meeting: &Meeting,
    [lane, i]: [usize; 2],
) -> Result<u64> {
    let register = i / 4;
    let along = lane % 4 * 4 + i % 4;
    let (row, column) = match rows.transpose {
        true => (register / 2 * 16 + along, lane / 4 + register % 2 * 8),
        false => (register * 8 + lane / 4, along),
    };
    let first_bit = column as u64 * u64::from(rows.bits);
    let mut bytes = Vec::new();
    for offset in first_bit / 8..(first_bit + u64::from(rows.bits)).div_ceil(8) {
        bytes.push(access::load_one(
            context,
            thread,
            access,
            meeting.source(row, 0).wrapping_add(offset),
            1,
        )?);
    }
    Ok(number(join(bytes, 8) >> (first_bit % 8), rows.bits, rows.is_signed) as u64)
}

/// `wmma.load`, whose sources are the address and the stride.
fn load(
    context: &mut Context,
    thread: &mut Thread,
    stored: Stored,
    access: Access,
    lane: usize,
    sources: &[u64],
) -> Result<Values> {
    check_lines(context, thread, stored, access, sources, Effect::Read);
    let size = stored.fragment.element.bits().div_ceil(8) as usize;
    let mut elements = Vec::new();
    for bit in bit_offsets(stored, lane, sources[1]) {
        let bytes = access::load_one(context, thread, access, sources[0].wrapping_add(bit / 8), size)?;
        elements.push(bytes >> (bit % 8));
    }
    Ok(to_registers(stored.fragment.element, &elements))
}

/// `wmma.store`, whose sources are the address, the stride and the registers.
fn store(
    context: &mut Context,
    thread: &mut Thread,
    stored: Stored,
    access: Access,
    lane: usize,
    sources: &[u64],
) -> Result<()> {
    check_lines(context, thread, stored, access, sources, Effect::Write);
    let size = stored.fragment.element.bits() as usize / 8;
    for (i, bit) in bit_offsets(stored, lane, sources[1]).enumerate() {
        let element = unpack(stored.fragment.element, i, |register| sources[2 + register]);
        access::store(context, thread, access, sources[0].wrapping_add(bit / 8), size, &[element])?;
    }
    Ok(())
}

fn check_lines(
    context: &mut Context,
    thread: &Thread,
    stored: Stored,
    access: Access,
    sources: &[u64],
    effect: Effect,
) {
    context.watch(|checker, launch| {
        let address = Location::new(launch, thread, access, sources[0]).address;
        checker.matrix_lines(
            launch,
            thread,
            Lines { fragment: stored.fragment, address, stride: sources[1], effect },
        );
    });
}

/// Element `i` of a lane, whose registers are asked for by their numbers.
fn unpack(element: MatrixElement, i: usize, register: impl Fn(usize) -> u64) -> u64 {
    let packed = per_register(element);
    low(register(i / packed) >> ((i % packed) as u32 * element.bits()), element.bits())
}

fn to_registers(element: MatrixElement, elements: &[u64]) -> Values {
    elements
        .chunks(per_register(element))
        .map(|packed| join(packed.iter().copied(), element.bits()))
        .collect()
}

/// A, B and C.
fn gather_operands(Multiply { a, b, c, .. }: Multiply, meeting: &Meeting) -> [Matrix; 3] {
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
        let group = lane / 4;
        let along = lane % 4 * 2 + i % 2;
        let (row, column) = if transpose { (along, group) } else { (group, along) };
        let offset = access.offset.wrapping_add((HALF_BYTES * column) as i64);
        // Eight lanes give the addresses of one matrix's rows.
        let giver = i / 2 * 8 + row;
        (Access { offset, ..access }, meeting.source(giver, 0))
    })
}
