//! The default stream of NVIDIA's driver, and its events.

use std::any::Any;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use ptxvk_cuda_abi::{Handle, Status};
use ptxvk_runtime::{Rows, Shape};
use ptxvk_translator::printing::Printed;

use super::api::Failure;
use super::context::{Context, unsupported};
use super::module::NvidiaKernel;
use crate::error::{Error, Result};
use crate::interface::{Event, HostFunction, Kernel, Stream, Timing};
use crate::memory::Memory;

const DEFAULT_STREAM: Handle = Handle::NULL;

pub struct NvidiaStream {
    context: Arc<Context>,
    clock: Arc<Clock>,
}

impl NvidiaStream {
    pub fn new(context: Arc<Context>) -> NvidiaStream {
        NvidiaStream { context, clock: Arc::default() }
    }
}

impl Stream for NvidiaStream {
    fn write(&self, to: &Memory, bytes: &[u8]) -> Result<()> {
        self.context.write(to, bytes)
    }

    fn read(&self, from: &Memory, bytes: &mut [u8]) -> Result<()> {
        self.context.read(from, bytes)
    }

    fn copy_rows(&self, _to: &Memory, _from: &Memory, _rows: Rows) -> Result<()> {
        Err(unsupported("copies within the device"))
    }

    fn fill(&self, _to: &Memory, _word: u32) -> Result<()> {
        Err(unsupported("fills"))
    }

    fn launch(&self, kernel: &Arc<dyn Kernel>, shape: Shape, parameters: &[u8]) -> Result<()> {
        let kernel: &NvidiaKernel =
            (&**kernel as &dyn Any).downcast_ref().ok_or_else(|| Error::foreign("kernel"))?;
        kernel.launch(DEFAULT_STREAM, shape, parameters)
    }

    fn record(&self, timing: Timing) -> Result<Arc<dyn Event>> {
        let api = self.context.enter()?;
        let mut handle = Handle::NULL;
        // SAFETY: the result goes to a local variable.
        unsafe { api.cuEventCreate(&mut handle, 0) }?;
        let mark = Arc::new(Mark { context: self.context.clone(), handle });
        // SAFETY: the event exists.
        unsafe { api.cuEventRecord(handle, DEFAULT_STREAM) }?;
        Ok(Arc::new(NvidiaEvent { mark, clock: (timing == Timing::Timed).then(|| self.clock.clone()) }))
    }

    fn wait_for(&self, _event: &Arc<dyn Event>) -> Result<()> {
        Err(unsupported("waits between streams"))
    }

    fn call(&self, _function: HostFunction) -> Result<()> {
        Err(unsupported("host functions"))
    }

    fn is_idle(&self) -> Result<bool> {
        // SAFETY: the default stream always exists.
        is_ready(unsafe { self.context.enter()?.cuStreamQuery(DEFAULT_STREAM) })
    }

    fn wait(&self) -> Result<()> {
        // SAFETY: it takes no arguments.
        Ok(unsafe { self.context.enter()?.cuCtxSynchronize() }?)
    }

    fn take_printed(&self) -> Printed {
        Printed::default()
    }
}

fn is_ready(query: Result<(), Failure>) -> Result<bool> {
    match query {
        Ok(()) => Ok(true),
        Err(failure) if failure.status == Status::NOT_READY => Ok(false),
        Err(failure) => Err(failure.into()),
    }
}

/// An event of the driver's.
struct Mark {
    context: Arc<Context>,
    handle: Handle,
}

impl Drop for Mark {
    fn drop(&mut self) {
        if let Ok(api) = self.context.enter() {
            // SAFETY: the event is destroyed once, which the driver allows before it is done.
            let _ = unsafe { api.cuEventDestroy_v2(self.handle) };
        }
    }
}

/// The driver gives only the f32 milliseconds between two events. To keep those few, and so precise, each event is
/// measured from the one that was read last, which is kept here with its time.
#[derive(Default)]
struct Clock(Mutex<Option<(Arc<Mark>, Duration)>>);

impl Clock {
    /// Leaves room for events that came before the first one to be read.
    const FIRST_READING: Duration = Duration::from_hours(24);

    fn read(&self, mark: &Arc<Mark>) -> Option<Duration> {
        let mut last = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let time = match &*last {
            None => Clock::FIRST_READING,
            Some((earlier, then)) => {
                let api = mark.context.enter().ok()?;
                let mut milliseconds = 0.0;
                // SAFETY: both events exist, and the result goes to a local variable.
                unsafe { api.cuEventElapsedTime(&mut milliseconds, earlier.handle, mark.handle) }.ok()?;
                Duration::try_from_secs_f64(then.as_secs_f64() + f64::from(milliseconds) / 1e3).ok()?
            }
        };
        *last = Some((mark.clone(), time));
        Some(time)
    }
}

struct NvidiaEvent {
    mark: Arc<Mark>,
    /// Absent unless it is timed.
    clock: Option<Arc<Clock>>,
}

impl Event for NvidiaEvent {
    fn is_done(&self) -> Result<bool> {
        // SAFETY: the event exists.
        is_ready(unsafe { self.mark.context.enter()?.cuEventQuery(self.mark.handle) })
    }

    fn wait(&self) -> Result<()> {
        // SAFETY: the event exists.
        Ok(unsafe { self.mark.context.enter()?.cuEventSynchronize(self.mark.handle) }?)
    }

    fn time(&self) -> Option<Duration> {
        let clock = self.clock.as_ref()?;
        if self.is_done().ok()? { clock.read(&self.mark) } else { None }
    }
}
