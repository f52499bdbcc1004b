//! Runs every launch file in `cases/` on the default Vulkan device and on simulated GPUs, and validates every module.
//!
//! Each case meets two of the simulated GPUs. With `--include-ignored` it meets all, under every setting, and the cases
//! that are slow to compile run under `minimal` too.

mod support;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use libtest_mimic::{Arguments, Trial};
use ptxvk_runtime::{Device, DeviceOptions};
use ptxvk_translator::{Capability, Target};
use support::gpu::Gpu;
use support::{Outcome, finish, ptxvk, succeed, tests_folder, validate_file};

/// The second runs the emulations of all that is optional.
const WAYS: [(&str, &[&str]); 3] =
    [("plain", &[]), ("portable", &["--target", "portable"]), ("scheduled", &["--threads", "scheduled"])];

/// These are refused where there are no 64-bit atomics. Every other case passes everywhere.
const WITH_WIDE_ATOMICS: [&str; 5] = [
    "grammar/mmio_acquire",
    "memory/atomics_float",
    "memory/atomics_integer",
    "memory/generic_atomics",
    "producers/clang_cuda_o2_warp",
];

/// That of the device which the command chooses.
static DEFAULT_TARGET: LazyLock<Target> = LazyLock::new(|| {
    let mut options = DeviceOptions::default();
    options.selector = std::env::var("PTXVK_DEVICE").ok();
    Device::open_with(&options).unwrap().target().clone()
});

const SAMPLED_ONE_IN: usize = 18;

fn main() {
    let mut trials = vec![trial("the_validation_layer_is_on".to_owned(), the_validation_layer_is_on)];
    let root = tests_folder().join("cases");
    for (index, case) in folders(&root).iter().flat_map(|group| folders(group)).enumerate() {
        let name = case.strip_prefix(&root).unwrap().display().to_string();
        for (way, flags) in WAYS {
            let case = case.clone();
            trials.push(trial(format!("{name}::{way}"), move || run(&case, flags, &DEFAULT_TARGET)));
        }
        let is_slow = name.starts_with("hopper") || name.starts_with("blackwell");
        for (way, target) in
            [("minimal", "minimal".to_owned()), ("no-subgroups", minimal_without_subgroups())]
        {
            let case = case.clone();
            let minimal = trial(format!("{name}::{way}"), move || run_minimal(&mut ptxvk(), &case, &target));
            trials.push(minimal.with_ignored_flag(is_slow));
        }
        // Subgroups as wide as a warp and wider, with no promise of reconvergence.
        for profile in ["nvidia", "amd"].into_iter().filter(|_| name.starts_with("warp")) {
            let case = case.clone();
            trials.push(trial(format!("{name}::simulated::{profile}::minimal"), move || {
                run_minimal(Gpu::new(profile).attach(&mut ptxvk()), &case, "minimal")
            }));
        }
        // The other widths of lavapipe's subgroups.
        for width in ["128", "512"].into_iter().filter(|_| name.starts_with("warp")) {
            let case = case.clone();
            trials.push(trial(format!("{name}::{width}"), move || {
                check(ptxvk().env("LP_NATIVE_VECTOR_WIDTH", width), &case, &DEFAULT_TARGET)
            }));
        }
        for (position, (way, gpu)) in simulations().into_iter().enumerate() {
            let (case, is_sampled) = (case.clone(), (position + 7 * index) % SAMPLED_ONE_IN == 0);
            let name = format!("{name}::simulated::{}::{way}", gpu.profile);
            trials.push(trial(name, move || simulate(&case, &gpu)).with_ignored_flag(!is_sampled));
        }
        let interpreted = case.clone();
        trials.push(trial(format!("{name}::reference"), move || interpret(&interpreted)));
        trials.push(trial(format!("{name}::valid"), move || validate(&case)));
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}

fn trial(name: String, test: impl FnOnce() + Send + 'static) -> Trial {
    Trial::test(name, || {
        test();
        Ok(())
    })
}

fn folders(parent: &Path) -> Vec<PathBuf> {
    let mut found: Vec<_> = fs::read_dir(parent)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.is_dir())
        .collect();
    found.sort();
    found
}

