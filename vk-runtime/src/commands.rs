//! A command buffer that is recorded, submitted and waited for, over and over.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use ash::vk;

use crate::device::Context;
use crate::error::{During, Error, Result};
use crate::gpu::{Gpu, lock};
use crate::memory::{ALIGN, Allocation, Location};

pub struct Commands {
    gpu: Arc<Gpu>,
    pool: vk::CommandPool,
    buffer: vk::CommandBuffer,
    fence: vk::Fence,
    /// The last command of each submission sets this. Vulkan lets a wait succeed on a lost device.
    receipt: Allocation,
}

impl Commands {
    pub fn new(context: &Context) -> Result<Commands> {
        let mut commands = Commands {
            gpu: context.gpu.clone(),
            pool: vk::CommandPool::null(),
            buffer: vk::CommandBuffer::null(),
            fence: vk::Fence::null(),
            receipt: context.allocator.allocate(Location::Host, 4, ALIGN)?,
        };
        let device = &context.gpu.device;
        // SAFETY: the descriptions are complete, and `drop` destroys whatever has been created.
        unsafe {
            let pool = vk::CommandPoolCreateInfo::default().queue_family_index(context.gpu.queue_family);
            commands.pool = device.create_command_pool(&pool, None).during("vkCreateCommandPool")?;
            let buffers =
                vk::CommandBufferAllocateInfo::default().command_pool(commands.pool).command_buffer_count(1);
            commands.buffer =
                device.allocate_command_buffers(&buffers).during("vkAllocateCommandBuffers")?[0];
            commands.fence = device.create_fence(&Default::default(), None).during("vkCreateFence")?;
        }
        Ok(commands)
    }

    /// Forgets what has been recorded, and starts anew.
    pub fn begin(&mut self) -> Result<()> {
        let device = &self.gpu.device;
        let begin = vk::CommandBufferBeginInfo::default().flags(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT);
        // SAFETY: the last submission has been waited for.
        unsafe {
            device.reset_command_pool(self.pool, Default::default()).during("vkResetCommandPool")?;
            device.begin_command_buffer(self.buffer, &begin).during("vkBeginCommandBuffer")
        }
    }

    /// Records a command, and a barrier that shows its writes to all later ones and to the host.
    pub fn record(&mut self, command: impl FnOnce(&ash::Device, vk::CommandBuffer)) {
        use vk::{AccessFlags as Access, PipelineStageFlags as Stage};
        let device = &self.gpu.device;
        command(device, self.buffer);
        let stages = Stage::COMPUTE_SHADER | Stage::TRANSFER;
        let writes = Access::SHADER_WRITE | Access::TRANSFER_WRITE;
        let reads = Access::SHADER_READ | Access::TRANSFER_READ | Access::HOST_READ;
        let barrier = vk::MemoryBarrier::default()
            .src_access_mask(writes)
            .dst_access_mask(reads | writes | Access::HOST_WRITE);
        let flags = vk::DependencyFlags::empty();
        // SAFETY: the commands are being recorded.
        unsafe {
            device.cmd_pipeline_barrier(
                self.buffer,
                stages,
                stages | Stage::HOST,
                flags,
                &[barrier],
                &[],
                &[],
            )
        };
    }

    /// Runs what has been recorded, and gives the time that this took. After any failure nobody knows what memory
    /// holds, so the device counts as lost from then on.
    pub fn run(&mut self) -> Result<Duration> {
        self.gpu.check_alive()?;
        self.submit_and_wait().map_err(|error| self.gpu.lose(error))
    }

    fn submit_and_wait(&mut self) -> Result<Duration> {
        let receipt = self.receipt.region();
        self.receipt.mapped()[0] = 0;
        // SAFETY: the word is aligned, and outlives the submission.
        self.record(|device, buffer| unsafe {
            device.cmd_fill_buffer(buffer, receipt.buffer, receipt.offset, 4, u32::MAX)
        });

        let device = &self.gpu.device;
        let buffers = [self.buffer];
        let submission = vk::SubmitInfo::default().command_buffers(&buffers);
        let start = Instant::now();
        // SAFETY: the commands are being recorded, the fence is not in use, and the queue is locked.
        unsafe {
            device.end_command_buffer(self.buffer).during("vkEndCommandBuffer")?;
            device.reset_fences(&[self.fence]).during("vkResetFences")?;
            let submitted = device.queue_submit(*lock(&self.gpu.queue), &[submission], self.fence);
            submitted.during("vkQueueSubmit")?;
            device.wait_for_fences(&[self.fence], true, u64::MAX).during("vkWaitForFences")?;
        }

        // A driver over a mock of its hardware never runs anything, and is not lost for that.
        let has_run = self.receipt.mapped()[0] != 0;
        let had_run_before = self.gpu.has_run.fetch_or(has_run, Ordering::Relaxed);
        if had_run_before && !has_run {
            return Err(Error::lost());
        }
        Ok(start.elapsed())
    }
}

impl Drop for Commands {
    fn drop(&mut self) {
        // SAFETY: nothing is in flight, and null handles are ignored.
        unsafe {
            self.gpu.device.destroy_fence(self.fence, None);
            self.gpu.device.destroy_command_pool(self.pool, None);
        }
    }
}
