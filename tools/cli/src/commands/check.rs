//! `ptxvk check`

use ptxvk_device::Reference;
use ptxvk_reference::check::Kind;

use crate::args::{Common, Suite};
use crate::listing::Spot;
use crate::report::{Failure, Report, Result, Status};
use crate::suite::{self, Finding};
use crate::{device, guard};

pub fn check(args: &Suite, common: &Common, report: &mut Report) -> Result<()> {
    suite::run(args, "ptxvk check", common, report, |task, case| {
        task.progress("interpreting");
        let reference = Reference::open(&device::settings_for(&task.job, common));
        reference.with_interpreter(|interpreter| interpreter.checker = Some(Box::default()));
        let session = device::start(&task.job, &task.job.launches, &reference, common)?;
        // Watching makes the interpreter slower.
        let advice = "`check` waits ten times as long as `--timeout` allows";
        let outcome = guard::within(common.timeout_seconds().saturating_mul(10), advice, || session.run());
        let checker = reference.with_interpreter(|interpreter| interpreter.checker.take());
        let found = checker.map(|checker| checker.into_findings()).unwrap_or_default();
        let has_hung = found.last().is_some_and(|last| {
            matches!(last.kind, Kind::Deadlock | Kind::MaskMismatch | Kind::WaitsForBlock)
        });
        case.findings.extend(found.into_iter().map(|found| Finding {
            kind: serde_json::json!(found.kind).as_str().unwrap_or_default().to_owned(),
            kernel: found.kernel,
            message: found.message,
            places:
                found.places.iter().map(|(place, role)| Spot::new(&task.job.module, place, role)).collect(),
        }));
        match outcome.map_err(Failure::from) {
            Err(fault) if fault.status() == Status::DeviceFault && !has_hung => {
                case.findings.push(Finding {
                    kind: "fault".to_owned(),
                    kernel: String::new(),
                    message: fault.text(),
                    places: Vec::new(),
                });
                Ok(())
            }
            Err(failure) if failure.status() != Status::DeviceFault => Err(failure),
            _ => Ok(()),
        }
    })
}
