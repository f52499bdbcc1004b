//! `wgmma`. Each warp makes its 16 rows of a product when it issues it.
//!
//! The manual's section is "Asynchronous Warpgroup Level Matrix Multiply-Accumulate Instructions".

use ptxvk_ptx::{Queue, WARP_SIZE, WARPGROUP_SIZE, WarpgroupOp, WarpgroupProduct};

use crate::arithmetic::tensor::LineSum;
use crate::asynchronous::in_flight;
use crate::check::Completion;
use crate::context::Context;
use crate::descriptor::{Descriptor, Line, elements};
use crate::error::Result;
use crate::meeting::Meeting;
use crate::thread::{BARRIERS, State, Thread};
use crate::words::{Values, join, low, put};

const WARP_ROWS: usize = 16;

/// The elements of a warp's rows of A, and of the columns of B.
pub struct Factors {
    product: WarpgroupProduct,
    rows: Vec<Vec<u64>>,
    columns: Vec<Vec<u64>>,
}

impl Factors {
    /// One lane reads them for all.
    fn read(
        context: &mut Context,
        thread: &mut Thread,
        product: WarpgroupProduct,
        meeting: &Meeting,
        sources: &[u64],
    ) -> Result<Factors> {
        let operands = product.operands(sources);
        let bits = product.a.bits();
        let transposed = |is_transposed: bool| is_transposed.then_some(bits as usize / 8);
        let rows = if product.a_in_registers {
            (0..WARP_ROWS).map(|row| row_in_registers(meeting, product.registers(), row)).collect()
        } else {
            let first = (thread.index / WARP_SIZE % 4) as usize * WARP_ROWS;
            let descriptor = Descriptor::decode(operands.a[0], thread.rank);
            descriptor.read_lines(
                context,
                thread,
                first..first + WARP_ROWS,
                transposed(product.transposes_a),
            )?
        };
        let descriptor = Descriptor::decode(*operands.b, thread.rank);
        let columns = descriptor.read_lines(
            context,
            thread,
            0..product.columns.into(),
            transposed(product.transposes_b),
        )?;

        let sign = u64::from(product.negates) << (bits - 1);
        let signed = |row: &Line| elements(row, bits).into_iter().map(|element| element ^ sign).collect();
        Ok(Factors {
            product,
            rows: rows.iter().map(signed).collect(),
            columns: columns.iter().map(|column| elements(column, bits)).collect(),
        })
    }
}

/// A row of A, whose registers are the sources from `first` on.
fn row_in_registers(meeting: &Meeting, first: usize, row: usize) -> Line {
    let mut line = Line::default();
    for (word, place) in line.chunks_mut(4).enumerate() {
        let lane = row % 8 * 4 + word % 4;
        let register = word / 4 * 2 + row / 8;
        put(place, meeting.source(lane, first + register));
    }
    line
}

/// Whom a thread waits for. A group of products is the whole warpgroup's, and is complete once all four warps have made
/// their rows.
pub fn state_at(op: WarpgroupOp, thread: &Thread) -> State {
    match op {
        WarpgroupOp::Wait(_) => State::Gathering(BARRIERS + (thread.index / WARPGROUP_SIZE) as usize),
        WarpgroupOp::Multiply(_) | WarpgroupOp::Fence | WarpgroupOp::Commit => State::Meeting(u32::MAX),
    }
}

/// A lane's results. `factors` keeps those of a product for the other lanes.
pub fn perform(
    context: &mut Context,
    thread: &mut Thread,
    op: WarpgroupOp,
    meeting: &Meeting,
    lane: usize,
    factors: &mut Option<Factors>,
) -> Result<Values> {
    match op {
        WarpgroupOp::Multiply(product) => multiply(context, thread, product, meeting, lane, factors),
        WarpgroupOp::Fence | WarpgroupOp::Commit | WarpgroupOp::Wait(_) => Ok(Values::new()),
    }
}

fn multiply(
    context: &mut Context,
    thread: &mut Thread,
    product: WarpgroupProduct,
    meeting: &Meeting,
    lane: usize,
    factors: &mut Option<Factors>,
) -> Result<Values> {
    let sources = &meeting.sources[lane];
    let operands = product.operands(sources);
    // Lanes that break `.aligned` may have come by different instructions.
    let factors = match factors.take_if(|known| known.product == product) {
        Some(known) => factors.insert(known),
        None => factors.insert(in_flight(
            context,
            thread,
            Completion::Group(Queue::Products),
            |context, thread| Factors::read(context, thread, product, meeting, sources),
        )?),
    };
    let line_sum = LineSum { a: product.a, b: product.b, sum: product.sum, saturates: product.saturates };
    let bits = product.sum.bits();
    let per_register = 32 / bits as usize;
    let element = |i: usize| {
        let row = lane / 4 + i / 2 % 2 * 8;
        let column = i / 4 * 8 + lane % 4 * 2 + i % 2;
        let before = low(operands.sums[i / per_register] >> ((i % per_register) as u32 * bits), bits);
        let addend = if *operands.accumulates != 0 { before } else { 0 };
        line_sum.add(&factors.rows[row], &factors.columns[column], addend)
    };
    let register = |index: usize| join((index * per_register..).take(per_register).map(element), bits);
    Ok((0..product.registers()).map(register).collect())
}
