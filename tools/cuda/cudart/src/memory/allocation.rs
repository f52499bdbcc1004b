//! Allocating and freeing, and asking about pointers and variables.
//!
//! Freeing waits for the device, which the driver's calls do not. Programs rely on that: they read pinned or managed
//! results next, or have host functions queued that use the memory.

use abi::memory::allocation::{HostAllocFlags, RegisterFlags};
use abi::memory::copy::Extent;
use abi::memory::managed::Attachment;
use abi::memory::pointer::{MemoryType, PointerAttribute};

use crate::prelude::*;
use crate::registry;

/// The largest element that the driver aligns rows for.
const ANY_ELEMENT_BYTES: u32 = 16;

/// `cudaMemoryType`
#[repr(i32)]
enum Kind {
    Unregistered = 0,
    Host = 1,
    Device = 2,
    Managed = 3,
}

/// `cudaPointerAttributes`, without the words that CUDA 13 reserves behind it.
#[repr(C)]
struct PointerAttributes {
    kind: Kind,
    device: i32,
    on_device: u64,
    on_host: u64,
}

/// A `cudaPitchedPtr` as an allocation fills it in.
#[repr(C)]
struct Rows {
    pointer: u64,
    pitch: u64,
    width: u64,
    height: u64,
}

forwarded! {
    cudaMemGetInfo = cuMemGetInfo_v2(free: Out<u64>, total: Out<u64>);
    cudaHostRegister = cuMemHostRegister_v2(start: u64, bytes: u64, flags: RegisterFlags);
    cudaHostUnregister = cuMemHostUnregister(start: u64);
    cudaHostGetDevicePointer = cuMemHostGetDevicePointer_v2(address: Out<u64>, pointer: u64, flags: u32);
    cudaHostGetFlags = cuMemHostGetFlags(flags: Out<HostAllocFlags>, pointer: u64);
}

calls!(
    fn cudaMalloc(_: Call, pointer: Out<u64>, bytes: u64) -> Result {
        allocate(pointer, bytes, || cuMemAlloc_v2(pointer, bytes))
    }

    fn cudaMallocManaged(_: Call, pointer: Out<u64>, bytes: u64, attachment: Raw<Attachment>) -> Result {
        allocate(pointer, bytes, || cuMemAllocManaged(pointer, bytes, attachment))
    }

    fn cudaMallocHost(call: Call, pointer: Out<u64>, bytes: u64) -> Result {
        cudaHostAlloc(call, pointer, bytes, HostAllocFlags::empty())
    }

    fn cudaHostAlloc(_: Call, pointer: Out<u64>, bytes: u64, flags: HostAllocFlags) -> Result {
        allocate(pointer, bytes, || cuMemHostAlloc(pointer, bytes, flags))
    }

    fn cudaMallocPitch(_: Call, pointer: Out<u64>, pitch: Out<u64>, width: u64, height: u64) -> Result {
        pitch.set(0)?;
        let bytes = width.saturating_mul(height);
        allocate(pointer, bytes, || cuMemAllocPitch_v2(pointer, pitch, width, height, ANY_ELEMENT_BYTES))
    }

    fn cudaMalloc3D(_: Call, allocated: Out<Rows>, extent: Extent) -> Result {
        let Extent { width, height, depth } = extent;
        allocated.fill(|| {
            let mut rows = Rows { pointer: 0, pitch: 0, width, height };
            if !extent.is_empty() {
                let count = height.saturating_mul(depth);
                cuMemAllocPitch_v2(&mut rows.pointer, &mut rows.pitch, width, count, ANY_ELEMENT_BYTES)?;
            }
            Ok(rows)
        })
    }

    /// Memory of pools and of graphs has no context, and CUDA frees it without waiting.
    fn cudaFree(_: Call, pointer: u64) -> Result {
        let owner = Handle(pointer_attribute(PointerAttribute::Context, pointer)? as usize);
        if !owner.is_null() {
            ptxvk_wait_for_context(owner)?;
        }
        Ok(cuMemFree_v2(pointer)?)
    }

    fn cudaFreeHost(call: Call, pointer: u64) -> Result {
        if pointer != 0 {
            ptxvk_wait_for_context(call.context)?;
        }
        Ok(cuMemFreeHost(pointer)?)
    }

    fn cudaGetSymbolAddress(_: Call, address: Out<u64>, symbol: usize) -> Result {
        address.fill(|| Ok(registry::variable(symbol)?.address))
    }

    fn cudaGetSymbolSize(_: Call, bytes: Out<u64>, symbol: usize) -> Result {
        bytes.fill(|| Ok(registry::variable(symbol)?.bytes))
    }

    fn cudaPointerGetAttributes(_: Call, attributes: Out<PointerAttributes>, pointer: u64) -> Result {
        let get = |attribute| pointer_attribute(attribute, pointer);
        let kind = match Raw::<MemoryType>::new(get(PointerAttribute::MemoryType)? as i32).known() {
            Err(_) => Kind::Unregistered,
            Ok(_) if get(PointerAttribute::IsManaged)? != 0 => Kind::Managed,
            Ok(MemoryType::Host) => Kind::Host,
            Ok(MemoryType::Device | MemoryType::Array | MemoryType::Unified) => Kind::Device,
        };
        let on_host = match kind {
            Kind::Unregistered => pointer,
            Kind::Host | Kind::Device | Kind::Managed => get(PointerAttribute::HostPointer)?,
        };
        let device = get(PointerAttribute::DeviceOrdinal)? as i32;
        let on_device = get(PointerAttribute::DevicePointer)?;
        Ok(attributes.set(PointerAttributes { kind, device, on_device, on_host })?)
    }
);

/// Unlike the driver, the runtime takes a size of zero. The pointer is then null, as it is after a failure.
pub fn allocate(pointer: Out<u64>, bytes: u64, call: impl FnOnce() -> client::Result) -> Result {
    pointer.set(0)?;
    if bytes == 0 { Ok(()) } else { Ok(call()?) }
}

/// One that is narrower than a pointer is in the low bits. Of the driver's two calls, only this takes any pointer.
fn pointer_attribute(attribute: PointerAttribute, pointer: u64) -> Result<u64> {
    let mut value = 0_u64;
    // SAFETY: no attribute is wider than the variable, which outlives the call.
    let place = unsafe { Out::new(&raw mut value) }.cast::<u8>();
    cuPointerGetAttributes(1, &Raw::from(attribute), &place, pointer)?;
    Ok(value)
}
