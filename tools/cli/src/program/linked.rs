//! A program with the libraries that it links, found as the loader would, and without running anything.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use super::elf::Needs;

/// How the libraries of NVIDIA's toolkit are named, with or without a version.
const NVIDIA_LIBRARIES: [&str; 14] = [
    "libcuda.",
    "libcudart",
    "libcublas",
    "libcudnn",
    "libcufft",
    "libcufile",
    "libcupti",
    "libcurand",
    "libcusolver",
    "libcusparse",
    "libcutensor",
    "libnccl",
    "libnpp",
    "libnvjpeg",
];

/// A file that is loaded with the program.
pub struct Part<'a> {
    pub path: PathBuf,
    pub bytes: Cow<'a, [u8]>,
    pub needs: Needs,
}

pub struct Linked<'a> {
    /// The program itself comes first. NVIDIA's libraries are not among them.
    pub parts: Vec<Part<'a>>,
    /// The names of NVIDIA's libraries that any part links.
    pub cuda_libraries: BTreeSet<String>,
    /// Those of others that are nowhere.
    pub not_found: BTreeSet<String>,
}

impl<'a> Linked<'a> {
    /// None unless the bytes are a sound ELF of 64 bits.
    pub fn of(path: &Path, bytes: &'a [u8]) -> Option<Linked<'a>> {
        let needs = Needs::of(&fs::canonicalize(path).unwrap_or(path.to_owned()), bytes)?;
        // A library's own folders come first, and then the program's, which `DT_RPATH` hands down.
        let common_folders = [needs.folders.clone(), system_folders()].concat();
        let parts = vec![Part { path: path.to_owned(), bytes: bytes.into(), needs }];
        let mut linked = Linked { parts, cuda_libraries: BTreeSet::new(), not_found: BTreeSet::new() };
        let mut seen = HashSet::new();
        let mut next = 0;
        while let Some(part) = linked.parts.get(next) {
            next += 1;
            let folders = [&part.needs.folders[..], &common_folders].concat();
            for name in part.needs.libraries.clone().into_iter().filter(|name| seen.insert(name.clone())) {
                if NVIDIA_LIBRARIES.iter().any(|prefix| name.starts_with(prefix)) {
                    linked.cuda_libraries.insert(name);
                } else if let Some(part) = folders.iter().find_map(|folder| read(folder.join(&name))) {
                    linked.parts.push(part);
                } else {
                    linked.not_found.insert(name);
                }
            }
        }
        Some(linked)
    }
}

fn read(path: PathBuf) -> Option<Part<'static>> {
    // A name may be a whole path, and so that of a device or a pipe.
    let bytes = path.is_file().then(|| fs::read(&path).ok())??;
    Some(Part { needs: Needs::of(&path, &*bytes)?, path, bytes: bytes.into() })
}

/// Those of `LD_LIBRARY_PATH`, and the usual ones. The loader's cache may know more.
fn system_folders() -> Vec<PathBuf> {
    let listed = std::env::var_os("LD_LIBRARY_PATH");
    let multiarch = format!("/usr/lib/{}-linux-gnu", std::env::consts::ARCH);
    let usual = ["/usr/local/lib", &multiarch, "/usr/lib64", "/usr/lib", "/lib64", "/lib"].map(PathBuf::from);
    listed.iter().flat_map(std::env::split_paths).chain(usual).collect()
}
