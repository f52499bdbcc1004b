//! Reads files: text, PTX and arrays.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use ptxvk_fatbin as fatbin;
use ptxvk_translator::Module;

use crate::array::Array;
use crate::error::Result;
use crate::{image, names, read_files};

/// Of several in a fat binary, the PTX for this is taken, since ptxvk covers it best.
pub const ARCHITECTURE: u32 = 89;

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
pub fn read(path: &Path) -> Result<Vec<u8>, String> {
    let read = || {
        let mut input: Box<dyn Read> = if path == "-" {
            read_files::note(Path::new("/dev/stdin"));
            Box::new(io::stdin())
        } else {
            Box::new(read_files::open(path)?)
        };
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

/// A PTX text, with its name for messages.
struct Text {
    name: String,
    ptx: String,
}

/// The PTX of a text file, or of each module in a fat binary or a program. Of those, one in which a kernel's name does
/// not occur is left out, so that one kernel of a large library costs little.
fn texts_in(path: &Path, file: &[u8], kernel: Option<&str>) -> Result<Vec<Text>, String> {
    if !fatbin::is_binary(file) {
        return Ok(vec![Text { name: display(path), ptx: decode(file) }]);
    }
    let blame = |error| cannot_read(path, error);
    let entries = fatbin::best_entries(file, ARCHITECTURE).map_err(blame)?;
    let mut texts = Vec::new();
    let mut room = fatbin::LARGEST_TEXT;
    for (index, entry) in entries.iter().enumerate() {
        let ptx = decode(&entry.unpack().map_err(blame)?);
        if entries.len() == 1 || kernel.is_none_or(|kernel| may_define(&ptx, kernel)) {
            room = room.checked_sub(ptx.len() as u64).ok_or_else(|| blame(fatbin::Error::TooLarge))?;
            texts.push(Text { name: format!("{}[{index}]", display(path)), ptx });
        }
    }
    match kernel {
        Some(kernel) if texts.is_empty() => {
            Err(format!("there is no kernel `{kernel}` in {}", display(path)))
        }
        _ => Ok(texts),
    }
}

/// `kernel` may be demangled, or only a part of a name.
fn may_define(ptx: &str, kernel: &str) -> bool {
    ptx.contains(kernel) || names::kernels_in(ptx).any(|name| names::holds(name, kernel))
}

/// The modules in a file that has been [`read`], each linked with the other files. If a kernel is named, those that cannot
/// have it may be left out.
pub fn modules_in(path: &Path, file: &[u8], linked: &[PathBuf], kernel: Option<&str>) -> Result<Vec<Module>> {
    let mut others = Vec::new();
    for path in linked {
        others.extend(texts_in(path, &read(path)?, None)?);
    }
    let link = |own: Text| {
        let texts: Vec<_> = [&own].into_iter().chain(&others).map(|text| (&*text.name, &*text.ptx)).collect();
        Ok(Module::link(&texts)?)
    };
    let kernel = kernel.filter(|kernel| !others.iter().any(|text| may_define(&text.ptx, kernel)));
    texts_in(path, file, kernel)?.into_iter().map(link).collect()
}

/// A `.npy` file or a PNG.
pub(crate) fn read_array(path: &Path) -> Result<Array, String> {
    let file = read_files::read(path).map_err(|error| cannot_read(path, error))?;
    let array = if has_extension(path, "png") { image::from_png(&file) } else { Array::from_npy(&file) };
    array.map_err(|why| cannot_read(path, why))
}

/// In any case.
pub fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
}
