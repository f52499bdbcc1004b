//! Times translated kernels beside the same algorithms in GLSL, on one device in one interleaved run.
//!
//! Arguments: the names of the workloads to run if not all, and these flags. `PTXVK_DEVICE` picks the device.
//!
//! - `--json` adds a line for programs, and `--chart FILE` writes an SVG.
//! - `--write-shaders DIR` only compiles the shaders, and `--shaders DIR` takes them from there.
//! - `--cuda` times the PTX on NVIDIA's driver instead.
//! - `--costs` measures launching and translating instead.

mod chart;
mod costs;
mod cuda;
mod scaling;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use ptxvk_bench::workloads::{self, Workload};
use ptxvk_bench::{PTX, Result, shaders};
use ptxvk_runtime::baseline::Baseline;
use ptxvk_runtime::translator::{self, Math};
use ptxvk_runtime::{Argument, Buffer, Device, DeviceOptions, Stream};
use serde_json::{Map, json};

type Launch<'a> = dyn Fn(&mut Stream) -> ptxvk_runtime::Result<()> + 'a;

const ROUNDS: usize = 15;

/// One way to compute a workload, into a buffer of its own.
struct Side {
    output: Buffer,
    launch: Box<Launch<'static>>,
}

fn main() -> ExitCode {
    run().map_or_else(
        |error| {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn run() -> Result<()> {
    let (mut as_json, mut mode, mut read_from, mut write_to) = (false, None, None, None);
    let (mut arguments, mut names, mut chart) = (std::env::args().skip(1), Vec::new(), None);
    while let Some(argument) = arguments.next() {
        let mut path = || arguments.next().map(PathBuf::from).ok_or(format!("`{argument}` needs a path"));
        match argument.as_str() {
            "--json" => as_json = true,
            "--cuda" | "--costs" => mode = Some(argument),
            "--chart" => chart = Some(path()?),
            "--shaders" => read_from = Some(path()?),
            "--write-shaders" => write_to = Some(path()?),
            _ => names.push(argument),
        }
    }
    let mut workloads = Vec::from(workloads::ALL.map(|make| make()));
    if let Some(unknown) = names.iter().find(|&name| workloads.iter().all(|workload| workload.name != name)) {
        return Err(format!("there is no workload `{unknown}`").into());
    }
    workloads.retain(|workload| names.is_empty() || names.iter().any(|name| name == workload.name));
    if let Some(folder) = write_to {
        return workloads.iter().try_for_each(|workload| shaders::write(workload, &folder));
    }
    if mode.as_deref() == Some("--cuda") {
        return cuda::run(&workloads, as_json);
    }
    let mut options = DeviceOptions::default();
    (options.selector, options.cache) = (std::env::var("PTXVK_DEVICE").ok(), None);
    let device = Device::open_with(&options)?;
    if mode.is_some() {
        return costs::run(&device, &workloads).and_then(|()| scaling::run(&device.options()));
    }

    println!(
        "{} ({}); best of {ROUNDS}, translated time over GLSL time",
        device.info().name,
        device.info().driver
    );
    println!("{:<16}{:>10}{:>8}{:>8}", "kernel", "GLSL ms", "fast", "exact");
    let (mut kernels, mut ratios) = (Map::new(), Vec::new());
    for workload in &workloads {
        let [glsl, fast, exact] = measure(&device, workload, read_from.as_deref())?;
        let [fast, exact] = [fast / glsl, exact / glsl];
        println!("{:<16}{:>10.2}{fast:>8.2}{exact:>8.2}", workload.name, glsl * 1e3);
        kernels
            .insert(workload.name.to_owned(), json!({ "fast": fast, "exact": exact, "glsl_seconds": glsl }));
        ratios.push((workload.name, [fast, exact]));
    }
    chart.map(|path| std::fs::write(path, chart::draw(&ratios))).transpose()?;
    let mean = |side: usize| {
        ratios.iter().map(|(_, both)| both[side]).product::<f64>().powf(1.0 / ratios.len() as f64)
    };
    let [fast, exact] = [0, 1].map(mean);
    println!("{:<26}{fast:>8.2}{exact:>8.2}", "geometric mean");
    if as_json {
        println!(
            "{}",
            json!({ "fast": fast, "exact": exact, "kernels": kernels, "device": device.info().name })
        );
    }
    Ok(())
}

/// The best times in seconds of the shader, and of the kernel under fast and exact arithmetic.
fn measure(device: &Device, workload: &Workload, precompiled: Option<&Path>) -> Result<[f64; 3]> {
    let mut stream = device.stream()?;
    let mut inputs = Vec::new();
    for data in &workload.inputs {
        stream.write(inputs.push_mut(device.allocate(size_of_val(&data[..]) as u64)?), data)?;
    }
    let mut sides = vec![
        ("fast", translated(device, workload, &inputs, Math::Fast)?),
        ("exact", translated(device, workload, &inputs, Math::Exact)?),
    ];
    for &each in shaders::widths(workload) {
        sides.push((
            "GLSL",
            shader(device, workload, &inputs, &shaders::spirv(workload, each, precompiled)?)?,
        ));
    }
    // The first launch also has the driver compile.
    for (name, side) in &sides {
        (side.launch)(&mut stream)?;
        workload.check(name, &stream.read(&side.output)?)?;
    }
    let mut best = [f64::INFINITY; 4];
    for _ in 0..ROUNDS {
        for ((_, side), best) in sides.iter().zip(&mut best) {
            *best = best.min(stream.time(&side.launch)?.as_secs_f64());
        }
    }
    Ok([best[2].min(best[3]), best[0], best[1]])
}

fn with_output(device: &Device, workload: &Workload, inputs: &[Buffer]) -> Result<(Buffer, Vec<Buffer>)> {
    let output = device.allocate(4 * workload.expected.len() as u64)?;
    Ok((output.clone(), [inputs, &[output]].concat()))
}

/// The kernel under fast arithmetic, as the runtime would translate it for its block.
fn translate(
    workload: &Workload,
    module: &translator::Module,
    mut options: translator::Options,
) -> Result<translator::Kernel> {
    (options.math, options.block, options.small_grid) = (Math::Fast, Some(workload.shape.block), true);
    Ok(module.translate(workload.name, &options)?)
}

fn translated(device: &Device, workload: &Workload, inputs: &[Buffer], math: Math) -> Result<Side> {
    let module = translator::Module::parse("kernels.ptx", PTX)?;
    let mut options = device.options();
    options.math = math;
    let kernel = device.load(Arc::new(module), options)?.kernel(workload.name)?;
    let ((output, buffers), scalars, shape) =
        (with_output(device, workload, inputs)?, workload.scalars.clone(), workload.shape);
    let launch = Box::new(move |stream: &mut Stream| {
        let arguments: Vec<_> =
            buffers.iter().map(Argument::from).chain(scalars.iter().map(|&bits| bits.into())).collect();
        stream.launch(&kernel, shape, &arguments)
    });
    Ok(Side { output, launch })
}

fn shader(device: &Device, workload: &Workload, inputs: &[Buffer], spirv: &[u32]) -> Result<Side> {
    let ((output, buffers), grid) = (with_output(device, workload, inputs)?, workload.shape.grid);
    let baseline = Baseline::new(device, spirv, &buffers, bytemuck::cast_slice(&workload.scalars))?;
    Ok(Side { output, launch: Box::new(move |stream| baseline.dispatch(stream, grid)) })
}
