//! Watches a kernel for what PTX leaves undefined, and for what only NVIDIA's hardware forgives.
//!
//! The interpreter tells the [`Checker`] of each step, and that tells the parts which it concerns. A *site* is an
//! instruction, by its offset in the text.

mod bounds;
mod clocks;
mod definedness;
mod findings;
mod flights;
mod lifetimes;
mod meetings;
mod polling;
mod races;
mod seeds;
mod sums;

pub(crate) use bounds::Lines;
pub use findings::{Finding, Kind};
pub(crate) use flights::Completion;
use ptxvk_ptx::{
    Access, AsyncOp, DestinationKind, Instruction, MatrixOp, Op, Queue, Scope, Space, TensorMemoryOp, WarpOp,
    WarpgroupOp,
};

use crate::launch::Launch;
use crate::location::{Effect, Location, Touch};
use crate::meeting::{Meeting, members};
use crate::memory::Memory;
use crate::tensor_cells::Cell;
use crate::thread::{State, Thread};

/// Gathers findings over any number of launches.
#[derive(Default)]
pub struct Checker {
    findings: findings::Findings,
    pub(crate) bounds: bounds::Bounds,
    pub(crate) definedness: definedness::Definedness,
    clocks: clocks::Clocks,
    pub(crate) flights: flights::Flights,
    races: races::Races,
    sums: sums::Sums,
    absences: meetings::Absences,
    lifetimes: lifetimes::Lifetimes,
    /// Whether the lanes that have just met wrote for each other.
    stored_together: bool,
}

fn index(thread: &Thread) -> usize {
    thread.index_in_cluster
}

/// What an instruction does to the groups of its thread's operations, or to the proxies.
fn as_asynchronous(op: Op) -> Option<AsyncOp> {
    Some(match op {
        Op::Async(op) => op,
        Op::Warpgroup(WarpgroupOp::Commit) => AsyncOp::Commit(Queue::Products),
        Op::Warpgroup(WarpgroupOp::Wait(pending)) => {
            AsyncOp::Wait { queue: Queue::Products, pending, commits: false }
        }
        Op::TensorMemory(TensorMemoryOp::WaitForStores) => {
            AsyncOp::Wait { queue: Queue::TensorStores, pending: 0, commits: true }
        }
        _ => return None,
    })
}

impl Checker {
    /// What it has found, once for each kind and site.
    pub fn into_findings(self) -> Vec<Finding> {
        self.findings.list
    }

    pub(crate) fn start_launch(&mut self, launch: &Launch) {
        self.clocks = clocks::Clocks::default();
        self.flights = flights::Flights::default();
        self.races = races::Races::new(launch);
    }

    pub(crate) fn start_cluster(&mut self, launch: &Launch, threads: &[Thread]) {
        self.clocks.start_cluster(threads);
        self.flights.start_cluster();
        self.races.start_cluster();
        self.sums = sums::Sums::default();
        self.definedness.start_cluster(launch, threads);
        self.absences = meetings::Absences::new(threads.len());
        self.lifetimes = lifetimes::Lifetimes::new(launch, threads.len());
    }

    /// All its threads have exited.
    pub(crate) fn end_cluster(&mut self, launch: &Launch) {
        self.lifetimes.judge(&mut self.findings, launch, &self.clocks);
    }

    /// Before each instruction that a thread comes to; `runs` tells whether its guard holds.
    pub(crate) fn before(&mut self, launch: &Launch, thread: &Thread, instruction: &Instruction, runs: bool) {
        self.definedness.before(&mut self.findings, launch, thread, instruction, runs);
        if !runs {
            return;
        }
        if let Op::Fence { scope, order, .. } = instruction.op {
            self.clocks.fence(index(thread), scope, order);
        }
        if let Some(op) = as_asynchronous(instruction.op) {
            self.flights.follow(&mut self.clocks, launch, thread, op);
        }
        self.follow_sums(launch, thread, instruction);
        if let Op::Store(_) | Op::Atomic(..) = instruction.op {
            self.absences.note_store(&mut self.findings, launch, thread);
        }
    }

