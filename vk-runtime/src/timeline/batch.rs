//! A command buffer with a fence: it is recorded from a plan, submitted, waited for, and used again.
//!
//! The fence is the runtime's only primitive of synchronisation with the device, and no other file knows of it.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use ash::vk;
use ptxvk_translator::fault::{self, Fault};

use super::backlog::{BATCH_STAGING_BYTES, Plan, Step};
use super::work::{Launch, Staged};
use crate::bound::spare_high_words;
use crate::descriptors::{Sets, record_binding};
use crate::error::{During, Error, Result};
use crate::gpu::{Gpu, lock};
use crate::memory::{ALIGN, Allocation, Allocator, Block, Location};
use crate::pipeline::record_dispatch;
use crate::queues::Lease;
use crate::variant::Variant;

/// The last command of a batch sets the word at this offset of its staging memory. Vulkan lets a wait succeed on a
/// lost device.
const RECEIPT: usize = BATCH_STAGING_BYTES;
/// Where the timestamps go on a device whose host must not ask for them.
const TIMESTAMPS: usize = RECEIPT + 8;
const STAGING_BYTES: usize = TIMESTAMPS + size_of::<[u64; 2]>();

/// The queries of a batch.
const START: u32 = 0;
const END: u32 = 1;

/// The most batches that are kept for later use.
const SPARE_BATCHES: usize = 32;

/// The batches of a device that no stream is using.
pub struct SpareBatches(Mutex<Vec<Batch>>);

impl SpareBatches {
    /// A device has one batch from the start, so a stream that can make no other always has one to wait for.
    pub fn new(gpu: &Arc<Gpu>, allocator: &Arc<Allocator>) -> Result<SpareBatches> {
        Ok(SpareBatches(Mutex::new(vec![Batch::new(gpu, allocator)?])))
    }

    pub fn take(&self, gpu: &Arc<Gpu>, allocator: &Arc<Allocator>) -> Result<Batch> {
        gpu.check_alive()?;
        let spare = lock(&self.0).pop();
        spare.map_or_else(|| Batch::new(gpu, allocator), Ok)
    }

    pub fn give_back(&self, batch: Batch) {
        let mut spare = lock(&self.0);
        if spare.len() < SPARE_BATCHES {
            spare.push(batch);
        }
    }
}

pub struct Batch {
    gpu: Arc<Gpu>,
    pool: vk::CommandPool,
    commands: vk::CommandBuffer,
    fence: vk::Fence,
    queries: vk::QueryPool,
    staging: Allocation,
    /// The block of the staging memory, on a device that binds memory.
    staging_block: Option<Arc<Block>>,
    sets: Sets,
    is_timed: bool,
    /// Of the dispatches that can fail.
    fault_records: Vec<FaultRecord>,
}

struct FaultRecord {
    /// In the staging memory.
    offset: usize,
    step: usize,
}

/// When a batch ran, by the device's clock.
pub struct Timestamps {
    pub duration: Duration,
    pub end: Duration,
}

impl Batch {
    fn new(gpu: &Arc<Gpu>, allocator: &Arc<Allocator>) -> Result<Batch> {
        let staging = allocator.allocate(Location::Staging, STAGING_BYTES as u64, ALIGN)?;
        let mut batch = Batch {
            gpu: gpu.clone(),
            pool: vk::CommandPool::null(),
            commands: vk::CommandBuffer::null(),
            fence: vk::Fence::null(),
            queries: vk::QueryPool::null(),
            staging_block: gpu.binds_memory().then(|| allocator.block_of(staging.region().address)).flatten(),
            staging,
            sets: Sets::new(gpu),
            is_timed: false,
            fault_records: Vec::new(),
        };
        let device = &gpu.device;
        let pool = vk::CommandPoolCreateInfo::default().queue_family_index(gpu.queue_family);
        let queries = vk::QueryPoolCreateInfo::default().query_type(vk::QueryType::TIMESTAMP).query_count(2);
        // SAFETY: the descriptions are complete, and `drop` destroys whatever has been created.
        unsafe {
            batch.pool = device.create_command_pool(&pool, None).during("vkCreateCommandPool")?;
            let buffers =
                vk::CommandBufferAllocateInfo::default().command_pool(batch.pool).command_buffer_count(1);
            batch.commands = device.allocate_command_buffers(&buffers).during("vkAllocateCommandBuffers")?[0];
            batch.fence = device.create_fence(&Default::default(), None).during("vkCreateFence")?;
            batch.queries = device.create_query_pool(&queries, None).during("vkCreateQueryPool")?;
        }
        Ok(batch)
    }

