//! Batches of copies. CUDA 13 no longer tells which copy of a batch was refused.

use abi::memory::copy::{BatchCopy3d, CopyAttributes};

use crate::prelude::*;

forwarded! {
    #[twin = "_ptsz"]
    #[symbols(cuda12)]
    cudaMemcpyBatchAsync = cuMemcpyBatchAsync(
        targets: In<u64>,
        sources: In<u64>,
        sizes: In<u64>,
        count: usize,
        attributes: In<CopyAttributes>,
        firsts: In<usize>,
        attribute_count: usize,
        blamed: Out<usize>,
        #[stream] stream: Handle,
    );
    #[twin = "_ptsz"]
    #[symbols(cuda12)]
    cudaMemcpy3DBatchAsync = cuMemcpy3DBatchAsync(
        count: usize,
        copies: In<BatchCopy3d>,
        blamed: Out<usize>,
        flags: u64,
        #[stream] stream: Handle,
    );
}

calls!(
    #[twin = "_ptsz"]
    #[symbols(cuda13 = "cudaMemcpyBatchAsync")]
    fn cudaMemcpyBatchAsync_13(
        call: Call,
        targets: In<u64>,
        sources: In<u64>,
        sizes: In<u64>,
        count: usize,
        attributes: In<CopyAttributes>,
        firsts: In<usize>,
        attribute_count: usize,
        stream: Handle,
    ) -> Result {
        let stream = call.stream(stream);
        Ok(cuMemcpyBatchAsync(
            targets,
            sources,
            sizes,
            count,
            attributes,
            firsts,
            attribute_count,
            Out::NULL,
            stream,
        )?)
    }

    #[twin = "_ptsz"]
    #[symbols(cuda13)]
    fn cudaMemcpyWithAttributesAsync(
        call: Call,
        to: u64,
        from: u64,
        bytes: u64,
        attributes: In<CopyAttributes>,
        stream: Handle,
    ) -> Result {
        Ok(cuMemcpyBatchAsync(&to, &from, &bytes, 1, attributes, &0, 1, Out::NULL, call.stream(stream))?)
    }

    #[twin = "_ptsz"]
    #[symbols(cuda13 = "cudaMemcpy3DBatchAsync")]
    fn cudaMemcpy3DBatchAsync_13(
        call: Call,
        count: usize,
        copies: In<BatchCopy3d>,
        flags: u64,
        stream: Handle,
    ) -> Result {
        Ok(cuMemcpy3DBatchAsync(count, copies, Out::NULL, flags, call.stream(stream))?)
    }

    #[twin = "_ptsz"]
    #[symbols(cuda13)]
    fn cudaMemcpy3DWithAttributesAsync(
        call: Call,
        copy: In<BatchCopy3d>,
        flags: u64,
        stream: Handle,
    ) -> Result {
        cudaMemcpy3DBatchAsync_13(call, 1, copy, flags, stream)
    }
);
