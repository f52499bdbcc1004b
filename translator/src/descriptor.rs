//! Where a matrix descriptor of `wgmma` or `tcgen05` puts a factor's elements in shared memory.
//!
//! A *line* is a row of A or a column of B. Memory is laid out in *atoms* of eight rows, each as wide as the swizzle, or
//! 16 bytes without one. Those rows lie along a line, or across the lines if the factor is transposed.
//!
//! PTX manual: 9.7.16.5.1.2, "Shared Memory Matrix Layout", and 9.7.17.4.1, "Shared memory descriptor".

use crate::ir::{Access, Builder, Memory, Value};
use crate::ptx::{LINE_BYTES, Order};

/// A swizzle moves *units* of this size as wholes.
pub const UNIT_BYTES: u32 = 16;
const ATOM_ROWS: u64 = 8;
/// For each mode, a nibble with the logarithm of an atom's width: none, 128 bytes, 64 and 32.
const WIDTH_SHIFTS: u64 = 0x5674;

#[derive(Clone, Copy)]
pub struct Descriptor {
    /// The address of byte 0 of the block's shared memory.
    origin: Value,
    start: Value,
    /// The manual's leading dimension byte offset, and its stride dimension byte offset.
    leading: Value,
    stride: Value,
    /// The row of 128 bytes, modulo eight, at which the swizzle's pattern starts.
    base_offset: Value,
    is_swizzled: Value,
    /// The logarithm of an atom's width in bytes.
    width_shift: Value,
}

/// A plain access to what a descriptor describes.
pub fn shared_words(count: u8) -> Access {
    Access { count, is_own: false, ..Access::new(Memory::Shared, 4, Order::Weak) }
}

impl Descriptor {
    /// Compilers make the high word a constant, so most of what follows from it folds away.
    pub fn new(b: &mut Builder, origin: Value, [low, high]: [Value; 2]) -> Descriptor {
        let [start, leading, stride] = [(low, 0), (low, 16), (high, 0)].map(|(word, position)| {
            let units = b.field(word, position, 14, false);
            b.mul(units, u64::from(UNIT_BYTES))
        });
        let mode = b.shr(high, 30);
        let shifts = b.word(WIDTH_SHIFTS);
        let nibble = b.shl(mode, 2);
        Descriptor {
            origin,
            start,
            leading,
            stride,
            base_offset: b.field(high, 17, 3, false),
            is_swizzled: b.ne(mode, 0),
            width_shift: b.field(shifts, nibble, 3, false),
        }
    }

    /// The address of one of a line's two units, in a factor that is not transposed.
    pub fn unit(self, b: &mut Builder, line: Value, unit: Value) -> Value {
        let row = self.row(b, line, self.stride);
        let pitch = b.select(self.is_swizzled, u64::from(UNIT_BYTES), self.leading);
        let within = b.mul(unit, pitch);
        self.address(b, row, within)
    }

    /// In a transposed factor, the address of a byte of the row that holds element `k` of every line.
    pub fn across(self, b: &mut Builder, k: Value, byte: Value) -> Value {
        // Without a swizzle, the two offsets trade places.
        let down = b.select(self.is_swizzled, self.stride, self.leading);
        let sideways = b.select(self.is_swizzled, self.leading, self.stride);
        let row = self.row(b, k, down);
        let atom = b.shr(byte, self.width_shift);
        let atom_start = b.mul(atom, sideways);
        let mask = self.width_mask(b);
        let in_atom = b.and(byte, mask);
        let within = b.add(atom_start, in_atom);
        self.address(b, row, within)
    }

    /// The words of the first units of a line, in a factor that is not transposed.
    pub fn load_units(self, b: &mut Builder, line: Value, units: u32) -> Vec<Value> {
        let load = |unit: u32| {
            let unit = b.word(unit.into());
            let address = self.unit(b, line, unit);
            let loaded = b.load(shared_words(4), address);
            b.scalars(loaded)
        };
        (0..units).flat_map(load).collect()
    }

    /// The words of `count` lines, whose first is a multiple of that. Transposed, their elements must share a word.
    pub fn load_lines(
        self,
        b: &mut Builder,
        first: Value,
        count: u32,
        element_bits: u32,
        is_transposed: bool,
    ) -> Vec<Vec<Value>> {
        if !is_transposed {
            let load = |next: u32| {
                let line = b.or(first, u64::from(next));
                self.load_units(b, line, LINE_BYTES / UNIT_BYTES)
            };
            return (0..count).map(load).collect();
        }
        let byte = b.mul(first, u64::from(element_bits / 8));
        let word = b.and(byte, !3);
        let bit = b.shl(byte, 3);
        let shift = b.and(bit, 31);
        let load = |k: u32| {
            let k = b.word(k.into());
            let address = self.across(b, k, word);
            let loaded = b.load(shared_words(1), address);
            if count * element_bits == 32 { loaded } else { b.shr(loaded, shift) }
        };
        let rows: Vec<_> = (0..8 * LINE_BYTES / element_bits).map(load).collect();
        let gather = |next: u32| {
            let elements: Vec<_> =
                rows.iter().map(|&row| b.shr(row, u64::from(next * element_bits))).collect();
            elements.chunks(32 / element_bits as usize).map(|word| b.pack(word, element_bits)).collect()
        };
        (0..count).map(gather).collect()
    }

    /// The offset of a row, in atoms that lie `pitch` apart.
    fn row(self, b: &mut Builder, number: Value, pitch: Value) -> Value {
        let atom = b.shr(number, u64::from(ATOM_ROWS.ilog2()));
        let atom_start = b.mul(atom, pitch);
        let in_atom = b.and(number, ATOM_ROWS - 1);
        let row_start = b.shl(in_atom, self.width_shift);
        b.add(atom_start, row_start)
    }

    fn width_mask(self, b: &mut Builder) -> Value {
        let one = b.word(1);
        let width = b.shl(one, self.width_shift);
        b.sub(width, 1)
    }

    /// The swizzle acts on the whole address, and not on the offset from the start.
    fn address(self, b: &mut Builder, row: Value, within: Value) -> Value {
        let column = b.add(self.start, within);
        let plain = b.add(column, row);
        let wide_row = b.shr(plain, 7);
        let in_pattern = b.sub(wide_row, self.base_offset);
        let as_unit = b.mul(in_pattern, u64::from(UNIT_BYTES));
        let width_mask = self.width_mask(b);
        let unit_mask = b.and(width_mask, !u64::from(UNIT_BYTES - 1));
        let flips = b.and(as_unit, unit_mask);
        let swizzled = b.xor(plain, flips);
        b.add(self.origin, swizzled)
    }
}
