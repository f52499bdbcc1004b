//! The runtime's streams and events.

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use ptxvk_runtime::{Rows, Shape};
use ptxvk_translator::printing::Printed;

use super::memory::to_buffer;
use crate::error::{Error, Result};
use crate::interface::{Event, HostFunction, Kernel, Stream, Timing};
use crate::memory::Memory;

pub struct VulkanStream(ptxvk_runtime::Stream);

impl VulkanStream {
    /// It keeps a shared handle, whose drop does not wait.
    pub fn new(stream: ptxvk_runtime::Stream) -> VulkanStream {
        VulkanStream(stream.share())
    }

    /// Each call has a handle of its own, so that no thread waits for another.
    pub fn handle(&self) -> ptxvk_runtime::Stream {
        self.0.share()
    }
}

impl Stream for VulkanStream {
    fn write(&self, to: &Memory, bytes: &[u8]) -> Result<()> {
        Ok(self.handle().write(&to_buffer(to)?, bytes)?)
    }

    fn read(&self, from: &Memory, bytes: &mut [u8]) -> Result<()> {
        Ok(self.handle().read_into(&to_buffer(from)?, bytes)?)
    }

    fn copy_rows(&self, to: &Memory, from: &Memory, rows: Rows) -> Result<()> {
        Ok(self.handle().copy_rows(&to_buffer(from)?, &to_buffer(to)?, rows)?)
    }

    fn fill(&self, to: &Memory, word: u32) -> Result<()> {
        Ok(self.handle().fill(&to_buffer(to)?, word)?)
    }

    fn launch(&self, kernel: &Arc<dyn Kernel>, shape: Shape, parameters: &[u8]) -> Result<()> {
        let kernel = (&**kernel as &dyn Any).downcast_ref().ok_or_else(|| Error::foreign("kernel"))?;
        Ok(self.handle().launch_packed(kernel, shape, parameters)?)
    }

    fn record(&self, timing: Timing) -> Result<Arc<dyn Event>> {
        Ok(Arc::new(match timing {
            Timing::Timed => self.handle().record_timed()?,
            Timing::Untimed => self.handle().record()?,
        }))
    }

    fn wait_for(&self, event: &Arc<dyn Event>) -> Result<()> {
        if let Some(event) = (&**event as &dyn Any).downcast_ref() {
            return Ok(self.handle().wait_for(event)?);
        }
        // It is of another kind of device. A fault there is for its own stream to report.
        let event = event.clone();
        Ok(self.handle().call(move |_| drop(event.wait()))?)
    }

    fn call(&self, function: HostFunction) -> Result<()> {
        Ok(self.handle().call(|fault| function(fault.cloned().map(Error::from).as_ref()))?)
    }

    fn is_idle(&self) -> Result<bool> {
        Ok(self.handle().is_idle()?)
    }

    fn wait(&self) -> Result<()> {
        Ok(self.handle().wait()?)
    }

    /// Unlike two events, this leaves out the gaps between submissions.
    fn time(&self, work: &mut dyn FnMut() -> Result<()>) -> Result<Duration> {
        let mut queued = Ok(());
        let time = self.handle().time(|_| {
            queued = work();
            Ok(())
        })?;
        queued.map(|()| time)
    }

    fn take_printed(&self) -> Printed {
        self.handle().take_printed()
    }
}

impl Event for ptxvk_runtime::Event {
    fn is_done(&self) -> Result<bool> {
        Ok(self.is_done()?)
    }

    fn wait(&self) -> Result<()> {
        Ok(self.wait()?)
    }

    fn time(&self) -> Option<Duration> {
        self.time()
    }
}
