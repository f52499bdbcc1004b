//! The work that a timeline has not submitted yet, and how that is cut into batches. It makes no Vulkan call.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use super::progress::Point;
use super::work::{Command, HostFunction, Launch, Work};
use crate::adapter::DeviceInfo;
use crate::memory::Allocation;
use crate::pacing::{Load, Slices};
use crate::shape::Part;

/// The most commands in a batch, since a driver keeps each in memory until it has run.
const BATCH_COMMANDS: usize = 4096;

/// What a batch has for the parameters and the fault records of its dispatches. The largest dispatch takes 65 KiB.
pub const BATCH_STAGING_BYTES: usize = 128 << 10;

/// How many waits in a row are searched for the command behind them. This keeps the cost of queueing constant.
const WAITS_IN_A_ROW: usize = 64;

#[derive(Default)]
pub struct Backlog {
    entries: VecDeque<Entry>,
    /// The position before the first entry.
    taken: u64,
    cutter: Cutter,
}

struct Entry {
    work: Work,
    /// Someone waits for it, and must not have to wait for what follows too.
    ends_batch: bool,
}

/// What one batch holds.
#[derive(Default)]
pub struct Plan {
    pub steps: Vec<Step>,
    /// The position that is completed with it.
    pub end: u64,
    pub load: Load,
    /// Points of other timelines that the queue's order puts before it.
    pub passed: Vec<Point>,
    /// Present if it ends a launch that prints.
    pub log: Option<Arc<Allocation>>,
    /// Present if it is a slice, and not the last of its launch.
    pub slice_blocks: Option<u64>,
    pub ends_with_timestamp: bool,
    /// The staging memory that its commands hold.
    pub staged_bytes: u64,
    /// What its dispatches take of the batch's own.
    staging_bytes: usize,
    is_closed: bool,
}

pub enum Step {
    Dispatch(Arc<Launch>, Part),
    Command(Command),
}

/// How much of an entry has gone into a plan.
#[derive(PartialEq)]
enum Taken {
    Nothing,
    Some,
    All,
}

/// Where the cutting of launches stands.
#[derive(Default)]
struct Cutter {
    /// Of the first entry.
    next_block: u64,
    /// Present while the first entry goes in slices.
    slices: Option<Slices>,
    is_slice_running: bool,
    /// A launch has the whole log, however many batches it takes, so that what it drops does not depend on time.
    is_log_unread: bool,
}

impl Backlog {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// The position after the last entry.
    pub fn end(&self) -> u64 {
        self.taken + self.entries.len() as u64
    }

    pub fn push(&mut self, work: Work) {
        self.entries.push_back(Entry { work, ends_batch: false });
    }

    /// Keeps later work out of the last entry's batch.
    pub fn end_batch(&mut self) {
        if let Some(last) = self.entries.back_mut() {
            last.ends_batch = true;
        }
    }

    /// Takes the first entry if it is a wait that is over, and gives the position after it.
    pub fn take_finished_wait(&mut self) -> Option<u64> {
        self.entries
            .pop_front_if(|entry| matches!(&entry.work, Work::Wait(wait) if wait.point.is_completed()))?;
        self.taken += 1;
        Some(self.taken)
    }

    /// Takes the first entry if it is a host function, and gives the position after it too.
    pub fn take_call(&mut self) -> Option<(HostFunction, u64)> {
        let entry = self.entries.pop_front_if(|entry| matches!(entry.work, Work::Call(_)))?;
        let Work::Call(function) = entry.work else { unreachable!("it was matched above") };
        self.taken += 1;
        Some((function, self.taken))
    }

    /// Takes as much as can go to the device now in one batch, if there is anything.
    pub fn plan(&mut self, device: &DeviceInfo) -> Option<Plan> {
        let mut plan = Plan::default();
        while !plan.is_closed {
            // A wait goes only with a command. Alone, its batch would stand behind other streams' work for nothing.
            let waits = self.passable_waits();
            let Some(entry) = self.entries.get(waits) else { break };
            let taken = match &entry.work {
                Work::Launch(launch) => self.cutter.add(launch, &mut plan, device),
                Work::Command(command) => plan.add_command(command),
                Work::Timestamp => plan.add_timestamp(),
                Work::Wait(_) | Work::Call(_) => Taken::Nothing,
            };
            if taken == Taken::Nothing {
                break;
            }
            plan.is_closed |= entry.ends_batch || taken == Taken::Some;
            let count = waits + usize::from(taken == Taken::All);
            for entry in self.entries.drain(..count) {
                if let Work::Wait(wait) = entry.work {
                    plan.passed.push(wait.point);
                }
            }
            self.taken += count as u64;
        }
        plan.end = self.taken;
        (!plan.steps.is_empty() || plan.ends_with_timestamp).then_some(plan)
    }

