//! Times work by a device's own clock.

use std::time::Duration;

use crate::error::{Error, Result};
use crate::interface::{Stream, Timing};

/// Waits for a stream, lets `work` queue something there, and gives the time that the device takes for that.
pub fn time(stream: &dyn Stream, work: impl FnOnce() -> Result<()>) -> Result<Duration> {
    stream.wait()?;
    let start = stream.record(Timing::Timed)?;
    work()?;
    let end = stream.record(Timing::Timed)?;
    stream.wait()?;
    match (start.time(), end.time()) {
        (Some(start), Some(end)) => Ok(end.saturating_sub(start)),
        _ => Err(Error::Driver("the device's clock cannot be read".to_owned())),
    }
}
