//! The calls as data, for `ptxvk inspect` and for the manual.

use crate::calls::{Group, IMPLEMENTED, REFUSED};
use crate::declare::Call;

/// A function of the library's.
pub struct Export {
    /// Its name for the linker.
    pub symbol: String,
    /// Otherwise it only says that it is not supported.
    pub is_implemented: bool,
}

/// What the library exports, in either major version.
pub fn calls() -> impl Iterator<Item = Export> {
    let implemented = IMPLEMENTED.iter().flat_map(|group| group.files.concat());
    let implemented = implemented.flat_map(|call| exports(call, true));
    implemented.chain(REFUSED.iter().flat_map(|&call| exports(call, false)))
}

fn exports(call: Call, is_implemented: bool) -> impl Iterator<Item = Export> {
    let symbols = [call.name.to_owned()].into_iter().chain(call.has_64.then(|| format!("{}_64", call.name)));
    symbols.map(move |symbol| Export { symbol, is_implemented })
}

/// The list of calls that ends `docs/cublas.md`.
pub fn manual() -> String {
    IMPLEMENTED.iter().map(section).collect()
}

fn section(group: &Group) -> String {
    let mut calls = group.files.concat();
    calls.sort_by_key(|call| call.name);
    let name = |call: &Call| format!("`{}`{}", call.name, if call.has_64 { "\\*" } else { "" });
    let names = Vec::from_iter(calls.iter().map(name));
    let lines = Vec::from_iter(names.chunks(4).map(|line| line.join(", ")));
    format!("\n### {}\n\n{}\n", group.title, lines.join(",\n"))
}
