//! Memory, copies and sets.

use abi::memory::allocation::{HostAllocFlags, PeerAttribute, RegisterFlags};
use abi::memory::copy::{BatchCopy3d, CopyAttributes, Memcpy3d};
use abi::memory::managed::{Advice, Attachment, RangeAttribute};
use abi::memory::pointer::{Location, PointerAttribute};
use abi::memory::pool::{Access, AccessDescription, PoolAttribute, PoolProperties};
use abi::{Handle, In, Out, Raw};

crate::loading::functions! {
    fn cuMemGetInfo_v2(free: Out<u64>, total: Out<u64>);
    fn cuMemAlloc_v2(pointer: Out<u64>, bytes: u64);
    fn cuMemAllocPitch_v2(pointer: Out<u64>, pitch: Out<u64>, width: u64, height: u64, element_bytes: u32);
    fn cuMemAllocManaged(pointer: Out<u64>, bytes: u64, attachment: Raw<Attachment>);
    fn cuMemFree_v2(pointer: u64);
    fn cuMemHostAlloc(pointer: Out<u64>, bytes: u64, flags: HostAllocFlags);
    fn cuMemFreeHost(pointer: u64);
    fn cuMemHostRegister_v2(start: u64, bytes: u64, flags: RegisterFlags);
    fn cuMemHostUnregister(start: u64);
    fn cuMemcpyDtoHAsync_v2(to: u64, from: u64, bytes: u64, stream: Handle);
    fn cuMemcpy3D_v2(description: In<Memcpy3d>);
    fn cuMemcpy3D_v2_ptds(description: In<Memcpy3d>);
    fn cuMemcpy3DAsync_v2(description: In<Memcpy3d>, stream: Handle);
    fn cuMemcpy3DPeer(description: In<Memcpy3d>);
    fn cuMemcpy3DPeer_ptds(description: In<Memcpy3d>);
    fn cuMemcpy3DPeerAsync(description: In<Memcpy3d>, stream: Handle);
    fn cuMemcpyBatchAsync(
        targets: In<u64>,
        sources: In<u64>,
        sizes: In<u64>,
        count: usize,
        attributes: In<CopyAttributes>,
        firsts: In<usize>,
        attribute_count: usize,
        blamed: Out<usize>,
        stream: Handle,
    );
    fn cuMemcpy3DBatchAsync(
        count: usize,
        copies: In<BatchCopy3d>,
        blamed: Out<usize>,
        flags: u64,
        stream: Handle,
    );
    fn cuDeviceCanAccessPeer(can: Out<i32>, device: i32, peer: i32);
    fn cuDeviceGetP2PAttribute(value: Out<i32>, attribute: Raw<PeerAttribute>, device: i32, peer: i32);
    fn cuCtxEnablePeerAccess(peer: Handle, flags: u32);
    fn cuCtxDisablePeerAccess(peer: Handle);
    fn cuMemHostGetDevicePointer_v2(address: Out<u64>, pointer: u64, flags: u32);
    fn cuMemHostGetFlags(flags: Out<HostAllocFlags>, pointer: u64);
    fn cuPointerGetAttributes(
        count: u32,
        attributes: In<Raw<PointerAttribute>>,
        places: In<Out<u8>>,
        pointer: u64,
    );
    fn cuMemAdvise(pointer: u64, bytes: u64, advice: Raw<Advice>, device: i32);
    fn cuMemAdvise_v2(pointer: u64, bytes: u64, advice: Raw<Advice>, location: Location);
    fn cuMemPrefetchAsync(pointer: u64, bytes: u64, device: i32, stream: Handle);
    fn cuMemPrefetchAsync_v2(pointer: u64, bytes: u64, location: Location, flags: u32, stream: Handle);
    fn cuStreamAttachMemAsync(stream: Handle, pointer: u64, bytes: u64, attachment: Raw<Attachment>);
    fn cuMemRangeGetAttribute(
        place: Out<i32>,
        room: u64,
        attribute: Raw<RangeAttribute>,
        pointer: u64,
        bytes: u64,
    );
    fn cuMemRangeGetAttributes(
        places: In<Out<i32>>,
        rooms: In<u64>,
        attributes: In<Raw<RangeAttribute>>,
        count: usize,
        pointer: u64,
        bytes: u64,
    );
    fn cuMemAllocAsync(pointer: Out<u64>, bytes: u64, stream: Handle);
    fn cuMemAllocFromPoolAsync(pointer: Out<u64>, bytes: u64, pool: Handle, stream: Handle);
    fn cuMemFreeAsync(pointer: u64, stream: Handle);
    fn cuMemPoolCreate(pool: Out<Handle>, properties: In<PoolProperties>);
    fn cuMemPoolDestroy(pool: Handle);
    fn cuDeviceGetDefaultMemPool(pool: Out<Handle>, device: i32);
    fn cuDeviceGetMemPool(pool: Out<Handle>, device: i32);
    fn cuDeviceSetMemPool(device: i32, pool: Handle);
    fn cuMemPoolTrimTo(pool: Handle, kept_bytes: u64);
    fn cuMemPoolGetAttribute(pool: Handle, attribute: Raw<PoolAttribute>, place: Out<u64>);
    fn cuMemPoolSetAttribute(pool: Handle, attribute: Raw<PoolAttribute>, place: In<u64>);
    fn cuMemPoolGetAccess(access: Out<Raw<Access>>, pool: Handle, location: In<Location>);
    fn cuMemPoolSetAccess(pool: Handle, descriptions: In<AccessDescription>, count: usize);
    fn cuMemsetD2D8_v2(to: u64, pitch: u64, value: u8, width: u64, height: u64);
    fn cuMemsetD2D8_v2_ptds(to: u64, pitch: u64, value: u8, width: u64, height: u64);
    fn cuMemsetD2D8Async(to: u64, pitch: u64, value: u8, width: u64, height: u64, stream: Handle);
}
