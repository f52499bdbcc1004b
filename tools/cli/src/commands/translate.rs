//! `ptxvk translate`

use std::fmt::Write;
use std::path::{Path, PathBuf};

use ptxvk_launch_file::{input, parallel};
use ptxvk_translator::description::Description;
use ptxvk_translator::{Module, Options};
use serde_json::{Value, json};

use crate::args::{Common, Emit, Translate};
use crate::device;
use crate::files::Outputs;
use crate::report::{Report, Result};

pub fn translate(args: &Translate, common: &Common, report: &mut Report) -> Result<()> {
    let name = input::display(&args.input);
    let modules =
        input::modules_in(&args.input, &input::read(&args.input)?, &common.link, args.kernel.as_deref())?;
    let kernels = super::chosen::chosen_kernels(&modules, args.kernel.as_deref(), report);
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
        return Err("`-o -` is for `--emit spvasm` and `--emit ir`, without `--json`".to_owned().into());
    }

    let mut options = device::translation_options(common)?;
    (options.block, options.dynamic_shared_bytes) = (args.block, args.shared);
    options.cluster = args.cluster;

    let mut written = Vec::new();
    let mut stems = std::collections::HashSet::new();
    let translations =
        parallel::map(&kernels, |&(module, kernel)| translate_kernel(module, kernel, &options, args.emit));
    for (index, (&(_, kernel), translation)) in kernels.iter().zip(translations).enumerate() {
        let file = format!("{}.{}", file_stem(kernel, index, !stems.insert(kernel)), args.emit.extension());
        let path = if is_one_file { args.output.clone() } else { args.output.join(file) };
        match translation.and_then(|(description, contents)| write(&description, &contents, path, report)) {
            Ok(entry) => written.push(entry),
            Err(failure) => report.fail(failure),
        }
    }
    report.set("kernels", json!(written));
    Ok(())
}

fn names_a_file(output: &Path) -> bool {
    output
        .extension()
        .is_some_and(|extension| ["spv", "spvasm", "ir"].iter().any(|known| extension == *known))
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

/// Its description, and the contents of its file.
fn translate_kernel(
    module: &Module,
    name: &str,
    options: &Options,
    emit: Emit,
) -> Result<(Description, Vec<u8>)> {
    let mut passes = String::new();
    let kernel = module.translate_traced(name, options, &mut |pass, ir| {
        if emit == Emit::Ir {
            let _ = writeln!(passes, "// {name} after {pass}\n{ir}");
        }
    })?;
    let contents = match emit {
        Emit::Binary => kernel.spirv.iter().flat_map(|word| word.to_le_bytes()).collect(),
        Emit::Assembly => kernel.disassemble().unwrap_or_default().into_bytes(),
        Emit::Ir => passes.into_bytes(),
    };
    Ok((kernel.description, contents))
}

fn write(description: &Description, contents: &[u8], path: PathBuf, report: &Report) -> Result<Value> {
    if path.starts_with("-") {
        report.say(String::from_utf8_lossy(contents));
        return Ok(Value::Null);
    }
    let (description_path, mut outputs) = (path.with_extension("json"), Outputs::default());
    outputs.add(&path, contents)?;
    outputs.add(&description_path, description.to_json().as_bytes())?;
    outputs.commit()?;
    report.say(format_args!("{} ({})", path.display(), description.thread_form));
    Ok(json!({
        "name": description.kernel,
        "module": path.to_string_lossy(),
        "description": description_path.to_string_lossy(),
        "thread_form": description.thread_form,
    }))
}
