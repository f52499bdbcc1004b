//! Command buffers.

use std::ffi::c_void;
use std::sync::{Arc, Mutex, MutexGuard};

use ash::vk;

use super::handle::Object;
use super::pipeline::{Layout, Pipeline};
use super::slice;
use crate::descriptors::Descriptors;
use crate::lock;
use crate::profile::Profile;
use crate::queue::{Command, Signal};
use crate::stop::{require, stop, unknown};

pub struct Pool(Mutex<Vec<vk::CommandBuffer>>);

pub struct Recording {
    profile: &'static Profile,
    pub commands: Vec<Command>,
    /// Set when its last submission has ended.
    pub done: Option<Arc<Signal>>,
    pipeline: vk::Pipeline,
    set: Option<BoundSet>,
    push_constants: Vec<u8>,
}

struct BoundSet {
    /// The pipeline layout that it was bound with.
    layout: Layout,
    descriptors: Arc<Descriptors>,
}

impl Recording {
    fn reset(&mut self) {
        let is_idle = self.done.take().is_none_or(|done| *lock(&done.is_set));
        require(is_idle, "a command buffer is reset or destroyed while it is pending");
        self.commands.clear();
        self.pipeline = vk::Pipeline::null();
        self.set = None;
        // Push constants are undefined until they are written.
        fastrand::Rng::with_seed(0).fill(&mut self.push_constants);
    }

    /// The bound descriptors, if a pipeline uses any.
    fn descriptors_for(&self, pipeline: &Pipeline) -> Option<Arc<Descriptors>> {
        let used = &pipeline.compiled.program.bindings;
        if used.is_empty() {
            return None;
        }
        let Some(set) = &self.set else { stop("invalid use of Vulkan: a dispatch has no descriptor set") };
        require(
            set.layout == pipeline.layout,
            "a descriptor set was bound with a layout that is not compatible with the pipeline's",
        );
        for &binding in used {
            require(
                set.descriptors.get(binding).is_some(),
                format_args!("a dispatch uses binding {binding}, which has not been written"),
            );
        }
        Some(set.descriptors.clone())
    }
}

unsafe fn recording<'a>(buffer: vk::CommandBuffer) -> MutexGuard<'a, Recording> {
    lock(buffer.get())
}

pub unsafe extern "system" fn create_pool(
    _: vk::Device,
    _: *const vk::CommandPoolCreateInfo,
    _: *const vk::AllocationCallbacks,
    out: *mut vk::CommandPool,
) -> vk::Result {
    vk::CommandPool::deliver(Pool(Mutex::default()), out)
}

pub unsafe extern "system" fn reset_pool(
    _: vk::Device,
    pool: vk::CommandPool,
    _: vk::CommandPoolResetFlags,
) -> vk::Result {
    lock(&pool.get().0).iter().for_each(|&buffer| recording(buffer).reset());
    vk::Result::SUCCESS
}

pub unsafe extern "system" fn destroy_pool(
    _: vk::Device,
    pool: vk::CommandPool,
    _: *const vk::AllocationCallbacks,
) {
    let Some(Pool(buffers)) = pool.take() else { return };
    for &buffer in lock(&buffers).iter() {
        recording(buffer).reset();
        buffer.take();
    }
}

pub unsafe extern "system" fn allocate(
    device: vk::Device,
    description: *const vk::CommandBufferAllocateInfo,
    out: *mut vk::CommandBuffer,
) -> vk::Result {
    let (description, profile) = (&*description, device.get().settings.profile);
    for index in 0..description.command_buffer_count as usize {
        let buffer = vk::CommandBuffer::create(Mutex::new(Recording {
            profile,
            commands: Vec::new(),
            done: None,
            pipeline: vk::Pipeline::null(),
            set: None,
            push_constants: vec![0; profile.push_constant_bytes as usize],
        }));
        lock(&description.command_pool.get().0).push(buffer);
        *out.add(index) = buffer;
    }
    vk::Result::SUCCESS
}

pub unsafe extern "system" fn begin(
    buffer: vk::CommandBuffer,
    _: *const vk::CommandBufferBeginInfo,
) -> vk::Result {
    recording(buffer).reset();
    vk::Result::SUCCESS
}

pub extern "system" fn end(_: vk::CommandBuffer) -> vk::Result {
    vk::Result::SUCCESS
}

pub unsafe extern "system" fn bind_pipeline(
    buffer: vk::CommandBuffer,
    _: vk::PipelineBindPoint,
    pipeline: vk::Pipeline,
) {
    recording(buffer).pipeline = pipeline;
}

pub unsafe extern "system" fn bind_descriptor_sets(
    buffer: vk::CommandBuffer,
    point: vk::PipelineBindPoint,
    layout: vk::PipelineLayout,
    first: u32,
    count: u32,
    sets: *const vk::DescriptorSet,
    dynamic_offsets: u32,
    _: *const u32,
) {
    if point != vk::PipelineBindPoint::COMPUTE {
        unknown(format_args!("a descriptor set for {point:?}"));
    }
    require(first == 0 && count == 1, "descriptor sets are bound that their layout does not have");
    require(dynamic_offsets == 0, "dynamic offsets are given, and no descriptor takes one");
    require(*sets != vk::DescriptorSet::null(), "a null descriptor set is bound");
    let layout = layout.get().clone();
    let set = (*sets).get();
    require(layout.set.as_ref() == Some(&set.layout), "a descriptor set is bound with another set's layout");
    let descriptors = lock(&set.descriptors).clone();
    recording(buffer).set = Some(BoundSet { layout, descriptors });
}

