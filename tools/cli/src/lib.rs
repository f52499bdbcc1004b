//! The `ptxvk` command, as a library so that its parsers can be fuzzed. Not a stable interface: programs use
//! `ptxvk-translator` and `ptxvk-runtime`.

mod args;
mod commands;
mod comparison;
mod device;
mod files;
mod guard;
mod listing;
pub mod parsers;
#[cfg(target_os = "linux")]
mod program;
mod report;
mod suite;
mod target;

use std::process::ExitCode;

use args::{Command, Common};
use report::{Report, Result};
use target::Profile;

/// Runs the command on this process's arguments.
pub fn main() -> ExitCode {
    let (command, common) = match args::parse() {
        Ok(parsed) => parsed,
        Err(status) => return status.into(),
    };
    guard::catch_interrupts();
    let mut report = Report::new(common.json);
    if let Err(failure) = dispatch(command, common, &mut report) {
        report.fail(failure);
    }
    report.finish().into()
}

fn dispatch(command: Command, mut common: Common, report: &mut Report) -> Result<()> {
    common.target = common.target_name.as_deref().map(Profile::find).transpose()?;
    match command {
        Command::Translate(translate) => commands::translate(&translate, &common, report),
        Command::Run(run) => commands::run(&run, &common, report),
        Command::Exec(exec) => commands::exec(&exec, &common),
        Command::Inspect(inspect) => commands::inspect(&inspect, &common, report),
        Command::Compare(compare) => commands::compare(&compare, &common, report),
        Command::Check(suite) => commands::check(&suite, &common, report),
        Command::Bench(bench) => commands::bench(&bench, &common, report),
        Command::Worker { input, output, task } => comparison::work(&input, &output, &task, &common, report),
        Command::Completions { shell } => {
            report.say(args::generate(&shell));
            Ok(())
        }
        Command::Devices => commands::devices(&common, report),
    }
}
