//! Writes output whole or not at all.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::guard::Uninterrupted;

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

fn cannot_write(path: &Path, error: &io::Error) -> String {
    format!("cannot write {}: {error}", path.display())
}