pub unsafe extern "system" fn push_constants(
    buffer: vk::CommandBuffer,
    layout: vk::PipelineLayout,
    _: vk::ShaderStageFlags,
    offset: u32,
    size: u32,
    values: *const c_void,
) {
    let range = offset as usize..(offset + size) as usize;
    require(range.end <= layout.get().push_constant_bytes, "push constants are outside their layout");
    recording(buffer).push_constants[range].copy_from_slice(slice(values.cast(), size));
}

pub unsafe extern "system" fn dispatch(buffer: vk::CommandBuffer, x: u32, y: u32, z: u32) {
    dispatch_base(buffer, 0, 0, 0, x, y, z);
}

pub unsafe extern "system" fn dispatch_base(
    buffer: vk::CommandBuffer,
    first_x: u32,
    first_y: u32,
    first_z: u32,
    x: u32,
    y: u32,
    z: u32,
) {
    let (base, count, mut recording) = ([first_x, first_y, first_z], [x, y, z], recording(buffer));
    require(recording.pipeline != vk::Pipeline::null(), "a dispatch has no pipeline");
    let pipeline = recording.pipeline.get();
    require(base == [0; 3] || pipeline.takes_base, "a pipeline was not created for dispatches with a base");
    let limits = [recording.profile.workgroups_in_x, 65535, 65535];
    let fits = |axis: usize| base[axis].checked_add(count[axis]).is_some_and(|end| end <= limits[axis]);
    require((0..3).all(fits), "a dispatch exceeds maxComputeWorkGroupCount");
    let push_constants = recording.push_constants[..pipeline.compiled.program.push_constant_bytes].to_vec();
    let descriptors = recording.descriptors_for(pipeline);
    recording.commands.push(Command::Dispatch {
        pipeline: pipeline.compiled.clone(),
        descriptors,
        push_constants,
        base,
        count,
    });
}

pub unsafe extern "system" fn copy(
    buffer: vk::CommandBuffer,
    from: vk::Buffer,
    to: vk::Buffer,
    count: u32,
    regions: *const vk::BufferCopy,
) {
    for &vk::BufferCopy { src_offset, dst_offset, size } in slice(regions, count) {
        require(size > 0, "a copy is empty");
        require(
            from != to || src_offset.abs_diff(dst_offset) >= size,
            "a copy's source and its target overlap",
        );
        recording(buffer).commands.push(Command::Copy {
            from: (from.get().bound(vk::BufferUsageFlags::TRANSFER_SRC), src_offset),
            to: (to.get().bound(vk::BufferUsageFlags::TRANSFER_DST), dst_offset),
            bytes: size,
        });
    }
}

pub unsafe extern "system" fn fill(
    buffer: vk::CommandBuffer,
    target: vk::Buffer,
    offset: u64,
    size: u64,
    word: u32,
) {
    let target = target.get().bound(vk::BufferUsageFlags::TRANSFER_DST);
    let bytes = if size == vk::WHOLE_SIZE { target.size.saturating_sub(offset) / 4 * 4 } else { size };
    require(offset.is_multiple_of(4) && bytes.is_multiple_of(4) && size > 0, "a fill is not of whole words");
    recording(buffer).commands.push(Command::Fill { buffer: target, offset, bytes, word });
}

/// Only what orders shaders is simulated. The validation layer checks the barriers around transfers.
pub unsafe extern "system" fn barrier(
    buffer: vk::CommandBuffer,
    source: vk::PipelineStageFlags,
    destination: vk::PipelineStageFlags,
    _: vk::DependencyFlags,
    count: u32,
    barriers: *const vk::MemoryBarrier,
    buffer_barriers: u32,
    _: *const vk::BufferMemoryBarrier,
    image_barriers: u32,
    _: *const vk::ImageMemoryBarrier,
) {
    use vk::{AccessFlags as Access, PipelineStageFlags as Stage};
    if buffer_barriers + image_barriers > 0 {
        unknown("a barrier for one buffer or image");
    }
    let has_shaders = |stages: Stage| stages.intersects(Stage::COMPUTE_SHADER | Stage::ALL_COMMANDS);
    let shows_writes = |barrier: &vk::MemoryBarrier| {
        barrier.src_access_mask.intersects(Access::SHADER_WRITE | Access::MEMORY_WRITE)
            && barrier.dst_access_mask.intersects(Access::SHADER_READ | Access::MEMORY_READ)
    };
    if has_shaders(source) && has_shaders(destination) && slice(barriers, count).iter().any(shows_writes) {
        recording(buffer).commands.push(Command::ShaderBarrier);
    }
}

pub unsafe extern "system" fn reset_queries(
    buffer: vk::CommandBuffer,
    pool: vk::QueryPool,
    first: u32,
    count: u32,
) {
    recording(buffer)
        .commands
        .push(Command::ResetQueries(pool.get().clone(), first as usize..(first + count) as usize));
}

pub unsafe extern "system" fn timestamp(
    buffer: vk::CommandBuffer,
    _: vk::PipelineStageFlags,
    pool: vk::QueryPool,
    query: u32,
) {
    recording(buffer).commands.push(Command::Timestamp(pool.get().clone(), query as usize));
}
