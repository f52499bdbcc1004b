//! What can be done with one node of a graph.

use std::sync::Arc;

use abi::graphs::node::{NodeType, Ownership};
use abi::launch::{LaunchAttributeId, LaunchAttributeValue};
use abi::{Handle, Status};

use crate::error::{Error, Result, invalid, require};
use crate::graphs::dag::Link;
use crate::graphs::graph::{Content, Graph, NodeOf};
use crate::graphs::kernel::{Kernel, Passing};
use crate::graphs::task::Task;
use crate::handles::{self, Object};

/// `CUgraphNode`
pub struct Node {
    handle: Handle,
    graph: Arc<Graph>,
}

/// A kernel node's arguments, in memory that the node keeps.
pub struct Arguments {
    /// Whether `address` is that of a `kernelParams` or of an `extra` array.
    pub passing: Passing,
    /// Where that array is.
    pub address: usize,
}

/// Refuses a call that is for another type of node.
pub fn wrong_type(found: NodeType) -> Error {
    invalid(format_args!("the call is not for a node of the type `{found:?}`"))
}

/// Refuses new parameters that are not for a node of this type.
pub(super) fn check_replacement(old: NodeType, new: NodeType) -> Result {
    if old != new {
        return Err(wrong_type(old));
    }
    check_settable(new)
}

/// Refuses the types of node whose parameters never change.
pub fn check_settable(kind: NodeType) -> Result {
    if matches!(kind, NodeType::MemAlloc | NodeType::MemFree) {
        return Err(Error::new(Status::NOT_SUPPORTED, "an allocation or free node cannot be changed"));
    }
    Ok(())
}

impl Node {
    /// The node that a handle names.
    pub fn find(handle: Handle) -> Result<Node> {
        Ok(Node { handle, graph: NodeOf::find(handle)?.0.clone() })
    }

    /// What it holds.
    pub fn content(&self) -> Result<Content> {
        Ok(self.graph.state.lock().nodes.get(self.handle)?.value.clone())
    }

    /// The nodes that it runs after.
    pub fn dependencies(&self) -> Result<Vec<Link>> {
        Ok(self.graph.state.lock().nodes.get(self.handle)?.dependencies.to_vec())
    }

    /// The nodes that run after it.
    pub fn dependents(&self) -> Result<Vec<Link>> {
        Ok(self.graph.state.lock().nodes.get(self.handle)?.dependents.to_vec())
    }

    /// Gives it other parameters. Executables that were made from its graph keep theirs.
    pub fn set(&self, content: impl Into<Content>) -> Result {
        let content = content.into();
        check_replacement(self.content()?.node_type(), content.node_type())?;
        match content {
            Content::Task(task) => {
                if let Content::Task(old) = &mut self.graph.state.lock().nodes.get_mut(self.handle)?.value {
                    old.take_parameters(task);
                }
                Ok(())
            }
            Content::Child(child) => self.set_child(&child),
        }
    }

    fn set_child(&self, child: &Graph) -> Result {
        if let Content::Child(old) = self.content()? {
            old.state.lock().refuse_with_memory_nodes("cannot be replaced")?;
        }
        let content = Content::Child(child.duplicate()?);
        handles::remove_owned_by(self.handle);
        self.graph.register(self.handle, &content, Ownership::Clone);
        self.graph.state.lock().nodes.get_mut(self.handle)?.value = content;
        Ok(())
    }

    /// `cuGraphDestroyNode`
    pub fn destroy(&self) -> Result {
        let mut state = self.graph.state.lock();
        state.refuse_during_capture("a graph cannot lose nodes")?;
        state.refuse_with_memory_nodes("cannot lose nodes")?;
        state.nodes.remove(self.handle)?;
        state.lent.remove(&self.handle);
        drop(state);
        NodeOf::remove(self.handle)?;
        handles::remove_owned_by(self.handle);
        Ok(())
    }

    fn with_kernel<T>(&self, change: impl FnOnce(&mut Kernel) -> Result<T>) -> Result<T> {
        match &mut self.graph.state.lock().nodes.get_mut(self.handle)?.value {
            Content::Task(Task::Kernel(kernel)) => change(kernel),
            other => Err(wrong_type(other.node_type())),
        }
    }

    /// A kernel node's work.
    pub fn kernel(&self) -> Result<Kernel> {
        self.with_kernel(|kernel| Ok(kernel.clone()))
    }

    /// Lays out a kernel node's arguments for the program to read.
    pub fn lend_arguments(&self) -> Result<Arguments> {
        let kernel = self.kernel()?;
        let address = self.graph.state.lock().lent.entry(self.handle).or_default().lend(&kernel);
        Ok(Arguments { passing: kernel.passing, address })
    }

    /// `cuGraphKernelNodeGetAttribute`
    pub fn attribute(&self, id: LaunchAttributeId) -> Result<LaunchAttributeValue> {
        self.with_kernel(|kernel| kernel.attributes.get(id))
    }

    /// `cuGraphKernelNodeSetAttribute`
    pub fn set_attribute(&self, id: LaunchAttributeId, value: LaunchAttributeValue) -> Result {
        self.with_kernel(|kernel| kernel.set_attribute(id, value))
    }

    /// `cuGraphKernelNodeCopyAttributes`
    pub fn copy_attributes_from(&self, source: &Node) -> Result {
        let source = source.kernel()?;
        self.with_kernel(|kernel| {
            require(Arc::ptr_eq(kernel.context(), source.context()), "the nodes are in different contexts")?;
            kernel.set_attributes(source.attributes);
            Ok(())
        })
    }
}
