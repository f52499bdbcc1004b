//! An ordered queue of copies and launches.

use std::sync::Arc;
use std::time::Duration;

use ash::vk;
use ptxvk_translator::description::LaunchValue;
use ptxvk_translator::fault::{self, Fault};
use ptxvk_translator::printing::{self, Printed};

use crate::Shape;
use crate::commands::Commands;
use crate::device::Context;
use crate::error::{Error, Result};
use crate::kernel::Variant;
use crate::memory::{ALIGN, Allocation, Location};
use crate::pacing::Load;
use crate::setup::Setup;

/// The size of a stream's host-visible memory, through which all copies are staged, on every device alike.
pub(crate) const STAGING_BYTES: usize = 8 << 20;

/// The most commands that are collected, since a driver keeps each in memory until it has run.
const SUBMISSION_COMMANDS: usize = 4096;

/// Copies and launches that run in order, each seeing what those before it wrote.
///
/// Work is collected, and handed to the device when the stream is waited for, read from or dropped, or has
/// collected enough.
pub struct Stream {
    pub(crate) context: Arc<Context>,
    /// Absent for the setup's own stream.
    setup: Option<Arc<Setup>>,
    commands: Commands,
    pub(crate) staging: Allocation,
    /// Each is made when a kernel first needs it.
    log: Option<Allocation>,
    scratch: Option<Allocation>,
    printed: Printed,
    /// The first since the last wait.
    fault: Option<Error>,
    /// The time that all its submissions have taken.
    pub(crate) busy: Duration,
    /// Room for a launch's parameters and push constants, so that it need not allocate.
    pub(crate) spare: [Vec<u8>; 2],
    batch: Option<Batch>,
}

/// The work that has been collected.
#[derive(Default)]
struct Batch {
    number: u64,
    commands: usize,
    staged: usize,
    load: Load,
    /// Whether it ends a launch that prints.
    prints: bool,
    /// Where each dispatch that can fail has its record in the staging memory, with its kernel and its block.
    records: Vec<(usize, Arc<Variant>, [u32; 3])>,
}

/// The device addresses of what a stream lends to a dispatch.
pub(crate) struct Addresses {
    pub parameters: u64,
    pub fault: u64,
    pub log: u64,
    pub scratch: u64,
}

impl Stream {
    pub(crate) fn new(context: &Arc<Context>, setup: Option<Arc<Setup>>) -> Result<Stream> {
        context.gpu.check_alive()?;
        Ok(Stream {
            context: context.clone(),
            setup,
            commands: Commands::new(context)?,
            staging: context.allocator.allocate(Location::Host, STAGING_BYTES as u64, ALIGN)?,
            log: None,
            scratch: None,
            printed: Printed::default(),
            fault: None,
            busy: Duration::ZERO,
            spare: Default::default(),
            batch: None,
        })
    }

    /// Waits until all that has been queued is done, and reports the first fault in it.
    pub fn wait(&mut self) -> Result<()> {
        self.flush()?;
        self.fault.take().map_or(Ok(()), Err)
    }

    /// What kernels have printed since the last call, as far as the stream has been waited for.
    pub fn take_printed(&mut self) -> Printed {
        std::mem::take(&mut self.printed)
    }

    /// Runs the batch. When that happens depends on measured times, so a fault is kept for the next wait.
    pub(crate) fn flush(&mut self) -> Result<()> {
        let zeroed = self.setup.as_ref().map_or(Ok(()), |setup| setup.zero_now());
        let Some(batch) = self.batch.take() else { return zeroed.and(self.context.gpu.check_alive()) };
        let ran = zeroed.and_then(|()| self.commands.run());
        self.context.retirement.close_batch(batch.number);
        let time = ran?;
        self.busy += time;
        batch.load.learn(time);

        if let Some(log) = self.log.as_mut().filter(|_| batch.prints) {
            let words = bytemuck::cast_slice_mut(&mut log.mapped()[..4 * printing::LOG_WORDS]);
            self.printed.read(words);
            words[..printing::HEADER_WORDS].fill(0);
        }
        let staging = self.staging.mapped();
        let fault = |(at, variant, block): (usize, Arc<Variant>, [u32; 3])| {
            let fault = Fault::read(staging[at..].first_chunk()?, &variant.description.sources, block)?;
            Some(Error::Fault { kernel: variant.description.kernel.clone(), fault: Box::new(fault) })
        };
        self.fault = self.fault.take().or_else(|| batch.records.into_iter().find_map(fault));
        Ok(())
    }

