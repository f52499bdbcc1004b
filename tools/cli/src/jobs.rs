//! From the files and folders that a command is given to its jobs.

use std::path::{Path, PathBuf};

use ptxvk_launch_file::{Code, Job, input};

use crate::args::{Common, Stored};
use crate::report::{Report, Result};

/// Those that are named, and those in the folders that are.
pub fn launch_files(inputs: &[PathBuf]) -> Result<Vec<PathBuf>, String> {
    let mut found = Vec::new();
    for input in inputs {
        let before = found.len();
        for entry in walkdir::WalkDir::new(input).sort_by_file_name() {
            let cause =
                |error: walkdir::Error| error.io_error().map_or(error.to_string(), ToString::to_string);
            let path = entry.map_err(|error| input::cannot_read(input, cause(error)))?.into_path();
            if !path.is_dir() && (path == *input || input::has_extension(&path, "toml")) {
                found.push(path);
            }
        }
        if found.len() == before {
            return Err(format!("{} holds no launch file", input.display()));
        }
    }
    Ok(found)
}

/// Reads a launch file, and tells what is odd about it.
pub fn load(path: &Path, stored: &Stored, common: &Common, report: &mut Report) -> Result<Job> {
    if input::has_extension(path, "spv") || input::has_extension(path, "ptx") {
        let path = path.display();
        return Err(format!("{path} is a module, and no launch file; name it as the `module` of one").into());
    }
    if let Some(path) = stored.path.as_ref().filter(|path| !Code::is_stored(path)) {
        return Err(
            format!("`--stored` takes a .spv file or a folder, and {} is neither", path.display()).into()
        );
    }
    let show = |module: &_| _ = report.diagnose_module(module);
    let job = Job::from_file_with(path, stored.path.as_deref(), &common.link, show)?;
    warn_of(&job, common, report);
    Ok(job)
}

pub fn warn_of(job: &Job, common: &Common, report: &mut Report) {
    for warning in job.warnings() {
        report.warn(&warning);
    }
    let for_translation = [
        ("--math", common.math.is_some()),
        ("--target", common.target.is_some()),
        ("--threads", common.threads.is_some()),
        ("--link", !common.link.is_empty()),
    ];
    for (flag, _) in for_translation.into_iter().filter(|&(_, is_given)| is_given && job.code.ptx().is_none())
    {
        report.warn(&format!("a stored module is translated already, so `{flag}` does not change it"));
    }
}
