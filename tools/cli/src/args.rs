//! The command line. Only this module knows structopt.

use std::io::Write;
use std::path::PathBuf;

use ptxvk_translator::Math;
use ptxvk_translator::description::ThreadForm;
use structopt::StructOpt;
use structopt::clap::AppSettings;

use crate::report::Status;
use crate::target::Profile;

/// Translates NVIDIA PTX to SPIR-V, and runs it on any Vulkan device.
#[derive(StructOpt)]
#[structopt(name = "ptxvk", global_settings = &[AppSettings::VersionlessSubcommands, AppSettings::UnifiedHelpMessage])]
#[structopt(
    after_help = "Exit status: 0 success; 1 a result differs, or a check found something; 2 bad usage or input; 3 device or driver fault."
)]
struct Arguments {
    #[structopt(flatten)]
    common: Common,
    #[structopt(subcommand)]
    command: Command,
}

#[derive(StructOpt)]
pub struct Common {
    /// The device, by its index or a part of its name; `reference` is the interpreter [default: $PTXVK_DEVICE, or the best one]
    #[structopt(long, global = true, value_name = "INDEX|NAME")]
    pub device: Option<String>,
    /// Arithmetic as PTX defines it, or with the device's own subnormals, fma and division [default: exact]
    #[structopt(long, global = true, value_name = "exact|fast", parse(try_from_str = math))]
    pub math: Option<Math>,
    /// A class of devices to translate for, or a file from `devices --json`; on a device, it only removes features
    #[structopt(name = "target", long, global = true, value_name = "PROFILE|FILE[#INDEX]")]
    pub target_name: Option<String>,
    /// What that names. structopt would parse it several times, and a pipe can be read only once.
    #[structopt(skip)]
    pub target: Option<Profile>,
    /// A thread form to use where the kernel and the device allow it [default: the fastest]
    #[structopt(long, global = true, value_name = "direct|packed|scheduled", parse(try_from_str = thread_form))]
    pub threads: Option<ThreadForm>,
    /// A thread's stack, for recursion and alloca [default: 256 calls and 8 KiB, up to 64 KiB]
    #[structopt(long, global = true, value_name = "BYTES")]
    pub stack: Option<u32>,
    /// Another PTX file, in which .extern names are looked for; may be repeated
    #[structopt(long, global = true, value_name = "FILE.ptx", number_of_values = 1)]
    pub link: Vec<PathBuf>,
    /// Narrower warps, for tests of the code for wide subgroups
    #[structopt(long, global = true, hidden = true, possible_values = &["2", "4", "8", "16", "32"])]
    pub warp_size: Option<u32>,
    /// Gives up on kernels that run for so long, not counting compilation; 0 never does [default: 60; for `exec`, 0]
    #[structopt(long, global = true, value_name = "SECONDS")]
    pub timeout: Option<u32>,
    /// Writes a machine-readable report to standard output
    #[structopt(long, global = true)]
    pub json: bool,
}

impl Common {
    /// How long a job's kernels may run. Zero is for ever.
    pub fn timeout_seconds(&self) -> u32 {
        self.timeout.unwrap_or(60)
    }
}

#[derive(StructOpt)]
pub enum Command {
    /// Writes a SPIR-V module and its description for each kernel; needs no Vulkan driver
    Translate(Translate),
    /// Runs a launch file, or one kernel of a PTX file
    #[structopt(setting = AppSettings::AllowNegativeNumbers)]
    Run(Run),
    /// Lists the Vulkan devices, and what is native, emulated or absent on each
    Devices,
    /// Lists a module's kernels and variables, and what each kernel needs from a device
    Inspect(Inspect),
    /// Runs launch files on every device and on the interpreter, and reports where they differ
    Compare(Compare),
    /// Looks for races, bad accesses and reliance on NVIDIA's hardware, on the interpreter
    Check(Suite),
    /// Times the launches of a launch file
    Bench(Bench),
    /// Writes a shell's completions, or with `man` the manual page, to standard output
    Completions {
        #[structopt(possible_values = &["bash", "zsh", "fish", "powershell", "elvish", "man"])]
        shell: String,
    },
    /// One run of `compare`, in a process of its own
    #[structopt(setting = AppSettings::Hidden)]
    Worker { input: PathBuf, output: PathBuf, task: String },
    /// Runs a CUDA program with ptxvk's driver library in place of NVIDIA's
    #[structopt(setting = AppSettings::TrailingVarArg)]
    Exec(Exec),
}

