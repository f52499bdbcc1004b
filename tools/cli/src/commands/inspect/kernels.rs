//! What a module holds, and what each kernel needs of a device.

use ptxvk_launch_file::{input, names, parallel};
use ptxvk_translator::description::{Description, Parameter, ThreadForm};
use ptxvk_translator::{Error, Kernel, Module, Options, Target};
use serde::Serialize;
use serde_json::{Value, json};

use super::starter;
use crate::args::{Common, Inspect};
use crate::commands::chosen::{chosen_kernels, report_errors};
use crate::device;
use crate::report::{Report, Result};

/// The profile that lacks least, against whose code that of the others is measured.
const FULLEST: &str = "rdna3";

/// Each profile costs a translation of each kernel. Past either of these, people get the profiles only if they ask.
const PROFILED_BYTES: usize = 128 << 10;
const PROFILED_KERNELS: usize = 32;

/// What a kernel is like under a profile.
#[derive(Serialize)]
struct Support {
    support: &'static str,
    absent: Vec<String>,
    emulated: Vec<String>,
    code_growth: f64,
    thread_form: ThreadForm,
}

struct Inspection {
    /// For the chosen target.
    description: Description,
    emulated: Vec<String>,
    profiles: Vec<(&'static str, Support)>,
}

pub fn describe_all(modules: &[Module], args: &Inspect, common: &Common, report: &mut Report) -> Result<()> {
    let kernels = chosen_kernels(modules, args.kernel.as_deref(), report)?;
    if kernels.is_empty() || (args.starter.is_some() && kernels.len() > 1) {
        let why =
            if kernels.is_empty() { "has no kernel" } else { "has several kernels; choose one with `-k`" };
        return Err(format!("{} {why}", input::display(&args.input)).into());
    }
    let mut options = device::translation_options(common)?;
    options.block = args.block;
    describe_variables(modules, report);

    let bytes: usize = modules.iter().flat_map(Module::texts).map(|(_, text)| text.len()).sum();
    let is_large = kernels.len() > PROFILED_KERNELS || (args.kernel.is_none() && bytes > PROFILED_BYTES);
    let with_profiles = args.profiles || common.json || !is_large;
    let inspections =
        parallel::map(&kernels, |&(module, name)| inspect(module, name, &options, with_profiles));

    let mut entries = Vec::new();
    let mut failed = Vec::new();
    for (&kernel, inspection) in kernels.iter().zip(inspections) {
        match inspection {
            Ok(inspection) => {
                show(&inspection, report);
                entries.push(entry(&inspection));
                if let Some(path) = &args.starter {
                    starter::write(path, &args.input, &inspection.description, common)?;
                }
            }
            Err(error) => failed.push((kernel, error)),
        }
    }
    if !with_profiles {
        report.say(
            "The module is large, so only `-k KERNEL` or `--profiles` shows what each profile emulates.",
        );
    }
    report.set("kernels", json!(entries));
    report_errors(failed, kernels.len(), report);
    Ok(())
}

fn describe_variables(modules: &[Module], report: &mut Report) {
    let mut entries = Vec::new();
    for variable in modules.iter().flat_map(|module| &module.data().variables) {
        let kind = json!(variable.kind);
        let kind = kind.as_str().unwrap_or_default();
        let (size, ty) = (variable.size, &variable.ty);
        report.say(format_args!("{kind} {}: {size} bytes of .{ty}", both_names(&variable.name)));
        let demangled = names::demangle(&variable.name);
        entries.push(
            json!({ "name": variable.name, "demangled": demangled, "kind": kind, "type": ty, "size": size }),
        );
    }
    report.set("variables", json!(entries));
}

/// As the source has it, and as files and programs need it.
fn both_names(name: &str) -> String {
    let demangled = names::demangle(name);
    if demangled == name { name.to_owned() } else { format!("{demangled} [{name}]") }
}

fn inspect(module: &Module, name: &str, options: &Options, with_profiles: bool) -> Result<Inspection, Error> {
    let own = module.translate(name, options)?;
    let mut translations = Vec::new();
    for &profile in Target::PROFILES.iter().filter(|_| with_profiles) {
        let mut for_profile = options.clone();
        for_profile.target = Target::profile(profile).unwrap_or_default();
        let is_own = for_profile.target == options.target;
        let kernel = if is_own { own.clone() } else { module.translate(name, &for_profile)? };
        translations.push((profile, kernel, for_profile.target));
    }
    let fullest = translations.iter().find(|(profile, ..)| *profile == FULLEST);
    let least_words = fullest.map_or(1, |(_, kernel, _)| kernel.spirv.len());
    let profiles = translations
        .iter()
        .map(|(profile, kernel, target)| (*profile, support(kernel, target, least_words)))
        .collect();
    Ok(Inspection { emulated: emulated(&own), description: own.description, profiles })
}

fn emulated(kernel: &Kernel) -> Vec<String> {
    kernel.emulations.iter().map(ToString::to_string).collect()
}

fn support(kernel: &Kernel, target: &Target, least_words: usize) -> Support {
    let absent: Vec<_> =
        kernel.description.requires.difference(&target.capabilities).map(ToString::to_string).collect();
    let emulated = emulated(kernel);
    Support {
        support: match (&absent[..], &emulated[..]) {
            ([], []) => "native",
            ([], _) => "emulated",
            _ => "cannot run",
        },
        absent,
        emulated,
        code_growth: kernel.spirv.len() as f64 / least_words as f64,
        thread_form: kernel.description.thread_form,
    }
}

fn show(inspection: &Inspection, report: &mut Report) {
    let own = &inspection.description;
    report.say(format_args!("kernel {}", both_names(&own.kernel)));
    for Parameter { name, ty, offset, size, .. } in &own.parameters {
        // Compilers name a parameter after its kernel.
        let name = name.strip_prefix(&own.kernel).and_then(|rest| rest.strip_prefix('_')).unwrap_or(name);
        report.say(format_args!("  parameter {name}: {size} bytes of .{ty} at {offset}"));
    }
    own.block.iter().for_each(|block| report.say(format_args!("  block: {block:?}")));
    own.max_threads.iter().for_each(|most| report.say(format_args!("  block: at most {most} threads")));
    own.clusters.size.iter().for_each(|size| report.say(format_args!("  cluster: {size:?}")));
    if own.clusters.blocks_interact {
        report.say("  cluster: its blocks interact, so it must fit one workgroup");
    }
    let dynamic = if own.has_dynamic_shared { ", and what a launch gives" } else { "" };
    report.say(format_args!("  shared memory: {} bytes{dynamic}", own.static_shared_bytes));
    report.say(format_args!("  thread form: {}, since {}", own.thread_form, own.thread_form_reason));
    if inspection.profiles.is_empty() && !inspection.emulated.is_empty() {
        report.say(format_args!("  emulated: {}", inspection.emulated.join("; ")));
    }
    for (profile, Support { support, absent, emulated, code_growth, thread_form }) in &inspection.profiles {
        let details = match (&absent[..], &emulated[..]) {
            ([], []) => String::new(),
            ([], _) => format!(": {}; {code_growth:.1} times the code of {FULLEST}", emulated.join("; ")),
            _ => format!(": it lacks {}", absent.join(" and ")),
        };
        report.say(format_args!("  {profile:<10}{:<11}{support}{details}", thread_form.to_string()));
    }
}

fn entry(inspection: &Inspection) -> Value {
    let own = &inspection.description;
    let profiles = inspection.profiles.iter().map(|(profile, support)| (*profile, json!(support)));
    json!({
        "name": own.kernel,
        "demangled": names::demangle(&own.kernel),
        "parameters": own.parameters,
        "block": own.block,
        "max_threads": own.max_threads,
        "clusters": own.clusters,
        "static_shared_bytes": own.static_shared_bytes,
        "thread_form": own.thread_form,
        "thread_form_reason": own.thread_form_reason,
        "profiles": Value::from_iter(profiles),
    })
}
