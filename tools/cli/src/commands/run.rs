//! `ptxvk run`

use std::collections::HashSet;
use std::path::Path;

use ptxvk_device::Shape;
use ptxvk_launch_file::{Array, Job, image, input};
use ptxvk_translator::printing::Printed;
use serde_json::json;

use crate::args::{Common, Run};
use crate::files::Outputs;
use crate::report::{Failure, Report, Result, Status};
use crate::{device, guard};

pub fn run(args: &Run, common: &Common, report: &mut Report) -> Result<()> {
    let has_launch_flags = args.kernel.is_some()
        || args.grid.or(args.block).or(args.cluster).is_some()
        || args.shared.is_some()
        || !args.arguments.is_empty();
    let has_extension = |wanted| input::has_extension(&args.input, wanted);
    if has_launch_flags && has_extension("toml") {
        return Err("a launch file names its own kernels, sizes and arguments".to_owned().into());
    }
    let is_ptx = has_launch_flags || has_extension("ptx");
    let job = if is_ptx {
        job_of_flags(args, common, report)?
    } else {
        Job::from_file(&args.input, &common.link, |module| _ = report.diagnose_module(module))?
    };
    if args.save.is_some() {
        check_file_names(&job)?;
    }

    let session = device::open_for(&job, common)?;
    report.set("device", json!(session.device_name()));
    let results = guard::on_device(common.timeout_seconds(), || session.run());
    let printed = session.take_printed();
    printed.iter().for_each(|printed| report.show_printed(printed));
    let results = results?;
    if let Some(expected) = &job.stdout {
        check_printed(expected, printed.as_ref(), report);
    }
    check(&job, &results, report);

    if let Some(folder) = &args.save {
        let mut outputs = Outputs::default();
        for (memory, array) in job.memories().zip(&results) {
            outputs.add(&folder.join(format!("{}.npy", memory.name)), &array.to_npy())?;
            if let Some(png) = (args.png || memory.is_image).then(|| image::to_png(array)).flatten() {
                outputs.add(&folder.join(format!("{}.png", memory.name)), &png)?;
            }
        }
        outputs.commit()?;
    }
    Ok(())
}

/// The one launch of `ptxvk run IN.ptx`.
fn job_of_flags(args: &Run, common: &Common, report: &mut Report) -> Result<Job> {
    let (Some(grid), Some(block)) = (args.grid, args.block) else {
        return Err("running a PTX file needs `--grid` and `--block`".to_owned().into());
    };
    let mut job = Job::for_module(&args.input, &common.link)?;
    report.diagnose_module(&job.module);
    let names: Vec<_> = job.module.kernel_names().collect();
    let kernel = match (&args.kernel, &names[..]) {
        (Some(kernel), _) => kernel.clone(),
        (None, [only]) => (*only).to_owned(),
        (None, []) => return Err(format!("{} has no kernel", args.input.display()).into()),
        (None, _) => return Err(format!("choose a kernel with `-k`: {}", names.join(", ")).into()),
    };
    let mut shape = Shape::new(grid, block).with_shared(args.shared.unwrap_or(0));
    shape.cluster = args.cluster;
    job.add_launch(kernel, shape, &args.arguments)?;
    Ok(job)
}

/// Before anything runs, so that no result is lost.
fn check_file_names(job: &Job) -> Result<(), String> {
    let mut seen = HashSet::new();
    for name in job.memories().map(|memory| &memory.name) {
        let file = format!("{name}.npy");
        if Path::new(&file).file_name().is_none_or(|last| last != file.as_str()) {
            return Err(format!("`{name}` cannot be saved, since it is not a plain file name"));
        }
        if !seen.insert(name) {
            return Err(format!(
                "a buffer and a variable are both called `{name}`, and cannot both be saved"
            ));
        }
    }
    Ok(())
}

fn check(job: &Job, results: &[Array], report: &mut Report) {
    let mut entries = Vec::new();
    for (memory, array) in job.memories().zip(results) {
        let (name, element, count) = (&memory.name, array.element, array.count());
        let difference =
            memory.expected.as_ref().map(|expected| memory.tolerance.difference(array, expected));
        match &difference {
            None => report.say(format_args!("{name}: {count} of {element}: {}", preview(array))),
            Some(None) => report.say(format_args!("{name}: {count} of {element}, as expected")),
            Some(Some(first)) => report.fail(Failure::Message(
                Status::Differs,
                format!(
                    "`{name}` differs in {} of {count} elements; [{}] is {}, expected {}",
                    first.count, first.index, first.got, first.expected
                ),
            )),
        }
        let matches = difference.as_ref().map(Option::is_none);
        entries.push(json!({ "name": name, "type": element.to_string(), "count": count, "matches": matches, "difference": difference }));
    }
    report.set("results", json!(entries));
}

fn check_printed(expected: &str, printed: Option<&Printed>, report: &mut Report) {
    let Some(printed) = printed else {
        return report.warn("this device prints by itself, so `stdout` is not checked");
    };
    let text = String::from_utf8_lossy(&printed.bytes);
    let [got, wanted] = [&text, expected].map(|text| text.split_inclusive('\n').chain([""]));
    match (1..).zip(got.zip(wanted)).find(|(_, (got, wanted))| got != wanted) {
        Some((line, (got, wanted))) => report.fail(Failure::Message(
            Status::Differs,
            format!("line {line} of `stdout` is {got:?}, expected {wanted:?}"),
        )),
        None => report.say("stdout: as expected"),
    }
}

fn preview(array: &Array) -> String {
    const SHOWN: usize = 8;
    let first = array.bits().take(SHOWN).map(|bits| array.element.show(bits));
    let items: Vec<_> = first.chain((array.count() > SHOWN as u64).then(|| "...".to_owned())).collect();
    format!("[{}]", items.join(", "))
}