    fn follow_sums(&mut self, launch: &Launch, thread: &Thread, instruction: &Instruction) {
        let now = match instruction.op {
            Op::Warpgroup(WarpgroupOp::Multiply(_)) => self.flights.product_moment(thread),
            _ if self.sums.is_empty() => return,
            _ => self.flights.moment(&self.clocks, thread, Effect::Read),
        };
        let history =
            races::History { clocks: &self.clocks, flights: &self.flights, thread: index(thread), now };
        self.sums.follow(&mut self.findings, launch, history, thread, instruction);
    }

    /// After each access to tensor memory.
    pub(crate) fn tensor_access(&mut self, launch: &Launch, thread: &Thread, cell: Cell, effect: Effect) {
        let now = self.flights.moment(&self.clocks, thread, effect);
        let history =
            races::History { clocks: &self.clocks, flights: &self.flights, thread: index(thread), now };
        let actor = findings::Actor::of(launch, thread);
        self.races.check_tensor_cell(&mut self.findings, launch, history, actor, cell.number(), effect);
    }

    /// Before each access. One that is not admitted does nothing, and reads zeros.
    pub(crate) fn admits(&mut self, launch: &Launch, thread: &Thread, memory: &Memory, touch: Touch) -> bool {
        self.bounds.admits(&mut self.findings, launch, thread, memory, touch)
    }

    /// Before `wmma.load` and `wmma.store`.
    pub(crate) fn matrix_lines(&mut self, launch: &Launch, thread: &Thread, lines: Lines) {
        bounds::check_lines(&mut self.findings, launch, thread, lines);
    }

    /// After each access that was admitted, with a bit for each byte that it has changed.
    pub(crate) fn access(&mut self, launch: &Launch, thread: &Thread, touch: Touch, changed: u32) {
        self.definedness.follow_bytes(&mut self.findings, launch, thread, touch);
        if matches!(touch.location.space, Space::Shared | Space::Global) {
            self.observe(launch, thread, touch);
            let moment = self.flights.moment(&self.clocks, thread, touch.effect);
            let history = races::History {
                clocks: &self.clocks,
                flights: &self.flights,
                thread: index(thread),
                now: moment,
            };
            self.races.check(&mut self.findings, launch, history, thread, touch, changed);
            self.lifetimes.access(launch, &self.clocks, thread, touch);
            self.clocks.release(index(thread), touch);
        }
    }

    /// Lets an access begin an acquire pattern, if it can.
    fn observe(&mut self, launch: &Launch, thread: &Thread, touch: Touch) {
        let Access { order, scope, .. } = touch.access;
        let Some(instruction) = thread.instruction(launch) else { return };
        let has_result =
            instruction.results.iter().any(|result| !matches!(result.kind, DestinationKind::Sink));
        let is_reduction = touch.effect == Effect::Update && !has_result && !order.acquires();
        if !order.is_strong() || touch.effect == Effect::Write || is_reduction {
            return;
        }
        // Libraries wait at the default scope for arrivals from other blocks, and NVIDIA's hardware lets them.
        let scope = if matches!(instruction.op, Op::Mbarrier(..)) { Scope::Device } else { scope };
        self.clocks.observe(index(thread), touch, order.acquires().then_some(scope));
    }

    /// A thread has found that the latest phase of an mbarrier is complete.
    pub(crate) fn pass_mbarrier(&mut self, launch: &Launch, thread: &Thread, mbarrier: Location) {
        self.flights.await_phase(&self.clocks, launch, thread, mbarrier);
    }

    /// A whole warp is at a barrier.
    pub(crate) fn arrive(&mut self, launch: &Launch, warp: &[Thread], number: usize) {
        let living = warp.iter().filter(|lane| lane.state != State::Exited);
        meetings::check_aligned(&mut self.findings, launch, living);
        let mut clock = std::mem::take(&mut self.clocks.barriers[warp[0].rank][number]);
        self.clocks.publish(warp.iter().map(index), &mut clock);
        self.clocks.barriers[warp[0].rank][number] = clock;
    }

