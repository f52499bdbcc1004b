//! Loads a factor from the rows that `ldmatrix` reads.
//!
//! Each of its words is one unit of the matrix: eight rows of 16 bytes, anywhere in shared memory. If all rows are seen
//! to lie at one stride, the matrix is loaded from there. Otherwise, as when they are swizzled, the lanes copy them.

use cranelift_entity::SecondaryMap;

use super::super::layout::major_and_minor;
use super::super::{meet, own_lane};
use super::lane_offsets::{Assumption, LaneOffsets};
use super::operands::{ALIGNMENT, Place, Source, matrix_access, source};
use super::tiles::{UNIT_LINES, unit_origin};
use crate::ir::{
    Access, Arrangement, Binary, Builder, Cooperative, Function, Matrix, MatrixType, Op, Type, Value, Warp,
};
use crate::ptx::Role;

const ROW_BYTES: u32 = 16;

#[derive(Clone, Copy)]
struct Unit {
    /// Each lane's address of a row.
    address: Value,
    /// The first of the lanes that point to this unit's rows.
    first_lane: u32,
}

/// From one line to the next.
#[derive(Clone, Copy)]
pub struct Stride {
    bytes: u32,
    assumes: Assumption,
}

/// The part of a matrix that one lane copies.
struct Part {
    /// The lane that points to its row.
    lane: Value,
    /// Which of that lane's addresses does.
    address_index: Value,
    /// Where in the row it is.
    offset: Value,
}

pub struct Rows {
    ty: MatrixType,
    by_columns: bool,
    access: Access,
    /// In the order in which they start in a matrix without gaps.
    units: Vec<Unit>,
    /// The units that lie side by side in a line.
    across: u32,
    /// The last `ldmatrix` of those that read them.
    pub last: Value,
}

impl Rows {
    pub fn new(
        f: &Function,
        ty: MatrixType,
        words: &[Option<Value>],
        places: &SecondaryMap<Value, Place>,
    ) -> Option<Rows> {
        // Padding repeats the first word.
        let first = words[0]?;
        let sources: Vec<_> = words.iter().map(|word| source(f, word.unwrap_or(first))).collect();
        let loads = || sources.iter().map(|source| source.instruction);
        let last = loads().max_by_key(|&load| places[load].position)?;
        let Op::Matrix(Matrix::LoadRows { transpose, access }) = f.op(last) else { return None };
        let are_alike =
            loads().all(|load| f.op(load) == f.op(last) && places[load].epoch == places[last].epoch);
        if !are_alike || ty.role == Role::Sum || (transpose && ty.element.bits() != 16) {
            return None;
        }

        let by_columns = (ty.role == Role::B) != transpose;
        let mut order: Vec<_> = (0..words.len()).collect();
        order.sort_by_key(|&word| {
            let origin = unit_origin(ty.fragment(), word);
            major_and_minor(by_columns).map(|axis| origin[axis])
        });
        let unit = |word: usize| {
            let Source { instruction: load, index } = sources[word];
            Unit { address: f.args(load)[0], first_lane: UNIT_LINES * index as u32 }
        };
        let units = order.into_iter().map(unit).collect();
        let across = ty.line_bytes(by_columns) / ROW_BYTES;
        Some(Rows { ty, by_columns, access, units, across, last })
    }

    /// None unless it is the same for all lines.
    pub fn stride(&self, b: &Builder, lane_offsets: &LaneOffsets) -> Option<Stride> {
        let (common, _) = without_constant(b, self.units[0].address);
        let (lanes, assumes) = lane_offsets.of(common)?;
        let offset = |unit: &Unit, row: u32| {
            let (base, constant) = without_constant(b, unit.address);
            (base == common).then(|| lanes[(unit.first_lane + row) as usize].wrapping_add(constant))
        };
        let first = offset(&self.units[0], 0)?;
        let stride = offset(&self.units[0], 1)?.wrapping_sub(first);
        let is_regular = (0..).zip(&self.units).all(|(number, unit)| {
            (0..UNIT_LINES).all(|row| {
                let line = number / self.across * UNIT_LINES + row;
                let distance = stride.wrapping_mul(line).wrapping_add(number % self.across * ROW_BYTES);
                offset(unit, row) == Some(first.wrapping_add(distance))
            })
        });
        let is_usable = is_regular && stride as i32 > 0 && stride % ALIGNMENT == 0;
        is_usable.then_some(Stride { bytes: stride, assumes })
    }

