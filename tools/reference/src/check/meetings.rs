//! Barriers and warp instructions: the order that they give, and the ways to misuse them.

use ptxvk_ptx::{MatrixOp, Op, WarpOp};
use rustc_hash::FxHashMap;

use super::clocks::Clock;
use super::{Actor, Checker, Kind, polling};
use crate::launch::Launch;
use crate::thread::{State, Thread};
use crate::warp::{Meeting, members};

/// A thread may exit while others go on to meet. It has *skipped* the meeting, as in `if (t < 16) barrier();`,
/// if before exiting it ran a later store that those others then run too.
#[derive(Default)]
pub struct Absences {
    /// The site of each thread's last store.
    stores: Vec<u32>,
    /// By such a site: what it would show, who met, and who did not.
    suspects: FxHashMap<u32, (Kind, Actor, Actor)>,
    /// Whether the lanes that have just met wrote for each other.
    stored_together: bool,
}

impl Absences {
    pub fn start_block(&mut self, threads: usize) {
        *self = Absences { stores: vec![0; threads], ..Absences::default() };
    }
}

fn index(thread: &Thread) -> usize {
    thread.index as usize
}

impl Checker {
    pub(super) fn note_store(&mut self, launch: &Launch, thread: &Thread) {
        let site = self.actor(launch, thread).site;
        self.meetings.stores[index(thread)] = site;
        let is_in_loop = || {
            polling::loops(launch)
                .any(|body| (body[0].span.start..=body[body.len() - 1].span.start).contains(&site))
        };
        if let Some((kind, met, absent)) = self.meetings.suspects.remove(&site).filter(|_| !is_in_loop()) {
            self.report(launch, kind, &[(met, "waits"), (absent, "goes on without it")], || {
                "some of the threads that are waited for branch around this instruction".to_owned()
            });
        }
    }

