//! Edges, user objects and the memory of graphs.

use bitflags::bitflags;

use crate::named;

/// `CUgraphEdgeData`. All zeros make a full dependency.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct EdgeData {
    pub from_port: u8,
    pub to_port: u8,
    pub kind: u8,
    pub reserved: [u8; 5],
}

named! {
    /// The `CU_GRAPH_KERNEL_NODE_PORT_` numbers.
    pub enum KernelPort {
        Default = 0,
        Programmatic = 1,
        LaunchOrder = 2,
    }
}

named! {
    /// `CUgraphDependencyType`
    pub enum DependencyType {
        Default = 0,
        Programmatic = 1,
    }
}

named! {
    /// `CUgraphMem_attribute`
    pub enum GraphMemoryAttribute {
        UsedCurrent = 0,
        UsedHigh = 1,
        ReservedCurrent = 2,
        ReservedHigh = 3,
    }
}

bitflags! {
    /// `CUuserObject_flags`
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    #[repr(transparent)]
    pub struct UserObjectFlags: u32 {
        const NO_DESTRUCTOR_SYNC = 1;
    }

    /// `CUuserObjectRetain_flags`
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    #[repr(transparent)]
    pub struct RetainFlags: u32 {
        const MOVE = 1;
    }
}
