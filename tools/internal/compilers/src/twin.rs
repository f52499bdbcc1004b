//! Counts a kernel's twin in GLSL: with all that the driver reports, and at the profile's subgroup size.

use std::path::PathBuf;

use ptxvk_bench::twins::{Addressing, Variant};
use ptxvk_translator::Target;

use crate::Result;
use crate::args::Arguments;
use crate::compilers::Kind;
use crate::driver::Pipeline;
use crate::installation::Installation;
use crate::jobs::Job;
use crate::kernels::Twin;
use crate::trial::{self, Outcome};

/// The figures are those of the variant with the fewest instructions.
pub fn count(
    job: &Job,
    module: PathBuf,
    installation: &Installation,
    arguments: &Arguments,
) -> Result<Outcome> {
    let (Kind::Driver(driver), Some(reported), Some(twin)) =
        (&job.compiler.kind, job.reported, &job.kernel.twin)
    else {
        return Ok(Outcome::LeftOut("twins go only to drivers".to_owned()));
    };
    let mut device: Target = job.profile.parse()?;
    let subgroup_size = device.subgroup_size;
    let has = reported.capabilities.iter().filter(|&(_, &has)| has);
    device.capabilities = has.map(|(&capability, _)| capability).collect();

    let compile = |variant: Variant, listing| {
        trial::write(&module, &spirv(twin, variant, installation)?)?;
        // The inputs, and the output.
        let buffers = twin.problem.inputs.len() as u32 + 1;
        let pipeline = Pipeline {
            module: module.clone(),
            entry_point: "main".to_owned(),
            constants: Vec::new(),
            storage_buffers: if variant.addressing == Addressing::Descriptors { buffers } else { 0 },
            push_constant_bytes: variant.push_constants(&twin.problem.scalars, &[]).len() as u32,
            subgroup_size,
            has_full_subgroups: subgroup_size.is_some_and(|size| twin.problem.shape.block[0] % size == 0),
            listing,
        };
        trial::compile(installation, driver, &pipeline)
    };
    let addressings: &[_] = match arguments.by_address {
        true => &[Addressing::Addresses],
        false => &[Addressing::Descriptors, Addressing::Addresses],
    };
    let mut counted = Vec::new();
    for variant in Variant::to_count(twin.workload, &device, addressings) {
        counted.push((variant, compile(variant, None)?));
    }
    let best = counted.into_iter().min_by_key(|(_, figures)| figures.instructions);
    let (variant, figures) = best.ok_or("it has no variant")?;
    match trial::listing(&module, arguments) {
        // Once more, for the best variant's module and machine code.
        Some(listing) => Ok(Outcome::Compiled(compile(variant, Some(listing))?)),
        None => Ok(Outcome::Compiled(figures)),
    }
}

fn spirv(twin: &Twin, variant: Variant, installation: &Installation) -> Result<Vec<u8>> {
    let mut compiled = twin.spirv.lock().expect("compiling does not panic");
    if let Some(known) = compiled.get(&variant) {
        return Ok(known.clone());
    }
    let spirv = variant.compile(twin.workload, &|tool| installation.tool(tool))?;
    compiled.insert(variant, spirv.clone());
    Ok(spirv)
}
