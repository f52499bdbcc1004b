//! Small factors, whose sums are exact in every type, and where the manual puts them in shared memory.

use ptxvk_reference::forms::Random;

/// One instruction takes so much of each row of A, and of each column of B.
const LINE_BYTES: usize = 32;

#[derive(Clone, Copy, PartialEq)]
pub struct Element {
    pub name: &'static str,
    pub bits: usize,
    /// Zero for an integer.
    exponent_bits: usize,
}

pub const F16: Element = Element { name: "f16", bits: 16, exponent_bits: 5 };
pub const BF16: Element = Element { name: "bf16", bits: 16, exponent_bits: 8 };
pub const TF32: Element = Element { name: "tf32", bits: 32, exponent_bits: 8 };
pub const E4M3: Element = Element { name: "e4m3", bits: 8, exponent_bits: 4 };
pub const E5M2: Element = Element { name: "e5m2", bits: 8, exponent_bits: 5 };
pub const E2M3: Element = Element { name: "e2m3", bits: 6, exponent_bits: 2 };
pub const E3M2: Element = Element { name: "e3m2", bits: 6, exponent_bits: 3 };
pub const E2M1: Element = Element { name: "e2m1", bits: 4, exponent_bits: 2 };
pub const S8: Element = Element { name: "s8", bits: 8, exponent_bits: 0 };
pub const U8: Element = Element { name: "u8", bits: 8, exponent_bits: 0 };
pub const F32: Element = Element { name: "f32", ..TF32 };
pub const S32: Element = Element { name: "s32", bits: 32, exponent_bits: 0 };

impl Element {
    pub fn is_integer(self) -> bool {
        self.exponent_bits == 0
    }

    fn any(self, random: &mut Random) -> f64 {
        let sign = if self != U8 && random.below(2) == 0 { -1.0 } else { 1.0 };
        let sizes = if self.is_integer() { [0.0, 1.0, 2.0, 100.0, 127.0] } else { [0.0, 0.5, 1.0, 1.5, 2.0] };
        sign * sizes[random.index(sizes.len())]
    }

    /// The type must hold the number exactly. A zero is positive.
    pub fn encode(self, x: f64) -> u32 {
        if self.is_integer() || x == 0.0 {
            return x as i32 as u32 & u32::MAX >> (32 - self.bits);
        }
        let fraction_bits = (self.bits - 1 - self.exponent_bits) as i32;
        let least_exponent = 2 - (1 << (self.exponent_bits - 1));
        let exponent = (x.abs().log2().floor() as i32).max(least_exponent);
        let significand = x.abs() * f64::from(fraction_bits - exponent).exp2();
        assert_eq!(significand.fract(), 0.0, "{x} is no {}", self.name);
        let magnitude = (((exponent - least_exponent) as u32) << fraction_bits) + significand as u32;
        u32::from(x < 0.0) << (self.bits - 1) | magnitude
    }
}

/// The rows of A, or the columns of B.
pub struct Factor {
    pub element: Element,
    pub lines: Vec<Vec<f64>>,
}

impl Factor {
    pub fn any(random: &mut Random, element: Element, lines: usize, depth: usize) -> Factor {
        let lines = (0..lines).map(|_| (0..depth).map(|_| element.any(random)).collect()).collect();
        Factor { element, lines }
    }

    /// Fewer than 32 bytes of narrow elements are padded after each 16 elements.
    pub fn bytes_of(&self, line: usize) -> [u8; LINE_BYTES] {
        let Element { bits, .. } = self.element;
        let elements = &self.lines[line];
        let is_padded = elements.len() * bits < 8 * LINE_BYTES;
        let mut bytes = [0; LINE_BYTES];
        for (k, &x) in elements.iter().enumerate() {
            let first = if is_padded { k / 16 * 128 + k % 16 * bits } else { k * bits };
            for bit in (0..bits).filter(|bit| self.element.encode(x) >> bit & 1 == 1) {
                bytes[(first + bit) / 8] |= 1 << ((first + bit) % 8);
            }
        }
        bytes
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Layout {
    /// Its offset in the tile, a multiple of 1,024.
    pub start: usize,
    /// In bytes. 16 is none.
    pub swizzle: usize,
    pub is_transposed: bool,
}

impl Layout {
    pub fn any(random: &mut Random, start: usize, may_transpose: bool) -> Layout {
        Layout { start, swizzle: 16 << random.below(4), is_transposed: may_transpose && random.below(2) == 0 }
    }

    /// The leading and the stride dimension byte offsets, for lines of so many elements.
    fn offsets(self, depth: usize) -> [usize; 2] {
        match (self.swizzle, self.is_transposed) {
            (16, false) => [128, 256],
            (16, true) => [128, 16 * depth],
            (width, false) => [0, 8 * width],
            (width, true) => [depth * width, 8 * width],
        }
    }

    /// Writes some of a factor's lines.
    pub fn write(self, tile: &mut [u8], factor: &Factor, lines: std::ops::Range<usize>) {
        let depth = factor.lines[0].len();
        let size = LINE_BYTES.div_ceil(depth);
        let [leading, stride] = self.offsets(depth);
        let width = self.swizzle;
        for (r, line) in lines.enumerate() {
            for (index, byte) in factor.bytes_of(line).into_iter().enumerate() {
                let (k, across) = (index / size, r * size + index % size);
                let offset = match (width, self.is_transposed) {
                    (16, false) => r / 8 * stride + r % 8 * 16 + index / 16 * leading + index % 16,
                    (_, false) => r / 8 * stride + r % 8 * width + index,
                    (16, true) => across / 16 * stride + across % 16 + k / 8 * leading + k % 8 * 16,
                    (_, true) => across / width * leading + across % width + k / 8 * stride + k % 8 * width,
                };
                tile[self.start + (offset ^ (offset / 128 % (width / 16) * 16))] = byte;
            }
        }
    }

    /// PTX that makes its descriptor, from the tile's address in `%origin`.
    pub fn describe(self, register: &str, depth: usize) -> String {
        let [leading, stride] = self.offsets(depth).map(|bytes| bytes as u64 / 16);
        let mode = [16, 128, 64, 32].iter().position(|&width| width == self.swizzle).unwrap() as u64;
        let fixed = mode << 62 | stride << 32 | leading << 16;
        format!(
            "add.u32 %r0, %origin, {}; bfe.u32 %r0, %r0, 4, 14; cvt.u64.u32 {register}, %r0; \
             or.b64 {register}, {register}, {fixed:#x};",
            self.start
        )
    }
}

pub fn dot(row: &[f64], column: &[f64]) -> f64 {
    row.iter().zip(column).map(|(x, y)| x * y).sum()
}
