//! Reading input, and writing output whole or not at all.

use std::fs;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use ptxvk_translator::Module;
use tempfile::NamedTempFile;

/// Just past the most PTX that the translator takes, so that an endless stream is refused too.
const LONGEST_TEXT: u64 = (256 << 20) + 1;

pub fn cannot_read(path: &Path, error: impl std::fmt::Display) -> String {
    format!("cannot read {}: {error}", path.display())
}

/// A file's name in messages.
pub fn display(path: &Path) -> String {
    if path == "-" { "<stdin>".to_owned() } else { path.display().to_string() }
}

/// The text of a file, or for `-` of standard input.
pub fn read_text(path: &Path) -> Result<String, String> {
    let mut bytes = Vec::new();
    let read = if path == "-" {
        io::stdin().take(LONGEST_TEXT).read_to_end(&mut bytes)
    } else {
        fs::File::open(path).and_then(|file| file.take(LONGEST_TEXT).read_to_end(&mut bytes))
    };
    if read.map_err(|error| cannot_read(path, error))? as u64 == LONGEST_TEXT {
        return Err(cannot_read(path, format_args!("it is larger than {} MiB", LONGEST_TEXT >> 20)));
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

/// Reads PTX files as one module. Also gives the name and the text of each.
pub fn read_module(
    first: &Path,
    linked: &[PathBuf],
) -> crate::report::Result<(Module, Vec<(String, String)>)> {
    let paths = [first].into_iter().chain(linked.iter().map(PathBuf::as_path));
    let texts =
        paths.map(|path| Ok((display(path), read_text(path)?))).collect::<Result<Vec<_>, String>>()?;
    Ok((Module::link(&texts.iter().map(|(name, text)| (&**name, &**text)).collect::<Vec<_>>())?, texts))
}

/// Files that appear together, once all of them have been written.
#[derive(Default)]
pub struct Outputs(Vec<(NamedTempFile, PathBuf)>);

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
        self.0.push((stage().map_err(|error| cannot_write(path, &error))?, path.to_owned()));
        Ok(())
    }

    pub fn commit(self) -> Result<(), String> {
        self.0.into_iter().try_for_each(|(file, path)| {
            file.persist(&path).map(drop).map_err(|failed| cannot_write(&path, &failed.error))
        })
    }
}

fn cannot_write(path: &Path, error: &io::Error) -> String {
    format!("cannot write {}: {error}", path.display())
}
