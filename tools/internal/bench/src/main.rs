//! Measures translated kernels beside the same algorithms in GLSL. `docs/performance.md` describes the measures.

mod args;
mod chart;
mod costs;
mod cuda;
mod executed;
mod first_launches;
mod growth;
mod host;
mod minimal;
mod scaling;
mod sides;
mod timing;

use std::process::ExitCode;

use args::{Arguments, Measure};
use ptxvk_bench::{Result, twins};
use ptxvk_runtime::{Device, DeviceOptions};

/// A time is the best of so many.
const ROUNDS: usize = 15;

fn main() -> ExitCode {
    match Arguments::parse().and_then(|arguments| run(&arguments)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(arguments: &Arguments) -> Result<()> {
    if let Some(folder) = &arguments.write_shaders {
        return arguments.workloads()?.iter().try_for_each(|workload| twins::write_timed(workload, folder));
    }
    match arguments.measure {
        Measure::Times => timing::run(&arguments.workloads()?, arguments),
        Measure::Executed => executed::run(&arguments.workloads()?),
        Measure::Growth => growth::run(&arguments.names),
        Measure::FirstLaunches => first_launches::run(&arguments.names),
        Measure::Cuda => cuda::run(&arguments.workloads()?, arguments.json),
        Measure::Minimal => minimal::run(&arguments.workloads()?),
        Measure::Launch => costs::print_launch_seconds(),
        Measure::Host => host::run(),
        Measure::Costs => costs::run(&arguments.workloads()?),
    }
}

/// The one that `PTXVK_DEVICE` names, with no cache.
fn open_device() -> Result<Device> {
    Ok(Device::open_with(&device_options())?)
}

fn device_options() -> DeviceOptions {
    let mut options = DeviceOptions::default();
    options.selector = std::env::var("PTXVK_DEVICE").ok();
    options.cache = None;
    options
}
