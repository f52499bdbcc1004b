//! Instantiating and updating executable graphs.

use bitflags::bitflags;

use crate::handle::Handle;
use crate::named;
use crate::named::Raw;

bitflags! {
    /// `CUgraphInstantiate_flags`
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    #[repr(transparent)]
    pub struct InstantiateFlags: u64 {
        const AUTO_FREE_ON_LAUNCH = 1;
        const UPLOAD = 2;
        const DEVICE_LAUNCH = 4;
        const USE_NODE_PRIORITY = 8;
    }
}

named! {
    /// `CUgraphInstantiateResult`
    pub enum InstantiateResult {
        Success = 0,
        Error = 1,
        InvalidStructure = 2,
        NodeOperationNotSupported = 3,
        MultipleContextsNotSupported = 4,
        ConditionalHandleUnused = 5,
    }
}

/// `CUDA_GRAPH_INSTANTIATE_PARAMS`
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct InstantiateParameters {
    pub flags: InstantiateFlags,
    pub upload_stream: Handle,
    pub error_node: Handle,
    pub result: Raw<InstantiateResult>,
}

named! {
    /// `CUgraphExecUpdateResult`
    pub enum UpdateResult {
        Success = 0,
        Error = 1,
        TopologyChanged = 2,
        NodeTypeChanged = 3,
        FunctionChanged = 4,
        ParametersChanged = 5,
        NotSupported = 6,
        UnsupportedFunctionChange = 7,
        AttributesChanged = 8,
    }
}

/// `CUgraphExecUpdateResultInfo`
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct UpdateReport {
    pub result: Raw<UpdateResult>,
    pub error_node: Handle,
    pub error_from_node: Handle,
}
