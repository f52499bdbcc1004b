//! Watches a kernel for what PTX leaves undefined, and for what only NVIDIA's hardware forgives.
//!
//! The interpreter tells the [`Checker`] of each step. A *site* is an instruction, by its offset in the text.

mod bounds;
mod clocks;
mod definedness;
mod meetings;
mod polling;
mod races;

use std::collections::BTreeMap;

use ptxvk_abi::fault::Place;
use ptxvk_ptx::{Instruction, Op, Space};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use crate::access::Touch;
use crate::launch::Launch;
use crate::thread::Thread;

/// What is wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs)]
pub enum Kind {
    Race,
    OutOfBounds,
    Misaligned,
    UseAfterFree,
    Uninitialised,
    DivergentBarrier,
    Deadlock,
    MaskMismatch,
    Lockstep,
    WaitsForBlock,
}

/// Something wrong, with the threads and the instructions that take part. The first of those is to blame.
#[allow(missing_docs)]
pub struct Finding {
    pub kind: Kind,
    pub kernel: String,
    pub message: String,
    /// Each with what happens there.
    pub places: Vec<(Place, &'static str)>,
}

/// A thread at a site.
#[derive(Clone, Copy, Default, PartialEq)]
struct Actor {
    block: u32,
    site: u32,
    thread: u16,
}

/// Gathers findings over any number of launches.
#[derive(Default)]
pub struct Checker {
    /// Once for each kind and site.
    pub findings: Vec<Finding>,
    reported: FxHashSet<(Kind, u32)>,
    block: u32,
    clocks: clocks::Clocks,
    races: races::Shadows,
    definedness: definedness::Shadows,
    meetings: meetings::Absences,
    polls: FxHashMap<u32, polling::Poll>,
    /// The size of each allocation that `free` has been given.
    freed: BTreeMap<u64, u64>,
}

impl Checker {
    fn actor(&self, launch: &Launch, thread: &Thread) -> Actor {
        Actor {
            block: self.block,
            site: thread.instruction(launch).map_or(0, |instruction| instruction.span.start),
            thread: thread.index as u16,
        }
    }

    fn report(
        &mut self,
        launch: &Launch,
        kind: Kind,
        actors: &[(Actor, &'static str)],
        message: impl FnOnce() -> String,
    ) {
        // A pair counts as new only if one of its sites is.
        if actors.iter().fold(false, |is_new, (actor, _)| self.reported.insert((kind, actor.site)) | is_new) {
            let place = |actor: Actor| {
                let block = launch.block_at(actor.block as usize);
                launch.module.place(actor.site, block, actor.thread.into(), launch.shape.block)
            };
            let places = actors.iter().map(|&(actor, role)| (place(actor), role)).collect();
            self.findings.push(Finding {
                kind,
                kernel: launch.module.functions[launch.kernel].name.clone(),
                message: message(),
                places,
            });
        }
    }

    pub(crate) fn start_launch(&mut self, launch: &Launch) {
        (self.clocks, self.races, self.polls) =
            (Default::default(), Default::default(), polling::polls(launch));
    }

    pub(crate) fn start_block(&mut self, launch: &Launch, number: usize, threads: &[Thread]) {
        self.block = number as u32;
        self.clocks.start_block(self.block, threads.len());
        self.races.start_block();
        self.definedness.start_block(launch, threads);
        self.meetings.start_block(threads.len());
    }

    /// Before each instruction that a thread comes to; `runs` tells whether its guard holds.
    pub(crate) fn before(&mut self, launch: &Launch, thread: &Thread, instruction: &Instruction, runs: bool) {
        self.check_uses(launch, thread, instruction, runs);
        match instruction.op {
            Op::Fence { scope, .. } if runs => self.clocks.fence(thread.index as usize, scope),
            Op::Store(_) | Op::Atomic(..) if runs => self.note_store(launch, thread),
            _ => {}
        }
    }

    /// After each access that was admitted, with a bit for each byte that it has changed.
    pub(crate) fn access(
        &mut self,
        launch: &Launch,
        thread: &Thread,
        touch: Touch,
        changed: u32,
        width: u32,
    ) {
        self.follow_bytes(launch, thread, touch);
        if matches!(touch.location.space, Space::Shared | Space::Global) {
            self.clocks.acquire(thread.index as usize, touch);
            self.check_races(launch, thread, touch, changed, width);
            self.clocks.release(thread.index as usize, touch);
        }
    }
}

fn space_name(space: Space) -> &'static str {
    match space {
        Space::Shared => "shared",
        Space::Local => "local",
        _ => "global",
    }
}
