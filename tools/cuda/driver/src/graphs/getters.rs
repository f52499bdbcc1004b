//! The calls that describe a node. The arrays that they point to are the node's own.

use abi::graphs::node::{AllocationNode, KernelNode, Memset, NodeType, ValuesNode};
use abi::launch::{KernelRequest, LaunchAttributeId, LaunchAttributeValue};
use abi::memory::copy::Memcpy3d;
use abi::stream::Callback;
use cuda::graphs::executable::Executable;
use cuda::graphs::graph::Content;
use cuda::graphs::heap::Allocation;
use cuda::graphs::kernel::Passing;
use cuda::graphs::node::{Node, wrong_type};
use cuda::graphs::task::Task;
use cuda::memory::set::SetDescription;
use cuda::memory::values::ValueBatch;
use cuda::work::HostCall;

use crate::graphs::lists::lend;
use crate::prelude::*;

calls!(
    #[call(since = 10000)]
    fn cuGraphNodeGetType(_: Call, node: Handle, kind: Out<Raw<NodeType>>) -> Result {
        Ok(kind.set(Node::find(node)?.content()?.node_type().into())?)
    }

    #[call(since = 10000)]
    fn cuGraphKernelNodeGetParams(_: Call, node: Handle, out: Out<KernelRequest>) -> Result {
        out.fill(|| Ok(describe_kernel(&Node::find(node)?)?.request))
    }

    #[call(since = 12000)]
    fn cuGraphKernelNodeGetParams_v2(_: Call, node: Handle, out: Out<KernelNode>) -> Result {
        out.fill(|| describe_kernel(&Node::find(node)?))
    }

    #[call(since = 11000)]
    fn cuGraphKernelNodeGetAttribute(
        _: Call,
        node: Handle,
        id: Raw<LaunchAttributeId>,
        out: Out<LaunchAttributeValue>,
    ) -> Result {
        out.fill(|| Node::find(node)?.attribute(id.known()?))
    }

    #[call(since = 10000)]
    fn cuGraphMemcpyNodeGetParams(_: Call, node: Handle, out: Out<Memcpy3d>) -> Result {
        match Node::find(node)?.content()? {
            Content::Task(Task::Copy(copy)) => Ok(out.set(copy.description())?),
            other => Err(wrong_type(other.node_type())),
        }
    }

    #[call(since = 10000)]
    fn cuGraphMemsetNodeGetParams(_: Call, node: Handle, out: Out<Memset>) -> Result {
        match Node::find(node)?.content()? {
            Content::Task(Task::Set(set)) => Ok(out.set(describe_set(set.description()))?),
            other => Err(wrong_type(other.node_type())),
        }
    }

    #[call(since = 10000)]
    fn cuGraphHostNodeGetParams(_: Call, node: Handle, out: Out<Callback>) -> Result {
        match Node::find(node)?.content()? {
            Content::Task(Task::Host(HostCall::Program(callback))) => Ok(out.set(callback)?),
            other => Err(wrong_type(other.node_type())),
        }
    }

    #[call(since = 10000)]
    fn cuGraphChildGraphNodeGetGraph(_: Call, node: Handle, out: Out<Handle>) -> Result {
        match Node::find(node)?.content()? {
            Content::Child(graph) => Ok(out.set(graph.handle())?),
            other => Err(wrong_type(other.node_type())),
        }
    }

    #[call(since = 11010)]
    fn cuGraphEventRecordNodeGetEvent(_: Call, node: Handle, out: Out<Handle>) -> Result {
        match Node::find(node)?.content()? {
            Content::Task(Task::Record(event)) => Ok(out.set(event.handle())?),
            other => Err(wrong_type(other.node_type())),
        }
    }

    #[call(since = 11010)]
    fn cuGraphEventWaitNodeGetEvent(_: Call, node: Handle, out: Out<Handle>) -> Result {
        match Node::find(node)?.content()? {
            Content::Task(Task::Wait(event)) => Ok(out.set(event.handle())?),
            other => Err(wrong_type(other.node_type())),
        }
    }

    #[call(since = 11040)]
    fn cuGraphMemAllocNodeGetParams(_: Call, node: Handle, out: Out<AllocationNode>) -> Result {
        match Node::find(node)?.content()? {
            Content::Task(Task::Allocate(allocation)) => Ok(out.set(describe_allocation(&allocation))?),
            other => Err(wrong_type(other.node_type())),
        }
    }

    #[call(since = 11040)]
    fn cuGraphMemFreeNodeGetParams(_: Call, node: Handle, out: Out<u64>) -> Result {
        match Node::find(node)?.content()? {
            Content::Task(Task::Free(block)) => Ok(out.set(block.address())?),
            other => Err(wrong_type(other.node_type())),
        }
    }

    #[call(since = 11070)]
    fn cuGraphBatchMemOpNodeGetParams(_: Call, node: Handle, out: Out<ValuesNode>) -> Result {
        match Node::find(node)?.content()? {
            Content::Task(Task::Values(batch)) => Ok(out.set(describe_values(&batch))?),
            other => Err(wrong_type(other.node_type())),
        }
    }

    #[call(since = 11060)]
    fn cuGraphNodeGetEnabled(_: Call, executable: Handle, node: Handle, out: Out<u32>) -> Result {
        Ok(out.set(Executable::find(executable)?.is_enabled(node)?.into())?)
    }
);

fn describe_kernel(node: &Node) -> Result<KernelNode> {
    let kernel = node.kernel()?;
    let launch = kernel.launch();
    let arguments = node.lend_arguments()?;
    // SAFETY: the node keeps the array for at least as long as the manual lets the program use it.
    let array = unsafe { In::new(std::ptr::with_exposed_provenance(arguments.address)) };
    let request = KernelRequest {
        function: launch.function.handle(),
        grid: launch.shape.grid,
        block: launch.shape.block,
        shared_bytes: launch.shape.shared_bytes,
        parameters: if arguments.passing == Passing::Pointers { array } else { In::NULL },
        extra: if arguments.passing == Passing::Buffer { array } else { In::NULL },
    };
    Ok(KernelNode { request, kernel: Handle::NULL, context: kernel.context().handle() })
}

fn describe_set(SetDescription { to, pitch, value, element_bytes, width, height }: SetDescription) -> Memset {
    Memset { to, pitch, value, element_bytes, width, height }
}

fn describe_allocation(allocation: &Allocation) -> AllocationNode {
    let request = allocation.request();
    AllocationNode {
        properties: request.properties,
        // SAFETY: the node shares the array, and never changes.
        access: unsafe { lend(&request.access) },
        access_count: request.access.len(),
        bytes: request.bytes,
        address: allocation.address(),
    }
}

fn describe_values(batch: &ValueBatch) -> ValuesNode {
    let operations = batch.description();
    ValuesNode {
        context: batch.context(),
        count: operations.len() as u32,
        // SAFETY: the node shares the array until its parameters are set, which is as long as the manual says.
        operations: unsafe { lend(operations) },
        flags: 0,
    }
}
