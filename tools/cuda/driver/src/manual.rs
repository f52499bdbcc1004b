//! The manual's page that lists the calls.

use crate::groups::{Group, IMPLEMENTED};
use crate::lookup;

const HEADING: &str = "# Driver calls

The calls that [the driver library](cuda-programs.md) implements. A star marks one that also has a `_ptsz` or `_ptds`
symbol, for the per-thread default stream. This page is generated from the code.
";

/// The text of `docs/driver-calls.md`.
pub fn page() -> String {
    let finding = Group { title: "Finding calls", files: &[lookup::CALLS] };
    IMPLEMENTED.iter().chain([&finding]).fold(HEADING.to_owned(), |page, group| page + &section(group))
}

fn section(group: &Group) -> String {
    let mut symbols = group.files.concat();
    symbols.sort_by_key(|symbol| symbol.name);
    let names: Vec<_> = symbols
        .iter()
        .map(|symbol| format!("`{}`{}", symbol.name, if symbol.per_thread.is_some() { "\\*" } else { "" }))
        .collect();
    let lines: Vec<_> = names.chunks(3).map(|line| line.join(", ")).collect();
    format!("\n## {}\n\n{}\n", group.title, lines.join(",\n"))
}
