//! Reads a tensor map, and checks its rules. All that it says is known only at run time, but for its number of dimensions.

use ptxvk_abi::tensor_map::{Element, LONGEST_BOX, LONGEST_STEP, NAN_FILL, Swizzle, layout};
use rustc_hash::FxHashMap;

use super::chunks::{self, Pointer};
use super::{CHUNK, CHUNK_SHIFT};
use crate::addressing::Addressing;
use crate::ir::{Access, Builder, Memory, Type, Unary, Value};
use crate::ptx::Order;

/// A swizzle goes by the bits of an address from this one up.
const LINE_SHIFT: u64 = 7;
/// Coordinates are signed, so as unsigned numbers the negative ones start here.
const MOST_ELEMENTS: u64 = 1 << 31;

/// Loads each chunk of a map once, when it is first needed.
struct Reader {
    map: Pointer,
    chunks: FxHashMap<u64, Vec<Value>>,
}

impl Reader {
    fn word(&mut self, b: &mut Builder, at: usize) -> Value {
        let (start, within) = (at as u64 & !(CHUNK - 1), at as u64 % CHUNK);
        let words = self.chunks.entry(start).or_insert_with(|| {
            let start = b.word(start);
            self.map.plus(b, start).load_chunk(b)
        });
        words[within as usize / 4]
    }

    fn double_word(&mut self, b: &mut Builder, at: usize) -> Value {
        let words = [self.word(b, at), self.word(b, at + 4)];
        b.pack(&words, 32)
    }
}

pub struct Map {
    /// Whether it keeps the rules that [`ptxvk_abi::tensor_map::TensorMap::decode`] checks.
    pub is_valid: Value,
    pub tensor: Pointer,
    pub element: Value,
    pub element_bits: Value,
    /// The elements that a chunk of shared memory holds.
    pub chunk_elements: Value,
    pub is_padded: Value,
    /// Each word of what a load gives outside the tensor.
    pub fill: Value,
    /// The elements of the tensor's rows, and the bytes of the box's in shared memory.
    pub width: Value,
    pub row_bytes: Value,
    /// The distance of the box's rows in shared memory.
    pub pitch: Value,
    /// The bits of an address that the swizzle may change, and the lowest of them.
    swizzled_bits: Value,
    piece_shift: Value,
    pub outer: Vec<OuterDimension>,
}

/// Any but the first.
pub struct OuterDimension {
    pub size: Value,
    pub stride: Value,
    pub box_size: Value,
    pub step: Value,
}

