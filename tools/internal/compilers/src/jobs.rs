//! Which kernel goes to which compiler, and running that on every core.

use std::fmt;
use std::num::NonZeroUsize;
use std::sync::{Mutex, OnceLock};
use std::thread;

use ptxvk_translator::Math;

use crate::args::Arguments;
use crate::compilers::Compiler;
use crate::driver::Reported;
use crate::kernels::Kernel;

/// A sample has one job in this many.
const SAMPLE_STRIDE: usize = 12;

/// A compiler that could be opened, and what its driver reports if it has one.
pub type Opened = (&'static Compiler, Option<Reported>);

pub struct Job<'a> {
    pub kernel: &'a Kernel,
    pub compiler: &'static Compiler,
    pub reported: Option<&'a Reported>,
    pub profile: &'static str,
    pub source: Source,
}

/// What the compiler is given.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Translated(Math),
    Twin,
}

impl fmt::Display for Source {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Source::Translated(math) => out.pad(&math.to_string()),
            Source::Twin => out.pad("glsl"),
        }
    }
}

pub fn plan<'a>(kernels: &'a [Kernel], compilers: &'a [Opened], arguments: &Arguments) -> Vec<Job<'a>> {
    let maths = arguments.math.map_or(vec![Math::Exact, Math::Fast], |math| vec![math]);
    let mut jobs = Vec::new();
    for (index, kernel) in kernels.iter().enumerate() {
        let mut sources: Vec<_> = maths.iter().copied().map(Source::Translated).collect();
        if arguments.bench && kernel.twin.is_some() {
            sources.push(Source::Twin);
        }
        let mut own = Vec::new();
        for &source in &sources {
            for (compiler, reported) in compilers {
                let job = |&profile| Job { kernel, compiler, reported: reported.as_ref(), profile, source };
                own.extend(compiler.profiles().iter().map(job));
            }
        }
        // Each kernel starts one further on, so that a sample has every kernel and every compiler.
        let stride = if arguments.sample { SAMPLE_STRIDE.min(own.len()).max(1) } else { 1 };
        jobs.extend(own.into_iter().skip(index % stride).step_by(stride));
    }
    jobs
}

/// The results are in the order of the jobs.
pub fn run_all<T: Send + Sync>(
    jobs: &[Job],
    threads: Option<NonZeroUsize>,
    run: impl Fn(&Job) -> T + Sync,
) -> Vec<T> {
    let threads = threads.or_else(|| thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get);
    let results: Vec<_> = jobs.iter().map(|_| OnceLock::new()).collect();
    let waiting = Mutex::new(jobs.iter().zip(&results));
    let take_next = || waiting.lock().expect("no job runs under the lock").next();
    thread::scope(|scope| {
        for _ in 0..threads.min(jobs.len()) {
            scope.spawn(|| {
                while let Some((job, result)) = take_next() {
                    result.get_or_init(|| run(job));
                }
            });
        }
    });
    results.into_iter().filter_map(OnceLock::into_inner).collect()
}
