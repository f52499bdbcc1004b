//! Work on all of the processor's cores.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

/// As much as a main thread has, since drivers' compilers recurse.
const STACK_BYTES: usize = 8 << 20;

/// The results, in the order of the items.
pub fn map<T: Sync, R: Send + Sync>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let results: Vec<_> = items.iter().map(|_| OnceLock::new()).collect();
    let taken = AtomicUsize::new(0);
    let run = || {
        loop {
            let index = taken.fetch_add(1, Relaxed);
            let Some(item) = items.get(index) else { break };
            results[index].get_or_init(|| work(item));
        }
    };
    // Even on one core there are two, so that one slow item holds up no others.
    let threads = thread::available_parallelism().map_or(1, usize::from).max(2).min(items.len());
    thread::scope(|scope| {
        for _ in 1..threads {
            // The others do the share of a thread that cannot be had.
            let _ = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, run);
        }
        run();
    });
    results.into_iter().map(|result| result.into_inner().expect("every item has been taken")).collect()
}
