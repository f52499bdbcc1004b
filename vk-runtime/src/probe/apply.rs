//! Runs a few instructions on rows of operands.

use std::fmt::Write;

use ptxvk_translator::{Math, Target};

use crate::Device;
use crate::error::Result;

/// The results of each instruction on each row. An instruction writes `%d`, and reads any of `%a`, `%b` and `%c`.
pub fn apply<const COUNT: usize>(
    device: &Device,
    target: &Target,
    math: Math,
    instructions: [&str; COUNT],
    operands: &[[u32; 3]],
) -> Result<[Vec<u32>; COUNT]> {
    /// What a result holds until the device writes it.
    const UNWRITTEN: u32 = 0xc640_e400;
    let width = 3 + COUNT;
    let mut code = String::new();
    for (column, instruction) in (3..).zip(instructions) {
        let _ = writeln!(code, "{instruction} st.global.b32 [%row + {}], %d;", 4 * column);
    }
    let text = include_str!("apply.ptx").replace("INSTRUCTIONS", &code).replace("WIDTH", &width.to_string());

    let blocks = operands.len().div_ceil(super::BLOCK);
    let mut table = vec![UNWRITTEN; blocks * super::BLOCK * width];
    for (row, operands) in table.chunks_mut(width).zip(operands) {
        row[..3].copy_from_slice(operands);
    }
    let table = super::run(device, target, math, &text, blocks as u32, &table)?;
    let column = |index: usize| table.chunks(width).take(operands.len()).map(|row| row[3 + index]).collect();
    Ok(std::array::from_fn(column))
}
