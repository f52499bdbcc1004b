//! `bar` and `barrier`. The manual's section is "Parallel Synchronization and Communication Instructions".

use ptxvk_ptx::{BarrierOp, Instruction, Op, Source, WARPGROUP_SIZE};

use crate::context::Context;
use crate::launch::Launch;
use crate::thread::{ALL_BARRIERS, State, Thread};

/// Those of one block.
#[derive(Default)]
pub struct Barriers([Barrier; ALL_BARRIERS]);

#[derive(Default)]
struct Barrier {
    /// Those that have arrived.
    warps: Vec<usize>,
    /// The threads that it waits for, unless that is all that have not exited.
    count: Option<usize>,
}

/// The barrier instruction at which a thread waits.
struct Wait<'m> {
    instruction: &'m Instruction,
    op: BarrierOp,
    count: Count,
}

/// The threads that it waits for.
enum Count {
    All,
    Given(Source),
    Warpgroup,
}

impl<'m> Wait<'m> {
    fn of(launch: &Launch<'m>, thread: &Thread) -> Wait<'m> {
        let instruction = thread.instruction(launch).expect("a thread waits at an instruction");
        let (op, count) = match instruction.op {
            Op::Barrier { op, counted: true, .. } => (op, Count::Given(instruction.sources[1])),
            Op::Barrier { op, counted: false, .. } => (op, Count::All),
            Op::Warpgroup(_) => (BarrierOp::Sync, Count::Warpgroup),
            _ => unreachable!("no other instruction makes a thread wait for a barrier"),
        };
        Wait { instruction, op, count }
    }
}

impl Barriers {
    /// A warp arrives at a barrier once all its lanes that have not exited are there. Gives the barrier's number.
    pub fn arrive(&mut self, context: &mut Context, warp: &mut [Thread], index: usize) -> Option<usize> {
        let launch = context.launch;
        let mut states = warp.iter().map(|lane| lane.state).filter(|&state| state != State::Exited);
        let state @ State::Gathering(number) = states.next()? else { return None };
        if states.any(|other| other != state) {
            return None;
        }
        let barrier = &mut self.0[number];
        barrier.warps.push(index);
        context.watch(|checker, launch| checker.arrive(launch, warp, number));
        for lane in warp.iter_mut().filter(|lane| lane.state == state) {
            let Wait { instruction, op, count } = Wait::of(launch, lane);
            barrier.count = match count {
                Count::All => None,
                Count::Given(source) => Some(lane.read(launch, source) as usize),
                Count::Warpgroup => Some(WARPGROUP_SIZE as usize),
            };
            if op == BarrierOp::Arrive {
                lane.complete(launch, instruction, &[]);
            } else {
                lane.state = State::Arrived(number);
            }
        }
        Some(number)
    }

    /// Lets the threads at a barrier go on if it is complete, and tells whether it was.
    pub fn release(&mut self, context: &mut Context, threads: &mut [Thread], number: usize) -> bool {
        let launch = context.launch;
        let barrier = &mut self.0[number];
        if !barrier.is_complete(threads, launch.settings.warp_size as usize) {
            return false;
        }
        barrier.warps.clear();
        context.watch(|checker, launch| checker.release(launch, threads, number, barrier.count.is_none()));

        let mut waiting: Vec<_> =
            threads.iter_mut().filter(|thread| thread.state == State::Arrived(number)).collect();
        let votes: Vec<_> = waiting.iter_mut().filter_map(|thread| vote(launch, thread)).collect();
        let ayes = votes.iter().filter(|&&vote| vote).count();
        for thread in waiting {
            let Wait { instruction, op, .. } = Wait::of(launch, thread);
            let results: &[u64] = match op {
                BarrierOp::Sync | BarrierOp::Arrive => &[],
                BarrierOp::Count => &[ayes as u64],
                BarrierOp::All => &[(ayes == votes.len()).into()],
                BarrierOp::Any => &[(ayes > 0).into()],
            };
            thread.complete(launch, instruction, results);
        }
        true
    }

    /// Threads that exit may complete a barrier too. Tells whether they have.
    pub fn release_any(&mut self, context: &mut Context, threads: &mut [Thread]) -> bool {
        (0..ALL_BARRIERS).any(|number| self.release(context, threads, number))
    }
}

impl Barrier {
    /// A warp counts as whole, however many of its lanes have exited.
    fn is_complete(&self, threads: &[Thread], warp_size: usize) -> bool {
        let has_exited = |warp: &[Thread]| warp.iter().all(|lane| lane.state == State::Exited);
        match self.count {
            _ if self.warps.is_empty() => false,
            Some(count) => self.warps.len() * warp_size >= count,
            None => {
                let mut warps = threads.chunks(warp_size).enumerate();
                warps.all(|(index, warp)| self.warps.contains(&index) || has_exited(warp))
            }
        }
    }
}

/// The predicate that a thread brings to `bar.red`.
fn vote(launch: &Launch, thread: &mut Thread) -> Option<bool> {
    let Wait { instruction, op, .. } = Wait::of(launch, thread);
    match op {
        BarrierOp::Sync | BarrierOp::Arrive => None,
        BarrierOp::Count | BarrierOp::All | BarrierOp::Any => {
            Some(thread.read(launch, *instruction.sources.last()?) != 0)
        }
    }
}
