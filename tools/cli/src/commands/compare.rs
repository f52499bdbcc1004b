//! `ptxvk compare`

use std::path::PathBuf;

use ptxvk_device::{Nvidia, Settings, Vulkan};
use ptxvk_launch_file::Code;
use ptxvk_translator::{Math, Target};

use crate::args::{Common, Compare, Stored};
use crate::comparison::{Outcome, Recorded, Recording, Run, Setup, judge};
use crate::files::{self, Outputs};
use crate::findings::Finding;
use crate::guard;
use crate::report::{Report, Result};
use crate::suite::{self, Case, Device, Purpose, Task, Verdict};

pub fn compare(args: &Compare, common: &Common, report: &mut Report) -> Result<()> {
    let read = |path: &PathBuf| Ok((path.display().to_string(), Recording::read(path)?));
    let recordings = args.against.iter().map(read).collect::<Result<Vec<_>>>()?;
    let mut outputs = Outputs::new(common);
    [&args.record, &args.suite.junit, &args.suite.html]
        .into_iter()
        .flatten()
        .for_each(|path| outputs.add(path, ""));
    outputs.check_all()?;
    let all_setups = setups(args, common, report)?;
    let mut recording = Recording::default();
    // The interpreter runs each launch file's own module.
    let as_written = Stored { path: None };
    let outcome = suite::run(&args.suite, Purpose::Compare, &as_written, common, report, |task, case| {
        let inputs = task.job.fingerprint();
        let earlier = recordings
            .iter()
            .map(|(name, recording)| runs_in(recording, name, &inputs, &case.name))
            .collect::<Result<Vec<_>, _>>()?;
        let setups = setups_for(task, &all_setups, args, common)?;
        let runs = run_all(task, case, &setups, &earlier.concat(), common);
        if args.locate {
            locate(task, case, &setups, common);
        }
        if args.record.is_some() {
            recording.cases.push(Recorded { name: case.name.clone(), inputs, runs });
        }
        Ok(())
    });
    if let Some(path) = args.record.as_ref().filter(|_| !recording.cases.is_empty()) {
        files::write(path, recording.encode(), common)?;
    }
    outcome
}

/// Fills in the case's rows, and gives the runs that are new.
fn run_all(task: &mut Task, case: &mut Case, setups: &[Setup], earlier: &[Run], common: &Common) -> Vec<Run> {
    let run = |setup: &Setup| {
        task.progress(&setup.device.label());
        setup.run(task.path, common, false)
    };
    let runs: Vec<_> = setups.iter().map(run).collect();
    let finished =
        || runs.iter().chain(earlier).filter(|run| matches!(run.outcome, Outcome::Finished { .. }));
    let baseline = finished().next();
    let row = |run: &Run| judge(&task.job, run, baseline.filter(|&baseline| !std::ptr::eq(baseline, run)));
    case.rows = runs.iter().chain(earlier).map(row).collect();

    let is_interpreted = task.job.code.ptx().is_some();
    if is_interpreted && case.rows.iter().any(|row| row.verdict == Verdict::Differs) {
        task.progress("reference, in another order");
        excuse(case, judge(&task.job, &setups[0].run(task.path, common, true), Some(&runs[0])).buffers);
    }
    if finished().count() == 1 {
        task.report.warn(&format!("only one device has run {}, so no two were compared", case.name));
    }
    runs
}

/// A stored module runs on Vulkan alone, and in one way there. The others run the PTX, if the launch file has that.
fn setups_for(task: &mut Task, all: &[Setup], args: &Compare, common: &Common) -> Result<Vec<Setup>> {
    let first_kernel = task.job.launches.first().map(|launch| launch.kernel.as_str());
    let code = match &args.stored.path {
        Some(path) => Code::read(path, &[], first_kernel)?,
        None => task.job.code.clone(),
    };
    let Code::Stored(stored) = code else { return Ok(all.to_vec()) };
    if args.profiles || args.both_maths || common.math.is_some() || common.target.is_some() {
        task.report
            .warn("a stored module is translated already, so it runs with no other profile or arithmetic");
    }
    let mut setups = all.to_vec();
    setups.dedup_by(|later, first| later.selector == first.selector);
    setups.retain(|setup| setup.is_vulkan() || task.job.code.ptx().is_some());
    for setup in setups.iter_mut().filter(|setup| setup.is_vulkan()) {
        setup.stored = args.stored.path.clone();
        setup.device.stored = true;
        setup.device.math = Some(stored.kernels[0].description.math.to_string());
    }
    if !setups.iter().any(Setup::is_vulkan) {
        return Err("a stored module needs a Vulkan device".to_owned().into());
    }
    Ok(setups)
}

/// The interpreter comes first.
fn setups(args: &Compare, common: &Common, report: &mut Report) -> Result<Vec<Setup>> {
    let plain = |name: &str, driver: String| Setup {
        selector: name.to_owned(),
        device: Device { name: name.to_owned(), driver, ..Device::default() },
        stored: None,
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
                ..Device::default()
            };
            setups.push(Setup { selector: info.index.to_string(), device, stored: None });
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
            Ok(Some(finding)) => {
                let message = format!("on {}, {}", row.device.label(), finding.message);
                case.findings.push(Finding { message, cause: case.findings.len(), ..finding });
            }
            Ok(None) => {
                let advice = "the driver may fuse some, or `ptxvk check` may find more";
                row.message = Some(format!("each traced instruction is right by itself; {advice}"));
            }
            Err(why) => row.message = Some(format!("it could not be traced: {why}")),
        }
    }
}
