//! Who runs next. Warps take turns, an instruction each. Within a warp, the lanes that are earliest in
//! [`crate::order`] run together, so lanes that part meet again; lanes that spin give way to the others.

use ptxvk_abi::fault::FaultKind;
use ptxvk_ptx::{BarrierOp, Op};

use crate::check::Checker;
use crate::launch::Launch;
use crate::thread::{State, Thread};
use crate::warp::{self, lanes_where};
use crate::{Error, Interpreter, Result, turns};

/// What the threads of a block share.
pub struct Context<'a> {
    pub machine: &'a mut Interpreter,
    pub launch: &'a Launch<'a>,
    pub block: [u32; 3],
    pub shared: Vec<u8>,
    /// How many accesses have changed what other threads can see.
    pub changes: u64,
}

impl Context<'_> {
    /// Tells the checker of something, if there is one.
    pub fn watch(&mut self, tell: impl FnOnce(&mut Checker, &Launch)) {
        if let Some(checker) = &mut self.machine.checker {
            tell(checker, self.launch);
        }
    }
}

#[derive(Clone, Default)]
struct Barrier {
    /// Those that have arrived.
    warps: Vec<usize>,
    /// The threads that it waits for, unless that is all that have not exited.
    count: Option<usize>,
}

pub fn run(machine: &mut Interpreter, launch: &Launch, number: usize) -> Result<()> {
    let mut threads = (0..launch.shape.block.iter().product())
        .map(|index| Thread::new(launch, index))
        .collect::<Result<Vec<_>>>()?;
    let (width, shared) =
        (machine.warp_size as usize, vec![0; launch.shared_bytes.next_multiple_of(16) as usize]);
    let (mut context, mut barriers) = (
        Context { machine, launch, block: launch.block_at(number), shared, changes: 0 },
        vec![Barrier::default(); 16],
    );
    context.watch(|checker, launch| checker.start_block(launch, number, &threads));
    loop {
        let mut moves = false;
        for index in turns(threads.len().div_ceil(width), context.machine.is_reversed) {
            let range = index * width..threads.len().min((index + 1) * width);
            if step(&mut context, &mut threads[range.clone()])? {
                moves = true;
            } else if let Some(number) = arrive(&mut context, &mut threads[range], index, &mut barriers) {
                release(&mut context, &mut threads, number, &mut barriers[number]);
                moves = true;
            }
        }
        // Threads that exit may complete a barrier too.
        if !moves
            && !barriers
                .iter_mut()
                .enumerate()
                .any(|(number, barrier)| release(&mut context, &mut threads, number, barrier))
        {
            return threads
                .iter()
                .find(|thread| thread.state != State::Exited)
                .map_or(Ok(()), |_| Err(deadlock(&mut context, &threads)));
        }
    }
}

fn deadlock(context: &mut Context, threads: &[Thread]) -> Error {
    let width = context.machine.warp_size;
    context.watch(|checker, launch| checker.deadlock(launch, threads, width));
    let spinning = threads.iter().find(|thread| thread.state == State::Spinning);
    let error = spinning.map_or(FaultKind::Deadlock.into(), |_| {
        Error::Fault(
            "it waits for what no thread of its block will write, and blocks run one at a time".to_owned(),
        )
    });
    let thread = spinning.or(threads.iter().find(|thread| thread.state != State::Exited));
    match thread.and_then(|thread| Some((thread, thread.instruction(context.launch)?))) {
        Some((thread, instruction)) => thread.blame(context, instruction, error),
        None => error,
    }
}

