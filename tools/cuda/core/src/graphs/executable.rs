//! Executable graphs: making, launching and updating them.
//!
//! A launch queues copies of all parameters, so that no later change reaches it.

use std::sync::Arc;

use abi::graphs::executable::{InstantiateFlags, InstantiateResult};
use abi::graphs::node::{NodeType, Ownership};
use abi::{Handle, Known, Status};
use parking_lot::Mutex;

use crate::context::Context;
use crate::error::{Error, Result, invalid, require, unsupported};
use crate::graphs::captures::if_captured;
use crate::graphs::graph::{Content, Graph, Maker};
use crate::graphs::hooks::refuse_capture;
use crate::graphs::node::{check_replacement, wrong_type};
use crate::graphs::plan::{Cycle, Plan, Step};
use crate::graphs::replay::{self, Point};
use crate::graphs::task::Task;
use crate::graphs::update::{self, Mismatch};
use crate::handles::{self, Object};
use crate::stream::Stream;

/// `CUgraphExec`
pub struct Executable {
    handle: Handle,
    flags: InstantiateFlags,
    state: Mutex<State>,
}

impl Object for Executable {
    const NAME: &str = "executable graph";
    const INVALID: Status = Status::INVALID_VALUE;
}

struct State {
    plan: Plan,
    /// Tells a graph with allocation or free nodes that it has an executable.
    instance: Arc<()>,
    last_launch: Option<LastLaunch>,
    other_streams: Vec<Stream>,
}

struct LastLaunch {
    stream: u64,
    context: Arc<Context>,
    end: Point,
}

/// Why a graph cannot be instantiated.
#[derive(Debug)]
pub struct Rejection {
    /// CUDA's name for it.
    pub result: InstantiateResult,
    /// A node that is to blame, or null.
    pub node: Handle,
    /// What the call returns.
    pub error: Error,
}

impl From<Error> for Rejection {
    fn from(error: Error) -> Rejection {
        Rejection { result: InstantiateResult::Error, node: Handle::NULL, error }
    }
}

/// A snapshot whose kernels are compiled.
fn plan_for(graph: &Graph) -> Result<Plan, Rejection> {
    let state = graph.state.lock();
    if state.capture == Some(Maker::Program) {
        state.refuse_during_capture("a graph cannot be instantiated")?;
    }
    require(state.embedding != Some(Ownership::Move), "the graph has been moved into another")?;
    drop(state);
    let plan = Plan::of(graph).map_err(|Cycle(node)| Rejection {
        result: InstantiateResult::InvalidStructure,
        node,
        error: invalid("the graph has a cycle"),
    })?;
    plan.prepare()?;
    Ok(plan)
}

/// Makes an executable the only one with a graph's allocation and free nodes, and gives its new token.
fn claim(graph: &Graph, former: Option<&Arc<()>>) -> Result<Arc<()>> {
    let mut state = graph.state.lock();
    let is_ours = |token: Arc<()>| former.is_some_and(|former| Arc::ptr_eq(former, &token));
    if !state.instance.upgrade().is_none_or(is_ours) {
        state.refuse_with_memory_nodes("can have only one executable at a time")?;
    }
    let token = Arc::new(());
    if state.has_memory_nodes {
        state.instance = Arc::downgrade(&token);
    }
    Ok(token)
}

impl Executable {
    /// `cuGraphInstantiate`. Uploading is a step of its own.
    pub fn instantiate(graph: &Graph, flags: InstantiateFlags) -> Result<Arc<Executable>, Rejection> {
        if flags.known().map_err(Error::from)?.contains(InstantiateFlags::DEVICE_LAUNCH) {
            let frees = flags.contains(InstantiateFlags::AUTO_FREE_ON_LAUNCH);
            require(!frees, "a graph that kernels launch cannot free its allocations on launch")?;
            return Err(unsupported("launching a graph from a kernel").into());
        }
        let state = State {
            plan: plan_for(graph)?,
            instance: claim(graph, None)?,
            last_launch: None,
            other_streams: Vec::new(),
        };
        let flags = flags - InstantiateFlags::UPLOAD;
        let executable = Arc::new(Executable { handle: handles::fresh(), flags, state: Mutex::new(state) });
        handles::insert(executable.handle, Handle::NULL, executable.clone());
        Ok(executable)
    }

    /// What the program calls it.
    pub fn handle(&self) -> Handle {
        self.handle
    }

    /// `cuGraphExecGetFlags`
    pub fn flags(&self) -> InstantiateFlags {
        self.flags
    }

    /// `cuGraphExecDestroy`. Its launches still run.
    pub fn destroy(&self) -> Result {
        Executable::remove(self.handle)?;
        let mut state = self.state.lock();
        state.instance = Arc::new(());
        let plan = std::mem::take(&mut state.plan);
        state.retire(plan);
        Ok(())
    }