    /// The open batch, or a new one.
    fn batch(&mut self) -> Result<&mut Batch> {
        self.context.gpu.check_alive()?;
        if self.batch.is_none() {
            self.commands.begin()?;
        }
        Ok(self.batch.get_or_insert_with(|| Batch {
            number: self.context.retirement.open_batch(),
            ..Batch::default()
        }))
    }

    pub(crate) fn load(&mut self) -> Result<&mut Load> {
        Ok(&mut self.batch()?.load)
    }

    /// Room for a command that takes this share of a submission's time, and staging memory until the end of the
    /// batch. It runs the batch first if that has too little left.
    pub(crate) fn reserve(&mut self, share: f64, bytes: usize, align: usize) -> Result<usize> {
        let batch = self.batch()?;
        if batch.commands >= SUBMISSION_COMMANDS
            || batch.staged.next_multiple_of(align) + bytes > STAGING_BYTES
            || !batch.load.has_room_for(share)
        {
            self.flush()?;
        }
        let batch = self.batch()?;
        let start = batch.staged.next_multiple_of(align);
        batch.staged = start + bytes;
        batch.load.add(share);
        Ok(start)
    }

    /// Makes room in a batch for a dispatch of this many blocks.
    pub(crate) fn prepare_dispatch(
        &mut self,
        variant: &Arc<Variant>,
        shape: Shape,
        blocks: u64,
        share: f64,
        parameters: &[u8],
    ) -> Result<Addresses> {
        let description = &variant.description;
        let can_fail = description.push_constants.has(LaunchValue::FaultAddress);
        self.grow_scratch(blocks * description.scratch_bytes(shape.threads(), shape.shared_bytes))?;
        let record = parameters.len().next_multiple_of(4);
        let bytes = record + if can_fail { fault::RECORD_BYTES } else { 0 };
        let at = self.reserve(share, bytes, if parameters.is_empty() { 4 } else { ALIGN as usize })?;
        self.staging.mapped()[at..][..parameters.len()].copy_from_slice(parameters);
        if can_fail {
            self.staging.mapped()[at + record..][..fault::HEADER_BYTES].fill(0);
            self.batch()?.records.push((at + record, variant.clone(), shape.block));
        }
        let start = self.staging.region().address + at as u64;
        let address = |memory: &Option<Allocation>| memory.as_ref().map_or(0, |one| one.region().address);
        Ok(Addresses {
            parameters: start,
            fault: start + record as u64,
            log: address(&self.log),
            scratch: address(&self.scratch),
        })
    }

    fn grow_scratch(&mut self, bytes: u64) -> Result<()> {
        if bytes <= self.scratch.as_ref().map_or(0, |scratch| scratch.region().bytes) {
            return Ok(());
        }
        self.flush()?;
        self.scratch = None;
        // A program may fill the device's memory, and knows nothing of scratch.
        let allocate = |location| self.context.allocator.allocate(location, bytes, ALIGN);
        self.scratch = Some(allocate(Location::Device).or_else(|_| allocate(Location::Host))?);
        Ok(())
    }

    /// Gives a launch the whole log, however many submissions it takes, so that what it drops does not depend on time.
    pub(crate) fn with_log(&mut self, launch: impl FnOnce(&mut Stream) -> Result<()>) -> Result<()> {
        if self.log.is_none() {
            let log =
                self.context.allocator.allocate(Location::Host, 4 * printing::LOG_WORDS as u64, ALIGN)?;
            self.log.insert(log).mapped()[..4 * printing::HEADER_WORDS].fill(0);
        }
        if self.batch()?.prints {
            self.flush()?;
        }
        launch(self)?;
        self.batch()?.prints = true;
        Ok(())
    }

    /// Records a command, whose writes all later ones and the host will see.
    pub(crate) fn record(&mut self, command: impl FnOnce(&ash::Device, vk::CommandBuffer)) -> Result<()> {
        self.batch()?.commands += 1;
        self.commands.record(command);
        Ok(())
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // Whoever wants to hear of a fault waits first.
        if self.batch.is_some() {
            let _ = self.flush();
        }
    }
}
