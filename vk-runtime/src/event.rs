//! Points in a stream's work.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use crate::error::Result;
use crate::timeline::{Outcome, Timeline};

/// A point in a stream's work, from [`crate::Stream::record`].
///
/// It gives the fault that the stream held there, and leaves that for the stream to report.
#[derive(Clone)]
pub struct Event {
    pub(crate) timeline: Arc<Timeline>,
    pub(crate) position: u64,
    outcome: Arc<OnceLock<Outcome>>,
    is_timed: bool,
}

impl Event {
    pub(crate) fn record(timeline: &Arc<Timeline>, is_timed: bool) -> Result<Event> {
        timeline.context.gpu.check_alive()?;
        let (position, outcome) = timeline.mark(is_timed)?;
        Ok(Event { timeline: timeline.clone(), position, outcome, is_timed })
    }

    /// Whether the work before it is done. It does not wait.
    pub fn is_done(&self) -> Result<bool> {
        let is_done = self.timeline.has_completed(self.position);
        self.timeline.context.gpu.check_alive()?;
        let fault = self.outcome.get().filter(|_| is_done).and_then(|outcome| outcome.fault.clone());
        fault.map_or(Ok(is_done), Err)
    }

    /// Waits until the work before it is done.
    pub fn wait(&self) -> Result<()> {
        self.timeline.wait_until(self.position)?;
        self.is_done().map(drop)
    }

    /// The device's clock at that point, if the event is timed and done. Only the difference between two times of one
    /// device has meaning.
    pub fn time(&self) -> Option<Duration> {
        self.outcome.get()?.time.filter(|_| self.is_timed)
    }
}
