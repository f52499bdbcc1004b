//! The stream-ordered allocator.

use abi::memory::pointer::Location;
use abi::memory::pool::{Access, AccessDescription, PoolAttribute, PoolProperties};
use cuda::memory::ordered;
use cuda::memory::pool::Pool;

use crate::prelude::*;

calls!(
    #[call(since = 11020, twin = "_ptsz")]
    fn cuMemAllocAsync(call: Call, pointer: Out<u64>, bytes: u64, stream: Handle) -> Result {
        let stream = call.stream(stream)?;
        pointer.fill(|| ordered::allocate(&stream, bytes))
    }

    #[call(since = 11020, twin = "_ptsz")]
    fn cuMemAllocFromPoolAsync(
        call: Call,
        pointer: Out<u64>,
        bytes: u64,
        pool: Handle,
        stream: Handle,
    ) -> Result {
        let stream = call.stream(stream)?;
        pointer.fill(|| ordered::allocate_from(&Pool::find(pool)?, &stream, bytes))
    }

    #[call(since = 11020, twin = "_ptsz")]
    fn cuMemFreeAsync(call: Call, pointer: u64, stream: Handle) -> Result {
        ordered::free(&call.stream(stream)?, pointer)
    }

    #[call(since = 11020)]
    fn cuMemPoolCreate(call: Call, pool: Out<Handle>, properties: In<PoolProperties>) -> Result {
        pool.fill(|| Ok(Pool::create(call.driver(), properties.get()?)?.handle()))
    }

    #[call(since = 11020)]
    fn cuMemPoolDestroy(call: Call, pool: Handle) -> Result {
        Pool::find(pool)?.destroy(call.driver())
    }

    #[call(since = 11020)]
    fn cuDeviceGetDefaultMemPool(call: Call, pool: Out<Handle>, device: i32) -> Result {
        pool.fill(|| Ok(Pool::default_of(call.driver(), call.device(device)?).handle()))
    }

    #[call(since = 11020)]
    fn cuDeviceGetMemPool(call: Call, pool: Out<Handle>, device: i32) -> Result {
        pool.fill(|| Ok(Pool::current_of(call.driver(), call.device(device)?).handle()))
    }

    #[call(since = 11020)]
    fn cuDeviceSetMemPool(call: Call, device: i32, pool: Handle) -> Result {
        Pool::find(pool)?.make_current(call.driver(), call.device(device)?)
    }

    #[call(since = 11020)]
    fn cuMemPoolTrimTo(call: Call, pool: Handle, kept_bytes: u64) -> Result {
        Pool::find(pool)?.reserve().trim_to(call.driver(), kept_bytes);
        Ok(())
    }

    #[call(since = 11020)]
    fn cuMemPoolGetAttribute(
        _call: Call,
        pool: Handle,
        attribute: Raw<PoolAttribute>,
        place: Out<u64>,
    ) -> Result {
        let attribute = attribute.known()?;
        let value = Pool::find(pool)?.reserve().attribute(attribute);
        Ok(if attribute.is_switch() { place.cast().set(value as u32) } else { place.set(value) }?)
    }

    #[call(since = 11020)]
    fn cuMemPoolSetAttribute(
        _call: Call,
        pool: Handle,
        attribute: Raw<PoolAttribute>,
        place: In<u64>,
    ) -> Result {
        let attribute = attribute.known()?;
        let value = if attribute.is_switch() { place.cast::<u32>().get()?.into() } else { place.get()? };
        Pool::find(pool)?.reserve().set_attribute(attribute, value)
    }

    #[call(since = 11020)]
    fn cuMemPoolGetAccess(
        call: Call,
        access: Out<Raw<Access>>,
        pool: Handle,
        location: In<Location>,
    ) -> Result {
        access.fill(|| Ok(Pool::find(pool)?.access(call.driver(), location.get()?)?.into()))
    }

    #[call(since = 11020)]
    fn cuMemPoolSetAccess(
        call: Call,
        pool: Handle,
        descriptions: In<AccessDescription>,
        count: usize,
    ) -> Result {
        Pool::find(pool)?.set_access(call.driver(), &descriptions.to_vec(count)?)
    }
);
