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
    /// Uses only this compiler; may be repeated
    #[structopt(long, value_name = "NAME", number_of_values = 1)]
    pub compiler: Vec<String>,
    /// Translates under only this arithmetic
    #[structopt(long, value_name = "exact|fast", parse(try_from_str = math))]
    pub math: Option<Math>,
    /// Translates for any launch, as `ptxvk translate` does, and not for the known one, as the runtime does
    #[structopt(long)]
    pub any_launch: bool,
    /// Gives each kernel to a few of the compilers, and leaves out the largest modules
    #[structopt(long)]
    pub sample: bool,
    /// Keeps each module, and its Metal source, in this folder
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
    Arguments::from_args()
}

fn math(name: &str) -> Result<Math, String> {
    serde_json::from_value(name.into()).map_err(|error| error.to_string())
}
