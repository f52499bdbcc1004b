//! The folder in which a program finds our libraries.

use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{fs, io};

use sha2::{Digest, Sha256};

use crate::guard::Uninterrupted;
use crate::program::libraries;

pub const AUDITOR: &str = "redirect.so";
pub const ASSEMBLER: &str = "ptxas";

/// Of a folder's name, which ends with the hash of its files.
const PREFIX: &str = "libcuda-";
/// A program that has started long ago may still load a library from its folder.
const LONGEST_UNUSED: Duration = Duration::from_hours(7 * 24);

/// Each with its name.
fn files() -> Vec<(&'static str, &'static [u8])> {
    let mut files = vec![(AUDITOR, libraries::auditor()), (ASSEMBLER, include_bytes!("ptxas.sh"))];
    files.extend(libraries::all().iter().map(|library| (library.soname, library.bytes)));
    files
}

/// Gives the folder: in the user's cache, or else among the temporary files. Later runs find it there again.
pub fn unpack() -> Result<PathBuf, String> {
    let hash = files().iter().fold(Sha256::new(), |hash, (_, bytes)| hash.chain_update(bytes));
    let name = format!("{PREFIX}{}", hex::encode(&hash.finalize()[..8]));
    let _until_whole = Uninterrupted::default();
    let cached =
        ptxvk_runtime::DeviceOptions::default().cache.and_then(|cache| unpack_in(&cache.join(&name)).ok());
    let temporary = || unpack_in(&own_temporary_folder()?.join(&name));
    let folder = cached.map_or_else(temporary, Ok);
    let folder = folder.map_err(|error| format!("cannot unpack the CUDA libraries: {error}"))?;
    // What cannot be tidied away does no harm.
    let _ = remove_unused(&folder);
    Ok(folder)
}

/// Programs will load code from it, so no other user may have made it or be able to write there.
fn own_temporary_folder() -> io::Result<PathBuf> {
    // SAFETY: it cannot fail.
    let user = unsafe { libc::geteuid() };
    let folder = std::env::temp_dir().join(format!("ptxvk-{user}"));
    fs::DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
    let found = fs::symlink_metadata(&folder)?;
    if !found.is_dir() || found.uid() != user || found.mode() & 0o022 != 0 {
        let folder = folder.display();
        return Err(io::Error::other(format!(
            "{folder} is not this user's alone; set PTXVK_CACHE to a folder"
        )));
    }
    Ok(folder)
}

/// Marks a folder as used now, and removes those of other releases that have not been for long.
fn remove_unused(own: &Path) -> io::Result<()> {
    fs::File::open(own)?.set_modified(SystemTime::now())?;
    for entry in own.with_file_name("").read_dir()? {
        let entry = entry?;
        let is_ours = entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes())
            && entry.path().join(ASSEMBLER).exists();
        if is_ours && entry.metadata()?.modified()?.elapsed().is_ok_and(|unused| unused > LONGEST_UNUSED) {
            fs::remove_dir_all(entry.path())?;
        }
    }
    Ok(())
}

/// The folder appears whole, so that several processes can do this at once.
fn unpack_in(folder: &Path) -> io::Result<PathBuf> {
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

fn fill(folder: &Path) -> io::Result<()> {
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
