//! The command line.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use ptxvk_translator::Math;
use structopt::StructOpt;

/// Gives translated kernels to real GPU compilers, with no GPU.
#[derive(StructOpt)]
#[structopt(bin_name = "tools/dev compilers")]
pub struct Arguments {
    /// Takes only the kernels whose names hold one of these texts, such as bench/ or warp/
    #[structopt(value_name = "KERNEL")]
    pub kernels: Vec<String>,
    /// Takes the kernels of this file, in place of those of the cases and the benchmark; may be repeated
    #[structopt(long, value_name = "FILE", number_of_values = 1)]
    pub ptx: Vec<PathBuf>,
    /// The threads in a block of such a kernel, unless it demands otherwise
    #[structopt(long, value_name = "N", default_value = "128")]
    pub block: u32,
    /// Reports as `tools/dev bench --instructions`: the benchmark beside its twins, on radv, nvk and anv, for any launch
    #[structopt(long, conflicts_with = "sample")]
    pub bench: bool,
    /// Uses only this compiler; may be repeated
    #[structopt(long, value_name = "NAME", number_of_values = 1)]
    pub compiler: Vec<String>,
    /// Translates under only this arithmetic
    #[structopt(long, value_name = "exact|fast", parse(try_from_str = math))]
    pub math: Option<Math>,
    /// Translates for any launch, as `ptxvk translate` does, and not for the known one, as the runtime does
    #[structopt(long)]
    pub any_launch: bool,
    /// With --bench, translates for the known launch
    #[structopt(long, conflicts_with = "any-launch")]
    known_launch: bool,
    /// With --bench, allows twins no descriptors, which shows what is not the cost of device addresses
    #[structopt(long)]
    pub by_address: bool,
    /// Gives each kernel to a few of the compilers, and leaves out the largest modules
    #[structopt(long)]
    pub sample: bool,
    /// Keeps each module, and its machine code or Metal source, in this folder. That lengthens the compile times
    #[structopt(long, value_name = "DIR")]
    pub keep: Option<PathBuf>,
    /// How many compile at once [default: one for each core]
    #[structopt(long, value_name = "N")]
    pub jobs: Option<NonZeroUsize>,
    /// A compiler that takes longer over one kernel has failed; 0 sets no limit
    #[structopt(long, value_name = "SECONDS", default_value = "600")]
    pub timeout: u32,
    /// The folder that `setup` has filled
    #[structopt(long, value_name = "DIR")]
    pub installed: PathBuf,
}

pub fn parse() -> Arguments {
    let mut arguments = Arguments::from_args();
    if arguments.bench {
        arguments.any_launch = !arguments.known_launch;
        if arguments.compiler.is_empty() {
            arguments.compiler = ["radv", "nvk", "anv"].map(String::from).into();
        }
    }
    arguments
}

fn math(name: &str) -> Result<Math, String> {
    serde_json::from_value(name.into()).map_err(|error| error.to_string())
}
