//! From the C description of a node to what the node holds. Adding a node and setting one both start here.

use std::sync::Arc;

use abi::graphs::node::{
    AllocationNode, ChildNode, KernelNode, MemcpyNode, Memset, MemsetNode, NodeParameters, NodeType, Tagged,
    ValuesNode,
};
use abi::launch::KernelRequest;
use abi::memory::copy::Memcpy3d;
use abi::stream::Callback;
use cuda::context::Context;
use cuda::event::Event;
use cuda::graphs::graph::{Content, Graph};
use cuda::graphs::heap::{Allocation, Block, Request};
use cuda::graphs::kernel::{Kernel, Passing};
use cuda::graphs::task::Task;
use cuda::memory::copy::Copy;
use cuda::memory::set::{Set, SetDescription};
use cuda::memory::values::ValueBatch;
use cuda::modules::function::Function;
use cuda::work::HostCall;

use crate::prelude::*;

/// Null stands for the current one.
fn context(handle: Handle) -> Result<Arc<Context>> {
    if handle.is_null() { Context::current() } else { Context::find(handle) }
}

pub fn kernel_v1(request: KernelRequest) -> Result<Task> {
    kernel(KernelNode { request, kernel: Handle::NULL, context: Handle::NULL })
}

pub fn kernel(KernelNode { mut request, kernel, context: given }: KernelNode) -> Result<Task> {
    if request.function.is_null() {
        require(!kernel.is_null(), "a kernel node needs a function")?;
        request.function = kernel;
    }
    let context = match Function::look_up(request.function) {
        Some(function) => function.module().context().clone(),
        None => context(given)?,
    };
    let passing = if request.extra.is_null() { Passing::Pointers } else { Passing::Buffer };
    Kernel::new(crate::launch::read(&context, request)?, passing).map(Task::Kernel)
}

pub fn copy(description: Memcpy3d, given: Handle) -> Result<Task> {
    Copy::new(&*context(given)?, &description).map(Task::Copy)
}

pub fn set(Memset { to, pitch, value, element_bytes, width, height }: Memset, given: Handle) -> Result<Task> {
    Set::new(&*context(given)?, SetDescription { to, pitch, value, element_bytes, width, height })
        .map(Task::Set)
}

pub fn host_call(callback: Callback) -> Result<HostCall> {
    require(callback.function.is_some(), "the function is null")?;
    Ok(HostCall::Program(callback))
}

pub fn host(callback: Callback) -> Result<Task> {
    host_call(callback).map(Task::Host)
}

pub fn child(graph: Handle) -> Result<Content> {
    Graph::find(graph).map(Content::Child)
}

fn event(handle: Handle) -> Result<Arc<Event>> {
    require(!handle.is_null(), "the event is null")?;
    Event::find(handle)
}

pub fn record(handle: Handle) -> Result<Task> {
    event(handle).map(Task::Record)
}

pub fn wait(handle: Handle) -> Result<Task> {
    event(handle).map(Task::Wait)
}

pub fn values(node: ValuesNode) -> Result<Task> {
    require(node.flags == 0, "the flags must be 0")?;
    ValueBatch::check_count(node.count as usize)?;
    ValueBatch::new(&*context(node.context)?, &node.operations.to_vec(node.count as usize)?).map(Task::Values)
}

/// `report` is given the description with its address filled in.
pub fn allocation(node: AllocationNode, report: impl FnOnce(AllocationNode)) -> Result<Task> {
    let access = node.access.to_vec(node.access_count)?.into();
    let request = Request { properties: node.properties, access, bytes: node.bytes };
    let allocation = Allocation::new(&*Context::current()?, request)?;
    report(AllocationNode { address: allocation.address(), ..node });
    Ok(Task::Allocate(allocation))
}

pub fn free(address: u64) -> Result<Task> {
    Block::at(&*Context::current()?, address).map(Task::Free)
}

/// The member of the union, once all that is around it has been found to be zero.
pub fn member<T: std::marker::Copy>(parameters: In<NodeParameters>) -> Result<T> {
    let whole = parameters.get()?;
    let unused = &whole.member[size_of::<T>().div_ceil(size_of::<u64>())..];
    require(whole.reserved == [0; 3] && unused.iter().all(|&word| word == 0), "unused bytes must be zero")?;
    Ok(parameters.cast::<Tagged<T>>().get()?.member)
}

/// A node of any type.
pub fn any(parameters: In<NodeParameters>) -> Result<Content> {
    let task = match parameters.get()?.kind.known()? {
        NodeType::Kernel => kernel(member(parameters)?),
        NodeType::Memcpy => {
            let node: MemcpyNode = member(parameters)?;
            require(node.flags == 0 && node.reserved == 0, "the flags must be 0")?;
            copy(node.copy, node.context)
        }
        NodeType::Memset => member(parameters).and_then(|node: MemsetNode| set(node.set, node.context)),
        NodeType::Host => host(member(parameters)?),
        NodeType::Graph => return child(member::<ChildNode>(parameters)?.graph),
        NodeType::Empty => member(parameters).map(|()| Task::Empty),
        NodeType::WaitEvent => wait(member(parameters)?),
        NodeType::EventRecord => record(member(parameters)?),
        NodeType::MemAlloc => allocation(member(parameters)?, |member| {
            parameters.as_out().offer(Tagged { kind: NodeType::MemAlloc.into(), reserved: [0; 3], member });
        }),
        NodeType::MemFree => free(member(parameters)?),
        NodeType::BatchMemOp => values(member(parameters)?),
        NodeType::SemaphoreSignal | NodeType::SemaphoreWait => Err(unsupported("an external semaphore")),
        NodeType::Conditional => Err(unsupported("a conditional node")),
    };
    task.map(Content::Task)
}
