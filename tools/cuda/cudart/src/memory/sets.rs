//! Filling memory with a byte.

use abi::memory::copy::Extent;

use super::describing::Pitched;
use super::ordering::Order;
use crate::prelude::*;

calls!(
    #[twin = "_ptds"]
    fn cudaMemset(call: Call, to: u64, value: i32, bytes: u64) -> Result {
        Order::blocking(call).set(to, bytes, value, bytes, 1)
    }

    #[twin = "_ptsz"]
    fn cudaMemsetAsync(call: Call, to: u64, value: i32, bytes: u64, stream: Handle) -> Result {
        Order::in_stream(call, stream).set(to, bytes, value, bytes, 1)
    }

    #[twin = "_ptds"]
    fn cudaMemset2D(call: Call, to: u64, pitch: u64, value: i32, width: u64, height: u64) -> Result {
        Order::blocking(call).set(to, pitch, value, width, height)
    }

    #[twin = "_ptsz"]
    fn cudaMemset2DAsync(
        call: Call,
        to: u64,
        pitch: u64,
        value: i32,
        width: u64,
        height: u64,
        stream: Handle,
    ) -> Result {
        Order::in_stream(call, stream).set(to, pitch, value, width, height)
    }

    #[twin = "_ptds"]
    fn cudaMemset3D(call: Call, to: Pitched, value: i32, extent: Extent) -> Result {
        set_box(Order::blocking(call), to, value, extent)
    }

    #[twin = "_ptsz"]
    fn cudaMemset3DAsync(call: Call, to: Pitched, value: i32, extent: Extent, stream: Handle) -> Result {
        set_box(Order::in_stream(call, stream), to, value, extent)
    }
);

fn set_box(order: Order, to: Pitched, value: i32, extent: Extent) -> Result {
    let Extent { width, height, depth } = extent;
    let start = to.pointer.address();
    // Whole slices are one run of rows.
    if extent.is_empty() || depth == 1 || height == to.height {
        return order.set(start, to.pitch, value, width, height.saturating_mul(depth));
    }
    require(height < to.height, "the box is higher than a slice")?;
    let slice_bytes = to.pitch.saturating_mul(to.height);
    (0..depth).try_for_each(|z| {
        order.set(start.saturating_add(z.saturating_mul(slice_bytes)), to.pitch, value, width, height)
    })
}
