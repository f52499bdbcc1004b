//! Copies. Each is said as a copy of a box.

use abi::memory::copy::{BatchCopy3d, CopyAttributes, CopySide, Memcpy2d, Memcpy3d};
use abi::memory::pointer::Pointer;
use cuda::context::Context;
use cuda::memory::batches::{self, Refusal};
use cuda::memory::copying::{Form, copy, copy_between};
use cuda::stream::Stream;

use crate::prelude::*;

fn linear(stream: &Stream, to: CopySide, from: CopySide, bytes: u64, form: Form) -> Result {
    copy(stream, &Memcpy3d::linear(to, from, bytes), form)
}

/// A side that names no context is in the stream's.
fn between(stream: &Stream, description: &Memcpy3d, form: Form) -> Result {
    let context_of = |side: &CopySide| match side.context {
        Handle::NULL => Ok(stream.context().clone()),
        handle => Context::find(handle),
    };
    copy_between(stream, &context_of(&description.to)?, &context_of(&description.from)?, description, form)
}

/// Tells the program which copy of a batch was refused, or `SIZE_MAX` if no one of them was.
fn blame(blamed: Out<usize>, batch: impl FnOnce() -> Result<(), Refusal>) -> Result {
    batch().map_err(|refusal| {
        blamed.offer(refusal.index.unwrap_or(usize::MAX));
        refusal.error
    })
}

