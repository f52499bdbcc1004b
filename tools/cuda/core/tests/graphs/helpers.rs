//! Nodes that tell when they ran, and short ways to capture and to launch.

use std::sync::Arc;

use abi::Handle;
use abi::graphs::capture::CaptureMode;
use abi::graphs::executable::InstantiateFlags;
use abi::graphs::graph::EdgeData;
use abi::stream::{RecordFlags, WaitFlags};
use parking_lot::Mutex;
use ptxvk_cuda_core::context::Context;
use ptxvk_cuda_core::error::Result;
use ptxvk_cuda_core::event::Event;
use ptxvk_cuda_core::graphs::capture;
use ptxvk_cuda_core::graphs::dag::{Edge, Link};
use ptxvk_cuda_core::graphs::executable::Executable;
use ptxvk_cuda_core::graphs::graph::{Content, Graph};
use ptxvk_cuda_core::graphs::task::Task;
use ptxvk_cuda_core::memory::owned::Owned;
use ptxvk_cuda_core::memory::set::{Set, SetDescription};
use ptxvk_cuda_core::stream::Stream;
use ptxvk_cuda_core::submit;
use ptxvk_cuda_core::work::Work;

use crate::support::{ADD_ONE, Fixture, host};

/// The letters of the host functions that have run, in their order.
#[derive(Clone, Default)]
pub struct Trace(Arc<Mutex<String>>);

impl Trace {
    pub fn work(&self, letter: char) -> Work {
        let trace = self.clone();
        host(move || trace.0.lock().push(letter))
    }

    pub fn task(&self, letter: char) -> Task {
        self.work(letter).into()
    }

    pub fn take(&self) -> String {
        std::mem::take(&mut self.0.lock())
    }
}

/// A few words on a device.
pub struct Words {
    memory: Owned,
    context: Arc<Context>,
}

impl Words {
    pub fn new(context: &Arc<Context>) -> Words {
        Words { memory: Owned::array(context, 64).unwrap(), context: context.clone() }
    }

    pub fn address(&self) -> u64 {
        self.memory.address()
    }

    pub fn first(&self) -> u32 {
        let mut bytes = [0; 4];
        self.context.wait().unwrap();
        Stream::legacy(&self.context).enqueue(|queue| queue.read(self.memory.memory(), &mut bytes)).unwrap();
        u32::from_le_bytes(bytes)
    }

    /// Sets rows of so many words, 16 bytes apart.
    pub fn set(&self, value: u32, width: u64, height: u64) -> Task {
        let description =
            SetDescription { to: self.address(), pitch: 16, value, element_bytes: 4, width, height };
        Task::Set(Set::new(&self.context, description).unwrap())
    }

    pub fn add_one(&self, cuda: &Fixture) -> Task {
        cuda.launch(&cuda.function(ADD_ONE, "add_one"), &[self.address()]).into()
    }
}

pub fn links(nodes: &[Handle]) -> Vec<Link> {
    nodes.iter().copied().map(Link::to).collect()
}

pub fn edge(from: Handle, to: Handle) -> Edge {
    Edge { from, to, data: EdgeData::default() }
}

pub fn add(graph: &Arc<Graph>, content: impl Into<Content>, after: &[Handle]) -> Handle {
    graph.add(content, &links(after)).unwrap()
}

/// A graph in which each task follows the one before.
pub fn chain(tasks: impl IntoIterator<Item = Task>) -> Arc<Graph> {
    let graph = Graph::create();
    tasks.into_iter().fold(Vec::new(), |last, task| vec![add(&graph, task, &last)]);
    graph
}

/// Its edges, with each node as its place among the nodes.
pub fn shape(graph: &Graph) -> Vec<(usize, usize)> {
    let nodes = graph.nodes();
    let place = |node| nodes.binary_search(&node).unwrap();
    graph.edges().iter().map(|edge| (place(edge.from), place(edge.to))).collect()
}

pub fn try_instantiate(graph: &Graph) -> Result<Arc<Executable>> {
    Executable::instantiate(graph, InstantiateFlags::empty()).map_err(|rejection| rejection.error)
}

pub fn instantiate(graph: &Graph) -> Arc<Executable> {
    try_instantiate(graph).unwrap()
}

pub fn run(cuda: &Fixture, executable: &Executable) {
    let stream = cuda.legacy_stream();
    executable.launch(&stream).unwrap();
    stream.wait().unwrap();
}

/// A new blocking stream that is being captured.
pub fn capturing(cuda: &Fixture) -> Stream {
    let stream = cuda.stream();
    capture::begin(&stream, CaptureMode::Global).unwrap();
    stream
}

pub fn recorded(cuda: &Fixture, stream: &Stream) -> Arc<Event> {
    let event = cuda.event();
    submit::record(stream, event.clone(), RecordFlags::empty()).unwrap();
    event
}

pub fn wait_for(stream: &Stream, event: &Arc<Event>) -> Result {
    submit::wait_for(stream, event.clone(), WaitFlags::empty())
}

/// Makes one stream wait for another's work so far.
pub fn follow(cuda: &Fixture, stream: &Stream, other: &Stream) {
    wait_for(stream, &recorded(cuda, other)).unwrap();
}
