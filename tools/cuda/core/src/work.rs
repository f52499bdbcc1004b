//! All that a stream can be given, and so all that a node of a graph can do.

use std::sync::Arc;

use abi::stream::Callback;

use crate::error::Result;
use crate::event::Event;
use crate::launch::Launch;
use crate::memory::work::Operation;
use crate::stream::Stream;
use crate::threads;

/// A piece of work that has been checked, and can be run any number of times.
#[derive(Clone)]
pub enum Work {
    /// A kernel.
    Launch(Launch),
    /// A copy, a set, or another operation on memory.
    Memory(Operation),
    /// A function on the host.
    Host(HostCall),
    /// Records an event.
    Record(Arc<Event>),
    /// Waits for an event.
    Wait(Arc<Event>),
}

/// A function that runs on the host in a stream's order.
#[derive(Clone)]
pub enum HostCall {
    /// One in C.
    Program(Callback),
    /// One in Rust.
    Own(Arc<dyn Fn() + Send + Sync>),
}

impl Work {
    /// Queues it on the device, whether or not the stream is being captured.
    pub fn run(&self, stream: &Stream) -> Result {
        match self {
            Work::Launch(launch) => launch.run(stream),
            Work::Memory(operation) => operation.run(stream),
            Work::Host(call) => call.run(stream),
            Work::Record(event) => event.record(stream),
            Work::Wait(event) => event.hold_up(stream),
        }
    }
}

impl HostCall {
    /// Calls it now, on this thread.
    pub fn call(&self) {
        match self {
            HostCall::Program(Callback { function: Some(function), argument }) => {
                threads::run_host_function(|| function(*argument));
            }
            HostCall::Program(Callback { function: None, .. }) => {}
            HostCall::Own(function) => function(),
        }
    }

    /// CUDA does not call a host function once the context has failed.
    fn run(&self, stream: &Stream) -> Result {
        let call = self.clone();
        let context = stream.context().clone();
        let function = move |fault: Option<&ptxvk_device::Error>| {
            if context.status_for_callback(fault) == abi::Status::SUCCESS {
                call.call();
            }
        };
        stream.enqueue(|queue| queue.call(Box::new(function)))
    }
}
