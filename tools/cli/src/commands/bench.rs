//! `ptxvk bench`

use ptxvk_launch_file::{Job, Launch};
use serde_json::json;

use crate::args::{Bench, Common};
use crate::report::{Report, Result};
use crate::{device, guard};

/// Each round runs all launches in order, on what the rounds before have left. One more comes first, untimed.
pub fn bench(args: &Bench, common: &Common, report: &mut Report) -> Result<()> {
    let job = Job::from_file(&args.input, &common.link, |module| _ = report.diagnose_module(module))?;
    let session = device::open_for(&job, common)?;
    let mut times = vec![Vec::new(); job.launches.len()];
    for round in 0..=args.rounds.get() {
        report.progress(&format!("round {round} of {}", args.rounds));
        for (launch, times) in job.launches.iter().zip(&mut times) {
            let time = guard::on_device(common.timeout_seconds(), || session.time(launch))?;
            times.extend((round > 0).then_some(time));
        }
    }
    report.progress("");
    report.say(format_args!(
        "{}; {} rounds\n{:>12}{:>12}  kernel",
        session.device_name(),
        args.rounds,
        "best ms",
        "median ms"
    ));
    let entry = |(launch, mut times): (&Launch, Vec<std::time::Duration>)| {
        times.sort();
        let [best, median] = [0, times.len() / 2].map(|index| times[index].as_secs_f64());
        report.say(format_args!("{:>12.4}{:>12.4}  {}", 1e3 * best, 1e3 * median, launch.kernel));
        json!({ "kernel": launch.kernel, "best_seconds": best, "median_seconds": median })
    };
    let entries: Vec<_> = job.launches.iter().zip(times).map(entry).collect();
    report.set("device", json!(session.device_name()));
    report.set("launches", json!(entries));
    Ok(())
}
