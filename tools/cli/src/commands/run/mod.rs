//! `ptxvk run`

mod results;
mod saving;

use std::path::{Path, PathBuf};

use ptxvk_device::Shape;
use ptxvk_launch_file::{Code, Job, input, names};
use serde_json::{Value, json};

use super::batch::Batch;
use crate::args::{self, Common, Run};
use crate::child::Child;
use crate::report::{Report, Result};
use crate::{device, guard, jobs};

pub fn run(args: &Run, common: &Common, report: &mut Report) -> Result<()> {
    let has_launch_flags =
        args.kernel.is_some() || args.grid.or(args.block).or(args.cluster).is_some() || args.shared.is_some();
    let has_extension = |wanted| input::has_extension(&args.input, wanted);
    if has_launch_flags && has_extension("toml") {
        return Err("a launch file names its own kernels, sizes and arguments".to_owned().into());
    }
    let job = if has_launch_flags || has_extension("ptx") || has_extension("spv") {
        job_of_flags(args, common, report)?
    } else if args.input.is_dir() || !args.arguments.is_empty() {
        return run_several(args, common, report);
    } else {
        jobs::load(&args.input, &args.stored, common, report)?
    };
    run_one(&job, args, common, report)
}

fn run_one(job: &Job, args: &Run, common: &Common, report: &mut Report) -> Result<()> {
    if let Some(folder) = &args.save {
        saving::check(job, folder, args.png, common)?;
    }
    let session = device::open_for(job, common)?;
    report.set("device", json!(session.device_name()));
    report.keep();

    let outcome = guard::on_device(common.timeout_seconds(), || -> Result<_> {
        Ok((session.contents()?, session.run()?))
    });
    let printed = session.take_printed();
    printed.iter().for_each(|printed| report.show_printed(printed));
    let (before, after) = outcome?;
    if let Some(expected) = &job.stdout {
        results::check_printed(expected, printed.as_ref(), report);
    }
    results::check(job, &before, &after, report);
    match &args.save {
        Some(folder) => Ok(saving::save(job, &after, folder, args.png, common)?),
        None => Ok(()),
    }
}

fn run_several(args: &Run, common: &Common, report: &mut Report) -> Result<()> {
    let inputs: Vec<_> =
        [args.input.clone()].into_iter().chain(args.arguments.iter().map(PathBuf::from)).collect();
    let paths = jobs::launch_files(&inputs)?;
    let folders = args.save.as_ref().map(|root| saving::folders(&paths, root, args, common)).transpose()?;
    let add_flags = |child: &mut Child, path: &Path| {
        child.option("--save", folders.as_ref().map(|folders| &folders[path]));
        child.flag("--png", args.png);
    };
    let show = |case: &Value| {
        let mut results = case["results"].as_array().into_iter().flatten();
        let is_checked = results.any(|result| result["matches"] == true) || case["stdout_matches"] == true;
        if is_checked { "as expected" } else { "ran, and expects nothing" }.to_owned()
    };
    Batch { command: "run", paths: &paths, stored: &args.stored }.run(common, report, add_flags, show)
}

/// The one launch of `ptxvk run IN.ptx`.
fn job_of_flags(args: &Run, common: &Common, report: &mut Report) -> Result<Job> {
    let (Some(grid), Some(block)) = (args.grid, args.block) else {
        return Err("running a module needs `--grid` and `--block`".to_owned().into());
    };
    if args.stored.path.is_some() {
        return Err("`--stored` is for launch files; name the .spv in place of the PTX".to_owned().into());
    }
    let mut job = Job::new(Code::read(&args.input, &common.link, args.kernel.as_deref())?);
    if let Some(module) = job.code.ptx() {
        report.diagnose_module(module);
    }
    let kernels = job.code.kernel_names();
    let kernel = match (&args.kernel, &kernels[..]) {
        (Some(wanted), _) => names::find_by_part(&kernels, wanted)?,
        (None, [only]) => only,
        (None, []) => return Err(format!("{} has no kernel", args.input.display()).into()),
        (None, _) => return Err(format!("choose a kernel with `-k`: {}", names::list(&kernels)).into()),
    };
    let mut shape = Shape::new(grid, block).with_shared(args.shared.unwrap_or(0));
    shape.cluster = args.cluster;
    let words: Result<Vec<_>, _> = args.arguments.iter().map(|word| args::text(word)).collect();
    job.add_launch(kernel.to_owned(), shape, &words.map_err(|why| why.display().to_string())?)?;
    jobs::warn_of(&job, common, report);
    Ok(job)
}
