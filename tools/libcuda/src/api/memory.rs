//! Allocation, and what a pointer points to. There is one pool, which keeps nothing for itself.

use super::device::on_device;
use crate::driver::{Driver, in_context, with_driver};
use crate::error::*;
use crate::ffi::{Handle, In, Out};
use crate::memory::{Allocation, Kind};

calls! {
    cuMemGetInfo_v2 cuMemAlloc_v2 cuMemAllocPitch_v2 cuMemAllocManaged cuMemFree_v2 cuMemHostAlloc
    cuMemAllocHost_v2 cuMemFreeHost cuMemHostGetDevicePointer_v2 cuMemGetAddressRange_v2
    cuMemPrefetchAsync cuMemPrefetchAsync_v2 cuMemAdvise cuMemAdvise_v2 cuMemAllocAsync
    cuMemAllocFromPoolAsync cuMemFreeAsync cuDeviceGetDefaultMemPool cuDeviceGetMemPool cuMemPoolTrimTo
    cuMemPoolSetAttribute cuMemPoolGetAttribute cuPointerGetAttribute cuPointerGetAttributes
}

const POOL: Handle = 0x800;
const PITCH_ALIGNMENT: usize = 256;

impl Driver {
    fn free(&mut self, pointer: u64, kinds: &[Kind]) -> Result {
        if pointer != 0 {
            let (allocation, offset) = self.allocations.find(pointer, 1)?;
            require(offset == 0 && kinds.contains(&allocation.kind))?;
            self.release(allocation.address);
        }
        Ok(())
    }

    /// A graph would have to allocate each time that it runs.
    fn refuse_capture(&mut self, stream: Handle) -> Result {
        self.capturing(stream)?
            .map_or(Ok(()), |_| Err(unsupported("allocating or freeing in a captured stream")))
    }

    fn bytes_in_use(&self) -> u64 {
        self.allocations
            .iter()
            .filter(|allocation| allocation.kind != Kind::Pinned)
            .map(|allocation| allocation.bytes)
            .sum()
    }