#[derive(StructOpt)]
pub struct Inspect {
    /// A PTX file, a fat binary or a program
    #[structopt(value_name = "IN.ptx")]
    pub input: PathBuf,
    /// Lists only this kernel
    #[structopt(short, long)]
    pub kernel: Option<String>,
    /// The block size, which may allow a faster thread form
    #[structopt(long, value_name = "X[,Y[,Z]]", parse(try_from_str = dimensions))]
    pub block: Option<[u32; 3]>,
    /// Writes a launch file for the kernel, to be filled in
    #[structopt(long, value_name = "LAUNCH.toml")]
    pub starter: Option<PathBuf>,
}

#[derive(StructOpt)]
pub struct Suite {
    /// Launch files, or folders of them
    #[structopt(value_name = "LAUNCH.toml", required = true)]
    pub inputs: Vec<PathBuf>,
    /// Writes the report as JUnit XML
    #[structopt(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
    /// Writes the report as one web page
    #[structopt(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
}

#[derive(StructOpt)]
pub struct Compare {
    #[structopt(flatten)]
    pub suite: Suite,
    /// Also runs each device with the features of each profile
    #[structopt(long)]
    pub profiles: bool,
    /// Runs both `--math exact` and `--math fast`
    #[structopt(long, conflicts_with = "math")]
    pub both_maths: bool,
    /// Finds the first instruction at which a device parts from the interpreter
    #[structopt(long)]
    pub locate: bool,
    /// Stores the results, for `--against` on another machine
    #[structopt(long, value_name = "FILE")]
    pub record: Option<PathBuf>,
    /// Also compares with stored results
    #[structopt(long, value_name = "FILE")]
    pub against: Vec<PathBuf>,
}

#[derive(StructOpt)]
pub struct Bench {
    #[structopt(value_name = "LAUNCH.toml")]
    pub input: PathBuf,
    /// How often each launch is timed
    #[structopt(long, value_name = "N", default_value = "15")]
    pub rounds: std::num::NonZeroUsize,
}

#[derive(StructOpt)]
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub struct Exec {
    /// The compute capability that the device reports [default: 8.0]
    #[structopt(long, value_name = "MAJOR.MINOR", parse(try_from_str = capability))]
    pub capability: Option<String>,
    /// Writes launches to DIR/KERNEL-N/launch.toml, with their inputs
    #[structopt(long, value_name = "DIR")]
    pub capture: Option<PathBuf>,
    /// Captures only the kernels whose names hold this text
    #[structopt(short, long, requires = "capture")]
    pub kernel: Option<String>,
    /// Captures this many launches of each kernel [default: 1]
    #[structopt(long, value_name = "N", requires = "capture")]
    pub count: Option<usize>,
    /// The program and its arguments
    #[structopt(value_name = "COMMAND", required = true, parse(from_os_str))]
    pub command: Vec<std::ffi::OsString>,
}

#[derive(StructOpt)]
pub struct Translate {
    /// The PTX file, or - for standard input
    #[structopt(value_name = "IN.ptx")]
    pub input: PathBuf,
    /// Translates only this kernel
    #[structopt(short, long)]
    pub kernel: Option<String>,
    /// A folder; for one kernel, FILE.spv; or for text, - for standard output
    #[structopt(short, long, value_name = "DIR")]
    pub output: PathBuf,
    /// Fixes the block size
    #[structopt(long, value_name = "X[,Y[,Z]]", parse(try_from_str = dimensions))]
    pub block: Option<[u32; 3]>,
    /// The blocks of a cluster, for a kernel that leaves them to its launch
    #[structopt(long, value_name = "X[,Y[,Z]]", parse(try_from_str = dimensions))]
    pub cluster: Option<[u32; 3]>,
    /// The most dynamic shared memory that a launch will ask for
    #[structopt(long, value_name = "BYTES", default_value = "0")]
    pub shared: u32,
    /// A binary module, its assembly text, or the translator's own form after each pass
    #[structopt(long, value_name = "spv|spvasm|ir", default_value = "spv", parse(try_from_str = emit))]
    pub emit: Emit,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Emit {
    Binary,
    Assembly,
    Ir,
}

impl Emit {
    pub fn extension(self) -> &'static str {
        match self {
            Emit::Binary => "spv",
            Emit::Assembly => "spvasm",
            Emit::Ir => "ir",
        }
    }
}

