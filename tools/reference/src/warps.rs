//! Who runs next. Warps take turns, an instruction each. Within a warp, the lanes that are earliest in the
//! program run together, so lanes that part meet again; lanes that spin give way to the others.

use ptxvk_translator::Module;
use ptxvk_translator::ptx::FunctionId;

use crate::launch::Launch;
use crate::thread::{Context, State, Thread};
use crate::{Error, Interpreter, Result};

pub const WARP_SIZE: usize = 32;

pub fn run_block(
    machine: &mut Interpreter,
    module: &Module,
    launch: &Launch,
    kernel: FunctionId,
    block: [u32; 3],
) -> Result<()> {
    let mut threads: Vec<_> =
        (0..launch.block.iter().product()).map(|index| Thread::new(launch, kernel, index)).collect();
    let shared = vec![0; launch.shared_bytes.next_multiple_of(16) as usize];
    let mut context = Context { machine, module, launch, block, shared };
    loop {
        let mut any_ran = false;
        for warp in threads.chunks_mut(WARP_SIZE) {
            any_ran |= step(&mut context, warp)?;
        }
        if any_ran {
            continue;
        }
        // A barrier does not wait for threads that have exited.
        let mut waiting: Vec<_> = threads.iter_mut().filter(|thread| thread.state != State::Exited).collect();
        if waiting.is_empty() {
            return Ok(());
        }
        if waiting.iter().any(|thread| thread.state != waiting[0].state) {
            return Err(Error::Fault(format!(
                "the threads of block {block:?} wait for each other at different barriers"
            )));
        }
        waiting.iter_mut().for_each(|thread| thread.state = State::Ready);
    }
}

/// Tells whether the warp could run.
fn step(context: &mut Context, warp: &mut [Thread]) -> Result<bool> {
    if warp.iter().all(|lane| lane.state != State::Ready) {
        warp.iter_mut()
            .filter(|lane| lane.state == State::Spinning)
            .for_each(|lane| lane.state = State::Ready);
    }
    let is_ready = |lane: &Thread| lane.state == State::Ready;
    let Some(earliest) = warp.iter().filter(|lane| is_ready(lane)).map(|lane| &lane.position).min().cloned()
    else {
        return Ok(false);
    };
    warp.iter_mut()
        .filter(|lane| is_ready(lane) && lane.position == earliest)
        .try_for_each(|lane| lane.step(context))?;
    Ok(true)
}
