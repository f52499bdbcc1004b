//! Runs each `TEST` of the C files in `clients/` on the interpreter and on Vulkan, in a process of its own.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, OnceLock};

use libtest_mimic::{Arguments, Failed, Trial};

const C_FLAGS: [&str; 7] =
    ["-std=gnu17", "-Wall", "-Werror", "-Wno-int-conversion", "-ldl", "-lpthread", "-lm"];

/// A C file, which is compiled when the first of its tests runs.
struct Client {
    source: PathBuf,
    program: PathBuf,
    compiled: OnceLock<Result<(), String>>,
}

impl Client {
    fn run(&self, test: &str, is_on_interpreter: bool) -> Result<(), Failed> {
        let compile =
            || succeed(Command::new("cc").arg(&self.source).arg("-o").arg(&self.program).args(C_FLAGS));
        self.compiled.get_or_init(compile).clone()?;
        let folder = tempfile::tempdir()?;
        let mut command = Command::new(&self.program);
        command
            .arg(test)
            .current_dir(&folder)
            .env("LIBCUDA", library()?)
            .env("XDG_CACHE_HOME", folder.path());
        command.env("RELEASED_SYMBOLS", concat!(env!("CARGO_MANIFEST_DIR"), "/tests/released-symbols.txt"));
        if is_on_interpreter {
            command.env("PTXVK_DEVICE", "reference");
        }
        Ok(succeed(&mut command)?)
    }
}

/// Cargo builds a package's library beside its tests.
fn library() -> std::io::Result<PathBuf> {
    let name = format!("lib{}.so", env!("CARGO_PKG_NAME").replace('-', "_"));
    Ok(std::env::current_exe()?.with_file_name(name))
}

fn succeed(command: &mut Command) -> Result<(), String> {
    let output = command.output().map_err(|error| error.to_string())?;
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    if output.status.success() { Ok(()) } else { Err(format!("{}\n{stdout}{stderr}", output.status)) }
}

fn trials_of(source: PathBuf, programs: &Path) -> std::io::Result<Vec<Trial>> {
    let text = std::fs::read_to_string(&source)?;
    let group = source.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    let client = Arc::new(Client { source, program: programs.join(&group), compiled: OnceLock::new() });
    let mut trials = Vec::new();
    for (test, _) in text.lines().filter_map(|line| line.strip_prefix("TEST(")?.split_once(')')) {
        for device in ["reference", "vulkan"] {
            let name = format!("{group}::{test}::{device}");
            let (client, test) = (client.clone(), test.to_owned());
            trials.push(Trial::test(name, move || client.run(&test, device == "reference")));
        }
    }
    Ok(trials)
}

fn main() -> std::io::Result<std::process::ExitCode> {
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
