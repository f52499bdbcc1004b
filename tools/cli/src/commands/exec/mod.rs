//! `ptxvk exec`. The command takes the place of this process, and so has its streams, signals and exit status.

mod library;

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::args::{Common, Exec};
use crate::device;
use crate::report::Result;

pub fn exec(args: &Exec, common: &Common) -> Result<()> {
    let mut command = Command::new(&args.command[0]);
    command.args(&args.command[1..]);
    match device::selector(common).as_deref() {
        Some("cuda") => refuse_own_flags(args, common)?,
        _ => put_library_in_place(&mut command, args, common)?,
    }
    Err(format!("cannot run {}: {}", args.command[0].display(), command.exec()).into())
}

/// NVIDIA's driver would ignore these.
fn refuse_own_flags(args: &Exec, common: &Common) -> Result<(), String> {
    let flags = [
        ("--capture", args.capture.is_some()),
        ("--link", !common.link.is_empty()),
        ("--stack", common.stack.is_some()),
        ("--timeout", common.timeout.is_some_and(|seconds| seconds > 0)),
    ];
    match flags.into_iter().find(|&(_, is_given)| is_given) {
        Some((flag, _)) => Err(format!("`{flag}` needs ptxvk's own driver library, not `--device cuda`")),
        None => Ok(()),
    }
}

fn put_library_in_place(command: &mut Command, args: &Exec, common: &Common) -> Result<(), String> {
    let folder = library::unpack()?;
    let others = std::env::var_os("LD_LIBRARY_PATH").filter(|path| !path.is_empty());
    let path = std::env::join_paths(
        [folder.clone()].into_iter().chain(others.iter().flat_map(std::env::split_paths)),
    );
    command.env(
        "LD_LIBRARY_PATH",
        path.map_err(|error| format!("cannot search {}: {error}", folder.display()))?,
    );

    // The program may change its folder before it starts the driver.
    let capture = args.capture.as_deref().map(absolute).transpose()?;
    let settings: [(_, Option<OsString>); _] = [
        ("DEVICE", common.device.clone().map(Into::into)),
        ("MATH", common.math.map(|math| math.to_string().into())),
        ("TARGET", common.target.as_ref().map(|profile| profile.for_child().into())),
        ("THREADS", common.threads.map(|form| form.to_string().into())),
        ("STACK", common.stack.map(|bytes| bytes.to_string().into())),
        ("TIMEOUT", common.timeout.map(|seconds| seconds.to_string().into())),
        ("LINK", linked_files(&common.link)?),
        ("CAPABILITY", args.capability.clone().map(Into::into)),
        ("CAPTURE", capture.map(Into::into)),
        ("CAPTURE_KERNEL", args.kernel.clone().map(Into::into)),
        ("CAPTURE_COUNT", args.count.map(|count| count.to_string().into())),
    ];
    command.envs(settings.into_iter().filter_map(|(name, value)| Some((format!("PTXVK_{name}"), value?))));

    // What tinygrad and Triton need in order to hand over PTX without NVIDIA's SDK.
    let for_clients = [
        ("DEV", "CUDA:PTX".into()),
        ("TRITON_PTXAS_PATH", folder.join("ptxas")),
        ("TRITON_PTXAS_BLACKWELL_PATH", folder.join("ptxas")),
        ("TRITON_LIBCUDA_PATH", folder),
    ];
    command.envs(for_clients.into_iter().filter(|(name, _)| std::env::var_os(name).is_none()));
    Ok(())
}

/// As one list, like `PATH`. A file that cannot be read is reported now, and not by a call deep in the program.
fn linked_files(files: &[PathBuf]) -> Result<Option<OsString>, String> {
    let mut paths = Vec::new();
    for file in files {
        std::fs::File::open(file).map_err(|error| format!("cannot read {}: {error}", file.display()))?;
        paths.push(absolute(file)?);
    }
    let list = std::env::join_paths(paths).map_err(|error| format!("cannot pass on `--link`: {error}"))?;
    Ok(Some(list).filter(|list| !list.is_empty()))
}

fn absolute(path: &Path) -> Result<PathBuf, String> {
    std::path::absolute(path).map_err(|error| format!("cannot find {}: {error}", path.display()))
}
