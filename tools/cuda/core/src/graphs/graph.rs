//! Graphs as programs build them, with the rules of who may change them.
//!
//! A graph's lock is taken before those of its children.

use std::sync::{Arc, Weak};

use abi::graphs::graph::{DependencyType, EdgeData, KernelPort, RetainFlags};
use abi::graphs::node::{NodeType, Ownership};
use abi::{Handle, Known, Raw, Status};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::error::{Error, Result, invalid, require};
use crate::graphs::dag::{Dag, Edge, Link};
use crate::graphs::lent::LentArguments;
use crate::graphs::task::Task;
use crate::graphs::user_object::{References, UserObject};
use crate::handles::{self, Object};

/// `CUgraph`
pub struct Graph {
    handle: Handle,
    pub(super) state: Mutex<State>,
}

impl Object for Graph {
    const NAME: &str = "graph";
    const INVALID: Status = Status::INVALID_VALUE;
}

/// What a node's handle names. It ends with its graph, and a child graph ends with its node.
pub(super) struct NodeOf(pub Arc<Graph>);

impl Object for NodeOf {
    const NAME: &str = "node";
    const INVALID: Status = Status::INVALID_VALUE;
}

/// What a node holds.
#[derive(Clone)]
#[allow(clippy::large_enum_variant, reason = "nearly every node holds a task")]
pub enum Content {
    /// Work of its own.
    Task(Task),
    /// A graph. Where this is given to a node, the node gets a clone.
    Child(Arc<Graph>),
}

impl From<Task> for Content {
    fn from(task: Task) -> Content {
        Content::Task(task)
    }
}

impl Content {
    /// What CUDA calls its kind.
    pub fn node_type(&self) -> NodeType {
        match self {
            Content::Task(task) => task.node_type(),
            Content::Child(_) => NodeType::Graph,
        }
    }
}

/// Who made a graph that is being captured into.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Maker {
    Capture,
    Program,
}

#[derive(Default)]
pub(super) struct State {
    pub nodes: Dag<Content>,
    /// How it came to be a node's, if it is.
    pub embedding: Option<Ownership>,
    /// Present while it is being captured into.
    pub capture: Option<Maker>,
    /// Whether it or a child has allocation or free nodes.
    pub has_memory_nodes: bool,
    /// Lives while an executable has those nodes.
    pub instance: Weak<()>,
    pub references: References,
    /// Its nodes, by those of the graph that it was cloned from.
    pub clones: FxHashMap<Handle, Handle>,
    pub lent: FxHashMap<Handle, LentArguments>,
}

impl State {
    pub fn refuse_during_capture(&self, what: &str) -> Result {
        if self.capture.is_some() {
            return Err(Error::new(Status::ILLEGAL_STATE, format_args!("{what} while it is being captured")));
        }
        Ok(())
    }

    pub fn refuse_with_memory_nodes(&self, what: &str) -> Result {
        if self.has_memory_nodes {
            let why = format_args!("a graph with allocation or free nodes {what}");
            return Err(Error::new(Status::NOT_SUPPORTED, why));
        }
        Ok(())
    }

    /// A parent learns of allocation and free nodes only when it takes a child.
    fn refuse_if_child(&self) -> Result {
        if self.embedding.is_some() {
            return Err(Error::new(
                Status::NOT_SUPPORTED,
                "a child graph cannot be given allocation or free nodes",
            ));
        }
        Ok(())
    }

    /// Ports and the programmatic type allow kernels to overlap. They are kept, and run as full dependencies.
    fn check_edge(&self, from: Handle, to: NodeType, data: EdgeData) -> Result {
        let is_from_kernel = self.nodes.get(from)?.value.node_type() == NodeType::Kernel;
        let port: KernelPort = Raw::new(data.from_port.into()).known()?;
        let kind: DependencyType = Raw::new(data.kind.into()).known()?;
        require(data.to_port == 0 && data.reserved == [0; 5], "an edge's unused fields must be zero")?;
        require(port == KernelPort::Default || is_from_kernel, "only kernel nodes have ports")?;
        let joins_kernels = is_from_kernel && to == NodeType::Kernel;
        require(kind == DependencyType::Default || joins_kernels, "a programmatic edge must join two kernels")
    }

