//! Handles, which are pointers to the driver's objects.

use std::sync::{Arc, Mutex};

use ash::vk::{self, Handle};

use super::{commands, descriptors, device, memory, pipeline};
use crate::memory::Allocation;
use crate::queue::{Queries, Signal};

/// What a handle points to. Only those of instances, devices, queues and command buffers need the first field.
#[repr(C)]
struct Dispatchable<T> {
    /// The loader checks this number, and then puts its own table here.
    loader: std::cell::UnsafeCell<usize>,
    object: T,
}

const LOADER_MAGIC: usize = 0x01cd_c0de;

pub trait Object: Handle + Copy {
    type Target;

    fn create(object: Self::Target) -> Self {
        let boxed = Box::new(Dispatchable { loader: LOADER_MAGIC.into(), object });
        Self::from_raw(Box::into_raw(boxed) as u64)
    }

    /// The handle must be alive for as long as the result is used.
    unsafe fn get<'a>(self) -> &'a Self::Target {
        &(*(self.as_raw() as *const Dispatchable<Self::Target>)).object
    }

    /// The handle must be alive or null, and is not used again.
    unsafe fn take(self) -> Option<Self::Target> {
        (!self.is_null()).then(|| Box::from_raw(self.as_raw() as *mut Dispatchable<Self::Target>).object)
    }

    /// Ends a `vkCreate…` call.
    unsafe fn deliver(object: Self::Target, out: *mut Self) -> vk::Result {
        *out = Self::create(object);
        vk::Result::SUCCESS
    }
}

macro_rules! objects {
    ($($handle:ident: $target:ty,)*) => {$(
        impl Object for vk::$handle {
            type Target = $target;
        }
    )*};
}

objects! {
    Instance: Vec<vk::PhysicalDevice>,
    PhysicalDevice: crate::settings::Settings,
    Device: device::Device,
    Queue: crate::queue::Queue,
    DeviceMemory: Arc<Allocation>,
    Buffer: memory::Buffer,
    DescriptorSetLayout: descriptors::SetLayout,
    DescriptorPool: Mutex<descriptors::Pool>,
    DescriptorSet: descriptors::Set,
    ShaderModule: Vec<u32>,
    PipelineLayout: pipeline::Layout,
    PipelineCache: (),
    Pipeline: pipeline::Pipeline,
    CommandPool: commands::Pool,
    CommandBuffer: Mutex<commands::Recording>,
    Fence: Arc<Signal>,
    QueryPool: Arc<Queries>,
}

pub unsafe extern "system" fn destroy<H: Object>(
    _: vk::Device,
    handle: H,
    _: *const vk::AllocationCallbacks,
) {
    drop(handle.take());
}
