//! The command line. Only this module knows structopt.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use ptxvk_translator::Math;
use ptxvk_translator::description::ThreadForm;
use structopt::StructOpt;
use structopt::clap::{self, AppSettings};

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
    #[structopt(long, global = true, value_name = "INDEX|NAME", parse(try_from_os_str = text))]
    pub device: Option<String>,
    /// Arithmetic as PTX defines it, or with the device's own subnormals, fma and division [default: exact]
    #[structopt(long, global = true, value_name = "exact|fast", parse(try_from_str = math))]
    pub math: Option<Math>,
    /// A class of devices to translate for, or a file from `devices --json`; on a device, it only removes features
    #[structopt(name = "target", long, global = true, value_name = "PROFILE|FILE[#INDEX]", parse(try_from_os_str = text))]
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
    #[structopt(long, global = true, value_name = "FILE.ptx", number_of_values = 1, parse(from_os_str))]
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
    /// Lets an output replace a file that the command reads
    #[structopt(long, global = true)]
    pub overwrite_inputs: bool,
    /// See [`crate::main`].
    #[structopt(skip)]
    pub launcher: Vec<OsString>,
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
    /// Runs launch files, or one kernel of a module
    #[structopt(setting = AppSettings::AllowNegativeNumbers)]
    Run(Run),
    /// Lists the Vulkan devices, and what is native, emulated or absent on each
    Devices,
    /// Lists a module's kernels and variables, and what each kernel needs from a device
    Inspect(Inspect),
    /// Runs launch files on every device and on the interpreter, and reports where they differ
    Compare(Compare),
    /// Looks for races, bad accesses and reliance on NVIDIA's hardware, on the interpreter
    Check(Check),
    /// Times the launches of launch files
    Bench(Bench),
    /// Writes a shell's completions, or with `man` the manual page, to standard output
    Completions {
        #[structopt(possible_values = &["bash", "zsh", "fish", "powershell", "elvish", "man"])]
        shell: String,
    },
    /// One run of `compare`, in a process of its own
    #[structopt(setting = AppSettings::Hidden)]
    Worker(Worker),
    /// Runs a CUDA program with ptxvk's driver library in place of NVIDIA's
    #[structopt(setting = AppSettings::TrailingVarArg)]
    Exec(Exec),
}

#[derive(StructOpt)]
pub struct Inspect {
    /// A PTX file, a fat binary or a program
    #[structopt(value_name = "IN.ptx", parse(from_os_str))]
    pub input: PathBuf,
    /// Lists only this kernel: its name, mangled or not, or a part that no other has
    #[structopt(short, long, parse(try_from_os_str = text))]
    pub kernel: Option<String>,
    /// The block size, which may allow a faster thread form
    #[structopt(long, value_name = "X[,Y[,Z]]", parse(try_from_str = dimensions))]
    pub block: Option<[u32; 3]>,
    /// Translates for every profile, even if the module is large
    #[structopt(long)]
    pub profiles: bool,
    /// Writes a launch file for the kernel, to be filled in
    #[structopt(long, value_name = "LAUNCH.toml", parse(from_os_str))]
    pub starter: Option<PathBuf>,
}

#[derive(StructOpt)]
pub struct Suite {
    /// Launch files, or folders of them
    #[structopt(value_name = "LAUNCH.toml", required = true, parse(from_os_str))]
    pub inputs: Vec<PathBuf>,
    /// Writes the report as JUnit XML
    #[structopt(long, value_name = "FILE", parse(from_os_str))]
    pub junit: Option<PathBuf>,
    /// Writes the report as one web page
    #[structopt(long, value_name = "FILE", parse(from_os_str))]
    pub html: Option<PathBuf>,
}

#[derive(StructOpt)]
pub struct Check {
    #[structopt(flatten)]
    pub suite: Suite,
    /// Lets a known finding pass; PLACE is a kernel, a LINE of PTX, or FILE:LINE; may be repeated
    #[structopt(long, value_name = "KIND[@PLACE]", number_of_values = 1, parse(try_from_os_str = text))]
    pub accept: Vec<String>,
}

#[derive(StructOpt)]
pub struct Stored {
    /// Runs what `translate` has written, in place of each launch file's module
    #[structopt(name = "stored", long, value_name = "FILE.spv|DIR", parse(from_os_str))]
    pub path: Option<PathBuf>,
}

#[derive(StructOpt)]
pub struct Worker {
    #[structopt(parse(from_os_str))]
    pub input: PathBuf,
    #[structopt(parse(from_os_str))]
    pub output: PathBuf,
    pub task: String,
    #[structopt(flatten)]
    pub stored: Stored,
}