    /// A barrier is complete. If it `is_for_all`, a thread that has exited is as good as there.
    pub(crate) fn release(&mut self, launch: &Launch, threads: &[Thread], number: usize, is_for_all: bool) {
        let in_state = |state| threads.iter().filter(move |thread| thread.state == state);
        let waiting = || in_state(State::Arrived(number));
        let mut clock = std::mem::take(&mut self.clocks.barriers[threads[0].rank][number]);
        if is_for_all && let Some(first) = waiting().next() {
            meetings::check_aligned(&mut self.findings, launch, waiting());
            self.absences.suspect(Kind::DivergentBarrier, launch, first, threads.iter());
            self.clocks.publish(in_state(State::Exited).map(index), &mut clock);
        }
        self.clocks.learn(waiting().map(index), &clock);
        self.clocks.pool_seen(waiting().map(index));
        waiting().for_each(|thread| self.definedness.define_results(launch, thread));
    }

    /// `barrier.cluster.arrive`
    pub(crate) fn arrive_for_cluster(&mut self, thread: &Thread, releases: bool) {
        self.clocks.arrive_for_cluster(index(thread), releases);
        self.lifetimes.arrive(thread);
    }

    /// The cluster's barrier is complete.
    pub(crate) fn complete_for_cluster(&mut self, threads: &[Thread]) {
        self.clocks
            .complete_for_cluster(threads.iter().filter(|thread| thread.state == State::Exited).map(index));
    }

    /// A thread's `barrier.cluster.wait` ends.
    pub(crate) fn pass_for_cluster(&mut self, thread: &Thread) {
        self.clocks.pass_for_cluster(index(thread));
        self.lifetimes.pass(thread);
    }

    /// Lanes are about to complete a warp instruction.
    pub(crate) fn meet(&mut self, launch: &Launch, warp: &[Thread], meeting: &Meeting) {
        let Some(first) = members(meeting.lanes).next().map(|lane| &warp[lane]) else { return };
        let State::Meeting(mask) = first.state else { return };
        let op = meetings::op_of(launch, first);
        meetings::check_masks(&mut self.findings, launch, warp, meeting.lanes, mask);
        if !matches!(op, Some(Op::Warp { masked: false, .. })) {
            let named = members(mask).filter_map(|lane| warp.get(lane));
            self.absences.suspect(Kind::MaskMismatch, launch, first, named);
        }
        self.definedness.follow_meeting(launch, warp, meeting);
        let copies_map = matches!(op, Some(Op::Async(AsyncOp::CopyTensorMap { .. })));
        let allocates = matches!(op, Some(Op::TensorMemory(TensorMemoryOp::Allocate(_))));
        self.stored_together = copies_map || allocates || matches!(op, Some(Op::Matrix(MatrixOp::Store(..))));
        // Shuffles and votes order no memory.
        if !matches!(op, Some(Op::Warp { op, .. }) if !matches!(op, WarpOp::Sync)) {
            self.synchronise(warp, meeting.lanes);
        }
    }

    /// They have completed it.
    pub(crate) fn part(&mut self, warp: &[Thread], lanes: u32) {
        if self.stored_together {
            self.synchronise(warp, lanes);
        }
    }

    fn synchronise(&mut self, warp: &[Thread], lanes: u32) {
        let threads = || members(lanes).map(|lane| index(&warp[lane]));
        let mut clock = clocks::Clock::default();
        self.clocks.publish(threads(), &mut clock);
        self.clocks.learn(threads(), &clock);
        self.clocks.pool_seen(threads());
    }

    /// No thread of the cluster can go on.
    pub(crate) fn deadlock(&mut self, launch: &Launch, threads: &[Thread]) {
        meetings::report_deadlock(&mut self.findings, launch, threads);
    }
}
