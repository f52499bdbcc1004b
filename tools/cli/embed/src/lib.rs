//! Embeds the shared library of a dependency, wherever Cargo has put it.
//!
//! Stable Cargo has no dependency on an artifact, and tells a build script nothing of one. It does tell the compiler where
//! each dependency's `rlib` is, and a crate that is both an `rlib` and a `cdylib` is written to one folder in one run.

use std::path::PathBuf;

use proc_macro::{Literal, TokenStream, TokenTree};

/// Takes the name of a dependency, and gives a line for `global_asm!` that includes its shared library.
///
/// Unlike `include_bytes!`, that needs the file only when code is generated, and not under `cargo check`.
#[proc_macro]
pub fn include_cdylib(name: TokenStream) -> TokenStream {
    let name = name.to_string();
    let line = match rlib(&name) {
        Some(rlib) => {
            let library = rlib.with_extension("so");
            // The time makes an incremental build see that the library has changed.
            let modified = library.metadata().and_then(|file| file.modified()).ok();
            format!(".incbin \"{}\" /* {modified:?} */", escape(library.as_os_str().as_encoded_bytes()))
        }
        None => format!(".error \"the compiler was not told where {name} is\""),
    };
    TokenTree::from(Literal::string(&line.replace('{', "{{").replace('}', "}}"))).into()
}

/// From the compiler's argument `NAME=PATH`, which follows `--extern`. A macro runs in the compiler's process.
fn rlib(name: &str) -> Option<PathBuf> {
    let prefix = format!("{name}=");
    std::env::args().find_map(|argument| argument.strip_prefix(&prefix).map(PathBuf::from))
}

/// For a string of the assembler's, which takes any byte in octal.
fn escape(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("\\{byte:03o}")).collect()
}
