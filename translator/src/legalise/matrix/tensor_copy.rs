//! `tcgen05.cp`, a lane of tensor memory at a time.

use super::count_rolled;
use crate::descriptor::Descriptor;
use crate::ir::{Builder, Value};
use crate::ptx::{CopyShape, TENSOR_LANES};
use crate::tensor_memory::{COLUMN_BYTES, cell, cell_at, lane_and_column};

/// The arguments are those of [`crate::ir::Matrix::CopyToTensorMemory`].
pub fn copy(b: &mut Builder, shape: CopyShape, args: &[Value]) {
    let &[shared_origin, tensor_origin, address, low, high] = args else {
        unreachable!("the verifier counts them")
    };
    let descriptor = Descriptor::new(b, shared_origin, [low, high]);
    let [_, column] = lane_and_column(b, address);
    count_rolled(b, TENSOR_LANES as usize, &[], |b, lane, _| {
        let in_quarter = b.and(lane, 31);
        let (row, units) = match shape {
            CopyShape::Whole { units } => (lane, units),
            CopyShape::AlternateQuarters => (b.and(lane, 63), 1),
            CopyShape::NeighbouringQuarters => {
                let half = b.shr(lane, 6);
                let first_row = b.shl(half, 5);
                (b.or(first_row, in_quarter), 1)
            }
            CopyShape::EveryQuarter => (in_quarter, 1),
        };
        let first = cell_at(b, tensor_origin, lane, column);
        for (next, word) in (0..).zip(descriptor.load_units(b, row, units)) {
            let address = b.add(first, next * COLUMN_BYTES);
            b.store(cell(), address, &[word]);
        }
        Vec::new()
    });
}