/// The loader skips a layer that is missing, which would leave the tests blind.
fn the_validation_layer_is_on() {
    let outcome = succeed(ptxvk().arg("devices").env("VK_LOADER_DEBUG", "layer"));
    assert!(
        outcome
            .stderr
            .lines()
            .any(|line| line.contains("Insert instance layer") && line.contains("KHRONOS_validation"))
    );
}

fn run(case: &Path, flags: &[&str], target: &Target) {
    check(ptxvk().args(flags), case, target);
}

/// `target` is the profile's name, or a variant of it as JSON.
fn run_minimal(command: &mut Command, case: &Path, target: &str) {
    check(command.args(["--target", target]), case, &Target::minimal());
}

/// Only the unchanged profile leaves a device its subgroups. This change does nothing else, since a device keeps its
/// own workarounds.
fn minimal_without_subgroups() -> String {
    let mut target = Target::minimal();
    target.workarounds.clear();
    assert_eq!(Target::profile("nvidia").unwrap().restricted_to(&target).subgroup_size, None);
    serde_json::to_string(&target).unwrap()
}

fn interpret(case: &Path) {
    assert_passed(launch(ptxvk().args(["--device", "reference"]), case));
}

/// Each GPU under both kinds of arithmetic and of races, each time with another seed.
fn simulations() -> Vec<(String, Gpu)> {
    let settings = [("worst", "report"), ("vendor", "stale"), ("vendor", "report"), ("worst", "stale")];
    let configure = |((arithmetic, races), seed), gpu: Gpu| {
        let gpu = if gpu.profile == "apple" && arithmetic == "vendor" { Gpu::metal() } else { gpu };
        (
            format!("{arithmetic}-{races}"),
            gpu.with("ARITHMETIC", arithmetic).with("RACES", races).with("SEED", seed),
        )
    };
    Gpu::all()
        .flat_map(|gpu| settings.into_iter().zip(1..).map(move |way| configure(way, gpu.clone())))
        .collect()
}

fn simulate(case: &Path, gpu: &Gpu) {
    check(gpu.attach(&mut ptxvk()), case, &Target::profile(gpu.profile).unwrap());
}

/// `target` has the atomics of the device that the command runs on.
fn check(command: &mut Command, case: &Path, target: &Target) {
    let outcome = launch(command, case);
    let is_lacking = |atomics: &Capability| {
        !target.capabilities.contains(atomics) && outcome.stderr.contains(&format!("which lacks `{atomics}`"))
    };
    let is_rightly_refused = WITH_WIDE_ATOMICS.iter().any(|name| case.ends_with(name))
        && [Capability::GlobalAtomics64, Capability::SharedAtomics64].iter().any(is_lacking);
    if !is_rightly_refused {
        assert_passed(outcome);
    }
}

fn launch(command: &mut Command, case: &Path) -> Outcome {
    finish(command.arg("run").arg(case.join("launch.toml")))
}

fn assert_passed(outcome: Outcome) {
    let said = outcome.stdout + &outcome.stderr;
    assert!(outcome.status == Some(0) && said.contains("as expected"), "{said}");
}

fn validate(case: &Path) {
    // The validation layer sees the modules that run.
    for flags in [&[][..], &["--target", "nvidia"], &["--target", "amd", "--math", "fast"]] {
        let output = tempfile::tempdir().unwrap();
        succeed(
            ptxvk().arg("translate").arg(case.join("kernel.ptx")).arg("-o").arg(output.path()).args(flags),
        );
        let files = fs::read_dir(&output).unwrap().map(|entry| entry.unwrap().path());
        let modules: Vec<_> =
            files.filter(|path| path.extension().is_some_and(|extension| extension == "spv")).collect();
        assert!(!modules.is_empty());
        modules.iter().for_each(|module| validate_file(module));
    }
}
