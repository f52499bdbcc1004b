//! The manual's page that lists the calls.

use std::collections::BTreeMap;

use crate::declare::Symbol;
use crate::groups::{Group, IMPLEMENTED, REFUSED};
use crate::version::Major;

const HEADING: &str = "# Runtime calls

The calls of [the runtime libraries](cuda-programs.md), `libcudart.so.12` and `libcudart.so.13`. A number marks one that
only that version has. A star marks one that also has a `_ptsz` or `_ptds` symbol, for the per-thread default stream.
Those of the last section return `cudaErrorNotSupported`, and say so once. This page is generated from the code.
";

/// The text of `docs/runtime-calls.md`.
pub fn manual() -> String {
    IMPLEMENTED.iter().chain([&REFUSED]).fold(HEADING.to_owned(), |page, group| page + &section(group))
}

fn section(group: &Group) -> String {
    let mut by_name: BTreeMap<&str, Vec<&Symbol>> = BTreeMap::new();
    for symbol in group.symbols() {
        by_name.entry(symbol.name).or_default().push(symbol);
    }
    let entries: Vec<_> = by_name.iter().map(|(name, versions)| entry(name, versions)).collect();
    let lines: Vec<_> = entries.chunks(3).map(|line| line.join(", ")).collect();
    format!("\n## {}\n\n{}\n", group.title, lines.join(",\n"))
}

fn entry(name: &str, versions: &[&Symbol]) -> String {
    let star = if versions.iter().any(|symbol| symbol.twin.is_some()) { "\\*" } else { "" };
    let only = match versions {
        [Symbol { major: Major::Twelve, .. }] => " (12)",
        [Symbol { major: Major::Thirteen, .. }] => " (13)",
        _ => "",
    };
    format!("`{name}`{star}{only}")
}