/// Tells whether the warp could run.
fn step(context: &mut Context, warp: &mut [Thread]) -> Result<bool> {
    if warp.iter().all(|lane| lane.state != State::Ready) {
        let can_spin =
            |lane: &&mut Thread| lane.state == State::Spinning && !lane.spin.is_stuck(context.changes);
        warp.iter_mut().filter(can_spin).for_each(|lane| lane.state = State::Ready);
    }
    let Some(earliest) =
        warp.iter().filter(|lane| lane.state == State::Ready).min_by(|a, b| a.compare_place(b))
    else {
        return Ok(false);
    };
    let together =
        lanes_where(warp, |lane| lane.state == State::Ready && lane.compare_place(earliest).is_eq());
    let instruction = earliest.instruction(context.launch);
    for index in turns(warp.len(), context.machine.is_reversed).filter(|lane| together >> lane & 1 == 1) {
        let lane = &mut warp[index];
        let Some(instruction) = instruction else {
            lane.leave_function(context)?;
            continue;
        };
        let runs = lane.passes_guard(context, instruction);
        context.watch(|checker, launch| checker.before(launch, lane, instruction, runs));
        if runs {
            lane.execute(context, instruction).map_err(|error| lane.blame(context, instruction, error))?;
        } else {
            lane.complete(context.launch, instruction, &[]);
        }
    }
    if let Some(Op::Warp { masked: false, .. }) = instruction.map(|instruction| instruction.op) {
        warp::perform(context, warp, together & lanes_where(warp, |lane| lane.state != State::Ready))?;
    }
    warp::hold_meetings(context, warp)?;
    Ok(true)
}

/// A warp arrives at a barrier once all its lanes that have not exited are there. Gives the barrier's number.
fn arrive(
    context: &mut Context,
    warp: &mut [Thread],
    index: usize,
    barriers: &mut [Barrier],
) -> Option<usize> {
    let state = warp.iter().map(|lane| lane.state).find(|&state| state != State::Exited)?;
    let State::Gathering(number) = state else { return None };
    warp.iter().all(|lane| lane.state == state || lane.state == State::Exited).then_some(())?;
    barriers[number].warps.push(index);
    context.watch(|checker, launch| checker.arrive(launch, warp, number));
    for lane in warp.iter_mut().filter(|lane| lane.state == state) {
        let instruction = lane.instruction(context.launch)?;
        let Op::Barrier { op, counted, .. } = instruction.op else { continue };
        barriers[number].count = counted.then(|| lane.read(context, instruction.sources[1]) as usize);
        lane.state = State::Arrived(number);
        if op == BarrierOp::Arrive {
            lane.complete(context.launch, instruction, &[]);
        }
    }
    Some(number)
}

/// Tells whether the barrier was complete. A warp counts as whole, however many of its lanes have exited.
fn release(context: &mut Context, threads: &mut [Thread], number: usize, barrier: &mut Barrier) -> bool {
    let width = context.machine.warp_size as usize;
    let is_complete = match barrier.count {
        _ if barrier.warps.is_empty() => false,
        Some(count) => barrier.warps.len() * width >= count,
        None => threads.chunks(width).enumerate().all(|(index, warp)| {
            barrier.warps.contains(&index) || warp.iter().all(|lane| lane.state == State::Exited)
        }),
    };
    if !is_complete {
        return false;
    }
    barrier.warps.clear();
    context.watch(|checker, launch| checker.release(launch, threads, number, barrier.count.is_none()));
    let at_barrier = threads.iter_mut().filter(|thread| thread.state == State::Arrived(number));
    let mut waiting: Vec<_> =
        at_barrier.filter_map(|thread| Some((thread.instruction(context.launch)?, thread))).collect();
    let reducing = waiting.iter_mut().filter(|(instruction, _)| !instruction.results.is_empty());
    let votes: Vec<_> = reducing
        .map(|(instruction, thread)| thread.read(context, instruction.sources[instruction.sources.len() - 1]))
        .collect();
    let count: u64 = votes.iter().sum();
    for (instruction, thread) in waiting {
        let result = match instruction.op {
            Op::Barrier { op: BarrierOp::All, .. } => (count == votes.len() as u64).into(),
            Op::Barrier { op: BarrierOp::Any, .. } => (count > 0).into(),
            _ => count,
        };
        thread.complete(context.launch, instruction, &[result]);
    }
    true
}
