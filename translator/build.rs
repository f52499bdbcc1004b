//! Hashes the translator's sources and routines, so that no cache serves one build's work to another.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::{fs, io};

/// This crate's sources, and those of our crates that it is built from. A published package lacks the latter, whose
/// versions then stand for them.
const FOLDERS: [&str; 7] =
    ["src", "abi/src", "math/build", "math/src", "ptx/src", "../shaders/src", "../shaders/wgsl"];

fn main() -> io::Result<()> {
    let mut hasher = DefaultHasher::new();
    let mut paths: Vec<_> = FOLDERS.into_iter().map(PathBuf::from).filter(|path| path.exists()).collect();
    for path in &paths {
        println!("cargo::rerun-if-changed={}", path.display());
    }
    while let Some(path) = paths.pop() {
        if path.is_dir() {
            paths.extend(fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?);
            paths.sort();
        } else {
            fs::read(path)?.hash(&mut hasher);
        }
    }
    println!("cargo::rustc-env=PTXVK_SOURCES={:016x}", hasher.finish());
    Ok(())
}
