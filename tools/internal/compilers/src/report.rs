//! The table of jobs, and the summary for each compiler.

use ptxvk_translator::Math;

use crate::compilers::Compiler;
use crate::jobs::Job;
use crate::trial::{Figures, Outcome};

pub fn heading() {
    println!("\ncompiler   profile  math  instructions registers spills seconds over GLSL  kernel");
}

/// A kernel that is merely accepted has no row.
pub fn row(job: &Job, outcome: &Outcome) {
    let name = &job.kernel.name;
    let rest = match outcome {
        Outcome::Accepted => return,
        Outcome::Compiled(figures) => format!(
            "{:>13}{:>10}{:>7}{:>8.2}{:>10}  {name}",
            figures.instructions,
            or_dash(figures.registers),
            or_dash(figures.spills),
            figures.cpu_seconds,
            or_dash(over_twin(figures).map(|ratio| format!("{ratio:.2}"))),
        ),
        Outcome::LeftOut(why) => format!("{:>48}  {name}: {why}", "left out"),
        Outcome::Failed(why) => format!("{:>48}  {name}: {why}", "FAILED"),
    };
    println!("{:<11}{:<9}{:<5}{rest}", job.compiler.name, job.profile, job.math.to_string());
}

/// Returns how many jobs failed.
pub fn summary(compilers: &[&Compiler], jobs: &[Job], outcomes: &[Outcome]) -> usize {
    println!("\nInstructions, registers and the ratio to GLSL are geometric means; seconds are of the CPU.");
    println!(
        "compiler   math  passed left out failed instructions registers spilling seconds slowest over GLSL"
    );
    for compiler in compilers {
        for math in [Math::Exact, Math::Fast] {
            let is_own = |(job, _): &(&Job, _)| job.compiler.name == compiler.name && job.math == math;
            let own: Vec<_> = jobs.iter().zip(outcomes).filter(is_own).map(|(_, outcome)| outcome).collect();
            if !own.is_empty() {
                println!("{:<11}{:<5}{}", compiler.name, math.to_string(), summarise(&own));
            }
        }
    }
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

    let mean = |figure: fn(&Figures) -> Option<f64>, decimals: usize| {
        let values: Vec<_> = compiled.iter().filter_map(|figures| figure(figures)).collect();
        or_dash(geometric_mean(&values).map(|mean| format!("{mean:.decimals$}")))
    };
    let instructions = mean(|figures| Some(figures.instructions as f64), 0);
    let registers = mean(|figures| Some(figures.registers? as f64), 0);
    let ratio = mean(over_twin, 2);
    let spills = compiled.iter().filter_map(|figures| figures.spills);
    let spilling = or_dash(spills.map(|spills| u64::from(spills > 0)).reduce(|sum, one| sum + one));
    let times = || compiled.iter().map(|figures| figures.cpu_seconds);
    let seconds: f64 = times().sum();
    let slowest = times().fold(0.0, f64::max);
    format!("{counts}{instructions:>13}{registers:>10}{spilling:>9}{seconds:>8.1}{slowest:>8.1}{ratio:>10}")
}

fn over_twin(figures: &Figures) -> Option<f64> {
    Some(figures.instructions as f64 / figures.twin_instructions? as f64)
}

/// Of the values above zero: one empty kernel would otherwise make it zero.
fn geometric_mean(values: &[f64]) -> Option<f64> {
    let logarithms: Vec<_> = values.iter().filter(|&&value| value > 0.0).map(|value| value.ln()).collect();
    (!logarithms.is_empty()).then(|| (logarithms.iter().sum::<f64>() / logarithms.len() as f64).exp())
}

fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or("-".to_owned(), |value| value.to_string())
}
