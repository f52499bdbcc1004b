//! The workloads' GLSL as SPIR-V: compiled now, or earlier for a machine that has no compiler.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::Result;
use crate::workloads::Workload;

pub fn spirv(workload: &Workload, precompiled: Option<&Path>) -> Result<Vec<u32>> {
    let bytes = match precompiled.map(|folder| file_in(folder, workload)) {
        Some(file) => fs::read(&file).map_err(|error| format!("cannot read {}: {error}", file.display()))?,
        None => compile(workload)?,
    };
    Ok(bytemuck::pod_collect_to_vec(&bytes))
}

pub fn write(workload: &Workload, folder: &Path) -> Result<()> {
    let (file, bytes) = (file_in(folder, workload), compile(workload)?);
    let written = fs::create_dir_all(folder).and_then(|()| fs::write(&file, bytes));
    Ok(written.map_err(|error| format!("cannot write {}: {error}", file.display()))?)
}

fn file_in(folder: &Path, workload: &Workload) -> PathBuf {
    folder.join(format!("{}.spv", workload.name))
}

fn compile(workload: &Workload) -> Result<Vec<u8>> {
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join("shader.comp"), workload.glsl)?;
    for (tool, arguments) in [
        (
            "glslangValidator",
            ["--quiet", "--target-env", "vulkan1.2", "shader.comp", "-o", "plain.spv"].as_slice(),
        ),
        ("spirv-opt", &["-O", "--target-env=vulkan1.2", "plain.spv", "-o", "shader.spv"]),
    ] {
        let status = Command::new(tool).args(arguments).current_dir(&folder).status();
        if !status.map_err(|error| format!("cannot run {tool}: {error}"))?.success() {
            return Err(format!("{tool} failed on {}", workload.name).into());
        }
    }
    Ok(fs::read(folder.path().join("shader.spv"))?)
}
