//! What `compare` and `check` have in common: they take launch files, and report on each in several forms.

mod html;
mod junit;
mod tally;
mod text;

use std::path::Path;

use ptxvk_launch_file::{Difference, Job};
use serde::Serialize;
use serde_json::json;

pub use self::tally::Tally;
use crate::args::{Common, Stored, Suite};
use crate::files::Outputs;
use crate::findings::Finding;
use crate::jobs;
use crate::report::{Report, Result, Status};

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Check,
    Compare,
}

impl Purpose {
    fn title(self) -> &'static str {
        match self {
            Purpose::Check => "ptxvk check",
            Purpose::Compare => "ptxvk compare",
        }
    }
}

/// What is known of one launch file.
#[derive(Default, Serialize)]
pub struct Case {
    pub name: String,
    /// Why it could not be run.
    pub error: Option<String>,
    pub rows: Vec<Row>,
    pub findings: Vec<Finding>,
    /// The findings that the user knows of.
    pub accepted: Vec<Finding>,
    /// The names and texts of its module's files.
    #[serde(skip)]
    pub texts: Vec<(String, String)>,
}

/// One device's run, set against the first.
#[derive(Serialize)]
pub struct Row {
    #[serde(flatten)]
    pub device: Device,
    pub verdict: Verdict,
    /// Why it failed, or how its printing differs.
    pub message: Option<String>,
    pub buffers: Vec<Buffer>,
    /// How it misses what the launch file expects.
    pub misses: Vec<String>,
}

#[derive(Clone, Default, Serialize, serde::Deserialize)]
pub struct Device {
    #[serde(rename = "device")]
    pub name: String,
    pub driver: String,
    pub math: Option<String>,
    pub profile: Option<String>,
    /// The recording that it is from.
    pub recording: Option<String>,
    /// Whether it runs a stored module.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stored: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Baseline,
    Agrees,
    Differs,
    /// It differs only where the interpreter does from itself in another order of threads.
    OrderDependent,
    /// It differs from no other run, but from what the launch file expects.
    Unexpected,
    /// The device or the profile lacks what the kernel needs.
    Unsupported,
    Failed,
}

/// A buffer that differs.
#[derive(Serialize)]
pub struct Buffer {
    pub name: String,
    pub elements: u64,
    #[serde(flatten)]
    pub difference: Difference,
    pub is_order_dependent: bool,
    /// How many elements are off by up to 1, 2, 4 and so on ulps.
    pub histogram: Vec<usize>,
    /// For two dimensions: rows of tiles, each with the share of its elements that differ.
    #[serde(skip)]
    pub heat: Vec<Vec<f64>>,
}

pub const ON_PROFILES: &str =
    "A profile only leaves features of this device unused. It is not that vendor's hardware.";

impl Device {
    pub fn label(&self) -> String {
        let notes = [("--math ", &self.math), ("as ", &self.profile), ("from ", &self.recording)];
        let name = if self.stored { format!("{}, stored", self.name) } else { self.name.clone() };
        notes
            .into_iter()
            .filter_map(|(prefix, note)| Some(format!(", {prefix}{}", note.as_ref()?)))
            .fold(name, |label, note| label + &note)
    }
}

impl Verdict {
    fn words(self) -> &'static str {
        match self {
            Verdict::Baseline => "baseline",
            Verdict::Agrees => "agrees",
            Verdict::Differs => "differs",
            Verdict::OrderDependent => "depends on the order of threads",
            Verdict::Unexpected => "not as expected",
            Verdict::Unsupported => "cannot run it",
            Verdict::Failed => "failed",
        }
    }

    fn status(self) -> Status {
        match self {
            Verdict::Baseline | Verdict::Agrees | Verdict::Unsupported => Status::Success,
            Verdict::Differs | Verdict::OrderDependent | Verdict::Unexpected => Status::Differs,
            Verdict::Failed => Status::DeviceFault,
        }
    }
}

/// One launch file of a suite.
pub struct Task<'a> {
    pub path: &'a Path,
    pub job: Job,
    pub report: &'a mut Report,
    /// Its place among so many.
    index: usize,
    total: usize,
}

impl Task<'_> {
    pub fn progress(&self, doing: &str) {
        self.report.progress(self.index, self.total, &format!("{}: {doing}", self.path.display()));
    }
}

/// Lets `examine` fill in each case. One that cannot be run costs only itself.
pub fn run(
    args: &Suite,
    purpose: Purpose,
    stored: &Stored,
    common: &Common,
    report: &mut Report,
    mut examine: impl FnMut(&mut Task, &mut Case) -> Result<()>,
) -> Result<()> {
    let paths = jobs::launch_files(&args.inputs)?;
    let mut cases = Vec::new();
    let mut tally = Tally::default();
    for (index, path) in paths.iter().enumerate() {
        let case = cases.push_mut(Case { name: path.display().to_string(), ..Case::default() });
        let outcome = jobs::load(path, stored, common, report).and_then(|job| {
            let texts =
                job.code.ptx().filter(|_| args.html.is_some()).into_iter().flat_map(|module| module.texts());
            case.texts = texts.map(|(name, text)| (name.to_owned(), text.to_owned())).collect();
            examine(&mut Task { path, job, report, index, total: paths.len() }, case)
        });
        report.clear_progress();
        case.error = outcome.as_ref().err().map(|failure| failure.text());
        report.say(text::render(case));

        let of_rows = case.rows.iter().map(|row| row.verdict.status());
        let of_findings = (!case.findings.is_empty()).then_some(Status::Differs);
        let of_error = outcome.as_ref().err().map(|failure| failure.status());
        let status = of_rows.chain(of_findings).chain(of_error).max().unwrap_or(Status::Success);
        outcome.unwrap_or_else(|failure| report.fail(failure));
        report.raise(status);
        tally.count(status);
    }
    if paths.len() > 1 {
        report.say(tally);
    }
    if has_profiles(&cases) {
        report.say(ON_PROFILES);
        report.set("note", json!(ON_PROFILES));
    }
    report.set("cases", json!(cases));

    let mut outputs = Outputs::new(common);
    args.junit.iter().for_each(|path| outputs.add(path, junit::render(purpose.title(), &cases)));
    args.html.iter().for_each(|path| outputs.add(path, html::render(purpose, &cases)));
    Ok(outputs.commit()?)
}

fn has_profiles(cases: &[Case]) -> bool {
    cases.iter().flat_map(|case| &case.rows).any(|row| row.device.profile.is_some())
}

/// Text that stays text in XML and HTML, neither of which can hold control characters or those two.
fn escape(text: &str) -> String {
    let entity = |letter: char| match letter {
        '<' | '>' | '&' | '"' | '\'' => format!("&#{};", u32::from(letter)),
        '\n' | '\t' => letter.into(),
        '\u{fffe}' | '\u{ffff}' => char::REPLACEMENT_CHARACTER.into(),
        _ if letter.is_control() => char::REPLACEMENT_CHARACTER.into(),
        _ => letter.into(),
    };
    text.chars().map(entity).collect()
}
