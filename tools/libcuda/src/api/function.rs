//! Functions and kernels: their attributes, their occupancy and their launches.

use std::ffi::c_char;

use ptxvk_runtime::Shape;
use ptxvk_translator::description::VariableKind;

use super::device::{RESIDENT_BLOCKS, RESIDENT_THREADS};
use crate::driver::{Driver, with_driver};
use crate::engine::MOST_SHARED_BYTES;
use crate::error::*;
use crate::ffi::{Handle, In, Out};
use crate::work::{Launch, Work, submit};

calls! {
    cuLaunchKernel cuLaunchKernelEx cuFuncGetAttribute cuFuncSetAttribute cuFuncSetCacheConfig
    cuFuncGetName cuFuncGetModule cuFuncGetParamInfo cuKernelGetFunction cuKernelGetAttribute
    cuKernelSetAttribute cuKernelSetCacheConfig cuKernelGetName cuKernelGetLibrary cuKernelGetParamInfo
    cuOccupancyMaxActiveBlocksPerMultiprocessor cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags
    cuOccupancyAvailableDynamicSMemPerBlock cuOccupancyMaxPotentialBlockSize
    cuOccupancyMaxPotentialBlockSizeWithFlags
}

const MOST_DYNAMIC_BYTES: i32 = 8;

/// `CUDA_KERNEL_NODE_PARAMS`, which has all that a launch needs.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Request {
    pub function: Handle,
    grid: [u32; 3],
    block: [u32; 3],
    shared_bytes: u32,
    parameters: In<In<u8>>,
    extra: In<In<u8>>,
}

/// `CUlaunchConfig`
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Configuration {
    grid: [u32; 3],
    block: [u32; 3],
    shared_bytes: u32,
    stream: Handle,
    attributes: In<Attribute>,
    attribute_count: u32,
}

#[derive(Clone, Copy)]
#[repr(C, align(8))]
struct Attribute {
    id: i32,
    padding: u32,
    value: [u32; 16],
}

impl Attribute {
    fn check(self) -> Result {
        match (self.id, self.value) {
            (2, [(1..), ..]) => Err(unsupported("a cooperative launch")),
            (4, [x, y, z, ..]) if [x, y, z] != [1; 3] => Err(unsupported("a launch with clusters")),
            (7 | 12 | 13, _) => Err(unsupported("a launch that records an event or updates a graph")),
            // The others are hints, or allow an overlap that never comes about.
            (id, _) => require((0..=14).contains(&id)),
        }
    }
}

impl Driver {
    pub fn launch(&mut self, request: Request) -> Result<Work> {
        let (most_threads, Request { function, grid, block, shared_bytes, .. }) =
            (self.most_threads(request.function)?, request);
        let described = self.objects.functions.get(function)?;
        require(
            !grid.contains(&0)
                && (1..=most_threads).contains(&block.into_iter().fold(1, u32::saturating_mul)),
        )?;
        if shared_bytes > described.most_dynamic_bytes {
            return Err(INVALID_VALUE.because(format_args!(
                "`{}` may have {} bytes of dynamic shared memory, not {shared_bytes}; raise its attribute",
                described.name, described.most_dynamic_bytes
            )));
        }
        require(request.parameters.is_null() || request.extra.is_null())?;
        let packed = (!request.extra.is_null()).then(|| unpack(request.extra)).transpose()?;
        let mut arguments = Vec::new();
        for (index, parameter) in described.parameters.iter().enumerate() {
            let (start, size) = (parameter.offset as usize, parameter.size as usize);
            arguments.push(match &packed {
                Some(bytes) => bytes.get(start..start + size).ok_or(INVALID_VALUE)?.to_vec(),
                None => request.parameters.at(index)?.to_vec(size)?,
            });
        }
        Ok(Work::Launch(Launch {
            function,
            shape: Shape::new(grid, block).with_shared(shared_bytes),
            arguments,
        }))
    }

    fn most_threads(&mut self, function: Handle) -> Result<u32> {
        let function = self.objects.functions.get(function)?;
        let mut all = self.objects.modules.get(function.module)?.module.typed().functions.values();
        let kernel = all.find(|kernel| kernel.is_kernel && kernel.name == function.name);
        let own = kernel.and_then(|kernel| {
            kernel.required_block.map(|block| block.iter().product()).or(kernel.max_threads)
        });
        Ok(own.unwrap_or(u32::MAX).min(self.facts.block_threads))
    }

