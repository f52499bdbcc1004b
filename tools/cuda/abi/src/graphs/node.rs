//! The descriptions of nodes.

use crate::handle::Handle;
use crate::launch::KernelRequest;
use crate::memory::copy::Memcpy3d;
use crate::memory::pool::{AccessDescription, PoolProperties};
use crate::memory::values::ValueOperation;
use crate::named;
use crate::named::Raw;
use crate::pointer::In;

named! {
    /// `CUgraphNodeType`
    pub enum NodeType {
        Kernel = 0,
        Memcpy = 1,
        Memset = 2,
        Host = 3,
        Graph = 4,
        Empty = 5,
        WaitEvent = 6,
        EventRecord = 7,
        SemaphoreSignal = 8,
        SemaphoreWait = 9,
        MemAlloc = 10,
        MemFree = 11,
        BatchMemOp = 12,
        Conditional = 13,
    }
}

/// `CUDA_KERNEL_NODE_PARAMS_v2` and `_v3`
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct KernelNode {
    pub request: KernelRequest,
    /// Stands in for a null function.
    pub kernel: Handle,
    pub context: Handle,
}

/// `CUDA_MEMCPY_NODE_PARAMS`
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct MemcpyNode {
    pub flags: i32,
    pub reserved: i32,
    pub context: Handle,
    pub copy: Memcpy3d,
}

/// `CUDA_MEMSET_NODE_PARAMS`
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Memset {
    pub to: u64,
    pub pitch: u64,
    pub value: u32,
    pub element_bytes: u32,
    pub width: u64,
    pub height: u64,
}

/// `CUDA_MEMSET_NODE_PARAMS_v2`
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct MemsetNode {
    pub set: Memset,
    pub context: Handle,
}

named! {
    /// `CUgraphChildGraphNodeOwnership`
    pub enum Ownership {
        Clone = 0,
        Move = 1,
    }
}

/// `CUDA_CHILD_GRAPH_NODE_PARAMS`
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct ChildNode {
    pub graph: Handle,
    pub ownership: Raw<Ownership>,
}

/// `CUDA_MEM_ALLOC_NODE_PARAMS`
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct AllocationNode {
    pub properties: PoolProperties,
    pub access: In<AccessDescription>,
    pub access_count: usize,
    pub bytes: u64,
    /// The driver fills it in.
    pub address: u64,
}

/// `CUDA_BATCH_MEM_OP_NODE_PARAMS`
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct ValuesNode {
    pub context: Handle,
    pub count: u32,
    pub operations: In<ValueOperation>,
    pub flags: u32,
}

/// The start of a `CUgraphNodeParams`, with the member of its union that `kind` names.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Tagged<T> {
    pub kind: Raw<NodeType>,
    pub reserved: [i32; 3],
    pub member: T,
}

/// A whole `CUgraphNodeParams`. The words that its member does not take must be zero.
pub type NodeParameters = Tagged<[u64; 30]>;

const _: () = assert!(size_of::<KernelNode>() == 72);
const _: () = assert!(size_of::<MemcpyNode>() == 216);
const _: () = assert!(size_of::<AllocationNode>() == 120);
const _: () = assert!(size_of::<ValuesNode>() == 32);
const _: () = assert!(size_of::<NodeParameters>() == 256);
