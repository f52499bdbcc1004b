//! A plan on its way through the device, and what comes of it. No lock of the timeline's is held here.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use ptxvk_translator::printing::{self, Printed};

use super::backlog::Plan;
use super::batch::{Batch, SpareBatches};
use super::exit::Busy;
use crate::adapter::DeviceKind;
use crate::context::Context;
use crate::error::{Error, Result};
use crate::gpu::lock;
use crate::memory::Allocation;
use crate::queues::Lease;

pub struct Flight {
    plan: Plan,
    /// After any failure nobody knows what memory holds, so the device counts as lost from then on.
    batch: Result<Batch>,
    submitted_at: Instant,
    _queue: Arc<Lease>,
    _busy: Busy,
}

/// What a timeline learns from a batch that has ended.
pub struct Landing {
    pub end: u64,
    pub fault: Option<Error>,
    pub duration: Duration,
    /// The device's clock at its end.
    pub end_time: Duration,
    pub slice_blocks: Option<u64>,
    pub has_read_log: bool,
    pub staged_bytes: u64,
}

impl Flight {
    /// `is_measured` asks for the device's own time, even where pacing has no need of that.
    pub fn submit(
        context: &Context,
        batch: Result<Batch>,
        plan: Plan,
        queue: Arc<Lease>,
        is_measured: bool,
    ) -> Flight {
        let busy = Busy::new();
        // No watchdog guards a CPU device, so the host's clock will do, and lavapipe's timestamps are slow.
        let is_paced_by_device = plan.has_launches() && context.info.kind != DeviceKind::Cpu;
        let is_timed = is_measured || is_paced_by_device || plan.ends_with_timestamp;
        let submitted_at = Instant::now();
        let batch = batch.and_then(|mut batch| batch.submit(&plan, is_timed, &queue).map(|()| batch));
        let batch = batch.map_err(|error| context.gpu.lose(error));
        Flight { plan, batch, submitted_at, _queue: queue, _busy: busy }
    }

    /// Waits for its end, and lets go of all that it has used. The batch before it was seen to end at `previous_end`.
    pub fn land(
        self,
        context: &Context,
        spare: &SpareBatches,
        previous_end: Option<Instant>,
        printed: &Mutex<Printed>,
    ) -> Landing {
        let Flight { plan, batch, submitted_at, .. } = self;
        let batch = batch.and_then(|mut batch| batch.wait().map(|()| batch));
        let mut landing = Landing {
            end: plan.end,
            fault: None,
            duration: previous_end.unwrap_or(submitted_at).max(submitted_at).elapsed(),
            end_time: context.gpu.clock.host_time(),
            slice_blocks: plan.slice_blocks,
            has_read_log: plan.log.is_some(),
            staged_bytes: plan.staged_bytes,
        };
        match batch {
            Ok(mut batch) => {
                if let Some(timestamps) = batch.timestamps() {
                    landing.duration = timestamps.duration;
                    landing.end_time = timestamps.end;
                }
                landing.fault = batch.fault(&plan);
                spare.give_back(batch);
                if let Some(log) = &plan.log {
                    read_log(log, &mut lock(printed));
                }
            }
            Err(error) => drop(context.gpu.lose(error)),
        }
        plan.load.learn(landing.duration);
        // The device is past these points. Their timelines must have noticed too, before this one says so.
        plan.passed.iter().for_each(|point| point.wait());
        landing
    }
}

/// Takes what a log holds, and leaves it empty.
fn read_log(log: &Allocation, printed: &mut Printed) {
    let region = log.region();
    let start = region.host_pointer().expect("a log is in the host's memory").cast::<u32>();
    // SAFETY: the log is aligned and mapped. Its launch has ended, and no other gets it before this has returned.
    let words = unsafe { std::slice::from_raw_parts_mut(start, region.bytes as usize / size_of::<u32>()) };
    printed.read(words);
    words[..printing::HEADER_WORDS].fill(0);
}
