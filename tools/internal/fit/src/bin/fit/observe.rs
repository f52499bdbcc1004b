//! Turns a known result into what it tells of the interpolator: a position, and bounds on the value there.

use std::ops::Range;

use ptxvk_fit::Result;

const ONE: u32 = 0x3f80_0000;
const FRACTION: u32 = (1 << 23) - 1;

/// 1 in the units of the interpolator's value.
const UNIT: i64 = 1 << 40;

/// At `k` within some row, the value is among `values`.
pub struct Observation {
    pub k: u32,
    pub values: Range<i64>,
}

/// From an operand and its result to the position and the values, unless the table is bypassed.
type Invert = fn(u32, f32) -> Option<(u32, Range<i64>)>;

/// A run of consecutive operands that reaches every row of a table.
pub struct Period {
    pub opcode: &'static str,
    operands: Range<f32>,
    rows: usize,
    invert: Invert,
}

pub const PERIODS: [Period; 6] = [
    Period { opcode: "rcp", operands: 1.0..2.0, rows: 128, invert: |x, y| Some(((x - ONE) << 1, cut_to(y))) },
    Period { opcode: "sqrt", operands: 1.0..4.0, rows: 128, invert: |x, y| Some((x - ONE, cut_to(y))) },
    Period {
        opcode: "rsqrt",
        operands: 1.0..4.0,
        rows: 128,
        invert: |x, y| (x != ONE).then(|| (x - ONE, cut_to(y))),
    },
    Period { opcode: "ex2", operands: 1.0..2.0, rows: 64, invert: |x, y| Some((x - ONE, cut_to(y / 2.0))) },
    Period { opcode: "lg2", operands: 0.5..2.0, rows: 64, invert: logarithm },
    Period { opcode: "sin", operands: 1.0..4.0, rows: 64, invert: sine },
];

impl Period {
    /// The observations of each row.
    pub fn observe(&self, results: &[u32]) -> Result<Vec<Vec<Observation>>> {
        let operands = self.operands.start.to_bits()..self.operands.end.to_bits();
        if results.len() != operands.len() {
            return Err(format!("there are {} results, not {}", results.len(), operands.len()).into());
        }
        let mut rows: Vec<_> = (0..self.rows).map(|_| Vec::new()).collect();
        for (x, y) in operands.zip(results.iter().map(|&y| f32::from_bits(y))) {
            if !(-4.0..=4.0).contains(&y) {
                return Err(format!("{y} cannot be the result for {x:#x}").into());
            }
            if let Some((position, values)) = (self.invert)(x, y) {
                rows[position as usize >> 17].push(Observation { k: position % (1 << 17), values });
            }
        }
        Ok(rows)
    }
}

/// The values that truncate to the magnitude of `y`.
fn cut_to(y: f32) -> Range<i64> {
    let [low, high] =
        [y.abs(), y.abs().next_up()].map(|bound| (f64::from(bound) * UNIT as f64).ceil() as i64);
    low..high
}

/// The result keeps 36 fraction bits, and below 1 it is the value's complement.
fn logarithm(x: u32, y: f32) -> Option<(u32, Range<i64>)> {
    let Range { start, end } = cut_to(y);
    let end = end.max(start + (UNIT >> 36));
    (x != ONE).then_some((x & FRACTION, if x < ONE { UNIT - end..UNIT - start } else { start..end }))
}

/// The angle is the operand times 1/2π, rounded toward zero, and odd quadrants run backwards.
fn sine(x: u32, y: f32) -> Option<(u32, Range<i64>)> {
    let exact = f64::from(f32::from_bits(x)) * f64::from(std::f32::consts::FRAC_1_PI / 2.0);
    let angle = (f64::from_bits(exact.to_bits() >> 29 << 29) * f64::from(1 << 25)) as u32;
    Some((if angle >> 23 & 1 == 1 { !angle } else { angle } & FRACTION, cut_to(y)))
}