#[derive(StructOpt)]
pub struct Run {
    /// A launch file; or with --grid and --block, a PTX file
    #[structopt(value_name = "LAUNCH.toml|IN.ptx")]
    pub input: PathBuf,
    /// The kernel's arguments, each a number, a .npy file, or NAME=TYPE:COUNT for a zeroed buffer
    #[structopt(value_name = "ARG")]
    pub arguments: Vec<String>,
    /// The kernel, if the PTX file has several
    #[structopt(short, long)]
    pub kernel: Option<String>,
    /// The number of blocks
    #[structopt(long, value_name = "X[,Y[,Z]]", parse(try_from_str = dimensions))]
    pub grid: Option<[u32; 3]>,
    /// The number of threads in a block
    #[structopt(long, value_name = "X[,Y[,Z]]", parse(try_from_str = dimensions))]
    pub block: Option<[u32; 3]>,
    /// The number of blocks in a cluster
    #[structopt(long, value_name = "X[,Y[,Z]]", parse(try_from_str = dimensions))]
    pub cluster: Option<[u32; 3]>,
    /// Bytes of dynamic shared memory
    #[structopt(long, value_name = "BYTES")]
    pub shared: Option<u32>,
    /// Writes every buffer and variable that is named to DIR/NAME.npy
    #[structopt(long, value_name = "DIR")]
    pub save: Option<PathBuf>,
    /// Also writes DIR/NAME.png for each that has the shape of an image
    #[structopt(long, requires = "save")]
    pub png: bool,
}

/// The error is the status to exit with, once the help or the complaint has been printed.
pub fn parse() -> Result<(Command, Common), Status> {
    match Arguments::from_args_safe() {
        Ok(arguments) => Ok((arguments.command, arguments.common)),
        Err(error) if error.use_stderr() => {
            let _ = writeln!(std::io::stderr(), "{}", error.message);
            Err(Status::BadInput)
        }
        Err(help) => {
            let _ = writeln!(std::io::stdout(), "{}", help.message);
            Err(Status::Success)
        }
    }
}

/// A shell's completions, or the manual page.
pub fn generate(what: &str) -> String {
    let mut text = Vec::new();
    if let Ok(shell) = what.parse() {
        Arguments::clap().gen_completions_to("ptxvk", shell, &mut text);
        return String::from_utf8_lossy(&text).into_owned();
    }
    let section = |command: &str| {
        let help = Arguments::from_iter_safe(
            ["ptxvk", command, "--help"].into_iter().filter(|word| !word.is_empty()),
        )
        .err()
        .map(|help| help.message)
        .unwrap_or_default();
        let lines: String =
            help.lines().skip(1).map(|line| format!("\\&{}\n", line.replace('\\', "\\e"))).collect();
        format!(
            ".SH {}\n.nf\n{lines}.fi\n",
            if command.is_empty() { "DESCRIPTION".to_owned() } else { command.to_uppercase() }
        )
    };
    let commands = ["", "translate", "run", "devices", "inspect", "compare", "check", "bench", "exec"];
    format!(
        ".TH PTXVK 1 \"\" \"ptxvk {}\"\n.SH NAME\nptxvk \\- run PTX on Vulkan\n{}",
        env!("CARGO_PKG_VERSION"),
        commands.map(section).concat()
    )
}

fn one_of<T: ToString>(all: impl IntoIterator<Item = T>, name: &str, what: &str) -> Result<T, String> {
    all.into_iter().find(|choice| choice.to_string() == name).ok_or(format!("`{name}` is not {what}"))
}

fn math(name: &str) -> Result<Math, String> {
    one_of([Math::Exact, Math::Fast], name, "a mode")
}

fn thread_form(name: &str) -> Result<ThreadForm, String> {
    one_of([ThreadForm::Direct, ThreadForm::Packed, ThreadForm::Scheduled], name, "a thread form")
}

fn emit(name: &str) -> Result<Emit, String> {
    [Emit::Binary, Emit::Assembly, Emit::Ir]
        .into_iter()
        .find(|emit| emit.extension() == name)
        .ok_or(format!("`{name}` is not a format"))
}

fn capability(text: &str) -> Result<String, String> {
    match text.split_once('.').map(|(major, minor)| (major.parse::<u8>(), minor.parse::<u8>())) {
        Some((Ok(1..), Ok(..10))) => Ok(text.to_owned()),
        _ => Err(format!("`{text}` is not a compute capability, such as 7.5")),
    }
}

fn dimensions(text: &str) -> Result<[u32; 3], String> {
    let size = |part: &str| part.trim().parse().map_err(|_| format!("`{part}` is not a size"));
    ptxvk_launch_file::dimensions(&text.split(',').map(size).collect::<Result<Vec<_>, _>>()?)
}
