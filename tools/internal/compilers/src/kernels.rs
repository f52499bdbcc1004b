//! The kernels of `tests/cases` and of the benchmark, each with a launch.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use ptxvk_bench::workloads::{self, Workload};
use ptxvk_translator::{Module, Options};
use serde::Deserialize;
use walkdir::WalkDir;

use crate::Result;

const CASES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../../tests/cases");

pub struct Kernel {
    /// `GROUP/CASE/KERNEL`, or `bench/KERNEL`.
    pub name: String,
    pub module: Arc<Module>,
    pub launch: Launch,
    /// A kernel of the benchmark has one.
    pub twin: Option<Twin>,
}

/// The same algorithm in GLSL.
pub struct Twin {
    pub workload: Workload,
    /// Compiled when it is first wanted.
    pub spirv: OnceLock<std::result::Result<Vec<u8>, String>>,
}

#[derive(Clone, Deserialize)]
pub struct Launch {
    pub kernel: String,
    pub grid: Vec<u32>,
    block: Vec<u32>,
    #[serde(default)]
    pub shared: u32,
}

impl Launch {
    pub fn block(&self) -> [u32; 3] {
        [0, 1, 2].map(|axis| self.block.get(axis).copied().unwrap_or(1))
    }
}

/// The part of a launch file that bears on translation.
#[derive(Deserialize)]
struct LaunchFile {
    module: PathBuf,
    #[serde(default)]
    link: Vec<PathBuf>,
    #[serde(default)]
    launch: Vec<Launch>,
}

/// Those whose names hold one of the texts, or all if there are none.
pub fn chosen(texts: &[String]) -> Result<Vec<Kernel>> {
    let mut kernels = of_benchmark()?;
    for entry in WalkDir::new(CASES).sort_by_file_name() {
        let path = entry?.into_path();
        if path.ends_with("launch.toml") {
            kernels.extend(of_case(&path).map_err(|error| format!("{}: {error}", path.display()))?);
        }
    }
    if let Some(text) = texts.iter().find(|&text| !kernels.iter().any(|kernel| kernel.name.contains(text))) {
        return Err(format!("no kernel's name holds `{text}`").into());
    }
    kernels.retain(|kernel| texts.is_empty() || texts.iter().any(|text| kernel.name.contains(text)));
    Ok(kernels)
}

fn of_benchmark() -> Result<Vec<Kernel>> {
    let module = Arc::new(Module::parse("kernels.ptx", ptxvk_bench::PTX)?);
    let kernel = |workload: Workload| Kernel {
        name: format!("bench/{}", workload.name),
        module: module.clone(),
        launch: Launch {
            kernel: workload.name.to_owned(),
            grid: workload.shape.grid.to_vec(),
            block: workload.shape.block.to_vec(),
            shared: workload.shape.shared_bytes,
        },
        twin: Some(Twin { workload, spirv: OnceLock::new() }),
    };
    Ok(workloads::ALL.iter().map(|make| kernel(make())).collect())
}

/// Every kernel of the case's module, with its first launch.
fn of_case(path: &Path) -> Result<Vec<Kernel>> {
    let folder = path.with_file_name("");
    let case = folder.strip_prefix(CASES)?;
    let file: LaunchFile = toml::from_str(&fs::read_to_string(path)?)?;
    let mut texts = Vec::new();
    for part in [&file.module].into_iter().chain(&file.link) {
        texts.push((part.display().to_string(), fs::read_to_string(folder.join(part))?));
    }
    let texts: Vec<_> = texts.iter().map(|(name, text)| (name.as_str(), text.as_str())).collect();
    let module = Arc::new(Module::link(&texts)?);

    let mut kernels = Vec::new();
    for name in module.kernel_names() {
        let launch = match file.launch.iter().find(|launch| launch.kernel == name) {
            Some(launch) => launch.clone(),
            None => any_launch(&module, name)?,
        };
        let name = case.join(name).display().to_string();
        kernels.push(Kernel { name, module: module.clone(), launch, twin: None });
    }
    Ok(kernels)
}

/// For a kernel that its case does not launch: one block, of a size that it allows.
fn any_launch(module: &Module, kernel: &str) -> Result<Launch> {
    const USUAL_THREADS: u32 = 128;
    let description = module.translate(kernel, &Options::default())?.description;
    let threads = description.max_threads.map_or(USUAL_THREADS, |most| most.min(USUAL_THREADS));
    let block = description.block.unwrap_or([threads, 1, 1]);
    Ok(Launch { kernel: kernel.to_owned(), grid: vec![1], block: block.to_vec(), shared: 0 })
}
