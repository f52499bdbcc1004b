//! Descriptor sets, their layouts and their pools. Each binding is one storage buffer.

use std::sync::{Arc, Mutex};

use ash::vk;

use super::handle::Object;
use super::slice;
use crate::descriptors::{Descriptor, Descriptors};
use crate::lock;
use crate::profile::Profile;
use crate::stop::{require, unknown};

/// Two that are equal are what Vulkan calls identically defined.
#[derive(Clone, PartialEq)]
pub struct SetLayout {
    /// The stages that can access each binding.
    pub stages: Vec<vk::ShaderStageFlags>,
}

pub struct Set {
    pub layout: SetLayout,
    pub descriptors: Mutex<Arc<Descriptors>>,
}

pub struct Pool {
    most_sets: usize,
    most_descriptors: usize,
    sets: Vec<vk::DescriptorSet>,
    /// In all of its sets.
    descriptors: usize,
}

impl Pool {
    unsafe fn reset(&mut self) {
        for set in self.sets.drain(..).filter_map(|set| set.take()) {
            lock(&set.descriptors).outdate();
        }
        self.descriptors = 0;
    }
}

pub unsafe extern "system" fn create_layout(
    _: vk::Device,
    description: *const vk::DescriptorSetLayoutCreateInfo,
    _: *const vk::AllocationCallbacks,
    out: *mut vk::DescriptorSetLayout,
) -> vk::Result {
    let description = &*description;
    if !description.flags.is_empty() {
        unknown(format_args!("a descriptor set layout with {:?}", description.flags));
    }
    let mut bindings = slice(description.p_bindings, description.binding_count).to_vec();
    bindings.sort_by_key(|binding| binding.binding);
    for (number, binding) in (0..).zip(&bindings) {
        require(binding.binding >= number, "a descriptor set layout has a binding twice");
        if binding.binding != number {
            unknown("a gap between the bindings of a descriptor set layout");
        }
        if binding.descriptor_type != vk::DescriptorType::STORAGE_BUFFER {
            unknown(format_args!("a descriptor of the type {:?}", binding.descriptor_type));
        }
        if binding.descriptor_count != 1 {
            unknown(format_args!("a binding of {} descriptors", binding.descriptor_count));
        }
    }
    let stages = bindings.iter().map(|binding| binding.stage_flags).collect();
    vk::DescriptorSetLayout::deliver(SetLayout { stages }, out)
}

pub unsafe extern "system" fn create_pool(
    _: vk::Device,
    description: *const vk::DescriptorPoolCreateInfo,
    _: *const vk::AllocationCallbacks,
    out: *mut vk::DescriptorPool,
) -> vk::Result {
    let description = &*description;
    let sizes = slice(description.p_pool_sizes, description.pool_size_count);
    require(description.max_sets > 0, "a descriptor pool has room for no set");
    require(sizes.iter().all(|size| size.descriptor_count > 0), "a size of a descriptor pool is zero");
    let of_buffers = sizes.iter().filter(|size| size.ty == vk::DescriptorType::STORAGE_BUFFER);
    let pool = Pool {
        most_sets: description.max_sets as usize,
        most_descriptors: of_buffers.map(|size| size.descriptor_count as usize).sum(),
        sets: Vec::new(),
        descriptors: 0,
    };
    vk::DescriptorPool::deliver(Mutex::new(pool), out)
}

pub unsafe extern "system" fn reset_pool(
    _: vk::Device,
    pool: vk::DescriptorPool,
    _: vk::DescriptorPoolResetFlags,
) -> vk::Result {
    lock(pool.get()).reset();
    vk::Result::SUCCESS
}

pub unsafe extern "system" fn destroy_pool(
    _: vk::Device,
    pool: vk::DescriptorPool,
    _: *const vk::AllocationCallbacks,
) {
    if let Some(pool) = pool.take() {
        lock(&pool).reset();
    }
}

