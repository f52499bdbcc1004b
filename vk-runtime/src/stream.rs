//! An ordered queue of copies and launches.

use std::sync::Arc;

use ash::vk;
use gpu_allocator::MemoryLocation;
use ptxvk_translator::description::LaunchValue;
use ptxvk_translator::fault::{self, Fault};
use ptxvk_translator::printing::{self, Printed};

use crate::Shape;
use crate::device::{ALIGN, Context};
use crate::error::{During, Error, Result};
use crate::gpu::{Block, lock};
use crate::kernel::Variant;

/// The size of a stream's host-visible memory, through which all copies are staged, on every device alike.
pub(crate) const STAGING_BYTES: usize = 8 << 20;

/// The most threads that are handed to the device at once, to stay clear of GPU watchdogs.
pub(crate) const SUBMISSION_THREADS: u64 = 1 << 26;

/// The most commands that are collected, since a driver keeps each in memory until it has run.
const SUBMISSION_COMMANDS: usize = 4096;

/// Copies and launches that run in order, each seeing what those before it wrote.
///
/// Work is collected, and handed to the device when the stream is waited for, read from or dropped, or has
/// collected enough.
pub struct Stream {
    pub(crate) context: Arc<Context>,
    pool: vk::CommandPool,
    commands: vk::CommandBuffer,
    fence: vk::Fence,
    pub(crate) staging: Block,
    /// Each is made when a kernel first needs it. The scratch comes with its size.
    log: Option<Block>,
    scratch: Option<(Block, u64)>,
    printed: Printed,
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
    threads: u64,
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
    pub(crate) fn new(context: &Arc<Context>) -> Result<Stream> {
        let staging = Block::new(&context.gpu, STAGING_BYTES as u64, ALIGN, MemoryLocation::GpuToCpu)?;
        let (pool, commands, fence) = Default::default();
        let (log, scratch, printed, spare, batch) = Default::default();
        let mut stream = Stream {
            context: context.clone(),
            pool,
            commands,
            fence,
            staging,
            log,
            scratch,
            printed,
            spare,
            batch,
        };
        let device = &context.gpu.device;
        // SAFETY: the descriptions are complete, and `drop` destroys whatever has been created.
        unsafe {
            let pool = vk::CommandPoolCreateInfo::default().queue_family_index(context.gpu.queue_family);
            stream.pool = device.create_command_pool(&pool, None).during("vkCreateCommandPool")?;
            let buffers =
                vk::CommandBufferAllocateInfo::default().command_pool(stream.pool).command_buffer_count(1);
            stream.commands =
                device.allocate_command_buffers(&buffers).during("vkAllocateCommandBuffers")?[0];
            stream.fence = device.create_fence(&Default::default(), None).during("vkCreateFence")?;
        }
        Ok(stream)
    }

    /// Waits until all that has been queued is done, and reports the first fault in it.
    pub fn wait(&mut self) -> Result<()> {
        let Some(batch) = self.batch.take() else { return Ok(()) };
        let submitted = self.submit();
        self.context.retirement.close_batch(batch.number);
        submitted?;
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
        batch.records.into_iter().find_map(fault).map_or(Ok(()), Err)
    }

    /// What kernels have printed since the last call, as far as the stream has been waited for.
    pub fn take_printed(&mut self) -> Printed {
        std::mem::take(&mut self.printed)
    }

    fn submit(&mut self) -> Result<()> {
        let (device, commands) = (&self.context.gpu.device, [self.commands]);
        // SAFETY: the commands are being recorded, the fence is not in use, and the queue is locked.
        unsafe {
            device.end_command_buffer(self.commands).during("vkEndCommandBuffer")?;
            device.reset_fences(&[self.fence]).during("vkResetFences")?;
            let submission = vk::SubmitInfo::default().command_buffers(&commands);
            let submitted = device.queue_submit(*lock(&self.context.gpu.queue), &[submission], self.fence);
            submitted.during("vkQueueSubmit")?;
            device.wait_for_fences(&[self.fence], true, u64::MAX).during("vkWaitForFences")
        }
    }

    /// The open batch, or a new one.
    fn batch(&mut self) -> Result<&mut Batch> {
        if self.batch.is_none() {
            let device = &self.context.gpu.device;
            let begin =
                vk::CommandBufferBeginInfo::default().flags(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT);
            // SAFETY: the last batch has been waited for.
            unsafe {
                device.reset_command_pool(self.pool, Default::default()).during("vkResetCommandPool")?;
                device.begin_command_buffer(self.commands, &begin).during("vkBeginCommandBuffer")?;
            }
        }
        Ok(self.batch.get_or_insert_with(|| Batch {
            number: self.context.retirement.open_batch(),
            ..Batch::default()
        }))
    }

