//! From what a program calls a module's image to PTX texts.

use ptxvk_fatbin as fatbin;

use crate::error::{FILE_NOT_FOUND, INVALID_IMAGE, Result};
use crate::ffi::In;

/// Stands between the texts that `cuLinkComplete` hands out as one image.
pub const SEPARATOR: &str = "\n// ptxvk: another module is linked from here\n";

/// What a compiler puts around a fat binary: this, a version, and a pointer.
const WRAPPER_MAGIC: [u8; 4] = 0x4662_43b1_u32.to_le_bytes();

/// An image whose size is not given.
pub fn in_memory(mut image: In<u8>, architecture: u32) -> Result<Vec<String>> {
    // A text may be shorter than any magic number, but holds no zero before its end.
    let starts_with = |image: In<u8>, magic: [u8; 4]| {
        (0..4).all(|index| image.at(index).is_ok_and(|byte| byte == magic[index]))
    };
    if starts_with(image, WRAPPER_MAGIC) {
        image = image.cast::<In<u8>>().at(1)?;
    }
    if starts_with(image, fatbin::ELF_MAGIC) {
        return Err(fatbin::Error::OnlyMachineCode.into());
    }
    if !starts_with(image, fatbin::MAGIC) {
        return texts(image.bytes()?, architecture);
    }
    let size = fatbin::size(&image.to_vec(fatbin::HEADER_BYTES)?)?;
    texts(&image.to_vec(size as usize)?, architecture)
}

pub fn in_file(path: In<u8>, architecture: u32) -> Result<Vec<String>> {
    texts(&std::fs::read(path.text()?).map_err(|_| FILE_NOT_FOUND)?, architecture)
}

pub fn texts(image: &[u8], architecture: u32) -> Result<Vec<String>> {
    let modules =
        if fatbin::is_binary(image) { fatbin::modules(image, architecture)? } else { vec![image.to_vec()] };
    if modules.iter().any(Vec::is_empty) {
        return Err(INVALID_IMAGE.into());
    }
    let decoded = modules.iter().map(|bytes| encoding_rs::UTF_8.decode(bytes).0);
    Ok(decoded
        .flat_map(|text| text.trim_end_matches('\0').split(SEPARATOR).map(str::to_owned).collect::<Vec<_>>())
        .collect())
}
