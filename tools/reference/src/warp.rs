//! The instructions for which the lanes of a warp meet.
//!
//! The manual's section is "Parallel Synchronization and Communication Instructions", and for `shfl` "Data Movement and
//! Conversion Instructions".

use std::cmp::Ordering;

use ptxvk_ptx::{AsyncOp, FloatMode, Instruction, Op, Space, VoteMode, WarpOp};
use smallvec::smallvec;

use crate::arithmetic::combine::combine;
use crate::arithmetic::float;
use crate::context::Context;
use crate::error::Result;
use crate::meeting::{self, Meeting, lanes_where, members};
use crate::real::F32;
use crate::thread::{State, Thread};
use crate::words::Values;
use crate::{bulk, matrix, tensor_memory, warpgroup};

/// Lanes meet once all that their mask names wait with the same mask, or have exited.
pub fn hold_meetings(context: &mut Context, warp: &mut [Thread]) -> Result<()> {
    let mut seen = 0;
    for lane in 0..warp.len() {
        let state @ State::Meeting(mask) = warp[lane].state else { continue };
        if meeting::contains(seen, lane) {
            continue;
        }
        let waiting = lanes_where(warp, |other| other.state == state);
        let awaited = mask & lanes_where(warp, |other| other.state != State::Exited);
        seen |= waiting;
        if awaited & !waiting == 0 {
            perform(context, warp, waiting)?;
        }
    }
    Ok(())
}

/// Each lane completes the instruction at which it waits; they need not all be at the same one.
pub fn perform(context: &mut Context, warp: &mut [Thread], lanes: u32) -> Result<()> {
    let launch = context.launch;
    let waiting: Vec<_> =
        members(lanes).filter_map(|lane| Some((lane, warp[lane].instruction(launch)?))).collect();
    let mut meeting = Meeting { lanes, sources: vec![Values::new(); warp.len()] };
    for &(lane, instruction) in &waiting {
        meeting.sources[lane] = warp[lane].sources(launch, instruction);
    }
    context.watch(|checker, launch| checker.meet(launch, warp, &meeting));

    let mut factors = None;
    let mut shared_factors = None;
    for (lane, instruction) in waiting {
        let thread = &mut warp[lane];
        let results = match instruction.op {
            Op::Warp { op, .. } => Ok(compute(op, instruction, &meeting, lane, launch.settings.warp_size)),
            Op::Matrix(op) => matrix::perform(context, thread, op, instruction, &meeting, &mut factors),
            Op::Warpgroup(op) => warpgroup::perform(context, thread, op, &meeting, lane, &mut shared_factors),
            Op::TensorMemory(op) => {
                tensor_memory::perform(context, thread, op, instruction.results.len(), &meeting, lane)
            }
            // One lane does it for all.
            Op::Async(AsyncOp::CopyTensorMap { .. }) if members(lanes).next() != Some(lane) => {
                Ok(Values::new())
            }
            Op::Async(AsyncOp::CopyTensorMap { to, from }) => {
                bulk::copy_map(context, thread, to, from, &meeting.sources[lane]).map(|()| Values::new())
            }
            _ => unreachable!("no other instruction makes a lane wait for a meeting"),
        };
        let results = results.map_err(|error| thread.blame(launch, instruction, error))?;
        thread.complete(launch, instruction, &results);
    }
    context.watch(|checker, _| checker.part(warp, lanes));
    Ok(())
}

fn compute(op: WarpOp, instruction: &Instruction, meeting: &Meeting, lane: usize, warp_size: u32) -> Values {
    let own = meeting.source(lane, 0);
    let all = meeting.lanes;
    match op {
        WarpOp::Sync => Values::new(),
        WarpOp::Shuffle(mode) => {
            let source = meeting.shuffle_source(mode, lane, warp_size);
            smallvec![meeting.source(source.unwrap_or(lane), 0), source.is_some().into()]
        }
        WarpOp::Vote(mode) => {
            let ayes = meeting.lanes_with(|holds| holds != 0);
            smallvec![match mode {
                VoteMode::Ballot => ayes.into(),
                VoteMode::All => (ayes == all).into(),
                VoteMode::Any => (ayes != 0).into(),
                VoteMode::Uniform => (ayes == all || ayes == 0).into(),
            }]
        }
        WarpOp::MatchAny => smallvec![meeting.lanes_with(|value| value == own).into()],
        WarpOp::MatchAll if meeting.lanes_with(|value| value == own) == all => smallvec![all.into(), 1],
        WarpOp::MatchAll => smallvec![0, 0],
        WarpOp::Reduce(op) => {
            let ty = instruction.sources[0].ty;
            let values = members(all).map(|other| meeting.source(other, 0));
            // As in shared memory, nothing is flushed.
            values
                .reduce(|total, value| combine(op, ty, Space::Shared, total, &[value]))
                .into_iter()
                .collect()
        }
        WarpOp::FloatExtreme { is_maximum, absolute, propagate_nan } => {
            let wanted = if is_maximum { Ordering::Greater } else { Ordering::Less };
            let mode = FloatMode { absolute, propagate_nan, ..FloatMode::default() };
            // The lane's own value comes twice, so that the modifiers apply even if it is alone.
            let values: Values = members(all).map(|other| meeting.source(other, 0)).chain([own]).collect();
            smallvec![float::extreme(wanted, mode, F32, &values)]
        }
        WarpOp::Elect => {
            let leader = all.trailing_zeros();
            smallvec![leader.into(), (leader as usize == lane).into()]
        }
    }
}