    /// Room for a command, and staging memory until the end of the batch. It waits if the batch has too little left.
    pub(crate) fn reserve(&mut self, bytes: usize, align: usize) -> Result<usize> {
        let batch = self.batch()?;
        if batch.commands >= SUBMISSION_COMMANDS
            || batch.staged.next_multiple_of(align) + bytes > STAGING_BYTES
        {
            self.wait()?;
        }
        let batch = self.batch()?;
        let start = batch.staged.next_multiple_of(align);
        batch.staged = start + bytes;
        Ok(start)
    }

    /// Makes room in a batch for a dispatch of this many blocks. One that prints has the whole log to itself.
    pub(crate) fn prepare_dispatch(
        &mut self,
        variant: &Arc<Variant>,
        shape: Shape,
        blocks: u64,
        parameters: &[u8],
    ) -> Result<Addresses> {
        let (description, threads) = (&variant.description, blocks * u64::from(shape.threads()));
        let [prints, can_fail] = [LaunchValue::LogAddress, LaunchValue::FaultAddress]
            .map(|value| description.push_constants.has(value));
        let scratch_bytes = blocks * description.scratch_bytes(shape.threads(), shape.shared_bytes);
        let outgrows = scratch_bytes > self.scratch.as_ref().map_or(0, |scratch| scratch.1);
        let batch = self.batch()?;
        if batch.threads + threads > SUBMISSION_THREADS || (prints && batch.prints) || outgrows {
            self.wait()?;
        }
        if outgrows {
            self.scratch = Some((
                Block::new(&self.context.gpu, scratch_bytes, ALIGN, MemoryLocation::GpuOnly)?,
                scratch_bytes,
            ));
        }
        if prints && self.log.is_none() {
            let log = Block::new(
                &self.context.gpu,
                4 * printing::LOG_WORDS as u64,
                ALIGN,
                MemoryLocation::GpuToCpu,
            )?;
            self.log.insert(log).mapped()[..4 * printing::HEADER_WORDS].fill(0);
        }
        let record = parameters.len().next_multiple_of(4);
        let bytes = record + if can_fail { fault::RECORD_BYTES } else { 0 };
        let at = self.reserve(bytes, if parameters.is_empty() { 4 } else { ALIGN as usize })?;
        self.staging.mapped()[at..][..parameters.len()].copy_from_slice(parameters);
        if can_fail {
            self.staging.mapped()[at + record..][..fault::HEADER_BYTES].fill(0);
            self.batch()?.records.push((at + record, variant.clone(), shape.block));
        }
        let batch = self.batch()?;
        batch.threads += threads;
        batch.prints |= prints;
        let start = self.staging.address + at as u64;
        Ok(Addresses {
            parameters: start,
            fault: start + record as u64,
            log: self.log.as_ref().map_or(0, |log| log.address),
            scratch: self.scratch.as_ref().map_or(0, |scratch| scratch.0.address),
        })
    }

    /// Records a command, and a barrier that shows its writes to all later ones and to the host.
    pub(crate) fn record(&mut self, command: impl FnOnce(&ash::Device, vk::CommandBuffer)) -> Result<()> {
        use vk::{AccessFlags as Access, PipelineStageFlags as Stage};
        self.batch()?.commands += 1;
        let device = &self.context.gpu.device;
        command(device, self.commands);
        let (stages, writes) =
            (Stage::COMPUTE_SHADER | Stage::TRANSFER, Access::SHADER_WRITE | Access::TRANSFER_WRITE);
        let reads = Access::SHADER_READ | Access::TRANSFER_READ | Access::HOST_READ;
        let barrier = vk::MemoryBarrier::default().src_access_mask(writes).dst_access_mask(reads | writes);
        // SAFETY: the commands are being recorded.
        unsafe {
            device.cmd_pipeline_barrier(
                self.commands,
                stages,
                stages | Stage::HOST,
                Default::default(),
                &[barrier],
                &[],
                &[],
            )
        };
        Ok(())
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // Whoever wants to hear of a fault waits first.
        let _ = self.wait();
        let device = &self.context.gpu.device;
        // SAFETY: nothing is in flight, and null handles are ignored.
        unsafe {
            device.destroy_fence(self.fence, None);
            device.destroy_command_pool(self.pool, None);
        }
    }
}