    fn check_dependencies(&self, dependencies: &[Link], of: NodeType) -> Result {
        self.nodes.check_dependencies(dependencies)?;
        dependencies.iter().try_for_each(|link| self.check_edge(link.node, of, link.data))
    }
}

impl Graph {
    /// `cuGraphCreate`
    pub fn create() -> Arc<Graph> {
        Graph::from_state(State::default())
    }

    /// Gives a graph and its nodes their place among the handles.
    pub(super) fn from_state(state: State) -> Arc<Graph> {
        let graph = Arc::new(Graph { handle: handles::fresh(), state: Mutex::new(state) });
        handles::insert(graph.handle, Handle::NULL, graph.clone());
        for (node, vertex) in graph.state.lock().nodes.iter() {
            graph.register(node, &vertex.value, Ownership::Clone);
        }
        graph
    }

    pub(super) fn register(self: &Arc<Graph>, node: Handle, content: &Content, ownership: Ownership) {
        handles::insert(node, self.handle, Arc::new(NodeOf(self.clone())));
        if let Content::Child(child) = content {
            child.state.lock().embedding = Some(ownership);
            handles::insert(child.handle, node, child.clone());
        }
    }

    /// What the program calls it.
    pub fn handle(&self) -> Handle {
        self.handle
    }

    /// `cuGraphDestroy`
    pub fn destroy(&self) -> Result {
        let state = self.state.lock();
        require(state.embedding.is_none(), "a child graph is destroyed with its node")?;
        state.refuse_during_capture("a graph cannot be destroyed")?;
        drop(state);
        self.discard();
        Ok(())
    }

    pub(super) fn discard(&self) {
        let _ = Graph::remove(self.handle);
        handles::remove_owned_by(self.handle);
    }

    /// `cuGraphClone`
    pub fn duplicate(&self) -> Result<Arc<Graph>> {
        let state = self.state.lock();
        state.refuse_with_memory_nodes("cannot be cloned")?;
        let mut nodes = state.nodes.map(|_, content| match content {
            Content::Task(_) => Ok(content.clone()),
            Content::Child(child) => child.duplicate().map(Content::Child),
        })?;
        let clones = nodes.rename();
        Ok(Graph::from_state(State {
            nodes,
            clones,
            references: state.references.clone(),
            ..State::default()
        }))
    }

    /// `cuGraphNodeFindInClone`
    pub fn clone_of(&self, original: Handle) -> Result<Handle> {
        let state = self.state.lock();
        let found = state.clones.get(&original).filter(|&&node| state.nodes.contains(node));
        found.copied().ok_or_else(|| invalid("the graph has no clone of that node"))
    }

    /// Adds a node of any type.
    pub fn add(self: &Arc<Graph>, content: impl Into<Content>, dependencies: &[Link]) -> Result<Handle> {
        match content.into() {
            Content::Task(task) => self.add_task(task, dependencies),
            Content::Child(child) => self.add_clone(child.duplicate()?, dependencies),
        }
    }

    fn add_task(self: &Arc<Graph>, task: Task, dependencies: &[Link]) -> Result<Handle> {
        let mut state = self.state.lock();
        state.check_dependencies(dependencies, task.node_type())?;
        if task.is_memory_node() {
            state.refuse_if_child()?;
        }
        if let Task::Allocate(allocation) = &task {
            allocation.block.allocate_in(self.handle);
        }
        if let Task::Free(block) = &task {
            block.free_in(self.handle)?;
        }
        state.has_memory_nodes |= task.is_memory_node();
        let node = state.nodes.add(task.into(), dependencies);
        self.register(node, &state.nodes[node].value, Ownership::Clone);
        Ok(node)
    }

