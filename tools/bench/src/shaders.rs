//! The workloads' GLSL as SPIR-V: compiled now, or earlier for a machine that has no compiler.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::Result;
use crate::workloads::Workload;

/// A shader may let an invocation do the work of `EACH` threads. The faster of these counts.
pub fn widths(workload: &Workload) -> &'static [u32] {
    if workload.glsl.contains("EACH") { &[1, 4] } else { &[1] }
}

/// From a folder that [`write`] has filled, or else compiled now.
pub fn spirv(workload: &Workload, each: u32, precompiled: Option<&Path>) -> Result<Vec<u32>> {
    let bytes = match precompiled.map(|folder| file_in(folder, workload, each)) {
        Some(file) => fs::read(&file).map_err(|error| format!("cannot read {}: {error}", file.display()))?,
        None => compile(workload, each, &|tool| Command::new(tool))?,
    };
    Ok(bytemuck::pod_collect_to_vec(&bytes))
}

/// Compiles each version of the shader into the folder.
pub fn write(workload: &Workload, folder: &Path) -> Result<()> {
    widths(workload).iter().try_for_each(|&each| {
        let file = file_in(folder, workload, each);
        let bytes = compile(workload, each, &|tool| Command::new(tool))?;
        let written = fs::create_dir_all(folder).and_then(|()| fs::write(&file, bytes));
        Ok(written.map_err(|error| format!("cannot write {}: {error}", file.display()))?)
    })
}

fn file_in(folder: &Path, workload: &Workload, each: u32) -> PathBuf {
    folder.join(format!("{}-{each}.spv", workload.name))
}

/// `command` says how to start glslang and `spirv-opt`.
pub fn compile(workload: &Workload, each: u32, command: &dyn Fn(&str) -> Command) -> Result<Vec<u8>> {
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join("shader.comp"), workload.glsl)?;
    for (tool, arguments) in [
        (
            "glslangValidator",
            [
                "--quiet",
                &format!("-DEACH={each}"),
                "--target-env",
                "vulkan1.2",
                "shader.comp",
                "-o",
                "plain.spv",
            ]
            .as_slice(),
        ),
        ("spirv-opt", &["-O", "--target-env=vulkan1.2", "plain.spv", "-o", "shader.spv"]),
    ] {
        let status = command(tool).args(arguments).current_dir(&folder).status();
        if !status.map_err(|error| format!("cannot run {tool}: {error}"))?.success() {
            return Err(format!("{tool} failed on {}", workload.name).into());
        }
    }
    Ok(fs::read(folder.path().join("shader.spv"))?)
}
