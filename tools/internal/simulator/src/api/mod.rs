//! The driver's interface to the Vulkan loader.
//!
//! Every function here is called through a pointer of its Vulkan type, and is sound if its caller keeps that function's
//! valid usage: handles are alive, and pointers lead to what the specification says.
#![allow(unsafe_op_in_unsafe_fn)]

mod commands;
mod descriptors;
mod device;
mod features;
mod handle;
mod memory;
mod pipeline;
mod reports;
mod submission;

use std::ffi::{CStr, c_char, c_void};
use std::sync::Mutex;

use ash::vk;

/// The first version of the loader's interface in which a driver may report Vulkan 1.1 or later.
const INTERFACE_VERSION: u32 = 5;

type Function = unsafe extern "system" fn();

#[unsafe(no_mangle)]
unsafe extern "system" fn vk_icdNegotiateLoaderICDInterfaceVersion(version: *mut u32) -> vk::Result {
    *version = INTERFACE_VERSION.min(*version);
    vk::Result::SUCCESS
}

#[unsafe(no_mangle)]
unsafe extern "system" fn vk_icdGetInstanceProcAddr(
    _: vk::Instance,
    name: *const c_char,
) -> vk::PFN_vkVoidFunction {
    look_up(name)
}

/// A loader asks here for the functions of extensions that are newer than itself.
#[unsafe(no_mangle)]
unsafe extern "system" fn vk_icdGetPhysicalDeviceProcAddr(
    _: vk::Instance,
    name: *const c_char,
) -> vk::PFN_vkVoidFunction {
    CStr::from_ptr(name).to_str().ok().filter(|name| name.starts_with("vkGetPhysicalDevice")).and_then(known)
}

unsafe extern "system" fn get_device_proc_addr(_: vk::Device, name: *const c_char) -> vk::PFN_vkVoidFunction {
    look_up(name)
}

unsafe fn look_up(name: *const c_char) -> Option<Function> {
    let name = CStr::from_ptr(name).to_str().ok()?;
    // An extension's function ends in its author's capitals.
    let is_of_extension = name.bytes().rev().take_while(u8::is_ascii_uppercase).count() >= 2;
    let is_core = !is_of_extension && !name.contains('_');
    known(name).or_else(|| is_core.then(|| stand_in(name)))
}