impl Map {
    pub fn read(b: &mut Builder, map: Pointer, rank: usize, addressing: Addressing) -> Map {
        // A reduction's order is that of its elements.
        let map = Pointer { access: Access { order: Order::Weak, ..map.access }, ..map };
        let mut reader = Reader { map, chunks: FxHashMap::default() };
        let address = reader.double_word(b, layout::ADDRESS);
        let [last_dimension, element, interleave, swizzle, atomicity, fill_mode] = [
            layout::RANK,
            layout::ELEMENT,
            layout::INTERLEAVE,
            layout::SWIZZLE,
            layout::ATOMICITY,
            layout::FILL,
        ]
        .map(|at| reader.word(b, at));
        let width = reader.word(b, layout::SIZES[0]);
        let box_width = reader.word(b, layout::BOX_SIZES[0]);
        let mut outer = Vec::new();
        for index in 1..rank {
            let size = reader.word(b, layout::SIZES[index]);
            outer.push(OuterDimension {
                size: b.umin(size, MOST_ELEMENTS),
                stride: reader.double_word(b, layout::STRIDES[index - 1]),
                box_size: reader.word(b, layout::BOX_SIZES[index]),
                step: reader.word(b, layout::STEPS[index]),
            });
        }

        let element_bits = look_up(b, element, Element::bits);
        let shared_bits = look_up(b, element, Element::shared_bits);
        let row_bits = b.mul(box_width, shared_bits);
        let row_bytes = b.shr(row_bits, 3);
        let chunk = b.word(CHUNK);
        let span_shift = b.and(swizzle, 3);
        let span = b.shl(chunk, span_shift);
        let is_swizzled = b.ne(swizzle, 0);
        let pitch = b.select(is_swizzled, span, row_bytes);
        // The three that are supported have no, one and two bits.
        let larger_pieces = b.unary(Unary::CountOnes, atomicity);
        let fills_with_nan = b.ne(fill_mode, 0);
        let fills_with_zero = b.not(fills_with_nan);
        let floats: Vec<_> = Element::ALL.into_iter().filter(|element| element.is_float()).collect();
        let is_float = is_among(b, element, &floats);
        let is_too_wide = b.above(row_bytes, pitch);

        let mut rules = vec![
            b.eq(last_dimension, rank as u64 - 1),
            b.below(element, Element::ALL.len() as u64),
            b.eq(interleave, 0),
            is_known_swizzle(b, swizzle, atomicity),
            b.or(fills_with_zero, is_float),
            is_from_one_to(b, box_width, LONGEST_BOX),
            b.not(is_too_wide),
            chunks::are_bits_aligned(b, row_bits),
        ];
        let mut aligned = vec![address];
        for dimension in &outer {
            rules.push(is_from_one_to(b, dimension.box_size, LONGEST_BOX));
            rules.push(is_from_one_to(b, dimension.step, LONGEST_STEP));
            aligned.push(dimension.stride);
        }
        rules.push(chunks::are_aligned(b, &aligned));

        let access = Access::new(Memory::Global, 4, Order::Weak);
        Map {
            is_valid: all(b, &rules),
            tensor: Pointer { access, address: addressing.device_address(b, address) },
            element,
            element_bits,
            chunk_elements: look_up(b, element, |element| 8 * CHUNK as u32 / element.shared_bits()),
            is_padded: b.ne(element_bits, shared_bits),
            fill: b.bits_if(fills_with_nan, Type::I32, u64::from(NAN_FILL)),
            width: b.umin(width, MOST_ELEMENTS),
            row_bytes,
            pitch,
            swizzled_bits: b.sub(span, CHUNK),
            piece_shift: b.add(larger_pieces, CHUNK_SHIFT),
            outer,
        }
    }

    pub fn holds_any(&self, b: &mut Builder, elements: &[Element]) -> Value {
        is_among(b, self.element, elements)
    }

    pub fn swizzle(&self, b: &mut Builder, address: Value) -> Value {
        let line = b.shr(address, LINE_SHIFT);
        let moved = b.shl(line, self.piece_shift);
        let flips = b.and(moved, self.swizzled_bits);
        b.xor(address, flips)
    }
}

fn is_among(b: &mut Builder, element: Value, elements: &[Element]) -> Value {
    let set = b.word(elements.iter().map(|&element| 1 << element as u32).sum());
    let position = b.and(element, 31);
    let shifted = b.shr(set, position);
    let bit = b.and(shifted, 1);
    b.ne(bit, 0)
}

/// A property of a type of element, from a table with a byte for each type.
fn look_up(b: &mut Builder, element: Value, property: impl Fn(Element) -> u32) -> Value {
    let bytes = Element::ALL.map(|element| property(element) as u8);
    let word_number = b.shr(element, 2);
    let mut word = b.word(0);
    for (number, &entries) in (0_u64..).zip(bytes.as_chunks().0) {
        let is_this = b.eq(word_number, number);
        word = b.select(is_this, u64::from(u32::from_le_bytes(entries)), word);
    }
    let in_word = b.and(element, 3);
    let position = b.shl(in_word, 3);
    b.field(word, position, 8, false)
}

fn is_known_swizzle(b: &mut Builder, swizzle: Value, atomicity: Value) -> Value {
    let mut is_known = b.boolean(false);
    for (_, words) in Swizzle::ALL {
        let same_span = b.eq(swizzle, u64::from(words[0]));
        let same_pieces = b.eq(atomicity, u64::from(words[1]));
        let is_this = b.and(same_span, same_pieces);
        is_known = b.or(is_known, is_this);
    }
    is_known
}

fn is_from_one_to(b: &mut Builder, number: Value, last: u32) -> Value {
    let less_one = b.sub(number, 1);
    b.below(less_one, u64::from(last))
}

pub fn all(b: &mut Builder, conditions: &[Value]) -> Value {
    let truth = b.boolean(true);
    conditions.iter().fold(truth, |all, &condition| b.and(all, condition))
}
