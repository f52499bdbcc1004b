//! `ptxvk check`

use std::collections::BTreeSet;

use ptxvk_device::Reference;
use ptxvk_reference::check::{self, Kind};

use crate::args::{Check, Common, Stored};
use crate::findings::{self, Acceptance, Finding};
use crate::listing::Listing;
use crate::report::{Failure, Report, Result, Status};
use crate::suite::{self, Case, Purpose, Task};
use crate::{device, guard};

/// Watching makes the interpreter slower, so it gets so many times the timeout.
const PATIENCE: u32 = 10;

pub fn check(args: &Check, common: &Common, report: &mut Report) -> Result<()> {
    args.accept.iter().try_for_each(|text| Acceptance::parse(text).map(drop))?;
    let mut unused: BTreeSet<_> = args.accept.iter().collect();
    suite::run(&args.suite, Purpose::Check, &Stored { path: None }, common, report, |task, case| {
        let outcome = interpret(task, case, common);
        findings::number_causes(&mut case.findings);
        for text in &args.accept {
            if accept(case, &Acceptance::parse(text)?) {
                unused.remove(text);
            }
        }
        for text in &task.job.accepted {
            if !accept(case, &Acceptance::parse(text)?) && outcome.is_ok() {
                task.report.warn(&format!("{} accepts `{text}`, and has no such finding", case.name));
            }
        }
        outcome
    })?;
    for text in unused {
        report.warn(&format!("`--accept {text}` matches no finding"));
    }
    Ok(())
}

/// Sets aside the findings that are covered, and tells whether there are any. Others of their cause stay, since that is a guess.
fn accept(case: &mut Case, acceptance: &Acceptance) -> bool {
    case.accepted.extend(case.findings.extract_if(.., |finding| acceptance.covers(finding)));
    case.accepted.iter().any(|finding| acceptance.covers(finding))
}

/// What is found before a failure is kept.
fn interpret(task: &Task, case: &mut Case, common: &Common) -> Result<()> {
    let module = task.job.code.ptx().ok_or("`check` interprets PTX, and this module is SPIR-V".to_owned())?;
    task.progress("interpreting");
    let reference = Reference::open(&device::settings_for(&task.job, common));
    reference.with_interpreter(|interpreter| interpreter.checker = Some(Box::default()));
    let session = device::start(&task.job, &task.job.launches, &reference, common)?;
    let seconds = common.timeout_seconds().saturating_mul(PATIENCE);
    let outcome = guard::within(seconds, || session.abandon(), || session.run());

    let checker = reference.with_interpreter(|interpreter| interpreter.checker.take());
    let found = checker.map(|checker| checker.into_findings()).unwrap_or_default();
    let has_hung = found
        .last()
        .is_some_and(|last| matches!(last.kind, Kind::Deadlock | Kind::MaskMismatch | Kind::WaitsForBlock));
    if !found.is_empty() {
        let listing = Listing::new(module);
        case.findings.extend(found.into_iter().map(|found| describe(found, &listing)));
    }

    let Some(outcome) = outcome else {
        let message = format!(
            "the kernels are still running after {seconds} seconds; `check` waits {PATIENCE} times as long as \
             `--timeout` allows"
        );
        return Err(Failure::Message(Status::DeviceFault, message));
    };
    match outcome {
        Err(ptxvk_launch_file::Error::Device(fault @ ptxvk_device::Error::Fault { .. })) => {
            let finding = || Finding::new("fault", "", Failure::from(fault).text(), Vec::new());
            case.findings.extend((!has_hung).then(finding));
            Ok(())
        }
        outcome => Ok(outcome.map(drop)?),
    }
}

fn describe(found: check::Finding, listing: &Listing) -> Finding {
    let places = found.places.iter().map(|(place, role)| listing.spot(place, role)).collect();
    let kind = serde_json::json!(found.kind);
    Finding::new(kind.as_str().unwrap_or_default(), &found.kernel, found.message, places)
}
