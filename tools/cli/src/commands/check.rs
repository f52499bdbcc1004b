//! `ptxvk check`

use ptxvk_reference::check::Kind;

use crate::args::{Common, Suite};
use crate::backend::Reference;
use crate::listing::Spot;
use crate::report::{Report, Result, Status};
use crate::suite::{self, Finding};
use crate::{guard, job};

pub fn check(args: &Suite, common: &Common, report: &mut Report) -> Result<()> {
    suite::run(args, "ptxvk check", common, report, |task, case| {
        task.progress("interpreting");
        let mut reference = Reference::open(&task.job, common)?;
        reference.machine.checker = Some(Box::default());
        // Watching makes the interpreter slower.
        let advice = "`check` waits ten times as long as `--timeout` allows";
        let outcome = guard::within(common.timeout.saturating_mul(10), advice, || {
            job::execute(&task.job, &mut reference)
        });
        let found = reference.machine.checker.take().map(|checker| checker.findings).unwrap_or_default();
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
        match outcome {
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
