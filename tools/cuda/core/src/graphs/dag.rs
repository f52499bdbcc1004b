//! Nodes and the edges between them, whatever the nodes hold.
//!
//! Nodes keep the order in which they were made, and each node's edges the order in which they were added: updating an
//! executable pairs nodes by these orders. Cycles can be made, and only [`Dag::sorted`] finds them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::ops::{Index, IndexMut};

use abi::Handle;
use abi::graphs::graph::EdgeData;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::error::{Result, invalid, require};
use crate::handles;

/// An edge, seen from one of its ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Link {
    /// The other end.
    pub node: Handle,
    /// What kind of dependency it is.
    pub data: EdgeData,
}

impl Link {
    /// A full dependency.
    pub fn to(node: Handle) -> Link {
        Link { node, data: EdgeData::default() }
    }
}

/// `to` runs after `from`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Edge {
    pub from: Handle,
    pub to: Handle,
    pub data: EdgeData,
}

type Links = SmallVec<[Link; 2]>;

pub(super) struct Vertex<T> {
    pub value: T,
    pub dependencies: Links,
    pub dependents: Links,
    /// When it last became a sink, by the graph's clock.
    sink_since: u64,
}

pub(super) struct Dag<T> {
    /// Handles only grow, so this is the order of making.
    nodes: BTreeMap<Handle, Vertex<T>>,
    clock: u64,
}

impl<T> Default for Dag<T> {
    fn default() -> Self {
        Dag { nodes: BTreeMap::new(), clock: 0 }
    }
}

impl<T> Index<Handle> for Dag<T> {
    type Output = Vertex<T>;

    fn index(&self, handle: Handle) -> &Vertex<T> {
        &self.nodes[&handle]
    }
}

impl<T> IndexMut<Handle> for Dag<T> {
    fn index_mut(&mut self, handle: Handle) -> &mut Vertex<T> {
        self.nodes.get_mut(&handle).expect("edges end at nodes of their graph")
    }
}

impl<T> Dag<T> {
    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    pub fn contains(&self, handle: Handle) -> bool {
        self.nodes.contains_key(&handle)
    }

    pub fn get(&self, handle: Handle) -> Result<&Vertex<T>> {
        self.nodes.get(&handle).ok_or_else(|| invalid(format!("the node {handle:?} is not in this graph")))
    }

    pub fn get_mut(&mut self, handle: Handle) -> Result<&mut Vertex<T>> {
        self.get(handle)?;
        Ok(&mut self[handle])
    }

    pub fn iter(&self) -> impl Iterator<Item = (Handle, &Vertex<T>)> {
        self.nodes.iter().map(|(&handle, node)| (handle, node))
    }

    pub fn handles(&self) -> impl Iterator<Item = Handle> {
        self.nodes.keys().copied()
    }

    pub fn values(&self) -> impl Iterator<Item = &T> {
        self.nodes.values().map(|node| &node.value)
    }

    pub fn edges(&self) -> impl Iterator<Item = Edge> {
        self.iter().flat_map(|(from, node)| {
            node.dependents.iter().map(move |link| Edge { from, to: link.node, data: link.data })
        })
    }

    /// The nodes that nothing depends on, in the order in which that came about.
    pub fn sinks(&self) -> Vec<Handle> {
        let mut sinks: Vec<_> = self.handles().filter(|&node| self[node].dependents.is_empty()).collect();
        sinks.sort_by_key(|&sink| self[sink].sink_since);
        sinks
    }

    /// Puts a node last among the sinks.
    pub fn renew_sink(&mut self, handle: Handle) {
        self.clock += 1;
        self[handle].sink_since = self.clock;
    }

    /// Whether a new node could have these dependencies.
    pub fn check_dependencies(&self, dependencies: &[Link]) -> Result {
        let mut seen = FxHashSet::default();
        for link in dependencies {
            self.get(link.node)?;
            require(dependencies.len() == 1 || seen.insert(link.node), "a dependency is listed twice")?;
        }
        Ok(())
    }

    /// Adds a node, whose dependencies have been checked.
    pub fn add(&mut self, value: T, dependencies: &[Link]) -> Handle {
        let handle = handles::fresh();
        for link in dependencies {
            self[link.node].dependents.push(Link { node: handle, data: link.data });
        }
        self.clock += 1;
        let node = Vertex {
            value,
            dependencies: dependencies.into(),
            dependents: Links::new(),
            sink_since: self.clock,
        };
        self.nodes.insert(handle, node);
        handle
    }

    /// Removes a node with its edges.
    pub fn remove(&mut self, handle: Handle) -> Result<T> {
        for link in self.get(handle)?.dependencies.clone() {
            self.unlink(link.node, handle);
        }
        for link in self[handle].dependents.clone() {
            self.unlink(handle, link.node);
        }
        Ok(self.nodes.remove(&handle).expect("it was just found").value)
    }