fn known(name: &str) -> Option<Function> {
    /// The compiler checks each function against ash's type for it.
    macro_rules! table {
        ($($ty:ident: $function:path,)*) => {$(
            if stringify!($ty).strip_prefix("PFN_") == Some(name) {
                // SAFETY: the caller turns it back into the type that it had.
                return Some(unsafe { std::mem::transmute::<vk::$ty, Function>($function) });
            }
        )*};
    }
    table! {
        PFN_vkEnumerateInstanceVersion: device::instance_version,
        PFN_vkEnumerateInstanceExtensionProperties: device::instance_extensions,
        PFN_vkCreateInstance: device::create_instance,
        PFN_vkDestroyInstance: device::destroy_instance,
        PFN_vkEnumeratePhysicalDevices: device::physical_devices,
        PFN_vkGetDeviceProcAddr: get_device_proc_addr,
        PFN_vkCreateDevice: device::create_device,
        PFN_vkDestroyDevice: device::destroy_device,
        PFN_vkGetDeviceQueue: device::queue,

        PFN_vkEnumerateDeviceExtensionProperties: reports::extensions,
        PFN_vkGetPhysicalDeviceProperties: reports::properties,
        PFN_vkGetPhysicalDeviceProperties2: reports::properties2,
        PFN_vkGetPhysicalDeviceFeatures: features::offered,
        PFN_vkGetPhysicalDeviceFeatures2: features::offered2,
        PFN_vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR: reports::cooperative_matrices,
        PFN_vkGetPhysicalDeviceMemoryProperties: reports::memory,
        PFN_vkGetPhysicalDeviceMemoryProperties2: reports::memory2,
        PFN_vkGetPhysicalDeviceQueueFamilyProperties: reports::queue_families,
        PFN_vkGetPhysicalDeviceQueueFamilyProperties2: reports::queue_families2,
        PFN_vkGetPhysicalDeviceFormatProperties: reports::format,
        PFN_vkGetPhysicalDeviceFormatProperties2: reports::format2,

        PFN_vkAllocateMemory: memory::allocate,
        PFN_vkGetMemoryHostPointerPropertiesEXT: memory::host_pointer_properties,
        PFN_vkFreeMemory: memory::free,
        PFN_vkMapMemory: memory::map,
        PFN_vkUnmapMemory: memory::unmap,
        PFN_vkCreateBuffer: memory::create_buffer,
        PFN_vkDestroyBuffer: memory::destroy_buffer,
        PFN_vkGetBufferMemoryRequirements: memory::requirements,
        PFN_vkGetBufferMemoryRequirements2: memory::requirements2,
        PFN_vkBindBufferMemory: memory::bind,
        PFN_vkGetBufferDeviceAddress: memory::address,

        PFN_vkCreateDescriptorSetLayout: descriptors::create_layout,
        PFN_vkDestroyDescriptorSetLayout: handle::destroy::<vk::DescriptorSetLayout>,
        PFN_vkCreateDescriptorPool: descriptors::create_pool,
        PFN_vkResetDescriptorPool: descriptors::reset_pool,
        PFN_vkDestroyDescriptorPool: descriptors::destroy_pool,
        PFN_vkAllocateDescriptorSets: descriptors::allocate,
        PFN_vkUpdateDescriptorSets: descriptors::update,

        PFN_vkCreateShaderModule: pipeline::create_shader,
        PFN_vkDestroyShaderModule: handle::destroy::<vk::ShaderModule>,
        PFN_vkCreatePipelineLayout: pipeline::create_layout,
        PFN_vkDestroyPipelineLayout: handle::destroy::<vk::PipelineLayout>,
        PFN_vkCreatePipelineCache: pipeline::create_cache,
        PFN_vkGetPipelineCacheData: pipeline::cache_data,
        PFN_vkDestroyPipelineCache: handle::destroy::<vk::PipelineCache>,
        PFN_vkCreateComputePipelines: pipeline::create_pipelines,
        PFN_vkDestroyPipeline: handle::destroy::<vk::Pipeline>,

        PFN_vkCreateCommandPool: commands::create_pool,
        PFN_vkResetCommandPool: commands::reset_pool,
        PFN_vkDestroyCommandPool: commands::destroy_pool,
        PFN_vkAllocateCommandBuffers: commands::allocate,
        PFN_vkBeginCommandBuffer: commands::begin,
        PFN_vkEndCommandBuffer: commands::end,
        PFN_vkCmdBindPipeline: commands::bind_pipeline,
        PFN_vkCmdBindDescriptorSets: commands::bind_descriptor_sets,
        PFN_vkCmdPushConstants: commands::push_constants,
        PFN_vkCmdDispatch: commands::dispatch,
        PFN_vkCmdDispatchBase: commands::dispatch_base,
        PFN_vkCmdCopyBuffer: commands::copy,
        PFN_vkCmdFillBuffer: commands::fill,
        PFN_vkCmdPipelineBarrier: commands::barrier,
        PFN_vkCmdResetQueryPool: commands::reset_queries,
        PFN_vkCmdWriteTimestamp: commands::timestamp,

        PFN_vkQueueSubmit: submission::submit,
        PFN_vkQueueWaitIdle: submission::wait_for_queue,
        PFN_vkDeviceWaitIdle: submission::wait_for_device,
        PFN_vkCreateFence: submission::create_fence,
        PFN_vkResetFences: submission::reset_fences,
        PFN_vkGetFenceStatus: submission::fence_status,
        PFN_vkWaitForFences: submission::wait_for_fences,
        PFN_vkDestroyFence: handle::destroy::<vk::Fence>,
        PFN_vkCreateQueryPool: submission::create_queries,
        PFN_vkGetQueryPoolResults: submission::query_results,
        PFN_vkDestroyQueryPool: handle::destroy::<vk::QueryPool>,
    }
    None
}

