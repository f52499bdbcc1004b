//! The instructions of `tcgen05` that manage tensor memory, and move data to it and from it.
//!
//! The manual's section is "TensorCore 5th Generation Family Instructions".

use std::ops::Range;

use ptxvk_abi::fault::FaultKind;
use ptxvk_ptx::{CopyShape, Queue, TENSOR_LANES, TensorMemoryOp, Transfer, TransferShape, WARP_SIZE};

use crate::access;
use crate::asynchronous::in_flight;
use crate::check::Completion;
use crate::context::Context;
use crate::descriptor::Descriptor;
use crate::error::{Error, Result};
use crate::location::Effect;
use crate::meeting::Meeting;
use crate::tensor_cells::Cell;
use crate::thread::Thread;
use crate::words::{Values, from_bytes, join, low};

pub fn read(context: &mut Context, thread: &Thread, cell: Cell) -> Result<u64> {
    let word = *context.tensor_cells[cell.rank].word(cell)?;
    context.watch(|checker, launch| checker.tensor_access(launch, thread, cell, Effect::Read));
    Ok(word.into())
}

pub fn write(context: &mut Context, thread: &Thread, cell: Cell, value: u64) -> Result<()> {
    *context.tensor_cells[cell.rank].word(cell)? = value as u32;
    context.watch(|checker, launch| checker.tensor_access(launch, thread, cell, Effect::Write));
    Ok(())
}

/// A lane's part in what a whole warp does. Gives its results.
pub fn perform(
    context: &mut Context,
    thread: &mut Thread,
    op: TensorMemoryOp,
    registers: usize,
    meeting: &Meeting,
    lane: usize,
) -> Result<Values> {
    let sources = &meeting.sources[lane];
    match op {
        TensorMemoryOp::Load(transfer) => return load(context, thread, transfer, sources, registers),
        TensorMemoryOp::Store(transfer) => {
            in_flight(context, thread, Completion::Group(Queue::TensorStores), |context, thread| {
                store(context, thread, transfer, sources)
            })?;
        }
        TensorMemoryOp::WaitForLoads | TensorMemoryOp::WaitForStores => {}

        TensorMemoryOp::Allocate(access) if lane == 0 => {
            let columns = context.tensor_cells[thread.rank].allocate(sources[1])?;
            access::store(context, thread, access, sources[0], 4, &[columns.start.into()])?;
        }
        TensorMemoryOp::Free if lane == 0 => {
            let columns = context.tensor_cells[thread.rank].free(sources[0], sources[1])?;
            context.watch(|checker, launch| {
                for (column, lane) in
                    columns.flat_map(|column| (0..TENSOR_LANES).map(move |lane| (column, lane)))
                {
                    checker.tensor_access(
                        launch,
                        thread,
                        Cell { rank: thread.rank, lane, column },
                        Effect::Write,
                    );
                }
            });
        }
        TensorMemoryOp::Relinquish if lane == 0 => context.tensor_cells[thread.rank].relinquish(),
        TensorMemoryOp::Allocate(_) | TensorMemoryOp::Free | TensorMemoryOp::Relinquish => {}

        TensorMemoryOp::Copy { .. } | TensorMemoryOp::Multiply(_) => unreachable!("one thread issues these"),
    }
    Ok(Values::new())
}

fn load(
    context: &mut Context,
    thread: &Thread,
    transfer: Transfer,
    sources: &[u64],
    registers: usize,
) -> Result<Values> {
    let mut register = |index: usize| {
        let cells = cells_of(transfer, thread, sources, index as u32);
        let parts = cells.map(|cell| read(context, thread, cell)).collect::<Result<Values>>()?;
        Ok(join(parts, part_bits(transfer)))
    };
    (0..registers).map(&mut register).collect()
}

fn store(context: &mut Context, thread: &Thread, transfer: Transfer, sources: &[u64]) -> Result<()> {
    let bits = part_bits(transfer);
    for (index, &word) in (0..).zip(&sources[2..]) {
        for (part, cell) in (0..).zip(cells_of(transfer, thread, sources, index)) {
            write(context, thread, cell, low(word >> (part * bits), bits))?;
        }
    }
    Ok(())
}

