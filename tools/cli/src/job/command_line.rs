//! A job of one launch, from the arguments of `ptxvk run IN.ptx`.

use std::path::{Path, PathBuf};

use ptxvk_runtime::Shape;

use super::file::{MemorySpec, Value};
use super::{Job, Launch, argument, data};
use crate::args::{Common, Run};
use crate::files;
use crate::report::{Report, Result};

pub fn from_command_line(run: &Run, common: &Common, report: &mut Report) -> Result<Job> {
    let (Some(grid), Some(block)) = (run.grid, run.block) else {
        return Err("running a PTX file needs `--grid` and `--block`".to_owned().into());
    };
    let mut job = Job::for_module(&run.input, &common.link, report)?;
    let names: Vec<_> = job.module.kernel_names().collect();
    let kernel = match (&run.kernel, &names[..]) {
        (Some(kernel), _) => kernel.clone(),
        (None, [only]) => (*only).to_owned(),
        (None, []) => return Err(format!("{} has no kernel", run.input.display()).into()),
        (None, _) => return Err(format!("choose a kernel with `-k`: {}", names.join(", ")).into()),
    };
    let parameters = job.module.parameters(&kernel)?;

    let mut values = Vec::new();
    for (index, text) in run.arguments.iter().enumerate() {
        if let Ok(number) = text.parse() {
            values.push(Value::Number(number));
            continue;
        }
        let blame = |why| format!("argument {} (`{text}`): {why}", index + 1);
        let (name, spec) = buffer_spec(text).map_err(blame)?;
        // The same words twice are the same buffer.
        if !run.arguments[..index].contains(text) {
            if job.buffers.iter().any(|buffer| buffer.name == name) {
                return Err(blame(format!(
                    "another buffer is called `{name}`; write NAME=FILE.npy to tell them apart"
                ))
                .into());
            }
            job.buffers.push(data::buffer(&name, &spec, Path::new("")).map_err(blame)?);
        }
        values.push(Value::Text(name));
    }
    let arguments =
        argument::encode_all(&job, &parameters, &values).map_err(|why| format!("`{kernel}`: {why}"))?;
    job.launches.push(Launch {
        kernel,
        shape: Shape::new(grid, block).with_shared(run.shared.unwrap_or(0)),
        arguments,
    });
    Ok(job)
}

/// Reads `FILE.npy`, `NAME=FILE.npy` or `NAME=TYPE:COUNT`.
fn buffer_spec(text: &str) -> Result<(String, MemorySpec), String> {
    let named = text.split_once('=').filter(|_| !Path::new(text).exists());
    let path = PathBuf::from(named.map_or(text, |(_, rest)| rest));
    if ["npy", "png"].iter().any(|extension| files::has_extension(&path, extension)) {
        let name = named.map_or_else(
            || path.file_stem().unwrap_or_default().to_string_lossy().into_owned(),
            |(name, _)| name.to_owned(),
        );
        return Ok((name, MemorySpec { file: Some(path), ..MemorySpec::default() }));
    }
    let Some((name, (element, count))) = named.and_then(|(name, rest)| Some((name, rest.split_once(':')?)))
    else {
        return Err("expected a number, a .npy or .png file, or NAME=TYPE:COUNT".to_owned());
    };
    let shape = count
        .split('x')
        .map(str::parse)
        .collect::<Result<_, _>>()
        .map_err(|_| format!("`{count}` is not a count, or a shape such as 480x640"))?;
    Ok((
        name.to_owned(),
        MemorySpec { element: Some(element.parse()?), shape: Some(shape), ..MemorySpec::default() },
    ))
}
