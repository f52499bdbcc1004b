//! The device's side of its queues: a thread for each, which executes submissions while the host goes on.
//!
//! Vulkan does not promise that two queues make progress at once. So they take turns, a whole submission each, and only a
//! queue that a test holds lets others pass.
//!
//! Within a submission the device's clock counts instructions, so its time and the watchdog do not depend on the host's
//! speed. A thread sleeps where it would run ahead of the host's clock. Between submissions the two run alike.

use std::collections::BTreeSet;
use std::fs::OpenOptions;
use std::io::Write;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Condvar, Mutex, mpsc};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use fastrand::Rng;

use crate::descriptors::Descriptors;
use crate::holds::hold;
use crate::lock;
use crate::machine::{Dispatch, GlobalMemory, Machine};
use crate::memory::{AddressSpace, Binding};
use crate::program::Program;
use crate::settings::Settings;
use crate::stop::{Fault, Result, stop};

/// Windows's, which is the shortest.
const WATCHDOG: Duration = Duration::from_secs(2);
const COPIED_BYTES_PER_NANOSECOND: u64 = 16;

pub struct Pipeline {
    pub program: Program,
    pub subgroup_size: u32,
}

/// Each query's timestamp, once it has been written.
pub type Queries = Mutex<Vec<Option<u64>>>;

#[derive(Clone)]
pub enum Command {
    Dispatch {
        pipeline: Arc<Pipeline>,
        /// Only if the pipeline uses any.
        descriptors: Option<Arc<Descriptors>>,
        push_constants: Vec<u8>,
        base: [u32; 3],
        count: [u32; 3],
    },
    Copy {
        from: (Arc<Binding>, u64),
        to: (Arc<Binding>, u64),
        bytes: u64,
    },
    Fill {
        buffer: Arc<Binding>,
        offset: u64,
        bytes: u64,
        word: u32,
    },
    /// A pipeline barrier from the writes of shaders to their reads and writes.
    ShaderBarrier,
    ResetQueries(Arc<Queries>, std::ops::Range<usize>),
    Timestamp(Arc<Queries>, usize),
}

/// A fence, or a submission's end.
#[derive(Default)]
pub struct Signal {
    pub is_set: Mutex<bool>,
    changed: Condvar,
}

impl Signal {
    fn set(&self) {
        *lock(&self.is_set) = true;
        self.changed.notify_all();
    }

    /// Tells whether it was set in time.
    pub fn wait(&self, patience: Duration) -> bool {
        self.changed
            .wait_timeout_while(lock(&self.is_set), patience, |is_set| !*is_set)
            .is_ok_and(|(is_set, _)| *is_set)
    }
}

struct Submission {
    commands: Vec<Command>,
    signals: Vec<Arc<Signal>>,
}

/// What the queues of a device share.
pub struct Engine {
    settings: Settings,
    executor: Mutex<Executor>,
    is_lost: AtomicBool,
}

pub struct Queue {
    sender: Option<mpsc::Sender<Submission>>,
    thread: Option<JoinHandle<()>>,
    engine: Arc<Engine>,
    /// Vulkan leaves it to the caller to keep two threads from using a queue at once.
    pub in_use: Mutex<()>,
}

struct Executor {
    settings: Settings,
    addresses: Arc<AddressSpace>,
    random: Rng,
    /// The device's clock, at the start of the current submission.
    nanoseconds: u64,
    idle_since: Instant,
}

impl Engine {
    pub fn new(settings: &Settings, addresses: Arc<AddressSpace>) -> Engine {
        let executor = Executor {
            settings: settings.clone(),
            addresses,
            random: Rng::with_seed(settings.seed),
            nanoseconds: 0,
            idle_since: Instant::now(),
        };
        Engine { settings: settings.clone(), executor: Mutex::new(executor), is_lost: AtomicBool::new(false) }
    }

    pub fn is_lost(&self) -> bool {
        self.is_lost.load(SeqCst)
    }

    fn execute(&self, commands: Vec<Command>) {
        if commands.is_empty() || self.is_lost() {
            return;
        }
        self.wait_for_holds(&commands);
        let run = std::panic::AssertUnwindSafe(|| lock(&self.executor).run(commands));
        // A thread that died would leave the host waiting for ever.
        let outcome = std::panic::catch_unwind(run).unwrap_or_else(|_| stop("the simulator has failed"));
        if let Err(Fault(reason)) = outcome {
            eprintln!("simulated GPU: the device is lost: {reason}");
            self.is_lost.store(true, SeqCst);
        }
    }