    fn suspect<'t>(&mut self, kind: Kind, met: Actor, named: impl Iterator<Item = &'t Thread>) {
        for absent in named.filter(|thread| thread.state == State::Exited) {
            let site = std::mem::take(&mut self.meetings.stores[index(absent)]);
            self.meetings.suspects.extend(
                (site > met.site)
                    .then_some((site, (kind, met, Actor { site, thread: absent.index as u16, ..met }))),
            );
        }
    }

    fn check_aligned<'t>(&mut self, launch: &Launch, mut waiting: impl Iterator<Item = &'t Thread>) {
        let is_aligned = |thread: &Thread| {
            matches!(
                thread.instruction(launch).map(|barrier| barrier.op),
                Some(Op::Barrier { aligned: true, .. })
            )
        };
        let Some(first) = waiting.next() else { return };
        if let Some(other) =
            waiting.find(|other| !other.is_beside(first) && (is_aligned(first) || is_aligned(other)))
        {
            let actors = [first, other].map(|thread| (self.actor(launch, thread), "waits"));
            self.report(launch, Kind::DivergentBarrier, &actors, || {
                "threads meet at different barriers, which `bar` and `.aligned` forbid".to_owned()
            });
        }
    }

    pub(crate) fn arrive(&mut self, launch: &Launch, warp: &[Thread], number: usize) {
        self.check_aligned(launch, warp.iter().filter(|lane| lane.state != State::Exited));
        let mut clock = std::mem::take(&mut self.clocks.barriers[number]);
        self.clocks.publish(warp.iter().map(index), &mut clock);
        self.clocks.barriers[number] = clock;
    }

    /// To a barrier for the whole block, a thread that has exited is as good as there.
    pub(crate) fn release(&mut self, launch: &Launch, threads: &[Thread], number: usize, is_for_all: bool) {
        let in_state = |state| threads.iter().filter(move |thread| thread.state == state);
        let mut clock = std::mem::take(&mut self.clocks.barriers[number]);
        if let Some(first) = in_state(State::Arrived(number)).next().filter(|_| is_for_all) {
            self.check_aligned(launch, in_state(State::Arrived(number)));
            self.suspect(Kind::DivergentBarrier, self.actor(launch, first), threads.iter());
            self.clocks.publish(in_state(State::Exited).map(index), &mut clock);
        }
        self.clocks.learn(in_state(State::Arrived(number)).map(index), &clock);
        in_state(State::Arrived(number)).for_each(|thread| self.define_results(launch, thread));
    }

    pub(crate) fn meet(&mut self, launch: &Launch, warp: &[Thread], meeting: &Meeting, width: u32) {
        let lanes = || members(meeting.lanes).map(|lane| &warp[lane]);
        let op = |lane: &Thread| lane.instruction(launch).map(|instruction| instruction.op);
        let Some((first, State::Meeting(mask))) = lanes().next().map(|first| (first, first.state)) else {
            return;
        };
        let is_like_first = |lane: &Thread| match (op(first), op(lane)) {
            (Some(Op::Warp { op: own, .. }), Some(Op::Warp { op: other, .. })) => own == other,
            _ => lane.is_beside(first),
        };
        if let Some(stranger) = members(meeting.lanes & !mask).next() {
            self.report(
                launch,
                Kind::MaskMismatch,
                &[(self.actor(launch, &warp[stranger]), "takes part")],
                || format!("lane {stranger} is not in its own mask, {mask:#010x}"),
            );
        } else if let Some(other) = lanes().find(|lane| !is_like_first(lane)) {
            let actors = [first, other].map(|lane| (self.actor(launch, lane), "takes part"));
            self.report(launch, Kind::MaskMismatch, &actors, || {
                "lanes meet at different kinds of warp instruction".to_owned()
            });
        }
        if !matches!(op(first), Some(Op::Warp { masked: false, .. })) {
            self.suspect(
                Kind::MaskMismatch,
                self.actor(launch, first),
                members(mask).filter_map(|lane| warp.get(lane)),
            );
        }
        self.follow_meeting(launch, warp, meeting, width);
        self.meetings.stored_together = matches!(op(first), Some(Op::Matrix(MatrixOp::Store(..))));
        // Shuffles and votes order no memory.
        if matches!(op(first), Some(Op::Warp { op: WarpOp::Sync, .. } | Op::Matrix(_))) {
            self.synchronise(warp, meeting.lanes);
        }
    }

    /// After a meeting.
    pub(crate) fn part(&mut self, warp: &[Thread], lanes: u32) {
        if self.meetings.stored_together {
            self.synchronise(warp, lanes);
        }
    }

    fn synchronise(&mut self, warp: &[Thread], lanes: u32) {
        let (mut clock, threads) = (Clock::default(), || members(lanes).map(|lane| index(&warp[lane])));
        self.clocks.publish(threads(), &mut clock);
        self.clocks.learn(threads(), &clock);
    }

    /// No thread of the block can go on.
    pub(crate) fn deadlock(&mut self, launch: &Launch, threads: &[Thread], width: u32) {
        let waiting = || threads.iter().filter(|thread| thread.state != State::Exited);
        let spinning = waiting().find(|thread| thread.state == State::Spinning);
        let Some(first) = spinning
            .or(waiting().find(|thread| matches!(thread.state, State::Meeting(_))))
            .or(waiting().next())
        else {
            return;
        };
        let is_near = |other: &&Thread| {
            !matches!(first.state, State::Meeting(_)) || other.index / width == first.index / width
        };
        let other = waiting().filter(is_near).find(|other| other.state != first.state);
        let (kind, why) = match first.state {
            State::Spinning if launch.shape.grid != [1; 3] => (Kind::WaitsForBlock, "a block waits for what none of its threads will write, and no Vulkan device promises to run another meanwhile".to_owned()),
            State::Spinning => (Kind::Deadlock, "a thread waits for what no thread will write".to_owned()),
            State::Meeting(mask) => (Kind::MaskMismatch, format!("the lanes of the mask {mask:#010x} do not all come with that mask")),
            _ => (Kind::Deadlock, "a barrier waits for threads that never come".to_owned()),
        };
        let actors: Vec<_> =
            [first].into_iter().chain(other).map(|thread| (self.actor(launch, thread), "waits")).collect();
        self.report(launch, kind, &actors, || why);
    }
}
