//! The `ptxvk` command.

mod args;
mod array;
mod backend;
mod commands;
mod files;
mod job;
mod number;
mod report;

use std::process::ExitCode;

use args::Command;
use report::Report;

fn main() -> ExitCode {
    let (command, common) = match args::parse() {
        Ok(parsed) => parsed,
        Err(status) => return status.into(),
    };
    let mut report = Report::new(common.json);
    let outcome = match command {
        Command::Translate(translate) => commands::translate(&translate, &common, &mut report),
        Command::Run(run) => commands::run(&run, &common, &mut report),
        Command::Exec(exec) => commands::exec(&exec, &common),
        Command::Devices => commands::devices(&common, &mut report),
    };
    if let Err(failure) = outcome {
        report.fail(failure);
    }
    report.finish().into()
}
