//! Runs each `TEST` of the C files in `clients/`, in a process of its own for each device.
//!
//! The start of a test's name chooses the devices. Where the arithmetic is exact, it must print the same on all of them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::sync::{Arc, OnceLock};

use libtest_mimic::{Arguments, Failed, Trial};

const C_FLAGS: [&str; 8] =
    ["-std=gnu17", "-O1", "-Wall", "-Werror", "-Wno-int-conversion", "-ldl", "-lpthread", "-lm"];

#[derive(Clone, Copy, Debug)]
enum Device {
    Interpreter,
    Vulkan,
    /// It has fast arithmetic.
    Simulated(&'static str),
}

fn devices_for(test: &str) -> &'static [Device] {
    if test.starts_with("matrix_units") {
        &[Device::Interpreter, Device::Simulated("nvk"), Device::Simulated("rdna3")]
    } else if test.starts_with("large") {
        &[Device::Vulkan]
    } else {
        &[Device::Interpreter, Device::Vulkan]
    }
}

/// A C file, which is compiled when the first of its tests runs.
struct Client {
    source: PathBuf,
    program: PathBuf,
    compiled: OnceLock<Result<String, Failed>>,
}

impl Client {
    fn test(&self, test: &str) -> Result<(), Failed> {
        let compile =
            || output_of(Command::new("cc").arg(&self.source).arg("-o").arg(&self.program).args(C_FLAGS));
        self.compiled.get_or_init(compile).clone()?;
        let mut exact_outputs = BTreeSet::new();
        for &device in devices_for(test) {
            let failed = |error: Failed| format!("on {device:?}: {}", error.message().unwrap_or_default());
            let output = self.run(test, device).map_err(failed)?;
            if !matches!(device, Device::Simulated(_)) {
                exact_outputs.insert(output);
            }
        }
        if exact_outputs.len() > 1 {
            return Err(format!("the devices give different bits: {exact_outputs:#?}").into());
        }
        Ok(())
    }

    fn run(&self, test: &str, device: Device) -> Result<String, Failed> {
        let folder = tempfile::tempdir()?;
        let mut command = Command::new(&self.program);
        command.arg(test).current_dir(&folder).env("XDG_CACHE_HOME", folder.path());
        command.env("LIBCUDA", library("libcuda")?);
        command.env("LIBCUBLAS_12", library("cublas_12")?).env("LIBCUBLAS_13", library("cublas_13")?);
        match device {
            Device::Interpreter => command.env("PTXVK_DEVICE", "reference").env("PTXVK_MATH", "exact"),
            Device::Vulkan => command.env("PTXVK_MATH", "exact"),
            Device::Simulated(profile) => command
                .envs(ptxvk_simulator::environment(profile)?)
                .env_remove("PTXVK_DEVICE")
                // Debian 12's validation layer drops the features that it does not know.
                .env_remove("VK_INSTANCE_LAYERS")
                .env("PTXVK_MATH", "fast"),
        };
        output_of(&mut command)
    }
}

/// Cargo builds the libraries that a test depends on beside it.
fn library(name: &str) -> std::io::Result<PathBuf> {
    Ok(std::env::current_exe()?.with_file_name(format!("libptxvk_{name}.so")))
}

fn output_of(command: &mut Command) -> Result<String, Failed> {
    let output = command.output()?;
    if !output.status.success() {
        return Err(format!("{}\n{}", output.status, String::from_utf8_lossy(&output.stderr)).into());
    }
    Ok(String::from_utf8(output.stdout)?)
}

fn trials_of(source: PathBuf, programs: &Path) -> std::io::Result<Vec<Trial>> {
    let text = std::fs::read_to_string(&source)?;
    let group = source.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    let client = Arc::new(Client { source, program: programs.join(&group), compiled: OnceLock::new() });
    let trial = |(test, _): (&str, &str)| {
        let (client, test) = (client.clone(), test.to_owned());
        Trial::test(format!("{group}::{test}"), move || client.test(&test))
    };
    Ok(text.lines().filter_map(|line| line.strip_prefix("TEST(")?.split_once(')')).map(trial).collect())
}

fn main() -> std::io::Result<ExitCode> {
    let programs = tempfile::tempdir()?;
    let mut trials = Vec::new();
    for entry in std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/clients"))? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "c") {
            trials.extend(trials_of(path, programs.path())?);
        }
    }
    Ok(libtest_mimic::run(&Arguments::from_args(), trials).exit_code())
}
