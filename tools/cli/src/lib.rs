//! The `ptxvk` command, as a library so that the Python package can hold it and its parsers can be fuzzed. Not a stable
//! interface: programs use `ptxvk-translator` and `ptxvk-runtime`.

mod args;
mod child;
mod commands;
mod comparison;
mod device;
mod files;
mod findings;
mod guard;
mod jobs;
mod listing;
pub mod parsers;
#[cfg(target_os = "linux")]
mod program;
mod report;
mod suite;
mod target;
mod wgsl;

use std::ffi::OsString;

use args::{Command, Common, Refusal};
use report::{Report, Result};
use target::Profile;

/// Runs the command on its arguments, and gives its exit status. It takes over the process's signals.
///
/// `launcher` is the program, with any arguments of its own, that starts the command again in another process.
pub fn main(launcher: Vec<OsString>, arguments: &[OsString]) -> u8 {
    let mut report;
    match args::parse(arguments) {
        Ok((command, mut common)) => {
            common.launcher = launcher;
            report = Report::new(common.json);
            guard::catch_interrupts();
            dispatch(command, common, &mut report).unwrap_or_else(|failure| report.fail(failure));
        }
        Err(Refusal::Help(text)) => {
            report = Report::new(false);
            report.say(text);
        }
        Err(Refusal::Usage(why)) => {
            report = Report::new(args::asks_for_json(arguments));
            report.fail(why.into());
        }
    }
    report.finish() as u8
}

fn dispatch(command: Command, mut common: Common, report: &mut Report) -> Result<()> {
    common.target = common.target_name.as_deref().map(Profile::find).transpose()?;
    match command {
        Command::Translate(translate) => commands::translate(&translate, &common, report),
        Command::Run(run) => commands::run(&run, &common, report),
        Command::Exec(exec) => commands::exec(&exec, &common),
        Command::Inspect(inspect) => commands::inspect(&inspect, &common, report),
        Command::Compare(compare) => commands::compare(&compare, &common, report),
        Command::Check(check) => commands::check(&check, &common, report),
        Command::Bench(bench) => commands::bench(&bench, &common, report),
        Command::Worker(worker) => comparison::work(&worker, &common, report),
        Command::Completions { shell } => {
            report.say(args::generate(&shell));
            Ok(())
        }
        Command::Devices => commands::devices(&common, report),
    }
}
