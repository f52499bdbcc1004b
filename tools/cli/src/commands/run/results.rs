//! What `run` says of a job's results.

use ptxvk_launch_file::{Array, Job, names};
use ptxvk_translator::printing::Printed;
use serde_json::json;

use crate::report::{Failure, Report, Status};

/// Holds each memory against what is expected of it, and shows the others that the kernels have changed.
pub fn check(job: &Job, before: &[Array], after: &[Array], report: &mut Report) {
    let mut entries = Vec::new();
    let mut unchanged = Vec::new();
    for (memory, (old, array)) in job.memories().zip(before.iter().zip(after)) {
        let name = names::demangle(&memory.name);
        let heading = format!("{name}: {} of {}", array.count(), array.element);
        let first_change = old.bits().zip(array.bits()).position(|(old, new)| old != new);
        let difference =
            memory.expected.as_ref().map(|expected| memory.tolerance.difference(array, expected));
        match (&difference, first_change) {
            (None, None) => unchanged.push((heading, array)),
            (None, Some(first)) => report.say(format_args!("{heading}: {}", preview(array, first))),
            (Some(None), _) => report.say(format_args!("{heading}, as expected")),
            (Some(Some(first)), _) => report.fail(Failure::Message(
                Status::Differs,
                format!(
                    "`{name}` differs in {} of {} elements; [{}] is {}, expected {}",
                    first.count,
                    array.count(),
                    first.index,
                    first.got,
                    first.expected
                ),
            )),
        }
        entries.push(json!({
            "name": memory.name,
            "type": array.element.to_string(),
            "count": array.count(),
            "changed": first_change.is_some(),
            "matches": difference.as_ref().map(Option::is_none),
            "difference": difference,
        }));
    }
    // A kernel may have written just what was there, and then any of them may be its output.
    if unchanged.len() == entries.len() {
        for (heading, array) in unchanged {
            report.say(format_args!("{heading}: {}, unchanged", preview(array, 0)));
        }
    }
    report.set("results", json!(entries));
}

pub fn check_printed(expected: &str, printed: Option<&Printed>, report: &mut Report) {
    let Some(printed) = printed else {
        return report.warn("this device prints by itself, so `stdout` is not checked");
    };
    let text = String::from_utf8_lossy(&printed.bytes);
    report.set("stdout_matches", json!(text == expected));
    let [got, wanted] = [&text, expected].map(|text| text.split_inclusive('\n').chain([""]));
    match (1..).zip(got.zip(wanted)).find(|(_, (got, wanted))| got != wanted) {
        Some((line, (got, wanted))) => report.fail(Failure::Message(
            Status::Differs,
            format!("line {line} of `stdout` is {got:?}, expected {wanted:?}"),
        )),
        None => report.say("stdout: as expected"),
    }
}

/// A few elements, among which is the one at this index.
fn preview(array: &Array, index: usize) -> String {
    const SHOWN: usize = 8;
    let start = if index < SHOWN { 0 } else { index };
    let mut items: Vec<_> =
        array.bits().skip(start).take(SHOWN).map(|bits| array.element.show(bits)).collect();
    items.extend((array.count() > (start + SHOWN) as u64).then(|| "...".to_owned()));
    let from = if start == 0 { String::new() } else { format!("from [{start}] on, ") };
    format!("{from}[{}]", items.join(", "))
}
