//! The folder in which a program finds our libraries.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::program::libraries;

pub const AUDITOR: &str = "redirect.so";
pub const ASSEMBLER: &str = "ptxas";

/// Each with its name.
fn files() -> Vec<(&'static str, &'static [u8])> {
    let mut files = vec![(AUDITOR, libraries::auditor()), (ASSEMBLER, include_bytes!("ptxas.sh"))];
    files.extend(libraries::all().iter().map(|library| (library.soname, library.bytes)));
    files
}

/// Gives the folder: in the user's cache, or else a temporary one.
pub fn unpack() -> Result<PathBuf, String> {
    let hash = files().iter().fold(Sha256::new(), |hash, (_, bytes)| hash.chain_update(bytes));
    let name = format!("libcuda-{}", hex::encode(&hash.finalize()[..8]));
    let cached =
        ptxvk_runtime::DeviceOptions::default().cache.and_then(|cache| unpack_in(&cache.join(name)).ok());
    let temporary = || unpack_in(&tempfile::tempdir()?.keep().join("libcuda"));
    cached.map_or_else(temporary, Ok).map_err(|error| format!("cannot unpack the CUDA libraries: {error}"))
}

/// The folder appears whole, so that several processes can do this at once.
fn unpack_in(folder: &Path) -> std::io::Result<PathBuf> {
    if !is_sound(folder) {
        let parent = folder.parent().unwrap_or(folder);
        fs::create_dir_all(parent)?;
        let fresh = tempfile::tempdir_in(parent)?;
        fill(fresh.path())?;
        if fs::rename(&fresh, folder).is_err() && !is_sound(folder) {
            fs::remove_dir_all(folder)?;
            fs::rename(&fresh, folder)?;
        }
    }
    std::path::absolute(folder)
}

fn is_sound(folder: &Path) -> bool {
    let holds =
        |&(name, bytes): &(&str, &[u8])| fs::read(folder.join(name)).is_ok_and(|found| found == bytes);
    files().iter().all(holds)
        && libraries::all().iter().all(|library| folder.join(library.link_name()).exists())
}

fn fill(folder: &Path) -> std::io::Result<()> {
    for (name, bytes) in files() {
        fs::write(folder.join(name), bytes)?;
        fs::set_permissions(folder.join(name), fs::Permissions::from_mode(0o755))?;
    }
    for library in libraries::all() {
        let link = folder.join(library.link_name());
        if !link.exists() {
            symlink(library.soname, link)?;
        }
    }
    Ok(())
}
