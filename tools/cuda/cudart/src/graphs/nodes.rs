//! Adding, reading and setting nodes, but for the calls that are only for copies.

use abi::graphs::graph::EdgeData;
use abi::graphs::node::{
    AllocationNode, KernelNode, MemcpyNode, Memset, MemsetNode, NodeParameters, NodeType, Tagged,
};
use abi::launch::{KernelRequest, LaunchAttributeId, LaunchAttributeValue};
use abi::stream::Callback;

use crate::memory::describing::BoxCopy;
use crate::prelude::*;
use crate::registry;

/// `cudaMemcpyNodeParams`
#[derive(Clone, Copy)]
#[repr(C)]
struct CopyNode {
    flags: i32,
    reserved: [i32; 3],
    copy: BoxCopy,
}

forwarded! {
    cudaGraphNodeGetType = cuGraphNodeGetType(node: Handle, kind: Out<Raw<NodeType>>);
    cudaGraphAddEmptyNode = cuGraphAddEmptyNode(
        node: Out<Handle>,
        graph: Handle,
        after: In<Handle>,
        count: usize,
    );

    cudaGraphKernelNodeGetAttribute = cuGraphKernelNodeGetAttribute(
        node: Handle,
        id: Raw<LaunchAttributeId>,
        out: Out<LaunchAttributeValue>,
    );
    cudaGraphKernelNodeSetAttribute = cuGraphKernelNodeSetAttribute(
        node: Handle,
        id: Raw<LaunchAttributeId>,
        value: In<LaunchAttributeValue>,
    );
    cudaGraphKernelNodeCopyAttributes = cuGraphKernelNodeCopyAttributes(to: Handle, from: Handle);

    cudaGraphMemsetNodeGetParams = cuGraphMemsetNodeGetParams(node: Handle, out: Out<Memset>);
    cudaGraphMemsetNodeSetParams = cuGraphMemsetNodeSetParams(node: Handle, parameters: In<Memset>);

    cudaGraphAddHostNode = cuGraphAddHostNode(
        node: Out<Handle>,
        graph: Handle,
        after: In<Handle>,
        count: usize,
        parameters: In<Callback>,
    );
    cudaGraphHostNodeGetParams = cuGraphHostNodeGetParams(node: Handle, out: Out<Callback>);
    cudaGraphHostNodeSetParams = cuGraphHostNodeSetParams(node: Handle, parameters: In<Callback>);
    cudaGraphExecHostNodeSetParams = cuGraphExecHostNodeSetParams(
        executable: Handle,
        node: Handle,
        parameters: In<Callback>,
    );

    cudaGraphAddChildGraphNode = cuGraphAddChildGraphNode(
        node: Out<Handle>,
        graph: Handle,
        after: In<Handle>,
        count: usize,
        child: Handle,
    );
    cudaGraphChildGraphNodeGetGraph = cuGraphChildGraphNodeGetGraph(node: Handle, out: Out<Handle>);
    cudaGraphExecChildGraphNodeSetParams = cuGraphExecChildGraphNodeSetParams(
        executable: Handle,
        node: Handle,
        child: Handle,
    );

    cudaGraphAddEventRecordNode = cuGraphAddEventRecordNode(
        node: Out<Handle>,
        graph: Handle,
        after: In<Handle>,
        count: usize,
        event: Handle,
    );
    cudaGraphEventRecordNodeGetEvent = cuGraphEventRecordNodeGetEvent(node: Handle, out: Out<Handle>);
    cudaGraphEventRecordNodeSetEvent = cuGraphEventRecordNodeSetEvent(node: Handle, event: Handle);
    cudaGraphExecEventRecordNodeSetEvent = cuGraphExecEventRecordNodeSetEvent(
        executable: Handle,
        node: Handle,
        event: Handle,
    );

    cudaGraphAddEventWaitNode = cuGraphAddEventWaitNode(
        node: Out<Handle>,
        graph: Handle,
        after: In<Handle>,
        count: usize,
        event: Handle,
    );
    cudaGraphEventWaitNodeGetEvent = cuGraphEventWaitNodeGetEvent(node: Handle, out: Out<Handle>);
    cudaGraphEventWaitNodeSetEvent = cuGraphEventWaitNodeSetEvent(node: Handle, event: Handle);
    cudaGraphExecEventWaitNodeSetEvent = cuGraphExecEventWaitNodeSetEvent(
        executable: Handle,
        node: Handle,
        event: Handle,
    );

    cudaGraphAddMemAllocNode = cuGraphAddMemAllocNode(
        node: Out<Handle>,
        graph: Handle,
        after: In<Handle>,
        count: usize,
        parameters: In<AllocationNode>,
    );
    cudaGraphMemAllocNodeGetParams = cuGraphMemAllocNodeGetParams(node: Handle, out: Out<AllocationNode>);
    cudaGraphAddMemFreeNode = cuGraphAddMemFreeNode(
        node: Out<Handle>,
        graph: Handle,
        after: In<Handle>,
        count: usize,
        address: u64,
    );
    cudaGraphMemFreeNodeGetParams = cuGraphMemFreeNodeGetParams(node: Handle, out: Out<u64>);
}

