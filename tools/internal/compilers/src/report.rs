//! The table of jobs, and the summary for each compiler.

use ptxvk_bench::table::{geometric_mean, or_dash};
use ptxvk_translator::Math;

use crate::compilers::Compiler;
use crate::jobs::{Job, Source};
use crate::trial::{Figures, Outcome};

pub fn heading() {
    println!("\ncompiler   profile  math  instructions registers spills seconds  kernel");
}

/// A kernel that is merely accepted has no row.
pub fn row(job: &Job, outcome: &Outcome) {
    let name = &job.kernel.name;
    let rest = match outcome {
        Outcome::Accepted => return,
        Outcome::Compiled(figures) => format!(
            "{:>13}{:>10}{:>7}{:>8.2}  {name}",
            figures.instructions,
            or_dash(figures.registers),
            or_dash(figures.spills),
            figures.cpu_seconds,
        ),
        Outcome::LeftOut(why) => format!("{:>38}  {name}: {why}", "left out"),
        Outcome::Failed(why) => format!("{:>38}  {name}: {why}", "FAILED"),
    };
    println!("{:<11}{:<9}{:<5}{rest}", job.compiler.name, job.profile, job.source);
}

pub fn summary(compilers: &[&Compiler], jobs: &[Job], outcomes: &[Outcome]) {
    println!("\nInstructions and registers are geometric means; seconds are of the CPU.");
    println!("compiler   math  passed left out failed instructions registers spilling seconds slowest");
    for compiler in compilers {
        for math in [Math::Exact, Math::Fast] {
            let is_own = |(job, _): &(&Job, _)| {
                job.compiler.name == compiler.name && job.source == Source::Translated(math)
            };
            let own: Vec<_> = jobs.iter().zip(outcomes).filter(is_own).map(|(_, outcome)| outcome).collect();
            if !own.is_empty() {
                println!("{:<11}{:<5}{}", compiler.name, math.to_string(), summarise(&own));
            }
        }
    }
}

/// Prints the jobs that failed, and returns how many they are.
pub fn failures(jobs: &[Job], outcomes: &[Outcome]) -> usize {
    let mut failures = 0;
    for (job, outcome) in jobs.iter().zip(outcomes) {
        if let Outcome::Failed(_) = outcome {
            row(job, outcome);
            failures += 1;
        }
    }
    failures
}

fn summarise(outcomes: &[&Outcome]) -> String {
    let mut compiled = Vec::new();
    let mut left_out = 0;
    let mut failed = 0;
    for outcome in outcomes {
        match outcome {
            Outcome::Accepted => {}
            Outcome::Compiled(figures) => compiled.push(figures),
            Outcome::LeftOut(_) => left_out += 1,
            Outcome::Failed(_) => failed += 1,
        }
    }
    let counts = format!("{:>7}{left_out:>9}{failed:>7}", outcomes.len() - left_out - failed);
    if compiled.is_empty() {
        return counts;
    }

    let mean = |figure: fn(&Figures) -> Option<u64>| {
        let values = compiled.iter().filter_map(|figures| Some(figure(figures)? as f64));
        or_dash(geometric_mean(values).map(f64::round))
    };
    let instructions = mean(|figures| Some(figures.instructions));
    let registers = mean(|figures| figures.registers);
    let spills = compiled.iter().filter_map(|figures| figures.spills);
    let spilling = or_dash(spills.map(|spills| u64::from(spills > 0)).reduce(|sum, one| sum + one));
    let times = || compiled.iter().map(|figures| figures.cpu_seconds);
    let seconds: f64 = times().sum();
    let slowest = times().fold(0.0, f64::max);
    format!("{counts}{instructions:>13}{registers:>10}{spilling:>9}{seconds:>8.1}{slowest:>8.1}")
}
