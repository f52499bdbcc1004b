//! The report for a terminal.

use std::collections::BTreeSet;

use super::{Buffer, Case, Row};
use crate::findings::{Finding, by_cause};

/// Of the further lines that share a cause, so many are named.
const NAMED_LINES: usize = 12;

pub fn render(case: &Case) -> String {
    let accepted = by_cause(&case.accepted).count();
    if case.rows.is_empty() && case.findings.is_empty() {
        return match (&case.error, accepted) {
            (Some(_), _) => format!("{}: not finished", case.name),
            (None, 0) => format!("{}: nothing found", case.name),
            (None, _) => format!("{}: nothing found but {accepted} accepted", case.name),
        };
    }
    let width = case.rows.iter().map(|row| row.device.label().chars().count()).max().unwrap_or(0);
    let mut text = case.name.clone();
    for row in &case.rows {
        text += &format!("\n  {:width$}  {}{}", row.device.label(), row.verdict.words(), details(row));
    }
    for findings in by_cause(&case.findings) {
        text += &format!("\n{}", cause(findings));
    }
    if accepted > 0 {
        text += &format!("\nand {accepted} accepted");
    }
    text
}

pub fn details(row: &Row) -> String {
    row.message
        .iter()
        .cloned()
        .chain(row.buffers.iter().map(buffer))
        .chain(row.misses.iter().cloned())
        .map(|line| format!("\n      {line}"))
        .collect()
}

pub fn buffer(buffer: &Buffer) -> String {
    let Buffer { name, elements, difference: first, .. } = buffer;
    let order = if buffer.is_order_dependent {
        "; it changes with the order of threads or with addresses"
    } else {
        ""
    };
    format!(
        "{name}: {} of {elements} differ; [{}] is {}, not {}; at most {} ulps and {:.3e}{order}",
        first.count, first.index, first.got, first.expected, first.largest_ulps, first.largest_error
    )
}

/// The first finding in full, and the lines of the others.
pub fn cause(findings: &[Finding]) -> String {
    let first = &findings[0];
    let kernel = if first.kernel.is_empty() { String::new() } else { format!(" in `{}`", first.demangled) };
    let mut text = format!("{}{kernel}: {}", first.kind.replace('_', " "), first.message);
    for place in &first.places {
        text += &format!("\n{place}");
    }

    let lines_of = |finding: &Finding| Vec::from_iter(finding.places.iter().map(|place| place.line));
    let shown = lines_of(first);
    let others: BTreeSet<_> =
        findings.iter().flat_map(lines_of).filter(|line| !shown.contains(line)).collect();
    if !others.is_empty() {
        let named: Vec<_> = others.iter().take(NAMED_LINES).map(u32::to_string).collect();
        let rest = if others.len() > NAMED_LINES {
            format!(" and {} more", others.len() - NAMED_LINES)
        } else {
            String::new()
        };
        text += &format!("\n  likewise on lines of the PTX: {}{rest}", named.join(", "));
    }
    let mut flags: BTreeSet<_> = findings.iter().filter_map(Finding::acceptance).collect();
    if flags.len() > NAMED_LINES {
        flags = [format!("{}@{}", first.kind, first.kernel)].into();
    }
    if !flags.is_empty() {
        text += &format!("\n  if that is meant: --accept {}", Vec::from_iter(flags).join(" --accept "));
    }
    text
}