    pub fn load(&self, b: &mut Builder, stride: Option<Stride>) -> Value {
        let Some(Stride { bytes, assumes }) = stride else { return self.copy(b) };
        // A driver knows the block's size, and keeps only one side.
        let holds = assumes.holds(b);
        b.if_else(holds, |b| vec![self.load_in_place(b, bytes)], |b| vec![self.copy(b)])[0]
    }

    fn load_in_place(&self, b: &mut Builder, stride: u32) -> Value {
        let Unit { address, first_lane } = self.units[0];
        // Apart from their constants, many loads share one peek.
        let (base, constant) = without_constant(b, address);
        let meeting = meet(b, &[base]);
        let word = b.word(0);
        let lane = b.word(first_lane.into());
        let start = b.warp(Warp::Peek, &[meeting, word, lane]);
        let address = b.add(start, u64::from(constant));
        let stride_in_words = b.word(u64::from(stride / 4));
        let op = Cooperative::Load { by_columns: self.by_columns, access: matrix_access(self.access) };
        b.emit(Op::Cooperative(op), Type::Matrix(self.ty), &[address, stride_in_words])
    }

    /// Each lane loads as many neighbouring words as there are units.
    fn copy(&self, b: &mut Builder) -> Value {
        let (_, constant) = without_constant(b, self.units[0].address);
        let constant = u64::from(constant);
        let mut addresses = Vec::from_iter(self.units.iter().map(|unit| unit.address));
        addresses.sort();
        addresses.dedup();
        // It depends on the lane alone, so it is computed once, on entry.
        let part = self.own_part(&mut Builder::new(b.f, b.f.entry), &addresses);
        let bases: Vec<_> = addresses.iter().map(|&address| b.sub(address, constant)).collect();
        let meeting = meet(b, &bases);
        let row = b.warp(Warp::Peek, &[meeting, part.address_index, part.lane]);
        let start = b.add(row, part.offset);
        let address = b.add(start, constant);
        let loaded = b.load(Access { count: self.units.len() as u8, ..self.access }, address);
        let words = b.scalars(loaded);
        let op = Cooperative::Gather(Arrangement::Dense { by_columns: self.by_columns });
        b.emit(Op::Cooperative(op), Type::Matrix(self.ty), &words)
    }

    /// `addresses` are those of the units, in order and each once.
    fn own_part(&self, b: &mut Builder, addresses: &[Value]) -> Part {
        let lane = own_lane(b);
        let offset = b.mul(lane, 4 * self.units.len() as u64);
        let (row, within) = divide(b, offset, ROW_BYTES);
        let (line, column) = divide(b, row, self.across);
        let (band, in_unit) = divide(b, line, UNIT_LINES);
        let first_in_band = b.mul(band, u64::from(self.across));
        let unit = b.or(first_in_band, column);

        let position = |unit: &Unit| addresses.partition_point(|&address| address < unit.address) as u32;
        let address_index = look_up(b, self.units.iter().map(position), unit);
        let first_lane = look_up(b, self.units.iter().map(|unit| unit.first_lane), unit);
        Part { lane: b.or(first_lane, in_unit), address_index, offset: within }
    }
}

/// The quotient and the remainder.
fn divide(b: &mut Builder, number: Value, power_of_two: u32) -> (Value, Value) {
    let quotient = b.shr(number, u64::from(power_of_two.ilog2()));
    let remainder = b.and(number, u64::from(power_of_two - 1));
    (quotient, remainder)
}

/// One of up to four bytes.
fn look_up(b: &mut Builder, bytes: impl DoubleEndedIterator<Item = u32>, index: Value) -> Value {
    let table = b.word(bytes.rfold(0, |table, byte| table << 8 | u64::from(byte)));
    let position = b.shl(index, 3);
    if b.f.as_constant(table) == Some(0) { table } else { b.field(table, position, 8, false) }
}

/// An address as a base and a constant.
fn without_constant(b: &Builder, address: Value) -> (Value, u32) {
    match b.with_constant(address) {
        Some((Binary::Add, base, constant)) => (base, constant as u32),
        _ => (address, 0),
    }
}
