//! The stream-ordered allocator.

use abi::memory::pointer::{Location, LocationType};
use abi::memory::pool::{Access, AccessDescription, AllocationType, PoolAttribute, PoolProperties};

use super::allocation::allocate;
use crate::prelude::*;

forwarded! {
    cudaMemPoolCreate = cuMemPoolCreate(pool: Out<Handle>, properties: In<PoolProperties>);
    cudaMemPoolDestroy = cuMemPoolDestroy(pool: Handle);
    cudaMemPoolTrimTo = cuMemPoolTrimTo(pool: Handle, kept_bytes: u64);
    cudaMemPoolGetAttribute = cuMemPoolGetAttribute(pool: Handle, attribute: Raw<PoolAttribute>, place: Out<u64>);
    cudaMemPoolSetAttribute = cuMemPoolSetAttribute(pool: Handle, attribute: Raw<PoolAttribute>, place: In<u64>);
    cudaMemPoolGetAccess = cuMemPoolGetAccess(access: Out<Raw<Access>>, pool: Handle, location: In<Location>);
    cudaMemPoolSetAccess = cuMemPoolSetAccess(pool: Handle, descriptions: In<AccessDescription>, count: usize);
    cudaDeviceGetDefaultMemPool = cuDeviceGetDefaultMemPool(pool: Out<Handle>, device: i32);
    cudaDeviceGetMemPool = cuDeviceGetMemPool(pool: Out<Handle>, device: i32);
    cudaDeviceSetMemPool = cuDeviceSetMemPool(device: i32, pool: Handle);
}

calls!(
    #[twin = "_ptsz"]
    fn cudaMallocAsync(call: Call, pointer: Out<u64>, bytes: u64, stream: Handle) -> Result {
        allocate(pointer, bytes, || cuMemAllocAsync(pointer, bytes, call.stream(stream)))
    }

    #[twin = "_ptsz"]
    fn cudaMallocFromPoolAsync(
        call: Call,
        pointer: Out<u64>,
        bytes: u64,
        pool: Handle,
        stream: Handle,
    ) -> Result {
        allocate(pointer, bytes, || cuMemAllocFromPoolAsync(pointer, bytes, pool, call.stream(stream)))
    }

    #[twin = "_ptsz"]
    fn cudaFreeAsync(call: Call, pointer: u64, stream: Handle) -> Result {
        if pointer == 0 { Ok(()) } else { Ok(cuMemFreeAsync(pointer, call.stream(stream))?) }
    }

    #[symbols(cuda13)]
    fn cudaMemGetDefaultMemPool(
        _: Call,
        pool: Out<Handle>,
        location: In<Location>,
        kind: Raw<AllocationType>,
    ) -> Result {
        Ok(cuDeviceGetDefaultMemPool(pool, device_at(location, kind)?)?)
    }

    #[symbols(cuda13)]
    fn cudaMemGetMemPool(
        _: Call,
        pool: Out<Handle>,
        location: In<Location>,
        kind: Raw<AllocationType>,
    ) -> Result {
        Ok(cuDeviceGetMemPool(pool, device_at(location, kind)?)?)
    }

    #[symbols(cuda13)]
    fn cudaMemSetMemPool(_: Call, location: In<Location>, kind: Raw<AllocationType>, pool: Handle) -> Result {
        Ok(cuDeviceSetMemPool(device_at(location, kind)?, pool)?)
    }
);

fn device_at(location: In<Location>, kind: Raw<AllocationType>) -> Result<i32> {
    let location = location.get()?;
    if location.kind != LocationType::Device.into() || kind != AllocationType::Pinned.into() {
        return Err(unsupported("a current pool of any memory but a device's own"));
    }
    Ok(location.id)
}