    /// Of a pointer into no allocation, all attributes are zero.
    fn pointer_attribute(&self, data: In<u8>, attribute: i32, pointer: u64) -> Result {
        let found = self.allocations.find(pointer, 1).ok();
        let of = |field: &dyn Fn(Allocation, u64) -> u64| {
            found.map_or(0, |(allocation, offset)| field(allocation, offset))
        };
        let (wide, narrow) =
            (|value: u64| data.as_out().set(value), |value: u64| data.as_out().set(value as u32));
        match attribute {
            1 => wide(of(&|allocation, _| {
                self.objects.modules.owner(allocation.owner).unwrap_or(allocation.owner) as u64
            })),
            2 => narrow(of(&|allocation, _| if allocation.kind == Kind::Pinned { 1 } else { 2 })),
            3 => wide(of(&|allocation, offset| allocation.address + offset)),
            4 => wide(of(&|allocation, offset| allocation.host.map_or(0, |host| host + offset))),
            7 => wide(of(&|allocation, _| allocation.id as u64)),
            8 => narrow(of(&|allocation, _| (allocation.kind == Kind::Managed).into())),
            9 => narrow(if found.is_some() { 0 } else { -2_i64 as u64 }),
            11 => wide(of(&|_, offset| pointer - offset)),
            12 => wide(of(&|allocation, _| allocation.bytes)),
            6 | 13 => narrow(of(&|_, _| 1)),
            10 | 15 => narrow(0),
            14 | 17 => wide(0),
            16 => narrow(of(&|_, _| 3)),
            _ => Err(if (1..=21).contains(&attribute) {
                unsupported(format_args!("pointer attribute {attribute}"))
            } else {
                INVALID_VALUE.into()
            }),
        }
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemGetInfo_v2(free: Out<u64>, total: Out<u64>) -> Status {
    in_context(|driver| {
        free.offer(driver.facts.memory_bytes.saturating_sub(driver.bytes_in_use()));
        total.offer(driver.facts.memory_bytes);
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemAlloc_v2(pointer: Out<u64>, bytes: usize) -> Status {
    in_context(|driver| pointer.fill(|| Ok(driver.allocate(Kind::Device, bytes)?.address)))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemAllocPitch_v2(
    pointer: Out<u64>,
    pitch: Out<usize>,
    width: usize,
    height: usize,
    element: u32,
) -> Status {
    in_context(|driver| {
        require(matches!(element, 4 | 8 | 16))?;
        let row = width.checked_next_multiple_of(PITCH_ALIGNMENT).ok_or(OUT_OF_MEMORY)?;
        pitch.set(row)?;
        pointer.fill(|| Ok(driver.allocate(Kind::Device, row.saturating_mul(height))?.address))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemAllocManaged(pointer: Out<u64>, bytes: usize, flags: u32) -> Status {
    in_context(|driver| {
        require(matches!(flags, 1 | 2))?;
        if !driver.facts.is_unified {
            return Err(unsupported("managed memory, on a device whose addresses are not the host's,"));
        }
        pointer.fill(|| Ok(driver.allocate(Kind::Managed, bytes)?.address))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemFree_v2(pointer: u64) -> Status {
    with_driver(|driver| driver.free(pointer, &[Kind::Device, Kind::Managed]))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemHostAlloc(pointer: Out<u64>, bytes: usize, flags: u32) -> Status {
    in_context(|driver| {
        require(flags < 8).and_then(|()| {
            pointer.fill(|| Ok(driver.allocate(Kind::Pinned, bytes.max(1))?.host.ok_or(OUT_OF_MEMORY)?))
        })
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemAllocHost_v2(pointer: Out<u64>, bytes: usize) -> Status {
    cuMemHostAlloc(pointer, bytes, 0)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemFreeHost(pointer: u64) -> Status {
    with_driver(|driver| driver.free(pointer, &[Kind::Pinned]))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemHostGetDevicePointer_v2(address: Out<u64>, pointer: u64) -> Status {
    in_context(|driver| {
        let (allocation, offset) = driver.allocations.on_host(pointer, 1).ok_or(INVALID_VALUE)?;
        address.set(allocation.address + offset)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemGetAddressRange_v2(base: Out<u64>, bytes: Out<u64>, pointer: u64) -> Status {
    in_context(|driver| {
        let (allocation, offset) = driver.allocations.find(pointer, 1).map_err(|_| NOT_FOUND)?;
        base.offer(pointer - offset);
        bytes.offer(allocation.bytes);
        Ok(())
    })
}

/// Managed memory is in one place, so there is nothing to move.
#[unsafe(no_mangle)]
pub extern "C" fn cuMemPrefetchAsync(pointer: u64, bytes: u64) -> Status {
    in_context(|driver| require(driver.allocations.find(pointer, bytes)?.0.kind == Kind::Managed))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemPrefetchAsync_v2(pointer: u64, bytes: u64) -> Status {
    cuMemPrefetchAsync(pointer, bytes)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemAdvise(pointer: u64, bytes: u64) -> Status {
    cuMemPrefetchAsync(pointer, bytes)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemAdvise_v2(pointer: u64, bytes: u64) -> Status {
    cuMemPrefetchAsync(pointer, bytes)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemAllocAsync(pointer: Out<u64>, bytes: usize, stream: Handle) -> Status {
    cuMemAllocFromPoolAsync(pointer, bytes, POOL, stream)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemAllocFromPoolAsync(
    pointer: Out<u64>,
    bytes: usize,
    pool: Handle,
    stream: Handle,
) -> Status {
    in_context(|driver| {
        require(pool == POOL).and_then(|()| driver.refuse_capture(stream))?;
        pointer.fill(|| Ok(if bytes == 0 { 0 } else { driver.allocate(Kind::Device, bytes)?.address }))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemFreeAsync(pointer: u64, stream: Handle) -> Status {
    in_context(|driver| driver.refuse_capture(stream).and_then(|()| driver.free(pointer, &[Kind::Device])))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuDeviceGetDefaultMemPool(pool: Out<Handle>, device: i32) -> Status {
    on_device(device, |_| pool.set(POOL))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuDeviceGetMemPool(pool: Out<Handle>, device: i32) -> Status {
    cuDeviceGetDefaultMemPool(pool, device)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemPoolTrimTo(pool: Handle) -> Status {
    with_driver(|_| require(pool == POOL))
}

/// Each attribute permits or limits reuse, of which there is none.
#[unsafe(no_mangle)]
pub extern "C" fn cuMemPoolSetAttribute(pool: Handle, attribute: i32) -> Status {
    with_driver(|_| require(pool == POOL && matches!(attribute, 1..=4)))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemPoolGetAttribute(pool: Handle, attribute: i32, value: In<u8>) -> Status {
    with_driver(|driver| match (pool, attribute) {
        (POOL, 1..=3) => value.as_out().set(0_u32),
        (POOL, 4) => value.as_out().set(0_u64),
        (POOL, 5 | 7) => value.as_out().set(driver.bytes_in_use()),
        (POOL, 6 | 8) => Err(unsupported("a pool's high-water mark")),
        _ => Err(INVALID_VALUE.into()),
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuPointerGetAttribute(data: In<u8>, attribute: i32, pointer: u64) -> Status {
    with_driver(|driver| {
        let (allocation, _) = driver.allocations.find(pointer, 1)?;
        require(attribute != 4 || allocation.host.is_some())?;
        driver.pointer_attribute(data, attribute, pointer)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuPointerGetAttributes(
    count: u32,
    attributes: In<i32>,
    data: In<In<u8>>,
    pointer: u64,
) -> Status {
    with_driver(|driver| {
        (0..count as usize)
            .try_for_each(|index| driver.pointer_attribute(data.at(index)?, attributes.at(index)?, pointer))
    })
}
