//! The calls that are implemented, as a list and as the manual's page.

use crate::groups::{Group, IMPLEMENTED};
use crate::lookup;

const HEADING: &str = "# Driver calls

The calls that [the driver library](driver.md) implements. A star marks one that also has a `_ptsz` or `_ptds`
symbol, for the per-thread default stream. This page is generated from the code.
";

const FINDING: Group = Group { title: "Finding calls", files: &[lookup::CALLS] };

/// The names of the symbols that are not refused.
pub fn implemented() -> impl Iterator<Item = &'static str> {
    let symbols = groups().flat_map(|group| group.files).copied().flatten();
    symbols.flat_map(|symbol| std::iter::once(symbol.name).chain(symbol.per_thread.map(|twin| twin.name)))
}

/// The text of `docs/driver-calls.md`.
pub fn page() -> String {
    groups().fold(HEADING.to_owned(), |page, group| page + &section(group))
}

fn groups() -> impl Iterator<Item = &'static Group> {
    IMPLEMENTED.iter().chain([&FINDING])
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
