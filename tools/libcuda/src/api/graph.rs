//! Graphs. An executable one is a copy whose nodes are in an order that they can run in.

use std::collections::HashSet;
use std::mem::discriminant;

use super::copy::{Copy3d, Set};
use super::function::Request;
use crate::driver::{Driver, in_context, new_handle, with_driver};
use crate::error::*;
use crate::ffi::{Callback, Handle, In, Out};
use crate::work::{Work, submit};

calls! {
    cuGraphCreate cuGraphDestroy cuGraphAddKernelNode cuGraphKernelNodeSetParams
    cuGraphExecKernelNodeSetParams cuGraphAddKernelNode_v2 cuGraphKernelNodeSetParams_v2
    cuGraphExecKernelNodeSetParams_v2 cuGraphAddMemcpyNode cuGraphMemcpyNodeSetParams
    cuGraphExecMemcpyNodeSetParams cuGraphAddMemsetNode cuGraphMemsetNodeSetParams
    cuGraphExecMemsetNodeSetParams cuGraphAddHostNode cuGraphHostNodeSetParams
    cuGraphExecHostNodeSetParams cuGraphAddEmptyNode cuGraphAddDependencies cuGraphAddDependencies_v2
    cuGraphGetNodes cuGraphNodeGetType cuGraphInstantiateWithFlags cuGraphInstantiate_v2
    cuGraphInstantiate cuGraphInstantiateWithParams cuGraphExecUpdate cuGraphExecUpdate_v2 cuGraphUpload
    cuGraphLaunch cuGraphExecDestroy
}

#[derive(Clone, Default)]
pub struct Graph {
    nodes: Vec<Node>,
}

#[derive(Clone)]
struct Node {
    handle: Handle,
    after: Vec<Handle>,
    work: Work,
}

impl Graph {
    /// Adds captured work, after all that is there.
    pub fn append(&mut self, work: Work) {
        let after = self.nodes.last().map(|last| last.handle).into_iter().collect();
        self.nodes.push(Node { handle: new_handle(), after, work });
    }

    fn node(&mut self, handle: Handle) -> Result<&mut Node> {
        Ok(self.nodes.iter_mut().find(|node| node.handle == handle).ok_or(INVALID_VALUE)?)
    }

    /// Fails if there is a cycle.
    fn sorted(&self) -> Result<Graph> {
        let (mut waiting, mut nodes, mut done) = (self.nodes.clone(), Vec::new(), HashSet::new());
        while !waiting.is_empty() {
            let before = nodes.len();
            nodes.extend(waiting.extract_if(.., |node| {
                node.after.iter().all(|other| done.contains(other)) && done.insert(node.handle)
            }));
            require(nodes.len() > before)?;
        }
        Ok(Graph { nodes })
    }

    /// Each node's kind, and the places of those that it follows.
    fn structure(&self) -> Vec<(std::mem::Discriminant<Work>, Vec<Option<usize>>)> {
        let place = |&handle: &Handle| self.nodes.iter().position(|node| node.handle == handle);
        self.nodes
            .iter()
            .map(|node| (discriminant(&node.work), node.after.iter().map(place).collect()))
            .collect()
    }
}

/// The structures that describe a node.
trait Given: Copy {
    fn work(self, driver: &mut Driver) -> Result<Work>;
}

impl Given for Request {
    fn work(self, driver: &mut Driver) -> Result<Work> {
        driver.launch(self)
    }
}

/// The second version may name a kernel in place of a function.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Request2(Request, Handle);

impl Given for Request2 {
    fn work(mut self, driver: &mut Driver) -> Result<Work> {
        self.0.function = if self.0.function == 0 { self.1 } else { self.0.function };
        driver.launch(self.0)
    }
}

impl Given for Copy3d {
    fn work(self, driver: &mut Driver) -> Result<Work> {
        driver.copy_box(self)
    }
}

impl Given for Set {
    fn work(self, _: &mut Driver) -> Result<Work> {
        Set::work(self)
    }
}

impl Given for Callback {
    fn work(self, _: &mut Driver) -> Result<Work> {
        require(self.function.is_some()).map(|()| Work::Host(self))
    }
}

impl Driver {
    fn add_node(&mut self, graph: Handle, after: Vec<Handle>, work: Work) -> Result<Handle> {
        let graph = self.objects.graphs.get(graph)?;
        after.iter().try_for_each(|&other| graph.node(other).map(drop))?;
        Ok(graph.nodes.push_mut(Node { handle: new_handle(), after, work }).handle)
    }

