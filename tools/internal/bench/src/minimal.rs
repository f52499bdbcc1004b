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
    let forced = minimal.target().restricted_to(&Target::minimal());
    let mut without_subgroups = forced.clone();
    without_subgroups.subgroup_size = None;
    let ways = [
        (&own, own.target().clone()),
        (&minimal, forced),
        (&minimal, without_subgroups),
        (&own, own.target().restricted_to(&Target::portable())),
    ];
    println!("{} ({}); best of {ROUNDS}\n", own.info().name, own.info().driver);

    let mut table = Table::new([
        "kernel",
        "own target, ms",
        "`minimal` over that",
        "the same without subgroups",
        "`portable`",
    ]);
    let mut ratios = Vec::new();
    for workload in workloads {
        eprintln!("timing {}", workload.name);
        let [own, others @ ..] = measure(&ways, workload)?;
        let over_own = others.map(|seconds| seconds / own);
        let first_cells = [workload.name.to_owned(), format!("{:.2}", own * 1e3)];
        table.push(first_cells.into_iter().chain(over_own.map(Some).map(ratio)));
        ratios.push(over_own);
    }
    let means = [0, 1, 2].map(|way| ratio(geometric_mean(ratios.iter().map(|all| all[way]))));
    table.push(["geometric mean".to_owned(), String::new()].into_iter().chain(means));
    print!("{table}");
    Ok(())
}

/// The best time of each way, in seconds.
fn measure(ways: &[(&Device, Target); 4], workload: &Workload) -> Result<[f64; 4]> {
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
    let mut best = [f64::INFINITY; 4];
    for _ in 0..ROUNDS {
        for ((side, stream), best) in sides.iter_mut().zip(&mut best) {
            *best = best.min(stream.time(&side.launch)?.as_secs_f64());
        }
    }
    Ok(best)
}
