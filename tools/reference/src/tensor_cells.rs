//! A block's tensor memory, and its allocator. The manual's section is "Tensor Memory".

use std::ops::Range;

use ptxvk_abi::fault::FaultKind;
use ptxvk_ptx::{TENSOR_COLUMNS, TENSOR_GRANULE, TENSOR_LANES};

use crate::error::{Error, Result};
use crate::words::low;

const GRANULES: usize = (TENSOR_COLUMNS / TENSOR_GRANULE) as usize;

/// The address of one word.
#[derive(Clone, Copy)]
pub struct Cell {
    /// That of its block.
    pub rank: usize,
    pub lane: u32,
    pub column: u32,
}

impl Cell {
    /// From an operand's base and offset. CUTLASS keeps other things in the bits above the lane.
    pub fn at(rank: usize, [base, offset]: [u64; 2]) -> Cell {
        let address = base.wrapping_add(offset);
        Cell { rank, lane: low(address >> 16, TENSOR_LANES.ilog2()) as u32, column: low(address, 16) as u32 }
    }

    /// Among those of its block.
    fn index(self) -> usize {
        (self.column * TENSOR_LANES + self.lane) as usize
    }

    /// Among those of its cluster.
    pub fn number(self) -> u64 {
        self.rank as u64 * u64::from(TENSOR_COLUMNS * TENSOR_LANES) + self.index() as u64
    }
}

#[derive(Clone, Default)]
pub struct TensorCells {
    /// By columns, as far as any has been allocated.
    words: Vec<u32>,
    is_taken: [bool; GRANULES],
    has_relinquished: bool,
}

fn refusal(message: String) -> Error {
    Error::fault(FaultKind::BadAllocation, message)
}

/// Those of so many columns.
fn granules(columns: u64) -> Result<usize> {
    if !columns.is_power_of_two() || !(TENSOR_GRANULE.into()..=TENSOR_COLUMNS.into()).contains(&columns) {
        return Err(refusal(format!("{columns} columns are not a power of two from 32 to 512")));
    }
    Ok(columns as usize / TENSOR_GRANULE as usize)
}

impl TensorCells {
    /// Gives the first columns that are free.
    pub fn allocate(&mut self, columns: u64) -> Result<Range<u32>> {
        let count = granules(columns)?;
        if self.has_relinquished {
            return Err(refusal("the block has given up its permit to allocate".to_owned()));
        }
        let Some(first) = self.is_taken.windows(count).position(|run| !run.contains(&true)) else {
            return Err(refusal(format!("{columns} columns are not free")));
        };
        self.is_taken[first..][..count].fill(true);
        let start = first as u32 * TENSOR_GRANULE;
        let end = start + columns as u32;
        self.words.resize(self.words.len().max((end * TENSOR_LANES) as usize), 0);
        Ok(start..end)
    }

    pub fn free(&mut self, address: u64, columns: u64) -> Result<Range<u32>> {
        let count = granules(columns)?;
        let first = (address / u64::from(TENSOR_GRANULE)) as usize;
        let run = self.is_taken.get_mut(first..first + count);
        match run.filter(|run| address.is_multiple_of(TENSOR_GRANULE.into()) && !run.contains(&false)) {
            Some(run) => run.fill(false),
            None => return Err(refusal(format!("{columns} columns at {address:#x} are not allocated"))),
        }
        Ok(address as u32..(address + columns) as u32)
    }

    pub fn relinquish(&mut self) {
        self.has_relinquished = true;
    }

    pub fn word(&mut self, cell: Cell) -> Result<&mut u32> {
        let is_allocated = self.is_taken.get((cell.column / TENSOR_GRANULE) as usize) == Some(&true);
        if !is_allocated || cell.lane >= TENSOR_LANES {
            let message =
                format!("lane {} of column {} of tensor memory is not allocated", cell.lane, cell.column);
            return Err(Error::fault(FaultKind::WildAccess, message));
        }
        Ok(&mut self.words[cell.index()])
    }
}
