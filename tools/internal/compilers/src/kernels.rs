//! The kernels of `tests/cases` and of the benchmark, or of the user's files, each with a launch.

use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::sync::{Arc, Mutex};

use ptxvk_bench::cublas::{self, Chosen};
use ptxvk_bench::twins::Variant;
use ptxvk_bench::workloads::{self, Problem, Size, Workload};
use ptxvk_device::Shape;
use ptxvk_launch_file::Job;
use ptxvk_translator::{Module, Options};
use walkdir::WalkDir;

use crate::Result;
use crate::args::Arguments;

const CASES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../../tests/cases");

pub struct Kernel {
    /// `GROUP/CASE/KERNEL`, `bench/KERNEL` or `FILE/KERNEL`.
    pub name: String,
    pub module: Arc<Module>,
    pub launch: Launch,
    /// A kernel of the benchmark has one.
    pub twin: Option<Twin>,
}

impl Kernel {
    /// What is translated, and its launch. cuBLAS writes a kernel to suit the target and the arithmetic.
    pub fn code(&self, options: &Options) -> Result<(Arc<Module>, Launch)> {
        if let Some(Twin { workload: Workload { cublas: Some(factors), .. }, problem, .. }) = &self.twin {
            let Chosen { module, name, shape, .. } = cublas::choose(*factors, problem, [0; 3], options)?;
            return Ok((module, Launch { kernel: name, shape }));
        }
        Ok((self.module.clone(), self.launch.clone()))
    }
}

/// The same algorithm in GLSL.
pub struct Twin {
    pub workload: &'static Workload,
    pub problem: Problem,
    /// Each is compiled when it is first wanted.
    pub spirv: Mutex<HashMap<Variant, Vec<u8>>>,
}

#[derive(Clone)]
pub struct Launch {
    pub kernel: String,
    pub shape: Shape,
}

/// Those whose names hold one of the texts, or all if there are none.
pub fn chosen(arguments: &Arguments) -> Result<Vec<Kernel>> {
    let mut kernels = Vec::new();
    for path in &arguments.ptx {
        kernels
            .extend(of_file(path, arguments.block).map_err(|error| format!("{}: {error}", path.display()))?);
    }
    if arguments.ptx.is_empty() {
        kernels = workloads::ALL.iter().map(of_workload).collect::<Result<_>>()?;
        if arguments.kernels.iter().any(|text| text.starts_with("cublas")) {
            kernels.extend(workloads::CUBLAS.iter().map(of_workload).collect::<Result<Vec<_>>>()?);
        }
        if !arguments.bench {
            kernels.extend(of_cases()?);
        }
    }
    let texts = &arguments.kernels;
    if let Some(text) = texts.iter().find(|&text| !kernels.iter().any(|kernel| kernel.name.contains(text))) {
        return Err(format!("no kernel's name holds `{text}`").into());
    }
    kernels.retain(|kernel| texts.is_empty() || texts.iter().any(|text| kernel.name.contains(text)));
    Ok(kernels)
}

fn of_workload(workload: &'static Workload) -> Result<Kernel> {
    let problem = (workload.problem)(Size::Small);
    Ok(Kernel {
        name: format!("bench/{}", workload.name),
        module: Arc::new(Module::parse(workload.name, workload.ptx)?),
        launch: Launch { kernel: workload.name.to_owned(), shape: problem.shape },
        twin: Some(Twin { workload, problem, spirv: Mutex::default() }),
    })
}

fn of_file(path: &Path, threads: u32) -> Result<Vec<Kernel>> {
    /// A kernel with dynamic shared memory gets this much, or a driver would drop its accesses.
    const DYNAMIC_SHARED_BYTES: u32 = 4096;
    let text = fs::read_to_string(path)?;
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let module = Arc::new(Module::parse(&path.to_string_lossy(), &text)?);
    let mut kernels = Vec::new();
    for name in module.kernel_names() {
        let mut launch = any_launch(&module, name, threads)?;
        launch.shape.shared_bytes = DYNAMIC_SHARED_BYTES;
        kernels.push(Kernel { name: format!("{stem}/{name}"), module: module.clone(), launch, twin: None });
    }
    if kernels.is_empty() {
        return Err("it has no kernel".into());
    }
    Ok(kernels)
}

fn of_cases() -> Result<Vec<Kernel>> {
    let mut kernels = Vec::new();
    for entry in WalkDir::new(CASES).sort_by_file_name() {
        let path = entry?.into_path();
        if path.ends_with("launch.toml") {
            kernels.extend(of_case(&path).map_err(|error| format!("{}: {error}", path.display()))?);
        }
    }
    Ok(kernels)
}

/// Every kernel of the case's module, with its first launch.
fn of_case(path: &Path) -> Result<Vec<Kernel>> {
    const USUAL_THREADS: u32 = 128;
    let folder = path.with_file_name("");
    let case = folder.strip_prefix(CASES)?;
    let Job { code, launches, .. } = Job::from_file(path, &[], |_| {})?;
    let module = code.ptx().ok_or("its module is not PTX")?.clone();

    let mut kernels = Vec::new();
    for name in module.kernel_names() {
        let launch = match launches.iter().find(|launch| launch.kernel == name) {
            Some(launch) => Launch { kernel: name.to_owned(), shape: launch.shape },
            None => any_launch(&module, name, USUAL_THREADS)?,
        };
        let name = case.join(name).display().to_string();
        kernels.push(Kernel { name, module: module.clone(), launch, twin: None });
    }
    Ok(kernels)
}

/// For a kernel whose launch is not known: one block, of so many threads if it allows that.
fn any_launch(module: &Module, kernel: &str, threads: u32) -> Result<Launch> {
    let description = module.translate(kernel, &Options::default())?.description;
    let threads = description.max_threads.map_or(threads, |most| most.min(threads));
    let block = description.block.unwrap_or([threads, 1, 1]);
    Ok(Launch { kernel: kernel.to_owned(), shape: Shape::new([1; 3], block) })
}
