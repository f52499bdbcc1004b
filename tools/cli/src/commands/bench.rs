//! `ptxvk bench`

use std::path::Path;
use std::time::Duration;

use ptxvk_launch_file::{Launch, names};
use serde_json::{Value, json};

use super::batch::Batch;
use crate::args::{Bench, Common};
use crate::child::Child;
use crate::report::{Report, Result};
use crate::{device, guard, jobs};

pub fn bench(args: &Bench, common: &Common, report: &mut Report) -> Result<()> {
    match &args.inputs[..] {
        [only] if !only.is_dir() => bench_one(only, args, common, report),
        inputs => {
            let batch = Batch { command: "bench", paths: &jobs::launch_files(inputs)?, stored: &args.stored };
            let add_flags =
                |child: &mut Child, _: &Path| child.option("--rounds", Some(args.rounds.to_string()));
            batch.run(common, report, add_flags, |case| table(&case["device"], &case["launches"], args))
        }
    }
}

/// Each round runs all launches in order, on what the rounds before have left. One more comes first, untimed.
fn bench_one(path: &Path, args: &Bench, common: &Common, report: &mut Report) -> Result<()> {
    let job = jobs::load(path, &args.stored, common, report)?;
    let session = device::open_for(&job, common)?;
    let device = json!(session.device_name());
    report.set("device", device.clone());
    report.keep();

    let mut times = vec![Vec::new(); job.launches.len()];
    for round in 0..=args.rounds.get() {
        report.progress(round, args.rounds.get(), "rounds");
        for (launch, times) in job.launches.iter().zip(&mut times) {
            let time = guard::on_device(common.timeout_seconds(), || session.time(launch))?;
            times.extend((round > 0).then_some(time));
        }
    }
    report.clear_progress();

    let launches =
        Value::from_iter(job.launches.iter().zip(times).map(|(launch, times)| entry(launch, times)));
    report.say(table(&device, &launches, args));
    report.set("launches", launches);
    Ok(())
}

fn entry(launch: &Launch, mut times: Vec<Duration>) -> Value {
    times.sort();
    json!({
        "kernel": launch.kernel,
        "demangled": names::demangle(&launch.kernel),
        "best_seconds": times[0].as_secs_f64(),
        "median_seconds": times[times.len() / 2].as_secs_f64(),
    })
}

/// From the fields of a report.
fn table(device: &Value, launches: &Value, args: &Bench) -> String {
    let device = device.as_str().unwrap_or_default();
    let mut table = format!("{device}; {} rounds\n{:>12}{:>12}  kernel", args.rounds, "best ms", "median ms");
    for launch in launches.as_array().into_iter().flatten() {
        let [best, median] =
            ["best_seconds", "median_seconds"].map(|key| 1e3 * launch[key].as_f64().unwrap_or(0.0));
        table +=
            &format!("\n{best:>12.4}{median:>12.4}  {}", launch["demangled"].as_str().unwrap_or_default());
    }
    table
}
