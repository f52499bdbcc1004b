//! The report for a terminal.

use super::{Buffer, Case, Finding, Row};

pub fn render(case: &Case) -> String {
    if case.rows.is_empty() && case.findings.is_empty() {
        return format!(
            "{}: {}",
            case.name,
            if case.error.is_some() { "not finished" } else { "nothing found" }
        );
    }
    let width = case.rows.iter().map(|row| row.device.label().chars().count()).max().unwrap_or(0);
    let rows = case
        .rows
        .iter()
        .map(|row| format!("\n  {:width$}  {}{}", row.device.label(), row.verdict.words(), details(row)));
    rows.chain(case.findings.iter().map(|found| format!("\n{}", finding(found))))
        .fold(case.name.clone(), |text, part| text + &part)
}

pub fn details(row: &Row) -> String {
    row.message
        .iter()
        .cloned()
        .chain(row.buffers.iter().map(buffer))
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

pub fn finding(finding: &Finding) -> String {
    let kernel = if finding.kernel.is_empty() { String::new() } else { format!(" in `{}`", finding.kernel) };
    let heading = format!("{}{kernel}: {}", finding.kind.replace('_', " "), finding.message);
    finding.places.iter().fold(heading, |text, place| format!("{text}\n{place}"))
}
