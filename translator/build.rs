//! Hashes the translator's sources and routines, so that no cache serves one build's work to another.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::{fs, io};

fn main() -> io::Result<()> {
    let (mut hasher, mut paths) = (DefaultHasher::new(), vec![PathBuf::from("src")]);
    (ptxvk_shaders::LIBRARY, ptxvk_shaders::tables::packed()).hash(&mut hasher);
    while let Some(path) = paths.pop() {
        if path.is_dir() {
            paths.extend(fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?);
            paths.sort();
        } else {
            fs::read(path)?.hash(&mut hasher);
        }
    }
    println!("cargo::rustc-env=PTXVK_SOURCES={:016x}", hasher.finish());
    println!("cargo::rerun-if-changed=src");
    Ok(())
}
