//! Ends the process with a message if it is interrupted, or if the driver crashes or never finishes.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::Duration;

use crate::report::Status;

/// How many sets of files are being written, and whether an interrupt is waiting for them.
static WRITING: AtomicUsize = AtomicUsize::new(0);
static IS_INTERRUPTED: AtomicBool = AtomicBool::new(false);
static IS_COMPILING: AtomicBool = AtomicBool::new(false);

/// Puts off an interrupt for as long as it lives.
pub struct Uninterrupted(());

impl Default for Uninterrupted {
    fn default() -> Self {
        WRITING.fetch_add(1, SeqCst);
        Uninterrupted(())
    }
}

impl Uninterrupted {
    pub fn is_wanted_back(&self) -> bool {
        IS_INTERRUPTED.load(SeqCst)
    }
}

impl Drop for Uninterrupted {
    fn drop(&mut self) {
        if WRITING.fetch_sub(1, SeqCst) == 1 && self.is_wanted_back() {
            signals::interrupt(0);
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
    let _watchdog = watchdog(seconds, || true, move || give_up(&message));
    signals::catch_crashes();
    IS_COMPILING.store(true, SeqCst);
    let result = work();
    IS_COMPILING.store(false, SeqCst);
    result
}

/// Runs work on a device, for at most so many seconds unless that is zero.
pub fn on_device<T>(seconds: u32, work: impl FnOnce() -> T) -> T {
    within(seconds, "`--timeout` allows more, and `ptxvk check` finds a kernel that cannot end", work)
}

/// The same, with other advice for when the time is up.
pub fn within<T>(seconds: u32, advice: &'static str, work: impl FnOnce() -> T) -> T {
    let message =
        format!("the kernels are still running after {seconds} seconds, not counting compilation; {advice}");
    let _watchdog = watchdog(seconds, || !IS_COMPILING.load(SeqCst), move || give_up(&message));
    signals::catch_crashes();
    work()
}

/// Calls `expire` once `counts` has held for so many seconds, unless that is zero or the result is dropped first.
fn watchdog(seconds: u32, counts: fn() -> bool, expire: impl FnOnce() + Send + 'static) -> Sender<()> {
    const TICK: Duration = Duration::from_millis(100);
    let (alive, ended) = mpsc::channel();
    std::thread::spawn(move || {
        let mut left = Duration::from_secs(seconds.into());
        while !left.is_zero() && ended.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
            if counts() {
                left -= TICK;
            }
            if left.is_zero() {
                return expire();
            }
        }
    });
    alive
}

fn give_up(why: &str) {
    signals::end(&format!("error: {why}\n"), Status::DeviceFault as i32)
}

pub use signals::catch_interrupts;

#[cfg(unix)]
mod signals {
    use super::*;

    /// Safe in a signal's handler, and while a driver's threads are running.
    pub fn end(message: &str, status: i32) -> ! {
        // SAFETY: the message is valid for its length.
        unsafe {
            libc::write(libc::STDERR_FILENO, message.as_ptr().cast(), message.len());
            libc::_exit(status)
        }
    }

    pub extern "C" fn interrupt(_: i32) {
        IS_INTERRUPTED.store(true, SeqCst);
        if WRITING.load(SeqCst) == 0 {
            end("error: interrupted\n", 128 + libc::SIGINT);
        }
    }

    extern "C" fn crash(_: i32) {
        if IS_COMPILING.load(SeqCst) {
            end(
                "error: the driver crashed while it started or compiled, before any kernel ran\n",
                Status::DeviceFault as i32,
            );
        }
        end(
            "error: the driver crashed, as one on the CPU does at a wild access; `ptxvk check` finds the line\n",
            Status::DeviceFault as i32,
        );
    }

    fn catch(signal: i32, handler: extern "C" fn(i32)) {
        // SAFETY: the handlers use only atomics and `end`.
        unsafe { libc::signal(signal, handler as libc::sighandler_t) };
    }

    pub fn catch_interrupts() {
        catch(libc::SIGINT, interrupt);
    }

    pub fn catch_crashes() {
        [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGABRT]
            .into_iter()
            .for_each(|signal| catch(signal, crash));
    }
}

/// Elsewhere an interrupt or a crash ends the process as usual.
#[cfg(not(unix))]
mod signals {
    pub fn end(message: &str, status: i32) -> ! {
        eprint!("{message}");
        std::process::exit(status)
    }

    pub fn interrupt(_: i32) {}
    pub fn catch_interrupts() {}
    pub fn catch_crashes() {}
}
