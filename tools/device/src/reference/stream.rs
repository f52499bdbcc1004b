//! A stream of the interpreter.

use std::any::Any;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use ptxvk_runtime::{Rows, Shape};
use ptxvk_translator::printing::Printed;

use super::kernel::ReferenceKernel;
use super::machine::{Machine, lock};
use super::memory::Lease;
use super::queue::Queue;
use crate::error::{Error, Result};
use crate::interface::{Event, HostFunction, Kernel, Stream, Timing};
use crate::memory::Memory;
use crate::parameters;

pub struct ReferenceStream {
    machine: Arc<Machine>,
    pub queue: Queue,
    /// For the launches that are queued from now on.
    is_abandoned: Mutex<Arc<AtomicBool>>,
}

impl ReferenceStream {
    pub fn new(machine: &Arc<Machine>) -> ReferenceStream {
        machine.streams.fetch_add(1, Ordering::Relaxed);
        ReferenceStream { machine: machine.clone(), queue: Queue::default(), is_abandoned: Mutex::default() }
    }

    /// The first bytes of some memory of this device's.
    fn start_of(&self, memory: &Memory, bytes: u64) -> Result<Memory> {
        Lease::of(&self.machine, memory)?;
        memory.part(0, bytes)
    }

    fn memory(&self) -> Arc<ptxvk_reference::Memory> {
        self.machine.shared.memory.clone()
    }

    fn report_fault(&self) -> Result<()> {
        lock(&self.queue.progress.fault).take().map_or(Ok(()), Err)
    }
}

impl Drop for ReferenceStream {
    fn drop(&mut self) {
        self.machine.streams.fetch_sub(1, Ordering::Relaxed);
    }
}

/// The bytes from the start of the first row to the end of the last.
fn extent(rows: Rows, pitch: u64) -> u64 {
    rows.count
        .checked_sub(1)
        .map_or(0, |before_last| before_last.saturating_mul(pitch).saturating_add(rows.width))
}

impl Stream for ReferenceStream {
    fn write(&self, to: &Memory, bytes: &[u8]) -> Result<()> {
        let to = self.start_of(to, bytes.len() as u64)?;
        let bytes = bytes.to_vec();
        let memory = self.memory();
        self.queue.push(move |_| Ok(memory.write(to.pointer(), &bytes)?))
    }

    fn read(&self, from: &Memory, bytes: &mut [u8]) -> Result<()> {
        let from = self.start_of(from, bytes.len() as u64)?;
        self.wait()?;
        Ok(self.memory().read(from.pointer(), bytes)?)
    }

    fn copy_rows(&self, to: &Memory, from: &Memory, rows: Rows) -> Result<()> {
        let to = self.start_of(to, extent(rows, rows.to_pitch))?;
        let from = self.start_of(from, extent(rows, rows.from_pitch))?;
        let memory = self.memory();
        self.queue.push(move |_| {
            for row in 0..rows.count {
                memory.copy(
                    to.pointer() + row * rows.to_pitch,
                    from.pointer() + row * rows.from_pitch,
                    rows.width,
                )?;
            }
            Ok(())
        })
    }

    fn fill(&self, to: &Memory, word: u32) -> Result<()> {
        let to = self.start_of(to, to.bytes())?;
        let memory = self.memory();
        self.queue.push(move |_| Ok(memory.fill(to.pointer(), to.bytes(), word)?))
    }

    fn launch(&self, kernel: &Arc<dyn Kernel>, shape: Shape, parameters: &[u8]) -> Result<()> {
        let kernel: Arc<dyn Any + Send + Sync> = kernel.clone();
        let kernel = kernel.downcast::<ReferenceKernel>().ok();
        let kernel = kernel.filter(|kernel| Arc::ptr_eq(&kernel.module.machine, &self.machine));
        let kernel = kernel.ok_or_else(|| Error::foreign("kernel"))?;
        kernel.prepare(shape)?;
        let arguments = parameters::split(&kernel.parameters, parameters)?;
        let arguments: Vec<Vec<u8>> = arguments.into_iter().map(<[u8]>::to_vec).collect();
        let is_abandoned = lock(&self.is_abandoned).clone();
        let ticket = self.machine.queue_launch();
        self.queue.push(move |progress| {
            // What a failed launch has left is no input for the next.
            if lock(&progress.fault).is_some() {
                return Ok(());
            }
            ticket.run(|interpreter| {
                interpreter.is_abandoned = is_abandoned.clone();
                let outcome = kernel.run(interpreter, shape, &arguments);
                lock(&progress.printed).append(&mut interpreter.printed);
                if is_abandoned.load(Ordering::Relaxed) { Ok(()) } else { outcome }
            })
        })
    }

    fn abandon(&self) {
        std::mem::take(&mut *lock(&self.is_abandoned)).store(true, Ordering::Relaxed);
    }

    fn record(&self, timing: Timing) -> Result<Arc<dyn Event>> {
        Ok(self.queue.record(timing))
    }

    fn wait_for(&self, event: &Arc<dyn Event>) -> Result<()> {
        let event = event.clone();
        // The other stream's fault is its own to report.
        self.queue.push(move |_| event.wait().or(Ok(())))
    }

    fn call(&self, function: HostFunction) -> Result<()> {
        self.queue.push(move |progress| {
            let fault = lock(&progress.fault).clone();
            function(fault.as_ref());
            Ok(())
        })
    }

    fn is_idle(&self) -> Result<bool> {
        let is_idle = self.queue.is_idle();
        self.report_fault().map(|()| is_idle)
    }

    fn wait(&self) -> Result<()> {
        let outcome = self.queue.record(Timing::Untimed).wait();
        self.report_fault().and(outcome)
    }

    fn take_printed(&self) -> Printed {
        let mut printed = Printed::default();
        printed.bytes = std::mem::take(&mut lock(&self.queue.progress.printed));
        printed
    }
}