/// The names of the core functions that have been asked for and are not simulated, in the order of their stand-ins.
static UNKNOWN: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// A function that ends the process with its name. The loader takes a driver without the core functions for broken.
fn stand_in(name: &str) -> Function {
    extern "system" fn refuse<const ROW: usize, const COLUMN: usize>() {
        crate::stop::unknown(&crate::lock(&UNKNOWN)[16 * ROW + COLUMN]);
    }
    macro_rules! grid {
        ($($row:literal)*) => { [$(grid!($row: 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15)),*] };
        ($row:literal: $($column:literal)*) => { [$(refuse::<$row, $column>),*] };
    }
    const STAND_INS: [[Function; 16]; 16] = grid!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);

    let mut names = crate::lock(&UNKNOWN);
    let index = names.iter().position(|known| known == name).unwrap_or_else(|| {
        names.push(name.to_owned());
        names.len() - 1
    });
    STAND_INS.as_flattened()[index]
}

/// An array that may be null if it is empty.
unsafe fn slice<'a, T>(start: *const T, count: u32) -> &'a [T] {
    if count == 0 { &[] } else { std::slice::from_raw_parts(start, count as usize) }
}

/// Answers a call that asks first for a count, and then for so many items.
unsafe fn enumerate<T: Copy>(items: &[T], count: *mut u32, out: *mut T) -> vk::Result {
    if out.is_null() {
        *count = items.len() as u32;
        return vk::Result::SUCCESS;
    }
    *count = (*count).min(items.len() as u32);
    out.copy_from(items.as_ptr(), *count as usize);
    if (*count as usize) < items.len() { vk::Result::INCOMPLETE } else { vk::Result::SUCCESS }
}

/// The structure of a type in a `pNext` chain, or null.
unsafe fn find<T: vk::TaggedStructure>(chain: *const c_void) -> *const T {
    let mut link = chain.cast::<vk::BaseInStructure>();
    while !link.is_null() && (*link).s_type != T::STRUCTURE_TYPE {
        link = (*link).p_next;
    }
    link.cast()
}

/// A structure of the caller's, if a chain has it.
unsafe fn chained<'a, T: vk::TaggedStructure>(chain: *const c_void) -> Option<&'a T> {
    find::<T>(chain).as_ref()
}

/// Stops if a chain for a Vulkan 1.1 device has a structure that gathers a version's features or properties. Those
/// that are named after Vulkan 1.1 came with 1.2 too.
unsafe fn refuse_later_versions(chain: *const c_void) {
    use vk::StructureType as Type;
    const LATER: [Type; 6] = [
        Type::PHYSICAL_DEVICE_VULKAN_1_1_FEATURES,
        Type::PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES,
        Type::PHYSICAL_DEVICE_VULKAN_1_2_FEATURES,
        Type::PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES,
        Type::PHYSICAL_DEVICE_VULKAN_1_3_FEATURES,
        Type::PHYSICAL_DEVICE_VULKAN_1_3_PROPERTIES,
    ];
    let mut next = chain.cast::<vk::BaseInStructure>();
    while let Some(link) = next.as_ref() {
        crate::stop::require(
            !LATER.contains(&link.s_type),
            format_args!("a Vulkan 1.1 device is given the structure {:?}", link.s_type),
        );
        next = link.p_next;
    }
}

/// Fills in a structure, if a chain has it.
unsafe fn fill<T: vk::TaggedStructure>(chain: *mut c_void, set: impl FnOnce(&mut T)) {
    if let Some(structure) = find::<T>(chain).cast_mut().as_mut() {
        set(structure);
    }
}
