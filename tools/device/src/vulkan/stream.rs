//! The runtime's streams. Events and host functions wait for the work before them.

use std::any::Any;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use ptxvk_runtime::{Argument, Shape};
use ptxvk_translator::printing::Printed;

use super::memory::to_buffer;
use crate::error::{Error, Result};
use crate::interface::{Event, HostFunction, Kernel, Stream, Timing};
use crate::memory::{Memory, Rows};

pub struct VulkanStream(Mutex<ptxvk_runtime::Stream>);

impl VulkanStream {
    pub fn new(stream: ptxvk_runtime::Stream) -> VulkanStream {
        VulkanStream(Mutex::new(stream))
    }

    fn lock(&self) -> MutexGuard<'_, ptxvk_runtime::Stream> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Stream for VulkanStream {
    fn write(&self, to: &Memory, bytes: &[u8]) -> Result<()> {
        Ok(self.lock().write(&to_buffer(to)?, bytes)?)
    }

    fn read(&self, from: &Memory, bytes: &mut [u8]) -> Result<()> {
        Ok(self.lock().read_into(&to_buffer(from)?, bytes)?)
    }

    fn copy_rows(&self, to: &Memory, from: &Memory, rows: Rows) -> Result<()> {
        for row in 0..rows.count {
            let from = to_buffer(&from.part(row * rows.from_pitch, rows.width)?)?;
            let to = to_buffer(&to.part(row * rows.to_pitch, rows.width)?)?;
            self.lock().copy(&from, &to)?;
        }
        Ok(())
    }

    fn fill(&self, to: &Memory, word: u32) -> Result<()> {
        Ok(self.lock().fill(&to_buffer(to)?, word)?)
    }

    fn launch(&self, kernel: &Arc<dyn Kernel>, shape: Shape, parameters: &[u8]) -> Result<()> {
        let kernel: &ptxvk_runtime::Kernel =
            (&**kernel as &dyn Any).downcast_ref().ok_or_else(|| Error::foreign("kernel"))?;
        let arguments = crate::parameters::split(&kernel.description().parameters, parameters)?;
        let arguments: Vec<Argument> = arguments.into_iter().map(Argument::from).collect();
        Ok(self.lock().launch(kernel, shape, &arguments)?)
    }

    fn record(&self, timing: Timing) -> Result<Arc<dyn Event>> {
        static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);
        self.wait()?;
        Ok(Arc::new(Past((timing == Timing::Timed).then(|| EPOCH.elapsed()))))
    }

    fn wait_for(&self, event: &Arc<dyn Event>) -> Result<()> {
        event.wait()
    }

    fn call(&self, function: HostFunction) -> Result<()> {
        let outcome = self.wait();
        function(outcome.as_ref().err());
        outcome
    }

    fn is_idle(&self) -> Result<bool> {
        self.wait().map(|()| true)
    }

    fn wait(&self) -> Result<()> {
        Ok(self.lock().wait()?)
    }

    fn take_printed(&self) -> Printed {
        self.lock().take_printed()
    }
}

struct Past(Option<Duration>);

impl Event for Past {
    fn is_done(&self) -> Result<bool> {
        Ok(true)
    }

    fn wait(&self) -> Result<()> {
        Ok(())
    }

    fn time(&self) -> Option<Duration> {
        self.0
    }
}
