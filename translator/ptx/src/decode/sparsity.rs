//! `spcompress` and `spdecompress`.
//!
//! The manual's section is "Data Movement and Conversion Instructions".

use super::Decoder;
use crate::Type::B32;
use crate::diagnostic::{Problem, Result};
use crate::{Op, Sparsity};

/// Of all operands together.
const MOST_REGISTERS: usize = 253;

pub fn decode(d: &mut Decoder) -> Result<Op> {
    let compresses = d.opcode() == "spcompress";
    let element_bits = d.one_of(&[("b8", 8), ("b16", 16)]);
    let index_bits = d.one_of(&[("b2", 2), ("b4", 4)]);
    let factor = d.take(|name| match name.strip_prefix("sp::")?.split_once(':')? {
        (kept @ ("1" | "2" | "4"), dense @ ("2" | "4" | "8" | "16")) => {
            Some((kept.parse().ok()?, dense.parse().ok()?))
        }
        _ => None,
    });
    let repeats =
        d.one_of(&[("x1", 1), ("x2", 2), ("x4", 4), ("x8", 8), ("x16", 16), ("x32", 32), ("x64", 64)]);
    let (Some(element_bits), Some(index_bits), Some((kept, dense)), Some(repeats)) =
        (element_bits, index_bits, factor, repeats)
    else {
        return Err(d.missing("sizes, a factor and a count, such as `.b8.b2.sp::2:4.x1`"));
    };
    // `spcompress` counts compressed words, and `spdecompress` groups.
    let groups = if compresses { repeats * 16 / element_bits } else { repeats };
    let sparsity = Sparsity { compresses, element_bits, index_bits, kept, dense, groups };
    if !exists(sparsity) {
        return Err(Problem::invalid(d.span, format!("the sizes of `{}` do not go together", d.spelling())));
    }

    if compresses {
        d.results(B32, sparsity.metadata_words(), false)?;
        d.results(B32, sparsity.compressed_words(), false)?;
        d.vector(B32, sparsity.dense_words())?;
        d.source(B32)?;
    } else {
        d.results(B32, sparsity.dense_words(), false)?;
        d.vector(B32, sparsity.metadata_words())?;
        d.vector(B32, sparsity.compressed_words())?;
    }
    Ok(Op::Sparsity(sparsity))
}

fn exists(sparsity: Sparsity) -> bool {
    let Sparsity { compresses, element_bits, index_bits, kept, dense, groups } = sparsity;
    let has_factor = if compresses { (kept, dense) == (2, 4) } else { kept < dense };
    let registers = sparsity.dense_words() + sparsity.compressed_words() + sparsity.metadata_words();
    has_factor
        && kept * element_bits <= 32
        && dense <= 1 << index_bits
        && (32..=4096).contains(&(groups * dense * element_bits))
        && registers <= MOST_REGISTERS
}
