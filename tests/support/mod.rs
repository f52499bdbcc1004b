//! What the end-to-end tests share. Each uses a part of it.
#![allow(dead_code)]

pub mod both;
pub mod folder;
pub mod gpu;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use rspirv::binary::Assemble;
use rspirv::spirv::ExecutionMode;

/// A kernel that waits for a thread that never runs would otherwise hang the tests.
const PATIENCE: Duration = Duration::from_secs(180);

pub struct Outcome {
    /// Absent if a signal ended the process.
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

pub fn tests_folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests")
}

/// The binary, with the validation layer on.
pub fn ptxvk() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_ptxvk"));
    command.env("VK_INSTANCE_LAYERS", "VK_LAYER_KHRONOS_validation").stdin(Stdio::null());
    command
}

/// Runs a command to its end, and fails if the validation layer speaks.
pub fn finish(command: &mut Command) -> Outcome {
    let folder = tempfile::tempdir().unwrap();
    let [stdout, stderr] = ["stdout", "stderr"].map(|name| folder.path().join(name));
    command.stdout(fs::File::create(&stdout).unwrap()).stderr(fs::File::create(&stderr).unwrap());
    let mut child = command.spawn().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    let start = Instant::now();
    let status = loop {
        if let Some(status) = child.try_wait().unwrap() {
            break status.code();
        }
        if start.elapsed() > PATIENCE {
            child.kill().and_then(|()| child.wait()).unwrap();
            panic!("{command:?} does not end");
        }
        std::thread::sleep(Duration::from_millis(5));
    };
    let [stdout, stderr] =
        [stdout, stderr].map(|path| String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned());
    for text in [&stdout, &stderr] {
        assert!(
            !["Validation Error", "Validation Warning", "VUID-"].iter().any(|mark| text.contains(mark)),
            "{text}"
        );
    }
    Outcome { status, stdout, stderr }
}

pub fn succeed(command: &mut Command) -> Outcome {
    let outcome = finish(command);
    assert_eq!(outcome.status, Some(0), "{command:?}\n{}{}", outcome.stdout, outcome.stderr);
    outcome
}

pub fn validate_file(module: &Path) {
    validate(&bytemuck::pod_collect_to_vec(&fs::read(module).unwrap()));
}

/// Debian 12's validator predates maximal reconvergence, so it does not see that mode. `tools/dev compilers` gives
/// whole modules to a current one.
pub fn validate(spirv: &[u32]) {
    let mut module = rspirv::dr::load_words(spirv).unwrap();
    module.execution_modes.retain(|mode| mode.operands[1] != ExecutionMode::MaximallyReconvergesKHR.into());
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytemuck::cast_slice(&module.assemble())).unwrap();
    let vulkan = if module.header.unwrap().version() == (1, 3) { "vulkan1.1" } else { "vulkan1.2" };
    succeed(Command::new("spirv-val").args(["--target-env", vulkan]).arg(file.path()));
}