    fn function_attribute(&mut self, attribute: i32, handle: Handle) -> Result<u32> {
        let function = self.objects.functions.get(handle)?;
        let module = &self.objects.modules.get(function.module)?.module;
        let constants =
            module.data().variables.iter().filter(|variable| variable.kind == VariableKind::Const);
        Ok(match attribute {
            0 => return self.most_threads(handle),
            1 => function.static_shared_bytes,
            2 => constants.map(|variable| variable.size as u32).sum(),
            // Vulkan does not tell how many registers a shader has. This many never limit a block.
            4 => 32,
            5 => module.typed().header.architecture,
            6 => self.architecture,
            MOST_DYNAMIC_BYTES => function.most_dynamic_bytes,
            _ => require((0..16).contains(&attribute)).map(|()| 0)?,
        })
    }

    /// More than the device is said to have, so that programs which do not ask still run.
    fn most_shared_bytes(&self) -> u32 {
        MOST_SHARED_BYTES.max(self.facts.shared_bytes)
    }

    fn shared_bytes(&mut self, function: Handle, dynamic_bytes: usize) -> Result<usize> {
        Ok(dynamic_bytes.saturating_add(self.objects.functions.get(function)?.static_shared_bytes as usize))
    }

    fn resident_blocks(&mut self, function: Handle, threads: u32, dynamic_bytes: usize) -> Result<u32> {
        let shared = self.shared_bytes(function, dynamic_bytes)?;
        require(threads > 0)?;
        let by_threads = if threads > self.most_threads(function)? {
            0
        } else {
            RESIDENT_THREADS / threads.next_multiple_of(32)
        };
        let by_shared = if shared > self.most_shared_bytes() as usize {
            0
        } else {
            // A block whose shared memory is emulated still runs.
            self.facts.shared_bytes.checked_div(shared as u32).unwrap_or(u32::MAX).max(1)
        };
        Ok(by_threads.min(by_shared).min(RESIDENT_BLOCKS))
    }
}

