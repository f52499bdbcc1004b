//! `ptxvk compare`

use ptxvk_device::{Nvidia, Settings, Vulkan};
use ptxvk_translator::{Math, Target};

use crate::args::{Common, Compare};
use crate::comparison::{Outcome, Recorded, Recording, Run, Setup, judge};
use crate::report::{Report, Result};
use crate::suite::{self, Case, Device, Task, Verdict};
use crate::{files, guard};

pub fn compare(args: &Compare, common: &Common, report: &mut Report) -> Result<()> {
    let stored = args
        .against
        .iter()
        .map(|path| Ok((path.display().to_string(), Recording::read(path)?)))
        .collect::<Result<Vec<_>>>()?;
    let (setups, mut recording) = (setups(args, common, report)?, Recording::default());
    let outcome = suite::run(&args.suite, "ptxvk compare", common, report, |task, case| {
        let inputs = task.job.fingerprint();
        let earlier = stored
            .iter()
            .map(|(name, recording)| runs_in(recording, name, &inputs, &case.name))
            .collect::<Result<Vec<_>, _>>()?;
        let run = |setup: &Setup| {
            task.progress(&setup.device.label());
            setup.run(task.path, common, false)
        };
        let runs: Vec<_> = setups.iter().map(run).collect();
        let baseline = runs.iter().find(|run| matches!(run.outcome, Outcome::Finished { .. }));
        let row =
            |run: &Run| judge(&task.job, run, baseline.filter(|&baseline| !std::ptr::eq(baseline, run)));
        case.rows = runs.iter().chain(earlier.iter().flatten()).map(row).collect();
        if case.rows.iter().any(|row| row.verdict == Verdict::Differs) {
            task.progress("reference, in another order");
            excuse(case, judge(&task.job, &setups[0].run(task.path, common, true), Some(&runs[0])).buffers);
        }
        if args.locate {
            locate(task, case, &setups, common);
        }
        recording.cases.extend(args.record.is_some().then(|| Recorded {
            name: case.name.clone(),
            inputs,
            runs,
        }));
        Ok(())
    });
    args.record
        .as_ref()
        .filter(|_| !recording.cases.is_empty())
        .map(|path| files::write(path, &recording.encode()))
        .transpose()?;
    outcome
}

/// The interpreter comes first.
fn setups(args: &Compare, common: &Common, report: &mut Report) -> Result<Vec<Setup>> {
    let plain = |name: &str, driver: String| Setup {
        selector: name.to_owned(),
        device: Device { name: name.to_owned(), driver, ..Device::default() },
    };
    let mut setups = vec![plain("reference", format!("ptxvk {}", env!("CARGO_PKG_VERSION")))];
    let devices = match common.device.as_deref() {
        Some("reference" | "cuda") => Vec::new(),
        Some(selector) => {
            let open = || Vulkan::open(Some(selector), &Settings::default());
            vec![guard::compiling(common.timeout_seconds(), open)?.info().clone()]
        }
        None => match guard::compiling(common.timeout_seconds(), ptxvk_runtime::devices) {
            Err(error) if !args.against.is_empty() || Nvidia::is_present() => {
                report.warn(&error.to_string());
                Vec::new()
            }
            listed => listed?,
        },
    };
    let maths =
        if args.both_maths { vec![Math::Exact, Math::Fast] } else { vec![common.math.unwrap_or_default()] };
    let mut profiles = vec![None];
    if args.profiles {
        profiles.extend(Target::PROFILES.iter().map(|&name| Some(name.to_owned())));
    }
    let chosen = common.target.as_ref().map(|profile| profile.name.clone());
    if !profiles.contains(&chosen) {
        profiles.push(chosen);
    }
    for info in devices.iter().filter(|info| info.missing.is_empty()) {
        for (math, profile) in maths
            .iter()
            .flat_map(|math| profiles.iter().map(move |profile| (Some(math.to_string()), profile.clone())))
        {
            let device = Device {
                name: info.name.clone(),
                driver: info.driver.clone(),
                math,
                profile,
                recording: None,
            };
            setups.push(Setup { selector: info.index.to_string(), device });
        }
    }
    if common.device.as_deref().map_or_else(Nvidia::is_present, |selector| selector == "cuda") {
        setups.push(plain("cuda", "NVIDIA".to_owned()));
    }
    Ok(setups)
}

fn runs_in(recording: &Recording, file: &str, inputs: &str, case: &str) -> Result<Vec<Run>, String> {
    let recorded = recording.cases.iter().find(|recorded| recorded.inputs == inputs);
    let mut runs =
        recorded.ok_or(format!("{file} is a recording of other inputs than those of {case}"))?.runs.clone();
    runs.iter_mut().for_each(|run| run.device.recording = Some(file.to_owned()));
    Ok(runs)
}

/// No device is to blame for the buffers in which the interpreter differs from itself.
fn excuse(case: &mut Case, unstable: Vec<suite::Buffer>) {
    for row in case.rows.iter_mut().filter(|row| row.verdict == Verdict::Differs) {
        row.buffers.iter_mut().for_each(|buffer| {
            buffer.is_order_dependent = unstable.iter().any(|other| other.name == buffer.name)
        });
        if row.message.is_none() && row.buffers.iter().all(|buffer| buffer.is_order_dependent) {
            row.verdict = Verdict::OrderDependent;
        }
    }
}

fn locate(task: &Task, case: &mut Case, setups: &[Setup], common: &Common) {
    for (setup, row) in setups.iter().zip(&mut case.rows).filter(|(setup, _)| setup.is_vulkan()) {
        let Some(buffer) = row.buffers.iter().find(|buffer| !buffer.is_order_dependent) else { continue };
        task.progress(&format!("tracing {}", row.device.label()));
        let memory = task.job.memories().position(|memory| memory.name == buffer.name).unwrap_or(0);
        match setup.locate(task.path, common, memory, buffer.difference.index) {
            Ok(Some(finding)) => case.findings.push(suite::Finding { message: format!("on {}, {}", row.device.label(), finding.message), ..finding }),
            Ok(None) => row.message = Some("each traced instruction is right by itself; the driver may fuse some, or `ptxvk check` may find more".to_owned()),
            Err(why) => row.message = Some(format!("it could not be traced: {why}")),
        }
    }
}