    /// Adds a node for a graph that was made for it, and is discarded if that fails.
    pub(super) fn add_clone(self: &Arc<Graph>, child: Arc<Graph>, dependencies: &[Link]) -> Result<Handle> {
        self.embed(&child, Ownership::Clone, dependencies).inspect_err(|_| child.discard())
    }

    /// Adds a node that takes over a graph. Only so can a child have allocation or free nodes.
    pub fn add_moved(self: &Arc<Graph>, child: &Arc<Graph>, dependencies: &[Link]) -> Result<Handle> {
        require(!child.includes(self), "a graph cannot be moved into itself")?;
        let state = child.state.lock();
        require(state.embedding.is_none(), "the graph is a child of another already")?;
        require(
            state.instance.strong_count() == 0,
            "an executable has the graph's allocation or free nodes",
        )?;
        state.refuse_during_capture("a graph cannot be moved")?;
        drop(state);
        self.embed(child, Ownership::Move, dependencies)
    }

    fn embed(
        self: &Arc<Graph>,
        child: &Arc<Graph>,
        ownership: Ownership,
        dependencies: &[Link],
    ) -> Result<Handle> {
        let mut state = self.state.lock();
        state.check_dependencies(dependencies, NodeType::Graph)?;
        let brings_memory_nodes = child.state.lock().has_memory_nodes;
        if brings_memory_nodes {
            state.refuse_if_child()?;
        }
        state.has_memory_nodes |= brings_memory_nodes;
        let node = state.nodes.add(Content::Child(child.clone()), dependencies);
        self.register(node, &state.nodes[node].value, ownership);
        Ok(node)
    }

    /// Whether a graph is this one, or lies within it at any depth.
    fn includes(&self, other: &Graph) -> bool {
        let holds_other =
            |content: &Content| matches!(content, Content::Child(child) if child.includes(other));
        self.handle == other.handle || self.state.lock().nodes.values().any(holds_other)
    }

    /// `cuGraphAddDependencies`
    pub fn connect(&self, edges: &[Edge]) -> Result {
        let mut state = self.state.lock();
        for edge in edges {
            state.check_edge(edge.from, state.nodes.get(edge.to)?.value.node_type(), edge.data)?;
        }
        state.nodes.connect(edges)
    }

    /// `cuGraphRemoveDependencies`
    pub fn disconnect(&self, edges: &[Edge]) -> Result {
        let mut state = self.state.lock();
        if !edges.is_empty() {
            state.refuse_with_memory_nodes("cannot lose edges")?;
        }
        state.nodes.disconnect(edges)
    }

    /// Its nodes, oldest first.
    pub fn nodes(&self) -> Vec<Handle> {
        self.state.lock().nodes.handles().collect()
    }

    /// Those without dependencies.
    pub fn roots(&self) -> Vec<Handle> {
        let state = self.state.lock();
        state
            .nodes
            .iter()
            .filter(|(_, vertex)| vertex.dependencies.is_empty())
            .map(|(node, _)| node)
            .collect()
    }

    /// Its edges.
    pub fn edges(&self) -> Vec<Edge> {
        self.state.lock().nodes.edges().collect()
    }

    /// `cuGraphRetainUserObject`
    pub fn retain(&self, object: &Arc<UserObject>, count: u32, flags: RetainFlags) -> Result {
        self.state.lock().references.retain(object, count, flags.known()?.contains(RetainFlags::MOVE))
    }

    /// `cuGraphReleaseUserObject`
    pub fn release(&self, object: &Arc<UserObject>, count: u32) -> Result {
        self.state.lock().references.release(object, count)
    }
}

/// Refuses a query that has no place for the data of edges, if any of them has some.
pub fn refuse_loss(mut data: impl Iterator<Item = EdgeData>) -> Result {
    if data.any(|data| data != EdgeData::default()) {
        return Err(Error::new(Status::LOSSY_QUERY, "an edge has data, and the call has no place for it"));
    }
    Ok(())
}
