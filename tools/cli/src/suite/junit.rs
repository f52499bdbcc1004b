//! The report as JUnit XML: a suite for each launch file, with a test for each device and each cause of findings.

use super::{Case, Verdict, escape, text};
use crate::findings::by_cause;

pub fn render(title: &str, cases: &[Case]) -> String {
    let suites: String = cases.iter().map(suite).collect();
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"{title}\">\n{suites}</testsuites>\n"
    )
}

fn suite(case: &Case) -> String {
    // Each with the element that tells of its outcome, and what that says.
    let mut tests: Vec<(String, Option<&str>, String)> = Vec::new();
    for row in &case.rows {
        let outcome = match row.verdict {
            Verdict::Baseline | Verdict::Agrees => None,
            Verdict::Differs | Verdict::OrderDependent | Verdict::Unexpected => Some("failure"),
            Verdict::Unsupported => Some("skipped"),
            Verdict::Failed => Some("error"),
        };
        tests.push((row.device.label(), outcome, row.verdict.words().to_owned() + &text::details(row)));
    }
    for (findings, outcome) in [(&case.findings, "failure"), (&case.accepted, "skipped")] {
        for cause in by_cause(findings) {
            let line =
                cause[0].places.first().map(|place| format!(" on line {}", place.line)).unwrap_or_default();
            tests.push((format!("{}{line}", cause[0].kind), Some(outcome), text::cause(cause)));
        }
    }
    if tests.is_empty() || case.error.is_some() {
        tests.push((
            "launch".to_owned(),
            case.error.as_ref().map(|_| "error"),
            case.error.clone().unwrap_or_default(),
        ));
    }
    let (suite, count) =
        (escape(&case.name), |wanted| tests.iter().filter(|test| test.1 == Some(wanted)).count());
    let test = |(name, outcome, text): &(String, Option<&str>, String)| {
        let (message, text) = (escape(text.lines().next().unwrap_or_default()), escape(text));
        let outcome =
            outcome.map(|tag| format!("<{tag} message=\"{message}\">{text}</{tag}>")).unwrap_or_default();
        format!("  <testcase classname=\"{suite}\" name=\"{}\">{outcome}</testcase>\n", escape(name))
    };
    let counts = format!(
        "tests=\"{}\" failures=\"{}\" errors=\"{}\" skipped=\"{}\"",
        tests.len(),
        count("failure"),
        count("error"),
        count("skipped")
    );
    format!(
        "<testsuite name=\"{suite}\" {counts}>\n{}</testsuite>\n",
        tests.iter().map(test).collect::<String>()
    )
}
