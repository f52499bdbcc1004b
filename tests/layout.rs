//! The arrows of `docs/architecture.md`: between crates, and between the files of one.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use walkdir::WalkDir;

use crate::support::tests_folder;

/// A module of a crate, by the names that lead to it from the root.
type ModulePath = Vec<String>;
type Imports = BTreeMap<ModulePath, BTreeSet<ModulePath>>;

/// The crates of ours that the one in a folder is built from, directly.
fn dependencies(folder: &str) -> Vec<String> {
    let manifest = fs::read_to_string(tests_folder().join("..").join(folder).join("Cargo.toml")).unwrap();
    let manifest: toml::Table = manifest.parse().unwrap();
    let names = manifest["dependencies"].as_table().unwrap().keys();
    names.filter(|name| name.starts_with("ptxvk")).cloned().collect()
}

#[test]
fn the_oracles_are_built_without_what_they_judge() {
    assert_eq!(dependencies("tools/reference"), ["ptxvk-abi", "ptxvk-ptx", "ptxvk-shaders"]);
    assert_eq!(dependencies("translator/ptx"), ["ptxvk-abi", "ptxvk-math"]);
    assert!(dependencies("translator/abi").is_empty());
    assert!(dependencies("tools/internal/simulator").is_empty());
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    for folder in
        ["tools/reference", "tools/launch-file", "tools/device", "tools/cuda/core", "tools/cuda/driver"]
    {
        let imports = imports(&tests_folder().join("..").join(folder).join("src"));
        assert!(imports.values().any(|imported| !imported.is_empty()), "no import was found in {folder}");
        assert_eq!(in_circles(imports), Vec::<String>::new(), "in {folder}");
    }
}

#[test]
fn a_circle_is_found_through_groups_and_parents() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("a")).unwrap();
    for (file, text) in [
        ("lib.rs", "mod a; mod c; mod d; pub use a::Thing;"),
        ("a/mod.rs", "mod b; pub use b::Thing;"),
        ("a/b.rs", "use crate::{d::{self, Other}, c::Third};"),
        ("c.rs", "fn f() { super::a::g() }"),
        ("d.rs", "// crate::c\n#[cfg(test)]\nmod tests { use super::*; }"),
    ] {
        fs::write(folder.path().join(file), text).unwrap();
    }
    assert_eq!(in_circles(imports(folder.path())), ["a", "a::b", "c"]);
}

/// For each file, the others that it names. Comments and unit tests do not count.
fn imports(source: &Path) -> Imports {
    let mut texts = BTreeMap::new();
    for file in WalkDir::new(source).into_iter().map(|entry| entry.unwrap().into_path()) {
        if file.extension().is_some_and(|extension| extension == "rs") {
            let name = file.strip_prefix(source).unwrap().with_extension("");
            let mut module: ModulePath = name.iter().map(|part| part.display().to_string()).collect();
            module.pop_if(|last| last == "mod" || last == "lib");
            texts.insert(module, fs::read_to_string(file).unwrap());
        }
    }
    let imported = |module: &ModulePath, text: &str| {
        let product = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        let code: Vec<_> = product.lines().map(|line| line.split("//").next().unwrap()).collect();
        let files = paths(&code.join("\n")).into_iter().map(|path| {
            let mut target = absolute(module, &path);
            while !texts.contains_key(&target) {
                target.pop();
            }
            target
        });
        files.filter(|file| file != module).collect()
    };
    texts.iter().map(|(module, text)| (module.clone(), imported(module, text))).collect()
}

/// Every `a::b::c` of some code, with `a::{b, c}` written out.
fn paths(code: &str) -> Vec<String> {
    let is_of_path = |character: char| character.is_alphanumeric() || "_:".contains(character);
    let mut found = Vec::new();
    // What stands before each open brace, which is nothing unless the brace groups imports.
    let mut prefixes = vec![String::new()];
    for piece in code.split_inclusive(|character| !is_of_path(character)) {
        let word = piece.trim_end_matches(|character| !is_of_path(character));
        let path = format!("{}{word}", prefixes.last().map_or("", String::as_str));
        if piece.ends_with('{') {
            prefixes.push(if word.ends_with("::") { path } else { String::new() });
            continue;
        }
        if !word.is_empty() && path.contains("::") {
            found.push(path);
        }
        if piece.ends_with('}') {
            prefixes.pop();
        }
    }
    found
}

/// A path as seen from the crate's root. One into another crate leads to no file but the module's own.
fn absolute(module: &ModulePath, path: &str) -> ModulePath {
    let mut target = module.clone();
    for name in path.split("::") {
        match name {
            "crate" => target.clear(),
            "super" => drop(target.pop()),
            "self" => {}
            name => target.push(name.to_owned()),
        }
    }
    target
}

/// The modules that are left once those that import none, or that none imports, are taken away over and over.
fn in_circles(mut imports: Imports) -> Vec<String> {
    loop {
        let before = imports.clone();
        imports.retain(|module, imported| {
            imported.iter().any(|other| before.contains_key(other))
                && before.values().any(|others| others.contains(module))
        });
        if imports.len() == before.len() {
            return imports.keys().map(|module| module.join("::")).collect();
        }
    }
}
