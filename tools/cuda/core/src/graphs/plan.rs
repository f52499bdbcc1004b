//! A snapshot of a graph, with the order in which its nodes run. Its nodes keep the handles that they had there.

use std::convert::Infallible;
use std::sync::Arc;

use abi::Handle;
use abi::graphs::node::NodeType;

use crate::error::Result;
use crate::graphs::dag::Dag;
use crate::graphs::graph::{Content, Graph, State};
use crate::graphs::task::Task;
use crate::graphs::user_object::References;

#[derive(Default)]
pub(super) struct Plan {
    pub nodes: Dag<Step>,
    pub order: Vec<Handle>,
    /// The nodes that are child graphs.
    pub children: Vec<Handle>,
    pub has_memory_nodes: bool,
    pub references: References,
}

pub(super) enum Step {
    Task { task: Task, is_enabled: bool },
    Child(Plan),
}

/// A node that depends on itself through others.
pub(super) struct Cycle(pub Handle);

impl Step {
    pub fn node_type(&self) -> NodeType {
        match self {
            Step::Task { task, .. } => task.node_type(),
            Step::Child(_) => NodeType::Graph,
        }
    }

    fn waits(&self) -> bool {
        match self {
            Step::Task { task, .. } => task.waits(),
            Step::Child(plan) => plan.nodes.values().any(Step::waits),
        }
    }
}

impl Plan {
    pub fn of(graph: &Graph) -> Result<Plan, Cycle> {
        let state = graph.state.lock();
        let nodes = state.nodes.map(|_, content| match content {
            Content::Task(task) => Ok(Step::Task { task: task.clone(), is_enabled: true }),
            Content::Child(child) => Plan::of(child).map(Step::Child),
        })?;
        // A wait holds up all that is queued after it, so whatever need not follow it goes before.
        let order = nodes.sorted(Step::waits).map_err(Cycle)?;
        let children = nodes.iter().filter(|(_, vertex)| matches!(vertex.value, Step::Child(_)));
        Ok(Plan {
            children: children.map(|(node, _)| node).collect(),
            nodes,
            order,
            has_memory_nodes: state.has_memory_nodes,
            references: state.references.clone(),
        })
    }

    /// A graph that does what a launch would.
    pub fn to_graph(&self) -> Arc<Graph> {
        let Ok(mut nodes) = self.nodes.map::<_, Infallible>(|_, step| {
            Ok(match step {
                Step::Task { task, is_enabled: true } => Content::Task(task.clone()),
                Step::Task { is_enabled: false, .. } => Content::Task(Task::Empty),
                Step::Child(plan) => Content::Child(plan.to_graph()),
            })
        });
        nodes.rename();
        Graph::from_state(State { nodes, references: self.references.clone(), ..State::default() })
    }

    /// Visits what a launch does, in its order.
    pub fn for_each_task(&self, visit: &mut impl FnMut(&Task) -> Result) -> Result {
        self.order.iter().try_for_each(|&node| match &self.nodes[node].value {
            Step::Task { task, is_enabled: true } => visit(task),
            Step::Task { is_enabled: false, .. } => Ok(()),
            Step::Child(plan) => plan.for_each_task(visit),
        })
    }

    /// A node of this graph, or of a child at any depth.
    pub fn step(&mut self, node: Handle) -> Option<&mut Step> {
        let holder = if self.nodes.contains(node) { node } else { self.child_with(node)? };
        match &mut self.nodes[holder].value {
            step if holder == node => Some(step),
            Step::Child(plan) => plan.step(node),
            Step::Task { .. } => None,
        }
    }

    fn child_with(&self, node: Handle) -> Option<Handle> {
        let holds_node = |plan: &Plan| plan.nodes.contains(node) || plan.child_with(node).is_some();
        let mut children = self.children.iter().copied();
        children.find(|&child| matches!(&self.nodes[child].value, Step::Child(plan) if holds_node(plan)))
    }

    pub fn has_references(&self) -> bool {
        let child_has =
            |&child: &Handle| matches!(&self.nodes[child].value, Step::Child(plan) if plan.has_references());
        !self.references.is_empty() || self.children.iter().any(child_has)
    }

    /// Compiles its kernels, so that a launch need not.
    pub fn prepare(&self) -> Result {
        self.for_each_task(&mut |task| match task {
            Task::Kernel(kernel) if kernel.has_blocks() => kernel.launch.prepare(),
            _ => Ok(()),
        })
    }
}
