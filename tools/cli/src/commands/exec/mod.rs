//! `ptxvk exec`. The command takes the place of this process, and so has its streams, signals and exit status.

mod folder;

use std::ffi::OsString;
use std::fs::File;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use object::ReadCache;

use crate::args::{Common, Exec};
use crate::device;
use crate::program::elf::{Needs, STATIC_RUNTIME};
use crate::report::Result;

/// Under an auditor, glibc lays out the static thread-local storage before it loads the program's libraries. Theirs must
/// then fit a spare part, which by default is too small for jemalloc's. It comes out of each thread's stack, and the least
/// stack has 16 KiB.
const SPARE_THREAD_STORAGE: &str = "glibc.rtld.optional_static_tls=6144";

pub fn exec(args: &Exec, common: &Common) -> Result<()> {
    let mut command = Command::new(&args.command[0]);
    command.args(&args.command[1..]);
    match device::selector(common).as_deref() {
        Some("cuda") => refuse_own_flags(args, common)?,
        _ => {
            put_libraries_in_place(&mut command, args, common)?;
            warn_of_static_runtime(Path::new(&args.command[0]));
        }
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

fn put_libraries_in_place(command: &mut Command, args: &Exec, common: &Common) -> Result<(), String> {
    let folder = folder::unpack()?;
    put_first(command, "LD_LIBRARY_PATH", &folder)?;
    put_first(command, "LD_AUDIT", &folder.join(folder::AUDITOR))?;
    // Of two settings the later holds, which is the user's.
    put_first(command, "GLIBC_TUNABLES", Path::new(SPARE_THREAD_STORAGE))?;
    command.env(ptxvk_cuda_redirect::FOLDER_VARIABLE, &folder);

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
        ("TRITON_PTXAS_PATH", folder.join(folder::ASSEMBLER)),
        ("TRITON_PTXAS_BLACKWELL_PATH", folder.join(folder::ASSEMBLER)),
        ("TRITON_LIBCUDA_PATH", folder),
    ];
    command.envs(for_clients.into_iter().filter(|(name, _)| std::env::var_os(name).is_none()));
    Ok(())
}

/// In a variable that holds a list with colons between, like `PATH`.
fn put_first(command: &mut Command, variable: &str, path: &Path) -> Result<(), String> {
    let others = std::env::var_os(variable).filter(|list| !list.is_empty());
    let paths = [path.to_owned()].into_iter().chain(others.iter().flat_map(std::env::split_paths));
    let list =
        std::env::join_paths(paths).map_err(|error| format!("cannot use {}: {error}", path.display()))?;
    command.env(variable, list);
    Ok(())
}

/// Such a program would only say that it finds no device. It still runs, since it may do without one.
fn warn_of_static_runtime(program: &Path) {
    let search_path = std::env::var_os("PATH").filter(|_| program.parent() == Some(Path::new("")));
    let in_path = search_path.iter().flat_map(std::env::split_paths).map(|folder| folder.join(program));
    let found = in_path.chain([program.to_owned()]).find(|path| path.is_file());
    let Some(Ok(file)) = found.map(File::open) else { return };
    if Needs::of(program, &ReadCache::new(file)).is_some_and(|needs| needs.has_static_runtime) {
        let _ = writeln!(std::io::stderr(), "warning: {} {STATIC_RUNTIME}", program.display());
    }
}

/// As one list, like `PATH`. A file that cannot be read is reported now, and not by a call deep in the program.
fn linked_files(files: &[PathBuf]) -> Result<Option<OsString>, String> {
    let mut paths = Vec::new();
    for file in files {
        File::open(file).map_err(|error| format!("cannot read {}: {error}", file.display()))?;
        paths.push(absolute(file)?);
    }
    let list = std::env::join_paths(paths).map_err(|error| format!("cannot pass on `--link`: {error}"))?;
    Ok(Some(list).filter(|list| !list.is_empty()))
}

fn absolute(path: &Path) -> Result<PathBuf, String> {
    std::path::absolute(path).map_err(|error| format!("cannot find {}: {error}", path.display()))
}
