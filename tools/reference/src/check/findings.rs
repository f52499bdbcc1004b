//! What the checker reports.

use ptxvk_abi::fault::Place;
use ptxvk_ptx::Space;
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use crate::launch::Launch;
use crate::location::Effect;
use crate::thread::Thread;

/// What is wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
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
    NotAwaited,
    OverwrittenEarly,
    MissingProxyFence,
    ExitedBlock,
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

/// A thread at a site. It is small, since each word of memory remembers several.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Actor {
    pub block: u32,
    pub site: u32,
    pub thread: u16,
}

impl Actor {
    /// A thread where it is now.
    pub fn of(launch: &Launch, thread: &Thread) -> Actor {
        Actor {
            block: thread.block as u32,
            site: thread.instruction(launch).map_or(0, |instruction| instruction.span.start),
            thread: thread.index as u16,
        }
    }

    pub fn is_in_cluster_of(self, other: Actor, launch: &Launch) -> bool {
        launch.cluster_of(self.block as usize) == launch.cluster_of(other.block as usize)
    }

    fn place(self, launch: &Launch) -> Place {
        let block = launch.block_at(self.block as usize);
        launch.module.place(self.site, block, self.thread.into(), launch.shape.block)
    }
}

#[derive(Default)]
pub struct Findings {
    pub list: Vec<Finding>,
    /// By kind and site.
    reported: FxHashSet<(Kind, u32)>,
}

impl Findings {
    pub fn has(&self, kind: Kind, site: u32) -> bool {
        self.reported.contains(&(kind, site))
    }

    /// Each actor comes with what it does. The finding is kept only if one of their sites is new for its kind.
    pub fn report(
        &mut self,
        launch: &Launch,
        kind: Kind,
        actors: &[(Actor, &'static str)],
        message: impl FnOnce() -> String,
    ) {
        if actors.iter().all(|(actor, _)| self.has(kind, actor.site)) {
            return;
        }
        self.reported.extend(actors.iter().map(|(actor, _)| (kind, actor.site)));
        let places = actors.iter().map(|&(actor, role)| (actor.place(launch), role)).collect();
        self.list.push(Finding { kind, kernel: launch.name().to_owned(), message: message(), places });
    }
}

pub fn space_name(space: Space) -> &'static str {
    match space {
        Space::Shared | Space::Cluster => "shared",
        Space::Local => "local",
        Space::Global | Space::Const | Space::Param => "global",
    }
}

pub fn verb(effect: Effect) -> &'static str {
    match effect {
        Effect::Read => "reads",
        Effect::Write => "writes",
        Effect::Update => "updates",
    }
}
