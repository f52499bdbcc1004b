//! Stream capture. CUDA 13 gave the plain names to the calls that know the data of edges.

use abi::graphs::capture::{CaptureMode, CaptureStatus, DependencyUpdate};
use abi::graphs::graph::EdgeData;

use crate::prelude::*;

forwarded! {
    #[twin = "_ptsz"]
    cudaStreamBeginCapture = cuStreamBeginCapture_v2(#[stream] stream: Handle, mode: Raw<CaptureMode>);
    #[twin = "_ptsz"]
    cudaStreamBeginCaptureToGraph = cuStreamBeginCaptureToGraph(
        #[stream] stream: Handle,
        graph: Handle,
        after: In<Handle>,
        data: In<EdgeData>,
        count: usize,
        mode: Raw<CaptureMode>,
    );
    #[twin = "_ptsz"]
    cudaStreamEndCapture = cuStreamEndCapture(#[stream] stream: Handle, graph: Out<Handle>);
    #[twin = "_ptsz"]
    cudaStreamIsCapturing = cuStreamIsCapturing(#[stream] stream: Handle, status: Out<Raw<CaptureStatus>>);
    cudaThreadExchangeStreamCaptureMode = cuThreadExchangeStreamCaptureMode(mode: Out<Raw<CaptureMode>>);

    #[twin = "_ptsz"]
    #[symbols(cuda12)]
    cudaStreamGetCaptureInfo = cuStreamGetCaptureInfo(
        #[stream] stream: Handle,
        status: Out<Raw<CaptureStatus>>,
        id: Out<u64>,
    );
    #[twin = "_ptsz"]
    #[symbols(cuda12)]
    cudaStreamGetCaptureInfo_v2 = cuStreamGetCaptureInfo_v2(
        #[stream] stream: Handle,
        status: Out<Raw<CaptureStatus>>,
        id: Out<u64>,
        graph: Out<Handle>,
        nodes: Out<In<Handle>>,
        count: Out<usize>,
    );
    #[twin = "_ptsz"]
    #[symbols(cuda12, cuda13 = "cudaStreamGetCaptureInfo")]
    cudaStreamGetCaptureInfo_v3 = cuStreamGetCaptureInfo_v3(
        #[stream] stream: Handle,
        status: Out<Raw<CaptureStatus>>,
        id: Out<u64>,
        graph: Out<Handle>,
        nodes: Out<In<Handle>>,
        data: Out<In<EdgeData>>,
        count: Out<usize>,
    );
    #[twin = "_ptsz"]
    #[symbols(cuda12)]
    cudaStreamUpdateCaptureDependencies = cuStreamUpdateCaptureDependencies(
        #[stream] stream: Handle,
        nodes: In<Handle>,
        count: usize,
        how: Raw<DependencyUpdate>,
    );
    #[twin = "_ptsz"]
    #[symbols(cuda12, cuda13 = "cudaStreamUpdateCaptureDependencies")]
    cudaStreamUpdateCaptureDependencies_v2 = cuStreamUpdateCaptureDependencies_v2(
        #[stream] stream: Handle,
        nodes: In<Handle>,
        data: In<EdgeData>,
        count: usize,
        how: Raw<DependencyUpdate>,
    );
}
