//! Graphs and capture.

use abi::graphs::capture::{CaptureMode, CaptureStatus, DependencyUpdate};
use abi::graphs::executable::{InstantiateFlags, InstantiateParameters, UpdateReport};
use abi::graphs::graph::{EdgeData, GraphMemoryAttribute, RetainFlags, UserObjectFlags};
use abi::graphs::node::{AllocationNode, KernelNode, Memset, NodeParameters, NodeType};
use abi::launch::{KernelRequest, LaunchAttributeId, LaunchAttributeValue};
use abi::memory::copy::Memcpy3d;
use abi::stream::{Callback, HostFunction};
use abi::{Handle, In, Out, Raw};

crate::loading::functions! {
    fn cuGraphAddKernelNode_v2(
        node: Out<Handle>,
        graph: Handle,
        after: In<Handle>,
        count: usize,
        parameters: In<KernelNode>,
    );
    fn cuGraphAddMemcpyNode(
        node: Out<Handle>,
        graph: Handle,
        after: In<Handle>,
        count: usize,
        parameters: In<Memcpy3d>,
        context: Handle,
    );
    fn cuGraphAddMemsetNode(
        node: Out<Handle>,
        graph: Handle,
        after: In<Handle>,
        count: usize,
        parameters: In<Memset>,
        context: Handle,
    );
    fn cuGraphAddHostNode(
        node: Out<Handle>,
        graph: Handle,
        after: In<Handle>,
        count: usize,
        parameters: In<Callback>,
    );
    fn cuGraphAddChildGraphNode(
        node: Out<Handle>,
        graph: Handle,
        after: In<Handle>,
        count: usize,
        child: Handle,
    );
    fn cuGraphAddEventRecordNode(
        node: Out<Handle>,
        graph: Handle,
        after: In<Handle>,
        count: usize,
        event: Handle,
    );
    fn cuGraphAddEventWaitNode(
        node: Out<Handle>,
        graph: Handle,
        after: In<Handle>,
        count: usize,
        event: Handle,
    );
    fn cuGraphAddEmptyNode(node: Out<Handle>, graph: Handle, after: In<Handle>, count: usize);
    fn cuGraphAddMemAllocNode(
        node: Out<Handle>,
        graph: Handle,
        after: In<Handle>,
        count: usize,
        parameters: In<AllocationNode>,
    );
    fn cuGraphAddMemFreeNode(node: Out<Handle>, graph: Handle, after: In<Handle>, count: usize, address: u64);
    fn cuGraphAddNode_v2(
        node: Out<Handle>,
        graph: Handle,
        after: In<Handle>,
        data: In<EdgeData>,
        count: usize,
        parameters: In<NodeParameters>,
    );
    fn cuStreamBeginCapture_v2(stream: Handle, mode: Raw<CaptureMode>);
    fn cuStreamBeginCaptureToGraph(
        stream: Handle,
        graph: Handle,
        after: In<Handle>,
        data: In<EdgeData>,
        count: usize,
        mode: Raw<CaptureMode>,
    );
    fn cuStreamEndCapture(stream: Handle, graph: Out<Handle>);
    fn cuStreamIsCapturing(stream: Handle, status: Out<Raw<CaptureStatus>>);
    fn cuStreamGetCaptureInfo(stream: Handle, status: Out<Raw<CaptureStatus>>, id: Out<u64>);
    fn cuStreamGetCaptureInfo_v2(
        stream: Handle,
        status: Out<Raw<CaptureStatus>>,
        id: Out<u64>,
        graph: Out<Handle>,
        nodes: Out<In<Handle>>,
        count: Out<usize>,
    );
    fn cuStreamGetCaptureInfo_v3(
        stream: Handle,
        status: Out<Raw<CaptureStatus>>,
        id: Out<u64>,
        graph: Out<Handle>,
        nodes: Out<In<Handle>>,
        data: Out<In<EdgeData>>,
        count: Out<usize>,
    );
    fn cuStreamUpdateCaptureDependencies(
        stream: Handle,
        nodes: In<Handle>,
        count: usize,
        how: Raw<DependencyUpdate>,
    );
    fn cuStreamUpdateCaptureDependencies_v2(
        stream: Handle,
        nodes: In<Handle>,
        data: In<EdgeData>,
        count: usize,
        how: Raw<DependencyUpdate>,
    );
    fn cuThreadExchangeStreamCaptureMode(mode: Out<Raw<CaptureMode>>);
    fn cuGraphInstantiateWithFlags(executable: Out<Handle>, graph: Handle, flags: InstantiateFlags);
    fn cuGraphInstantiateWithParams(
        executable: Out<Handle>,
        graph: Handle,
        parameters: Out<InstantiateParameters>,
    );
    fn cuGraphInstantiateWithParams_ptsz(
        executable: Out<Handle>,
        graph: Handle,
        parameters: Out<InstantiateParameters>,
    );
    fn cuGraphExecGetFlags(executable: Handle, flags: Out<InstantiateFlags>);
    fn cuGraphUpload(executable: Handle, stream: Handle);
    fn cuGraphLaunch(executable: Handle, stream: Handle);
    fn cuGraphExecUpdate_v2(executable: Handle, graph: Handle, out: Out<UpdateReport>);
    fn cuGraphExecDestroy(executable: Handle);
    fn cuGraphNodeGetType(node: Handle, kind: Out<Raw<NodeType>>);
    fn cuGraphKernelNodeGetParams(node: Handle, out: Out<KernelRequest>);
    fn cuGraphKernelNodeGetAttribute(
        node: Handle,
        id: Raw<LaunchAttributeId>,
        out: Out<LaunchAttributeValue>,
    );
    fn cuGraphMemcpyNodeGetParams(node: Handle, out: Out<Memcpy3d>);
    fn cuGraphMemsetNodeGetParams(node: Handle, out: Out<Memset>);
    fn cuGraphHostNodeGetParams(node: Handle, out: Out<Callback>);
    fn cuGraphChildGraphNodeGetGraph(node: Handle, out: Out<Handle>);
    fn cuGraphEventRecordNodeGetEvent(node: Handle, out: Out<Handle>);
    fn cuGraphEventWaitNodeGetEvent(node: Handle, out: Out<Handle>);
    fn cuGraphMemAllocNodeGetParams(node: Handle, out: Out<AllocationNode>);
    fn cuGraphMemFreeNodeGetParams(node: Handle, out: Out<u64>);
    fn cuGraphNodeGetEnabled(executable: Handle, node: Handle, out: Out<u32>);
    fn cuUserObjectCreate(
        object: Out<Handle>,
        argument: usize,
        function: Option<HostFunction>,
        count: u32,
        flags: UserObjectFlags,
    );
    fn cuUserObjectRetain(object: Handle, count: u32);
    fn cuUserObjectRelease(object: Handle, count: u32);
    fn cuGraphRetainUserObject(graph: Handle, object: Handle, count: u32, flags: RetainFlags);
    fn cuGraphReleaseUserObject(graph: Handle, object: Handle, count: u32);
    fn cuDeviceGetGraphMemAttribute(device: i32, attribute: Raw<GraphMemoryAttribute>, value: Out<u64>);
    fn cuDeviceSetGraphMemAttribute(device: i32, attribute: Raw<GraphMemoryAttribute>, value: In<u64>);
    fn cuDeviceGraphMemTrim(device: i32);
    fn cuGraphKernelNodeSetParams_v2(node: Handle, parameters: In<KernelNode>);
    fn cuGraphExecKernelNodeSetParams_v2(executable: Handle, node: Handle, parameters: In<KernelNode>);
    fn cuGraphMemcpyNodeSetParams(node: Handle, parameters: In<Memcpy3d>);
    fn cuGraphExecMemcpyNodeSetParams(
        executable: Handle,
        node: Handle,
        parameters: In<Memcpy3d>,
        context: Handle,
    );
    fn cuGraphMemsetNodeSetParams(node: Handle, parameters: In<Memset>);
    fn cuGraphExecMemsetNodeSetParams(
        executable: Handle,
        node: Handle,
        parameters: In<Memset>,
        context: Handle,
    );
    fn cuGraphHostNodeSetParams(node: Handle, parameters: In<Callback>);
    fn cuGraphExecHostNodeSetParams(executable: Handle, node: Handle, parameters: In<Callback>);
    fn cuGraphExecChildGraphNodeSetParams(executable: Handle, node: Handle, child: Handle);
    fn cuGraphEventRecordNodeSetEvent(node: Handle, event: Handle);
    fn cuGraphExecEventRecordNodeSetEvent(executable: Handle, node: Handle, event: Handle);
    fn cuGraphEventWaitNodeSetEvent(node: Handle, event: Handle);
    fn cuGraphExecEventWaitNodeSetEvent(executable: Handle, node: Handle, event: Handle);
    fn cuGraphNodeSetParams(node: Handle, parameters: In<NodeParameters>);
    fn cuGraphExecNodeSetParams(executable: Handle, node: Handle, parameters: In<NodeParameters>);
    fn cuGraphKernelNodeSetAttribute(
        node: Handle,
        id: Raw<LaunchAttributeId>,
        value: In<LaunchAttributeValue>,
    );
    fn cuGraphKernelNodeCopyAttributes(to: Handle, from: Handle);
    fn cuGraphNodeSetEnabled(executable: Handle, node: Handle, is_enabled: u32);
    fn cuGraphCreate(graph: Out<Handle>, flags: u32);
    fn cuGraphDestroy(graph: Handle);
    fn cuGraphDestroyNode(node: Handle);
    fn cuGraphClone(clone: Out<Handle>, graph: Handle);
    fn cuGraphNodeFindInClone(found: Out<Handle>, original: Handle, clone: Handle);
    fn cuGraphGetNodes(graph: Handle, nodes: Out<Handle>, count: Out<usize>);
    fn cuGraphGetRootNodes(graph: Handle, nodes: Out<Handle>, count: Out<usize>);
    fn cuGraphGetEdges(graph: Handle, from: Out<Handle>, to: Out<Handle>, count: Out<usize>);
    fn cuGraphGetEdges_v2(
        graph: Handle,
        from: Out<Handle>,
        to: Out<Handle>,
        data: Out<EdgeData>,
        count: Out<usize>,
    );
    fn cuGraphNodeGetDependencies(node: Handle, nodes: Out<Handle>, count: Out<usize>);
    fn cuGraphNodeGetDependencies_v2(
        node: Handle,
        nodes: Out<Handle>,
        data: Out<EdgeData>,
        count: Out<usize>,
    );
    fn cuGraphNodeGetDependentNodes(node: Handle, nodes: Out<Handle>, count: Out<usize>);
    fn cuGraphNodeGetDependentNodes_v2(
        node: Handle,
        nodes: Out<Handle>,
        data: Out<EdgeData>,
        count: Out<usize>,
    );
    fn cuGraphAddDependencies(graph: Handle, from: In<Handle>, to: In<Handle>, count: usize);
    fn cuGraphAddDependencies_v2(
        graph: Handle,
        from: In<Handle>,
        to: In<Handle>,
        data: In<EdgeData>,
        count: usize,
    );
    fn cuGraphRemoveDependencies(graph: Handle, from: In<Handle>, to: In<Handle>, count: usize);
    fn cuGraphRemoveDependencies_v2(
        graph: Handle,
        from: In<Handle>,
        to: In<Handle>,
        data: In<EdgeData>,
        count: usize,
    );
    fn cuGraphDebugDotPrint(graph: Handle, path: In<u8>, flags: u32);
}
