//! Whole graphs, and their lists of nodes and edges.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use abi::graphs::graph::EdgeData;
use cuda::graphs::dot::Dot;
use cuda::graphs::graph::Graph;
use cuda::graphs::node::Node;

use crate::graphs::lists::{read_edges, write_edges, write_links, write_nodes};
use crate::prelude::*;

calls!(
    #[call(since = 10000)]
    fn cuGraphCreate(_: Call, graph: Out<Handle>, flags: u32) -> Result {
        require(flags == 0, "the flags must be 0")?;
        graph.fill(|| Ok(Graph::create().handle()))
    }

    #[call(since = 10000)]
    fn cuGraphDestroy(_: Call, graph: Handle) -> Result {
        Graph::find(graph)?.destroy()
    }

    #[call(since = 10000)]
    fn cuGraphDestroyNode(_: Call, node: Handle) -> Result {
        Node::find(node)?.destroy()
    }

    #[call(since = 10000)]
    fn cuGraphClone(_: Call, clone: Out<Handle>, graph: Handle) -> Result {
        clone.fill(|| Ok(Graph::find(graph)?.duplicate()?.handle()))
    }

    #[call(since = 10000)]
    fn cuGraphNodeFindInClone(_: Call, found: Out<Handle>, original: Handle, clone: Handle) -> Result {
        found.fill(|| Graph::find(clone)?.clone_of(original))
    }

    #[call(since = 10000)]
    fn cuGraphGetNodes(_: Call, graph: Handle, nodes: Out<Handle>, count: Out<usize>) -> Result {
        write_nodes(&Graph::find(graph)?.nodes(), nodes, count)
    }

    #[call(since = 10000)]
    fn cuGraphGetRootNodes(_: Call, graph: Handle, nodes: Out<Handle>, count: Out<usize>) -> Result {
        write_nodes(&Graph::find(graph)?.roots(), nodes, count)
    }

    #[call(since = 10000)]
    fn cuGraphGetEdges(
        call: Call,
        graph: Handle,
        from: Out<Handle>,
        to: Out<Handle>,
        count: Out<usize>,
    ) -> Result {
        cuGraphGetEdges_v2(call, graph, from, to, Out::NULL, count)
    }

    #[call(since = 12030)]
    fn cuGraphGetEdges_v2(
        _: Call,
        graph: Handle,
        from: Out<Handle>,
        to: Out<Handle>,
        data: Out<EdgeData>,
        count: Out<usize>,
    ) -> Result {
        write_edges(&Graph::find(graph)?.edges(), from, to, data, count)
    }

    #[call(since = 10000)]
    fn cuGraphNodeGetDependencies(call: Call, node: Handle, nodes: Out<Handle>, count: Out<usize>) -> Result {
        cuGraphNodeGetDependencies_v2(call, node, nodes, Out::NULL, count)
    }

    #[call(since = 12030)]
    fn cuGraphNodeGetDependencies_v2(
        _: Call,
        node: Handle,
        nodes: Out<Handle>,
        data: Out<EdgeData>,
        count: Out<usize>,
    ) -> Result {
        write_links(&Node::find(node)?.dependencies()?, nodes, data, count)
    }

    #[call(since = 10000)]
    fn cuGraphNodeGetDependentNodes(
        call: Call,
        node: Handle,
        nodes: Out<Handle>,
        count: Out<usize>,
    ) -> Result {
        cuGraphNodeGetDependentNodes_v2(call, node, nodes, Out::NULL, count)
    }

    #[call(since = 12030)]
    fn cuGraphNodeGetDependentNodes_v2(
        _: Call,
        node: Handle,
        nodes: Out<Handle>,
        data: Out<EdgeData>,
        count: Out<usize>,
    ) -> Result {
        write_links(&Node::find(node)?.dependents()?, nodes, data, count)
    }

    #[call(since = 10000)]
    fn cuGraphAddDependencies(
        call: Call,
        graph: Handle,
        from: In<Handle>,
        to: In<Handle>,
        count: usize,
    ) -> Result {
        cuGraphAddDependencies_v2(call, graph, from, to, In::NULL, count)
    }

    #[call(since = 12030)]
    fn cuGraphAddDependencies_v2(
        _: Call,
        graph: Handle,
        from: In<Handle>,
        to: In<Handle>,
        data: In<EdgeData>,
        count: usize,
    ) -> Result {
        Graph::find(graph)?.connect(&read_edges(from, to, data, count)?)
    }

    #[call(since = 10000)]
    fn cuGraphRemoveDependencies(
        call: Call,
        graph: Handle,
        from: In<Handle>,
        to: In<Handle>,
        count: usize,
    ) -> Result {
        cuGraphRemoveDependencies_v2(call, graph, from, to, In::NULL, count)
    }

    #[call(since = 12030)]
    fn cuGraphRemoveDependencies_v2(
        _: Call,
        graph: Handle,
        from: In<Handle>,
        to: In<Handle>,
        data: In<EdgeData>,
        count: usize,
    ) -> Result {
        Graph::find(graph)?.disconnect(&read_edges(from, to, data, count)?)
    }

    /// The flags choose among details, and the same few are always written.
    #[call(since = 11030)]
    fn cuGraphDebugDotPrint(_: Call, graph: Handle, path: In<u8>, _flags: u32) -> Result {
        let text = Dot(&*Graph::find(graph)?).to_string();
        let path = Path::new(OsStr::from_bytes(path.until_zero()?));
        std::fs::write(path, text).map_err(|error| {
            Error::new(Status::OPERATING_SYSTEM, format_args!("cannot write {}: {error}", path.display()))
        })
    }
);