    /// The plan must be kept until [`Batch::wait`] has returned.
    pub fn submit(&mut self, plan: &Plan, is_timed: bool, queue: &Lease) -> Result<()> {
        self.is_timed = is_timed && self.gpu.clock.has_timestamps();
        self.begin()?;
        self.record_steps(plan)?;
        self.end()?;

        let buffers = [self.commands];
        let submission = vk::SubmitInfo::default().command_buffers(&buffers);
        // SAFETY: the commands are complete, the fence is not in use, and the queue is locked.
        unsafe {
            self.gpu.device.reset_fences(&[self.fence]).during("vkResetFences")?;
            self.gpu.device.queue_submit(*queue.lock(), &[submission], self.fence).during("vkQueueSubmit")
        }
    }

    fn begin(&mut self) -> Result<()> {
        self.fault_records.clear();
        self.sets.reset()?;
        self.staging.mapped()[RECEIPT..STAGING_BYTES].fill(0);
        let device = &self.gpu.device;
        let begin = vk::CommandBufferBeginInfo::default().flags(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT);
        // SAFETY: the last submission has been waited for, and the queries are reset before they are written.
        unsafe {
            device.reset_command_pool(self.pool, Default::default()).during("vkResetCommandPool")?;
            device.begin_command_buffer(self.commands, &begin).during("vkBeginCommandBuffer")?;
            if self.is_timed {
                device.cmd_reset_query_pool(self.commands, self.queries, START, 2);
                device.cmd_write_timestamp(
                    self.commands,
                    vk::PipelineStageFlags::ALL_COMMANDS,
                    self.queries,
                    START,
                );
            }
        }
        Ok(())
    }

    fn record_steps(&mut self, plan: &Plan) -> Result<()> {
        let mut staging_offset = 0;
        let mut push = Vec::new();
        for (index, step) in plan.steps.iter().enumerate() {
            match step {
                Step::Dispatch(launch, part) => {
                    let mut staged = self.stage(launch, staging_offset, index);
                    self.bind(launch, &mut staged)?;
                    staging_offset += launch.staging_bytes();
                    let workgroups = launch.push_constants(*part, &staged, &mut push)?;
                    let pipeline = launch.pipeline()?;
                    let layout = launch.variant.shader.layout;
                    // SAFETY: the commands are being recorded, and the plan keeps the launch's variant.
                    unsafe {
                        record_dispatch(&self.gpu.device, self.commands, pipeline, layout, &push, workgroups)
                    };
                }
                Step::Command(command) => (command.record)(&self.gpu.device, self.commands),
            }
            self.record_barrier();
        }
        Ok(())
    }

    /// Lays out a dispatch's parameters and its fault record, from an offset in the staging memory on.
    fn stage(&mut self, launch: &Launch, offset: usize, step: usize) -> Staged {
        let parameters = launch.staged_parameters();
        let record = offset + parameters.len().next_multiple_of(ALIGN as usize);
        let staging = self.staging.mapped();
        staging[offset..][..parameters.len()].copy_from_slice(parameters);
        if launch.variant.can_fail {
            staging[record..][..fault::HEADER_BYTES].fill(0);
            self.fault_records.push(FaultRecord { offset: record, step });
        }
        let start = self.staging.region().address;
        Staged { parameters: start + offset as u64, fault: start + record as u64, spare_high_words: 0 }
    }

    /// Binds a dispatch's storage buffers, if it has any.
    fn bind(&mut self, launch: &Launch, staged: &mut Staged) -> Result<()> {
        let Variant { set_layout: Some(set_layout), description, shader, .. } = &*launch.variant else {
            return Ok(());
        };
        let (Some(bindings), Some(staging)) = (&description.bindings, &self.staging_block) else {
            return Ok(());
        };
        staged.spare_high_words = spare_high_words(&launch.bound[bindings.direct.len()..], staging);
        let buffers: Vec<_> = launch.bound.iter().map(|buffer| buffer.block(staging).descriptor()).collect();
        let set = self.sets.add(set_layout, &buffers)?;
        // SAFETY: the commands are being recorded, and the set lasts until the batch is begun again.
        unsafe { record_binding(&self.gpu.device, self.commands, shader.layout, set) };
        Ok(())
    }

