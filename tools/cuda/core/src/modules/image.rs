//! The PTX texts in an image: a text, a fat binary, or what a link has made.

use std::path::Path;

use abi::Status;
use ptxvk_fatbin as fatbin;

use crate::error::{Error, Result};

/// Stands between the texts of a link's image.
const SEPARATOR: &str = "\n// ptxvk: another module is linked from here\n";

/// A PTX text.
#[derive(Clone)]
pub struct Text {
    /// The file that holds just this text, if there is one.
    pub path: Option<String>,
    /// The PTX.
    pub ptx: String,
}

/// The texts of an image. Of a fat binary's, that for the latest architecture up to the given one is taken.
pub fn in_bytes(image: &[u8], architecture: u32) -> Result<Vec<Text>> {
    let parts =
        if fatbin::is_binary(image) { fatbin::modules(image, architecture)? } else { vec![image.to_vec()] };
    let mut texts = Vec::new();
    for part in parts {
        let decoded = encoding_rs::UTF_8.decode(&part).0;
        // The size that a program gives may be that of its whole buffer.
        let whole = decoded.split('\0').next().unwrap_or_default();
        if !whole.contains(".version") {
            return Err(Error::new(
                Status::INVALID_IMAGE,
                "the image is neither a fat binary nor PTX, which has a `.version`",
            ));
        }
        texts.extend(whole.split(SEPARATOR).map(|ptx| Text { path: None, ptx: ptx.to_owned() }));
    }
    Ok(texts)
}

/// The texts of the image in a file.
pub fn in_file(path: &Path, architecture: u32) -> Result<Vec<Text>> {
    let image = std::fs::read(path).map_err(|error| {
        Error::new(Status::FILE_NOT_FOUND, format_args!("cannot read {}: {error}", path.display()))
    })?;
    let mut texts = in_bytes(&image, architecture)?;
    if let [only] = &mut texts[..]
        && !fatbin::is_binary(&image)
    {
        only.path = Some(path.display().to_string());
    }
    Ok(texts)
}

/// An image that holds several texts, and ends with a zero.
pub fn join(texts: &[Text]) -> Vec<u8> {
    let parts: Vec<_> = texts.iter().map(|text| text.ptx.as_str()).collect();
    (parts.join(SEPARATOR) + "\0").into_bytes()
}
