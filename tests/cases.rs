//! Runs every launch file in `cases/` on the default Vulkan device, and validates every module.

mod support;

use std::fs;
use std::path::{Path, PathBuf};

use libtest_mimic::{Arguments, Trial};
use support::{ptxvk, succeed, tests_folder, validate_file};

/// The second runs the emulations of all that is optional.
const WAYS: [(&str, &[&str]); 3] =
    [("plain", &[]), ("portable", &["--target", "portable"]), ("scheduled", &["--threads", "scheduled"])];

fn main() {
    let mut trials = vec![trial("the_validation_layer_is_on".to_owned(), the_validation_layer_is_on)];
    let root = tests_folder().join("cases");
    for case in folders(&root).iter().flat_map(|group| folders(group)) {
        let name = case.strip_prefix(&root).unwrap().display().to_string();
        for (way, flags) in WAYS {
            let case = case.clone();
            trials.push(trial(format!("{name}::{way}"), move || run(&case, flags)));
        }
        // The other widths of lavapipe's subgroups.
        for width in ["128", "512"].into_iter().filter(|_| name.starts_with("warp")) {
            let case = case.clone();
            trials.push(trial(format!("{name}::{width}"), move || {
                check(ptxvk().env("LP_NATIVE_VECTOR_WIDTH", width), &case)
            }));
        }
        let interpreted = case.clone();
        trials
            .push(trial(format!("{name}::reference"), move || run(&interpreted, &["--device", "reference"])));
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

fn run(case: &Path, flags: &[&str]) {
    check(ptxvk().args(flags), case);
}

fn check(command: &mut std::process::Command, case: &Path) {
    let outcome = succeed(command.arg("run").arg(case.join("launch.toml")));
    assert!((outcome.stdout + &outcome.stderr).contains("as expected"), "the case expects nothing");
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
