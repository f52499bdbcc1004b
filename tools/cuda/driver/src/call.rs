//! What happens around every call: the check for `cuInit`, the log, the message, and a stop for panics.

use std::fmt::{self, Debug, Display};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use abi::{Handle, Status};
use cuda::context::Context;
use cuda::device::Device;
use cuda::driver::Driver;
use cuda::error::{Error, Result};
use cuda::log;
use cuda::stream::{DefaultStream, Stream};

use crate::process;

/// The first parameter of a call, which says what the call needs.
pub trait Entry: Sized {
    fn enter(default_stream: DefaultStream) -> Result<Self>;
}

/// For a call that needs `cuInit` to have succeeded.
#[derive(Clone, Copy)]
pub struct Call {
    driver: &'static Arc<Driver>,
    default_stream: DefaultStream,
}

/// For a call that works before `cuInit`.
#[derive(Clone, Copy)]
pub struct EarlyCall;

impl Entry for Call {
    fn enter(default_stream: DefaultStream) -> Result<Call> {
        Ok(Call { driver: process::driver()?, default_stream })
    }
}

impl Entry for EarlyCall {
    fn enter(_: DefaultStream) -> Result<EarlyCall> {
        Ok(EarlyCall)
    }
}

impl Call {
    pub fn driver(self) -> &'static Arc<Driver> {
        self.driver
    }

    pub fn device(self, ordinal: i32) -> Result<&'static Arc<Device>> {
        self.driver.device(ordinal)
    }

    /// The current context, if no kernel has failed in it.
    pub fn context(self) -> Result<Arc<Context>> {
        Context::current()
    }

    /// The stream that an argument names.
    pub fn stream(self, handle: Handle) -> Result<Stream> {
        Stream::named(handle, self.default_stream)
    }

    /// The stream of a call that names none.
    pub fn default_stream(self) -> Result<Stream> {
        self.stream(Handle::NULL)
    }
}

/// Runs the body of an exported function.
pub fn run<E: Entry>(
    symbol: &'static str,
    default_stream: DefaultStream,
    arguments: &[&dyn Debug],
    body: impl FnOnce(E) -> Result,
) -> Status {
    let began = log::begin();
    let outcome = catch_unwind(AssertUnwindSafe(|| body(E::enter(default_stream)?)))
        .unwrap_or_else(|_| Err(Error::new(Status::UNKNOWN, "this is a bug in ptxvk")));
    if let Some(began) = began.filter(|_| !process::is_forked()) {
        log::call(symbol, began, Details { arguments, outcome: &outcome });
    }
    match outcome {
        Ok(()) => Status::SUCCESS,
        Err(error) => refuse(symbol, &error),
    }
}

#[cold]
fn refuse(symbol: &str, error: &Error) -> Status {
    static HAS_TOLD_CHILD: AtomicBool = AtomicBool::new(false);
    if error.is_quiet {
        return error.status;
    }
    if !process::is_forked() {
        log::warn(format_args!("{symbol}: {}", error.message));
    } else if !HAS_TOLD_CHILD.swap(true, Ordering::Relaxed) {
        let line = format!("ptxvk: {symbol}: {}\n", error.message);
        // SAFETY: the range is a string's. This takes no lock, which a thread of the parent's might hold.
        unsafe { libc::write(libc::STDERR_FILENO, line.as_ptr().cast(), line.len()) };
    }
    error.status
}

/// What the log shows after a call's name.
struct Details<'a> {
    arguments: &'a [&'a dyn Debug],
    outcome: &'a Result,
}

impl Display for Details<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let arguments: Vec<_> = self.arguments.iter().map(|argument| format!("{argument:?}")).collect();
        write!(out, "({})", arguments.join(", "))?;
        match self.outcome {
            Ok(()) => Ok(()),
            Err(error) => write!(out, " = {:?}: {}", error.status, error.message),
        }
    }
}