    fn wait_for_holds(&self, commands: &[Command]) {
        if self.settings.holds.is_none() {
            return;
        }
        let mut names = BTreeSet::from(["all"]);
        for command in commands {
            if let Command::Dispatch { pipeline, .. } = command {
                names.insert(&pipeline.program.name);
            }
        }
        names.into_iter().for_each(|name| hold(&self.settings, &format!("{name}.run"), "held"));
    }
}

impl Queue {
    pub fn start(engine: &Arc<Engine>) -> Queue {
        let (sender, receiver) = mpsc::channel::<Submission>();
        let shared = engine.clone();
        let thread = thread::spawn(move || {
            for Submission { commands, signals } in receiver {
                shared.execute(commands);
                signals.iter().for_each(|signal| signal.set());
            }
        });
        Queue { sender: Some(sender), thread: Some(thread), engine: engine.clone(), in_use: Mutex::new(()) }
    }

    pub fn submit(&self, commands: Vec<Command>, signals: Vec<Arc<Signal>>) {
        let sent = self.sender.as_ref().map(|sender| sender.send(Submission { commands, signals }));
        assert!(matches!(sent, Some(Ok(()))), "the thread runs until the queue is dropped");
    }

    pub fn wait_idle(&self) {
        let end = Arc::new(Signal::default());
        self.submit(Vec::new(), vec![end.clone()]);
        end.wait(Duration::MAX);
    }

    pub fn is_lost(&self) -> bool {
        self.engine.is_lost()
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        drop(self.sender.take());
        drop(self.thread.take().map(JoinHandle::join));
    }
}

impl Executor {
    fn run(&mut self, commands: Vec<Command>) -> Result {
        let (start, step) = (Instant::now(), self.settings.step_nanoseconds);
        self.nanoseconds += (start - self.idle_since).as_nanos() as u64;
        let mut machine = Machine {
            global: GlobalMemory::new(&self.addresses),
            random: &mut self.random,
            races: self.settings.races,
            steps: 0,
            counted: 0,
            watchdog: WATCHDOG.as_nanos() as u64 / step,
            joins: Default::default(),
        };
        let profile = self.settings.profile;
        for command in commands {
            let mut copied = 0;
            match command {
                Command::Dispatch { pipeline, descriptors, push_constants, base, count } => {
                    let (program, width) = (&pipeline.program, pipeline.subgroup_size);
                    machine.run(&Dispatch {
                        program,
                        width,
                        descriptors: descriptors.as_deref(),
                        push_constants: &push_constants,
                        base,
                        count,
                    })?;
                    if let Some(file) = &self.settings.counts {
                        append_line(file, std::mem::take(&mut machine.counted));
                    }
                }
                Command::Copy { from, to, bytes } => {
                    let (source, target) = (from.0.bytes(from.1, bytes)?, to.0.bytes(to.1, bytes)?);
                    // SAFETY: both ranges are inside allocations that their bindings keep.
                    unsafe { source.copy_to(target, bytes as usize) };
                    copied = bytes;
                }
                Command::Fill { buffer, offset, bytes, word } => {
                    // SAFETY: the range is inside an allocation that its binding keeps.
                    let range = unsafe {
                        std::slice::from_raw_parts_mut(buffer.bytes(offset, bytes)?, bytes as usize)
                    };
                    range.as_chunks_mut().0.fill(word.to_le_bytes());
                    copied = bytes;
                }
                Command::ShaderBarrier => machine.global.settle(),
                Command::ResetQueries(queries, range) => lock(&queries)[range].fill(None),
                Command::Timestamp(queries, index) => {
                    let ticks = (self.nanoseconds + machine.steps * step) as f64
                        / f64::from(profile.timestamp_period);
                    lock(&queries)[index] =
                        Some(ticks as u64 & crate::arithmetic::ones(profile.timestamp_bits as u8));
                }
            }
            machine.steps += copied / COPIED_BYTES_PER_NANOSECOND / step;
            machine.check_watchdog()?;
        }
        self.nanoseconds += machine.steps * step;
        thread::sleep(Duration::from_nanos(machine.steps * step).saturating_sub(start.elapsed()));
        self.idle_since = Instant::now();
        Ok(())
    }
}

fn append_line(path: &Path, count: u64) {
    let file = OpenOptions::new().create(true).append(true).open(path);
    let written = file.and_then(|mut file| file.write_all(format!("{count}\n").as_bytes()));
    written.unwrap_or_else(|error| stop(format_args!("{}: {error}", path.display())));
}