/// What a register has of each of its cells.
fn part_bits(transfer: Transfer) -> u32 {
    if transfer.is_packed { 16 } else { 32 }
}

/// The cells of a thread's register `i`, as the figures of "Data Movement Shape" have them.
fn cells_of(
    transfer: Transfer,
    thread: &Thread,
    sources: &[u64],
    i: u32,
) -> impl Iterator<Item = Cell> + use<> {
    let t = thread.index % WARP_SIZE;
    let (lane, column) = match transfer.shape {
        TransferShape::Lanes32 => (t, i),
        TransferShape::Halves => (t % 16, i),
        TransferShape::Pairs => (t / 4 + t % 2 * 8, i * 2 + t / 2 % 2),
        TransferShape::Quads => (t / 4 + i % 2 * 8, i / 2 * 4 + t % 4),
        TransferShape::Octets => (t / 4 + i / 2 % 2 * 8, i / 4 * 8 + t % 4 * 2 + i % 2),
    };
    let split = u64::from(t / 16 * transfer.split);
    let start = Cell::at(thread.rank, [sources[0], sources[1] + split]);
    // A warp can reach only its own quarter of the lanes, whichever the address names.
    let quarter = thread.index / WARP_SIZE % 4;
    let lane = quarter * WARP_SIZE + start.lane % WARP_SIZE + lane;
    let parts = 32 / part_bits(transfer);
    (0..parts).map(move |part| Cell { lane, column: start.column + column * parts + part, ..start })
}

/// A shared memory descriptor of `tcgen05`, which has two modes that those of `wgmma` lack.
pub fn descriptor(bits: u64, rank: usize) -> Result<Descriptor> {
    for (position, mode) in [(61, "32-byte swizzle atoms"), (52, "an absolute leading dimension")] {
        if bits >> position & 1 == 1 {
            return Err(Error::fault(FaultKind::BadDescriptor, format!("{bits:#x} asks for {mode}")));
        }
    }
    Ok(Descriptor::decode(bits, rank))
}

/// The ranks of the blocks that take part in what a thread issues.
pub fn blocks(context: &Context, thread: &Thread, is_paired: bool) -> Result<Range<usize>> {
    if !is_paired {
        return Ok(thread.rank..thread.rank + 1);
    }
    if !context.launch.cluster_blocks().is_multiple_of(2) {
        let message = "`.cta_group::2` needs a cluster with an even number of blocks".to_owned();
        return Err(Error::fault(FaultKind::BadDescriptor, message));
    }
    let even = thread.rank / 2 * 2;
    Ok(even..even + 2)
}

/// `tcgen05.cp`
pub fn copy(
    context: &mut Context,
    thread: &mut Thread,
    shape: CopyShape,
    is_paired: bool,
    sources: &[u64],
) -> Result<()> {
    let mut ranks = blocks(context, thread, is_paired)?;
    in_flight(context, thread, Completion::Group(Queue::Products), |context, thread| {
        ranks.try_for_each(|rank| copy_in_block(context, thread, shape, rank, sources))
    })
}

fn copy_in_block(
    context: &mut Context,
    thread: &mut Thread,
    shape: CopyShape,
    rank: usize,
    sources: &[u64],
) -> Result<()> {
    let first_column = Cell::at(rank, [sources[0], sources[1]]).column;
    let source = descriptor(sources[2], rank)?;
    for lane in 0..TENSOR_LANES {
        let quarter = lane / WARP_SIZE;
        let (first_row, units) = match shape {
            CopyShape::Whole { units } => (quarter * WARP_SIZE, units),
            CopyShape::AlternateQuarters => (quarter % 2 * WARP_SIZE, 1),
            CopyShape::NeighbouringQuarters => (quarter / 2 * WARP_SIZE, 1),
            CopyShape::EveryQuarter => (0, 1),
        };
        let row = (first_row + lane % WARP_SIZE) as usize;
        for unit in 0..units {
            let bytes = source.read_unit(context, thread, row, unit as usize)?;
            for (column, word) in (first_column + 4 * unit..).zip(bytes.chunks(4)) {
                write(context, thread, Cell { rank, lane, column }, from_bytes(word))?;
            }
        }
    }
    Ok(())
}
