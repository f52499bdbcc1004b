//! The handlers of signals, and of a driver's `exit`.

use std::ffi::c_void;
use std::sync::Once;
use std::sync::atomic::Ordering::SeqCst;

use super::crash::Crash;
use super::{IS_COMPILING, PENDING_SIGNAL, UNFINISHED, ending};
use crate::report::Status;

type Handler = extern "C" fn(i32, *mut libc::siginfo_t, *mut c_void);

pub fn catch_interrupts() {
    extern "C" fn on_interrupt(signal: i32, _: *mut libc::siginfo_t, _: *mut c_void) {
        interrupt(signal);
    }
    extern "C" fn go_on(_: i32, _: *mut libc::siginfo_t, _: *mut c_void) {}

    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
        // `nohup` and a shell's background jobs ask to be spared.
        if !is_ignored(signal) {
            catch(signal, on_interrupt);
        }
    }
    // Writing past the limit on a file's size is then an error like any other. Unlike `SIG_IGN`, this ends with `exec`.
    catch(libc::SIGXFSZ, go_on);
}

pub fn interrupt(signal: i32) {
    PENDING_SIGNAL.store(signal, SeqCst);
    if UNFINISHED.load(SeqCst) == 0 {
        ending::end("interrupted", "interrupted", 128 + signal);
    }
}

pub fn catch_crashes() {
    extern "C" fn on_crash(signal: i32, info: *mut libc::siginfo_t, context: *mut c_void) {
        // SAFETY: the system passes both to a handler with `SA_SIGINFO`.
        let crash = unsafe { Crash::new(signal, info, context, IS_COMPILING.load(SeqCst)) };
        let mut buffer = [0; 1024];
        ending::end(crash.describe(&mut buffer), "device", Status::DeviceFault as i32);
    }

    for signal in [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGABRT] {
        catch(signal, on_crash);
    }
}

/// A compiler built on LLVM gives up by `exit(1)`, which would pass for a result that differs.
pub fn catch_exits() {
    extern "C" fn on_exit() {
        if IS_COMPILING.load(SeqCst) {
            let message = "the driver ended the process while it started or compiled, before any kernel ran";
            ending::end(message, "device", Status::DeviceFault as i32);
        }
    }

    static REGISTERED: Once = Once::new();
    // SAFETY: the handler is ours, and lives as long as the process.
    REGISTERED.call_once(|| _ = unsafe { libc::atexit(on_exit) });
}

fn catch(signal: i32, handler: Handler) {
    // SAFETY: zeros are an action without flags or blocked signals, and the handlers neither lock nor allocate.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = handler as libc::sighandler_t;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
        libc::sigaction(signal, &action, std::ptr::null_mut());
    }
}

fn is_ignored(signal: i32) -> bool {
    // SAFETY: this only reads the action, into room for one.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}