    /// `cuGraphLaunch`. In a stream that is being captured it becomes a child graph.
    pub fn launch(&self, stream: &Stream) -> Result {
        let mut state = self.state.lock();
        let captured = if_captured(stream, |capture| {
            if state.plan.has_memory_nodes {
                return Err(capture.refuse("the launch of a graph with allocation or free nodes"));
            }
            capture.append(stream, |graph, dependencies| graph.add_clone(state.plan.to_graph(), dependencies))
        })?;
        if captured.is_some() {
            return Ok(());
        }
        if state.plan.has_memory_nodes {
            replay::allocate_and_free(
                &state.plan,
                self.flags.contains(InstantiateFlags::AUTO_FREE_ON_LAUNCH),
            )?;
        }
        state.in_turn(stream, |state| replay::run(&state.plan, stream, &mut state.other_streams))?;
        drop(state);
        if stream.context().driver().settings().launches_block { stream.wait() } else { Ok(()) }
    }

    /// `cuGraphUpload`. Instantiating has compiled and allocated all, so what is left is its place in the order.
    pub fn upload(&self, stream: &Stream) -> Result {
        refuse_capture(stream, "the upload of a graph")?;
        self.state.lock().in_turn(stream, |state| {
            state.plan.for_each_task(&mut |task| {
                if let Task::Allocate(allocation) = task {
                    allocation.block.note_use();
                }
                Ok(())
            })
        })
    }

    /// `cuGraphExecUpdate`. If it fails, nothing has changed.
    pub fn update(&self, graph: &Graph) -> Result<(), Mismatch> {
        let new = plan_for(graph).map_err(|rejection| rejection.error)?;
        let mut state = self.state.lock();
        let updated = update::updated(&state.plan, &new, self.flags)?;
        state.instance = claim(graph, Some(&state.instance))?;
        let old = std::mem::replace(&mut state.plan, updated);
        state.retire(old);
        Ok(())
    }

    /// Gives one node other parameters. It is named as in the graph that was instantiated.
    pub fn set(&self, node: Handle, content: impl Into<Content>) -> Result {
        match content.into() {
            Content::Task(new) => match self.state.lock().step(node)? {
                Step::Task { task, .. } => {
                    check_replacement(task.node_type(), new.node_type())?;
                    update::check_single_change(task, &new)?;
                    task.take_parameters(new);
                    Ok(())
                }
                Step::Child(_) => Err(wrong_type(NodeType::Graph)),
            },
            Content::Child(graph) => self.set_child(node, &graph),
        }
    }

    fn set_child(&self, node: Handle, graph: &Graph) -> Result {
        graph.state.lock().refuse_with_memory_nodes("cannot update a child graph")?;
        let new = plan_for(graph).map_err(|rejection| rejection.error)?;
        let mut state = self.state.lock();
        let plan = match state.step(node)? {
            Step::Child(plan) => plan,
            other => return Err(wrong_type(other.node_type())),
        };
        let updated = update::updated(plan, &new, self.flags).map_err(Mismatch::into_invalid)?;
        let old = std::mem::replace(plan, updated);
        state.retire(old);
        Ok(())
    }

    /// `cuGraphNodeGetEnabled`
    pub fn is_enabled(&self, node: Handle) -> Result<bool> {
        self.state.lock().switch(node).copied()
    }

    /// `cuGraphNodeSetEnabled`
    pub fn set_enabled(&self, node: Handle, is_enabled: bool) -> Result {
        *self.state.lock().switch(node)? = is_enabled;
        Ok(())
    }
}

impl State {
    fn step(&mut self, node: Handle) -> Result<&mut Step> {
        self.plan.step(node).ok_or_else(|| invalid("the node is not of the graph that was instantiated"))
    }

    fn switch(&mut self, node: Handle) -> Result<&mut bool> {
        match self.step(node)? {
            Step::Task { task: Task::Kernel(_) | Task::Copy(_) | Task::Set(_), is_enabled } => Ok(is_enabled),
            other => Err(wrong_type(other.node_type())),
        }
    }

    /// Queues work behind the last launch, in whatever stream that was, and before the next.
    fn in_turn(&mut self, stream: &Stream, queue: impl FnOnce(&mut State) -> Result) -> Result {
        if let Some(last) = &self.last_launch
            && last.stream != stream.id()
            && last.context.is_alive()
        {
            replay::wait_for(stream, &last.end)?;
        }
        let outcome = queue(self);
        let end = replay::end_of(stream)?;
        self.last_launch = Some(LastLaunch { stream: stream.id(), context: stream.context().clone(), end });
        outcome
    }

    /// Drops a plan, but its user objects only once the launches so far are done.
    fn retire(&self, plan: Plan) {
        let is_running = |last: &&LastLaunch| matches!(last.end.is_done(), Ok(false));
        let Some(last) = self.last_launch.as_ref().filter(|_| plan.has_references()).filter(is_running)
        else {
            return;
        };
        // This fails only where the context has, and then no work is left that could use the objects.
        let _ = Stream::internal(&last.context).and_then(|stream| {
            replay::wait_for(&stream, &last.end)?;
            stream.enqueue(|queue| queue.call(Box::new(move |_| drop(plan))))
        });
    }
}
