//! `barrier.cluster`, `mapa` and `getctarank`.
//!
//! The manual's sections are "Parallel Synchronization and Communication Instructions" and "Data Movement and Conversion
//! Instructions".

use ptxvk_ptx::{Access, ClusterOp, Instruction, Op, RANK_SHIFT, Space};

use crate::context::Context;
use crate::launch::Launch;
use crate::location;
use crate::thread::{State, Thread};
use crate::words::low;

/// That of one cluster.
pub struct ClusterBarrier {
    /// For each thread, since the barrier was last complete.
    has_arrived: Vec<bool>,
}

fn instruction_of<'m>(launch: &Launch<'m>, thread: &Thread) -> &'m Instruction {
    thread.instruction(launch).expect("it waits at an instruction")
}

impl ClusterBarrier {
    pub fn new(threads: usize) -> ClusterBarrier {
        ClusterBarrier { has_arrived: vec![false; threads] }
    }

    /// A warp goes on with its arrivals or waits once all its lanes that have not exited are at one. Tells whether it has.
    pub fn gather(&mut self, context: &mut Context, warp: &mut [Thread]) -> bool {
        let launch = context.launch;
        let is_there = |lane: &Thread| lane.state == State::GatheringForCluster;
        if !warp.iter().any(is_there)
            || !warp.iter().all(|lane| is_there(lane) || lane.state == State::Exited)
        {
            return false;
        }
        for lane in warp.iter_mut().filter(|lane| is_there(lane)) {
            let instruction = instruction_of(launch, lane);
            if let Op::Cluster(ClusterOp::Arrive { releases }) = instruction.op {
                self.has_arrived[lane.index_in_cluster] = true;
                context.watch(|checker, _| checker.arrive_for_cluster(lane, releases));
                lane.complete(launch, instruction, &[]);
            } else {
                lane.state = State::AwaitingCluster;
            }
        }
        true
    }

    /// Completes the barrier if it can, and lets those go on that wait for a complete one. Tells whether any has.
    pub fn release(&mut self, context: &mut Context, threads: &mut [Thread]) -> bool {
        let launch = context.launch;
        let is_excused =
            |thread: &Thread| self.has_arrived[thread.index_in_cluster] || thread.state == State::Exited;
        if self.has_arrived.contains(&true) && threads.iter().all(is_excused) {
            self.has_arrived.fill(false);
            context.watch(|checker, _| checker.complete_for_cluster(threads));
        }
        let mut has_moved = false;
        for thread in threads {
            if thread.state == State::AwaitingCluster && !self.has_arrived[thread.index_in_cluster] {
                context.watch(|checker, _| checker.pass_for_cluster(thread));
                thread.complete(launch, instruction_of(launch, thread), &[]);
                has_moved = true;
            }
        }
        has_moved
    }
}

/// The counterpart of a shared address in the block with a rank.
pub fn in_block(address: u64, rank: u64) -> u64 {
    low(low(address, RANK_SHIFT) | rank << RANK_SHIFT, 32)
}

/// The same for an access to shared memory, which may be generic.
pub fn counterpart(launch: &Launch, access: Access, base: u64, rank: usize) -> (Access, u64) {
    let address = shared_address(launch, access.space, base).wrapping_add_signed(access.offset);
    (Access { space: Some(Space::Cluster), offset: 0, ..access }, in_block(address, rank as u64))
}

/// Those of the blocks that the mask of a multicast names.
pub fn ranks(launch: &Launch, mask: u64) -> impl Iterator<Item = usize> + use<> {
    (0..launch.cluster_blocks()).filter(move |rank| mask >> rank & 1 == 1)
}

/// `mapa`
pub fn map(launch: &Launch, space: Option<Space>, address: u64, rank: u64) -> u64 {
    let mapped = in_block(shared_address(launch, space, address), rank);
    if space.is_some() { mapped } else { location::to_generic(launch, Space::Cluster, mapped) }
}

/// `getctarank`
pub fn rank_of(launch: &Launch, space: Option<Space>, address: u64) -> u64 {
    low(shared_address(launch, space, address), 32) >> RANK_SHIFT
}

fn shared_address(launch: &Launch, space: Option<Space>, address: u64) -> u64 {
    if space.is_some() { address } else { location::from_generic(launch, Space::Cluster, address) }
}
