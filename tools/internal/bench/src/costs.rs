//! What is spent around a kernel: on launching it, and on translating it.

use std::time::{Duration, Instant};

use ptxvk_bench::Result;
use ptxvk_bench::table::Table;
use ptxvk_bench::twins::Variant;
use ptxvk_bench::workloads::{Problem, SAXPY, Size, Workload};
use ptxvk_runtime::baseline::Baseline;
use ptxvk_runtime::translator::{Kernel, Math, Module};
use ptxvk_runtime::{Device, Shape};

use crate::{ROUNDS, growth, open_device, scaling, sides};

pub fn run(workloads: &[&Workload]) -> Result<()> {
    let device = open_device()?;
    let mut table = Table::new(["measure", "ratio"]);
    let launch =
        "an empty launch in a batch of 1,000, over a shader's dispatch with its bindings and a barrier";
    table.push([launch, &format!("{:.2}", over_bare_dispatches(&device, empty_batch(&device)?)?)]);
    let translation = "translating the kernels under `fast`, over the driver's compiling them";
    table.push([translation, &format!("{:.3}", translating(&device, workloads)?)]);
    println!("{table}");
    scaling::run(&device.options())?;
    growth::run(&[])
}

/// The launches in a batch.
pub const LAUNCHES: usize = 1000;

/// Runs a batch of saxpys of no elements, from recording to completion.
fn empty_batch(device: &Device) -> Result<impl FnMut() -> Result<()> + use<>> {
    let buffers = vec![device.allocate(16)?; 3];
    let kernel = device.load_ptx(SAXPY.name, SAXPY.ptx)?.kernel(SAXPY.name)?;
    let mut stream = device.stream()?;
    Ok(move || {
        let arguments = sides::arguments(&buffers, &[0; 2], 0);
        (0..LAUNCHES).try_for_each(|_| stream.launch(&kernel, Shape::linear(1, 64), &arguments))?;
        Ok(stream.wait()?)
    })
}

/// Of one launch in the best batch.
pub fn print_launch_seconds() -> Result<()> {
    let mut batch = empty_batch(&open_device()?)?;
    let mut best = Duration::MAX;
    for _ in 0..ROUNDS {
        let start = Instant::now();
        batch()?;
        best = best.min(start.elapsed());
    }
    println!("{}", best.as_secs_f64() / LAUNCHES as f64);
    Ok(())
}

/// The time of a batch of empty saxpys that `batch` launches and waits for, over that of the twin's dispatches.
pub fn over_bare_dispatches(device: &Device, mut batch: impl FnMut() -> Result<()>) -> Result<f64> {
    let buffers = vec![device.allocate(16)?; 3];
    // The last has the smallest workgroup: 64 invocations.
    let variant = Variant::to_time(&SAXPY, None).pop().ok_or("saxpy has no twin")?;
    let push_constants = variant.push_constants(&[0; 2], &[]);
    let shader = Baseline::new(device, &variant.spirv(&SAXPY, None)?, &buffers, &push_constants)?;
    let mut stream = device.stream()?;

    let mut best_launches = Duration::MAX;
    let mut best_dispatches = Duration::MAX;
    for _ in 0..ROUNDS {
        let start = Instant::now();
        batch()?;
        best_launches = best_launches.min(start.elapsed());

        let start = Instant::now();
        (0..LAUNCHES).try_for_each(|_| shader.dispatch(&mut stream, [1; 3]))?;
        stream.wait()?;
        best_dispatches = best_dispatches.min(start.elapsed());
    }
    Ok(best_launches.div_duration_f64(best_dispatches))
}

/// Each kernel as the runtime would translate it for its block.
fn translating(device: &Device, workloads: &[&Workload]) -> Result<f64> {
    let mut translating = Duration::ZERO;
    let mut compiling = Duration::ZERO;
    for workload in workloads {
        let problem = (workload.problem)(Size::Small);
        let module = Module::parse(workload.name, workload.ptx)?;
        let mut options = device.options();
        options.math = Math::Fast;
        options.block = Some(problem.shape.block);
        options.small_grid = true;
        let start = Instant::now();
        let kernel = module.translate(workload.name, &options)?;
        translating += start.elapsed();
        compiling += compile(device, workload, &problem, kernel)?;
    }
    Ok(translating.div_duration_f64(compiling))
}

/// Some drivers compile at the first dispatch, so this is how much longer that takes than the second.
fn compile(device: &Device, workload: &Workload, problem: &Problem, kernel: Kernel) -> Result<Duration> {
    let zeros = vec![device.allocate(1 << 20)?; problem.inputs.len() + 1];
    let arguments = sides::arguments(&zeros, &problem.scalars, workload.unused_pointers);
    let one_block = Shape::new([1; 3], problem.shape.block).with_shared(problem.shape.shared_bytes);
    let mut stream = device.stream()?;
    let start = Instant::now();
    let kernel = device.load_translated(vec![kernel])?.kernel(workload.name)?;
    let mut launch = || {
        stream.launch(&kernel, one_block, &arguments)?;
        stream.wait().map(|()| start.elapsed())
    };
    let first = launch()?;
    let both = launch()?;
    Ok(first.saturating_sub(both - first))
}
