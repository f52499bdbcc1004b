//! Which kernel goes to which compiler, and running that on every core.

use std::num::NonZeroUsize;
use std::sync::{Mutex, OnceLock};
use std::thread;

use ptxvk_translator::Math;

use crate::args::Arguments;
use crate::compilers::Compiler;
use crate::kernels::Kernel;

/// A sample has one job in this many.
const SAMPLE_STRIDE: usize = 12;

pub struct Job<'a> {
    pub kernel: &'a Kernel,
    pub compiler: &'static Compiler,
    pub profile: &'static str,
    pub math: Math,
}

pub fn plan<'a>(
    kernels: &'a [Kernel],
    compilers: &[&'static Compiler],
    arguments: &Arguments,
) -> Vec<Job<'a>> {
    let maths = arguments.math.map_or(vec![Math::Exact, Math::Fast], |math| vec![math]);
    let mut jobs = Vec::new();
    for (index, kernel) in kernels.iter().enumerate() {
        let mut own = Vec::new();
        for &math in &maths {
            for &compiler in compilers {
                own.extend(compiler.profiles().iter().map(|&profile| Job {
                    kernel,
                    compiler,
                    profile,
                    math,
                }));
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