    fn end(&mut self) -> Result<()> {
        let (device, staging) = (&self.gpu.device, self.staging.region());
        // SAFETY: the commands are being recorded, and what they write is aligned and in the staging memory.
        unsafe {
            if self.is_timed {
                device.cmd_write_timestamp(
                    self.commands,
                    vk::PipelineStageFlags::ALL_COMMANDS,
                    self.queries,
                    END,
                );
            }
            if self.is_timed && self.gpu.clock.timer.asking_waits {
                device.cmd_copy_query_pool_results(
                    self.commands,
                    self.queries,
                    START,
                    2,
                    staging.buffer,
                    staging.offset + TIMESTAMPS as u64,
                    size_of::<u64>() as u64,
                    vk::QueryResultFlags::TYPE_64 | vk::QueryResultFlags::WAIT,
                );
            }
            device.cmd_fill_buffer(
                self.commands,
                staging.buffer,
                staging.offset + RECEIPT as u64,
                4,
                u32::MAX,
            );
            self.record_barrier();
            device.end_command_buffer(self.commands).during("vkEndCommandBuffer")
        }
    }

    /// Shows the writes so far to the host, and to all later commands on the queue, in later batches too.
    fn record_barrier(&self) {
        use vk::{AccessFlags as Access, PipelineStageFlags as Stage};
        let stages = Stage::COMPUTE_SHADER | Stage::TRANSFER;
        let writes = Access::SHADER_WRITE | Access::TRANSFER_WRITE;
        let reads = Access::SHADER_READ | Access::TRANSFER_READ | Access::HOST_READ;
        let barrier = vk::MemoryBarrier::default()
            .src_access_mask(writes)
            .dst_access_mask(reads | writes | Access::HOST_WRITE);
        let flags = vk::DependencyFlags::empty();
        // SAFETY: the commands are being recorded.
        unsafe {
            self.gpu.device.cmd_pipeline_barrier(
                self.commands,
                stages,
                stages | Stage::HOST,
                flags,
                &[barrier],
                &[],
                &[],
            )
        };
    }

    /// Waits until it has run.
    pub fn wait(&mut self) -> Result<()> {
        // SAFETY: the fence has been submitted.
        unsafe { self.gpu.device.wait_for_fences(&[self.fence], true, u64::MAX) }
            .during("vkWaitForFences")?;
        // A driver over a mock of its hardware never runs anything, and is not lost for that.
        let has_run = self.staging.mapped()[RECEIPT] != 0;
        let had_run_before = self.gpu.has_run.fetch_or(has_run, Ordering::Relaxed);
        if had_run_before && !has_run { Err(Error::lost()) } else { Ok(()) }
    }

    /// When it ran, if it was timed.
    pub fn timestamps(&mut self) -> Option<Timestamps> {
        if !self.is_timed {
            return None;
        }
        let mut ticks: [u64; 2] =
            bytemuck::pod_read_unaligned(&self.staging.mapped()[TIMESTAMPS..STAGING_BYTES]);
        if !self.gpu.clock.timer.asking_waits {
            let flags = vk::QueryResultFlags::TYPE_64;
            // SAFETY: the batch that wrote both queries has been waited for.
            unsafe { self.gpu.device.get_query_pool_results(self.queries, START, &mut ticks, flags) }.ok()?;
        }
        let [start, end] = ticks;
        Some(Timestamps { duration: self.gpu.clock.between(start, end), end: self.gpu.clock.time_of(end) })
    }

    /// The first fault of the plan that it has run.
    pub fn fault(&mut self, plan: &Plan) -> Option<Error> {
        let staging = self.staging.mapped();
        self.fault_records.iter().find_map(|record| {
            let Step::Dispatch(launch, _) = &plan.steps[record.step] else { return None };
            let description = &launch.variant.description;
            let fault = Fault::read(
                staging[record.offset..].first_chunk()?,
                &description.sources,
                launch.shape.block,
            )?;
            Some(Error::Fault { kernel: description.kernel.clone(), fault: Box::new(fault) })
        })
    }
}

impl Drop for Batch {
    fn drop(&mut self) {
        // SAFETY: it has been waited for or the device is lost, and null handles are ignored.
        unsafe {
            self.gpu.device.destroy_query_pool(self.queries, None);
            self.gpu.device.destroy_fence(self.fence, None);
            self.gpu.device.destroy_command_pool(self.pool, None);
        }
    }
}
