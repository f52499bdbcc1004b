//! Times translated kernels beside their twins, on one device in one interleaved run.

use std::path::Path;

use ptxvk_bench::Result;
use ptxvk_bench::table::{Table, geometric_mean, ratio};
use ptxvk_bench::twins::Variant;
use ptxvk_bench::workloads::{Size, Workload};
use ptxvk_runtime::Device;
use ptxvk_runtime::translator::Math;
use serde_json::{Map, json};

use crate::args::Arguments;
use crate::sides::Uploaded;
use crate::{ROUNDS, chart, open_device};

pub fn run(workloads: &[&Workload], arguments: &Arguments) -> Result<()> {
    let device = open_device()?;
    let info = device.info();
    println!("{} ({}); best of {ROUNDS}\n", info.name, info.driver);

    let mut table = Table::new(["kernel", "GLSL ms", "`fast` over GLSL", "`exact` over GLSL"]);
    let mut kernels = Map::new();
    let mut ratios = Vec::new();
    for workload in workloads {
        eprintln!("timing {}", workload.name);
        let [glsl, fast, exact] = measure(&device, workload, arguments.shaders.as_deref())?;
        let [fast, exact] = [fast / glsl, exact / glsl];
        let cells = [glsl * 1e3, fast, exact].map(|figure| format!("{figure:.2}"));
        table.push([workload.name.to_owned()].into_iter().chain(cells));
        let figures = json!({ "fast": fast, "exact": exact, "glsl_seconds": glsl });
        kernels.insert(workload.name.to_owned(), figures);
        ratios.push((workload.name, [fast, exact]));
    }
    let [fast, exact] = [0, 1].map(|side| geometric_mean(ratios.iter().map(|(_, both)| both[side])));
    table.push(["geometric mean", "", &ratio(fast), &ratio(exact)]);
    print!("{table}");

    if let Some(path) = &arguments.chart {
        std::fs::write(path, chart::draw(&ratios))?;
    }
    if arguments.json {
        println!("{}", json!({ "fast": fast, "exact": exact, "kernels": kernels, "device": info.name }));
    }
    Ok(())
}

/// The best times in seconds of the twin, and of the kernel under fast and exact arithmetic.
fn measure(device: &Device, workload: &Workload, precompiled: Option<&Path>) -> Result<[f64; 3]> {
    let uploaded = Uploaded::new(device, workload, Size::Full)?;
    let mut sides = vec![uploaded.translated(Math::Fast)?, uploaded.translated(Math::Exact)?];
    for variant in Variant::to_time(workload, Some(device.target())) {
        sides.push(uploaded.twin(variant, precompiled)?);
    }
    // The first launch also has the driver compile.
    let mut stream = device.stream()?;
    sides.iter().try_for_each(|side| uploaded.launch_and_check(side, &mut stream))?;

    let mut best = vec![f64::INFINITY; sides.len()];
    for _ in 0..ROUNDS {
        for (side, best) in sides.iter().zip(&mut best) {
            *best = best.min(stream.time(&side.launch)?.as_secs_f64());
        }
    }
    let twin = best[2..].iter().copied().fold(f64::INFINITY, f64::min);
    Ok([twin, best[0], best[1]])
}
