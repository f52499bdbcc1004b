//! `ptxvk.Stream` and `ptxvk.Event`

use std::slice;
use std::sync::Arc;

use ptxvk_device::Timing;
use pyo3::prelude::*;

use crate::errors::{DeviceError, OrRaise};
use crate::waiting::{interruptible, on_streams};

/// Launches that run in order, and independently of other streams.
#[pyclass(frozen, module = "ptxvk")]
pub struct Stream(pub Arc<dyn ptxvk_device::Stream>);

#[pymethods]
impl Stream {
    /// Waits for its launches, and raises the first fault in them.
    fn synchronize(&self, py: Python) -> PyResult<()> {
        let stream = self.0.clone();
        on_streams(py, slice::from_ref(&self.0), move || stream.wait())
    }

    /// Marks the end of its launches so far.
    fn record(&self, py: Python) -> PyResult<Event> {
        py.detach(|| self.0.record(Timing::Timed)).or_raise().map(Event)
    }

    /// Makes its later launches wait for an event.
    fn wait(&self, py: Python, event: &Event) -> PyResult<()> {
        py.detach(|| self.0.wait_for(&event.0)).or_raise()
    }
}

/// A point in a stream's work.
#[pyclass(frozen, module = "ptxvk")]
pub struct Event(Arc<dyn ptxvk_device::Event>);

#[pymethods]
impl Event {
    /// Whether the launches before it have ended.
    #[getter]
    fn done(&self) -> PyResult<bool> {
        self.0.is_done().or_raise()
    }

    /// Waits until they have.
    fn synchronize(&self, py: Python) -> PyResult<()> {
        let event = self.0.clone();
        interruptible(py, move || event.wait())?.or_raise()
    }

    /// Waits for both events, and gives the time between them on the device's clock.
    fn seconds_since(&self, py: Python, earlier: &Event) -> PyResult<f64> {
        earlier.synchronize(py)?;
        self.synchronize(py)?;
        let times = self.0.time().zip(earlier.0.time());
        let (end, start) = times.ok_or_else(|| DeviceError::new_err("the device's clock cannot be read"))?;
        Ok(end.as_secs_f64() - start.as_secs_f64())
    }
}
