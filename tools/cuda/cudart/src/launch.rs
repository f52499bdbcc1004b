//! Launches, and the configurations that `<<<>>>` hands to a kernel's stub.

use std::cell::RefCell;
use std::mem::ManuallyDrop;

use abi::device::DeviceAttribute;
use abi::launch::{LaunchAttribute, LaunchConfiguration};
use smallvec::SmallVec;

use crate::call::Plain;
use crate::prelude::*;
use crate::registry;

/// `dim3`
#[derive(Clone, Copy)]
#[repr(C)]
struct Dim3([u32; 3]);

/// What stands between `<<<` and `>>>`, which is also the start of a `cudaLaunchConfig_t`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Configuration {
    grid: Dim3,
    block: Dim3,
    shared_bytes: usize,
    stream: Handle,
}

/// `cudaLaunchConfig_t`
#[derive(Clone, Copy)]
#[repr(C)]
struct ExtendedConfiguration {
    plain: Configuration,
    attributes: In<LaunchAttribute>,
    attribute_count: u32,
}

impl ExtendedConfiguration {
    fn for_driver(self, call: Call) -> LaunchConfiguration {
        let ExtendedConfiguration { plain, attributes, attribute_count } = self;
        LaunchConfiguration {
            grid: plain.grid.0,
            block: plain.block.0,
            shared_bytes: narrow(plain.shared_bytes),
            stream: call.stream(plain.stream),
            attributes,
            attribute_count,
        }
    }
}

thread_local! {
    /// A launch's arguments may launch too, so it is a stack. It has no destructor, so that exit handlers can use it.
    static PUSHED: ManuallyDrop<RefCell<SmallVec<[Configuration; 4]>>> =
        ManuallyDrop::new(RefCell::default());
}

calls!(
    fn __cudaPushCallConfiguration(
        _: EarlyCall,
        grid: Dim3,
        block: Dim3,
        shared_bytes: usize,
        stream: Handle,
    ) -> Plain<Status> {
        PUSHED.with(|pushed| pushed.borrow_mut().push(Configuration { grid, block, shared_bytes, stream }));
        Plain(Status::SUCCESS)
    }

    fn __cudaPopCallConfiguration(
        _: EarlyCall,
        grid: Out<Dim3>,
        block: Out<Dim3>,
        shared_bytes: Out<usize>,
        stream: Out<Handle>,
    ) -> Result {
        let popped = PUSHED.with(|pushed| pushed.borrow_mut().pop());
        let popped = popped.ok_or_else(|| {
            Error::new(codes::MISSING_CONFIGURATION, "a kernel was called without `<<<>>>`")
        })?;
        grid.set(popped.grid)?;
        block.set(popped.block)?;
        shared_bytes.set(popped.shared_bytes)?;
        Ok(stream.set(popped.stream)?)
    }

    /// A stub calls it once, ignores a failure, and keeps the result for `__cudaLaunchKernel`. So the stub stands for
    /// itself, and each launch reports what is wrong.
    fn __cudaGetKernel(_: EarlyCall, kernel: Out<Handle>, stub: Handle) -> Result {
        Ok(kernel.set(stub)?)
    }

    #[twin = "_ptsz"]
    fn __cudaLaunchKernel(
        call: Call,
        kernel: Handle,
        grid: Dim3,
        block: Dim3,
        arguments: In<In<u8>>,
        shared_bytes: usize,
        stream: Handle,
    ) -> Result {
        cudaLaunchKernel(call, kernel, grid, block, arguments, shared_bytes, stream)
    }

    #[twin = "_ptsz"]
    fn cudaLaunchKernel(
        call: Call,
        function: Handle,
        grid: Dim3,
        block: Dim3,
        arguments: In<In<u8>>,
        shared_bytes: usize,
        stream: Handle,
    ) -> Result {
        let kernel = registry::kernel(function)?;
        let [grid_x, grid_y, grid_z] = grid.0;
        let [block_x, block_y, block_z] = block.0;
        let shared_bytes = narrow(shared_bytes);
        let stream = call.stream(stream);
        cuLaunchKernel(
            kernel,
            grid_x,
            grid_y,
            grid_z,
            block_x,
            block_y,
            block_z,
            shared_bytes,
            stream,
            arguments,
            In::NULL,
        )
        .map_err(|status| explain(status, grid, block))
    }

    #[twin = "_ptsz"]
    fn cudaLaunchKernelExC(
        call: Call,
        configuration: In<ExtendedConfiguration>,
        function: Handle,
        arguments: In<In<u8>>,
    ) -> Result {
        let extended = configuration.get()?;
        cuLaunchKernelEx(&extended.for_driver(call), registry::kernel(function)?, arguments, In::NULL)
            .map_err(|status| explain(status, extended.plain.grid, extended.plain.block))
    }

    fn cudaOccupancyMaxActiveClusters(
        call: Call,
        clusters: Out<u32>,
        function: Handle,
        configuration: In<ExtendedConfiguration>,
    ) -> Result {
        let configuration = configuration.get()?.for_driver(call);
        Ok(cuOccupancyMaxActiveClusters(clusters, registry::kernel(function)?, &configuration)?)
    }

    fn cudaOccupancyMaxPotentialClusterSize(
        call: Call,
        blocks: Out<u32>,
        function: Handle,
        configuration: In<ExtendedConfiguration>,
    ) -> Result {
        let configuration = configuration.get()?.for_driver(call);
        Ok(cuOccupancyMaxPotentialClusterSize(blocks, registry::kernel(function)?, &configuration)?)
    }

    /// This and the next convert for devices without doubles, and every device has them.
    #[symbols(cuda12)]
    fn cudaSetDoubleForDevice(_: EarlyCall) -> Result {
        Ok(())
    }

    #[symbols(cuda12)]
    fn cudaSetDoubleForHost(_: EarlyCall) -> Result {
        Ok(())
    }
);

/// What is too much for the driver's parameter is too much for any device.
fn narrow(shared_bytes: usize) -> u32 {
    shared_bytes.try_into().unwrap_or(u32::MAX)
}

/// The runtime has a code of its own for a shape that no kernel could have.
#[cold]
fn explain(status: Status, grid: Dim3, block: Dim3) -> Error {
    let is_misshapen = status == Status::INVALID_VALUE && fits_device(grid, block) == Ok(false);
    if is_misshapen { codes::INVALID_CONFIGURATION.into() } else { status.into() }
}

fn fits_device(Dim3(grid): Dim3, Dim3(block): Dim3) -> client::Result<bool> {
    use DeviceAttribute::*;
    let device: i32 = ask(|device| cuCtxGetDevice(device))?;
    let threads = block.into_iter().fold(1, u32::saturating_mul);
    let sizes = grid.into_iter().chain(block).chain([threads]);
    let limits =
        [MaxGridDimX, MaxGridDimY, MaxGridDimZ, MaxBlockDimX, MaxBlockDimY, MaxBlockDimZ, MaxThreadsPerBlock];
    for (size, limit) in sizes.zip(limits) {
        let most: i32 = ask(|most| cuDeviceGetAttribute(most, limit, device))?;
        if !(1..=most.cast_unsigned()).contains(&size) {
            return Ok(false);
        }
    }
    Ok(true)
}