    fn find_node(&mut self, node: Handle) -> Result<&mut Node> {
        Ok(self
            .objects
            .graphs
            .iter_mut()
            .find_map(|(_, graph)| graph.node(node).ok())
            .ok_or(INVALID_VALUE)?)
    }

    /// Gives CUDA's number for the outcome.
    fn update(&mut self, executable: Handle, graph: Handle, outcome: &Out<i32>) -> Result {
        const STRUCTURE_DIFFERS: i32 = 2;
        let (new, old) =
            (self.objects.graphs.get(graph)?.sorted()?, self.objects.executables.get(executable)?);
        if new.structure() != old.structure() {
            outcome.offer(STRUCTURE_DIFFERS);
            return Err(GRAPH_EXEC_UPDATE_FAILURE.into());
        }
        old.nodes.iter_mut().zip(new.nodes).for_each(|(old, new)| old.work = new.work);
        outcome.set(0)
    }
}

fn add(node: &Out<Handle>, graph: Handle, after: In<Handle>, count: usize, given: In<impl Given>) -> Status {
    with_driver(|driver| {
        let work = given.get()?.work(driver)?;
        node.fill(|| driver.add_node(graph, after.to_vec(count)?, work))
    })
}

fn change(executable: Option<Handle>, node: Handle, given: In<impl Given>) -> Status {
    with_driver(|driver| {
        let work = given.get()?.work(driver)?;
        let node = match executable {
            Some(executable) => driver.objects.executables.get(executable)?.node(node)?,
            None => driver.find_node(node)?,
        };
        require(discriminant(&node.work) == discriminant(&work)).map(|()| node.work = work)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuGraphCreate(graph: Out<Handle>, flags: u32) -> Status {
    with_driver(|driver| {
        require(flags == 0).and_then(|()| graph.fill(|| Ok(driver.objects.graphs.add(0, Graph::default()))))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuGraphDestroy(graph: Handle) -> Status {
    with_driver(|driver| driver.objects.graphs.remove(graph).map(drop))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuGraphAddKernelNode(
    node: Out<Handle>,
    graph: Handle,
    after: In<Handle>,
    count: usize,
    given: In<Request>,
) -> Status {
    add(&node, graph, after, count, given)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuGraphKernelNodeSetParams(node: Handle, given: In<Request>) -> Status {
    change(None, node, given)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuGraphExecKernelNodeSetParams(
    executable: Handle,
    node: Handle,
    given: In<Request>,
) -> Status {
    change(Some(executable), node, given)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuGraphAddKernelNode_v2(
    node: Out<Handle>,
    graph: Handle,
    after: In<Handle>,
    count: usize,
    given: In<Request2>,
) -> Status {
    add(&node, graph, after, count, given)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuGraphKernelNodeSetParams_v2(node: Handle, given: In<Request2>) -> Status {
    change(None, node, given)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuGraphExecKernelNodeSetParams_v2(
    executable: Handle,
    node: Handle,
    given: In<Request2>,
) -> Status {
    change(Some(executable), node, given)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuGraphAddMemcpyNode(
    node: Out<Handle>,
    graph: Handle,
    after: In<Handle>,
    count: usize,
    given: In<Copy3d>,
) -> Status {
    add(&node, graph, after, count, given)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuGraphMemcpyNodeSetParams(node: Handle, given: In<Copy3d>) -> Status {
    change(None, node, given)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuGraphExecMemcpyNodeSetParams(
    executable: Handle,
    node: Handle,
    given: In<Copy3d>,
) -> Status {
    change(Some(executable), node, given)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuGraphAddMemsetNode(
    node: Out<Handle>,
    graph: Handle,
    after: In<Handle>,
    count: usize,
    given: In<Set>,
) -> Status {
    add(&node, graph, after, count, given)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuGraphMemsetNodeSetParams(node: Handle, given: In<Set>) -> Status {
    change(None, node, given)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuGraphExecMemsetNodeSetParams(executable: Handle, node: Handle, given: In<Set>) -> Status {
    change(Some(executable), node, given)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuGraphAddHostNode(
    node: Out<Handle>,
    graph: Handle,
    after: In<Handle>,
    count: usize,
    given: In<Callback>,
) -> Status {
    add(&node, graph, after, count, given)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuGraphHostNodeSetParams(node: Handle, given: In<Callback>) -> Status {
    change(None, node, given)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuGraphExecHostNodeSetParams(
    executable: Handle,
    node: Handle,
    given: In<Callback>,
) -> Status {
    change(Some(executable), node, given)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuGraphAddEmptyNode(
    node: Out<Handle>,
    graph: Handle,
    after: In<Handle>,
    count: usize,
) -> Status {
    with_driver(|driver| node.fill(|| driver.add_node(graph, after.to_vec(count)?, Work::Nothing)))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuGraphAddDependencies(
    graph: Handle,
    from: In<Handle>,
    to: In<Handle>,
    count: usize,
) -> Status {
    with_driver(|driver| {
        let (graph, from, to) = (driver.objects.graphs.get(graph)?, from.to_vec(count)?, to.to_vec(count)?);
        from.iter().chain(&to).try_for_each(|&node| graph.node(node).map(drop))?;
        from.into_iter().zip(to).try_for_each(|(from, to)| graph.node(to).map(|node| node.after.push(from)))
    })
}

/// What an edge's data allows is only more overlap.
#[unsafe(no_mangle)]
pub extern "C" fn cuGraphAddDependencies_v2(
    graph: Handle,
    from: In<Handle>,
    to: In<Handle>,
    _data: In<u8>,
    count: usize,
) -> Status {
    cuGraphAddDependencies(graph, from, to, count)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuGraphGetNodes(graph: Handle, nodes: Out<Handle>, count: Out<usize>) -> Status {
    with_driver(|driver| {
        let all = &driver.objects.graphs.get(graph)?.nodes;
        if nodes.is_null() {
            return count.set(all.len());
        }
        let room = count.as_in().get()?;
        (0..room).try_for_each(|index| nodes.set_at(index, all.get(index).map_or(0, |node| node.handle)))?;
        count.set(room.min(all.len()))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuGraphNodeGetType(node: Handle, kind: Out<i32>) -> Status {
    with_driver(|driver| {
        kind.set(match driver.find_node(node)?.work {
            Work::Launch(_) => 0,
            Work::Copy(_) => 1,
            Work::Fill(_) => 2,
            Work::Host(_) => 3,
            Work::Nothing => 5,
        })
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuGraphInstantiateWithFlags(executable: Out<Handle>, graph: Handle, flags: u64) -> Status {
    const FROM_THE_DEVICE: u64 = 4;
    with_driver(|driver| {
        if flags & FROM_THE_DEVICE != 0 {
            return Err(unsupported("launching a graph from a kernel"));
        }
        executable.fill(|| Ok(driver.objects.executables.add(0, driver.objects.graphs.get(graph)?.sorted()?)))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuGraphInstantiate_v2(executable: Out<Handle>, graph: Handle) -> Status {
    cuGraphInstantiateWithFlags(executable, graph, 0)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuGraphInstantiate(executable: Out<Handle>, graph: Handle) -> Status {
    cuGraphInstantiateWithFlags(executable, graph, 0)
}

/// The structure has the flags first, and the outcome in its seventh word.
#[unsafe(no_mangle)]
pub extern "C" fn cuGraphInstantiateWithParams(
    executable: Out<Handle>,
    graph: Handle,
    wishes: In<u64>,
) -> Status {
    let status =
        wishes.get().map_or(INVALID_VALUE, |flags| cuGraphInstantiateWithFlags(executable, graph, flags));
    let _ = wishes.as_out().set_at(6, i32::from(status != SUCCESS));
    status
}

#[unsafe(no_mangle)]
pub extern "C" fn cuGraphExecUpdate(
    executable: Handle,
    graph: Handle,
    culprit: Out<Handle>,
    outcome: Out<i32>,
) -> Status {
    culprit.offer(0);
    with_driver(|driver| driver.update(executable, graph, &outcome))
}

/// The structure has the outcome first, and then two nodes.
#[unsafe(no_mangle)]
pub extern "C" fn cuGraphExecUpdate_v2(executable: Handle, graph: Handle, report: Out<[usize; 3]>) -> Status {
    report.offer([0; 3]);
    with_driver(|driver| driver.update(executable, graph, &report.as_in().as_out()))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuGraphUpload(executable: Handle, stream: Handle) -> Status {
    in_context(|driver| {
        driver.objects.executables.get(executable).map(drop).and_then(|()| driver.capturing(stream).map(drop))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuGraphLaunch(executable: Handle, stream: Handle) -> Status {
    let mut nodes = Vec::new();
    let found = in_context(|driver| {
        driver.objects.executables.get(executable).map(|graph| nodes.clone_from(&graph.nodes))
    });
    let statuses = nodes.into_iter().map(|node| submit(stream, false, |_| Ok(node.work)));
    statuses.chain([found]).find(|&status| status != SUCCESS).unwrap_or(SUCCESS)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuGraphExecDestroy(executable: Handle) -> Status {
    with_driver(|driver| driver.objects.executables.remove(executable).map(drop))
}
