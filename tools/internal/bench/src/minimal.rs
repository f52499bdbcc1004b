//! What the profile `minimal` costs on a device that does not need it, in one interleaved run.

use ptxvk_bench::Result;
use ptxvk_bench::table::{Table, geometric_mean, ratio};
use ptxvk_bench::workloads::{Size, Workload};
use ptxvk_runtime::Device;
use ptxvk_runtime::translator::{Math, Target};

use crate::sides::Uploaded;
use crate::{ROUNDS, device_options, open_device};

pub fn run(workloads: &[&Workload]) -> Result<()> {
    let mut wishes = device_options();
    wishes.does_without = Target::minimal().lacks;
    let (own, minimal) = (open_device()?, Device::open_with(&wishes)?);
    let ways = [
        (&own, own.target().clone()),
        (&own, own.target().restricted_to(&Target::portable())),
        (&minimal, minimal.target().restricted_to(&Target::minimal())),
    ];
    println!("{} ({}); best of {ROUNDS}\n", own.info().name, own.info().driver);

    let mut table = Table::new(["kernel", "own target, ms", "`portable` over that", "`minimal` over that"]);
    let mut ratios = Vec::new();
    for workload in workloads {
        eprintln!("timing {}", workload.name);
        let [own, portable, minimal] = measure(&ways, workload)?;
        let over_own = [portable / own, minimal / own];
        table.push([
            workload.name.to_owned(),
            format!("{:.2}", own * 1e3),
            ratio(Some(over_own[0])),
            ratio(Some(over_own[1])),
        ]);
        ratios.push(over_own);
    }
    let [portable, minimal] = [0, 1].map(|side| geometric_mean(ratios.iter().map(|both| both[side])));
    table.push(["geometric mean", "", &ratio(portable), &ratio(minimal)]);
    print!("{table}");
    Ok(())
}

/// The best time of each way, in seconds.
fn measure(ways: &[(&Device, Target); 3], workload: &Workload) -> Result<[f64; 3]> {
    let mut sides = Vec::new();
    for (device, target) in ways {
        let mut options = device.options();
        options.math = Math::Fast;
        options.target = target.clone();
        let uploaded = Uploaded::new(device, workload, Size::Full)?;
        let side = uploaded.translated_with(options)?;
        let mut stream = device.stream()?;
        uploaded.launch_and_check(&side, &mut stream)?;
        sides.push((side, stream));
    }
    let mut best = [f64::INFINITY; 3];
    for _ in 0..ROUNDS {
        for ((side, stream), best) in sides.iter_mut().zip(&mut best) {
            *best = best.min(stream.time(&side.launch)?.as_secs_f64());
        }
    }
    Ok(best)
}
