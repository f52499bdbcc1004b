//! Graphs, their edges, and what they own. CUDA 13 gave the plain names to the calls that know the data of edges.

use abi::graphs::graph::{EdgeData, GraphMemoryAttribute, RetainFlags, UserObjectFlags};
use abi::stream::HostFunction;

use crate::prelude::*;

forwarded! {
    cudaGraphCreate = cuGraphCreate(graph: Out<Handle>, flags: u32);
    cudaGraphDestroy = cuGraphDestroy(graph: Handle);
    cudaGraphDestroyNode = cuGraphDestroyNode(node: Handle);
    cudaGraphClone = cuGraphClone(clone: Out<Handle>, graph: Handle);
    cudaGraphNodeFindInClone = cuGraphNodeFindInClone(found: Out<Handle>, original: Handle, clone: Handle);
    cudaGraphGetNodes = cuGraphGetNodes(graph: Handle, nodes: Out<Handle>, count: Out<usize>);
    cudaGraphGetRootNodes = cuGraphGetRootNodes(graph: Handle, nodes: Out<Handle>, count: Out<usize>);
    cudaGraphDebugDotPrint = cuGraphDebugDotPrint(graph: Handle, path: In<u8>, flags: u32);

    #[symbols(cuda12)]
    cudaGraphGetEdges = cuGraphGetEdges(graph: Handle, from: Out<Handle>, to: Out<Handle>, count: Out<usize>);
    #[symbols(cuda12, cuda13 = "cudaGraphGetEdges")]
    cudaGraphGetEdges_v2 = cuGraphGetEdges_v2(
        graph: Handle,
        from: Out<Handle>,
        to: Out<Handle>,
        data: Out<EdgeData>,
        count: Out<usize>,
    );
    #[symbols(cuda12)]
    cudaGraphNodeGetDependencies = cuGraphNodeGetDependencies(
        node: Handle,
        nodes: Out<Handle>,
        count: Out<usize>,
    );
    #[symbols(cuda12, cuda13 = "cudaGraphNodeGetDependencies")]
    cudaGraphNodeGetDependencies_v2 = cuGraphNodeGetDependencies_v2(
        node: Handle,
        nodes: Out<Handle>,
        data: Out<EdgeData>,
        count: Out<usize>,
    );
    #[symbols(cuda12)]
    cudaGraphNodeGetDependentNodes = cuGraphNodeGetDependentNodes(
        node: Handle,
        nodes: Out<Handle>,
        count: Out<usize>,
    );
    #[symbols(cuda12, cuda13 = "cudaGraphNodeGetDependentNodes")]
    cudaGraphNodeGetDependentNodes_v2 = cuGraphNodeGetDependentNodes_v2(
        node: Handle,
        nodes: Out<Handle>,
        data: Out<EdgeData>,
        count: Out<usize>,
    );
    #[symbols(cuda12)]
    cudaGraphAddDependencies = cuGraphAddDependencies(
        graph: Handle,
        from: In<Handle>,
        to: In<Handle>,
        count: usize,
    );
    #[symbols(cuda12, cuda13 = "cudaGraphAddDependencies")]
    cudaGraphAddDependencies_v2 = cuGraphAddDependencies_v2(
        graph: Handle,
        from: In<Handle>,
        to: In<Handle>,
        data: In<EdgeData>,
        count: usize,
    );
    #[symbols(cuda12)]
    cudaGraphRemoveDependencies = cuGraphRemoveDependencies(
        graph: Handle,
        from: In<Handle>,
        to: In<Handle>,
        count: usize,
    );
    #[symbols(cuda12, cuda13 = "cudaGraphRemoveDependencies")]
    cudaGraphRemoveDependencies_v2 = cuGraphRemoveDependencies_v2(
        graph: Handle,
        from: In<Handle>,
        to: In<Handle>,
        data: In<EdgeData>,
        count: usize,
    );

    cudaUserObjectCreate = cuUserObjectCreate(
        object: Out<Handle>,
        argument: usize,
        function: Option<HostFunction>,
        count: u32,
        flags: UserObjectFlags,
    );
    cudaUserObjectRetain = cuUserObjectRetain(object: Handle, count: u32);
    cudaUserObjectRelease = cuUserObjectRelease(object: Handle, count: u32);
    cudaGraphRetainUserObject = cuGraphRetainUserObject(
        graph: Handle,
        object: Handle,
        count: u32,
        flags: RetainFlags,
    );
    cudaGraphReleaseUserObject = cuGraphReleaseUserObject(graph: Handle, object: Handle, count: u32);

    cudaDeviceGetGraphMemAttribute = cuDeviceGetGraphMemAttribute(
        device: i32,
        attribute: Raw<GraphMemoryAttribute>,
        value: Out<u64>,
    );
    cudaDeviceSetGraphMemAttribute = cuDeviceSetGraphMemAttribute(
        device: i32,
        attribute: Raw<GraphMemoryAttribute>,
        value: In<u64>,
    );
    cudaDeviceGraphMemTrim = cuDeviceGraphMemTrim(device: i32);
}
