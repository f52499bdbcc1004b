//! The ways to misuse barriers and warp instructions.

use ptxvk_ptx::{Instruction, Op};
use rustc_hash::FxHashMap;

use super::findings::{Actor, Findings, Kind};
use super::polling;
use crate::launch::Launch;
use crate::meeting::members;
use crate::thread::{State, Thread};

/// A thread may exit while others go on to meet. It has *skipped* the meeting, as in `if (t < 16) barrier();`,
/// if before exiting it ran a later store that those others then run too.
#[derive(Default)]
pub struct Absences {
    /// The site of each thread's last store.
    stores: Vec<u32>,
    /// By the site of the store that would prove it.
    suspects: FxHashMap<u32, Suspect>,
}

struct Suspect {
    kind: Kind,
    met: Actor,
    absent: Actor,
}

impl Absences {
    pub fn new(threads: usize) -> Absences {
        Absences { stores: vec![0; threads], suspects: FxHashMap::default() }
    }

    pub fn note_store(&mut self, findings: &mut Findings, launch: &Launch, thread: &Thread) {
        let site = Actor::of(launch, thread).site;
        self.stores[thread.index_in_cluster] = site;
        let Some(Suspect { kind, met, absent }) = self.suspects.remove(&site) else { return };
        // In a loop, the absent thread may have run it in an earlier iteration.
        let holds_site =
            |body: &[Instruction]| (body[0].span.start..=body[body.len() - 1].span.start).contains(&site);
        if !polling::loops(launch).any(holds_site) {
            findings.report(launch, kind, &[(met, "waits"), (absent, "goes on without it")], || {
                "some of the threads that are waited for branch around this instruction".to_owned()
            });
        }
    }

    /// A meeting goes ahead, of which `first` is a member, and for which these threads were named.
    pub fn suspect<'t>(
        &mut self,
        kind: Kind,
        launch: &Launch,
        first: &Thread,
        named: impl Iterator<Item = &'t Thread>,
    ) {
        let met = Actor::of(launch, first);
        for thread in named.filter(|thread| thread.state == State::Exited) {
            let site = std::mem::take(&mut self.stores[thread.index_in_cluster]);
            if site > met.site {
                let absent = Actor { site, thread: thread.index as u16, ..met };
                self.suspects.insert(site, Suspect { kind, met, absent });
            }
        }
    }
}

pub fn op_of(launch: &Launch, thread: &Thread) -> Option<Op> {
    thread.instruction(launch).map(|instruction| instruction.op)
}

/// Threads that wait at one barrier must have come by one instruction, if that is `.aligned`.
pub fn check_aligned<'t>(
    findings: &mut Findings,
    launch: &Launch,
    mut waiting: impl Iterator<Item = &'t Thread>,
) {
    let is_aligned = |thread| matches!(op_of(launch, thread), Some(Op::Barrier { aligned: true, .. }));
    let Some(first) = waiting.next() else { return };
    if let Some(other) =
        waiting.find(|other| !other.is_beside(first) && (is_aligned(first) || is_aligned(other)))
    {
        let actors = [first, other].map(|thread| (Actor::of(launch, thread), "waits"));
        findings.report(launch, Kind::DivergentBarrier, &actors, || {
            "threads meet at different barriers, which `bar` and `.aligned` forbid".to_owned()
        });
    }
}

/// Lanes that meet must be in their mask, and at one kind of instruction.
pub fn check_masks(findings: &mut Findings, launch: &Launch, warp: &[Thread], lanes: u32, mask: u32) {
    let taking_part = |lane: &Thread| (Actor::of(launch, lane), "takes part");
    if let Some(stranger) = members(lanes & !mask).next() {
        return findings.report(launch, Kind::MaskMismatch, &[taking_part(&warp[stranger])], || {
            format!("lane {stranger} is not in its own mask, {mask:#010x}")
        });
    }
    let mut lanes = members(lanes).map(|lane| &warp[lane]);
    let Some(first) = lanes.next() else { return };
    let is_like_first = |lane: &Thread| match (op_of(launch, first), op_of(launch, lane)) {
        (Some(Op::Warp { op: own, .. }), Some(Op::Warp { op: other, .. })) => own == other,
        _ => lane.is_beside(first),
    };
    if let Some(other) = lanes.find(|lane| !is_like_first(lane)) {
        findings.report(launch, Kind::MaskMismatch, &[first, other].map(taking_part), || {
            "lanes meet at different kinds of warp instruction".to_owned()
        });
    }
}

pub fn report_deadlock(findings: &mut Findings, launch: &Launch, threads: &[Thread]) {
    let waiting = || threads.iter().filter(|thread| thread.state != State::Exited);
    let is_meeting = |thread: &Thread| matches!(thread.state, State::Meeting(_));
    // A thread at a barrier is most likely waiting for one of the others.
    let spinning = waiting().find(|thread| thread.state == State::Spinning);
    let meeting = waiting().find(|thread| is_meeting(thread));
    let Some(first) = spinning.or(meeting).or(waiting().next()) else { return };

    let warp_of = |thread: &Thread| (thread.rank, thread.index / launch.settings.warp_size);
    let is_awaited = |other: &Thread| !is_meeting(first) || warp_of(other) == warp_of(first);
    let other = waiting().find(|other| is_awaited(other) && other.state != first.state);

    let (kind, message) = match first.state {
        State::Spinning if launch.clusters() > 1 && first.spin.awaited.device => (
            Kind::WaitsForBlock,
            "a block waits for what none of its threads will write, and no Vulkan device promises to run another \
             meanwhile"
                .to_owned(),
        ),
        State::Spinning => (Kind::Deadlock, "a thread waits for what no thread will write".to_owned()),
        State::Meeting(mask) => {
            (Kind::MaskMismatch, format!("the lanes of the mask {mask:#010x} do not all come with that mask"))
        }
        State::Gathering(_) | State::Arrived(_) | State::GatheringForCluster | State::AwaitingCluster | State::Ready | State::Exited => {
            (Kind::Deadlock, "a barrier waits for threads that never come".to_owned())
        }
    };
    let actors: Vec<_> =
        [first].into_iter().chain(other).map(|thread| (Actor::of(launch, thread), "waits")).collect();
    findings.report(launch, kind, &actors, || message);
}
