//! Descriptor sets of storage buffers.

use std::sync::Arc;

use ash::vk;

use crate::error::{During, Result};
use crate::gpu::Gpu;

const TYPE: vk::DescriptorType = vk::DescriptorType::STORAGE_BUFFER;

/// A pool has this many descriptors, and as many sets. No set has more.
pub const POOL_SIZE: u32 = 1024;

/// Of a set with one buffer at each of its bindings, from 0 on.
pub struct SetLayout {
    gpu: Arc<Gpu>,
    pub raw: vk::DescriptorSetLayout,
}

impl SetLayout {
    pub fn new(gpu: &Arc<Gpu>, bindings: u32) -> Result<SetLayout> {
        let binding = vk::DescriptorSetLayoutBinding::default()
            .descriptor_type(TYPE)
            .descriptor_count(1)
            .stage_flags(vk::ShaderStageFlags::COMPUTE);
        let bindings: Vec<_> = (0..bindings).map(|number| binding.binding(number)).collect();
        let description = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
        // SAFETY: the description is complete, and outlives the call.
        let raw = unsafe { gpu.device.create_descriptor_set_layout(&description, None) };
        Ok(SetLayout { gpu: gpu.clone(), raw: raw.during("vkCreateDescriptorSetLayout")? })
    }
}

impl Drop for SetLayout {
    fn drop(&mut self) {
        // SAFETY: its owner writes no further set of it.
        unsafe { self.gpu.device.destroy_descriptor_set_layout(self.raw, None) };
    }
}

/// Sets that are all given up together. Its owner must neither reset nor drop it while the device may use one.
pub struct Sets {
    gpu: Arc<Gpu>,
    pools: Vec<vk::DescriptorPool>,
    /// The pools that have sets, and the descriptors that the last of those has left.
    in_use: usize,
    room: u32,
}

impl Sets {
    pub fn new(gpu: &Arc<Gpu>) -> Sets {
        Sets { gpu: gpu.clone(), pools: Vec::new(), in_use: 0, room: 0 }
    }

    /// A new set, with a buffer for each of the layout's bindings. There is at least one.
    pub fn add(
        &mut self,
        layout: &SetLayout,
        buffers: &[vk::DescriptorBufferInfo],
    ) -> Result<vk::DescriptorSet> {
        let count = buffers.len() as u32;
        if self.room < count {
            self.take_next_pool()?;
        }
        self.room -= count;
        let layouts = [layout.raw];
        let description = vk::DescriptorSetAllocateInfo::default()
            .descriptor_pool(self.pools[self.in_use - 1])
            .set_layouts(&layouts);
        // SAFETY: the pool has room, and a write runs on from one binding to the next.
        unsafe {
            let set =
                self.gpu.device.allocate_descriptor_sets(&description).during("vkAllocateDescriptorSets")?[0];
            let write =
                vk::WriteDescriptorSet::default().dst_set(set).descriptor_type(TYPE).buffer_info(buffers);
            self.gpu.device.update_descriptor_sets(&[write], &[]);
            Ok(set)
        }
    }

    fn take_next_pool(&mut self) -> Result<()> {
        if self.in_use == self.pools.len() {
            let sizes = [vk::DescriptorPoolSize { ty: TYPE, descriptor_count: POOL_SIZE }];
            let description = vk::DescriptorPoolCreateInfo::default().max_sets(POOL_SIZE).pool_sizes(&sizes);
            // SAFETY: the description is complete, and outlives the call.
            let pool = unsafe { self.gpu.device.create_descriptor_pool(&description, None) };
            self.pools.push(pool.during("vkCreateDescriptorPool")?);
        }
        self.in_use += 1;
        self.room = POOL_SIZE;
        Ok(())
    }

    pub fn reset(&mut self) -> Result<()> {
        self.room = 0;
        for &pool in &self.pools[..std::mem::take(&mut self.in_use)] {
            // SAFETY: the device is done with its sets, as the owner has seen to.
            unsafe { self.gpu.device.reset_descriptor_pool(pool, Default::default()) }
                .during("vkResetDescriptorPool")?;
        }
        Ok(())
    }
}

impl Drop for Sets {
    fn drop(&mut self) {
        for &pool in &self.pools {
            // SAFETY: the device is done with its sets, as the owner has seen to.
            unsafe { self.gpu.device.destroy_descriptor_pool(pool, None) };
        }
    }
}

/// # Safety
///
/// The commands must be being recorded, and the set must be the layout's only one and outlive their run.
pub unsafe fn record_binding(
    device: &ash::Device,
    commands: vk::CommandBuffer,
    layout: vk::PipelineLayout,
    set: vk::DescriptorSet,
) {
    // SAFETY: the caller sees to it.
    unsafe {
        device.cmd_bind_descriptor_sets(commands, vk::PipelineBindPoint::COMPUTE, layout, 0, &[set], &[])
    };
}
