//! Opens the device that the flags choose, and starts a job on it.

use std::collections::BTreeSet;
use std::io::{IsTerminal, Write};

use ptxvk_device::{Device, KernelOptions, LowMemory, Settings, Vulkan};
use ptxvk_launch_file::{Job, Launch, Session, names};
use ptxvk_translator::Options;

use crate::args::Common;
use crate::guard;
use crate::report::Result;

/// The device that the user chose, if any.
pub fn selector(common: &Common) -> Option<String> {
    common.device.clone().or_else(|| std::env::var("PTXVK_DEVICE").ok()).filter(|name| !name.is_empty())
}

pub fn settings(common: &Common) -> Settings {
    Settings {
        math: common.math.unwrap_or_default(),
        profile: common.target.as_ref().map(|profile| profile.target.clone()),
        thread_form: common.threads,
        warp_size: common.warp_size,
        on_slow_compilation: Some(announce),
        ..Settings::default()
    }
}

pub fn settings_for(job: &Job, common: &Common) -> Settings {
    Settings {
        low_memory: job.low_memory_bytes().map(|bytes| LowMemory { bytes }),
        does_without: job.code.does_without(),
        ..settings(common)
    }
}

/// Names a kernel that is slow to compile, if somebody is watching.
fn announce(kernel: &str) {
    if std::io::stderr().is_terminal() {
        let _ = writeln!(std::io::stderr(), "compiling `{}`", names::demangle(kernel));
    }
}

/// For a command that needs no device. Only the flag makes it use one; the variable is for the others.
pub fn translation_options(common: &Common) -> Result<Options> {
    let mut options = match &common.device {
        Some(selector) => {
            let open = || Vulkan::open(Some(selector), &settings(common));
            guard::compiling(common.timeout_seconds(), open)?.options().clone()
        }
        None => settings(common).options(None),
    };
    options.stack_bytes = common.stack;
    Ok(options)
}

/// Opens the chosen device, and readies it for all of a job's launches.
pub fn open_for<'a>(job: &'a Job, common: &Common) -> Result<Session<'a>> {
    let open = || ptxvk_device::open(selector(common).as_deref(), &settings_for(job, common));
    let device = guard::compiling(common.timeout_seconds(), open)?;
    start(job, &job.launches, &*device, common)
}

/// Readies a device for these of a job's launches.
pub fn start<'a>(
    job: &'a Job,
    launches: &[Launch],
    device: &dyn Device,
    common: &Common,
) -> Result<Session<'a>> {
    let kernels = BTreeSet::from_iter(launches.iter().map(|launch| launch.kernel.as_str()));
    guard::keep_kernels(names::list(&Vec::from_iter(kernels)));
    let options = KernelOptions { stack_bytes: common.stack, ..KernelOptions::default() };
    Ok(guard::compiling(common.timeout_seconds(), || Session::start(job, launches, device, &options))?)
}