calls!(
    fn cudaGraphAddKernelNode(
        call: Call,
        node: Out<Handle>,
        graph: Handle,
        after: In<Handle>,
        count: usize,
        request: In<KernelRequest>,
    ) -> Result {
        Ok(cuGraphAddKernelNode_v2(node, graph, after, count, &kernel_node(call, request.get()?)?)?)
    }

    fn cudaGraphKernelNodeSetParams(call: Call, node: Handle, request: In<KernelRequest>) -> Result {
        Ok(cuGraphKernelNodeSetParams_v2(node, &kernel_node(call, request.get()?)?)?)
    }

    fn cudaGraphExecKernelNodeSetParams(
        call: Call,
        executable: Handle,
        node: Handle,
        request: In<KernelRequest>,
    ) -> Result {
        Ok(cuGraphExecKernelNodeSetParams_v2(executable, node, &kernel_node(call, request.get()?)?)?)
    }

    /// A kernel that has no stub is given by its handle, which the setters take too.
    fn cudaGraphKernelNodeGetParams(_: Call, node: Handle, request: Out<KernelRequest>) -> Result {
        cuGraphKernelNodeGetParams(node, request)?;
        let found = request.as_in().get()?;
        let function = registry::stub_of(found.function)?.unwrap_or(found.function);
        Ok(request.set(KernelRequest { function, ..found })?)
    }

    fn cudaGraphAddMemsetNode(
        call: Call,
        node: Out<Handle>,
        graph: Handle,
        after: In<Handle>,
        count: usize,
        set: In<Memset>,
    ) -> Result {
        Ok(cuGraphAddMemsetNode(node, graph, after, count, set, call.context)?)
    }

    fn cudaGraphExecMemsetNodeSetParams(
        call: Call,
        executable: Handle,
        node: Handle,
        set: In<Memset>,
    ) -> Result {
        Ok(cuGraphExecMemsetNodeSetParams(executable, node, set, call.context)?)
    }

    #[symbols(cuda12)]
    fn cudaGraphAddNode(
        call: Call,
        node: Out<Handle>,
        graph: Handle,
        after: In<Handle>,
        count: usize,
        parameters: In<NodeParameters>,
    ) -> Result {
        cudaGraphAddNode_v2(call, node, graph, after, In::NULL, count, parameters)
    }

    #[symbols(cuda12, cuda13 = "cudaGraphAddNode")]
    fn cudaGraphAddNode_v2(
        call: Call,
        node: Out<Handle>,
        graph: Handle,
        after: In<Handle>,
        data: In<EdgeData>,
        count: usize,
        parameters: In<NodeParameters>,
    ) -> Result {
        with_any_node(call, parameters, |parameters| {
            cuGraphAddNode_v2(node, graph, after, data, count, parameters)
        })
    }

    fn cudaGraphNodeSetParams(call: Call, node: Handle, parameters: In<NodeParameters>) -> Result {
        with_any_node(call, parameters, |parameters| cuGraphNodeSetParams(node, parameters))
    }

    fn cudaGraphExecNodeSetParams(
        call: Call,
        executable: Handle,
        node: Handle,
        parameters: In<NodeParameters>,
    ) -> Result {
        with_any_node(call, parameters, |parameters| cuGraphExecNodeSetParams(executable, node, parameters))
    }
);

fn kernel_node(call: Call, request: KernelRequest) -> Result<KernelNode> {
    let kernel = registry::kernel(request.function)?;
    Ok(KernelNode {
        request: KernelRequest { function: Handle::NULL, ..request },
        kernel,
        context: call.context,
    })
}

/// Gives the driver its form of a `cudaGraphNodeParams`.
fn with_any_node(
    call: Call,
    parameters: In<NodeParameters>,
    give: impl FnOnce(In<NodeParameters>) -> client::Result,
) -> Result {
    let context = call.context;
    let kind = parameters.cast::<Raw<NodeType>>().get()?.known()?;
    match kind {
        NodeType::Kernel => with_member(kind, kernel_node(call, member(parameters)?)?, give),
        NodeType::Memcpy => {
            let CopyNode { flags, copy, .. } = member(parameters)?;
            with_member(kind, MemcpyNode { flags, reserved: 0, context, copy: copy.for_driver()? }, give)
        }
        NodeType::Memset => with_member(kind, MemsetNode { set: member(parameters)?, context }, give),
        NodeType::Host => with_member(kind, member::<Callback>(parameters)?, give),
        // These are the same in both, and an allocation's address is written back.
        NodeType::Graph
        | NodeType::Empty
        | NodeType::WaitEvent
        | NodeType::EventRecord
        | NodeType::SemaphoreSignal
        | NodeType::SemaphoreWait
        | NodeType::MemAlloc
        | NodeType::MemFree
        | NodeType::BatchMemOp
        | NodeType::Conditional => Ok(give(parameters)?),
    }
}

fn member<T: Copy>(parameters: In<NodeParameters>) -> Result<T> {
    Ok(parameters.cast::<Tagged<T>>().get()?.member)
}

fn with_member<T>(
    kind: NodeType,
    member: T,
    give: impl FnOnce(In<NodeParameters>) -> client::Result,
) -> Result {
    const { assert!(size_of::<Tagged<T>>() <= size_of::<NodeParameters>()) };
    let mut whole = NodeParameters { kind: kind.into(), reserved: [0; _], member: [0; _] };
    // SAFETY: the variable outlives both uses, and the member fits in it.
    let place = unsafe { Out::new(&raw mut whole) };
    place.cast().set(Tagged { kind: whole.kind, reserved: whole.reserved, member })?;
    Ok(give(place.as_in())?)
}
