//! Remembers which files this process has read, so that no output replaces one of them.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// What all paths to one file have in common.
#[cfg(unix)]
type Identity = (u64, u64);
#[cfg(not(unix))]
type Identity = std::path::PathBuf;

/// None for what is not a plain file. A terminal may well be both read and written.
fn identity(path: &Path) -> Option<Identity> {
    let _metadata = fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        Some((_metadata.dev(), _metadata.ino()))
    }
    #[cfg(not(unix))]
    fs::canonicalize(path).ok()
}

fn known() -> MutexGuard<'static, BTreeSet<Identity>> {
    static KNOWN: Mutex<BTreeSet<Identity>> = Mutex::new(BTreeSet::new());
    KNOWN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Notes a file that is read by other means, or by another process.
pub fn note(path: &Path) {
    known().extend(identity(path));
}

/// Opens a file to be read.
pub fn open(path: &Path) -> io::Result<File> {
    note(path);
    File::open(path)
}

/// All bytes of a file.
pub fn read(path: &Path) -> io::Result<Vec<u8>> {
    note(path);
    fs::read(path)
}

/// Whether the file has been read, by this path or by another.
pub fn contains(path: &Path) -> bool {
    identity(path).is_some_and(|identity| known().contains(&identity))
}
