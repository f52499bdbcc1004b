//! The attributes of kernels, and their occupancy.

use std::ffi::c_char;

use abi::context::{BankSize, CachePreference};
use abi::launch::{FunctionAttribute, OccupancyFlags};

use crate::prelude::*;
use crate::registry::kernel;

/// `cudaFuncAttributes`
#[repr(C)]
struct Attributes {
    sizes: [usize; SIZES.len()],
    numbers: [i32; NUMBERS.len()],
    reserved: [i32; 16],
}

const SIZES: [FunctionAttribute; 3] = {
    use FunctionAttribute::*;
    [SharedSizeBytes, ConstSizeBytes, LocalSizeBytes]
};

const NUMBERS: [FunctionAttribute; 13] = {
    use FunctionAttribute::*;
    [
        MaxThreadsPerBlock,
        NumRegs,
        PtxVersion,
        BinaryVersion,
        CacheModeCa,
        MaxDynamicSharedSizeBytes,
        PreferredSharedMemoryCarveout,
        ClusterSizeMustBeSet,
        RequiredClusterWidth,
        RequiredClusterHeight,
        RequiredClusterDepth,
        ClusterSchedulingPolicyPreference,
        NonPortableClusterSizeAllowed,
    ]
};

const _: () = assert!(size_of::<Attributes>() == 144);

calls!(
    fn cudaFuncGetAttributes(_: Call, attributes: Out<Attributes>, function: Handle) -> Result {
        let kernel = kernel(function)?;
        let get =
            |attribute: FunctionAttribute| ask::<i32>(|value| cuFuncGetAttribute(value, attribute, kernel));
        let mut found = Attributes { sizes: [0; _], numbers: [0; _], reserved: [0; _] };
        for (size, attribute) in std::iter::zip(&mut found.sizes, SIZES) {
            *size = get(attribute)? as usize;
        }
        for (number, attribute) in std::iter::zip(&mut found.numbers, NUMBERS) {
            *number = get(attribute)?;
        }
        Ok(attributes.set(found)?)
    }

    fn cudaFuncSetAttribute(
        _: Call,
        function: Handle,
        attribute: Raw<FunctionAttribute>,
        value: i32,
    ) -> Result {
        Ok(cuFuncSetAttribute(kernel(function)?, attribute, value)?)
    }

    fn cudaFuncSetCacheConfig(_: Call, function: Handle, preference: Raw<CachePreference>) -> Result {
        Ok(cuFuncSetCacheConfig(kernel(function)?, preference)?)
    }

    fn cudaFuncSetSharedMemConfig(_: Call, function: Handle, size: Raw<BankSize>) -> Result {
        Ok(cuFuncSetSharedMemConfig(kernel(function)?, size)?)
    }

    fn cudaFuncGetName(_: Call, name: Out<*const c_char>, function: Handle) -> Result {
        Ok(cuFuncGetName(name, kernel(function)?)?)
    }

    fn cudaFuncGetParamInfo(
        _: Call,
        function: Handle,
        index: usize,
        offset: Out<usize>,
        size: Out<usize>,
    ) -> Result {
        Ok(cuFuncGetParamInfo(kernel(function)?, index, offset, size)?)
    }

    #[symbols(cuda13)]
    fn cudaFuncGetParamCount(_: Call, function: Handle, count: Out<usize>) -> Result {
        let kernel = kernel(function)?;
        let mut found = 0;
        loop {
            match ask::<usize>(|offset| cuFuncGetParamInfo(kernel, found, offset, Out::NULL)) {
                Ok(_) => found += 1,
                Err(Status::INVALID_VALUE) => return Ok(count.set(found)?),
                Err(status) => return Err(status.into()),
            }
        }
    }

    fn cudaGetKernel(_: Call, found: Out<Handle>, stub: Handle) -> Result {
        found.fill(|| kernel(stub))
    }

    fn cudaGetFuncBySymbol(_: Call, function: Out<Handle>, stub: Handle) -> Result {
        Ok(cuKernelGetFunction(function, kernel(stub)?)?)
    }

    fn cudaOccupancyMaxActiveBlocksPerMultiprocessor(
        call: Call,
        blocks: Out<u32>,
        function: Handle,
        threads: i32,
        dynamic_bytes: usize,
    ) -> Result {
        let flags = OccupancyFlags::empty();
        cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
            call,
            blocks,
            function,
            threads,
            dynamic_bytes,
            flags,
        )
    }

    fn cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
        _: Call,
        blocks: Out<u32>,
        function: Handle,
        threads: i32,
        dynamic_bytes: usize,
        flags: OccupancyFlags,
    ) -> Result {
        let kernel = kernel(function)?;
        Ok(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
            blocks,
            kernel,
            threads,
            dynamic_bytes,
            flags,
        )?)
    }

    fn cudaOccupancyAvailableDynamicSMemPerBlock(
        _: Call,
        bytes: Out<usize>,
        function: Handle,
        blocks: i32,
        threads: i32,
    ) -> Result {
        Ok(cuOccupancyAvailableDynamicSMemPerBlock(bytes, kernel(function)?, blocks, threads)?)
    }
);
