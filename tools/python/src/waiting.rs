//! Waiting without the GIL, in a way that Ctrl-C ends.

use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use ptxvk_device::Stream;
use pyo3::prelude::*;

use crate::errors::{self, DeviceError, OrRaise};

/// How soon a signal is noticed.
const POLL: Duration = Duration::from_millis(50);
/// As much as a main thread has, since drivers' compilers recurse.
const STACK_BYTES: usize = 8 << 20;

/// Does slow work on a thread of its own. No driver's call can be interrupted, so after a signal that thread is left to end
/// by itself.
pub fn interruptible<T: Send + 'static>(
    py: Python,
    work: impl FnOnce() -> T + Send + 'static,
) -> PyResult<T> {
    let (sender, mut receiver) = mpsc::channel();
    thread::Builder::new().stack_size(STACK_BYTES).spawn(move || sender.send(work()).is_ok())?;
    loop {
        let receiver = &mut receiver;
        match py.detach(move || receiver.recv_timeout(POLL)) {
            Ok(result) => return Ok(result),
            Err(RecvTimeoutError::Timeout) => py.check_signals()?,
            Err(RecvTimeoutError::Disconnected) => return Err(DeviceError::new_err("ptxvk has panicked")),
        }
    }
}

/// The same for work that waits for streams. What their kernels have printed goes to `sys.stdout`, also after a fault.
pub fn on_streams<T: Send + 'static>(
    py: Python,
    streams: &[Arc<dyn Stream>],
    work: impl FnOnce() -> ptxvk_device::Result<T> + Send + 'static,
) -> PyResult<T> {
    let result =
        interruptible(py, work).inspect_err(|_| streams.iter().for_each(|stream| stream.abandon()))?;
    for printed in streams.iter().map(|stream| stream.take_printed()) {
        if !printed.bytes.is_empty() {
            let text = String::from_utf8_lossy(&printed.bytes);
            py.import("sys")?.getattr("stdout")?.call_method1("write", (text,))?;
        }
        if printed.dropped_calls > 0 {
            let calls = printed.dropped_calls;
            errors::warn(py, &format!("the `printf` buffer was full, and {calls} calls printed nothing"))?;
        }
    }
    result.or_raise()
}
