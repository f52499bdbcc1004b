//! A graph in Graphviz's language.

use std::fmt::{self, Display, Formatter};

use crate::graphs::graph::{Content, Graph};
use crate::graphs::task::Task;

/// Shows a graph, with each child as a cluster.
pub struct Dot<'graph>(pub &'graph Graph);

impl Display for Dot<'_> {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        writeln!(out, "digraph dot {{")?;
        write_cluster(self.0, out)?;
        writeln!(out, "}}")
    }
}

fn write_cluster(graph: &Graph, out: &mut Formatter) -> fmt::Result {
    let state = graph.state.lock();
    writeln!(out, "subgraph \"cluster_{0:?}\" {{\nlabel=\"graph {0:?}\";", graph.handle())?;
    for (node, vertex) in state.nodes.iter() {
        let content = &vertex.value;
        writeln!(out, "\"{node:?}\" [label=\"{:?}\\n{}\"];", content.node_type(), details(content))?;
        if let Content::Child(child) = content {
            write_cluster(child, out)?;
        }
    }
    for edge in state.nodes.edges() {
        writeln!(out, "\"{:?}\" -> \"{:?}\";", edge.from, edge.to)?;
    }
    writeln!(out, "}}")
}

fn details(content: &Content) -> String {
    let task = match content {
        Content::Task(task) => task,
        Content::Child(child) => return format!("graph {:?}", child.handle()),
    };
    match task {
        Task::Empty | Task::Host(_) => String::new(),
        Task::Kernel(kernel) => {
            let launch = kernel.launch();
            format!(
                "{}, grid {:?}, block {:?}",
                launch.function.name(),
                launch.shape.grid,
                launch.shape.block
            )
        }
        Task::Copy(copy) => {
            let copy = copy.description();
            let extent = [copy.extent.width, copy.extent.height, copy.extent.depth];
            format!("{extent:?} from {:?} to {:?}", copy.from.kind, copy.to.kind)
        }
        Task::Set(set) => {
            let set = set.description();
            format!("{} by {} at {:#x} to {:#x}", set.width, set.height, set.to, set.value)
        }
        Task::Values(batch) => format!("{} operations", batch.description().len()),
        Task::Record(event) | Task::Wait(event) => format!("event {:?}", event.handle()),
        Task::Allocate(allocation) => {
            format!("{} bytes at {:#x}", allocation.request().bytes, allocation.address())
        }
        Task::Free(block) => format!("{:#x}", block.address()),
    }
}
