//! Instantiating, updating and launching graphs.

use abi::graphs::executable::{InstantiateFlags, InstantiateParameters, UpdateReport};

use crate::call::DefaultStream;
use crate::prelude::*;

forwarded! {
    cudaGraphInstantiate = cuGraphInstantiateWithFlags(
        executable: Out<Handle>,
        graph: Handle,
        flags: InstantiateFlags,
    );
    cudaGraphInstantiateWithFlags = cuGraphInstantiateWithFlags(
        executable: Out<Handle>,
        graph: Handle,
        flags: InstantiateFlags,
    );
    cudaGraphExecGetFlags = cuGraphExecGetFlags(executable: Handle, flags: Out<InstantiateFlags>);
    cudaGraphExecUpdate = cuGraphExecUpdate_v2(executable: Handle, graph: Handle, out: Out<UpdateReport>);
    cudaGraphExecDestroy = cuGraphExecDestroy(executable: Handle);
    #[twin = "_ptsz"]
    cudaGraphUpload = cuGraphUpload(executable: Handle, #[stream] stream: Handle);
    #[twin = "_ptsz"]
    cudaGraphLaunch = cuGraphLaunch(executable: Handle, #[stream] stream: Handle);
    cudaGraphNodeGetEnabled = cuGraphNodeGetEnabled(executable: Handle, node: Handle, out: Out<u32>);
    cudaGraphNodeSetEnabled = cuGraphNodeSetEnabled(executable: Handle, node: Handle, is_enabled: u32);
}

calls!(
    #[twin = "_ptsz"]
    fn cudaGraphInstantiateWithParams(
        call: Call,
        executable: Out<Handle>,
        graph: Handle,
        parameters: Out<InstantiateParameters>,
    ) -> Result {
        Ok(match call.default_stream {
            DefaultStream::Legacy => cuGraphInstantiateWithParams(executable, graph, parameters),
            DefaultStream::PerThread => cuGraphInstantiateWithParams_ptsz(executable, graph, parameters),
        }?)
    }
);
