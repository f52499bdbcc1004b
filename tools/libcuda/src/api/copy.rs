//! Copies and sets.

use crate::driver::Driver;
use crate::error::{INVALID_VALUE, Result, Status, require};
use crate::ffi::{Handle, In};
use crate::work::Side::{self, Device, Either, Host};
use crate::work::{Copy, Extent, Fill, Place, Work, submit};

calls! {
    cuMemcpy2DUnaligned_v2 cuMemcpyDtoA_v2 cuMemcpyAtoD_v2 cuMemcpyAtoA_v2 cuMemcpy cuMemcpyHtoD_v2
    cuMemcpyDtoH_v2 cuMemcpyDtoD_v2 cuMemcpyPeer cuMemcpyHtoA_v2 cuMemcpyAtoH_v2 cuMemcpy2D_v2
    cuMemcpy3D_v2 cuMemcpy3DPeer cuMemsetD8_v2 cuMemsetD16_v2 cuMemsetD32_v2 cuMemsetD2D8_v2
    cuMemsetD2D16_v2 cuMemsetD2D32_v2 cuMemcpyAsync cuMemcpyHtoDAsync_v2 cuMemcpyDtoHAsync_v2
    cuMemcpyDtoDAsync_v2 cuMemcpyPeerAsync cuMemcpyHtoAAsync_v2 cuMemcpyAtoHAsync_v2 cuMemcpy2DAsync_v2
    cuMemcpy3DAsync_v2 cuMemcpy3DPeerAsync cuMemsetD8Async cuMemsetD16Async cuMemsetD32Async
    cuMemsetD2D8Async cuMemsetD2D16Async cuMemsetD2D32Async
}

/// One side of `CUDA_MEMCPY2D`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Side2d {
    x: u64,
    y: u64,
    kind: u32,
    host: u64,
    device: u64,
    array: Handle,
    pitch: u64,
}

