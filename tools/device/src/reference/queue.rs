//! A thread that does one task after another, and the events that it passes.

use std::panic::{self, AssertUnwindSafe};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, LazyLock, Mutex, OnceLock};
use std::time::{Duration, Instant};

use super::machine::lock;
use crate::error::{Error, Result};
use crate::interface::{Event, Timing};

/// As much as a main thread has, since host functions run there.
const STACK_BYTES: usize = 8 << 20;

type Work = Box<dyn FnOnce(&Progress) -> Result<()> + Send>;

enum Task {
    Work(Work),
    Pass(Arc<Marker>, Timing),
}

/// Its thread starts with the first work, and ends after the last once the queue is dropped.
#[derive(Default)]
pub struct Queue {
    tasks: Mutex<Option<Sender<Task>>>,
    pub progress: Arc<Progress>,
}

/// What the thread tells the stream.
#[derive(Default)]
pub struct Progress {
    /// Work and events.
    unfinished: Mutex<usize>,
    /// The first that has not been reported.
    pub fault: Mutex<Option<Error>>,
    pub printed: Mutex<Vec<u8>>,
}

impl Queue {
    pub fn push(&self, work: impl FnOnce(&Progress) -> Result<()> + Send + 'static) -> Result<()> {
        let mut tasks = lock(&self.tasks);
        let sender = match &*tasks {
            Some(sender) => sender,
            None => tasks.insert(self.start()?),
        };
        self.send(sender, Task::Work(Box::new(work)));
        Ok(())
    }

    pub fn record(&self, timing: Timing) -> Arc<Marker> {
        let marker = Arc::new(Marker::default());
        let task = Task::Pass(marker.clone(), timing);
        match lock(&self.tasks).as_ref().filter(|_| !self.is_idle()) {
            Some(sender) => self.send(sender, task),
            None => self.progress.pass(&marker, timing),
        }
        marker
    }

    fn send(&self, sender: &Sender<Task>, task: Task) {
        *lock(&self.progress.unfinished) += 1;
        sender.send(task).expect("the thread outlives its sender");
    }

    pub fn is_idle(&self) -> bool {
        *lock(&self.progress.unfinished) == 0
    }

    fn start(&self) -> Result<Sender<Task>> {
        let (sender, tasks) = mpsc::channel();
        let progress = self.progress.clone();
        let thread = std::thread::Builder::new().name("ptxvk interpreter".to_owned()).stack_size(STACK_BYTES);
        let started = thread.spawn(move || tasks.into_iter().for_each(|task| progress.perform(task)));
        started.map_err(|error| Error::OutOfMemory(format!("cannot start a stream's thread: {error}")))?;
        Ok(sender)
    }
}

impl Progress {
    fn perform(&self, task: Task) {
        match task {
            Task::Work(work) => {
                // Without its thread, the stream would never be done.
                let outcome = panic::catch_unwind(AssertUnwindSafe(|| work(self)))
                    .unwrap_or_else(|_| Err(Error::Lost("a stream's work has panicked".to_owned())));
                if let Err(error) = outcome {
                    lock(&self.fault).get_or_insert(error);
                }
                *lock(&self.unfinished) -= 1;
            }
            Task::Pass(marker, timing) => {
                // Under one lock, so that whoever sees the event done finds it counted, and the reverse.
                let mut unfinished = lock(&self.unfinished);
                self.pass(&marker, timing);
                *unfinished -= 1;
            }
        }
    }

    fn pass(&self, marker: &Marker, timing: Timing) {
        static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);
        let time = (timing == Timing::Timed).then(|| EPOCH.elapsed());
        marker.0.get_or_init(|| Passage { time, fault: lock(&self.fault).clone() });
    }
}

#[derive(Default)]
pub struct Marker(OnceLock<Passage>);

/// How the stream passed an event.
struct Passage {
    time: Option<Duration>,
    fault: Option<Error>,
}

impl Event for Marker {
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
