//! The report of `--bench`: each kernel beside its twin, in tables that the performance page can take as they are.

use ptxvk_bench::table::{Table, geometric_mean, or_dash, ratio};
use ptxvk_translator::Math;

use crate::compilers::Compiler;
use crate::jobs::{Job, Source};
use crate::kernels::Kernel;
use crate::trial::{Figures, Outcome};

const MATHS: [Math; 2] = [Math::Fast, Math::Exact];

/// What one compiler made of a kernel and of its twin.
struct Row<'a> {
    kernel: &'a Kernel,
    twin: Option<&'a Figures>,
    fast: Option<&'a Figures>,
    exact: Option<&'a Figures>,
}

impl Row<'_> {
    fn translated(&self, math: Math) -> Option<&Figures> {
        if math == Math::Fast { self.fast } else { self.exact }
    }

    fn over_twin(&self, math: Math, figure: fn(&Figures) -> f64) -> Option<f64> {
        Some(figure(self.translated(math)?) / figure(self.twin?))
    }

    fn instructions_over_twin(&self, math: Math) -> Option<f64> {
        self.over_twin(math, |figures| figures.instructions as f64)
    }

    fn is_float_tensor(&self) -> bool {
        self.kernel.twin.as_ref().is_some_and(|twin| twin.workload.is_float_tensor())
    }

    fn spills_alone(&self, math: Math) -> bool {
        let spills = |figures: Option<&Figures>| figures.and_then(|figures| figures.spills).unwrap_or(0);
        spills(self.translated(math)) > 0 && spills(self.twin) == 0
    }

    fn name(&self) -> String {
        self.kernel.name.trim_start_matches("bench/").to_owned()
    }

    /// A figure of the twin, and of the kernel under each arithmetic.
    fn all_three(&self, figure: fn(&Figures) -> Option<String>) -> String {
        [self.twin, self.fast, self.exact].map(|figures| or_dash(figures.and_then(figure))).join(" / ")
    }
}

/// A compiler's name with its profile's, and its rows.
type Column<'a> = (String, Vec<Row<'a>>);

pub fn print(kernels: &[Kernel], compilers: &[&Compiler], jobs: &[Job], outcomes: &[Outcome]) {
    let mut columns: Vec<Column> = Vec::new();
    for compiler in compilers {
        let rows = kernels.iter().map(|kernel| row(kernel, compiler, jobs, outcomes)).collect();
        columns.push((format!("`{}` on `{}`", compiler.profiles()[0], compiler.name), rows));
    }
    for (title, rows) in &columns {
        println!("\n{title}; three figures are of GLSL / `fast` / `exact`\n\n{}", details(rows));
    }
    if kernels.iter().any(|kernel| kernel.twin.is_some()) {
        println!(
            "Machine instructions of GLSL; and over those, of `fast` and of `exact`\n\n{}",
            ratios(&columns)
        );
        print!("{}", summary(&columns));
    }
}

fn row<'a>(kernel: &'a Kernel, compiler: &Compiler, jobs: &[Job], outcomes: &'a [Outcome]) -> Row<'a> {
    let mut row = Row { kernel, twin: None, fast: None, exact: None };
    for (job, outcome) in jobs.iter().zip(outcomes) {
        let is_own = job.kernel.name == kernel.name && job.compiler.name == compiler.name;
        if let (true, Outcome::Compiled(figures)) = (is_own, outcome) {
            match job.source {
                Source::Twin => row.twin = Some(figures),
                Source::Translated(Math::Fast) => row.fast = Some(figures),
                Source::Translated(_) => row.exact = Some(figures),
            }
        }
    }
    row
}

fn details(rows: &[Row]) -> Table {
    let mut table =
        Table::new(["kernel", "instructions", "`fast`", "`exact`", "registers", "spills", "CPU ms"]);
    for row in rows {
        table.push([
            row.name(),
            row.all_three(|figures| Some(figures.instructions.to_string())),
            ratio(row.instructions_over_twin(Math::Fast)),
            ratio(row.instructions_over_twin(Math::Exact)),
            row.all_three(|figures| Some(figures.registers?.to_string())),
            row.all_three(|figures| Some(figures.spills?.to_string())),
            row.all_three(|figures| Some(format!("{:.0}", figures.cpu_seconds * 1e3))),
        ]);
    }
    table
}

fn ratios(columns: &[Column]) -> Table {
    let headings = columns.iter().flat_map(|(title, _)| [title, "`fast`", "`exact`"]);
    let mut table = Table::new(["kernel"].into_iter().chain(headings));
    let Some((_, first)) = columns.first() else { return table };
    for (index, row) in first.iter().enumerate() {
        let mut cells = vec![row.name()];
        for (_, rows) in columns {
            cells.push(or_dash(rows[index].twin.map(|twin| twin.instructions)));
            cells.extend(MATHS.map(|math| ratio(rows[index].instructions_over_twin(math))));
        }
        table.push(cells);
    }
    table
}

fn summary(columns: &[Column]) -> Table {
    let mut table = Table::new(["over GLSL"].into_iter().chain(columns.iter().map(|(title, _)| &title[..])));
    let mut push = |measure: &str, cell: &dyn Fn(&[Row]) -> String| {
        table.push([measure.to_owned()].into_iter().chain(columns.iter().map(|(_, rows)| cell(rows))));
    };
    let mean = |rows: &[Row], math, is_counted: fn(&Row) -> bool| {
        let counted = rows.iter().filter(|row| is_counted(row));
        ratio(geometric_mean(counted.filter_map(|row| row.instructions_over_twin(math))))
    };
    push("instructions, `fast`", &|rows| mean(rows, Math::Fast, |_| true));
    push("instructions, `exact`, float tensor kernels apart", &|rows| {
        mean(rows, Math::Exact, |row| !row.is_float_tensor())
    });
    push("instructions, `exact`, float tensor kernels alone", &|rows| {
        mean(rows, Math::Exact, |row| row.is_float_tensor())
    });
    for math in MATHS {
        push(&format!("kernels that spill where their twins do not, `{math}`"), &|rows| {
            let is_measured = rows.iter().any(|row| row.translated(math).is_some());
            or_dash(is_measured.then(|| rows.iter().filter(|row| row.spills_alone(math)).count()))
        });
    }
    for math in MATHS {
        push(&format!("compile time at worst, `{math}`"), &|rows| slowest(rows, math));
    }
    table
}

fn slowest(rows: &[Row], math: Math) -> String {
    let times =
        rows.iter().filter_map(|row| Some((row.over_twin(math, |figures| figures.cpu_seconds)?, row)));
    let worst = times.max_by(|left, right| left.0.total_cmp(&right.0));
    or_dash(worst.map(|(time, row)| format!("{time:.1} ({})", row.name())))
}