/// One side of `CUDA_MEMCPY3D`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Side3d {
    start: [u64; 3],
    level: u64,
    kind: u32,
    host: u64,
    device: u64,
    array: Handle,
    reserved: usize,
    pitch: u64,
    height: u64,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Copy2d {
    sides: [Side2d; 2],
    extent: [u64; 2],
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Copy3d {
    /// The source comes first.
    sides: [Side3d; 2],
    extent: Extent,
}

/// `CUDA_MEMSET_NODE_PARAMS`
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Set {
    to: u64,
    pitch: u64,
    value: u32,
    element_bytes: u32,
    width: u64,
    height: u64,
}

const ARRAY: u32 = 3;

impl Set {
    pub fn work(self) -> Result<Work> {
        let Set { to, pitch, value, element_bytes, width, height } = self;
        let word = match element_bytes {
            1 => (value & 0xff) * 0x0101_0101,
            2 => (value & 0xffff) * 0x0001_0001,
            _ => require(element_bytes == 4).map(|()| value)?,
        };
        require((to | if height > 1 { pitch } else { 0 }).is_multiple_of(element_bytes.into()))?;
        let extent = [width.checked_mul(element_bytes.into()).ok_or(INVALID_VALUE)?, height, 1];
        Ok(Work::Fill(Fill { to: Place { side: Device, address: to, pitches: [pitch, 0] }, extent, word }))
    }
}

impl Driver {
    pub fn copy_box(&mut self, Copy3d { sides, extent }: Copy3d) -> Result<Work> {
        Ok(Work::Copy(Copy {
            from: self.place(sides[0], extent)?,
            to: self.place(sides[1], extent)?,
            extent,
        }))
    }

    fn place(&mut self, given: Side3d, extent: Extent) -> Result<Place> {
        let (side, base, pitch, height) = match given.kind {
            1 => (Host, given.host, given.pitch, given.height),
            2 => (Device, given.device, given.pitch, given.height),
            4 => (Either, given.device, given.pitch, given.height),
            ARRAY => {
                let array = self.objects.arrays.get(given.array)?;
                require(
                    (0..3).all(|axis| given.start[axis].saturating_add(extent[axis]) <= array.extent()[axis]),
                )?;
                (Device, array.address, array.extent()[0], array.extent()[1])
            }
            _ => return Err(INVALID_VALUE.into()),
        };
        let (pitches, [x, y, z]) = ([pitch, pitch.saturating_mul(height)], given.start);
        let address = [x, y.saturating_mul(pitches[0]), z.saturating_mul(pitches[1])]
            .into_iter()
            .try_fold(base, u64::checked_add);
        Ok(Place { side, address: address.filter(|_| base != 0).ok_or(INVALID_VALUE)?, pitches })
    }
}

/// Without a stream, a call waits for its work.
fn queue(stream: Option<Handle>, work: impl FnOnce(&mut Driver) -> Result<Work>) -> Status {
    submit(stream.unwrap_or(0), stream.is_none(), work)
}

fn linear(to: (Side, u64), from: (Side, u64), bytes: u64, stream: Option<Handle>) -> Status {
    let (to, from) = (Place::linear(to.0, to.1), Place::linear(from.0, from.1));
    queue(stream, |_| Ok(Work::Copy(Copy { to, from, extent: [bytes, 1, 1] })))
}

fn in_array(array: Handle, offset: u64) -> Side3d {
    Side3d { start: [offset, 0, 0], kind: ARRAY, array, ..Side3d::default() }
}

fn at(side: Side, pointer: u64) -> Side3d {
    Side3d { kind: if side == Host { 1 } else { 2 }, host: pointer, device: pointer, ..Side3d::default() }
}

fn row(to: Side3d, from: Side3d, bytes: u64, stream: Option<Handle>) -> Status {
    queue(stream, |driver| driver.copy_box(Copy3d { sides: [from, to], extent: [bytes, 1, 1] }))
}

fn plane(copy: In<Copy2d>, stream: Option<Handle>) -> Status {
    let deepen = |Side2d { x, y, kind, host, device, array, pitch }| Side3d {
        start: [x, y, 0],
        kind,
        host,
        device,
        array,
        pitch,
        ..Side3d::default()
    };
    queue(stream, |driver| {
        let Copy2d { sides, extent: [width, height] } = copy.get()?;
        driver.copy_box(Copy3d { sides: sides.map(deepen), extent: [width, height, 1] })
    })
}

fn set<T: Into<u32>>(
    to: u64,
    pitch: u64,
    value: T,
    [width, height]: [u64; 2],
    stream: Option<Handle>,
) -> Status {
    queue(stream, |_| {
        Set { to, pitch, value: value.into(), element_bytes: size_of::<T>() as u32, width, height }.work()
    })
}

/// Declares each call with its twin that takes a stream as well. The body has that as an `Option`.
macro_rules! twins {
    ($($waits:ident, $queues:ident($($parameter:ident: $type:ty),*) = |$stream:ident| $body:expr;)*) => {$(
        #[unsafe(no_mangle)]
        pub extern "C" fn $waits($($parameter: $type),*) -> Status {
            let $stream = None;
            $body
        }

        #[unsafe(no_mangle)]
        pub extern "C" fn $queues($($parameter: $type,)* stream: Handle) -> Status {
            let $stream = Some(stream);
            $body
        }
    )*};
}

twins! {
    cuMemcpy, cuMemcpyAsync(to: u64, from: u64, n: u64) = |s| linear((Either, to), (Either, from), n, s);
    cuMemcpyHtoD_v2, cuMemcpyHtoDAsync_v2(to: u64, from: u64, n: u64) = |s| linear((Device, to), (Host, from), n, s);
    cuMemcpyDtoH_v2, cuMemcpyDtoHAsync_v2(to: u64, from: u64, n: u64) = |s| linear((Host, to), (Device, from), n, s);
    cuMemcpyDtoD_v2, cuMemcpyDtoDAsync_v2(to: u64, from: u64, n: u64) = |s| linear((Device, to), (Device, from), n, s);
    cuMemcpyPeer, cuMemcpyPeerAsync(to: u64, _into: Handle, from: u64, _out_of: Handle, n: u64) =
        |s| linear((Device, to), (Device, from), n, s);
    cuMemcpyHtoA_v2, cuMemcpyHtoAAsync_v2(to: Handle, offset: u64, from: u64, n: u64) =
        |s| row(in_array(to, offset), at(Host, from), n, s);
    cuMemcpyAtoH_v2, cuMemcpyAtoHAsync_v2(to: u64, from: Handle, offset: u64, n: u64) =
        |s| row(at(Host, to), in_array(from, offset), n, s);
    cuMemcpy2D_v2, cuMemcpy2DAsync_v2(copy: In<Copy2d>) = |s| plane(copy, s);
    cuMemcpy3D_v2, cuMemcpy3DAsync_v2(copy: In<Copy3d>) = |s| queue(s, |driver| driver.copy_box(copy.get()?));
    cuMemcpy3DPeer, cuMemcpy3DPeerAsync(copy: In<Copy3d>) = |s| queue(s, |driver| driver.copy_box(copy.get()?));
    cuMemsetD8_v2, cuMemsetD8Async(to: u64, value: u8, n: u64) = |s| set(to, 0, value, [n, 1], s);
    cuMemsetD16_v2, cuMemsetD16Async(to: u64, value: u16, n: u64) = |s| set(to, 0, value, [n, 1], s);
    cuMemsetD32_v2, cuMemsetD32Async(to: u64, value: u32, n: u64) = |s| set(to, 0, value, [n, 1], s);
    cuMemsetD2D8_v2, cuMemsetD2D8Async(to: u64, pitch: u64, value: u8, width: u64, height: u64) =
        |s| set(to, pitch, value, [width, height], s);
    cuMemsetD2D16_v2, cuMemsetD2D16Async(to: u64, pitch: u64, value: u16, width: u64, height: u64) =
        |s| set(to, pitch, value, [width, height], s);
    cuMemsetD2D32_v2, cuMemsetD2D32Async(to: u64, pitch: u64, value: u32, width: u64, height: u64) =
        |s| set(to, pitch, value, [width, height], s);
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemcpy2DUnaligned_v2(copy: In<Copy2d>) -> Status {
    plane(copy, None)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemcpyDtoA_v2(to: Handle, offset: u64, from: u64, bytes: u64) -> Status {
    row(in_array(to, offset), at(Device, from), bytes, None)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemcpyAtoD_v2(to: u64, from: Handle, offset: u64, bytes: u64) -> Status {
    row(at(Device, to), in_array(from, offset), bytes, None)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemcpyAtoA_v2(
    to: Handle,
    to_offset: u64,
    from: Handle,
    offset: u64,
    bytes: u64,
) -> Status {
    row(in_array(to, to_offset), in_array(from, offset), bytes, None)
}
