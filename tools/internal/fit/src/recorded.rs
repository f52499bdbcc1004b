//! Reads files of known results. `tests/approx/README.md` describes them.

use std::fs;
use std::path::Path;

pub use ptxvk_reference::sfu::{FUNCTIONS, Model};

use crate::Result;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../../tests/approx");

/// Operands from the whole range, and their results.
pub fn samples(opcode: &str) -> Result<(Vec<u32>, Vec<u32>)> {
    let results = words(&Path::new(FOLDER).join(format!("{opcode}.samples.xz")))?;
    Ok(((0..=u32::MAX).step_by(65521).collect(), results))
}

/// The checksum of the results for each sign and exponent.
pub fn sums(opcode: &str) -> Result<Vec<u64>> {
    let text = String::from_utf8(read(&Path::new(FOLDER).join(format!("{opcode}.sums.txt")))?)?;
    let sums = text.lines().map(|line| Ok(u64::from_str_radix(line, 16)?)).collect::<Result<Vec<_>>>()?;
    if sums.len() == 512 { Ok(sums) } else { Err(format!("`{opcode}` does not have 512 sums").into()) }
}

/// The results for consecutive operands. The file holds the difference between each and the one before.
pub fn period(folder: &Path, opcode: &str) -> Result<Vec<u32>> {
    let mut result = 0_u32;
    let step = |difference| {
        result = result.wrapping_add(difference);
        result
    };
    Ok(words(&folder.join(format!("{opcode}.period.xz")))?.into_iter().map(step).collect())
}

fn words(path: &Path) -> Result<Vec<u32>> {
    let mut bytes = Vec::new();
    lzma_rs::xz_decompress(&mut &read(path)?[..], &mut bytes)
        .map_err(|error| format!("cannot decompress {}: {error}", path.display()))?;
    Ok(bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect())
}

fn read(path: &Path) -> Result<Vec<u8>> {
    Ok(fs::read(path).map_err(|error| format!("cannot read {}: {error}", path.display()))?)
}
