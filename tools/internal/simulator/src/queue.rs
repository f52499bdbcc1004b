//! The device's side of a queue: a thread that executes submissions while the host goes on.
//!
//! The device's clock counts instructions, so timestamps and the watchdog do not depend on the host's speed. The thread
//! sleeps where it would run ahead of the host's clock.

use std::fs::OpenOptions;
use std::io::Write;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Condvar, Mutex, mpsc};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use fastrand::Rng;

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

/// All queues of a device feed one, so their submissions never overlap.
pub struct Queue {
    sender: Option<mpsc::Sender<Submission>>,
    thread: Option<JoinHandle<()>>,
    is_lost: Arc<AtomicBool>,
}

struct Executor {
    settings: Settings,
    addresses: Arc<AddressSpace>,
    random: Rng,
    /// The device's clock, at the start of the current submission.
    nanoseconds: u64,
}

impl Queue {
    pub fn start(settings: &Settings, addresses: Arc<AddressSpace>) -> Queue {
        let (sender, receiver) = mpsc::channel::<Submission>();
        let is_lost = Arc::new(AtomicBool::new(false));
        let mut executor = Executor {
            settings: settings.clone(),
            addresses,
            random: Rng::with_seed(settings.seed),
            nanoseconds: 0,
        };
        let lose = is_lost.clone();
        let thread = thread::spawn(move || {
            for Submission { commands, signals } in receiver {
                let run = std::panic::AssertUnwindSafe(|| {
                    if lose.load(SeqCst) { Ok(()) } else { executor.run(commands) }
                });
                // A thread that died would leave the host waiting for ever.
                let outcome =
                    std::panic::catch_unwind(run).unwrap_or_else(|_| stop("the simulator has failed"));
                if let Err(Fault(reason)) = outcome {
                    eprintln!("simulated GPU: the device is lost: {reason}");
                    lose.store(true, SeqCst);
                }
                signals.iter().for_each(|signal| signal.set());
            }
        });
        Queue { sender: Some(sender), thread: Some(thread), is_lost }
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
        self.is_lost.load(SeqCst)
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
                Command::Dispatch { pipeline, push_constants, base, count } => {
                    let (program, width) = (&pipeline.program, pipeline.subgroup_size);
                    machine.run(&Dispatch {
                        program,
                        width,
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
        Ok(())
    }
}

fn append_line(path: &Path, count: u64) {
    let file = OpenOptions::new().create(true).append(true).open(path);
    let written = file.and_then(|mut file| file.write_all(format!("{count}\n").as_bytes()));
    written.unwrap_or_else(|error| stop(format_args!("{}: {error}", path.display())));
}
