//! Stream capture.

use abi::graphs::capture::{CaptureMode, CaptureStatus, DependencyUpdate};
use abi::graphs::graph::EdgeData;
use cuda::graphs::capture::{self, Info};
use cuda::graphs::graph::{Graph, refuse_loss};

use crate::graphs::lists::{lend, read_links};
use crate::prelude::*;

calls!(
    #[call(since = 10000, twin = "_ptsz")]
    fn cuStreamBeginCapture(call: Call, stream: Handle) -> Result {
        cuStreamBeginCapture_v2(call, stream, CaptureMode::Global.into())
    }

    #[call(since = 10010, twin = "_ptsz")]
    fn cuStreamBeginCapture_v2(call: Call, stream: Handle, mode: Raw<CaptureMode>) -> Result {
        capture::begin(&call.stream(stream)?, mode.known()?)
    }

    #[call(since = 12030, twin = "_ptsz")]
    fn cuStreamBeginCaptureToGraph(
        call: Call,
        stream: Handle,
        graph: Handle,
        after: In<Handle>,
        data: In<EdgeData>,
        count: usize,
        mode: Raw<CaptureMode>,
    ) -> Result {
        let dependencies = read_links(after, data, count)?;
        capture::begin_into(&call.stream(stream)?, mode.known()?, &Graph::find(graph)?, &dependencies)
    }

    #[call(since = 10000, twin = "_ptsz")]
    fn cuStreamEndCapture(call: Call, stream: Handle, graph: Out<Handle>) -> Result {
        graph.offer(Handle::NULL);
        let stream = call.stream(stream)?;
        if graph.is_null() {
            return capture::end_unseen(&stream);
        }
        graph.fill(|| Ok(capture::end(&stream)?.handle()))
    }

    #[call(since = 10000, twin = "_ptsz")]
    fn cuStreamIsCapturing(call: Call, stream: Handle, status: Out<Raw<CaptureStatus>>) -> Result {
        status.fill(|| Ok(capture::status(&call.stream(stream)?)?.into()))
    }

    #[call(since = 10010, twin = "_ptsz")]
    fn cuStreamGetCaptureInfo(
        call: Call,
        stream: Handle,
        status: Out<Raw<CaptureStatus>>,
        id: Out<u64>,
    ) -> Result {
        cuStreamGetCaptureInfo_v2(call, stream, status, id, Out::NULL, Out::NULL, Out::NULL)
    }

    #[call(since = 11030, twin = "_ptsz")]
    fn cuStreamGetCaptureInfo_v2(
        call: Call,
        stream: Handle,
        status: Out<Raw<CaptureStatus>>,
        id: Out<u64>,
        graph: Out<Handle>,
        nodes: Out<In<Handle>>,
        count: Out<usize>,
    ) -> Result {
        cuStreamGetCaptureInfo_v3(call, stream, status, id, graph, nodes, Out::NULL, count)
    }

    #[call(since = 12030, twin = "_ptsz")]
    fn cuStreamGetCaptureInfo_v3(
        call: Call,
        stream: Handle,
        status: Out<Raw<CaptureStatus>>,
        id: Out<u64>,
        graph: Out<Handle>,
        nodes: Out<In<Handle>>,
        data: Out<In<EdgeData>>,
        count: Out<usize>,
    ) -> Result {
        require(data.is_null() || !nodes.is_null(), "the data of edges comes only with their nodes")?;
        let show = |info: Info| {
            if data.is_null() && !nodes.is_null() {
                refuse_loss(info.data.iter().copied())?;
            }
            id.offer(info.id);
            graph.offer(info.graph);
            // SAFETY: the stream keeps both arrays until it is next asked, or the capture ends.
            unsafe {
                nodes.offer(lend(info.dependencies));
                data.offer(lend(info.data));
            }
            count.offer(info.dependencies.len());
            Ok(())
        };
        status.fill(|| Ok(capture::describe(&call.stream(stream)?, show)?.into()))
    }

    #[call(since = 11030, twin = "_ptsz")]
    fn cuStreamUpdateCaptureDependencies(
        call: Call,
        stream: Handle,
        nodes: In<Handle>,
        count: usize,
        how: Raw<DependencyUpdate>,
    ) -> Result {
        cuStreamUpdateCaptureDependencies_v2(call, stream, nodes, In::NULL, count, how)
    }

    #[call(since = 12030, twin = "_ptsz")]
    fn cuStreamUpdateCaptureDependencies_v2(
        call: Call,
        stream: Handle,
        nodes: In<Handle>,
        data: In<EdgeData>,
        count: usize,
        how: Raw<DependencyUpdate>,
    ) -> Result {
        capture::update_dependencies(&call.stream(stream)?, &read_links(nodes, data, count)?, how.known()?)
    }

    #[call(since = 10010)]
    fn cuThreadExchangeStreamCaptureMode(_: Call, mode: Out<Raw<CaptureMode>>) -> Result {
        Ok(mode.set(capture::exchange_mode(mode.as_in().get()?.known()?).into())?)
    }
);
