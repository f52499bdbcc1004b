//! Reads a descriptor, and the texels that it describes.

use ptxvk_shaders::Routine;

use crate::ir::{Access, Binary, Builder, Memory, Type, Value};
use crate::ptx::Order;
use crate::texture::layout;

/// What `Routine::TexelValue` takes in place of an element, for a byte in sRGB.
const SRGB: u64 = 16;

const ALPHA: u64 = 3;

/// What a descriptor says of the texels of one level.
#[derive(Clone, Copy)]
pub struct Image {
    pub descriptor: Value,
    pub texels: Value,
    pub row_bytes: Value,
    pub format: Value,
    /// Width, height, depth, and layers, of which there is at least one.
    pub sizes: [Value; 4],
    pub element: Value,
    pub channels: Value,
    pub normalize: Value,
    /// The base-two logarithm of the bytes in a channel.
    pub size_log: Value,
    pub texel_bytes: Value,
}

impl Image {
    /// The first level.
    pub fn new(b: &mut Builder, descriptor: Value) -> Image {
        let [width, height, depth] = layout::SIZE.map(|offset| read(b, descriptor, offset, 4));
        let format = read(b, descriptor, layout::FORMAT, 4);
        let layers = read(b, descriptor, layout::LAYERS, 4);
        let channels = b.field(format, layout::CHANNELS_BIT, 3, false);
        let size_log = b.and(format, 3);
        Image {
            descriptor,
            texels: read(b, descriptor, layout::TEXELS, 8),
            row_bytes: read(b, descriptor, layout::ROW_BYTES, 4),
            format,
            sizes: [width, height, depth, b.binary(Binary::Maximum { signed: false }, layers, 1)],
            element: b.field(format, 0, 4, false),
            channels,
            normalize: flag(b, format, layout::NORMALIZED_READ_BIT),
            size_log,
            texel_bytes: b.shl(channels, size_log),
        }
    }

    /// The device address of a byte in a row, by the row's y, z and layer.
    pub fn address(&self, b: &mut Builder, [byte, y, z, layer]: [Value; 4]) -> Value {
        let row = [(self.sizes[2], z), (self.sizes[1], y)].into_iter().fold(layer, |above, (size, index)| {
            let first = b.mul(above, size);
            b.add(first, index)
        });
        let [row, row_bytes, byte] = [row, self.row_bytes, byte].map(|value| b.widen(value));
        let offset = b.mul(row, row_bytes);
        let start = b.add(self.texels, offset);
        b.add(start, byte)
    }

    /// The four channels of a texel that is inside. The last one that it has stands in for those that it lacks.
    pub fn texel(&self, b: &mut Builder, [x, y, z, layer]: [Value; 4]) -> [Value; 4] {
        let byte = b.mul(x, self.texel_bytes);
        let start = self.address(b, [byte, y, z, layer]);
        let last_channel = b.sub(self.channels, 1);
        let is_srgb = flag(b, self.format, layout::SRGB_BIT);
        let colour_element = b.select(is_srgb, SRGB, self.element);
        [0, 1, 2, ALPHA].map(|channel| {
            let present = b.umin(last_channel, channel);
            let offset = b.shl(present, self.size_log);
            let offset = b.widen(offset);
            let address = b.add(start, offset);
            let bits = bits_at(b, address);
            let element = if channel == ALPHA { self.element } else { colour_element };
            b.call(Routine::TexelValue, Type::I32, &[bits, element, self.normalize])
        })
    }

    /// The four channels of the border.
    pub fn border(&self, b: &mut Builder) -> Vec<Value> {
        // A descriptor without one may end before the colour's place.
        let has_border = flag(b, self.format, layout::BORDER_BIT);
        let colour =
            |b: &mut Builder| layout::BORDER.map(|offset| read(b, self.descriptor, offset, 4)).into();
        b.if_else(has_border, colour, |b| vec![b.word(0); 4])
    }
}

/// The bytes from an address to the end of its word.
fn bits_at(b: &mut Builder, address: Value) -> Value {
    let aligned = b.and(address, !3);
    let word = read(b, aligned, 0, 4);
    let low = b.low_word(address);
    let byte = b.and(low, 3);
    let shift = b.shl(byte, 3);
    b.shr(word, shift)
}

pub fn read(b: &mut Builder, base: Value, offset: u64, bytes: u8) -> Value {
    let address = b.add(base, offset);
    b.load(Access::new(Memory::Global, bytes, Order::ReadOnly), address)
}

pub fn flag(b: &mut Builder, word: Value, bit: u64) -> Value {
    let masked = b.and(word, 1 << bit);
    b.ne(masked, 0)
}
