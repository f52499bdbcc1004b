//! Arrays, with and without mipmaps.

use abi::memory::copy::Extent;
use abi::textures::array::{ArrayDescription, ArrayFlags};

use super::format::{self, ChannelFormat, Kind};
use crate::call::Plain;
use crate::prelude::*;

forwarded! {
    cudaGetMipmappedArrayLevel = cuMipmappedArrayGetLevel(found: Out<Handle>, array: Handle, level: u32);
}

calls!(
    fn cudaCreateChannelDesc(
        _: EarlyCall,
        x: i32,
        y: i32,
        z: i32,
        w: i32,
        kind: Raw<Kind>,
    ) -> Plain<ChannelFormat> {
        Plain(ChannelFormat { bits: [x, y, z, w], kind })
    }

    fn cudaMallocArray(
        call: Call,
        array: Out<Handle>,
        format: In<ChannelFormat>,
        width: u64,
        height: u64,
        flags: ArrayFlags,
    ) -> Result {
        cudaMalloc3DArray(call, array, format, Extent { width, height, depth: 0 }, flags)
    }

    fn cudaMalloc3DArray(
        _: Call,
        array: Out<Handle>,
        format: In<ChannelFormat>,
        extent: Extent,
        flags: ArrayFlags,
    ) -> Result {
        array.set(Handle::NULL)?;
        Ok(cuArray3DCreate_v2(array, &describe(format, extent, flags)?)?)
    }

    fn cudaMallocMipmappedArray(
        _: Call,
        array: Out<Handle>,
        format: In<ChannelFormat>,
        extent: Extent,
        levels: u32,
        flags: ArrayFlags,
    ) -> Result {
        array.set(Handle::NULL)?;
        Ok(cuMipmappedArrayCreate(array, &describe(format, extent, flags)?, levels)?)
    }

    /// This and the next wait, as `cudaFree` does.
    fn cudaFreeArray(call: Call, array: Handle) -> Result {
        if array.is_null() {
            return Ok(());
        }
        ptxvk_wait_for_context(call.context)?;
        Ok(cuArrayDestroy(array)?)
    }

    fn cudaFreeMipmappedArray(call: Call, array: Handle) -> Result {
        if array.is_null() {
            return Ok(());
        }
        ptxvk_wait_for_context(call.context)?;
        Ok(cuMipmappedArrayDestroy(array)?)
    }

    fn cudaArrayGetInfo(
        _: Call,
        format: Out<ChannelFormat>,
        extent: Out<Extent>,
        flags: Out<ArrayFlags>,
        array: Handle,
    ) -> Result {
        let found = format::description(array)?;
        format.offer(ChannelFormat::from_driver(found.channels)?);
        extent.offer(Extent {
            width: found.width as u64,
            height: found.height as u64,
            depth: found.depth as u64,
        });
        flags.offer(found.flags);
        Ok(())
    }

    fn cudaGetChannelDesc(call: Call, format: Out<ChannelFormat>, array: Handle) -> Result {
        cudaArrayGetInfo(call, format.required()?, Out::NULL, Out::NULL, array)
    }

    fn cudaDeviceGetTexture1DLinearMaxWidth(
        _: DeviceCall,
        width: Out<usize>,
        format: In<ChannelFormat>,
        device: i32,
    ) -> Result {
        let channels = format.get()?.for_driver()?;
        Ok(cuDeviceGetTexture1DLinearMaxWidth(width, channels.format, channels.count, device)?)
    }
);

fn describe(format: In<ChannelFormat>, extent: Extent, flags: ArrayFlags) -> Result<ArrayDescription> {
    Ok(ArrayDescription {
        width: extent.width as usize,
        height: extent.height as usize,
        depth: extent.depth as usize,
        channels: format.get()?.for_driver()?,
        flags,
    })
}
