//! Findings as they are reported: grouped by their likely cause, and accepted where the user knows of them.

use std::collections::HashMap;
use std::path::Path;

use ptxvk_launch_file::names;
use ptxvk_reference::check::Kind;
use serde::{Deserialize, Serialize};

use crate::listing::Spot;

#[derive(Serialize, Deserialize)]
pub struct Finding {
    pub kind: String,
    pub kernel: String,
    pub demangled: String,
    pub message: String,
    pub places: Vec<Spot>,
    /// The same for the findings of a launch file that one repair is likely to end.
    pub cause: usize,
}

#[derive(PartialEq, Eq, Hash)]
struct GroupingKey {
    kind: String,
    kernel: String,
    /// The message without its numbers.
    wording: String,
    regions: Vec<String>,
}

impl Finding {
    pub fn new(kind: &str, kernel: &str, message: String, places: Vec<Spot>) -> Finding {
        let demangled = names::demangle(kernel).into_owned();
        Finding { kind: kind.to_owned(), kernel: kernel.to_owned(), demangled, message, places, cause: 0 }
    }

    /// What `--accept` takes for it, if it can be accepted. A line of the source outlasts a new build.
    pub fn acceptance(&self) -> Option<String> {
        Acceptance::parse(&self.kind).ok()?;
        let place = self.places.first()?;
        let source = place.source.as_ref().and_then(|source| Path::new(source).file_name());
        let place = source.map_or(place.line.to_string(), |source| source.display().to_string());
        Some(format!("{}@{place}", self.kind))
    }

    /// A compiler makes many instructions of one line of source. Without `.loc`, those between the same barriers count as
    /// one, unless the message tells them apart by more than its numbers.
    fn grouping_key(&self) -> GroupingKey {
        let region = |place: &Spot| place.source.clone().unwrap_or(format!("{} {}", place.file, place.phase));
        let mut regions: Vec<_> = self.places.iter().map(region).collect();
        regions.sort();
        let is_number =
            |word: &&str| word.trim_start_matches('-').starts_with(|first: char| first.is_ascii_digit());
        let wording = self.message.split(' ').filter(|word| !is_number(word)).collect();
        GroupingKey { kind: self.kind.clone(), kernel: self.kernel.clone(), wording, regions }
    }
}

/// Numbers the causes in the order in which they were found, and brings the findings of each together.
pub fn number_causes(findings: &mut [Finding]) {
    let mut causes = HashMap::new();
    for finding in findings.iter_mut() {
        let next = causes.len();
        finding.cause = *causes.entry(finding.grouping_key()).or_insert(next);
    }
    findings.sort_by_key(|finding| finding.cause);
}

/// The findings of each cause, once they are numbered.
pub fn by_cause(findings: &[Finding]) -> impl Iterator<Item = &[Finding]> {
    findings.chunk_by(|one, next| one.cause == next.cause)
}

/// `KIND`, `KIND@KERNEL`, `KIND@LINE` or `KIND@FILE:LINE`.
pub struct Acceptance<'a> {
    kind: &'a str,
    place: Option<&'a str>,
}

impl<'a> Acceptance<'a> {
    pub fn parse(text: &'a str) -> Result<Acceptance<'a>, String> {
        let (kind, place) = text.split_once('@').map_or((text, None), |(kind, place)| (kind, Some(place)));
        serde_json::from_value::<Kind>(kind.into())
            .map_err(|why| format!("cannot accept `{text}`: {why}"))?;
        Ok(Acceptance { kind, place })
    }

    pub fn covers(&self, finding: &Finding) -> bool {
        let is_at = |wanted: &str| {
            let is_there = |spot: &Spot| {
                let own = format!("{}:{}", spot.file, spot.line);
                let mut spellings = spot.source.iter().chain([&own]);
                wanted.parse() == Ok(spot.line)
                    || spellings.any(|spelling| Path::new(spelling).ends_with(wanted))
            };
            !wanted.is_empty()
                && (names::is_called(&finding.kernel, wanted) || finding.places.iter().any(is_there))
        };
        finding.kind == self.kind && self.place.is_none_or(is_at)
    }
}
