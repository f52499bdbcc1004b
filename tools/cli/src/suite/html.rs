//! The report as one web page, which loads nothing and runs nothing.

use std::collections::BTreeMap;

use super::{Buffer, Case, ON_PROFILES, Purpose, Row, Verdict, escape, has_profiles, text};
use crate::findings::by_cause;
use crate::report::Status;

/// The lines that are shown on each side of one that has a finding.
const CONTEXT: usize = 6;

pub fn render(purpose: Purpose, cases: &[Case]) -> String {
    let title = purpose.title();
    let note = if has_profiles(cases) { format!("<p>{}</p>", escape(ON_PROFILES)) } else { String::new() };
    let sections: String = cases.iter().enumerate().map(|(index, case)| section(index, case)).collect();
    format!(
        "<!doctype html>\n<html lang=\"en\"><meta charset=\"utf-8\"><meta name=\"viewport\" content=\"width=device-width\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
         <title>{title}</title>\n<style>\n{}</style>\n<h1>{title}</h1>\n{}{note}\n{sections}</html>\n",
        include_str!("page.css"),
        matrix(purpose, cases)
    )
}

fn cell(status: Status, words: &str) -> String {
    let class = match status {
        Status::Success => "success",
        Status::Differs => "differs",
        _ => "fault",
    };
    format!("<td class=\"{class}\">{words}</td>")
}

/// A row for each launch file. A comparison has a column for each device, and a check one for its findings.
fn matrix(purpose: Purpose, cases: &[Case]) -> String {
    let mut labels = Vec::new();
    for label in cases.iter().flat_map(|case| &case.rows).map(|row| row.device.label()) {
        labels.extend((!labels.contains(&label)).then_some(label));
    }
    let line = |(index, case): (usize, &Case)| {
        let verdict =
            |label: &String| case.rows.iter().find(|row| row.device.label() == *label).map(|row| row.verdict);
        let cells: String = labels
            .iter()
            .map(|label| {
                verdict(label)
                    .map_or("<td></td>".to_owned(), |verdict| cell(verdict.status(), verdict.words()))
            })
            .collect();
        let findings = match (&case.error, by_cause(&case.findings).count()) {
            (Some(_), _) => cell(Status::DeviceFault, "not finished"),
            _ if purpose == Purpose::Compare => String::new(),
            (None, 0) if case.accepted.is_empty() => cell(Status::Success, "none"),
            (None, 0) => cell(Status::Success, "only accepted ones"),
            (None, count) => cell(Status::Differs, &count.to_string()),
        };
        format!("<tr><th><a href=\"#case{index}\">{}</a></th>{cells}{findings}</tr>\n", escape(&case.name))
    };
    let (heads, lines): (String, String) = (
        labels.iter().map(|label| format!("<th>{}</th>", escape(label))).collect(),
        cases.iter().enumerate().map(line).collect(),
    );
    let last = if purpose == Purpose::Check { "<th>findings</th>" } else { "" };
    format!(
        "<div class=\"scroll\"><table>\n<tr><th>launch file</th>{heads}{last}</tr>\n{lines}</table></div>\n"
    )
}

fn section(index: usize, case: &Case) -> String {
    let is_notable = |row: &&Row| !matches!(row.verdict, Verdict::Baseline | Verdict::Agrees);
    let row = |row: &Row| {
        let message: String = row
            .message
            .iter()
            .chain(&row.misses)
            .map(|line| format!("<pre>{}</pre>", escape(line)))
            .collect();
        format!(
            "<h3>{}: {}</h3>{message}\n{}",
            escape(&row.device.label()),
            row.verdict.words(),
            row.buffers.iter().map(buffer).collect::<String>()
        )
    };
    let findings = by_cause(&case.findings)
        .map(text::cause)
        .chain(by_cause(&case.accepted).map(|cause| format!("accepted: {}", text::cause(cause))))
        .chain(case.error.clone())
        .map(|text| format!("<p></p><pre>{}</pre>\n", escape(&text)));
    let listings = case.texts.iter().map(|(name, text)| listing(case, name, text));
    let body: String = case.rows.iter().filter(is_notable).map(row).chain(findings).chain(listings).collect();
    format!(
        "<h2 id=\"case{index}\">{}</h2>\n{}",
        escape(&case.name),
        if body.is_empty() { "<p>Nothing to report.</p>\n" } else { &body }
    )
}

