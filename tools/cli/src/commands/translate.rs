//! `ptxvk translate`

use std::fmt::Write;
use std::path::Path;

use ptxvk_launch_file::{input, names, parallel};
use ptxvk_translator::description::Description;
use ptxvk_translator::{Error, Module, Options, Target};
use serde_json::{Value, json};

use super::chosen::{chosen_kernels, report_errors};
use crate::args::{Common, Emit, Translate};
use crate::files::Outputs;
use crate::report::{Report, Result};
use crate::{device, wgsl};

pub fn translate(args: &Translate, common: &Common, report: &mut Report) -> Result<()> {
    let name = input::display(&args.input);
    let modules =
        input::modules_in(&args.input, &input::read(&args.input)?, &common.link, args.kernel.as_deref())?;
    let kernels = chosen_kernels(&modules, args.kernel.as_deref(), report)?;
    let is_one_file = names_a_file(&args.output);
    if kernels.is_empty() {
        return Err(format!("{name} has no kernel").into());
    }
    if is_one_file && kernels.len() > 1 {
        return Err(format!(
            "{name} has {} kernels; choose one with `-k`, or give `-o` a folder",
            kernels.len()
        )
        .into());
    }
    if args.output == Path::new("-") && (args.emit == Emit::Binary || common.json) {
        return Err("`-o -` is for `--emit spvasm`, `wgsl` and `ir`, without `--json`".to_owned().into());
    }

    let mut options = device::translation_options(common)?;
    (options.block, options.dynamic_shared_bytes) = (args.block, args.shared);
    options.cluster = args.cluster;
    if args.emit == Emit::Wgsl {
        options.target = for_wgsl(&options.target)?;
    }
    if let Some(count) = args.storage_buffers {
        options.target.storage_buffers = Some(count);
        if !options.target.binds_memory() || options.target.most_storage_buffers() != count {
            return Err("`--storage-buffers` takes at least 4, and a target such as `minimal`"
                .to_owned()
                .into());
        }
    }

    let results =
        parallel::map(&kernels, |&(module, kernel)| translate_kernel(module, kernel, &options, args.emit));
    let mut translations = Vec::new();
    let mut failed = Vec::new();
    for (index, (&(module, kernel), result)) in kernels.iter().zip(results).enumerate() {
        match result {
            Ok((description, Ok(contents))) => {
                translations.push(Translation { module, index, description, contents })
            }
            Ok((_, Err(why))) => report.fail(format!("`{kernel}` cannot be written as WGSL: {why}").into()),
            Err(error) => failed.push(((module, kernel), error)),
        }
    }
    for of_module in translations.chunk_by_mut(|one, next| std::ptr::eq(one.module, next.module)) {
        let module = of_module[0].module;
        module.divide_data(&mut Vec::from_iter(of_module.iter_mut().map(|own| &mut own.description)))?;
    }

    let mut written = Vec::new();
    let mut stems = std::collections::HashSet::new();
    for Translation { index, description, contents, .. } in translations {
        warn_of_missing_features(&description, &options, common, report);
        let stem = file_stem(&description.kernel, index, !stems.insert(description.kernel.clone()));
        let file = format!("{stem}.{}", args.emit.extension());
        let path = if is_one_file { args.output.clone() } else { args.output.join(file) };
        if args.output == Path::new("-") {
            report.print(&[&contents[..], b"\n"].concat());
            continue;
        }
        match write(&description, contents, &path, common, report) {
            Ok(entry) => written.push(entry),
            Err(why) => report.fail(why.into()),
        }
    }
    report.set("kernels", json!(written));
    report_errors(failed, kernels.len(), report);
    Ok(())
}

/// `minimal` with the limits of `given`. A host of WGSL checks nothing else that a module assumes of its device.
fn for_wgsl(given: &Target) -> Result<Target, String> {
    let mut target = Target::minimal();
    if given.lacks != target.lacks {
        return Err("`--emit wgsl` needs `--target minimal`".to_owned());
    }
    target.push_constant_bytes = given.push_constant_bytes;
    target.shared_bytes = given.shared_bytes;
    target.invocations = given.invocations;
    target.storage_buffers = given.storage_buffers;
    Ok(target)
}

struct Translation<'a> {
    module: &'a Module,
    /// Among the chosen kernels.
    index: usize,
    description: Description,
    /// Of its file.
    contents: Vec<u8>,
}

/// The module is still written, for the devices of that class which have more than it promises.
fn warn_of_missing_features(
    description: &Description,
    options: &Options,
    common: &Common,
    report: &mut Report,
) {
    let Some(target) = common.target_name.as_ref().or(common.device.as_ref()) else { return };
    for missing in description.requires.difference(&options.target.capabilities) {
        let kernel = &description.kernel;
        report.warn(&format!("`{kernel}` cannot run without `{missing}`, which `{target}` lacks"));
    }
}

fn names_a_file(output: &Path) -> bool {
    output
        .extension()
        .is_some_and(|extension| ["spv", "spvasm", "wgsl", "ir"].iter().any(|known| extension == *known))
        && !output.is_dir()
}

/// A kernel's name holds nothing that is special in a path, but C++ can make it too long for one, and two
/// modules of a program may share it.
fn file_stem(kernel: &str, index: usize, is_taken: bool) -> String {
    const LONGEST: usize = 240;
    if kernel.len() <= LONGEST && !is_taken {
        kernel.to_owned()
    } else {
        format!("{}-{index}", &kernel[..kernel.floor_char_boundary(LONGEST)])
    }
}

/// Its description, and the contents of its file or why it cannot have that format.
fn translate_kernel(
    module: &Module,
    name: &str,
    options: &Options,
    emit: Emit,
) -> Result<(Description, Result<Vec<u8>, String>), Error> {
    let mut passes = String::new();
    let kernel = module.translate_traced(name, options, &mut |pass, ir| {
        if emit == Emit::Ir {
            let _ = writeln!(passes, "// {name} after {pass}\n{ir}");
        }
    })?;
    let contents = match emit {
        Emit::Binary => Ok(kernel.spirv.iter().flat_map(|word| word.to_le_bytes()).collect()),
        Emit::Assembly => Ok(kernel.disassemble().unwrap_or_default().into_bytes()),
        Emit::Wgsl => wgsl::from_spirv(&kernel.spirv).map(String::into_bytes),
        Emit::Ir => Ok(passes.into_bytes()),
    };
    Ok((kernel.description, contents))
}

/// Gives its entry in the report.
fn write(
    description: &Description,
    contents: Vec<u8>,
    path: &Path,
    common: &Common,
    report: &mut Report,
) -> Result<Value, String> {
    let description_path = path.with_extension("json");
    let mut outputs = Outputs::new(common);
    outputs.add(path, contents);
    outputs.add(&description_path, description.to_json());
    outputs.commit()?;

    let demangled = names::demangle(&description.kernel);
    let name = if demangled == description.kernel { String::new() } else { format!(": {demangled}") };
    report.say(format_args!("{} ({}){name}", path.display(), description.thread_form));
    Ok(json!({
        "name": description.kernel,
        "demangled": demangled,
        "module": path.to_string_lossy(),
        "description": description_path.to_string_lossy(),
        "thread_form": description.thread_form,
    }))
}
