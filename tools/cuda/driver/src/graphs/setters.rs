//! The calls that change a node, in a graph or in an executable.

use abi::graphs::node::{KernelNode, Memset, NodeParameters, ValuesNode};
use abi::launch::{KernelRequest, LaunchAttributeId, LaunchAttributeValue};
use abi::memory::copy::Memcpy3d;
use abi::stream::Callback;
use cuda::graphs::executable::Executable;
use cuda::graphs::graph::Content;
use cuda::graphs::node::{Node, check_settable};

use crate::graphs::reading;
use crate::prelude::*;

calls!(
    #[call(since = 10000)]
    fn cuGraphKernelNodeSetParams(_: Call, node: Handle, parameters: In<KernelRequest>) -> Result {
        Node::find(node)?.set(reading::kernel_v1(parameters.get()?)?)
    }

    #[call(since = 10010)]
    fn cuGraphExecKernelNodeSetParams(
        _: Call,
        executable: Handle,
        node: Handle,
        parameters: In<KernelRequest>,
    ) -> Result {
        Executable::find(executable)?.set(node, reading::kernel_v1(parameters.get()?)?)
    }

    #[call(since = 12000)]
    fn cuGraphKernelNodeSetParams_v2(_: Call, node: Handle, parameters: In<KernelNode>) -> Result {
        Node::find(node)?.set(reading::kernel(parameters.get()?)?)
    }

    #[call(since = 12000)]
    fn cuGraphExecKernelNodeSetParams_v2(
        _: Call,
        executable: Handle,
        node: Handle,
        parameters: In<KernelNode>,
    ) -> Result {
        Executable::find(executable)?.set(node, reading::kernel(parameters.get()?)?)
    }

    #[call(since = 10000)]
    fn cuGraphMemcpyNodeSetParams(_: Call, node: Handle, parameters: In<Memcpy3d>) -> Result {
        Node::find(node)?.set(reading::copy(parameters.get()?, Handle::NULL)?)
    }

    #[call(since = 10020)]
    fn cuGraphExecMemcpyNodeSetParams(
        _: Call,
        executable: Handle,
        node: Handle,
        parameters: In<Memcpy3d>,
        context: Handle,
    ) -> Result {
        Executable::find(executable)?.set(node, reading::copy(parameters.get()?, context)?)
    }

    #[call(since = 10000)]
    fn cuGraphMemsetNodeSetParams(_: Call, node: Handle, parameters: In<Memset>) -> Result {
        Node::find(node)?.set(reading::set(parameters.get()?, Handle::NULL)?)
    }

    #[call(since = 10020)]
    fn cuGraphExecMemsetNodeSetParams(
        _: Call,
        executable: Handle,
        node: Handle,
        parameters: In<Memset>,
        context: Handle,
    ) -> Result {
        Executable::find(executable)?.set(node, reading::set(parameters.get()?, context)?)
    }

    #[call(since = 10000)]
    fn cuGraphHostNodeSetParams(_: Call, node: Handle, parameters: In<Callback>) -> Result {
        Node::find(node)?.set(reading::host(parameters.get()?)?)
    }

    #[call(since = 10020)]
    fn cuGraphExecHostNodeSetParams(
        _: Call,
        executable: Handle,
        node: Handle,
        parameters: In<Callback>,
    ) -> Result {
        Executable::find(executable)?.set(node, reading::host(parameters.get()?)?)
    }

    #[call(since = 11010)]
    fn cuGraphExecChildGraphNodeSetParams(
        _: Call,
        executable: Handle,
        node: Handle,
        child: Handle,
    ) -> Result {
        Executable::find(executable)?.set(node, reading::child(child)?)
    }

    #[call(since = 11010)]
    fn cuGraphEventRecordNodeSetEvent(_: Call, node: Handle, event: Handle) -> Result {
        Node::find(node)?.set(reading::record(event)?)
    }

    #[call(since = 11010)]
    fn cuGraphExecEventRecordNodeSetEvent(
        _: Call,
        executable: Handle,
        node: Handle,
        event: Handle,
    ) -> Result {
        Executable::find(executable)?.set(node, reading::record(event)?)
    }

    #[call(since = 11010)]
    fn cuGraphEventWaitNodeSetEvent(_: Call, node: Handle, event: Handle) -> Result {
        Node::find(node)?.set(reading::wait(event)?)
    }

    #[call(since = 11010)]
    fn cuGraphExecEventWaitNodeSetEvent(_: Call, executable: Handle, node: Handle, event: Handle) -> Result {
        Executable::find(executable)?.set(node, reading::wait(event)?)
    }

    #[call(since = 11070)]
    fn cuGraphBatchMemOpNodeSetParams(_: Call, node: Handle, parameters: In<ValuesNode>) -> Result {
        Node::find(node)?.set(reading::values(parameters.get()?)?)
    }

    #[call(since = 11070)]
    fn cuGraphExecBatchMemOpNodeSetParams(
        _: Call,
        executable: Handle,
        node: Handle,
        parameters: In<ValuesNode>,
    ) -> Result {
        Executable::find(executable)?.set(node, reading::values(parameters.get()?)?)
    }

    #[call(since = 12020)]
    fn cuGraphNodeSetParams(_: Call, node: Handle, parameters: In<NodeParameters>) -> Result {
        Node::find(node)?.set(read_replacement(parameters)?)
    }

    #[call(since = 12020)]
    fn cuGraphExecNodeSetParams(
        _: Call,
        executable: Handle,
        node: Handle,
        parameters: In<NodeParameters>,
    ) -> Result {
        Executable::find(executable)?.set(node, read_replacement(parameters)?)
    }

    #[call(since = 11000)]
    fn cuGraphKernelNodeSetAttribute(
        _: Call,
        node: Handle,
        id: Raw<LaunchAttributeId>,
        value: In<LaunchAttributeValue>,
    ) -> Result {
        Node::find(node)?.set_attribute(id.known()?, value.get()?)
    }

    #[call(since = 11000)]
    fn cuGraphKernelNodeCopyAttributes(_: Call, to: Handle, from: Handle) -> Result {
        Node::find(to)?.copy_attributes_from(&Node::find(from)?)
    }

    #[call(since = 11060)]
    fn cuGraphNodeSetEnabled(_: Call, executable: Handle, node: Handle, is_enabled: u32) -> Result {
        Executable::find(executable)?.set_enabled(node, is_enabled != 0)
    }
);

/// The type is checked first, since reading an allocation node allocates.
fn read_replacement(parameters: In<NodeParameters>) -> Result<Content> {
    check_settable(parameters.get()?.kind.known()?)?;
    reading::any(parameters)
}
