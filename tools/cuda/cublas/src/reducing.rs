//! Runs reductions, which need memory for partial results and, if the host wants the result, a place to fetch it from.

use abi::graphs::capture::CaptureStatus;
use abi::{Out, Raw};
use client::ask;
use client::driver::*;

use crate::kernels::reduction::{MOST_SCRATCH_BYTES, Reduction};
use crate::session::{Session, Workspace};
use crate::status::{Result, unsupported};
use crate::types::PointerMode;

/// Of the widest type.
const RESULT_BYTES: u64 = 8;

pub fn reduce(session: &mut Session, reduction: Reduction, result: Out<u8>) -> Result {
    let result = result.required()?.address();
    client::context::current()?;
    match session.pointer_mode {
        PointerMode::Device => to_device(session, reduction, result),
        PointerMode::Host => to_host(session, reduction, result),
    }
}

/// The call returns at once, and the next may be on another stream. So the memory is the stream's, and not the handle's.
fn to_device(session: &Session, reduction: Reduction, result: u64) -> Result {
    let needed = u64::from(reduction.scratch_bytes());
    let Workspace { address, bytes } = session.workspace;
    if needed <= bytes {
        return session.launch(reduction.launches(address, result));
    }
    let scratch: u64 = ask(|scratch| cuMemAllocAsync(scratch, needed, session.stream))?;
    let launched = session.launch(reduction.launches(scratch, result));
    cuMemFreeAsync(scratch, session.stream)?;
    launched
}

fn to_host(session: &mut Session, reduction: Reduction, result: u64) -> Result {
    let capture: Raw<CaptureStatus> = ask(|status| cuStreamIsCapturing(session.stream, status))?;
    if capture != CaptureStatus::None.into() {
        return Err(unsupported("a result on the host during a capture"));
    }
    let place = session.own_memory.get(RESULT_BYTES + u64::from(MOST_SCRATCH_BYTES))?;
    session.launch(reduction.launches(place + RESULT_BYTES, place))?;
    cuMemcpyDtoHAsync_v2(result, place, u64::from(reduction.result_type.bytes()), session.stream)?;
    Ok(cuStreamSynchronize(session.stream)?)
}
