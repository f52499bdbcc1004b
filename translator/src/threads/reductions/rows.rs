//! Programs take `%tid.x % 32` for the lane, which holds only if a block's rows are whole warps.

use crate::ir::{Builder, Function, Instruction, Value};
use crate::ptx::Axis;
use crate::threads::lanes::LaneTables;

/// What is certain and then, if the block's size is open, what holds for whole rows.
pub fn assumptions(f: &Function, warp_size: u32) -> Vec<LaneTables> {
    let mut assumptions = vec![LaneTables::new(warp_size)];
    if f.block.is_none() {
        assumptions.push(LaneTables::for_whole_rows(warp_size));
    }
    assumptions
}

/// `better` if what the tables assume holds, and else a copy of the instruction `written`. A driver knows which, once
/// it has the block's size, and drops the other.
pub fn if_assumption_holds(b: &mut Builder, tables: &LaneTables, better: Value, written: Value) -> Value {
    if !tables.has_whole_rows {
        return better;
    }
    let row = b.block_size(Axis::X);
    let spare = b.and(row, u64::from(tables.width - 1));
    let is_whole = b.eq(spare, 0);
    let Instruction { op, ty, args, .. } = b.f.values[written].clone();
    let written = b.emit(op, ty, &args);
    b.select(is_whole, better, written)
}
