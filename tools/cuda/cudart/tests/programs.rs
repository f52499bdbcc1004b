//! Builds the CUDA programs in `programs/` with clang, and runs each of their `TEST`s in a process of its own: against
//! both libraries, on the interpreter and on Vulkan.

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::sync::{Arc, OnceLock};

use libtest_mimic::{Arguments, Failed, Trial};

const MAJORS: [u32; 2] = [12, 13];
const ARCHITECTURE: u32 = 70;

/// The version of the SDK makes clang launch and register as CUDA does today. Clang 14 knows none from 12 on.
const COMMON_FLAGS: &str = "-x cuda -nocudainc -nocudalib -Xclang -target-sdk-version=11.0 -std=c++17 \
    -fno-exceptions -fno-threadsafe-statics -Wall -Werror -Wno-unknown-cuda-version -Wno-unused-function";
const DEVICE_FLAGS: &str = "--cuda-device-only -S -O2 -Xclang -target-feature -Xclang +ptx70";
const LINK_FLAGS: &str = "-nostdlib++ -pthread -Wl,-z,now";

type Outcome<T = ()> = Result<T, String>;

/// A source file. Each of its products is made when a test first needs it.
struct Program {
    source: PathBuf,
    /// Where its products go. The libraries are in the folder above.
    folder: PathBuf,
    fat_binary: OnceLock<Outcome<PathBuf>>,
    executables: [OnceLock<Outcome<PathBuf>>; MAJORS.len()],
}

impl Program {
    fn libraries(&self) -> PathBuf {
        self.folder.join("..")
    }

    fn compile(&self, major: u32) -> Outcome<Command> {
        let mut command = Command::new(clang()?);
        command.args(COMMON_FLAGS.split(' ')).arg(format!("--cuda-gpu-arch=sm_{ARCHITECTURE}"));
        command.arg(format!("-DMAJOR={major}")).arg(&self.source);
        Ok(command)
    }

    fn build_fat_binary(&self) -> Outcome<PathBuf> {
        let ptx = succeed(self.compile(MAJORS[0])?.args(DEVICE_FLAGS.split(' ')).args(["-o", "-"]))?;
        let path = self.folder.join("fatbin");
        std::fs::write(&path, fat_binary(ptx)).map_err(|error| error.to_string())?;
        Ok(path)
    }

    fn build_executable(&self, major: u32) -> Outcome<PathBuf> {
        let fat_binary = self.fat_binary.get_or_init(|| self.build_fat_binary()).clone()?;
        let path = self.folder.join(major.to_string());
        let mut command = self.compile(major)?;
        command.args(["--cuda-host-only", "-Xclang", "-fcuda-include-gpubinary", "-Xclang"]).arg(fat_binary);
        command.args(LINK_FLAGS.split(' ')).arg("-Wl,--as-needed").arg("-L").arg(self.libraries());
        succeed(command.arg(format!("-l:libcudart.so.{major}")).arg("-l:libcuda.so.1").arg("-o").arg(&path))?;
        Ok(path)
    }

    fn run(&self, test: &str, version: usize, is_on_interpreter: bool) -> Result<(), Failed> {
        let executable = self.executables[version].get_or_init(|| self.build_executable(MAJORS[version]));
        let mut command = Command::new(executable.clone()?);
        command.arg(test).env("LD_LIBRARY_PATH", self.libraries()).env("XDG_CACHE_HOME", &self.folder);
        if is_on_interpreter {
            command.env("PTXVK_DEVICE", "reference");
        }
        succeed(&mut command)?;
        Ok(())
    }
}

/// `PTXVK_CLANG`, or else the plain name or the latest numbered one that is installed.
fn clang() -> Outcome<&'static str> {
    static FOUND: OnceLock<Option<String>> = OnceLock::new();
    let find = || {
        let numbered = (14..40).rev().map(|version| format!("clang++-{version}"));
        let mut names =
            std::env::var("PTXVK_CLANG").into_iter().chain(["clang++".to_owned()]).chain(numbered);
        names.find(|name| Command::new(name).arg("--version").output().is_ok())
    };
    FOUND.get_or_init(find).as_deref().ok_or_else(|| "install clang, or name it in PTXVK_CLANG".to_owned())
}

/// A fat binary whose one entry is this PTX, unpacked.
fn fat_binary(mut ptx: Vec<u8>) -> Vec<u8> {
    const MAGIC: u32 = 0xba55_ed50;
    const VERSION: u16 = 1;
    const HEADER_BYTES: u16 = 16;
    const KIND_PTX: u16 = 1;
    const ENTRY_BYTES: usize = 64;
    ptx.resize((ptx.len() + 1).next_multiple_of(8), 0);

    let mut entry = [0; ENTRY_BYTES];
    entry[0..2].copy_from_slice(&KIND_PTX.to_le_bytes());
    entry[4..8].copy_from_slice(&(ENTRY_BYTES as u32).to_le_bytes());
    entry[8..16].copy_from_slice(&(ptx.len() as u64).to_le_bytes());
    entry[28..32].copy_from_slice(&ARCHITECTURE.to_le_bytes());

    let bytes = (ENTRY_BYTES + ptx.len()) as u64;
    let header =
        [&MAGIC.to_le_bytes()[..], &VERSION.to_le_bytes(), &HEADER_BYTES.to_le_bytes(), &bytes.to_le_bytes()];
    [&header.concat()[..], &entry, &ptx].concat()
}

/// Gives the command's output.
fn succeed(command: &mut Command) -> Outcome<Vec<u8>> {
    let output = command.output().map_err(|error| error.to_string())?;
    if output.status.success() {
        return Ok(output.stdout);
    }
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    Err(format!("{}\n{stdout}{stderr}", output.status))
}

/// Gives the libraries, which Cargo builds beside this test, the names that programs know them by.
fn link_libraries(folder: &Path) -> std::io::Result<()> {
    let own = std::env::current_exe()?;
    let link =
        |built: &str, name: &str| std::os::unix::fs::symlink(own.with_file_name(built), folder.join(name));
    link("libptxvk_libcuda.so", "libcuda.so.1")?;
    MAJORS
        .iter()
        .try_for_each(|major| link(&format!("libptxvk_cudart_{major}.so"), &format!("libcudart.so.{major}")))
}

fn trials_of(source: PathBuf, libraries: &Path) -> std::io::Result<Vec<Trial>> {
    let text = std::fs::read_to_string(&source)?;
    let group = source.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    let folder = libraries.join(&group);
    std::fs::create_dir(&folder)?;
    let program =
        Arc::new(Program { source, folder, fat_binary: OnceLock::new(), executables: Default::default() });
    let mut trials = Vec::new();
    for (test, _) in text.lines().filter_map(|line| line.strip_prefix("TEST(")?.split_once(')')) {
        for (version, major) in MAJORS.into_iter().enumerate() {
            for device in ["reference", "vulkan"] {
                let name = format!("{group}::{test}::{major}::{device}");
                let (program, test) = (program.clone(), test.to_owned());
                trials.push(Trial::test(name, move || program.run(&test, version, device == "reference")));
            }
        }
    }
    Ok(trials)
}

fn main() -> std::io::Result<ExitCode> {
    let folder = tempfile::tempdir()?;
    link_libraries(folder.path())?;
    let mut trials = Vec::new();
    for entry in std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/programs"))? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "cu") {
            trials.extend(trials_of(path, folder.path())?);
        }
    }
    Ok(libtest_mimic::run(&Arguments::from_args(), trials).exit_code())
}
