//! A copy of any shape, and what CUDA promises of when a call that makes one returns.
//!
//! The promises are in "API synchronization behavior", in the driver API's manual.

use std::sync::Arc;

use abi::memory::copy::Memcpy3d;
use abi::memory::pointer::MemoryType;

use crate::context::Context;
use crate::error::Result;
use crate::memory::allocation::Allocation;
use crate::memory::place::Place;
use crate::memory::transfer::Transfer;
use crate::stream::Stream;

/// A copy that has been checked, and can run any number of times. It keeps the allocations that it names.
#[derive(Clone)]
pub struct Copy(Arc<Checked>);

struct Checked {
    description: Memcpy3d,
    /// An empty copy has none, and its pointers are not looked at.
    transfer: Option<Transfer>,
}

impl Copy {
    /// A copy whose pointers are a context's.
    pub fn new(context: &Context, description: &Memcpy3d) -> Result<Copy> {
        Copy::between(context, context, description)
    }

    /// A copy between two contexts, whose devices may have the same addresses.
    pub fn between(to: &Context, from: &Context, description: &Memcpy3d) -> Result<Copy> {
        let extent = description.extent;
        let transfer = if extent.is_empty() {
            None
        } else {
            Some(Transfer {
                to: Place::new(to, &description.to, extent)?,
                from: Place::new(from, &description.from, extent)?,
                extent,
            })
        };
        Ok(Copy(Arc::new(Checked { description: *description, transfer })))
    }

    /// What it was made from.
    pub fn description(&self) -> Memcpy3d {
        self.0.description
    }

    /// The allocations of its target and of its source. Pageable memory has none.
    pub fn allocations(&self) -> [Option<&Allocation>; 2] {
        self.0
            .transfer
            .as_ref()
            .map_or([None; 2], |transfer| [transfer.to.allocation(), transfer.from.allocation()])
    }

    /// Queues it without waiting. Pageable memory is read or written when the stream gets there.
    pub fn run(&self, stream: &Stream) -> Result {
        self.0.transfer.as_ref().map_or(Ok(()), |transfer| transfer.queue(stream))
    }

    /// Runs it for a call with `Async` in its name. The program may reuse pageable memory when that returns.
    pub(crate) fn run_async(&self, stream: &Stream) -> Result {
        let Some(transfer) = &self.0.transfer else { return Ok(()) };
        if self.is_between_host_pointers(transfer) {
            return run_synchronously(transfer, stream);
        }
        transfer.queue_during_call(stream)
    }

    /// Runs it for a call without. Only a copy within device memory returns before it is done.
    pub(crate) fn run_blocking(&self, stream: &Stream, always_waits: bool) -> Result {
        let Some(transfer) = &self.0.transfer else { return Ok(()) };
        let is_unseen = |place: &Place| place.allocation().is_some_and(is_unseen_by_host);
        if !always_waits && is_unseen(&transfer.to) && is_unseen(&transfer.from) {
            return transfer.queue(stream);
        }
        run_synchronously(transfer, stream)
    }

    /// Runs it so that the source has been read when this returns.
    pub(crate) fn run_reading_now(&self, stream: &Stream) -> Result {
        let Some(transfer) = &self.0.transfer else { return Ok(()) };
        transfer.queue_during_call(stream)?;
        if transfer.from.is_pageable() { Ok(()) } else { stream.wait() }
    }

    /// Pinned memory that is named by its device pointer counts as the device's.
    fn is_between_host_pointers(&self, transfer: &Transfer) -> bool {
        let sides = [&self.0.description.to, &self.0.description.from];
        let names_device = sides.iter().any(|side| matches!(side.kind.known(), Ok(MemoryType::Device)));
        transfer.to.lies_on_host() && transfer.from.lies_on_host() && !names_device
    }
}

/// Whether a blocking call may return before its work on an allocation is done.
pub(crate) fn is_unseen_by_host(allocation: &Allocation) -> bool {
    allocation.host_address().is_none() && !allocation.always_synchronizes()
}

fn run_synchronously(transfer: &Transfer, stream: &Stream) -> Result {
    if transfer.from.is_pageable() {
        // Earlier work, such as a host function, may still be writing the source.
        stream.wait()?;
    }
    transfer.queue_during_call(stream)?;
    // CUDA may return once pageable bytes are staged. Programs count on more, and go on in a non-blocking
    // stream.
    stream.wait()
}