    /// Adds all of these edges, or none.
    pub fn connect(&mut self, edges: &[Edge]) -> Result {
        let mut seen = FxHashSet::default();
        for edge in edges {
            require(edge.from != edge.to, "a node cannot depend on itself")?;
            let is_new = self.edge_data(edge)?.is_none() && seen.insert((edge.from, edge.to));
            require(is_new, "the graph has that edge already")?;
        }
        for &Edge { from, to, data } in edges {
            self[from].dependents.push(Link { node: to, data });
            self[to].dependencies.push(Link { node: from, data });
        }
        Ok(())
    }

    /// Removes all of these edges, or none.
    pub fn disconnect(&mut self, edges: &[Edge]) -> Result {
        let mut seen = FxHashSet::default();
        for edge in edges {
            let is_there = self.edge_data(edge)? == Some(edge.data) && seen.insert((edge.from, edge.to));
            require(is_there, "the graph has no such edge")?;
        }
        for edge in edges {
            self.unlink(edge.from, edge.to);
        }
        Ok(())
    }

    /// The data of the edge that the graph has between the same two nodes.
    fn edge_data(&self, edge: &Edge) -> Result<Option<EdgeData>> {
        let outgoing = &self.get(edge.from)?.dependents;
        let incoming = &self.get(edge.to)?.dependencies;
        // The shorter list, so that a wide fan takes linear time to build.
        let found = if outgoing.len() < incoming.len() {
            outgoing.iter().find(|link| link.node == edge.to)
        } else {
            incoming.iter().find(|link| link.node == edge.from)
        };
        Ok(found.map(|link| link.data))
    }

    fn unlink(&mut self, from: Handle, to: Handle) {
        self[from].dependents.retain(|link| link.node != to);
        self[to].dependencies.retain(|link| link.node != from);
        self.renew_sink(from);
    }

    /// These nodes, and all that they depend on.
    pub fn ancestors(&self, nodes: impl Iterator<Item = Handle>) -> FxHashSet<Handle> {
        let mut found = FxHashSet::default();
        let mut pending: Vec<_> = nodes.collect();
        while let Some(node) = pending.pop() {
            if found.insert(node) {
                pending.extend(self[node].dependencies.iter().map(|link| link.node));
            }
        }
        found
    }

    /// An order in which each node follows its dependencies (Kahn's algorithm), or else a node on a cycle.
    ///
    /// Of the nodes that are ready the oldest goes first, but one that `is_deferred` only when no other is ready.
    pub fn sorted(&self, is_deferred: impl Fn(&T) -> bool) -> Result<Vec<Handle>, Handle> {
        let rank = |handle: Handle| Reverse((is_deferred(&self[handle].value), handle));
        let mut unmet: FxHashMap<_, _> =
            self.iter().map(|(handle, node)| (handle, node.dependencies.len())).collect();
        let mut ready: BinaryHeap<_> = self.handles().filter(|node| unmet[node] == 0).map(rank).collect();
        let mut order = Vec::with_capacity(self.len());
        while let Some(Reverse((_, handle))) = ready.pop() {
            unmet.remove(&handle);
            order.push(handle);
            for link in &self[handle].dependents {
                let count = unmet.get_mut(&link.node).expect("a node is placed after its dependencies");
                *count -= 1;
                if *count == 0 {
                    ready.push(rank(link.node));
                }
            }
        }
        let Some(mut node) = unmet.keys().copied().min() else { return Ok(order) };
        // Each node that is left depends on another that is left, so walking backwards must come round.
        let mut visited = FxHashSet::default();
        while visited.insert(node) {
            let mut dependencies = self[node].dependencies.iter().map(|link| link.node);
            node = dependencies.find(|other| unmet.contains_key(other)).expect("it was never ready");
        }
        Err(node)
    }

    /// The same nodes and edges, with other values.
    pub fn map<U, E>(&self, mut convert: impl FnMut(Handle, &T) -> Result<U, E>) -> Result<Dag<U>, E> {
        let nodes = self.iter().map(|(handle, node)| {
            let converted = Vertex {
                value: convert(handle, &node.value)?,
                dependencies: node.dependencies.clone(),
                dependents: node.dependents.clone(),
                sink_since: node.sink_since,
            };
            Ok((handle, converted))
        });
        Ok(Dag { nodes: nodes.collect::<Result<_, E>>()?, clock: self.clock })
    }

    /// Gives every node a fresh handle, and returns those by the old ones.
    pub fn rename(&mut self) -> FxHashMap<Handle, Handle> {
        let names: FxHashMap<_, _> = self.handles().map(|old| (old, handles::fresh())).collect();
        let renamed = std::mem::take(&mut self.nodes).into_iter().map(|(old, mut node)| {
            for link in node.dependencies.iter_mut().chain(&mut node.dependents) {
                link.node = names[&link.node];
            }
            (names[&old], node)
        });
        self.nodes = renamed.collect();
        names
    }
}
