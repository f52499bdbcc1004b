//! `ptxvk exec`. The command takes the place of this process, and so has its streams, signals and exit status.

mod library;

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::Command;

use crate::args::{Common, Exec};
use crate::device;
use crate::report::Result;

pub fn exec(args: &Exec, common: &Common) -> Result<()> {
    let mut command = Command::new(&args.command[0]);
    command.args(&args.command[1..]);
    match device::selector(common).as_deref() {
        Some("cuda") if args.capture.is_some() => {
            return Err("`--capture` needs ptxvk's own driver library, not `--device cuda`"
                .to_owned()
                .into());
        }
        Some("cuda") => {}
        _ => put_library_in_place(&mut command, args, common)?,
    }
    Err(format!("cannot run {}: {}", args.command[0].display(), command.exec()).into())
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

    let capture =
        args.capture.as_ref().map(std::path::absolute).transpose().map_err(|error| error.to_string())?;
    let settings: [(_, Option<OsString>); 7] = [
        ("DEVICE", common.device.clone().map(Into::into)),
        ("MATH", common.math.map(|math| math.to_string().into())),
        ("TARGET", common.target.as_ref().map(|profile| profile.for_child().into())),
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
