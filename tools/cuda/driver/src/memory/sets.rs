//! Sets.

use cuda::memory::copying::{Form, set};
use cuda::memory::set::SetDescription;

use crate::prelude::*;

/// One row, whose elements are of the value's type.
fn row<T: Into<u32>>(to: u64, value: T, width: u64) -> SetDescription {
    SetDescription {
        to,
        pitch: 0,
        value: value.into(),
        element_bytes: size_of::<T>() as u32,
        width,
        height: 1,
    }
}

calls!(
    #[call(since = 3020, twin = "_ptds")]
    fn cuMemsetD8_v2(call: Call, to: u64, value: u8, count: u64) -> Result {
        set(&call.default_stream()?, row(to, value, count), Form::Blocking)
    }

    #[call(since = 3020, twin = "_ptsz")]
    fn cuMemsetD8Async(call: Call, to: u64, value: u8, count: u64, stream: Handle) -> Result {
        set(&call.stream(stream)?, row(to, value, count), Form::Async)
    }

    #[call(since = 3020, twin = "_ptds")]
    fn cuMemsetD16_v2(call: Call, to: u64, value: u16, count: u64) -> Result {
        set(&call.default_stream()?, row(to, value, count), Form::Blocking)
    }

    #[call(since = 3020, twin = "_ptsz")]
    fn cuMemsetD16Async(call: Call, to: u64, value: u16, count: u64, stream: Handle) -> Result {
        set(&call.stream(stream)?, row(to, value, count), Form::Async)
    }

    #[call(since = 3020, twin = "_ptds")]
    fn cuMemsetD32_v2(call: Call, to: u64, value: u32, count: u64) -> Result {
        set(&call.default_stream()?, row(to, value, count), Form::Blocking)
    }

    #[call(since = 3020, twin = "_ptsz")]
    fn cuMemsetD32Async(call: Call, to: u64, value: u32, count: u64, stream: Handle) -> Result {
        set(&call.stream(stream)?, row(to, value, count), Form::Async)
    }

    #[call(since = 3020, twin = "_ptds")]
    fn cuMemsetD2D8_v2(call: Call, to: u64, pitch: u64, value: u8, width: u64, height: u64) -> Result {
        set(
            &call.default_stream()?,
            SetDescription { pitch, height, ..row(to, value, width) },
            Form::Blocking,
        )
    }

    #[call(since = 3020, twin = "_ptsz")]
    fn cuMemsetD2D8Async(
        call: Call,
        to: u64,
        pitch: u64,
        value: u8,
        width: u64,
        height: u64,
        stream: Handle,
    ) -> Result {
        set(&call.stream(stream)?, SetDescription { pitch, height, ..row(to, value, width) }, Form::Async)
    }

    #[call(since = 3020, twin = "_ptds")]
    fn cuMemsetD2D16_v2(call: Call, to: u64, pitch: u64, value: u16, width: u64, height: u64) -> Result {
        set(
            &call.default_stream()?,
            SetDescription { pitch, height, ..row(to, value, width) },
            Form::Blocking,
        )
    }

    #[call(since = 3020, twin = "_ptsz")]
    fn cuMemsetD2D16Async(
        call: Call,
        to: u64,
        pitch: u64,
        value: u16,
        width: u64,
        height: u64,
        stream: Handle,
    ) -> Result {
        set(&call.stream(stream)?, SetDescription { pitch, height, ..row(to, value, width) }, Form::Async)
    }

    #[call(since = 3020, twin = "_ptds")]
    fn cuMemsetD2D32_v2(call: Call, to: u64, pitch: u64, value: u32, width: u64, height: u64) -> Result {
        set(
            &call.default_stream()?,
            SetDescription { pitch, height, ..row(to, value, width) },
            Form::Blocking,
        )
    }

    #[call(since = 3020, twin = "_ptsz")]
    fn cuMemsetD2D32Async(
        call: Call,
        to: u64,
        pitch: u64,
        value: u32,
        width: u64,
        height: u64,
        stream: Handle,
    ) -> Result {
        set(&call.stream(stream)?, SetDescription { pitch, height, ..row(to, value, width) }, Form::Async)
    }
);
