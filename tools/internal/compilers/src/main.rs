//! Gives the kernels of the test cases and of the benchmark to real GPU compilers, and holds the profiles against what
//! their drivers report. Nothing is executed. `tools/dev compilers` runs this, and `docs/compilers.md` describes it.

mod args;
mod comparison;
mod compilers;
mod driver;
mod installation;
mod jobs;
mod kernels;
mod profiles;
mod report;
mod trial;
mod twin;

use std::process::ExitCode;

use args::Arguments;
use compilers::{Compiler, Kind};
use driver::Reported;
use installation::Installation;
use ptxvk_translator::Target;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> ExitCode {
    let outcome = match std::env::var(driver::REQUEST_VARIABLE) {
        Ok(request) => driver::serve(&request),
        Err(_) => run(&args::parse()),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(arguments: &Arguments) -> Result<()> {
    let kernels = kernels::chosen(arguments)?;
    let installation = Installation::open(&arguments.installed, arguments.timeout)?;
    println!("{}\n", installation.versions()?);

    let mut opened = Vec::new();
    let mut failures = 0;
    for compiler in compilers::chosen(&arguments.compiler)? {
        match check_driver(compiler, &installation) {
            Ok((reported, contradictions)) => {
                failures += contradictions;
                opened.push((compiler, reported));
            }
            // One that the user asked for is no longer optional.
            Err(why) if compiler.is_optional && arguments.compiler.is_empty() => {
                println!("{}: NOT AVAILABLE: {why}", compiler.name);
            }
            Err(why) => {
                println!("{}: FAILED to open: {why}", compiler.name);
                failures += 1;
            }
        }
    }
    for profile in profiles::without_a_driver(compilers::ALL) {
        println!("no driver here reports for the profile {profile}");
    }

    let compilers: Vec<_> = opened.iter().map(|&(compiler, _)| compiler).collect();
    let jobs = jobs::plan(&kernels, &opened, arguments);
    if !arguments.bench {
        report::heading();
    }
    let outcomes = jobs::run_all(&jobs, arguments.jobs, |job| {
        let outcome = trial::run(job, &installation, arguments);
        if !arguments.bench {
            report::row(job, &outcome);
        }
        outcome
    });
    if arguments.bench {
        comparison::print(&kernels, &compilers, &jobs, &outcomes);
    } else {
        report::summary(&compilers, &jobs, &outcomes);
    }
    failures += report::failures(&jobs, &outcomes);
    if failures > 0 { Err(format!("{failures} failed; see above").into()) } else { Ok(()) }
}

/// Prints how a compiler's driver contradicts the profiles that stand for it, and returns its report and how often.
fn check_driver(compiler: &Compiler, installation: &Installation) -> Result<(Option<Reported>, usize)> {
    let Kind::Driver(driver) = &compiler.kind else { return Ok((None, 0)) };
    let reported = driver::describe(installation, driver)?;
    let mut count = 0;
    for &profile in driver.profiles {
        let mut target: Target = profile.parse()?;
        let newer: Vec<_> =
            profiles::take_newer(&mut target, &reported).iter().map(ToString::to_string).collect();
        if !newer.is_empty() {
            println!(
                "{}: this Mesa is too old for {}; {profile} goes without",
                compiler.name,
                newer.join(", ")
            );
        }
        for contradiction in profiles::contradictions(&target, &reported) {
            println!("{}: FAILED: the profile {profile} {contradiction}", compiler.name);
            count += 1;
        }
    }
    if count == 0 {
        let profiles = driver.profiles.join(", ");
        println!("{}: {} reports what these profiles assume: {profiles}", compiler.name, reported.device);
    }
    Ok((Some(reported), count))
}