/// A driver may hand out more than a pool was created for. This one never does.
pub unsafe extern "system" fn allocate(
    _: vk::Device,
    description: *const vk::DescriptorSetAllocateInfo,
    out: *mut vk::DescriptorSet,
) -> vk::Result {
    let description = &*description;
    let layouts = slice(description.p_set_layouts, description.descriptor_set_count);
    require(!layouts.is_empty(), "an allocation is of no descriptor set");
    let mut pool = lock(description.descriptor_pool.get());
    let wanted: usize = layouts.iter().map(|layout| layout.get().stages.len()).sum();
    let has_sets = pool.sets.len() + layouts.len() <= pool.most_sets;
    let has_descriptors = pool.descriptors + wanted <= pool.most_descriptors;
    if !has_sets || !has_descriptors {
        (0..layouts.len()).for_each(|index| *out.add(index) = vk::DescriptorSet::null());
        return vk::Result::ERROR_OUT_OF_POOL_MEMORY;
    }
    pool.descriptors += wanted;
    for (index, layout) in layouts.iter().enumerate() {
        let layout = layout.get().clone();
        let descriptors = Mutex::new(Descriptors::new(vec![None; layout.stages.len()]));
        let set = vk::DescriptorSet::create(Set { layout, descriptors });
        pool.sets.push(set);
        *out.add(index) = set;
    }
    vk::Result::SUCCESS
}

pub unsafe extern "system" fn update(
    device: vk::Device,
    write_count: u32,
    writes: *const vk::WriteDescriptorSet,
    copy_count: u32,
    _: *const vk::CopyDescriptorSet,
) {
    if copy_count > 0 {
        unknown("a copy of descriptors");
    }
    for write in slice(writes, write_count) {
        apply(write, device.get().settings.profile);
    }
}

/// Each binding has one descriptor, so a write of several runs on over the bindings that follow.
unsafe fn apply(write: &vk::WriteDescriptorSet, profile: &Profile) {
    let set = write.dst_set.get();
    let first = write.dst_binding as usize;
    let written = first..first + write.descriptor_count as usize;
    require(
        write.descriptor_type == vk::DescriptorType::STORAGE_BUFFER,
        "a descriptor is written with another type than its binding's",
    );
    if write.dst_array_element != 0 {
        unknown("a write of descriptors that starts past a binding's first element");
    }
    require(!written.is_empty(), "a write is of no descriptor");
    require(written.end <= set.layout.stages.len(), "a write runs past the last binding of its set");
    require(
        set.layout.stages[written.clone()].windows(2).all(|pair| pair[0] == pair[1]),
        "a write runs over bindings whose stages differ",
    );

    let mut descriptors = lock(&set.descriptors);
    let mut bindings = descriptors.bindings.clone();
    for (binding, range) in written.zip(slice(write.p_buffer_info, write.descriptor_count)) {
        bindings[binding] = Some(describe(range, profile));
    }
    descriptors.outdate();
    *descriptors = Descriptors::new(bindings);
}

unsafe fn describe(wanted: &vk::DescriptorBufferInfo, profile: &Profile) -> Descriptor {
    require(wanted.buffer != vk::Buffer::null(), "a descriptor has no buffer");
    let buffer = wanted.buffer.get().bound(vk::BufferUsageFlags::STORAGE_BUFFER);
    let offset = wanted.offset;
    require(offset < buffer.size, "a descriptor starts outside its buffer");
    require(
        offset.is_multiple_of(profile.descriptors.offset_alignment),
        "a descriptor's offset is no multiple of minStorageBufferOffsetAlignment",
    );
    let rest = buffer.size - offset;
    let range = if wanted.range == vk::WHOLE_SIZE { rest } else { wanted.range };
    require(range > 0, "a descriptor's range is empty");
    require(range <= rest, "a descriptor ends outside its buffer");
    let most = profile.descriptors.range_bytes;
    require(
        range <= most.into(),
        format_args!("a descriptor has {range} bytes, and maxStorageBufferRange is {most}"),
    );
    Descriptor { buffer, offset, range }
}
