//! `mma`, `wmma`, and the instructions that move their fragments.
//!
//! The manual's section is "Warp Level Matrix Multiply-Accumulate Instructions".

use ptxvk_ptx::{Access, ByteRows, Instruction, MatrixElement, MatrixOp, Stored};
use smallvec::smallvec;

use crate::access;
use crate::check::Lines;
use crate::context::Context;
use crate::encoded;
use crate::error::Result;
use crate::fragment::{Matrix, gather_operands, position, product, to_registers, unpack};
use crate::location::{Effect, Location};
use crate::meeting::Meeting;
use crate::thread::Thread;
use crate::words::{Values, join, number};

/// What `ldmatrix` and `stmatrix` move are 8 by 8 matrices of these.
const HALF_BYTES: usize = 2;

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
