//! The attributes of functions, and their occupancy.

use std::ffi::c_char;
use std::sync::Arc;

use abi::context::{BankSize, CachePreference};
use abi::launch::{
    FunctionAttribute, LaunchConfiguration, LoadingState, OccupancyFlags, SharedBytesForBlock,
};
use cuda::modules::function::Function;
use cuda::modules::library::Kernel;
use cuda::{clusters, occupancy};
use ptxvk_device::Shape;
use ptxvk_translator::description::Parameter;

use crate::prelude::*;

calls!(
    #[call(since = 2020)]
    fn cuFuncGetAttribute(
        call: Call,
        value: Out<i32>,
        attribute: Raw<FunctionAttribute>,
        function: Handle,
    ) -> Result {
        value.fill(|| Ok(find(call, function)?.attribute(attribute.known()?)))
    }

    #[call(since = 9000)]
    fn cuFuncSetAttribute(
        call: Call,
        function: Handle,
        attribute: Raw<FunctionAttribute>,
        value: i32,
    ) -> Result {
        // Triton tries one of a later release, and has another way if that fails.
        let attribute = attribute.known().map_err(|unknown| Error::quiet(Status::INVALID_VALUE, unknown))?;
        find(call, function)?.set_attribute(attribute, value)
    }

    /// This and the next are wishes, which CUDA lets a driver ignore.
    #[call(since = 3000)]
    fn cuFuncSetCacheConfig(call: Call, function: Handle, preference: Raw<CachePreference>) -> Result {
        find(call, function)?;
        preference.known()?;
        Ok(())
    }

    #[call(since = 4020)]
    fn cuFuncSetSharedMemConfig(call: Call, function: Handle, size: Raw<BankSize>) -> Result {
        find(call, function)?;
        size.known()?;
        Ok(())
    }

    #[call(since = 12030)]
    fn cuFuncGetName(call: Call, name: Out<*const c_char>, function: Handle) -> Result {
        require(!function.is_null(), "the function is null")?;
        name.fill(|| Ok(find(call, function)?.c_name().as_ptr()))
    }

    #[call(since = 11000)]
    fn cuFuncGetModule(call: Call, module: Out<Handle>, function: Handle) -> Result {
        module.fill(|| Ok(find(call, function)?.module().handle()))
    }

    #[call(since = 12040)]
    fn cuFuncGetParamInfo(
        call: Call,
        function: Handle,
        index: usize,
        offset: Out<usize>,
        size: Out<usize>,
    ) -> Result {
        give_parameter(find(call, function)?.parameters(), index, offset, size)
    }

    /// All that can be done without the shape of a launch is done before a function has a handle.
    #[call(since = 12040)]
    fn cuFuncIsLoaded(call: Call, state: Out<LoadingState>, function: Handle) -> Result {
        state.fill(|| find(call, function).map(|_| LoadingState::Loaded))
    }

    #[call(since = 12040)]
    fn cuFuncLoad(call: Call, function: Handle) -> Result {
        find(call, function).map(drop)
    }

    /// This one is ptxvk's own. Without cooperative matrices `mma` is emulated, so a library does better to avoid it.
    #[call(since = 2000)]
    fn ptxvk_uses_matrix_units(call: Call, answer: Out<i32>, function: Handle) -> Result {
        answer.fill(|| Ok(find(call, function)?.uses_matrix_units()?.into()))
    }

    #[call(since = 6050)]
    fn cuOccupancyMaxActiveBlocksPerMultiprocessor(
        call: Call,
        blocks: Out<u32>,
        function: Handle,
        threads: i32,
        dynamic_bytes: usize,
    ) -> Result {
        blocks.fill(|| occupancy::resident_blocks(&*find(call, function)?, threads, dynamic_bytes))
    }

    #[call(since = 7000)]
    fn cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
        call: Call,
        blocks: Out<u32>,
        function: Handle,
        threads: i32,
        dynamic_bytes: usize,
        flags: OccupancyFlags,
    ) -> Result {
        flags.known()?;
        cuOccupancyMaxActiveBlocksPerMultiprocessor(call, blocks, function, threads, dynamic_bytes)
    }

    #[call(since = 10020)]
    fn cuOccupancyAvailableDynamicSMemPerBlock(
        call: Call,
        bytes: Out<usize>,
        function: Handle,
        blocks: i32,
        threads: i32,
    ) -> Result {
        bytes.fill(|| {
            Ok(occupancy::available_dynamic_bytes(&*find(call, function)?, blocks, threads)? as usize)
        })
    }

    #[call(since = 6050)]
    fn cuOccupancyMaxPotentialBlockSize(
        call: Call,
        blocks: Out<u32>,
        threads: Out<u32>,
        function: Handle,
        bytes_for_block: Option<SharedBytesForBlock>,
        dynamic_bytes: usize,
        most_threads: i32,
    ) -> Result {
        let bytes_for = |threads| bytes_for_block.map_or(dynamic_bytes, |bytes_for| bytes_for(threads));
        let suggestion = occupancy::suggest(&*find(call, function)?, bytes_for, most_threads)?;
        blocks.set(suggestion.blocks)?;
        Ok(threads.set(suggestion.threads)?)
    }

    #[call(since = 7000)]
    fn cuOccupancyMaxPotentialBlockSizeWithFlags(
        call: Call,
        blocks: Out<u32>,
        threads: Out<u32>,
        function: Handle,
        bytes_for_block: Option<SharedBytesForBlock>,
        dynamic_bytes: usize,
        most_threads: i32,
        flags: OccupancyFlags,
    ) -> Result {
        flags.known()?;
        cuOccupancyMaxPotentialBlockSize(
            call,
            blocks,
            threads,
            function,
            bytes_for_block,
            dynamic_bytes,
            most_threads,
        )
    }

    #[call(since = 11070)]
    fn cuOccupancyMaxActiveClusters(
        call: Call,
        clusters: Out<u32>,
        function: Handle,
        configuration: In<LaunchConfiguration>,
    ) -> Result {
        clusters.fill(|| occupancy::resident_clusters(&*find(call, function)?, shape_of(configuration)?))
    }

    #[call(since = 11070)]
    fn cuOccupancyMaxPotentialClusterSize(
        call: Call,
        blocks: Out<u32>,
        function: Handle,
        configuration: In<LaunchConfiguration>,
    ) -> Result {
        blocks.fill(|| occupancy::largest_cluster(&*find(call, function)?, shape_of(configuration)?))
    }
);

fn shape_of(configuration: In<LaunchConfiguration>) -> Result<Shape> {
    let LaunchConfiguration { grid, block, shared_bytes, attributes, attribute_count, .. } =
        configuration.get()?;
    let mut shape = Shape::new(grid, block).with_shared(shared_bytes);
    shape.cluster = clusters::size_among(&attributes.to_vec(attribute_count as usize)?);
    Ok(shape)
}

/// A library's kernel stands for its function in the current context.
fn find(call: Call, handle: Handle) -> Result<Arc<Function>> {
    match Kernel::look_up(handle) {
        Some(kernel) => kernel.function(&call.context()?),
        None => Function::find(handle),
    }
}

pub fn give_parameter(
    parameters: &[Parameter],
    index: usize,
    offset: Out<usize>,
    size: Out<usize>,
) -> Result {
    // Programs count a function's parameters by asking until this fails.
    let parameter = parameters
        .get(index)
        .ok_or_else(|| Error::quiet(Status::INVALID_VALUE, "there is no such parameter"))?;
    offset.set(parameter.offset as usize)?;
    size.offer(parameter.size as usize);
    Ok(())
}
