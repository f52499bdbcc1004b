//! Lets a process exit with work in flight.
//!
//! `exit` runs the driver's destructors while other threads go on, and a driver that is still at work then crashes. So a
//! handler that runs before those pauses all timelines, and gives the batches in flight a moment to end. A later exit
//! handler may still use a stream. That lifts the pause, and has this handler run again after it.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

/// Several batches fit into this. A kernel that never ends must not keep the process.
const PATIENCE: Duration = Duration::from_secs(1);

/// All this happens once in a process's life, so it polls, and no lock can be left held by a thread that `fork` drops.
const POLL: Duration = Duration::from_millis(1);

static IS_PAUSED: AtomicBool = AtomicBool::new(false);
static BUSY: AtomicUsize = AtomicUsize::new(0);
static WAITING: AtomicUsize = AtomicUsize::new(0);
/// The process whose work is counted. A forked child inherits the counts, but not the threads.
static PROCESS: AtomicU32 = AtomicU32::new(0);

thread_local! {
    /// Whether the handler has run on this thread, and is not registered again. It has no destructor, so it is still
    /// there during `exit`.
    static HAS_PAUSED: Cell<bool> = const { Cell::new(false) };
}

/// Handlers run last first, so this must follow the loading of a driver, and its first compilation. Each device that is
/// opened may have brought another.
pub fn register() {
    PROCESS.store(std::process::id(), SeqCst);
    register_handler();
}

fn register_handler() {
    // SAFETY: the handler takes no arguments, and does not unwind. Without it, only the pause is lost.
    unsafe { libc::atexit(pause) };
}

extern "C" fn pause() {
    if PROCESS.load(SeqCst) != std::process::id() || IS_PAUSED.load(SeqCst) {
        return;
    }
    HAS_PAUSED.set(true);
    IS_PAUSED.store(true, SeqCst);
    let start = Instant::now();
    while BUSY.load(SeqCst) > 0 && start.elapsed() < PATIENCE {
        thread::sleep(POLL);
    }
}

/// Whether no work may be started. A thread that waits for a stream is served, since an exit handler may join it.
pub fn is_paused() -> bool {
    IS_PAUSED.load(SeqCst) && WAITING.load(SeqCst) == 0
}

pub fn sleep_while_paused() {
    while is_paused() {
        thread::sleep(POLL);
    }
}

/// The program has used a stream.
pub fn resume() {
    if IS_PAUSED.load(SeqCst) && HAS_PAUSED.replace(false) {
        IS_PAUSED.store(false, SeqCst);
        register_handler();
    }
}

/// Counts something for as long as it lives.
struct Counted(&'static AtomicUsize);

impl Counted {
    fn new(count: &'static AtomicUsize) -> Counted {
        count.fetch_add(1, SeqCst);
        Counted(count)
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.fetch_sub(1, SeqCst);
    }
}

/// While this lives, the driver is at work for a timeline.
pub struct Busy {
    _counted: Counted,
}

impl Busy {
    pub fn new() -> Busy {
        Busy { _counted: Counted::new(&BUSY) }
    }
}

/// While this lives, a thread of the program's waits for a timeline.
pub struct Waiting {
    _counted: Counted,
}

impl Waiting {
    pub fn new() -> Waiting {
        resume();
        Waiting { _counted: Counted::new(&WAITING) }
    }
}
