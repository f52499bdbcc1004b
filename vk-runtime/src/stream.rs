//! An ordered queue of copies and launches.

use std::sync::Arc;

use ash::vk;
use bytemuck::Pod;
use gpu_allocator::MemoryLocation;
use ptxvk_translator::description::Fault;

use crate::Buffer;
use crate::device::{ALIGN, Context};
use crate::error::{During, Error, Result};
use crate::gpu::{Block, lock};

/// The size of a stream's host-visible memory, through which all copies are staged, on every device alike.
const SCRATCH_BYTES: usize = 8 << 20;

/// The most threads that are handed to the device at once, to stay clear of GPU watchdogs.
pub(crate) const SUBMISSION_THREADS: u64 = 1 << 26;

/// Copies and launches that run in order, each seeing what those before it wrote.
///
/// Work is collected, and handed to the device when the stream is waited for, read from or dropped, or has
/// collected enough.
pub struct Stream {
    pub(crate) context: Arc<Context>,
    pool: vk::CommandPool,
    commands: vk::CommandBuffer,
    fence: vk::Fence,
    scratch: Block,
    batch: Option<Batch>,
}

/// The work that has been collected.
#[derive(Default)]
struct Batch {
    number: u64,
    scratch_used: usize,
    threads: u64,
    /// The fault word of each dispatch, in the scratch memory, and its kernel.
    fault_words: Vec<(usize, Arc<str>)>,
}

impl Stream {
    pub(crate) fn new(context: &Arc<Context>) -> Result<Stream> {
        let scratch = Block::new(&context.gpu, SCRATCH_BYTES as u64, ALIGN, MemoryLocation::GpuToCpu)?;
        let (pool, commands, fence) = Default::default();
        let mut stream = Stream { context: context.clone(), pool, commands, fence, scratch, batch: None };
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

    /// Queues a copy to the start of a buffer. `data` is not needed after the call.
    pub fn write<T: Pod>(&mut self, buffer: &Buffer, data: &[T]) -> Result<()> {
        self.context.check_owns(&buffer.context, "buffer")?;
        let bytes: &[u8] = bytemuck::cast_slice(data);
        let (target, start) = buffer.slice(..bytes.len() as u64)?.raw();
        for (chunk, to) in bytes.chunks(SCRATCH_BYTES).zip((start..).step_by(SCRATCH_BYTES)) {
            let at = self.reserve(chunk.len(), 16)?;
            self.scratch.mapped()[at..][..chunk.len()].copy_from_slice(chunk);
            self.copy((self.scratch.buffer, self.scratch.start + at as u64), (target, to), chunk.len())?;
        }
        Ok(())
    }

    /// Waits for the stream, and gives the whole elements that a buffer then holds.
    pub fn read<T: Pod>(&mut self, buffer: &Buffer) -> Result<Vec<T>> {
        self.context.check_owns(&buffer.context, "buffer")?;
        let mut data = vec![T::zeroed(); (buffer.size() as usize).checked_div(size_of::<T>()).unwrap_or(0)];
        let (source, start) = buffer.raw();
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut data);
        for (chunk, from) in bytes.chunks_mut(SCRATCH_BYTES).zip((start..).step_by(SCRATCH_BYTES)) {
            let at = self.reserve(chunk.len(), 16)?;
            self.copy((source, from), (self.scratch.buffer, self.scratch.start + at as u64), chunk.len())?;
            self.wait()?;
            chunk.copy_from_slice(&self.scratch.mapped()[at..][..chunk.len()]);
        }
        self.wait().map(|()| data)
    }

    /// Waits until all that has been queued is done, and reports the first fault in it.
    pub fn wait(&mut self) -> Result<()> {
        let Some(batch) = self.batch.take() else { return Ok(()) };
        let submitted = self.submit();
        self.context.retirement.close_batch(batch.number);
        submitted?;
        let scratch = self.scratch.mapped();
        let fault = |(at, kernel): (usize, Arc<str>)| {
            let fault = Fault::from_code(bytemuck::pod_read_unaligned(&scratch[at..][..4]))?;
            Some(Error::Fault { kernel: kernel.to_string(), fault })
        };
        batch.fault_words.into_iter().find_map(fault).map_or(Ok(()), Err)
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

    /// Scratch memory until the end of the batch, for which it waits if there is no room.
    fn reserve(&mut self, bytes: usize, align: usize) -> Result<usize> {
        if self.batch()?.scratch_used.next_multiple_of(align) + bytes > SCRATCH_BYTES {
            self.wait()?;
        }
        let batch = self.batch()?;
        let start = batch.scratch_used.next_multiple_of(align);
        batch.scratch_used = start + bytes;
        Ok(start)
    }

    /// Makes room in a batch for a dispatch. Returns the addresses of its parameters and its fault word.
    pub(crate) fn prepare_dispatch(
        &mut self,
        kernel: &Arc<str>,
        threads: u64,
        parameters: &[u8],
    ) -> Result<(u64, u64)> {
        if self.batch()?.threads + threads > SUBMISSION_THREADS {
            self.wait()?;
        }
        let fault_offset = parameters.len().next_multiple_of(4);
        let at = self.reserve(fault_offset + 4, if parameters.is_empty() { 4 } else { ALIGN as usize })?;
        self.scratch.mapped()[at..][..parameters.len()].copy_from_slice(parameters);
        self.scratch.mapped()[at + fault_offset..][..4].fill(0);
        let batch = self.batch()?;
        batch.threads += threads;
        batch.fault_words.push((at + fault_offset, kernel.clone()));
        let address = self.scratch.address + at as u64;
        Ok((address, address + fault_offset as u64))
    }

    /// Records a command, and a barrier that shows its writes to all later ones and to the host.
    pub(crate) fn record(&mut self, command: impl FnOnce(&ash::Device, vk::CommandBuffer)) -> Result<()> {
        use vk::{AccessFlags as Access, PipelineStageFlags as Stage};
        self.batch()?;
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

    fn copy(&mut self, from: (vk::Buffer, u64), to: (vk::Buffer, u64), bytes: usize) -> Result<()> {
        let region = vk::BufferCopy { src_offset: from.1, dst_offset: to.1, size: bytes as u64 };
        // SAFETY: both ranges are inside their buffers, which differ, and which outlive the batch.
        self.record(|device, commands| unsafe { device.cmd_copy_buffer(commands, from.0, to.0, &[region]) })
    }

    /// Clears a new allocation, which is whole words.
    pub(crate) fn zero(&mut self, buffer: &Buffer) -> Result<()> {
        let (raw, start) = buffer.raw();
        // SAFETY: the range is inside the buffer, which outlives the batch.
        self.record(|device, commands| unsafe {
            device.cmd_fill_buffer(commands, raw, start, buffer.size(), 0)
        })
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
