//! Reads files: text, PTX and arrays.

use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use ptxvk_fatbin as fatbin;
use ptxvk_translator::Module;

use crate::array::Array;
use crate::error::Result;
use crate::image;

/// The most PTX that the translator takes. A program that embeds PTX may be larger.
const LONGEST_TEXT: u64 = 256 << 20;
const LARGEST_PROGRAM: u64 = 2 << 30;

/// The message for a file that is of no use.
pub fn cannot_read(path: &Path, error: impl std::fmt::Display) -> String {
    format!("cannot read {}: {error}", path.display())
}

/// A file's name in messages.
pub fn display(path: &Path) -> String {
    if path == "-" { "<stdin>".to_owned() } else { path.display().to_string() }
}

/// A file, or for `-` standard input. An endless stream is refused too.
fn read(path: &Path) -> Result<Vec<u8>, String> {
    let read = || {
        let mut input: Box<dyn Read> =
            if path == "-" { Box::new(io::stdin()) } else { Box::new(fs::File::open(path)?) };
        let mut bytes = Vec::new();
        input.by_ref().take(4).read_to_end(&mut bytes)?;
        let most = if fatbin::is_binary(&bytes) { LARGEST_PROGRAM } else { LONGEST_TEXT };
        input.take(most - 3).read_to_end(&mut bytes)?;
        if bytes.len() as u64 > most {
            Err(io::Error::other(format!("it is larger than {} MiB", most >> 20)))
        } else {
            Ok(bytes)
        }
    };
    read().map_err(|error| cannot_read(path, error))
}

fn decode(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.into_owned()
}

/// The text of a file, or for `-` of standard input.
pub fn read_text(path: &Path) -> Result<String, String> {
    read(path).map(|bytes| decode(&bytes))
}

/// The PTX of a text file, or of each module in a fat binary or a program, with a name for messages.
fn read_ptx(path: &Path) -> Result<Vec<(String, String)>, String> {
    /// The architecture that ptxvk covers best.
    const PREFERRED: u32 = 89;
    let (bytes, name) = (read(path)?, display(path));
    if !fatbin::is_binary(&bytes) {
        return Ok(vec![(name, decode(&bytes))]);
    }
    let modules = fatbin::modules(&bytes, PREFERRED).map_err(|error| cannot_read(path, error))?;
    Ok((0..).zip(modules).map(|(index, text)| (format!("{name}[{index}]"), decode(&text))).collect())
}

/// The modules of a file, each linked with the other files.
pub fn read_modules(path: &Path, linked: &[PathBuf]) -> Result<Vec<Module>> {
    let linked = linked.iter().map(|path| read_ptx(path)).collect::<Result<Vec<_>, _>>()?.concat();
    let link = |own: (String, String)| {
        Ok(Module::link(
            &[&own].into_iter().chain(&linked).map(|(name, text)| (&**name, &**text)).collect::<Vec<_>>(),
        )?)
    };
    read_ptx(path)?.into_iter().map(link).collect()
}

/// A `.npy` file or a PNG.
pub(crate) fn read_array(path: &Path) -> Result<Array, String> {
    let file = fs::read(path).map_err(|error| cannot_read(path, error))?;
    let array = if has_extension(path, "png") { image::from_png(&file) } else { Array::from_npy(&file) };
    array.map_err(|why| cannot_read(path, why))
}

/// In any case.
pub fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
}
