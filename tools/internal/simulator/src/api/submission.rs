//! Submitting work, and learning of its end.

use std::ffi::c_void;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use ash::vk::{self, Handle};

use super::handle::Object;
use super::slice;
use crate::lock;
use crate::queue::Signal;
use crate::stop::{require, unknown};

unsafe fn unless_lost(device: vk::Device, result: vk::Result) -> vk::Result {
    if device.get().engine.is_lost() { vk::Result::ERROR_DEVICE_LOST } else { result }
}

/// It succeeds on a lost device too, as Vulkan allows.
pub unsafe extern "system" fn submit(
    queue: vk::Queue,
    count: u32,
    batches: *const vk::SubmitInfo,
    fence: vk::Fence,
) -> vk::Result {
    let in_use = queue.get().in_use.try_lock();
    require(in_use.is_ok(), "two threads submit to one queue at once");
    let done = Arc::new(Signal::default());
    let mut commands = Vec::new();
    for batch in slice(batches, count) {
        for &buffer in slice(batch.p_command_buffers, batch.command_buffer_count) {
            let mut recording = lock(buffer.get());
            commands.extend_from_slice(&recording.commands);
            recording.done = Some(done.clone());
        }
    }
    let fence = (!fence.is_null()).then(|| fence.get().clone());
    require(
        fence.as_ref().is_none_or(|fence| !*lock(&fence.is_set)),
        "a submission's fence is signalled already",
    );
    queue.get().submit(commands, [done].into_iter().chain(fence).collect());
    vk::Result::SUCCESS
}

pub unsafe extern "system" fn wait_for_queue(queue: vk::Queue) -> vk::Result {
    queue.get().wait_idle();
    if queue.get().is_lost() { vk::Result::ERROR_DEVICE_LOST } else { vk::Result::SUCCESS }
}

pub unsafe extern "system" fn wait_for_device(device: vk::Device) -> vk::Result {
    device.get().queues.values().for_each(|queue| queue.get().wait_idle());
    unless_lost(device, vk::Result::SUCCESS)
}

pub unsafe extern "system" fn create_fence(
    _: vk::Device,
    description: *const vk::FenceCreateInfo,
    _: *const vk::AllocationCallbacks,
    out: *mut vk::Fence,
) -> vk::Result {
    let fence = Signal::default();
    *lock(&fence.is_set) = (*description).flags.contains(vk::FenceCreateFlags::SIGNALED);
    vk::Fence::deliver(Arc::new(fence), out)
}

pub unsafe extern "system" fn reset_fences(
    _: vk::Device,
    count: u32,
    fences: *const vk::Fence,
) -> vk::Result {
    slice(fences, count).iter().for_each(|fence| *lock(&fence.get().is_set) = false);
    vk::Result::SUCCESS
}

pub unsafe extern "system" fn fence_status(device: vk::Device, fence: vk::Fence) -> vk::Result {
    let is_set = *lock(&fence.get().is_set);
    unless_lost(device, if is_set { vk::Result::SUCCESS } else { vk::Result::NOT_READY })
}

pub unsafe extern "system" fn wait_for_fences(
    device: vk::Device,
    count: u32,
    fences: *const vk::Fence,
    _: vk::Bool32,
    nanoseconds: u64,
) -> vk::Result {
    let [fence] = slice(fences, count) else { unknown("a wait for several fences") };
    let is_set = fence.get().wait(Duration::from_nanos(nanoseconds));
    unless_lost(device, if is_set { vk::Result::SUCCESS } else { vk::Result::TIMEOUT })
}

pub unsafe extern "system" fn create_queries(
    _: vk::Device,
    description: *const vk::QueryPoolCreateInfo,
    _: *const vk::AllocationCallbacks,
    out: *mut vk::QueryPool,
) -> vk::Result {
    let vk::QueryPoolCreateInfo { query_type, query_count, .. } = *description;
    if query_type != vk::QueryType::TIMESTAMP {
        unknown(format_args!("a query of the type {query_type:?}"));
    }
    vk::QueryPool::deliver(Arc::new(Mutex::new(vec![None; query_count as usize])), out)
}

pub unsafe extern "system" fn query_results(
    device: vk::Device,
    pool: vk::QueryPool,
    first: u32,
    count: u32,
    _: usize,
    out: *mut c_void,
    stride: u64,
    flags: vk::QueryResultFlags,
) -> vk::Result {
    let waits = flags.contains(vk::QueryResultFlags::WAIT);
    if flags & !vk::QueryResultFlags::WAIT != vk::QueryResultFlags::TYPE_64 {
        unknown(format_args!("a query's result with {flags:?}"));
    }
    if waits {
        let _ = wait_for_device(device);
    }
    for (index, ticks) in lock(pool.get())[first as usize..][..count as usize].iter().enumerate() {
        let Some(ticks) = ticks else {
            require(!waits || device.get().engine.is_lost(), "a wait is for a query that nothing writes");
            return unless_lost(device, vk::Result::NOT_READY);
        };
        out.byte_add(index * stride as usize).cast::<u64>().write_unaligned(*ticks);
    }
    unless_lost(device, vk::Result::SUCCESS)
}
