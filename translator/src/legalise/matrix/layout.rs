//! Which lane holds which element of a matrix.
//!
//! In every layout, each bit of an element's row and column is one bit of its lane's number or of its index
//! among that lane's elements. The manual leaves the fragments of `wmma` open; they extend those of `mma`.

use crate::ir::{Builder, Value};
use crate::ptx::{Fragment, MatrixElement, Role};

#[derive(Clone, Copy, PartialEq)]
enum Bit {
    Lane(u32),
    Index(u32),
}
use Bit::{Index, Lane};

const IN_QUAD: [Bit; 2] = [Lane(0), Lane(1)];
const QUAD: [Bit; 3] = [Lane(2), Lane(3), Lane(4)];

/// The bits of the row and of the column, lowest first.
#[derive(PartialEq)]
pub struct Layout([Vec<Bit>; 2]);

impl Layout {
    pub fn new(fragment: Fragment) -> Layout {
        if let Some(by_columns) = fragment.quad_pairs {
            return Layout::of_quad_pairs(fragment, by_columns);
        }
        // A lane holds a run of neighbours, and a quad four such runs. Further elements go down, then across.
        let run = if fragment.role == Role::Sum { 2 } else { per_register(fragment.element) };
        let mut indices = (0..).map(Index);
        let along: Vec<_> = indices.by_ref().take(run.ilog2() as usize).chain(IN_QUAD).collect();
        let mut axes = if fragment.role == Role::B { [along, QUAD.into()] } else { [QUAD.into(), along] };
        for (axis, size) in axes.iter_mut().zip(fragment.size()) {
            axis.extend(indices.by_ref().take(size.ilog2() as usize - axis.len()));
        }
        Layout(axes)
    }

    /// Bits 2 and 3 of the lane choose among four separate products.
    fn of_quad_pairs(fragment: Fragment, by_columns: bool) -> Layout {
        let (lanes, indices) = (vec![Lane(0), Lane(1)], vec![Index(0), Index(1)]);
        let of_eight = |bits: Vec<Bit>| [bits, vec![Lane(4)]].concat();
        let (rows, columns) = if by_columns { (indices, lanes) } else { (lanes, indices) };
        Layout(match (fragment.role, fragment.element) {
            (Role::A, _) => [of_eight(rows), columns],
            (Role::B, _) => [rows, of_eight(columns)],
            (Role::Sum, MatrixElement::F16) => [of_eight(rows), vec![Index(0), Index(1), Index(2)]],
            (Role::Sum, _) => [of_eight(vec![Lane(0), Index(1)]), vec![Index(0), Lane(1), Index(2)]],
        })
    }

    /// The row and the column of a lane's element.
    pub fn coordinates(&self, b: &mut Builder, lane: Value, index: Value) -> [Value; 2] {
        self.0.each_ref().map(|axis| {
            let moves = (0..).zip(axis).map(|(to, &bit)| match bit {
                Lane(from) => (lane, from, to),
                Index(from) => (index, from, to),
            });
            move_bits(b, moves)
        })
    }

    /// The lane that holds an element, and its index there. `own` is a lane that has the same matrix.
    pub fn holder(&self, b: &mut Builder, own: Value, coordinates: [Value; 2]) -> (Value, Value) {
        let bits = || {
            self.0
                .iter()
                .zip(coordinates)
                .flat_map(|(axis, value)| (0..).zip(axis).map(move |(from, &bit)| (value, from, bit)))
        };
        let lane = (0..5).map(|to| {
            bits()
                .find(|found| found.2 == Lane(to))
                .map_or((own, to, to), |(value, from, _)| (value, from, to))
        });
        let index = bits().filter_map(
            |(value, from, bit)| if let Index(to) = bit { Some((value, from, to)) } else { None },
        );
        (move_bits(b, lane), move_bits(b, index))
    }

    /// Whether the elements that share a register are neighbours along this axis.
    pub fn packs_along(&self, axis: usize, element: MatrixElement) -> bool {
        (0..per_register(element).ilog2()).all(|bit| self.0[axis].get(bit as usize) == Some(&Index(bit)))
    }
}

pub fn per_register(element: MatrixElement) -> u32 {
    element.register().bits() / element.bits()
}

/// Makes a word of bits of other words, each given with its position there and here.
fn move_bits(b: &mut Builder, moves: impl Iterator<Item = (Value, u32, u32)>) -> Value {
    let mut runs: Vec<(Value, i64, u64)> = Vec::new();
    for (value, from, to) in moves {
        let shift = i64::from(to) - i64::from(from);
        match runs.iter_mut().find(|run| (run.0, run.1) == (value, shift)) {
            Some(run) => run.2 |= 1 << from,
            None => runs.push((value, shift, 1 << from)),
        }
    }
    let zero = b.word(0);
    runs.into_iter().fold(zero, |word, (value, shift, mask)| {
        let bits = b.and(value, mask);
        let moved = if shift < 0 { b.shr(bits, shift.unsigned_abs()) } else { b.shl(bits, shift as u64) };
        b.or(word, moved)
    })
}
