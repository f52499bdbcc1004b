//! A stream of the interpreter: a thread that does one task after another.

use std::any::Any;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use ptxvk_runtime::Shape;
use ptxvk_translator::printing::Printed;

use super::machine::Machine;
use super::module::ReferenceKernel;
use crate::error::{Error, Result};
use crate::interface::{Event, HostFunction, Kernel, Stream, Timing};
use crate::memory::{Memory, Rows};

/// As much as a main thread has.
const STACK_BYTES: usize = 8 << 20;

type Task = Box<dyn FnOnce(&Progress) -> Result<()> + Send>;

pub struct ReferenceStream {
    machine: Machine,
    tasks: Sender<Task>,
    progress: Arc<Progress>,
}

/// What the thread tells the stream.
#[derive(Default)]
struct Progress {
    unfinished: AtomicUsize,
    fault: Mutex<Option<Error>>,
    printed: Mutex<Vec<u8>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl ReferenceStream {
    pub fn new(machine: Machine) -> Result<ReferenceStream> {
        let (tasks, queue) = mpsc::channel::<Task>();
        let progress = Arc::new(Progress::default());
        let shared = progress.clone();
        let work = move || {
            for task in queue {
                if let Err(error) = task(&shared) {
                    lock(&shared.fault).get_or_insert(error);
                }
            }
        };
        let spawned = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(work);
        spawned.map_err(|error| Error::OutOfMemory(format!("cannot start a stream's thread: {error}")))?;
        Ok(ReferenceStream { machine, tasks, progress })
    }

    fn send(&self, task: impl FnOnce(&Progress) -> Result<()> + Send + 'static) -> Result<()> {
        let sent = self.tasks.send(Box::new(task));
        sent.map_err(|_| Error::Lost("the interpreter has stopped".to_owned()))
    }

    /// Queues a task that keeps the stream from being idle.
    fn queue(&self, task: impl FnOnce(&Progress) -> Result<()> + Send + 'static) -> Result<()> {
        self.progress.unfinished.fetch_add(1, SeqCst);
        self.send(task)?;
        self.send(|progress| {
            progress.unfinished.fetch_sub(1, SeqCst);
            Ok(())
        })
    }

    fn report_fault(&self) -> Result<()> {
        lock(&self.progress.fault).take().map_or(Ok(()), Err)
    }
}

impl Stream for ReferenceStream {
    fn write(&self, to: &Memory, bytes: &[u8]) -> Result<()> {
        let to = to.part(0, bytes.len() as u64)?;
        let bytes = bytes.to_vec();
        let machine = self.machine.clone();
        self.queue(move |_| {
            machine.lock().memory.bytes(to.pointer(), bytes.len())?.copy_from_slice(&bytes);
            Ok(())
        })
    }

    fn read(&self, from: &Memory, bytes: &mut [u8]) -> Result<()> {
        let from = from.part(0, bytes.len() as u64)?;
        self.wait()?;
        bytes.copy_from_slice(self.machine.lock().memory.bytes(from.pointer(), bytes.len())?);
        Ok(())
    }

    fn copy_rows(&self, to: &Memory, from: &Memory, rows: Rows) -> Result<()> {
        let (to, from) = (to.clone(), from.clone());
        let machine = self.machine.clone();
        self.queue(move |_| {
            for row in 0..rows.count {
                let source = from.part(row * rows.from_pitch, rows.width)?.pointer();
                let target = to.part(row * rows.to_pitch, rows.width)?.pointer();
                let memory = &mut machine.lock().memory;
                let bytes = memory.bytes(source, rows.width as usize)?.to_vec();
                memory.bytes(target, bytes.len())?.copy_from_slice(&bytes);
            }
            Ok(())
        })
    }

    fn fill(&self, to: &Memory, word: u32) -> Result<()> {
        let pattern = word.to_le_bytes().into_iter().cycle();
        self.write(to, &pattern.take(to.bytes() as usize).collect::<Vec<u8>>())
    }

    fn launch(&self, kernel: &Arc<dyn Kernel>, shape: Shape, parameters: &[u8]) -> Result<()> {
        let kernel: Arc<dyn Any + Send + Sync> = kernel.clone();
        let kernel: Arc<ReferenceKernel> = kernel.downcast().map_err(|_| Error::foreign("kernel"))?;
        let arguments = crate::parameters::split(&kernel.parameters, parameters)?;
        let arguments: Vec<Vec<u8>> = arguments.into_iter().map(<[u8]>::to_vec).collect();
        let Shape { grid, block, shared_bytes, .. } = shape;
        let shape = ptxvk_reference::Shape { grid, block, shared_bytes };
        let machine = self.machine.clone();
        self.queue(move |progress| {
            // What a failed launch has left is no input for the next.
            if lock(&progress.fault).is_some() {
                return Ok(());
            }
            let mut interpreter = machine.lock();
            let outcome = interpreter.run(&kernel.module.program, &kernel.name, shape, &arguments);
            lock(&progress.printed).append(&mut interpreter.printed);
            Ok(outcome?)
        })
    }

    fn record(&self, timing: Timing) -> Result<Arc<dyn Event>> {
        static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);
        let event = Arc::new(ReferenceEvent::default());
        let marked = event.clone();
        self.send(move |progress| {
            let time = (timing == Timing::Timed).then(|| EPOCH.elapsed());
            marked.0.get_or_init(|| Passage { time, fault: lock(&progress.fault).clone() });
            Ok(())
        })?;
        Ok(event)
    }

    fn wait_for(&self, event: &Arc<dyn Event>) -> Result<()> {
        let event = event.clone();
        // The other stream's fault is its own to report.
        self.queue(move |_| event.wait().or(Ok(())))
    }

    fn call(&self, function: HostFunction) -> Result<()> {
        self.queue(move |progress| {
            let fault = lock(&progress.fault).clone();
            function(fault.as_ref());
            Ok(())
        })
    }

    fn is_idle(&self) -> Result<bool> {
        let is_idle = self.progress.unfinished.load(SeqCst) == 0;
        self.report_fault().map(|()| is_idle)
    }

    fn wait(&self) -> Result<()> {
        let outcome = self.record(Timing::Untimed)?.wait();
        self.report_fault().and(outcome)
    }

    fn take_printed(&self) -> Printed {
        let mut printed = Printed::default();
        printed.bytes = std::mem::take(&mut lock(&self.progress.printed));
        printed
    }
}

#[derive(Default)]
struct ReferenceEvent(OnceLock<Passage>);

/// How the stream passed an event.
struct Passage {
    time: Option<Duration>,
    fault: Option<Error>,
}

impl Event for ReferenceEvent {
    fn is_done(&self) -> Result<bool> {
        if self.0.get().is_some() { self.wait().map(|()| true) } else { Ok(false) }
    }

    fn wait(&self) -> Result<()> {
        self.0.wait().fault.clone().map_or(Ok(()), Err)
    }

    fn time(&self) -> Option<Duration> {
        self.0.get()?.time
    }
}