fn buffer(buffer: &Buffer) -> String {
    format!(
        "<p>{}</p>\n{}{}",
        escape(&text::buffer(buffer)),
        histogram(&buffer.histogram),
        heat_map(&buffer.heat)
    )
}

fn histogram(counts: &[usize]) -> String {
    let (most, used) = (
        counts.iter().copied().max().unwrap_or(1),
        counts.iter().enumerate().filter(|(_, count)| **count > 0),
    );
    let bar = |(place, (power, &count)): (usize, (usize, &usize))| {
        let (x, height) = (44 * place + 22, (120 * count).div_ceil(most));
        let label = if power < 10 { (1 << power).to_string() } else { format!("2^{power}") };
        format!(
            "<rect x=\"{}\" y=\"{}\" width=\"32\" height=\"{height}\"/><text x=\"{x}\" y=\"{}\">{count}</text><text x=\"{x}\" y=\"155\">{label}</text>",
            x - 16,
            140 - height,
            136 - height
        )
    };
    let bars: Vec<_> = used.enumerate().map(bar).collect();
    format!(
        "<figure class=\"scroll\"><svg width=\"{}\" height=\"160\">{}</svg><figcaption>elements by error, up to so many ulps</figcaption></figure>\n",
        44 * bars.len(),
        bars.concat()
    )
}

fn heat_map(tiles: &[Vec<f64>]) -> String {
    let Some(width) = tiles.first().map(Vec::len) else { return String::new() };
    let shares = tiles
        .iter()
        .enumerate()
        .flat_map(|(y, row)| row.iter().enumerate().map(move |(x, &share)| (x, y, share)));
    let tile = |(x, y, share): (usize, usize, f64)| {
        format!("<rect x=\"{x}\" y=\"{y}\" width=\"1\" height=\"1\" opacity=\"{:.2}\"/>", 0.25 + 0.75 * share)
    };
    let tiles_drawn: String = shares.filter(|tile| tile.2 > 0.0).map(tile).collect();
    format!(
        "<figure><svg class=\"heat\" viewBox=\"0 0 {width} {}\">{tiles_drawn}</svg><figcaption>where it differs</figcaption></figure>\n",
        tiles.len()
    )
}

/// The lines of a file that are near a finding.
fn listing(case: &Case, name: &str, text: &str) -> String {
    let mut notes: BTreeMap<usize, Vec<String>> = BTreeMap::new();
    for (finding, place) in case
        .findings
        .iter()
        .flat_map(|finding| finding.places.iter().map(move |place| (finding, place)))
        .filter(|(_, place)| place.file == name)
    {
        notes.entry(place.line as usize).or_default().push(format!(
            "{}: thread {:?} {}",
            finding.kind.replace('_', " "),
            place.thread,
            place.role
        ));
    }
    let is_near =
        |number: usize| notes.range(number.saturating_sub(CONTEXT)..=number + CONTEXT).next().is_some();
    let line = |(number, line): (usize, &str)| match (is_near(number), notes.get(&number)) {
        (true, note) => {
            let (class, note) = (
                if note.is_some() { " class=\"marked\"" } else { "" },
                note.map(|note| note.join("\n")).unwrap_or_default(),
            );
            format!("<tr{class}><td>{number}</td><td>{}</td><td>{}</td></tr>\n", escape(line), escape(&note))
        }
        _ if number > 1 && is_near(number - 1) => "<tr><td>…</td><td></td><td></td></tr>\n".to_owned(),
        _ => String::new(),
    };
    let lines: String = (1..).zip(text.lines()).map(line).collect();
    if notes.is_empty() {
        lines
    } else {
        format!(
            "<details open><summary>{}</summary><table class=\"listing\">\n{lines}</table></details>\n",
            escape(name)
        )
    }
}
