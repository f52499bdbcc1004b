//! Reading input, and writing output whole or not at all.

use std::fs;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use ptxvk_fatbin as fatbin;
use ptxvk_translator::Module;
use tempfile::NamedTempFile;

use crate::guard::Uninterrupted;

/// The most PTX that the translator takes. A program that embeds PTX may be larger.
const LONGEST_TEXT: u64 = 256 << 20;
const LARGEST_PROGRAM: u64 = 2 << 30;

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
pub fn read_modules(path: &Path, linked: &[PathBuf]) -> crate::report::Result<Vec<Module>> {
    let linked = linked.iter().map(|path| read_ptx(path)).collect::<Result<Vec<_>, _>>()?.concat();
    let link = |own: (String, String)| {
        Ok(Module::link(
            &[&own].into_iter().chain(&linked).map(|(name, text)| (&**name, &**text)).collect::<Vec<_>>(),
        )?)
    };
    read_ptx(path)?.into_iter().map(link).collect()
}

/// Files that appear together, once all of them have been written.
#[derive(Default)]
pub struct Outputs {
    staged: Vec<(NamedTempFile, PathBuf)>,
    _until_done: Uninterrupted,
}

impl Outputs {
    /// Makes the file's folder if need be.
    pub fn add(&mut self, path: &Path, contents: &[u8]) -> Result<(), String> {
        let stage = || {
            if path.is_dir() {
                return Err(io::ErrorKind::IsADirectory.into());
            }
            let folder = path.parent().filter(|parent| *parent != "").unwrap_or(Path::new("."));
            fs::create_dir_all(folder)?;
            // Unlike the default, this gives the file ordinary permissions.
            let mut file =
                tempfile::Builder::new().make_in(folder, |temporary| fs::File::create_new(temporary))?;
            file.write_all(contents).map(|()| file)
        };
        self.staged.push((stage().map_err(|error| cannot_write(path, &error))?, path.to_owned()));
        Ok(())
    }

    pub fn commit(self) -> Result<(), String> {
        self.staged.into_iter().try_for_each(|(file, path)| {
            file.persist(&path).map(drop).map_err(|failed| cannot_write(&path, &failed.error))
        })
    }
}

pub fn write(path: &Path, contents: &[u8]) -> Result<(), String> {
    let mut outputs = Outputs::default();
    outputs.add(path, contents).and_then(|()| outputs.commit())
}

pub fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
}

fn cannot_write(path: &Path, error: &io::Error) -> String {
    format!("cannot write {}: {error}", path.display())
}
