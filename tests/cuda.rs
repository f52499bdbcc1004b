//! `--device cuda`, against a mock of NVIDIA's driver. This shows what is asked of the driver, not that the
//! real one agrees.
#![cfg(target_os = "linux")]

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::support::{Outcome, finish, ptxvk, succeed, tests_folder};

const MODULE: &str = ".version 6.0\n.target sm_50\n.address_size 64\n.global .u32 bias;
    .visible .entry add(.param .u64 data, .param .u32 amount) { ret; }\n";

/// The folder that holds the mock.
static MOCK: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("mock-driver");
    fs::create_dir_all(&folder).unwrap();
    succeed(
        Command::new("rustc")
            .args(["--edition=2024", "--crate-type=cdylib", "-o"])
            .arg(folder.join("libcuda.so.1"))
            .arg(tests_folder().join("mock_nvidia_driver.rs")),
    );
    folder
});

fn run(driver: &Path, module: &str, launches: &str) -> Outcome {
    command("run", driver, module, launches)
}

fn command(name: &str, driver: &Path, module: &str, launches: &str) -> Outcome {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("kernel.ptx"), module).unwrap();
    fs::write(folder.path().join("launch.toml"), format!("module = 'kernel.ptx'\n{launches}")).unwrap();
    for (name, shape) in [("row.npy", "(6,)"), ("image.npy", "(2, 3)"), ("colours.npy", "(1, 2, 3)")] {
        let header = format!("{{'descr': '|u1', 'fortran_order': False, 'shape': {shape}}}");
        let header = format!("{header:<117}\n");
        let bytes = [b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes(), &[1, 2, 3, 4, 5, 6]].concat();
        fs::write(folder.path().join(name), bytes).unwrap();
    }
    let arguments = [name, "launch.toml", "--device", "cuda"];
    finish(ptxvk().args(arguments).current_dir(&folder).env("LD_LIBRARY_PATH", driver))
}

#[track_caller]
fn check(outcome: &Outcome, status: i32, messages: &[&str]) {
    assert_eq!(outcome.status, Some(status), "{}", outcome.stderr);
    for message in messages {
        assert!(outcome.stderr.contains(message), "`{message}` is not in:\n{}", outcome.stderr);
    }
}

#[test]
fn a_missing_driver_is_a_device_fault() {
    // An empty file hides the real driver on a machine that has one.
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("libcuda.so.1"), "").unwrap();
    check(&run(folder.path(), MODULE, ""), 3, &["NVIDIA's driver cannot be loaded", "libcuda.so.1"]);
}

#[test]
fn buffers_variables_and_launches_reach_the_driver() {
    let launches = "
        buffers.given = { type = 'u32', values = [1, 2, 3], expect = [1, 112, 113] }
        buffers.zeroed = { type = 'u32', expect = [107, 0] }
        variables.bias = { type = 'u32', values = [100], expect = [100] }
        launch = [
            { kernel = 'add', grid = [2, 3, 4], block = [1, 5, 6], shared = 64, args = ['given+4', 10] },
            { kernel = 'add', grid = [1], block = [1], args = ['zeroed', 7] },
        ]";
    let outcome = run(&MOCK, MODULE, launches);
    check(&outcome, 0, &["attribute 8 = 64\nlaunch [2, 3, 4] [1, 5, 6] 64\nlaunch [1, 1, 1] [1, 1, 1] 0\n"]);
    assert_eq!(outcome.stdout.matches("as expected").count(), 3);
}

#[test]
fn textures_become_objects() {
    check(
        &run(&MOCK, MODULE, "textures.t = { file = 'row.npy' }"),
        0,
        &["array 6x0, 1 of format 1", "array 4 holds [1, 2, 3, 4, 5, 6]", "sampled with [1, 1, 1, 0, 1]"],
    );
    let image = "[textures.t]
        file = 'image.npy'
        filter = 'linear'
        address = 'mirror'
        normalized_coords = true
        read = 'normalized'";
    check(
        &run(&MOCK, MODULE, image),
        0,
        &["pitched 3x2, 1 of format 1, ending in 6", "sampled with [2, 2, 2, 1, 2]"],
    );
}

#[test]
fn a_refused_module_shows_the_compilers_log() {
    let outcome = run(&MOCK, &format!("// unwelcome\n{MODULE}"), "");
    check(&outcome, 2, &["refuses the module: CUDA_ERROR_INVALID_PTX\nline 1: unwelcome\n"]);
}

#[test]
fn a_fault_in_a_kernel_is_named() {
    let outcome = run(&MOCK, MODULE, "launch = [{ kernel = 'add', grid = [1], block = [1], args = [0, 0] }]");
    check(&outcome, 3, &["cuCtxSynchronize failed with CUDA_ERROR_ILLEGAL_ADDRESS (700)"]);
}

#[test]
fn what_it_cannot_do_is_refused_by_name() {
    check(&run(&MOCK, &MODULE.replace("size 64", "size 32"), ""), 3, &["32-bit addresses"]);
    let with_reference = format!("{MODULE}.global .texref t;");
    let outcome = run(&MOCK, &with_reference, "textures.t = { file = 'row.npy' }");
    check(&outcome, 3, &["texture references, such as `t`"]);
    check(&run(&MOCK, MODULE, "textures.t = { file = 'colours.npy' }"), 3, &["three channels"]);
    let bordered = "textures.t = { file = 'row.npy', address = 'border', border = [1, 2, 3, 4] }";
    check(&run(&MOCK, MODULE, bordered), 3, &["border colours"]);
    let surface = "buffers.x = { file = 'row.npy' }\nsurfaces.s = { buffer = 'x' }";
    check(&run(&MOCK, MODULE, surface), 3, &["no surfaces"]);
}

#[test]
fn launches_are_timed_by_the_clock_of_the_device() {
    let launches = "buffers.x = { type = 'u32', count = 1 }
        launch = [{ kernel = 'add', grid = [1], block = [1], args = ['x', 1] }]";
    let outcome = command("bench", &MOCK, MODULE, launches);
    assert!(outcome.stdout.contains("125.0000    125.0000  add"), "{}{}", outcome.stdout, outcome.stderr);
}
