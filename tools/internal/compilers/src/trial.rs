//! One job: translates a kernel or compiles its twin, and has a compiler take it in a process of its own.

use std::fs;
use std::path::{Path, PathBuf};

use ptxvk_translator::description::{Description, constant_id};
use ptxvk_translator::limits::SMALL_GRID;
use ptxvk_translator::{Capability, DiagnosticKind, Error, Feature, Math, Module, Options};

use crate::args::Arguments;
use crate::compilers::{Driver, Kind};
use crate::driver::{self, Pipeline};
use crate::installation::Installation;
use crate::jobs::{Job, Source};
use crate::kernels::Launch;
use crate::{Result, profiles, twin};

/// A sample leaves out modules of more words than this. A driver can take a minute over one of them.
const LARGEST_IN_SAMPLE: usize = 6_000;
/// The oldest Metal Shading Language that has fences for the whole device: 3.2.
const METAL_VERSION: &str = "30200";
/// These alone are never emulated.
const WIDE_ATOMICS: [Capability; 2] = [Capability::GlobalAtomics64, Capability::SharedAtomics64];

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
}

pub fn run(job: &Job, installation: &Installation, arguments: &Arguments) -> Outcome {
    try_run(job, installation, arguments).unwrap_or_else(|error| Outcome::Failed(error.to_string()))
}

fn try_run(job: &Job, installation: &Installation, arguments: &Arguments) -> Result<Outcome> {
    let temporary = tempfile::tempdir()?;
    let folder = match &arguments.keep {
        Some(kept) => kept.join(&job.kernel.name),
        None => temporary.path().to_owned(),
    };
    fs::create_dir_all(&folder).map_err(|error| format!("cannot make {}: {error}", folder.display()))?;
    let module = folder.join(format!("{}-{}-{}.spv", job.compiler.name, job.profile, job.source));
    match job.source {
        Source::Translated(math) => translated(job, math, module, installation, arguments),
        Source::Twin => twin::count(job, module, installation, arguments),
    }
}

fn translated(
    job: &Job,
    math: Math,
    module: PathBuf,
    installation: &Installation,
    arguments: &Arguments,
) -> Result<Outcome> {
    let mut options = options(job, math)?;
    let (source, launch) = job.kernel.code(&options)?;
    options.dynamic_shared_bytes = launch.shape.shared_bytes;
    if !arguments.any_launch {
        options.block = Some(launch.shape.block);
        options.small_grid = launch.shape.grid.iter().all(|&blocks| blocks <= SMALL_GRID);
    }
    let lacks_int64 = options.target.lacks.contains(&Feature::Int64);
    let kernel = match source.translate(&launch.kernel, &options) {
        // A target without 64-bit integers refuses them, where any other requires them.
        Err(error) if is_unsupported(&error) && lacks_int64 && has_wide_atomics(&source, &launch)? => {
            return Ok(Outcome::LeftOut("the profile lacks 64-bit atomics".to_owned()));
        }
        result => result?,
    };
    match kernel.description.requires.difference(&options.target.capabilities).next() {
        None => {}
        Some(lacking) if WIDE_ATOMICS.contains(lacking) => {
            return Ok(Outcome::LeftOut(format!("the profile lacks {lacking}")));
        }
        Some(lacking) => return Err(format!("it requires {lacking}, which the profile lacks").into()),
    }
    if arguments.sample && kernel.spirv.len() > LARGEST_IN_SAMPLE {
        return Ok(Outcome::LeftOut("too large for a sample".to_owned()));
    }

    write(&module, bytemuck::cast_slice(&kernel.spirv))?;
    match &job.compiler.kind {
        Kind::Validator => {
            let vulkan = if options.target.binds_memory() { "vulkan1.1" } else { "vulkan1.2" };
            installation
                .output(installation.tool("spirv-val").args(["--target-env", vulkan]).arg(&module))?;
            Ok(Outcome::Accepted)
        }
        Kind::Metal => {
            let mut command = installation.tool("spirv-cross");
            command.args(["--msl", "--msl-version", METAL_VERSION]).arg(&module);
            installation.output(command.arg("--output").arg(module.with_extension("metal")))?;
            Ok(Outcome::Accepted)
        }
        Kind::Driver(driver) => {
            let mut pipeline = pipeline(&module, &kernel.description, &launch);
            if arguments.bench {
                // Counts at different widths cannot be compared, so the driver does not get to choose.
                pipeline.subgroup_size = pipeline.subgroup_size.or(options.target.subgroup_size);
            }
            pipeline.listing = listing(&module, arguments);
            Ok(Outcome::Compiled(compile(installation, driver, &pipeline)?))
        }
    }
}

pub fn write(file: &Path, bytes: &[u8]) -> Result<()> {
    Ok(fs::write(file, bytes).map_err(|error| format!("cannot write {}: {error}", file.display()))?)
}

/// Where a module's machine code goes, if that is wanted.
pub fn listing(module: &Path, arguments: &Arguments) -> Option<PathBuf> {
    arguments.keep.is_some().then(|| module.with_extension("txt"))
}

fn is_unsupported(error: &Error) -> bool {
    error.diagnostics.iter().all(|diagnostic| diagnostic.kind == DiagnosticKind::Unsupported)
}

fn has_wide_atomics(source: &Module, launch: &Launch) -> Result<bool> {
    let requires = source.translate(&launch.kernel, &Options::default())?.description.requires;
    Ok(WIDE_ATOMICS.iter().any(|atomics| requires.contains(atomics)))
}

fn options(job: &Job, math: Math) -> Result<Options> {
    let mut options = Options::default();
    options.target = job.profile.parse()?;
    if let Some(reported) = job.reported {
        profiles::take_newer(&mut options.target, reported);
    }
    options.math = math;
    Ok(options)
}

fn pipeline(module: &Path, description: &Description, launch: &Launch) -> Pipeline {
    let threads = launch.shape.block.iter().product();
    let mut constants = vec![
        (constant_id::INVOCATIONS, description.invocations(threads)),
        (constant_id::DYNAMIC_SHARED_BYTES, launch.shape.shared_bytes),
    ];
    constants.extend(constant_id::BLOCK.into_iter().zip(launch.shape.block));
    Pipeline {
        module: module.to_owned(),
        entry_point: description.entry_point.clone(),
        constants,
        storage_buffers: 0,
        push_constant_bytes: description.push_constants.bytes,
        subgroup_size: description.subgroups.map(|subgroups| subgroups.size),
        has_full_subgroups: description.subgroups.is_some(),
        listing: None,
    }
}

pub fn compile(installation: &Installation, driver: &Driver, pipeline: &Pipeline) -> Result<Figures> {
    let compiled = driver::compile(installation, driver, pipeline)?;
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
    })
}
