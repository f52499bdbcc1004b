//! The one driver of a process, and what becomes of it at a fork and at exit.

use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use abi::Status;
use cuda::driver::Driver;
use cuda::error::{Error, Result};
use cuda::settings::Settings;
use cuda::{lifecycle, log};
use parking_lot::Mutex;

/// How long the end of the process waits for work that the program has left running.
const PATIENCE_AT_EXIT: Duration = Duration::from_secs(3);

/// It is never dropped, so that calls from exit handlers work.
static DRIVER: OnceLock<Arc<Driver>> = OnceLock::new();
static IS_FORKED: AtomicBool = AtomicBool::new(false);

/// `cuInit`. One that has failed may be tried again.
pub fn initialise() -> Result {
    static STARTING: Mutex<()> = Mutex::new(());
    if is_forked() || DRIVER.get().is_some() {
        return driver().map(drop);
    }
    let _only_starter = STARTING.lock();
    if DRIVER.get().is_none() {
        let asked = Settings::from_environment(give_up)?;
        let settings = Settings { printer: Arc::new(print), after_opening: guard_exit, ..asked };
        let driver = Driver::start(settings)?;
        DRIVER.get_or_init(|| driver);
        // SAFETY: the handlers are safe functions, and the library is never unloaded.
        unsafe {
            libc::pthread_atfork(None, None, Some(in_forked_child));
            libc::atexit(at_exit);
        }
        guard_exit();
        watch_main_thread();
    }
    Ok(())
}

pub fn driver() -> Result<&'static Arc<Driver>> {
    match DRIVER.get() {
        // Programs ask like this whether something else has started the driver.
        None => Err(Error::quiet(Status::NOT_INITIALIZED, "cuInit has not succeeded")),
        Some(_) if is_forked() => Err(Error::new(
            Status::NOT_INITIALIZED,
            "this process was forked after cuInit, and so cannot use the driver; spawn it instead",
        )),
        Some(driver) => Ok(driver),
    }
}

/// Such a child has none of the driver's threads, and any lock may be held by one that it lacks.
pub fn is_forked() -> bool {
    IS_FORKED.load(Ordering::Relaxed)
}

extern "C" fn in_forked_child() {
    IS_FORKED.store(true, Ordering::Relaxed);
}

extern "C" fn at_exit() {
    if !is_forked() {
        drain();
        log::summarise();
    }
}

/// Mesa's exit handler signals threads that a forked child lacks, and may wait for them for ever. No handler can be
/// taken back, so such a child ends before it, and without the handlers that are older still.
fn guard_exit() {
    unsafe extern "C" {
        fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
    }

    extern "C" fn end_forked_child(status: c_int, _: *mut c_void) {
        if is_forked() {
            // SAFETY: null stands for all of C's streams, and `_exit` has no precondition.
            unsafe {
                libc::fflush(std::ptr::null_mut());
                libc::_exit(status);
            }
        }
    }

    // SAFETY: the handler is a safe function, and the library is never unloaded.
    unsafe { on_exit(end_forked_child, std::ptr::null_mut()) };
}

/// A Vulkan driver may register destructors later than our exit handler, which then run before that, under its own
/// threads. The main thread's values are destroyed before all of them, and only at exit.
fn watch_main_thread() {
    struct Watch;

    impl Drop for Watch {
        fn drop(&mut self) {
            drain();
        }
    }

    thread_local! { static WATCH: Watch = const { Watch }; }

    // SAFETY: neither call has a precondition.
    if unsafe { libc::gettid() == libc::getpid() } {
        let _ = WATCH.try_with(|_| ());
    }
}

fn drain() {
    static DEADLINE: OnceLock<Instant> = OnceLock::new();
    if let Ok(driver) = driver() {
        lifecycle::drain(driver, *DEADLINE.get_or_init(|| Instant::now() + PATIENCE_AT_EXIT));
    }
}

/// Without exit handlers, since the Vulkan driver's would wait for the kernel.
fn give_up(why: &str) {
    /// As for the commands that run kernels themselves.
    const DEVICE_FAULT: i32 = 3;
    log::warn(why);
    // SAFETY: it has no precondition.
    unsafe { libc::_exit(DEVICE_FAULT) }
}

/// Through C's buffer, so that a kernel's output comes after what the program has printed before.
fn print(bytes: &[u8]) {
    unsafe extern "C" {
        static stdout: *mut libc::FILE;
    }
    // SAFETY: C's standard output is always a valid stream, and the range is a slice's.
    unsafe {
        libc::fwrite(bytes.as_ptr().cast(), 1, bytes.len(), stdout);
        libc::fflush(stdout);
    }
}
