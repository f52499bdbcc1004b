//! Ends the process with a message and a report if it is interrupted, or if the driver crashes or never finishes.

#[cfg(unix)]
mod crash;
mod ending;
#[cfg(unix)]
mod signals;

use std::sync::atomic::{AtomicBool, AtomicI32, AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

pub use ending::{keep_kernels, keep_report};
pub use signals::catch_interrupts;

use crate::report::Status;

/// How many things must be cleaned up before the process ends, and the signal that is waiting for them, or zero.
static UNFINISHED: AtomicUsize = AtomicUsize::new(0);
static PENDING_SIGNAL: AtomicI32 = AtomicI32::new(0);
static IS_COMPILING: AtomicBool = AtomicBool::new(false);

/// Puts off an interrupt for as long as it lives.
pub struct Uninterrupted(());

impl Default for Uninterrupted {
    fn default() -> Self {
        UNFINISHED.fetch_add(1, SeqCst);
        Uninterrupted(())
    }
}

impl Uninterrupted {
    pub fn is_interrupt_pending(&self) -> bool {
        PENDING_SIGNAL.load(SeqCst) != 0
    }
}

impl Drop for Uninterrupted {
    fn drop(&mut self) {
        if UNFINISHED.fetch_sub(1, SeqCst) == 1 && self.is_interrupt_pending() {
            signals::interrupt(PENDING_SIGNAL.load(SeqCst));
        }
    }
}

/// Opens a device or compiles. The kernels' timeout does not count that time, which has a generous limit of its own.
pub fn compiling<T>(timeout: u32, work: impl FnOnce() -> T) -> T {
    const LEAST_SECONDS: u32 = 600;
    let seconds = if timeout == 0 { 0 } else { timeout.max(LEAST_SECONDS) };
    let message = format!(
        "the driver is still starting or compiling after {seconds} seconds; a longer `--timeout` allows more"
    );
    signals::catch_crashes();
    signals::catch_exits();
    let _compiling = Compiling::start();
    watch(seconds, || true, || give_up(&message), work)
}

/// Keeps [`IS_COMPILING`] set for as long as it lives, so that the exit after a panic is not blamed on the driver.
struct Compiling;

impl Compiling {
    fn start() -> Compiling {
        IS_COMPILING.store(true, SeqCst);
        Compiling
    }
}

impl Drop for Compiling {
    fn drop(&mut self) {
        IS_COMPILING.store(false, SeqCst);
    }
}

/// Runs work on a device, for at most so many seconds unless that is zero.
pub fn on_device<T>(seconds: u32, work: impl FnOnce() -> T) -> T {
    let message = format!(
        "the kernels are still running after {seconds} seconds, not counting compilation; `--timeout` allows more, \
         and `ptxvk check` finds a kernel that cannot end"
    );
    signals::catch_crashes();
    watch(seconds, || !IS_COMPILING.load(SeqCst), || give_up(&message), work)
}

/// Runs work that `abandon` can end early. That is called after so many seconds, unless that is zero, and then there is
/// no result.
pub fn within<T>(seconds: u32, abandon: impl FnOnce() + Send, work: impl FnOnce() -> T) -> Option<T> {
    let mut has_expired = false;
    let expire = || {
        has_expired = true;
        abandon();
    };
    let result = watch(seconds, || true, expire, work);
    (!has_expired).then_some(result)
}

/// Calls `expire` once `counts` has held for so many seconds of the work, unless that is zero.
fn watch<T>(seconds: u32, counts: fn() -> bool, expire: impl FnOnce() + Send, work: impl FnOnce() -> T) -> T {
    const TICK: Duration = Duration::from_millis(100);
    thread::scope(|scope| {
        let (_working, ended) = mpsc::channel::<()>();
        let count_down = move || {
            let mut left = Duration::from_secs(seconds.into());
            while !left.is_zero() && ended.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                if counts() {
                    left -= TICK;
                }
                if left.is_zero() {
                    return expire();
                }
            }
        };
        // If there is no memory for a thread, the work is about to say so.
        let _ = thread::Builder::new().spawn_scoped(scope, count_down);
        work()
    })
}

fn give_up(why: &str) {
    ending::end(why, "device", Status::DeviceFault as i32)
}

/// Elsewhere an interrupt or a crash ends the process as usual.
#[cfg(not(unix))]
mod signals {
    pub fn interrupt(_: i32) {}
    pub fn catch_interrupts() {}
    pub fn catch_crashes() {}
    pub fn catch_exits() {}
}
