//! Which lane holds which element of a matrix (PTX ISA 9.3, section 9.7.15.5, on `mma`).
//!
//! In every layout, each bit of an element's row and column is one bit of its lane's number or of its index
//! among that lane's elements. The manual leaves the fragments of `wmma` open; they extend those of `mma`.

use crate::ir::{Builder, Value};
use crate::ptx::{Fragment, MatrixElement, Role, WARP_SIZE};

/// The places of the row and the column in a pair of coordinates or of sizes.
pub const ROW: usize = 0;
pub const COLUMN: usize = 1;

#[derive(Clone, Copy, PartialEq)]
enum Bit {
    Lane(u32),
    Index(u32),
}
use Bit::{Index, Lane};

/// A *quad* is four neighbouring lanes. These bits number a lane in its quad, and the quad in the warp.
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
        let run = run_length(fragment);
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
        let lanes = vec![Lane(0), Lane(1)];
        let indices = vec![Index(0), Index(1)];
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
                Lane(from) => BitMove { source: lane, from, to },
                Index(from) => BitMove { source: index, from, to },
            });
            move_bits(b, moves)
        })
    }

    /// Who holds an element. `own` is a lane that has the same matrix.
    pub fn holder(&self, b: &mut Builder, own: Value, coordinates: [Value; 2]) -> Holder {
        // A bit of the lane that no coordinate gives chooses among matrices.
        let mut lane: Vec<_> =
            (0..WARP_SIZE.ilog2()).map(|bit| BitMove { source: own, from: bit, to: bit }).collect();
        let mut index = Vec::new();
        for (axis, source) in self.0.iter().zip(coordinates) {
            for (from, &bit) in (0..).zip(axis) {
                match bit {
                    Lane(to) => lane[to as usize] = BitMove { source, from, to },
                    Index(to) => index.push(BitMove { source, from, to }),
                }
            }
        }
        Holder { lane: move_bits(b, lane), index: move_bits(b, index) }
    }

    /// Whether the elements that share a register are neighbours along this axis.
    pub fn packs_along(&self, axis: usize, element: MatrixElement) -> bool {
        (0..per_register(element).ilog2()).all(|bit| self.0[axis].get(bit as usize) == Some(&Index(bit)))
    }
}

/// The lane that holds an element, and the element's index there.
pub struct Holder {
    pub lane: Value,
    pub index: Value,
}

pub fn per_register(element: MatrixElement) -> u32 {
    element.register().bits() / element.bits()
}

/// The elements of a lane that are neighbours in the matrix.
pub fn run_length(fragment: Fragment) -> u32 {
    if fragment.role == Role::Sum { 2 } else { per_register(fragment.element) }
}

/// The coordinate that counts the *lines* of a matrix in memory, and the one that counts within a line.
pub fn major_and_minor(by_columns: bool) -> [usize; 2] {
    if by_columns { [COLUMN, ROW] } else { [ROW, COLUMN] }
}

/// Bit `from` of `source` becomes bit `to` of a result.
struct BitMove {
    source: Value,
    from: u32,
    to: u32,
}

/// Makes a word of bits of other words.
fn move_bits(b: &mut Builder, moves: impl IntoIterator<Item = BitMove>) -> Value {
    /// The bits of one source that move equally far, and so share their instructions.
    struct Field {
        source: Value,
        distance: i64,
        mask: u64,
    }

    let mut fields: Vec<Field> = Vec::new();
    for BitMove { source, from, to } in moves {
        let distance = i64::from(to) - i64::from(from);
        match fields.iter_mut().find(|field| field.source == source && field.distance == distance) {
            Some(field) => field.mask |= 1 << from,
            None => fields.push(Field { source, distance, mask: 1 << from }),
        }
    }
    let mut word = b.word(0);
    for Field { source, distance, mask } in fields {
        let bits = b.and(source, mask);
        let amount = distance.unsigned_abs();
        let moved = if distance < 0 { b.shr(bits, amount) } else { b.shl(bits, amount) };
        word = b.or(word, moved);
    }
    word
}