#[derive(StructOpt)]
pub struct Compare {
    #[structopt(flatten)]
    pub suite: Suite,
    #[structopt(flatten)]
    pub stored: Stored,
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
    #[structopt(long, value_name = "FILE", parse(from_os_str))]
    pub record: Option<PathBuf>,
    /// Also compares with stored results
    #[structopt(long, value_name = "FILE", parse(from_os_str))]
    pub against: Vec<PathBuf>,
}

#[derive(StructOpt)]
pub struct Bench {
    /// Launch files, or folders of them
    #[structopt(value_name = "LAUNCH.toml", required = true, parse(from_os_str))]
    pub inputs: Vec<PathBuf>,
    #[structopt(flatten)]
    pub stored: Stored,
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
    #[structopt(long, value_name = "DIR", parse(from_os_str))]
    pub capture: Option<PathBuf>,
    /// Captures only the kernels whose names hold this text, mangled or not
    #[structopt(short, long, requires = "capture", parse(try_from_os_str = text))]
    pub kernel: Option<String>,
    /// Captures this many launches of each kernel [default: 1]
    #[structopt(long, value_name = "N", requires = "capture")]
    pub count: Option<usize>,
    /// The program and its arguments
    #[structopt(value_name = "COMMAND", required = true, parse(from_os_str))]
    pub command: Vec<OsString>,
}

#[derive(StructOpt)]
pub struct Translate {
    /// The PTX file, or - for standard input
    #[structopt(value_name = "IN.ptx", parse(from_os_str))]
    pub input: PathBuf,
    /// Translates only this kernel: its name, mangled or not, or a part that no other has
    #[structopt(short, long, parse(try_from_os_str = text))]
    pub kernel: Option<String>,
    /// A folder; for one kernel, FILE.spv; or for text, - for standard output
    #[structopt(short, long, value_name = "DIR", parse(from_os_str))]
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
    /// The storage buffers that a kernel may bind, for a target without device addresses
    #[structopt(long, value_name = "COUNT")]
    pub storage_buffers: Option<u32>,
    /// A binary module, its assembly text, WGSL for `--target minimal`, or the translator's own form after each pass
    #[structopt(long, value_name = "spv|spvasm|wgsl|ir", default_value = "spv", parse(try_from_str = emit))]
    pub emit: Emit,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Emit {
    Binary,
    Assembly,
    Wgsl,
    Ir,
}

impl Emit {
    pub fn extension(self) -> &'static str {
        match self {
            Emit::Binary => "spv",
            Emit::Assembly => "spvasm",
            Emit::Wgsl => "wgsl",
            Emit::Ir => "ir",
        }
    }
}

#[derive(StructOpt)]
pub struct Run {
    /// A launch file or a folder of them; or with --grid and --block, PTX or a stored module
    #[structopt(value_name = "LAUNCH.toml|IN.ptx|IN.spv", parse(from_os_str))]
    pub input: PathBuf,
    /// More launch files; or the kernel's arguments, each a number, a .npy file, or NAME=TYPE:COUNT for a zeroed buffer
    #[structopt(value_name = "ARG", parse(from_os_str))]
    pub arguments: Vec<OsString>,
    #[structopt(flatten)]
    pub stored: Stored,
    /// The kernel, if the module has several: its name, mangled or not, or a part that no other has
    #[structopt(short, long, parse(try_from_os_str = text))]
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
    #[structopt(long, value_name = "DIR", parse(from_os_str))]
    pub save: Option<PathBuf>,
    /// Also writes DIR/NAME.png for each that has the shape of an image
    #[structopt(long, requires = "save")]
    pub png: bool,
}

/// Why there is no command to run.
pub enum Refusal {
    Help(String),
    Usage(String),
}

pub fn parse(words: &[OsString]) -> Result<(Command, Common), Refusal> {
    let refusal = |error: clap::Error| {
        if error.use_stderr() {
            Refusal::Usage(error.message.trim_start_matches("error: ").to_owned())
        } else {
            Refusal::Help(error.message)
        }
    };
    let words = || [OsStr::new("ptxvk")].into_iter().chain(words.iter().map(OsString::as_os_str));
    // clap panics if it has to complain of a word that is not UTF-8, so it sees such words only once they have passed.
    Arguments::from_iter_safe(words().map(|word| word.to_string_lossy().into_owned())).map_err(refusal)?;
    let Arguments { command, common } = Arguments::from_iter_safe(words()).map_err(refusal)?;
    Ok((command, common))
}

/// It must be known even if the rest cannot be parsed.
pub fn asks_for_json(words: &[OsString]) -> bool {
    words.iter().take_while(|&word| word != "--").any(|word| word == "--json")
}

/// A word that is no path, and so must be UTF-8.
pub fn text(word: &OsStr) -> Result<String, OsString> {
    word.to_str().map(str::to_owned).ok_or_else(|| format!("`{}` is not UTF-8", word.display()).into())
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
    [Emit::Binary, Emit::Assembly, Emit::Wgsl, Emit::Ir]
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