calls!(
    #[call(since = 4000, twin = "_ptds")]
    fn cuMemcpy(call: Call, to: Pointer, from: Pointer, bytes: u64) -> Result {
        linear(&call.default_stream()?, CopySide::unified(to), CopySide::unified(from), bytes, Form::Blocking)
    }

    #[call(since = 4000, twin = "_ptsz")]
    fn cuMemcpyAsync(call: Call, to: Pointer, from: Pointer, bytes: u64, stream: Handle) -> Result {
        linear(&call.stream(stream)?, CopySide::unified(to), CopySide::unified(from), bytes, Form::Async)
    }

    #[call(since = 3020, twin = "_ptds")]
    fn cuMemcpyHtoD_v2(call: Call, to: Pointer, from: Pointer, bytes: u64) -> Result {
        linear(&call.default_stream()?, CopySide::device(to), CopySide::host(from), bytes, Form::Blocking)
    }

    #[call(since = 3020, twin = "_ptsz")]
    fn cuMemcpyHtoDAsync_v2(call: Call, to: Pointer, from: Pointer, bytes: u64, stream: Handle) -> Result {
        linear(&call.stream(stream)?, CopySide::device(to), CopySide::host(from), bytes, Form::Async)
    }

    #[call(since = 3020, twin = "_ptds")]
    fn cuMemcpyDtoH_v2(call: Call, to: Pointer, from: Pointer, bytes: u64) -> Result {
        linear(&call.default_stream()?, CopySide::host(to), CopySide::device(from), bytes, Form::Blocking)
    }

    #[call(since = 3020, twin = "_ptsz")]
    fn cuMemcpyDtoHAsync_v2(call: Call, to: Pointer, from: Pointer, bytes: u64, stream: Handle) -> Result {
        linear(&call.stream(stream)?, CopySide::host(to), CopySide::device(from), bytes, Form::Async)
    }

    #[call(since = 3020, twin = "_ptds")]
    fn cuMemcpyDtoD_v2(call: Call, to: Pointer, from: Pointer, bytes: u64) -> Result {
        linear(&call.default_stream()?, CopySide::device(to), CopySide::device(from), bytes, Form::Blocking)
    }

    #[call(since = 3020, twin = "_ptsz")]
    fn cuMemcpyDtoDAsync_v2(call: Call, to: Pointer, from: Pointer, bytes: u64, stream: Handle) -> Result {
        linear(&call.stream(stream)?, CopySide::device(to), CopySide::device(from), bytes, Form::Async)
    }

    #[call(since = 3020, twin = "_ptds")]
    fn cuMemcpyHtoA_v2(call: Call, to: Handle, offset: u64, from: Pointer, bytes: u64) -> Result {
        linear(
            &call.default_stream()?,
            CopySide::array(to, offset),
            CopySide::host(from),
            bytes,
            Form::Blocking,
        )
    }

    #[call(since = 3020, twin = "_ptsz")]
    fn cuMemcpyHtoAAsync_v2(
        call: Call,
        to: Handle,
        offset: u64,
        from: Pointer,
        bytes: u64,
        stream: Handle,
    ) -> Result {
        linear(&call.stream(stream)?, CopySide::array(to, offset), CopySide::host(from), bytes, Form::Async)
    }

    #[call(since = 3020, twin = "_ptds")]
    fn cuMemcpyAtoH_v2(call: Call, to: Pointer, from: Handle, offset: u64, bytes: u64) -> Result {
        linear(
            &call.default_stream()?,
            CopySide::host(to),
            CopySide::array(from, offset),
            bytes,
            Form::Blocking,
        )
    }

    #[call(since = 3020, twin = "_ptsz")]
    fn cuMemcpyAtoHAsync_v2(
        call: Call,
        to: Pointer,
        from: Handle,
        offset: u64,
        bytes: u64,
        stream: Handle,
    ) -> Result {
        linear(&call.stream(stream)?, CopySide::host(to), CopySide::array(from, offset), bytes, Form::Async)
    }

    #[call(since = 3020, twin = "_ptds")]
    fn cuMemcpyDtoA_v2(call: Call, to: Handle, offset: u64, from: Pointer, bytes: u64) -> Result {
        linear(
            &call.default_stream()?,
            CopySide::array(to, offset),
            CopySide::device(from),
            bytes,
            Form::Blocking,
        )
    }

    #[call(since = 3020, twin = "_ptds")]
    fn cuMemcpyAtoD_v2(call: Call, to: Pointer, from: Handle, offset: u64, bytes: u64) -> Result {
        linear(
            &call.default_stream()?,
            CopySide::device(to),
            CopySide::array(from, offset),
            bytes,
            Form::Blocking,
        )
    }

    #[call(since = 3020, twin = "_ptds")]
    fn cuMemcpyAtoA_v2(
        call: Call,
        to: Handle,
        to_offset: u64,
        from: Handle,
        from_offset: u64,
        bytes: u64,
    ) -> Result {
        linear(
            &call.default_stream()?,
            CopySide::array(to, to_offset),
            CopySide::array(from, from_offset),
            bytes,
            Form::Blocking,
        )
    }

    #[call(since = 3020, twin = "_ptds")]
    fn cuMemcpy2D_v2(call: Call, description: In<Memcpy2d>) -> Result {
        copy(&call.default_stream()?, &description.get()?.into(), Form::Blocking)
    }

    #[call(since = 3020, twin = "_ptsz")]
    fn cuMemcpy2DAsync_v2(call: Call, description: In<Memcpy2d>, stream: Handle) -> Result {
        copy(&call.stream(stream)?, &description.get()?.into(), Form::Async)
    }

    #[call(since = 3020, twin = "_ptds")]
    fn cuMemcpy2DUnaligned_v2(call: Call, description: In<Memcpy2d>) -> Result {
        cuMemcpy2D_v2(call, description)
    }

    #[call(since = 3020, twin = "_ptds")]
    fn cuMemcpy3D_v2(call: Call, description: In<Memcpy3d>) -> Result {
        copy(&call.default_stream()?, &description.get()?, Form::Blocking)
    }

    #[call(since = 3020, twin = "_ptsz")]
    fn cuMemcpy3DAsync_v2(call: Call, description: In<Memcpy3d>, stream: Handle) -> Result {
        copy(&call.stream(stream)?, &description.get()?, Form::Async)
    }

    #[call(since = 4000, twin = "_ptds")]
    fn cuMemcpyPeer(
        call: Call,
        to: Pointer,
        to_context: Handle,
        from: Pointer,
        from_context: Handle,
        bytes: u64,
    ) -> Result {
        let to = CopySide { context: to_context, ..CopySide::device(to) };
        let from = CopySide { context: from_context, ..CopySide::device(from) };
        between(&call.default_stream()?, &Memcpy3d::linear(to, from, bytes), Form::Blocking)
    }

    #[call(since = 4000, twin = "_ptsz")]
    fn cuMemcpyPeerAsync(
        call: Call,
        to: Pointer,
        to_context: Handle,
        from: Pointer,
        from_context: Handle,
        bytes: u64,
        stream: Handle,
    ) -> Result {
        let to = CopySide { context: to_context, ..CopySide::device(to) };
        let from = CopySide { context: from_context, ..CopySide::device(from) };
        between(&call.stream(stream)?, &Memcpy3d::linear(to, from, bytes), Form::Async)
    }

    #[call(since = 4000, twin = "_ptds")]
    fn cuMemcpy3DPeer(call: Call, description: In<Memcpy3d>) -> Result {
        between(&call.default_stream()?, &description.get()?, Form::Blocking)
    }

    #[call(since = 4000, twin = "_ptsz")]
    fn cuMemcpy3DPeerAsync(call: Call, description: In<Memcpy3d>, stream: Handle) -> Result {
        between(&call.stream(stream)?, &description.get()?, Form::Async)
    }

    #[call(since = 12080, twin = "_ptsz")]
    fn cuMemcpyBatchAsync(
        call: Call,
        targets: In<Pointer>,
        sources: In<Pointer>,
        sizes: In<u64>,
        count: usize,
        attributes: In<CopyAttributes>,
        firsts: In<usize>,
        attribute_count: usize,
        blamed: Out<usize>,
        stream: Handle,
    ) -> Result {
        blame(blamed, || {
            let copy = |index| {
                let to = CopySide::unified(targets.at(index)?);
                let from = CopySide::unified(sources.at(index)?);
                Ok(Memcpy3d::linear(to, from, sizes.at(index)?))
            };
            let copies = (0..count).map(copy).collect::<Result<Vec<_>>>()?;
            let attributes = attributes.to_vec(attribute_count)?;
            batches::copy_linear(
                &call.stream(stream)?,
                &copies,
                &attributes,
                &firsts.to_vec(attribute_count)?,
            )
        })
    }

    #[call(since = 12080, twin = "_ptsz")]
    fn cuMemcpy3DBatchAsync(
        call: Call,
        count: usize,
        copies: In<BatchCopy3d>,
        blamed: Out<usize>,
        flags: u64,
        stream: Handle,
    ) -> Result {
        blame(blamed, || batches::copy_boxes(&call.stream(stream)?, &copies.to_vec(count)?, flags))
    }
);
