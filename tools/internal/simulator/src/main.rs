//! Runs a command with a simulated GPU as its only Vulkan driver. `--profiles` lists the GPUs instead.

use std::convert::Infallible;
use std::error::Error;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

fn main() -> ExitCode {
    if std::env::args_os().skip(1).eq(["--profiles"]) {
        ptxvk_simulator::profiles().for_each(|profile| println!("{profile}"));
        return ExitCode::SUCCESS;
    }
    let Err(error) = run();
    eprintln!("simulate: {error}");
    ExitCode::from(2)
}

fn run() -> Result<Infallible, Box<dyn Error>> {
    let [profile, program, arguments @ ..] = &Vec::from_iter(std::env::args_os().skip(1))[..] else {
        let profiles = Vec::from_iter(ptxvk_simulator::profiles()).join(", ");
        return Err(format!("give a profile and a command; the profiles are {profiles}").into());
    };
    let environment = ptxvk_simulator::environment(&profile.to_string_lossy())?;
    let error = Command::new(program).args(arguments).envs(environment).exec();
    Err(format!("cannot run `{}`: {error}", program.display()).into())
}
