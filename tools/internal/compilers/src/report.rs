//! The table of jobs, and the summary for each compiler.

use ptxvk_bench::table::{Table, geometric_mean, or_dash};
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
    let counts = ["compiler", "math", "passed", "left out", "failed"];
    let figures = ["instructions", "registers", "kernels that spill", "seconds", "slowest"];
    let mut table = Table::new(counts.into_iter().chain(figures));
    for compiler in compilers {
        for math in [Math::Exact, Math::Fast] {
            let is_own = |(job, _): &(&Job, _)| {
                job.compiler.name == compiler.name && job.source == Source::Translated(math)
            };
            let own: Vec<_> = jobs.iter().zip(outcomes).filter(is_own).collect();
            if !own.is_empty() {
                table.push([compiler.name.to_owned(), math.to_string()].into_iter().chain(summarise(&own)));
            }
        }
    }
    print!("\nInstructions and registers are geometric means; seconds are of the CPU.\n\n{table}");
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

fn summarise(own: &[(&Job, &Outcome)]) -> Vec<String> {
    let mut compiled = Vec::new();
    let mut left_out = 0;
    let mut failed = 0;
    for (job, outcome) in own {
        match outcome {
            Outcome::Accepted => {}
            Outcome::Compiled(figures) => compiled.push((&job.kernel.name, figures)),
            Outcome::LeftOut(_) => left_out += 1,
            Outcome::Failed(_) => failed += 1,
        }
    }
    let mut cells =
        Vec::from([own.len() - left_out - failed, left_out, failed].map(|count| count.to_string()));
    let slowest = compiled.iter().max_by(|left, right| left.1.cpu_seconds.total_cmp(&right.1.cpu_seconds));
    let Some((slowest_name, slowest)) = slowest else { return cells };

    let all = || compiled.iter().map(|&(_, figures)| figures);
    let mean = |figure: fn(&Figures) -> Option<u64>| {
        or_dash(geometric_mean(all().filter_map(figure).map(|count| count as f64)).map(f64::round))
    };
    let spills = all().filter_map(|figures| figures.spills);
    cells.extend([
        mean(|figures| Some(figures.instructions)),
        mean(|figures| figures.registers),
        or_dash(spills.map(|spills| u64::from(spills > 0)).reduce(|sum, one| sum + one)),
        format!("{:.1}", all().map(|figures| figures.cpu_seconds).sum::<f64>()),
        format!("{:.1} ({slowest_name})", slowest.cpu_seconds),
    ]);
    cells
}
