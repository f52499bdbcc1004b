//! The `ptxvk` command, as a library so that its parsers can be fuzzed. Not a stable interface: programs use
//! `ptxvk-translator` and `ptxvk-runtime`.
#![doc(hidden)]

mod args;
mod array;
mod backend;
mod commands;
mod comparison;
mod files;
mod guard;
mod image;
mod job;
mod listing;
mod number;
pub mod parsers;
mod report;
mod suite;

use std::process::ExitCode;

use args::Command;
use report::Report;

pub fn main() -> ExitCode {
    let (command, common) = match args::parse() {
        Ok(parsed) => parsed,
        Err(status) => return status.into(),
    };
    guard::catch_interrupts();
    let mut report = Report::new(common.json);
    let outcome = match command {
        Command::Translate(translate) => commands::translate(&translate, &common, &mut report),
        Command::Run(run) => commands::run(&run, &common, &mut report),
        Command::Exec(exec) => commands::exec(&exec, &common),
        Command::Inspect(inspect) => commands::inspect(&inspect, &common, &mut report),
        Command::Compare(compare) => commands::compare(&compare, &common, &mut report),
        Command::Check(suite) => commands::check(&suite, &common, &mut report),
        Command::Bench(bench) => commands::bench(&bench, &common, &mut report),
        Command::Worker { input, output, task } => {
            comparison::work(&input, &output, &task, &common, &mut report)
        }
        Command::Completions { shell } => {
            report.say(args::generate(&shell));
            Ok(())
        }
        Command::Devices => commands::devices(&common, &mut report),
    };
    if let Err(failure) = outcome {
        report.fail(failure);
    }
    report.finish().into()
}
