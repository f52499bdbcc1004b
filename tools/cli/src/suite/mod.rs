//! What `compare` and `check` have in common: they take launch files, and report on each in several forms.

mod html;
mod junit;
mod text;

use std::path::PathBuf;

use ptxvk_launch_file::{Difference, Job, input};
use serde::Serialize;
use serde_json::json;

use crate::args::{Common, Suite};
use crate::files::Outputs;
use crate::listing::Spot;
use crate::report::{Failure, Report, Result, Status};

/// What is known of one launch file.
#[derive(Default, Serialize)]
pub struct Case {
    pub name: String,
    /// Why it could not be run.
    pub error: Option<String>,
    pub rows: Vec<Row>,
    pub findings: Vec<Finding>,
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
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Baseline,
    Agrees,
    Differs,
    /// It differs only where the interpreter does from itself in another order of threads.
    OrderDependent,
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

#[derive(Serialize, serde::Deserialize)]
pub struct Finding {
    pub kind: String,
    pub kernel: String,
    pub message: String,
    pub places: Vec<Spot>,
}

pub const ON_PROFILES: &str =
    "A profile only leaves features of this device unused. It is not that vendor's hardware.";

impl Device {
    pub fn label(&self) -> String {
        let notes = [("--math ", &self.math), ("as ", &self.profile), ("from ", &self.recording)];
        notes
            .into_iter()
            .filter_map(|(prefix, note)| Some(format!(", {prefix}{}", note.as_ref()?)))
            .fold(self.name.clone(), |label, note| label + &note)
    }
}

impl Verdict {
    fn words(self) -> &'static str {
        match self {
            Verdict::Baseline => "baseline",
            Verdict::Agrees => "agrees",
            Verdict::Differs => "differs",
            Verdict::OrderDependent => "depends on the order of threads",
            Verdict::Unsupported => "cannot run it",
            Verdict::Failed => "failed",
        }
    }

    fn status(self) -> Status {
        match self {
            Verdict::Baseline | Verdict::Agrees | Verdict::Unsupported => Status::Success,
            Verdict::Differs | Verdict::OrderDependent => Status::Differs,
            Verdict::Failed => Status::DeviceFault,
        }
    }
}

fn launch_files(inputs: &[PathBuf]) -> Result<Vec<PathBuf>, String> {
    let mut found = Vec::new();
    for input in inputs {
        let before = found.len();
        for entry in walkdir::WalkDir::new(input).sort_by_file_name() {
            let path = entry
                .map_err(|error| {
                    input::cannot_read(input, error.io_error().map_or(error.to_string(), ToString::to_string))
                })?
                .into_path();
            found.extend(
                (!path.is_dir() && (path == *input || input::has_extension(&path, "toml"))).then_some(path),
            );
        }
        if found.len() == before {
            return Err(format!("{} holds no launch file", input.display()));
        }
    }
    Ok(found)
}

/// One launch file of a suite.
pub struct Task<'a> {
    pub path: &'a std::path::Path,
    pub job: Job,
    pub report: &'a mut Report,
    heading: String,
}

impl Task<'_> {
    pub fn progress(&self, doing: &str) {
        self.report.progress(&format!("{} {doing}", self.heading));
    }
}

/// Lets `examine` fill in each case. One that cannot be run costs only itself.
pub fn run(
    args: &Suite,
    title: &str,
    common: &Common,
    report: &mut Report,
    mut examine: impl FnMut(&Task, &mut Case) -> Result<()>,
) -> Result<()> {
    let (paths, mut cases) = (launch_files(&args.inputs)?, Vec::new());
    for (index, path) in paths.iter().enumerate() {
        let case = cases.push_mut(Case { name: path.display().to_string(), ..Case::default() });
        let outcome = Job::from_file(path, &common.link, |module| _ = report.diagnose_module(module))
            .map_err(Failure::from)
            .and_then(|job| {
                case.texts = job
                    .module
                    .texts()
                    .filter(|_| args.html.is_some())
                    .map(|(name, text)| (name.to_owned(), text.to_owned()))
                    .collect();
                examine(
                    &Task {
                        path,
                        job,
                        report,
                        heading: format!("[{}/{}] {}:", index + 1, paths.len(), case.name),
                    },
                    case,
                )
            });
        report.progress("");
        case.error = outcome.as_ref().err().map(|failure| failure.text());
        report.say(text::render(case));
        outcome.unwrap_or_else(|failure| report.fail(failure));
        case.rows.iter().for_each(|row| report.raise(row.verdict.status()));
        report.raise(if case.findings.is_empty() { Status::Success } else { Status::Differs });
    }
    if has_profiles(&cases) {
        report.say(ON_PROFILES);
        report.set("note", json!(ON_PROFILES));
    }
    report.set("cases", json!(cases));
    let mut outputs = Outputs::default();
    args.junit.iter().try_for_each(|path| outputs.add(path, junit::render(title, &cases).as_bytes()))?;
    args.html.iter().try_for_each(|path| outputs.add(path, html::render(title, &cases).as_bytes()))?;
    Ok(outputs.commit()?)
}

fn has_profiles(cases: &[Case]) -> bool {
    cases.iter().flat_map(|case| &case.rows).any(|row| row.device.profile.is_some())
}

/// Text that stays text in XML and HTML, neither of which can hold control characters.
fn escape(text: &str) -> String {
    let entity = |letter: char| match letter {
        '<' | '>' | '&' | '"' | '\'' => format!("&#{};", u32::from(letter)),
        _ if letter.is_control() && !matches!(letter, '\n' | '\t') => char::REPLACEMENT_CHARACTER.into(),
        _ => letter.into(),
    };
    text.chars().map(entity).collect()
}
