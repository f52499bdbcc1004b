//! Finds the chunks of a box in both memories. A box is taken as a table, whose rows run through all its outer dimensions.
//!
//! Rows start at multiples of 16 bytes in both memories, and a swizzle keeps that many together. So a chunk is outside the
//! tensor, or inside it up to some byte. One of padded elements is taken to end where its padding starts, and in the tensor
//! it is aligned only to a word.

use super::chunks::{self, Pointer};
use super::map::{Map, OuterDimension, all};
use super::{CHUNK, CHUNK_SHIFT};
use crate::ir::{Binary, Builder, Type, Value};
use crate::limits;

const MOST_CHUNKS: u64 = limits::SHARED_BYTES / CHUNK;

pub struct Walk<'a> {
    map: &'a Map,
    tile: Pointer,
    coordinates: &'a [Value],
    has_four_rows: bool,
    /// How many of its elements the copy takes in each outer dimension.
    counts: Vec<Value>,
    pub is_valid: Value,
    /// The size of the table, in chunks.
    pub columns: Value,
    pub rows: Value,
}

/// What the chunks of a column have in common.
pub struct Column {
    /// Where it would cross the first row of the box, before the swizzle, and the first row of the tensor.
    shared: Pointer,
    global: Pointer,
    /// How many bytes of a chunk lie within the tensor's width.
    pub bytes: Value,
}

/// One chunk in both memories.
pub struct Chunk {
    pub shared: Pointer,
    pub global: Pointer,
    /// Whether the tensor has any of its bytes.
    pub is_inside: Value,
}

impl<'a> Walk<'a> {
    pub fn new(
        b: &mut Builder,
        map: &'a Map,
        tile: Pointer,
        coordinates: &'a [Value],
        has_four_rows: bool,
    ) -> Self {
        let start_bits = b.mul(coordinates[0], map.element_bits);
        let mut rules =
            vec![chunks::are_aligned(b, &[tile.address]), chunks::are_bits_aligned(b, start_bits)];
        let counts = if has_four_rows {
            rules.push(b.eq(map.outer[0].box_size, 1));
            vec![b.word(4)]
        } else {
            map.outer.iter().map(|dimension| count_of(b, dimension)).collect()
        };
        let columns = b.shr(map.row_bytes, CHUNK_SHIFT);
        let mut rows = b.word(1);
        for &count in &counts {
            rows = b.mul(rows, count);
            // Testing each product keeps the next from wrapping around.
            let chunks = b.mul(rows, columns);
            rules.push(b.below(chunks, MOST_CHUNKS + 1));
        }
        Walk { map, tile, coordinates, has_four_rows, counts, is_valid: all(b, &rules), columns, rows }
    }

    /// Those of the whole box, without padding.
    pub fn bytes(&self, b: &mut Builder) -> Value {
        let chunks = b.mul(self.rows, self.columns);
        let elements = b.mul(chunks, self.map.chunk_elements);
        let bits = b.mul(elements, self.map.element_bits);
        b.shr(bits, 3)
    }

    pub fn column(&self, b: &mut Builder, number: Value) -> Column {
        let map = self.map;
        let byte = b.shl(number, CHUNK_SHIFT);
        let distance = b.mul(number, map.chunk_elements);
        let coordinate = b.add(self.coordinates[0], distance);
        let wide_coordinate = b.widen(coordinate);
        let wide_element_bits = b.widen(map.element_bits);
        let offset_bits = b.mul(wide_coordinate, wide_element_bits);
        let offset = b.shr(offset_bits, 3);

        let is_inside = b.below(coordinate, map.width);
        let elements_left = b.sub(map.width, coordinate);
        let elements = b.umin(elements_left, map.chunk_elements);
        let bits = b.mul(elements, map.element_bits);
        let bytes = b.shr(bits, 3);
        Column {
            shared: self.tile.plus(b, byte),
            global: map.tensor.plus(b, offset),
            bytes: b.bits_if(is_inside, Type::I32, bytes),
        }
    }

    pub fn chunk(&self, b: &mut Builder, column: &Column, row: Value) -> Chunk {
        let row_start = b.mul(row, self.map.pitch);
        let dense = column.shared.plus(b, row_start);
        let shared = Pointer { address: self.map.swizzle(b, dense.address), ..dense };

        let mut is_inside = b.ne(column.bytes, 0);
        let mut global = column.global;
        for (dimension, coordinate) in self.map.outer.iter().zip(self.coordinates_of(b, row)) {
            let is_within = b.below(coordinate, dimension.size);
            is_inside = b.and(is_inside, is_within);
            let coordinate = b.widen(coordinate);
            let offset = b.mul(coordinate, dimension.stride);
            global = global.plus(b, offset);
        }
        Chunk { shared, global, is_inside }
    }

    /// Those of a row of the box, in the outer dimensions.
    fn coordinates_of(&self, b: &mut Builder, row: Value) -> Vec<Value> {
        let starts = &self.coordinates[1..];
        if self.has_four_rows {
            let choose = |chosen, (number, &start): (u64, _)| {
                let is_this = b.eq(row, number);
                b.select(is_this, start, chosen)
            };
            return vec![(1..).zip(&starts[1..]).fold(starts[0], choose)];
        }
        let mut coordinates = Vec::new();
        let mut rest = row;
        for (index, dimension) in self.map.outer.iter().enumerate() {
            let mut position = rest;
            if index + 1 < starts.len() {
                (rest, position) = divide(b, rest, self.counts[index]);
            }
            let distance = b.mul(position, dimension.step);
            coordinates.push(b.add(starts[index], distance));
        }
        coordinates
    }
}

fn count_of(b: &mut Builder, dimension: &OuterDimension) -> Value {
    // The map may be invalid.
    let step = b.binary(Binary::Maximum { signed: false }, dimension.step, 1);
    let last = b.sub(dimension.box_size, 1);
    let steps = b.binary(Binary::Divide { signed: false }, last, step);
    b.add(steps, 1)
}

/// The quotient and the remainder.
fn divide(b: &mut Builder, number: Value, divisor: Value) -> (Value, Value) {
    let quotient = b.binary(Binary::Divide { signed: false }, number, divisor);
    let whole = b.mul(quotient, divisor);
    (quotient, b.sub(number, whole))
}
