//! One job: translates a kernel, and has a compiler take it in a process of its own.

use std::fs;
use std::path::Path;

use ptxvk_translator::description::{Description, constant_id};
use ptxvk_translator::limits::SMALL_GRID;
use ptxvk_translator::{Capability, Options};

use crate::Result;
use crate::args::Arguments;
use crate::compilers::{Driver, Kind};
use crate::driver::{self, Compiled, Pipeline};
use crate::installation::Installation;
use crate::jobs::Job;
use crate::kernels::{Launch, Twin};

/// A sample leaves out modules of more words than this. A driver can take a minute over one of them.
const LARGEST_IN_SAMPLE: usize = 6_000;
/// The oldest Metal Shading Language that has fences for the whole device: 3.2.
const METAL_VERSION: &str = "30200";

pub enum Outcome {
    /// By a compiler that makes no machine code.
    Accepted,
    Compiled(Figures),
    /// It was not given to the compiler, for this reason.
    LeftOut(String),
    Failed(String),
}

pub struct Figures {
    pub instructions: u64,
    pub registers: Option<u64>,
    pub spills: Option<u64>,
    pub cpu_seconds: f64,
    /// The instructions of the same algorithm in GLSL, if there is one.
    pub twin_instructions: Option<u64>,
}

pub fn run(job: &Job, installation: &Installation, arguments: &Arguments) -> Outcome {
    try_run(job, installation, arguments).unwrap_or_else(|error| Outcome::Failed(error.to_string()))
}

fn try_run(job: &Job, installation: &Installation, arguments: &Arguments) -> Result<Outcome> {
    let options = options(job, arguments.any_launch)?;
    let kernel = job.kernel.module.translate(&job.kernel.launch.kernel, &options)?;
    match kernel.description.requires.difference(&options.target.capabilities).next() {
        None => {}
        // These alone are never emulated.
        Some(lacking @ (Capability::GlobalAtomics64 | Capability::SharedAtomics64)) => {
            return Ok(Outcome::LeftOut(format!("the profile lacks {lacking}")));
        }
        Some(lacking) => return Err(format!("it requires {lacking}, which the profile lacks").into()),
    }
    if arguments.sample && kernel.spirv.len() > LARGEST_IN_SAMPLE {
        return Ok(Outcome::LeftOut("too large for a sample".to_owned()));
    }

    let temporary = tempfile::tempdir()?;
    let folder = match &arguments.keep {
        Some(kept) => kept.join(&job.kernel.name),
        None => temporary.path().to_owned(),
    };
    let module = folder.join(format!("{}-{}-{}.spv", job.compiler.name, job.profile, job.math));
    fs::create_dir_all(&folder)
        .and_then(|()| fs::write(&module, bytemuck::cast_slice(&kernel.spirv)))
        .map_err(|error| format!("cannot write {}: {error}", module.display()))?;

    match &job.compiler.kind {
        Kind::Validator => {
            installation
                .output(installation.tool("spirv-val").args(["--target-env", "vulkan1.2"]).arg(&module))?;
            Ok(Outcome::Accepted)
        }
        Kind::Metal => {
            let mut command = installation.tool("spirv-cross");
            command.args(["--msl", "--msl-version", METAL_VERSION]).arg(&module);
            installation.output(command.arg("--output").arg(module.with_extension("metal")))?;
            Ok(Outcome::Accepted)
        }
        Kind::Driver(driver) => {
            let pipeline = pipeline(&module, &kernel.description, &job.kernel.launch);
            let mut figures = figures(driver, &driver::compile(installation, driver, &pipeline)?)?;
            figures.twin_instructions = count_twin(job, installation, driver, pipeline, temporary.path())?;
            Ok(Outcome::Compiled(figures))
        }
    }
}

fn options(job: &Job, any_launch: bool) -> Result<Options> {
    let launch = &job.kernel.launch;
    let mut options = Options::default();
    options.target = job.profile.parse()?;
    options.math = job.math;
    options.dynamic_shared_bytes = launch.shared;
    if !any_launch {
        options.block = Some(launch.block());
        options.small_grid = launch.grid.iter().all(|&blocks| blocks <= SMALL_GRID);
    }
    Ok(options)
}

fn pipeline(module: &Path, description: &Description, launch: &Launch) -> Pipeline {
    let threads = launch.block().iter().product();
    let mut constants = vec![
        (constant_id::INVOCATIONS, description.invocations(threads)),
        (constant_id::DYNAMIC_SHARED_BYTES, launch.shared),
    ];
    constants.extend(constant_id::BLOCK.into_iter().zip(launch.block()));
    Pipeline {
        module: module.to_owned(),
        entry_point: description.entry_point.clone(),
        constants,
        storage_buffers: 0,
        push_constant_bytes: description.push_constants.bytes,
        subgroup_size: description.subgroups.map(|subgroups| subgroups.size),
    }
}

/// Compiles the kernel's twin in GLSL, if it has one, with the same subgroups.
fn count_twin(
    job: &Job,
    installation: &Installation,
    driver: &Driver,
    translated: Pipeline,
    folder: &Path,
) -> Result<Option<u64>> {
    let Some(Twin { workload, spirv }) = &job.kernel.twin else { return Ok(None) };
    let module = folder.join("twin.spv");
    let threads_per_invocation = 1;
    let spirv = spirv.get_or_init(|| {
        ptxvk_bench::shaders::compile(workload, threads_per_invocation, &|tool| installation.tool(tool))
            .map_err(|error| error.to_string())
    });
    fs::write(&module, spirv.clone()?)?;
    let pipeline = Pipeline {
        module,
        entry_point: "main".to_owned(),
        constants: Vec::new(),
        // The inputs, and the output.
        storage_buffers: workload.inputs.len() as u32 + 1,
        push_constant_bytes: size_of_val(&workload.scalars[..]) as u32,
        subgroup_size: translated.subgroup_size,
    };
    let compiled = driver::compile(installation, driver, &pipeline)
        .map_err(|error| format!("its twin in GLSL: {error}"))?;
    Ok(Some(figures(driver, &compiled)?.instructions))
}

fn figures(driver: &Driver, compiled: &Compiled) -> Result<Figures> {
    let sum = |names: &[&str]| {
        names.iter().filter_map(|&name| compiled.statistics.get(name).copied()).reduce(|sum, one| sum + one)
    };
    let instructions = sum(driver.statistics.instructions)
        .ok_or_else(|| format!("no count of instructions is among {:?}", compiled.statistics))?;
    Ok(Figures {
        instructions,
        registers: sum(driver.statistics.registers),
        spills: sum(driver.statistics.spills),
        cpu_seconds: compiled.cpu_seconds,
        twin_instructions: None,
    })
}
