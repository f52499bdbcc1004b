//! Writes output whole or not at all, and never over an input.

use std::fs::{self, File, Metadata};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use ptxvk_launch_file::read_files;
use tempfile::NamedTempFile;

use crate::args::Common;
use crate::guard::Uninterrupted;

/// Files that appear together, once all of them have been written.
pub struct Outputs {
    files: Vec<(PathBuf, Vec<u8>)>,
    may_replace_inputs: bool,
}

impl Outputs {
    pub fn new(common: &Common) -> Outputs {
        Outputs { files: Vec::new(), may_replace_inputs: common.overwrite_inputs }
    }

    /// Refuses a path as [`Outputs::commit`] would, so that a command can do that before its work.
    pub fn check(&self, path: &Path) -> Result<(), String> {
        if read_files::contains(path) && !self.may_replace_inputs {
            let path = path.display();
            return Err(format!("{path} is an input; write somewhere else, or give `--overwrite-inputs`"));
        }
        if path.is_dir() { Err(cannot_write(path, &io::ErrorKind::IsADirectory.into())) } else { Ok(()) }
    }

    pub fn add(&mut self, path: &Path, contents: impl Into<Vec<u8>>) {
        self.files.push((path.to_owned(), contents.into()));
    }

    pub fn check_all(&self) -> Result<(), String> {
        let mut seen = std::collections::HashSet::new();
        for (path, _) in &self.files {
            self.check(path)?;
            if !seen.insert(std::path::absolute(path).ok()) {
                return Err(format!("{} is named for two outputs", path.display()));
            }
        }
        Ok(())
    }

    /// Makes the files' folders if need be.
    pub fn commit(self) -> Result<(), String> {
        self.check_all()?;
        let (replaced, written_through): (Vec<_>, Vec<_>) =
            self.files.iter().partition(|(path, _)| can_replace(path));
        replace_all(&replaced)?;
        // This may wait for a pipe's reader, so an interrupt must get through.
        written_through.into_iter().try_for_each(|(path, contents)| {
            fs::write(path, contents).map_err(|error| cannot_write(path, &error))
        })
    }
}

pub fn write(path: &Path, contents: impl Into<Vec<u8>>, common: &Common) -> Result<(), String> {
    let mut outputs = Outputs::new(common);
    outputs.add(path, contents);
    outputs.commit()
}

/// Not a link of either kind, a pipe or a device, which others know by what it is. Those are written through.
fn can_replace(path: &Path) -> bool {
    fs::symlink_metadata(path).map_or(true, |old| old.is_file() && !has_other_names(&old))
}

fn replace_all(files: &[&(PathBuf, Vec<u8>)]) -> Result<(), String> {
    let _until_done = Uninterrupted::default();
    let mut staged = Vec::new();
    for (path, contents) in files {
        // Only the name is kept, since a process may not have a thousand files open.
        staged.push((
            stage(path, contents).map_err(|error| cannot_write(path, &error))?.into_temp_path(),
            path,
        ));
    }
    staged
        .into_iter()
        .try_for_each(|(file, path)| file.persist(path).map_err(|failed| cannot_write(path, &failed.error)))
}

/// A file beside the path, with the owner and the mode of what is there.
fn stage(path: &Path, contents: &[u8]) -> io::Result<NamedTempFile> {
    let folder = path.parent().filter(|parent| *parent != "").unwrap_or(Path::new("."));
    fs::create_dir_all(folder)?;
    let mut file = match File::options().write(true).open(path) {
        // Unlike the default, this gives the file ordinary permissions.
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            tempfile::Builder::new().make_in(folder, |temporary| File::create_new(temporary))?
        }
        old => {
            let old = old?.metadata()?;
            let file = NamedTempFile::new_in(folder)?;
            take_owner(file.as_file(), &old);
            file.as_file().set_permissions(old.permissions())?;
            file
        }
    };
    file.as_file_mut().write_all(contents)?;
    Ok(file)
}

#[cfg(unix)]
fn has_other_names(file: &Metadata) -> bool {
    std::os::unix::fs::MetadataExt::nlink(file) > 1
}

/// As far as this user may.
#[cfg(unix)]
fn take_owner(file: &File, old: &Metadata) {
    use std::os::unix::fs::{MetadataExt, fchown};
    let _ = fchown(file, None, Some(old.gid()));
    let _ = fchown(file, Some(old.uid()), None);
}

#[cfg(not(unix))]
fn has_other_names(_: &Metadata) -> bool {
    false
}

#[cfg(not(unix))]
fn take_owner(_: &File, _: &Metadata) {}

fn cannot_write(path: &Path, error: &io::Error) -> String {
    format!("cannot write {}: {error}", path.display())
}
