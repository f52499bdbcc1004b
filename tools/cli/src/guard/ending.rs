//! The final message of a process that cannot go on. It may be written in a signal's handler, so nothing here locks or
//! allocates by then.

use std::io::Write;
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering::SeqCst};

/// A text that a handler can read at any time. None is ever freed, and a run has only a few.
pub struct Kept(AtomicPtr<String>);

impl Kept {
    const fn new() -> Kept {
        Kept(AtomicPtr::new(std::ptr::null_mut()))
    }

    fn set(&self, text: String) {
        self.0.store(Box::into_raw(Box::new(text)), SeqCst);
    }

    pub fn get(&self) -> &'static str {
        // SAFETY: the pointer is null or comes from `set`, and nothing changes or frees what it leads to.
        unsafe { self.0.load(SeqCst).as_ref() }.map_or("", String::as_str)
    }
}

static REPORT: Kept = Kept::new();
pub static KERNELS: Kept = Kept::new();

/// The JSON report so far, up to where one more message would go. An empty one stands for none.
pub fn keep_report(start: String) {
    REPORT.set(start);
}

/// The kernels that the device is given, as a message would list them.
pub fn keep_kernels(listed: String) {
    KERNELS.set(listed);
}

/// `kind` is that of the message in the report.
pub fn end(message: &str, kind: &str, status: i32) -> ! {
    // A driver's threads may all crash at once.
    static IS_ENDING: AtomicBool = AtomicBool::new(false);
    while IS_ENDING.swap(true, SeqCst) {
        std::thread::sleep(std::time::Duration::from_secs(1));
    }
    let _ = writeln!(system::stderr(), "error: {message}");
    if !REPORT.get().is_empty() {
        let mut out = system::stdout();
        let _ = write!(out, r#"{}{{"kind":"{kind}","message":"#, REPORT.get());
        let _ = serde_json::to_writer(&mut out, message);
        let _ = writeln!(out, r#"}}],"status":{status}}}"#);
    }
    system::exit(status)
}

#[cfg(unix)]
mod system {
    use std::io;

    /// Written to without Rust's lock, which another thread may hold.
    pub struct Descriptor(i32);

    pub fn stdout() -> Descriptor {
        Descriptor(libc::STDOUT_FILENO)
    }

    pub fn stderr() -> Descriptor {
        Descriptor(libc::STDERR_FILENO)
    }

    impl io::Write for Descriptor {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            // SAFETY: the bytes are valid for their length.
            let written = unsafe { libc::write(self.0, bytes.as_ptr().cast(), bytes.len()) };
            usize::try_from(written).map_err(|_| io::Error::last_os_error())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    /// Runs no exit handlers, since a driver's would wait for its threads.
    pub fn exit(status: i32) -> ! {
        // SAFETY: it takes any status.
        unsafe { libc::_exit(status) }
    }
}

#[cfg(not(unix))]
mod system {
    pub use std::io::{stderr, stdout};
    pub use std::process::exit;
}
