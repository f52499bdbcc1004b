//! The driver library, which the binary holds because `cargo install` copies nothing else.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

std::arch::global_asm!(
    ".pushsection .rodata.libcuda, \"a\"",
    ".globl LIBCUDA_START, LIBCUDA_END",
    ".hidden LIBCUDA_START, LIBCUDA_END",
    "LIBCUDA_START:",
    ptxvk_embed::include_cdylib!(ptxvk_libcuda),
    "LIBCUDA_END:",
    ".popsection",
);

unsafe extern "C" {
    static LIBCUDA_START: [u8; 0];
    static LIBCUDA_END: [u8; 0];
}

const ASSEMBLER: &[u8] = include_bytes!("ptxas.sh");

fn library() -> &'static [u8] {
    let (start, end) = (&raw const LIBCUDA_START, &raw const LIBCUDA_END);
    // SAFETY: the two labels enclose bytes that never change.
    unsafe { std::slice::from_raw_parts(start.cast(), end.addr() - start.addr()) }
}

/// A folder that holds `libcuda.so.1`, `libcuda.so` and `ptxas`: in the user's cache, or else a temporary one.
pub fn unpack() -> Result<PathBuf, String> {
    let name = format!(
        "libcuda-{}",
        hex::encode(&Sha256::new().chain_update(library()).chain_update(ASSEMBLER).finalize()[..8])
    );
    let cached =
        ptxvk_runtime::DeviceOptions::default().cache.and_then(|cache| unpack_in(&cache.join(name)).ok());
    let temporary = || unpack_in(&tempfile::tempdir()?.keep().join("libcuda"));
    cached.map_or_else(temporary, Ok).map_err(|error| format!("cannot unpack the driver library: {error}"))
}

/// The folder appears whole, so that several processes can do this at once.
fn unpack_in(folder: &Path) -> std::io::Result<PathBuf> {
    let is_sound = || {
        fs::read(folder.join("libcuda.so")).is_ok_and(|bytes| bytes == library())
            && folder.join("ptxas").exists()
    };
    if !is_sound() {
        let parent = folder.parent().unwrap_or(folder);
        let fresh = fs::create_dir_all(parent).and_then(|()| tempfile::tempdir_in(parent))?;
        for (name, contents) in [("libcuda.so.1", library()), ("ptxas", ASSEMBLER)] {
            fs::write(fresh.path().join(name), contents)?;
            fs::set_permissions(fresh.path().join(name), fs::Permissions::from_mode(0o755))?;
        }
        symlink("libcuda.so.1", fresh.path().join("libcuda.so"))?;
        if fs::rename(&fresh, folder).is_err() && !is_sound() {
            fs::remove_dir_all(folder).and_then(|()| fs::rename(&fresh, folder))?;
        }
    }
    std::path::absolute(folder)
}
