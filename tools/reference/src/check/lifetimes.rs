//! Accesses to the shared memory of another block of the cluster, which may have exited by then.
//!
//! A block exits with its last thread. So an access is in time if any thread of that block waits for it: by a cluster
//! barrier, which may be relaxed; by any other synchronisation; or by reading the word that it has atomically written.

use std::collections::BTreeMap;

use ptxvk_ptx::Space;
use rustc_hash::FxHashSet;

use super::clocks::Clocks;
use super::findings::{Actor, Findings, Kind, verb};
use crate::launch::Launch;
use crate::location::{Effect, Touch};
use crate::thread::Thread;

/// An access to another block.
struct Visit {
    actor: Actor,
    time: u32,
    touch: Touch,
    /// How often its thread had arrived at the cluster's barrier.
    arrivals: u32,
}

#[derive(Default)]
pub struct Lifetimes {
    /// The latest, by the rank that is visited and the thread that visits.
    visits: BTreeMap<(usize, usize), Visit>,
    /// The addresses that visitors have written, and that their own block has not read since.
    unread: FxHashSet<u64>,
    /// By thread.
    arrivals: Vec<u32>,
    /// By rank, the most arrivals that a thread has seen completed.
    waits: Vec<u32>,
}

impl Lifetimes {
    pub fn new(launch: &Launch, threads: usize) -> Lifetimes {
        Lifetimes {
            arrivals: vec![0; threads],
            waits: vec![0; launch.cluster_blocks()],
            ..Lifetimes::default()
        }
    }

    pub fn arrive(&mut self, thread: &Thread) {
        self.arrivals[thread.index_in_cluster] += 1;
    }

    pub fn pass(&mut self, thread: &Thread) {
        self.waits[thread.rank] = self.waits[thread.rank].max(self.arrivals[thread.index_in_cluster]);
    }

    pub fn access(&mut self, launch: &Launch, clocks: &Clocks, thread: &Thread, touch: Touch) {
        if touch.location.space != Space::Shared || launch.cluster_blocks() == 1 {
            return;
        }
        let address = touch.location.address;
        let rank = (address / launch.shared_stride()) as usize;
        if rank == thread.rank {
            if touch.effect != Effect::Write {
                self.unread.remove(&address);
            }
            return;
        }
        if touch.effect != Effect::Read {
            self.unread.insert(address);
        }
        let index = thread.index_in_cluster;
        let visit = Visit {
            actor: Actor::of(launch, thread),
            time: clocks.time(index),
            touch,
            arrivals: self.arrivals[index],
        };
        self.visits.insert((rank, index), visit);
    }

    /// Once all threads have exited, when each knows what it knew at its exit.
    pub fn judge(&self, findings: &mut Findings, launch: &Launch, clocks: &Clocks) {
        let block_threads = self.arrivals.len() / self.waits.len();
        for (&(rank, _), visit) in &self.visits {
            let Touch { location, effect, access, .. } = visit.touch;
            let was_read = effect != Effect::Read
                && access.order.is_strong()
                && !self.unread.contains(&location.address);
            let mut hosts = rank * block_threads..(rank + 1) * block_threads;
            if self.waits[rank] > visit.arrivals
                || was_read
                || hosts.any(|host| clocks.precedes(visit.actor, visit.time, host))
            {
                continue;
            }
            findings.report(launch, Kind::ExitedBlock, &[(visit.actor, verb(effect))], || {
                format!(
                    "a thread uses the shared memory of the block with rank {rank}, which may have exited"
                )
            });
        }
    }
}