/// The parameters that `extra` holds: it lists a buffer after 1, and a pointer to its size after 2.
fn unpack(extra: In<In<u8>>) -> Result<Vec<u8>> {
    let (mut buffer, mut size) = (None, 0);
    for index in (0..).step_by(2) {
        match extra.at(index)?.address() {
            0 => break,
            1 => buffer = Some(extra.at(index + 1)?),
            2 => size = extra.at(index + 1)?.cast::<usize>().get()?,
            _ => return Err(INVALID_VALUE.into()),
        }
    }
    require(size as u64 <= ptxvk_translator::limits::PARAMETER_BYTES)?;
    buffer.map_or(Ok(Vec::new()), |buffer| buffer.to_vec(size))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuLaunchKernel(
    function: Handle,
    grid_x: u32,
    grid_y: u32,
    grid_z: u32,
    block_x: u32,
    block_y: u32,
    block_z: u32,
    shared_bytes: u32,
    stream: Handle,
    parameters: In<In<u8>>,
    extra: In<In<u8>>,
) -> Status {
    let (grid, block) = ([grid_x, grid_y, grid_z], [block_x, block_y, block_z]);
    submit(stream, false, |driver| {
        driver.launch(Request { function, grid, block, shared_bytes, parameters, extra })
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuLaunchKernelEx(
    configuration: In<Configuration>,
    function: Handle,
    parameters: In<In<u8>>,
    extra: In<In<u8>>,
) -> Status {
    submit(configuration.get().map_or(0, |configuration| configuration.stream), false, |driver| {
        let Configuration { grid, block, shared_bytes, attributes, attribute_count, .. } =
            configuration.get()?;
        attributes.to_vec(attribute_count as usize)?.into_iter().try_for_each(Attribute::check)?;
        driver.launch(Request { function, grid, block, shared_bytes, parameters, extra })
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuFuncGetAttribute(value: Out<u32>, attribute: i32, function: Handle) -> Status {
    with_driver(|driver| value.set(driver.function_attribute(attribute, function)?))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuFuncSetAttribute(function: Handle, attribute: i32, value: i32) -> Status {
    with_driver(|driver| {
        let most = driver.most_shared_bytes();
        let function = driver.objects.functions.get(function)?;
        match attribute {
            MOST_DYNAMIC_BYTES => require(value as u32 <= most.saturating_sub(function.static_shared_bytes))
                .map(|()| function.most_dynamic_bytes = value as u32),
            11..=13 if value > 1 => Err(unsupported("a launch with clusters")),
            // The others are preferences.
            _ => require(attribute == 9 || (11..16).contains(&attribute)),
        }
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuFuncSetCacheConfig(function: Handle, preference: u32) -> Status {
    with_driver(|driver| driver.objects.functions.get(function).and_then(|_| require(preference < 4)))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuFuncGetName(name: Out<*const c_char>, function: Handle) -> Status {
    with_driver(|driver| name.set(driver.objects.functions.get(function)?.c_name.as_ptr()))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuFuncGetModule(module: Out<Handle>, function: Handle) -> Status {
    with_driver(|driver| module.set(driver.objects.functions.get(function)?.module))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuFuncGetParamInfo(
    function: Handle,
    index: usize,
    offset: Out<usize>,
    size: Out<usize>,
) -> Status {
    with_driver(|driver| {
        let parameter = driver.objects.functions.get(function)?.parameters.get(index).ok_or(INVALID_VALUE)?;
        size.offer(parameter.size as usize);
        offset.set(parameter.offset as usize)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuKernelGetFunction(function: Out<Handle>, kernel: Handle) -> Status {
    with_driver(|driver| driver.objects.functions.get(kernel).and_then(|_| function.set(kernel)))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuKernelGetAttribute(value: Out<u32>, attribute: i32, kernel: Handle) -> Status {
    cuFuncGetAttribute(value, attribute, kernel)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuKernelSetAttribute(attribute: i32, value: i32, kernel: Handle) -> Status {
    cuFuncSetAttribute(kernel, attribute, value)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuKernelSetCacheConfig(kernel: Handle, preference: u32) -> Status {
    cuFuncSetCacheConfig(kernel, preference)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuKernelGetName(name: Out<*const c_char>, kernel: Handle) -> Status {
    cuFuncGetName(name, kernel)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuKernelGetLibrary(library: Out<Handle>, kernel: Handle) -> Status {
    cuFuncGetModule(library, kernel)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuKernelGetParamInfo(
    kernel: Handle,
    index: usize,
    offset: Out<usize>,
    size: Out<usize>,
) -> Status {
    cuFuncGetParamInfo(kernel, index, offset, size)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuOccupancyMaxActiveBlocksPerMultiprocessor(
    blocks: Out<u32>,
    function: Handle,
    threads: u32,
    shared_bytes: usize,
) -> Status {
    with_driver(|driver| blocks.set(driver.resident_blocks(function, threads, shared_bytes)?))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
    blocks: Out<u32>,
    function: Handle,
    threads: u32,
    shared_bytes: usize,
) -> Status {
    cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks, function, threads, shared_bytes)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuOccupancyAvailableDynamicSMemPerBlock(
    bytes: Out<usize>,
    function: Handle,
    blocks: u32,
    threads: u32,
) -> Status {
    with_driver(|driver| {
        require((1..=driver.resident_blocks(function, threads, 0)?).contains(&blocks))?;
        let function = driver.objects.functions.get(function)?;
        let left = (driver.facts.shared_bytes / blocks).saturating_sub(function.static_shared_bytes);
        bytes.set(left.min(function.most_dynamic_bytes) as usize)
    })
}

type SharedBytesFor = Option<extern "C" fn(u32) -> usize>;

#[unsafe(no_mangle)]
pub extern "C" fn cuOccupancyMaxPotentialBlockSize(
    blocks: Out<u32>,
    threads: Out<u32>,
    function: Handle,
    shared_bytes_for: SharedBytesFor,
    shared_bytes: usize,
    most_threads: u32,
) -> Status {
    // The program's function is called before the driver is locked.
    let most = if most_threads == 0 { 1024 } else { most_threads.min(1024) };
    let sizes = (32..most).step_by(32).chain([most]);
    let sizes: Vec<_> = sizes
        .map(|size| (size, shared_bytes_for.map_or(shared_bytes, |bytes_for| bytes_for(size))))
        .collect();
    with_driver(|driver| {
        let mut candidates = Vec::new();
        for (size, bytes) in sizes {
            let resident = driver.resident_blocks(function, size, bytes)?;
            let is_native = driver.shared_bytes(function, bytes)? <= driver.facts.shared_bytes as usize;
            candidates.extend((resident > 0).then_some((size, resident, is_native)));
        }
        // Any size whose shared memory the device holds is better than all that need it emulated.
        let best =
            candidates.into_iter().max_by_key(|&(size, resident, is_native)| (is_native, resident * size));
        let (size, resident, _) = best.unwrap_or_default();
        blocks.set(resident * driver.facts.multiprocessors).and(threads.set(size))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuOccupancyMaxPotentialBlockSizeWithFlags(
    blocks: Out<u32>,
    threads: Out<u32>,
    function: Handle,
    shared_bytes_for: SharedBytesFor,
    shared_bytes: usize,
    most_threads: u32,
) -> Status {
    cuOccupancyMaxPotentialBlockSize(blocks, threads, function, shared_bytes_for, shared_bytes, most_threads)
}
