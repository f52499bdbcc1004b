//! Copies between pointers, variables and devices, and of boxes.

use abi::memory::copy::{CopySide, Extent, Memcpy3d};
use abi::memory::pointer::Pointer;
use client::context;

use super::describing::{BoxCopy, Direction, Operand, Sides, from_symbol, linear, to_symbol};
use super::ordering::Order;
use crate::prelude::*;

/// `cudaMemcpy3DPeerParms`
#[derive(Clone, Copy)]
#[repr(C)]
struct PeerBoxCopy {
    from: Operand,
    from_device: i32,
    to: Operand,
    to_device: i32,
    extent: Extent,
}

calls!(
    #[twin = "_ptds"]
    fn cudaMemcpy(call: Call, to: Pointer, from: Pointer, bytes: u64, direction: Raw<Direction>) -> Result {
        Order::blocking(call).copy(linear(to, from, bytes, direction)?)
    }

    #[twin = "_ptsz"]
    fn cudaMemcpyAsync(
        call: Call,
        to: Pointer,
        from: Pointer,
        bytes: u64,
        direction: Raw<Direction>,
        stream: Handle,
    ) -> Result {
        Order::in_stream(call, stream).copy(linear(to, from, bytes, direction)?)
    }

    #[twin = "_ptds"]
    fn cudaMemcpyToSymbol(
        call: Call,
        symbol: usize,
        from: Pointer,
        bytes: u64,
        offset: u64,
        direction: Raw<Direction>,
    ) -> Result {
        Order::blocking(call).copy(to_symbol(symbol, from, bytes, offset, direction)?)
    }

    #[twin = "_ptsz"]
    fn cudaMemcpyToSymbolAsync(
        call: Call,
        symbol: usize,
        from: Pointer,
        bytes: u64,
        offset: u64,
        direction: Raw<Direction>,
        stream: Handle,
    ) -> Result {
        Order::in_stream(call, stream).copy(to_symbol(symbol, from, bytes, offset, direction)?)
    }

    #[twin = "_ptds"]
    fn cudaMemcpyFromSymbol(
        call: Call,
        to: Pointer,
        symbol: usize,
        bytes: u64,
        offset: u64,
        direction: Raw<Direction>,
    ) -> Result {
        Order::blocking(call).copy(from_symbol(to, symbol, bytes, offset, direction)?)
    }

    #[twin = "_ptsz"]
    fn cudaMemcpyFromSymbolAsync(
        call: Call,
        to: Pointer,
        symbol: usize,
        bytes: u64,
        offset: u64,
        direction: Raw<Direction>,
        stream: Handle,
    ) -> Result {
        Order::in_stream(call, stream).copy(from_symbol(to, symbol, bytes, offset, direction)?)
    }

    #[twin = "_ptds"]
    fn cudaMemcpy2D(
        call: Call,
        to: Pointer,
        to_pitch: u64,
        from: Pointer,
        from_pitch: u64,
        width: u64,
        height: u64,
        direction: Raw<Direction>,
    ) -> Result {
        Order::blocking(call).copy(rows(to, to_pitch, from, from_pitch, width, height, direction)?)
    }

    #[twin = "_ptsz"]
    fn cudaMemcpy2DAsync(
        call: Call,
        to: Pointer,
        to_pitch: u64,
        from: Pointer,
        from_pitch: u64,
        width: u64,
        height: u64,
        direction: Raw<Direction>,
        stream: Handle,
    ) -> Result {
        Order::in_stream(call, stream).copy(rows(to, to_pitch, from, from_pitch, width, height, direction)?)
    }

    #[twin = "_ptds"]
    fn cudaMemcpy3D(call: Call, copy: In<BoxCopy>) -> Result {
        Order::blocking(call).copy(copy.get()?.for_driver()?)
    }

    #[twin = "_ptsz"]
    fn cudaMemcpy3DAsync(call: Call, copy: In<BoxCopy>, stream: Handle) -> Result {
        Order::in_stream(call, stream).copy(copy.get()?.for_driver()?)
    }

    #[twin = "_ptds"]
    fn cudaMemcpyPeer(
        call: Call,
        to: Pointer,
        to_device: i32,
        from: Pointer,
        from_device: i32,
        bytes: u64,
    ) -> Result {
        let copy = Memcpy3d::linear(CopySide::device(to), CopySide::device(from), bytes);
        Order::blocking(call).copy_between(between(copy, to_device, from_device)?)
    }

    #[twin = "_ptsz"]
    fn cudaMemcpyPeerAsync(
        call: Call,
        to: Pointer,
        to_device: i32,
        from: Pointer,
        from_device: i32,
        bytes: u64,
        stream: Handle,
    ) -> Result {
        let copy = Memcpy3d::linear(CopySide::device(to), CopySide::device(from), bytes);
        Order::in_stream(call, stream).copy_between(between(copy, to_device, from_device)?)
    }

    #[twin = "_ptds"]
    fn cudaMemcpy3DPeer(call: Call, copy: In<PeerBoxCopy>) -> Result {
        Order::blocking(call).copy_between(copy.get()?.for_driver()?)
    }

    #[twin = "_ptsz"]
    fn cudaMemcpy3DPeerAsync(call: Call, copy: In<PeerBoxCopy>, stream: Handle) -> Result {
        Order::in_stream(call, stream).copy_between(copy.get()?.for_driver()?)
    }
);

fn rows(
    to: Pointer,
    to_pitch: u64,
    from: Pointer,
    from_pitch: u64,
    width: u64,
    height: u64,
    direction: Raw<Direction>,
) -> Result<Memcpy3d> {
    let sides = Sides::of(direction)?;
    let extent = Extent { width, height, depth: 1 };
    Ok(Memcpy3d {
        from: sides.from.rows(from, from_pitch, extent)?,
        to: sides.to.rows(to, to_pitch, extent)?,
        extent,
    })
}

fn between(mut copy: Memcpy3d, to_device: i32, from_device: i32) -> Result<Memcpy3d> {
    copy.to.context = context::primary(to_device)?;
    copy.from.context = context::primary(from_device)?;
    Ok(copy)
}

impl PeerBoxCopy {
    fn for_driver(self) -> Result<Memcpy3d> {
        let PeerBoxCopy { from, from_device, to, to_device, extent } = self;
        let copy = BoxCopy { from, to, extent, direction: Direction::DeviceToDevice.into() };
        between(copy.for_driver()?, to_device, from_device)
    }
}
