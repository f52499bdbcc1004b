//! Who runs next. The warps of all blocks of a cluster take turns, an instruction each. Within a warp, the lanes that are
//! earliest in [`crate::order`] run together, so lanes that part meet again; lanes that spin give way to the others.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use ptxvk_abi::fault::FaultKind;
use ptxvk_ptx::Op;

use crate::barrier::Barriers;
use crate::check::Checker;
use crate::cluster::ClusterBarrier;
use crate::context::Context;
use crate::error::{Error, Result};
use crate::meeting::{self, lanes_where};
use crate::tensor_cells::TensorCells;
use crate::thread::{State, Thread};
use crate::{control, execute, warp};

/// How often a thread that polls for something outside its block looks again: while nothing else in the block runs,
const POLLING_INTERVAL: Duration = Duration::from_micros(200);
/// and while something does.
const POLLING_ROUNDS: u64 = 4096;

/// Runs the blocks of a cluster.
pub fn run(context: &mut Context, cluster: usize) -> Result<()> {
    let launch = context.launch;
    let block_threads: u32 = launch.shape.block.iter().product();
    let blocks = (0..launch.cluster_blocks()).map(|rank| launch.block_in(cluster, rank));
    let threads =
        blocks.flat_map(|block| (0..block_threads).map(move |index| Thread::new(launch, block, index)));
    let mut threads = threads.collect::<Result<Vec<_>>>()?;
    context.shared = vec![0; launch.cluster_shared_bytes() as usize];
    context.tensor_cells = vec![TensorCells::default(); launch.cluster_blocks()];
    context.changes = 0;
    context.watch(|checker, launch| checker.start_cluster(launch, &threads));

    let mut barriers = AllBarriers {
        of_blocks: (0..launch.cluster_blocks()).map(|_| Barriers::default()).collect(),
        of_cluster: ClusterBarrier::new(threads.len()),
    };
    let mut stall = None;
    let mut rounds: u64 = 0;
    loop {
        if context.is_abandoned.load(Ordering::Relaxed) {
            return Err(Error::Abandoned);
        }
        rounds += 1;
        if rounds.is_multiple_of(POLLING_ROUNDS) {
            wake_pollers(context, &mut threads, Duration::ZERO);
        }
        if round(context, &mut threads, &mut barriers)? || barriers.release_any(context, &mut threads) {
            continue;
        }
        if threads.iter().all(|thread| thread.state == State::Exited) {
            context.watch(Checker::end_cluster);
            return Ok(());
        }
        let waited = Stall::extend(&mut stall, context.changes);
        if !wake_pollers(context, &mut threads, waited) {
            return Err(deadlock(context, &threads));
        }
        std::thread::sleep(POLLING_INTERVAL);
    }
}

struct AllBarriers {
    /// By rank.
    of_blocks: Vec<Barriers>,
    of_cluster: ClusterBarrier,
}

impl AllBarriers {
    /// Threads that exit may complete a barrier. Tells whether they have.
    fn release_any(&mut self, context: &mut Context, threads: &mut [Thread]) -> bool {
        let block_threads = threads.len() / self.of_blocks.len();
        let mut blocks = self.of_blocks.iter_mut().zip(threads.chunks_mut(block_threads));
        blocks.any(|(barriers, block)| barriers.release_any(context, block))
            || self.of_cluster.release(context, threads)
    }
}

/// A time in which a cluster has changed nothing.
struct Stall {
    start: Instant,
    changes: u64,
}

impl Stall {
    /// Returns how long it has lasted.
    fn extend(stall: &mut Option<Stall>, changes: u64) -> Duration {
        stall.take_if(|stall| stall.changes != changes);
        stall.get_or_insert_with(|| Stall { start: Instant::now(), changes }).start.elapsed()
    }
}

/// Wakes the threads that poll what may yet be written from outside the launch. Tells whether there are any.
fn wake_pollers(context: &Context, threads: &mut [Thread], waited: Duration) -> bool {
    let is_patient = waited < context.launch.settings.patience;
    let mut has_any = false;
    for thread in threads.iter_mut().filter(|thread| thread.state == State::Spinning) {
        let awaited = thread.spin.awaited;
        if awaited.host || (awaited.device && is_patient) {
            thread.spin.wake();
            has_any = true;
        }
    }
    has_any
}

/// Gives each warp a turn. Tells whether any could take it.
fn round(context: &mut Context, threads: &mut [Thread], barriers: &mut AllBarriers) -> Result<bool> {
    let launch = context.launch;
    let warp_size = launch.settings.warp_size as usize;
    let block_threads = threads.len() / barriers.of_blocks.len();
    let mut has_moved = false;
    for rank in launch.turns(barriers.of_blocks.len()) {
        for index in launch.turns(block_threads.div_ceil(warp_size)) {
            let block = &mut threads[rank * block_threads..][..block_threads];
            let warp = &mut block[index * warp_size..block_threads.min((index + 1) * warp_size)];
            if step(context, warp)? {
                has_moved = true;
            } else if let Some(number) = barriers.of_blocks[rank].arrive(context, warp, index) {
                barriers.of_blocks[rank].release(context, block, number);
                has_moved = true;
            } else if barriers.of_cluster.gather(context, warp) {
                barriers.of_cluster.release(context, threads);
                has_moved = true;
            }
        }
    }
    Ok(has_moved)
}

/// Tells whether the warp could run.
fn step(context: &mut Context, warp: &mut [Thread]) -> Result<bool> {
    let launch = context.launch;
    let is_ready = |lane: &Thread| lane.state == State::Ready;
    if !warp.iter().any(is_ready) {
        let can_spin =
            |lane: &&mut Thread| lane.state == State::Spinning && !lane.spin.is_stuck(context.changes);
        warp.iter_mut().filter(can_spin).for_each(|lane| lane.state = State::Ready);
    }
    let Some(earliest) = warp.iter().filter(|lane| is_ready(lane)).min_by(|a, b| a.compare_place(b)) else {
        return Ok(false);
    };
    let together = lanes_where(warp, |lane| is_ready(lane) && lane.compare_place(earliest).is_eq());
    let instruction = earliest.instruction(launch);
    for index in launch.turns(warp.len()).filter(|&lane| meeting::contains(together, lane)) {
        let lane = &mut warp[index];
        let Some(instruction) = instruction else {
            control::leave_function(context, lane)?;
            continue;
        };
        let runs = lane.passes_guard(launch, instruction);
        context.watch(|checker, launch| checker.before(launch, lane, instruction, runs));
        if runs {
            execute::execute(context, lane, instruction)
                .map_err(|error| lane.blame(launch, instruction, error))?;
        } else {
            lane.complete(launch, instruction, &[]);
        }
    }
    // Without a mask, those lanes meet that have just run the instruction.
    if let Some(Op::Warp { masked: false, .. }) = instruction.map(|instruction| instruction.op) {
        warp::perform(context, warp, together & !lanes_where(warp, is_ready))?;
    }
    warp::hold_meetings(context, warp)?;
    Ok(true)
}

fn deadlock(context: &mut Context, threads: &[Thread]) -> Error {
    context.watch(|checker, launch| checker.deadlock(launch, threads));
    let spinning = threads.iter().find(|thread| thread.state == State::Spinning);
    let kind = if spinning.is_some() { FaultKind::EndlessWait } else { FaultKind::Deadlock };
    let thread = spinning.or(threads.iter().find(|thread| thread.state != State::Exited));
    match thread.and_then(|thread| Some((thread, thread.instruction(context.launch)?))) {
        Some((thread, instruction)) => thread.blame(context.launch, instruction, kind.into()),
        None => kind.into(),
    }
}
