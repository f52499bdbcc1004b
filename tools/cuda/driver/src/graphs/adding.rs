//! The calls that add a node.

use abi::graphs::graph::EdgeData;
use abi::graphs::node::{
    AllocationNode, ChildNode, KernelNode, Memset, NodeParameters, Ownership, ValuesNode,
};
use abi::launch::KernelRequest;
use abi::memory::copy::Memcpy3d;
use abi::stream::Callback;
use cuda::graphs::graph::{Content, Graph};
use cuda::graphs::task::Task;

use crate::graphs::lists::read_links;
use crate::graphs::reading;
use crate::prelude::*;

calls!(
    #[call(since = 10000)]
    fn cuGraphAddKernelNode(
        _: Call,
        node: Out<Handle>,
        graph: Handle,
        after: In<Handle>,
        count: usize,
        parameters: In<KernelRequest>,
    ) -> Result {
        add(node, graph, after, count, reading::kernel_v1(parameters.get()?)?)
    }

    #[call(since = 12000)]
    fn cuGraphAddKernelNode_v2(
        _: Call,
        node: Out<Handle>,
        graph: Handle,
        after: In<Handle>,
        count: usize,
        parameters: In<KernelNode>,
    ) -> Result {
        add(node, graph, after, count, reading::kernel(parameters.get()?)?)
    }

    #[call(since = 10000)]
    fn cuGraphAddMemcpyNode(
        _: Call,
        node: Out<Handle>,
        graph: Handle,
        after: In<Handle>,
        count: usize,
        parameters: In<Memcpy3d>,
        context: Handle,
    ) -> Result {
        add(node, graph, after, count, reading::copy(parameters.get()?, context)?)
    }

    #[call(since = 10000)]
    fn cuGraphAddMemsetNode(
        _: Call,
        node: Out<Handle>,
        graph: Handle,
        after: In<Handle>,
        count: usize,
        parameters: In<Memset>,
        context: Handle,
    ) -> Result {
        add(node, graph, after, count, reading::set(parameters.get()?, context)?)
    }

    #[call(since = 10000)]
    fn cuGraphAddHostNode(
        _: Call,
        node: Out<Handle>,
        graph: Handle,
        after: In<Handle>,
        count: usize,
        parameters: In<Callback>,
    ) -> Result {
        add(node, graph, after, count, reading::host(parameters.get()?)?)
    }

    #[call(since = 10000)]
    fn cuGraphAddChildGraphNode(
        _: Call,
        node: Out<Handle>,
        graph: Handle,
        after: In<Handle>,
        count: usize,
        child: Handle,
    ) -> Result {
        add(node, graph, after, count, reading::child(child)?)
    }

    #[call(since = 11010)]
    fn cuGraphAddEventRecordNode(
        _: Call,
        node: Out<Handle>,
        graph: Handle,
        after: In<Handle>,
        count: usize,
        event: Handle,
    ) -> Result {
        add(node, graph, after, count, reading::record(event)?)
    }

    #[call(since = 11010)]
    fn cuGraphAddEventWaitNode(
        _: Call,
        node: Out<Handle>,
        graph: Handle,
        after: In<Handle>,
        count: usize,
        event: Handle,
    ) -> Result {
        add(node, graph, after, count, reading::wait(event)?)
    }

    #[call(since = 11070)]
    fn cuGraphAddBatchMemOpNode(
        _: Call,
        node: Out<Handle>,
        graph: Handle,
        after: In<Handle>,
        count: usize,
        parameters: In<ValuesNode>,
    ) -> Result {
        add(node, graph, after, count, reading::values(parameters.get()?)?)
    }

    #[call(since = 10000)]
    fn cuGraphAddEmptyNode(
        _: Call,
        node: Out<Handle>,
        graph: Handle,
        after: In<Handle>,
        count: usize,
    ) -> Result {
        add(node, graph, after, count, Task::Empty)
    }

    #[call(since = 11040)]
    fn cuGraphAddMemAllocNode(
        _: Call,
        node: Out<Handle>,
        graph: Handle,
        after: In<Handle>,
        count: usize,
        parameters: In<AllocationNode>,
    ) -> Result {
        let task = reading::allocation(parameters.get()?, |filled| parameters.as_out().offer(filled))?;
        add(node, graph, after, count, task)
    }

    #[call(since = 11040)]
    fn cuGraphAddMemFreeNode(
        _: Call,
        node: Out<Handle>,
        graph: Handle,
        after: In<Handle>,
        count: usize,
        address: u64,
    ) -> Result {
        add(node, graph, after, count, reading::free(address)?)
    }

    #[call(since = 12020)]
    fn cuGraphAddNode(
        call: Call,
        node: Out<Handle>,
        graph: Handle,
        after: In<Handle>,
        count: usize,
        parameters: In<NodeParameters>,
    ) -> Result {
        cuGraphAddNode_v2(call, node, graph, after, In::NULL, count, parameters)
    }

    #[call(since = 12030)]
    fn cuGraphAddNode_v2(
        _: Call,
        node: Out<Handle>,
        graph: Handle,
        after: In<Handle>,
        data: In<EdgeData>,
        count: usize,
        parameters: In<NodeParameters>,
    ) -> Result {
        let graph = Graph::find(graph)?;
        let dependencies = read_links(after, data, count)?;
        node.fill(|| match reading::any(parameters)? {
            Content::Child(child) if is_moved(parameters)? => graph.add_moved(&child, &dependencies),
            content => graph.add(content, &dependencies),
        })
    }
);

fn add(
    node: Out<Handle>,
    graph: Handle,
    after: In<Handle>,
    count: usize,
    content: impl Into<Content>,
) -> Result {
    node.fill(|| Graph::find(graph)?.add(content, &read_links(after, In::NULL, count)?))
}

fn is_moved(parameters: In<NodeParameters>) -> Result<bool> {
    Ok(reading::member::<ChildNode>(parameters)?.ownership.known()? == Ownership::Move)
}
