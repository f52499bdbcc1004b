//! `ldmatrix` and `stmatrix` on elements of at most 8 bits, as each lane's own accesses to the rows that the warp names.
//!
//! PTX manual (9.4): 9.7.16.5.15 and 9.7.16.5.16.

use super::warp::{Group, Meeting};
use crate::ir::{Access, Builder, Op, Ternary, Type, Value};
use crate::ptx::ByteRows;

/// Lane `n` gives the address of row `n`.
struct Rows {
    addresses: Meeting,
    quad: Value,
    in_quad: Value,
}

impl Rows {
    fn new(b: &mut Builder, lane: Value, row: Value) -> Rows {
        Rows {
            addresses: Group::whole_warp(b).meet(b, &[row]),
            quad: b.shr(lane, 2),
            in_quad: b.and(lane, 3),
        }
    }

    fn address(&self, b: &mut Builder, first: Value, further: u64) -> Value {
        let row = b.add(first, further);
        self.addresses.peek(b, 0, row)
    }
}

pub fn load(
    b: &mut Builder,
    form: ByteRows,
    access: Access,
    lane: Value,
    row: Value,
    registers: usize,
) -> Vec<Value> {
    let rows = Rows::new(b, lane, row);
    let first = b.shl(rows.in_quad, 2);
    // A lane has four neighbours: in the row of its quad or, transposed, in that column of each half of a matrix.
    let register = |number: u64| {
        let elements = if form.transpose {
            let column = b.add(rows.quad, 8 * (number % 2));
            [0, 1, 2, 3].map(|index| {
                let start = rows.address(b, first, 16 * (number / 2) + index);
                let bits = bits_from(b, form, access, start, column);
                b.extend_from(bits, form.bits, form.is_signed)
            })
        } else {
            let start = rows.address(b, rows.quad, 8 * number);
            let bits = bits_from(b, form, access, start, first);
            [0, 1, 2, 3].map(|index| b.field(bits, u64::from(index * form.bits), form.bits, form.is_signed))
        };
        b.pack(&elements, 8)
    };
    (0..registers as u64).map(register).collect()
}

/// A word that starts with the element in this column of a row.
fn bits_from(b: &mut Builder, form: ByteRows, access: Access, row: Value, column: Value) -> Value {
    let position = b.mul(column, u64::from(form.bits));
    let word = b.shr(position, 5);
    let shift = b.and(position, 31);
    let offset = b.shl(word, 2);
    let address = b.add(row, offset);
    let low = b.load(access, address);
    if form.bits.is_power_of_two() {
        return b.shr(low, shift);
    }
    // Elements of 6 bits straddle words. After the last of those comes one of padding.
    let next = b.add(address, 4);
    let high = b.load(access, next);
    b.emit(Op::Ternary(Ternary::Funnel { left: false }), Type::I32, &[low, high, shift])
}

/// A register's bytes go to two neighbouring rows, in the column of the lane's quad and then in that eight further.
pub fn store(b: &mut Builder, access: Access, lane: Value, row: Value, registers: &[Value]) {
    let rows = Rows::new(b, lane, row);
    let first = b.shl(rows.in_quad, 1);
    let mut stores = Vec::new();
    for (matrix, &register) in (0_u64..).zip(registers) {
        for index in 0..4 {
            let start = rows.address(b, first, 8 * matrix + index % 2);
            let column = b.add(rows.quad, 8 * (index / 2));
            stores.push((b.add(start, column), b.shr(register, 8 * index)));
        }
    }
    // A narrow store may become a loop, so all addresses are fetched first.
    for (address, byte) in stores {
        b.store(Access { bytes: 1, ..access }, address, &[byte]);
    }
}