    fn passable_waits(&self) -> usize {
        let is_passable = |entry: &&Entry| {
            !entry.ends_batch && matches!(&entry.work, Work::Wait(wait) if wait.is_passable())
        };
        self.entries.iter().take(WAITS_IN_A_ROW).take_while(is_passable).count()
    }

    /// A slice of so many blocks has ended, so the next can be sized.
    pub fn on_slice_finished(&mut self, blocks: u64, time: Duration) {
        self.cutter.is_slice_running = false;
        if let Some(slices) = &mut self.cutter.slices {
            slices.advance(blocks, time);
        }
    }

    pub fn on_log_read(&mut self) {
        self.cutter.is_log_unread = false;
    }
}

impl Plan {
    pub fn has_launches(&self) -> bool {
        self.steps.iter().any(|step| matches!(step, Step::Dispatch(..)))
    }

    /// Takes room for a step, if there is that much.
    fn reserve(&mut self, share: f64, staging_bytes: usize) -> bool {
        let has_room = self.steps.len() < BATCH_COMMANDS
            && self.staging_bytes + staging_bytes <= BATCH_STAGING_BYTES
            && self.load.has_room_for(share);
        if has_room {
            self.staging_bytes += staging_bytes;
            self.load.add(share);
        }
        has_room
    }

    fn add_command(&mut self, command: &Command) -> Taken {
        if !self.reserve(command.share, 0) {
            return Taken::Nothing;
        }
        self.staged_bytes += command.staged_bytes;
        self.steps.push(Step::Command(command.clone()));
        Taken::All
    }

    fn add_timestamp(&mut self) -> Taken {
        self.ends_with_timestamp = true;
        self.is_closed = true;
        Taken::All
    }
}

impl Cutter {
    fn add(&mut self, launch: &Arc<Launch>, plan: &mut Plan, device: &DeviceInfo) -> Taken {
        if self.is_slice_running || (launch.log.is_some() && self.is_log_unread) {
            return Taken::Nothing;
        }
        let blocks = launch.shape.blocks();
        let first_block = self.next_block;
        let blocks_per_batch = launch.pace.blocks_per_batch();
        if self.slices.is_some() || blocks as f64 > blocks_per_batch {
            // A slice has a batch to itself, whose time sizes the next.
            if !plan.steps.is_empty() {
                return Taken::Nothing;
            }
            self.add_slice(launch, plan, device);
        } else {
            self.add_dispatches(launch, blocks, blocks_per_batch, plan, device);
            plan.load.note(&launch.pace, self.next_block - first_block);
        }

        if self.next_block == first_block {
            return Taken::Nothing;
        }
        if self.next_block < blocks {
            return Taken::Some;
        }
        self.next_block = 0;
        if launch.log.is_some() {
            plan.log.clone_from(&launch.log);
            self.is_log_unread = true;
        }
        Taken::All
    }

    fn add_slice(&mut self, launch: &Arc<Launch>, plan: &mut Plan, device: &DeviceInfo) {
        let blocks = launch.shape.blocks();
        let first_block = self.next_block;
        let slices = self.slices.take().unwrap_or_else(|| launch.variant.slices(launch.shape, device));
        let end = first_block + slices.blocks.min(blocks - first_block);
        self.add_dispatches(launch, end, f64::INFINITY, plan, device);
        let slice_blocks = self.next_block - first_block;
        plan.is_closed = true;
        if self.next_block == blocks {
            plan.load.note_sliced(&launch.pace, slices.finished_blocks + slice_blocks, slices.elapsed);
        } else {
            plan.slice_blocks = Some(slice_blocks);
            self.slices = Some(slices);
            self.is_slice_running = true;
        }
    }

    /// Adds dispatches up to a block, as far as the plan has room.
    fn add_dispatches(
        &mut self,
        launch: &Arc<Launch>,
        end: u64,
        blocks_per_batch: f64,
        plan: &mut Plan,
        device: &DeviceInfo,
    ) {
        while self.next_block < end {
            let part = launch.first_part(self.next_block..end, &device.limits);
            if !plan.reserve(part.blocks() as f64 / blocks_per_batch, launch.staging_bytes()) {
                return;
            }
            plan.steps.push(Step::Dispatch(launch.clone(), part));
            self.next_block += part.blocks();
        }
    }
}
