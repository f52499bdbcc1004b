//! `ptxvk bench`

use serde_json::json;

use crate::args::{Bench, Common};
use crate::job::{Job, Session};
use crate::report::{Report, Result};
use crate::{backend, guard};

/// Each round runs all launches in order, on what the rounds before have left. One more comes first, untimed.
pub fn bench(args: &Bench, common: &Common, report: &mut Report) -> Result<()> {
    let job = Job::from_file(&args.input, &common.link, report)?;
    let mut backend = backend::open(&job, common)?;
    let (session, mut times) =
        (Session::start(&job, backend.as_mut())?, vec![Vec::new(); job.launches.len()]);
    for round in 0..=args.rounds.get() {
        report.progress(&format!("round {round} of {}", args.rounds));
        for (launch, times) in job.launches.iter().zip(&mut times) {
            let time = guard::on_device(common.timeout, || {
                backend.time(&launch.kernel, launch.shape, &session.arguments(launch))
            })?;
            times.extend((round > 0).then_some(time));
        }
    }
    report.progress("");
    report.say(format_args!(
        "{}; {} rounds\n{:>12}{:>12}  kernel",
        backend.name(),
        args.rounds,
        "best ms",
        "median ms"
    ));
    let entry = |(launch, mut times): (&crate::job::Launch, Vec<std::time::Duration>)| {
        times.sort();
        let [best, median] = [0, times.len() / 2].map(|index| times[index].as_secs_f64());
        report.say(format_args!("{:>12.4}{:>12.4}  {}", 1e3 * best, 1e3 * median, launch.kernel));
        json!({ "kernel": launch.kernel, "best_seconds": best, "median_seconds": median })
    };
    let entries: Vec<_> = job.launches.iter().zip(times).map(entry).collect();
    report.set("device", json!(backend.name()));
    report.set("launches", json!(entries));
    Ok(())
}
