//! The device's own timeline, which zeroes new memory and writes what modules and textures start with.
//!
//! Nobody waits for it on the host. A stream's work waits for all that it held when that work was queued.
//!
//! A batch for each allocation would cost far more than the allocation. So new memory is only listed, and all that is
//! listed is zeroed when a stream is next given work.

use std::sync::{Arc, Mutex, Weak};

use crate::buffer::{Buffer, Storage};
use crate::context::Context;
use crate::error::Result;
use crate::gpu::lock;
use crate::memory::Region;
use crate::timeline::Owner;
use crate::transfer;

/// The most allocations that are listed.
const LONGEST_LIST: usize = 16 << 10;

pub struct Setup {
    pub timeline: Owner,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// What has been freed meanwhile needs no zeros.
    unzeroed: Vec<Weak<Storage>>,
    /// Of the timeline's work.
    end: u64,
}

/// Allocations that lie side by side.
struct Run {
    region: Region,
    owners: Vec<Arc<Storage>>,
}

impl Setup {
    pub fn new(context: &Arc<Context>) -> Result<Setup> {
        Ok(Setup { timeline: Owner::for_setup(context)?, state: Mutex::default() })
    }

    pub fn zero_later(&self, storage: &Arc<Storage>) -> Result<()> {
        let mut state = lock(&self.state);
        state.unzeroed.push(Arc::downgrade(storage));
        if state.unzeroed.len() >= LONGEST_LIST { self.zero_listed(&mut state) } else { Ok(()) }
    }

    /// Writes to the start of a buffer, before any work that is queued from now on.
    pub fn write(&self, buffer: &Buffer, bytes: &[u8]) -> Result<()> {
        let span = buffer.slice(..bytes.len() as u64)?.span();
        // An idle stream writes to mapped memory at once, and would overtake a write that is queued here.
        if let Some(mapped) = buffer.host_pointer() {
            // SAFETY: the buffer is mapped and this large, and no caller writes to what work may be using.
            unsafe { mapped.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
            return Ok(());
        }
        self.flush()?;
        let written = transfer::write(&self.timeline, &span, bytes);
        let mut state = lock(&self.state);
        state.end = self.timeline.end_batch();
        written
    }

    /// Queues the zeroing of all that is listed, and gives the position that new work must wait for.
    pub fn flush(&self) -> Result<u64> {
        // The lock is held throughout, so that whoever finds the list empty also finds its zeroing queued.
        let mut state = lock(&self.state);
        if !state.unzeroed.is_empty() {
            self.zero_listed(&mut state)?;
        }
        Ok(state.end)
    }

    fn zero_listed(&self, state: &mut State) -> Result<()> {
        let alive = state.unzeroed.drain(..).filter_map(|storage| storage.upgrade()).collect();
        for Run { region, owners } in runs(alive) {
            let queued = transfer::fill_words(&self.timeline, region, 0, Arc::new(owners));
            // These allocations have been promised zeros, and their owners would not hear of the failure.
            queued.map_err(|error| self.timeline.context.gpu.lose(error))?;
        }
        state.end = self.timeline.end_batch();
        Ok(())
    }
}

/// Those of different Vulkan buffers never touch.
fn runs(mut allocations: Vec<Arc<Storage>>) -> Vec<Run> {
    allocations.sort_unstable_by_key(|storage| storage.region().address);
    let mut runs: Vec<Run> = Vec::new();
    for storage in allocations {
        let region = storage.region();
        match runs.last_mut() {
            Some(run) if run.region.address + run.region.bytes == region.address => {
                run.region.bytes += region.bytes;
                run.owners.push(storage);
            }
            Some(_) | None => runs.push(Run { region, owners: vec![storage] }),
        }
    }
    runs
}
