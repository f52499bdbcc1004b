//! What happens around every call: the implicit context before it, and the message and the last error after it.

use abi::{Handle, Status};
use client::{context, say_once};

use crate::error::{self, Result, unsupported};

/// What the null stream stands for, which the symbol that was called tells.
#[derive(Clone, Copy, PartialEq)]
pub enum DefaultStream {
    Legacy,
    PerThread,
}

/// The first parameter of a call, which says what the call needs. `R` is what the call returns.
pub trait Entry<R>: Sized {
    fn enter(default_stream: DefaultStream, body: impl FnOnce(Self) -> R) -> R;
}

/// For a call that works in the thread's context, which it is given if it has none.
#[derive(Clone, Copy)]
pub struct Call {
    pub context: Handle,
    pub default_stream: DefaultStream,
}

/// For a call that needs the driver to have started, and no context.
#[derive(Clone, Copy)]
pub struct DeviceCall {
    pub default_stream: DefaultStream,
}

/// For a call that does not start the driver.
#[derive(Clone, Copy)]
pub struct EarlyCall;

impl Entry<Result> for Call {
    #[inline]
    fn enter(default_stream: DefaultStream, body: impl FnOnce(Call) -> Result) -> Result {
        body(Call { context: context::current()?, default_stream })
    }
}

impl Entry<Result> for DeviceCall {
    fn enter(default_stream: DefaultStream, body: impl FnOnce(DeviceCall) -> Result) -> Result {
        context::initialise()?;
        body(DeviceCall { default_stream })
    }
}

impl<R> Entry<R> for EarlyCall {
    fn enter(_: DefaultStream, body: impl FnOnce(EarlyCall) -> R) -> R {
        body(EarlyCall)
    }
}

impl Call {
    /// What the driver calls the stream that an argument names.
    pub fn stream(self, handle: Handle) -> Handle {
        match self.default_stream {
            DefaultStream::PerThread if handle.is_null() => Handle::PER_THREAD_STREAM,
            DefaultStream::PerThread | DefaultStream::Legacy => handle,
        }
    }
}

/// What a call's body returns, and what C is given for it.
pub trait Outcome {
    type C;

    fn finish(self, symbol: &'static str) -> Self::C;
}

/// The result of a call that returns something other than a code of its own.
pub struct Plain<T>(pub T);

impl Outcome for Result {
    type C = Status;

    #[inline]
    fn finish(self, symbol: &'static str) -> Status {
        let Err(error) = self else { return Status::SUCCESS };
        if let Some(message) = &error.message {
            say_once(format_args!("{symbol}: {message}"));
        }
        error::remember(error.status);
        error.status
    }
}

impl<T> Outcome for Plain<T> {
    type C = T;

    fn finish(self, _: &'static str) -> T {
        self.0
    }
}

impl Outcome for () {
    type C = ();

    fn finish(self, _: &'static str) {}
}

/// Runs the body of an exported function.
#[inline]
pub fn run<E: Entry<R>, R: Outcome>(
    symbol: &'static str,
    default_stream: DefaultStream,
    body: impl FnOnce(E) -> R,
) -> R::C {
    E::enter(default_stream, body).finish(symbol)
}

/// The body of a call that is not implemented.
pub fn refuse(_: EarlyCall) -> Result {
    Err(unsupported("this call"))
}
