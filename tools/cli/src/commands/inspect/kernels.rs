//! What a module holds, and what each kernel needs of a device.

use ptxvk_launch_file::input;
use ptxvk_translator::description::{Description, Parameter};
use ptxvk_translator::{Capability, Kernel, Module, Options, Target};
use serde_json::{Value, json};

use super::starter;
use crate::args::{Common, Inspect};
use crate::commands::chosen::chosen_kernels;
use crate::device;
use crate::report::{Report, Result};

/// The profile that lacks nothing, against which the others are measured.
const FULLEST: &str = "rdna3";

pub fn describe_all(modules: &[Module], args: &Inspect, common: &Common, report: &mut Report) -> Result<()> {
    let kernels = chosen_kernels(modules, args.kernel.as_deref(), report);
    if kernels.is_empty() || (args.starter.is_some() && kernels.len() > 1) {
        let why =
            if kernels.is_empty() { "has no kernel" } else { "has several kernels; choose one with `-k`" };
        return Err(format!("{} {why}", input::display(&args.input)).into());
    }
    let mut options = device::translation_options(common)?;
    options.block = args.block;
    let mut variables = Vec::new();
    for variable in modules.iter().flat_map(|module| &module.data().variables) {
        let kind = json!(variable.kind);
        report.say(format_args!(
            "{} {}: {} bytes of .{}",
            kind.as_str().unwrap_or_default(),
            variable.name,
            variable.size,
            variable.ty
        ));
        variables
            .push(json!({ "name": variable.name, "kind": kind, "type": variable.ty, "size": variable.size }));
    }
    let mut entries = Vec::new();
    for (module, name) in kernels {
        match describe(module, name, &options, report) {
            Ok((description, entry)) => {
                args.starter.iter().try_for_each(|path| starter::write(path, &args.input, &description))?;
                entries.push(entry);
            }
            Err(failure) => report.fail(failure),
        }
    }
    report.set("variables", json!(variables));
    report.set("kernels", json!(entries));
    Ok(())
}

fn describe(module: &Module, name: &str, options: &Options, report: &Report) -> Result<(Description, Value)> {
    let own = module.translate(name, options)?.description;
    report.say(format_args!("kernel {name}"));
    for Parameter { name, ty, offset, size, .. } in &own.parameters {
        report.say(format_args!("  parameter {name}: {size} bytes of .{ty} at {offset}"));
    }
    own.block.iter().for_each(|block| report.say(format_args!("  block: {block:?}")));
    own.max_threads.iter().for_each(|most| report.say(format_args!("  block: at most {most} threads")));
    own.clusters.size.iter().for_each(|size| report.say(format_args!("  cluster: {size:?}")));
    if own.clusters.blocks_interact {
        report.say(format_args!("  cluster: its blocks interact, so it must fit one workgroup"));
    }
    report.say(format_args!(
        "  shared memory: {} bytes\n  thread form: {}, since {}",
        own.static_shared_bytes, own.thread_form, own.thread_form_reason
    ));
    let for_profile = |profile| {
        let mut options = options.clone();
        options.target = Target::profile(profile).unwrap_or_default();
        module.translate(name, &options).map(|kernel| (kernel, options.target))
    };
    let (fullest, mut profiles) = (for_profile(FULLEST)?.0, serde_json::Map::new());
    for &profile in Target::PROFILES {
        let (kernel, target) = for_profile(profile)?;
        let (absent, emulated) = (
            kernel
                .description
                .requires
                .difference(&target.capabilities)
                .map(ToString::to_string)
                .collect::<Vec<_>>(),
            emulations(&kernel, &target, &fullest),
        );
        let growth = kernel.spirv.len() as f64 / fullest.spirv.len() as f64;
        let (support, details) = match (&absent[..], &emulated[..]) {
            ([], []) => ("native", String::new()),
            ([], _) => ("emulated", format!(": {}; {growth:.1} times the code", emulated.join("; "))),
            _ => ("cannot run", format!(": it lacks {}", absent.join(" and "))),
        };
        report.say(format_args!(
            "  {profile:<10}{:<11}{support}{details}",
            kernel.description.thread_form.to_string()
        ));
        profiles.insert(profile.to_owned(), json!({ "support": support, "absent": absent, "emulated": emulated, "code_growth": growth, "thread_form": kernel.description.thread_form }));
    }
    let entry = json!({
        "name": name, "parameters": own.parameters, "block": own.block, "max_threads": own.max_threads,
        "clusters": own.clusters,
        "static_shared_bytes": own.static_shared_bytes, "thread_form": own.thread_form,
        "thread_form_reason": own.thread_form_reason, "profiles": profiles,
    });
    Ok((own, entry))
}

/// Each with what it costs.
fn emulations(kernel: &Kernel, target: &Target, fullest: &Kernel) -> Vec<&'static str> {
    let (own, full) = (&kernel.description, &fullest.description);
    let lacks =
        |capability| full.requires.contains(&capability) && !target.capabilities.contains(&capability);
    let all = [
        (lacks(Capability::Float64), "f64 in software, at about a hundred instructions each"),
        (
            lacks(Capability::Storage8) || lacks(Capability::Storage16),
            "narrow accesses as words, at two atomics a store",
        ),
        (
            full.subgroups.is_some() && own.subgroups.is_none(),
            "warps in shared memory, at a barrier or two an exchange",
        ),
        (own.shared_in_scratch, "shared memory in global memory, at its latency"),
    ];
    all.into_iter().filter(|emulation| emulation.0).map(|emulation| emulation.1).collect()
}
