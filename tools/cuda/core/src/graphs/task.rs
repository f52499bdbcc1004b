//! What a node does, unless it is a child graph.

use std::sync::Arc;

use abi::graphs::node::NodeType;
use abi::memory::values::OperationType;

use crate::event::Event;
use crate::graphs::heap::{Allocation, Block};
use crate::graphs::kernel::{Kernel, Passing};
use crate::memory::copy::Copy;
use crate::memory::set::Set;
use crate::memory::values::ValueBatch;
use crate::memory::work::Operation;
use crate::work::{HostCall, Work};

/// A node's work, which has been checked.
#[derive(Clone)]
pub enum Task {
    /// Nothing. The node only joins its edges.
    Empty,
    /// A launch.
    Kernel(Kernel),
    /// A copy.
    Copy(Copy),
    /// A set.
    Set(Set),
    /// Writes of words, and waits for them.
    Values(ValueBatch),
    /// A function on the host.
    Host(HostCall),
    /// Records an event.
    Record(Arc<Event>),
    /// Waits for the point that an event names when the graph is launched.
    Wait(Arc<Event>),
    /// Makes a block live.
    Allocate(Allocation),
    /// Ends that.
    Free(Arc<Block>),
}

impl From<Work> for Task {
    fn from(work: Work) -> Task {
        match work {
            Work::Launch(launch) => Task::Kernel(Kernel::checked(launch, Passing::Pointers)),
            Work::Memory(Operation::Copy(copy)) => Task::Copy(copy),
            Work::Memory(Operation::Set(set)) => Task::Set(set),
            Work::Memory(Operation::Values(batch)) => Task::Values(batch),
            Work::Host(call) => Task::Host(call),
            Work::Record(event) => Task::Record(event),
            Work::Wait(event) => Task::Wait(event),
        }
    }
}

impl Task {
    /// What CUDA calls its kind.
    pub fn node_type(&self) -> NodeType {
        match self {
            Task::Empty => NodeType::Empty,
            Task::Kernel(_) => NodeType::Kernel,
            Task::Copy(_) => NodeType::Memcpy,
            Task::Set(_) => NodeType::Memset,
            Task::Values(_) => NodeType::BatchMemOp,
            Task::Host(_) => NodeType::Host,
            Task::Record(_) => NodeType::EventRecord,
            Task::Wait(_) => NodeType::WaitEvent,
            Task::Allocate(_) => NodeType::MemAlloc,
            Task::Free(_) => NodeType::MemFree,
        }
    }

    /// Whether it allocates or frees.
    pub(super) fn is_memory_node(&self) -> bool {
        matches!(self, Task::Allocate(_) | Task::Free(_))
    }

    /// Whether it waits for something that is not among its dependencies.
    pub(super) fn waits(&self) -> bool {
        let is_wait = |kind| matches!(kind, Ok(OperationType::Wait32 | OperationType::Wait64));
        match self {
            Task::Values(batch) => {
                batch.description().iter().any(|operation| is_wait(operation.kind.known()))
            }
            other => matches!(other, Task::Wait(_)),
        }
    }

    /// Takes another's parameters. A kernel node keeps its attributes.
    pub(super) fn take_parameters(&mut self, mut new: Task) {
        if let (Task::Kernel(old), Task::Kernel(new)) = (&mut *self, &mut new) {
            new.set_attributes(std::mem::take(&mut old.attributes));
        }
        *self = new;
    }
}
