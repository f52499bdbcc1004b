//! The command line.

use std::path::PathBuf;

use ptxvk_bench::Result;
use ptxvk_bench::workloads::{self, Workload};

const USAGE: &str = "\
usage: tools/dev bench [MEASURE] [FLAG...] [NAME...]

Times the named kernels, or all, beside their twins in GLSL. The name `cublas` stands for cuBLAS's products.
Other measures:
  --instructions       machine instructions on real GPU compilers; it must come first, and has a --help of its own
  --executed           instructions executed on a simulated GPU; it must come first
  --cuda               times on NVIDIA's driver
  --minimal            times under `fast` with the profile `minimal`, over those without it
  --costs              the costs of launching and of translating
  --python             what a launch from Python costs; it must come first
  --launch             the seconds of one empty launch from Rust, which --python is set against
  --host               how well the host and the device overlap, and what a CUDA launch costs
  --growth             how translation grows with barriers, nesting and live values; --costs ends with this
  --first-launches     the cold runs of the test cases whose names hold a NAME, or of launch files

Flags:
  --json               adds a last line for programs
  --chart FILE         draws the times as SVG
  --write-shaders DIR  only compiles the twins
  --shaders DIR        takes the twins from there";

#[derive(Clone, Copy, Default)]
pub enum Measure {
    #[default]
    Times,
    Executed,
    Cuda,
    Minimal,
    Costs,
    Launch,
    Host,
    Growth,
    FirstLaunches,
}

#[derive(Default)]
pub struct Arguments {
    pub measure: Measure,
    pub names: Vec<String>,
    pub json: bool,
    pub chart: Option<PathBuf>,
    pub shaders: Option<PathBuf>,
    pub write_shaders: Option<PathBuf>,
}

impl Arguments {
    pub fn parse() -> Result<Arguments> {
        let mut parsed = Arguments::default();
        let mut words = std::env::args().skip(1);
        while let Some(word) = words.next() {
            let mut path = || words.next().map(PathBuf::from).ok_or(format!("`{word}` needs a path"));
            match word.as_str() {
                "--executed" => parsed.measure = Measure::Executed,
                "--cuda" => parsed.measure = Measure::Cuda,
                "--minimal" => parsed.measure = Measure::Minimal,
                "--costs" => parsed.measure = Measure::Costs,
                "--launch" => parsed.measure = Measure::Launch,
                "--host" => parsed.measure = Measure::Host,
                "--growth" => parsed.measure = Measure::Growth,
                "--first-launches" => parsed.measure = Measure::FirstLaunches,
                "--json" => parsed.json = true,
                "--chart" => parsed.chart = Some(path()?),
                "--shaders" => parsed.shaders = Some(path()?),
                "--write-shaders" => parsed.write_shaders = Some(path()?),
                "--help" | "-h" => {
                    println!("{USAGE}");
                    std::process::exit(0);
                }
                _ if word.starts_with('-') => return Err(format!("`{word}` is unknown\n\n{USAGE}").into()),
                _ => parsed.names.push(word),
            }
        }
        Ok(parsed)
    }

    /// Those that are named, or all if none is.
    pub fn workloads(&self) -> Result<Vec<&'static Workload>> {
        if self.names == ["cublas"] {
            return Ok(workloads::CUBLAS.iter().collect());
        }
        if self.names.is_empty() {
            return Ok(workloads::ALL.iter().collect());
        }
        let find = |name: &String| {
            let found = workloads::ALL.iter().chain(workloads::CUBLAS).find(|workload| workload.name == name);
            found.ok_or_else(|| format!("there is no workload `{name}`").into())
        };
        self.names.iter().map(find).collect()
    }
}
