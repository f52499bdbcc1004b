//! The interpreter, as all objects of one device share it.

use std::collections::{BTreeSet, VecDeque};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use ptxvk_reference::Interpreter;

use crate::error::Error;

/// How long a kernel may poll device memory for what another stream is to write.
const PATIENCE: Duration = Duration::from_secs(10);

/// Ends something that kernels may have been using.
pub type Release = Box<dyn FnOnce(&Interpreter) + Send + Sync>;

pub struct Machine {
    /// Stands for the memory and the textures, and runs nothing.
    pub shared: Interpreter,
    /// Holds the settings for launches. While it watches anything, they run on it, and so one at a time.
    launcher: Mutex<Interpreter>,
    launches: Mutex<Launches>,
    pub streams: AtomicUsize,
}

/// Kernels reach memory by plain pointers, so nothing may end before the launches that were queued while it lived.
#[derive(Default)]
struct Launches {
    /// How many have been queued, which numbers them.
    queued: u64,
    unfinished: BTreeSet<u64>,
    /// In order, each with the number of the first launch that it need not wait for.
    releases: VecDeque<(u64, Release)>,
}

/// A launch, from when it is queued until it has run.
pub struct Ticket {
    machine: Arc<Machine>,
    number: u64,
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Machine {
    pub fn new(interpreter: Interpreter) -> Machine {
        Machine {
            shared: interpreter.sibling(),
            launcher: Mutex::new(interpreter),
            launches: Mutex::default(),
            streams: AtomicUsize::new(0),
        }
    }

    pub fn launcher(&self) -> MutexGuard<'_, Interpreter> {
        lock(&self.launcher)
    }

    pub fn queue_launch(self: &Arc<Machine>) -> Ticket {
        let mut launches = lock(&self.launches);
        let number = launches.queued;
        launches.queued += 1;
        launches.unfinished.insert(number);
        Ticket { machine: self.clone(), number }
    }

    /// Calls `release` once the launches that are queued now have run. It does not wait.
    pub fn release_later(&self, release: Release) {
        let mut launches = lock(&self.launches);
        let first_unaffected = launches.queued;
        launches.releases.push_back((first_unaffected, release));
        self.release_due(launches);
    }

    fn release_due(&self, mut launches: MutexGuard<Launches>) {
        let oldest = launches.unfinished.first().copied().unwrap_or(u64::MAX);
        let count = launches.releases.partition_point(|&(first_unaffected, _)| first_unaffected <= oldest);
        let due: Vec<_> = launches.releases.drain(..count).collect();
        // One release may lead to another.
        drop(launches);
        due.into_iter().for_each(|(_, release)| release(&self.shared));
    }
}

impl Ticket {
    /// Lends an interpreter for the launch.
    pub fn run<T>(self, launch: impl FnOnce(&mut Interpreter) -> T) -> T {
        let mut launcher = self.machine.launcher();
        let is_alone = self.machine.streams.load(Ordering::Relaxed) <= 1;
        launcher.patience = if is_alone { Duration::ZERO } else { PATIENCE };
        if launcher.checker.is_some() || launcher.watched.is_some() {
            return launch(&mut launcher);
        }
        let mut own = launcher.sibling();
        drop(launcher);
        launch(&mut own)
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        let mut launches = lock(&self.machine.launches);
        launches.unfinished.remove(&self.number);
        self.machine.release_due(launches);
    }
}

impl From<ptxvk_reference::Error> for Error {
    fn from(error: ptxvk_reference::Error) -> Error {
        let message = error.to_string();
        match error {
            ptxvk_reference::Error::Invalid(_) => Error::Invalid(message),
            ptxvk_reference::Error::OutOfMemory(_) => Error::OutOfMemory(message),
            ptxvk_reference::Error::Abandoned => Error::Driver(message),
            ptxvk_reference::Error::Fault { fault, .. } => Error::fault(&fault, message),
        }
    }
}
