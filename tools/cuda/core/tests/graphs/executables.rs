//! When the work of a launch runs.

use abi::Status;
use abi::graphs::executable::InstantiateFlags;
use abi::graphs::node::NodeType;
use ptxvk_cuda_core::graphs::capture;
use ptxvk_cuda_core::graphs::executable::Executable;
use ptxvk_cuda_core::graphs::graph::Graph;
use ptxvk_cuda_core::graphs::kernel::{Kernel, Passing};
use ptxvk_cuda_core::graphs::node::Node;
use ptxvk_cuda_core::graphs::task::Task;
use ptxvk_cuda_core::modules::function::Function;
use ptxvk_cuda_core::modules::module::Module;
use ptxvk_cuda_core::submit::{self, submit};

use super::helpers::*;
use crate::support::{ADD_ONE, Fixture, Gate, status};

#[test]
fn a_launch_takes_its_place_in_the_stream_and_no_later_change_reaches_it() {
    let cuda = Fixture::new();
    let trace = Trace::default();
    let graph = chain([trace.task('b')]);
    let executable = instantiate(&graph);
    let stream = cuda.stream();
    let gate = Gate::hold(&stream);
    submit(&stream, trace.work('a')).unwrap();
    executable.launch(&stream).unwrap();
    executable.set(graph.nodes()[0], trace.task('c')).unwrap();
    executable.launch(&stream).unwrap();
    submit(&stream, trace.work('d')).unwrap();
    executable.destroy().unwrap();
    assert_eq!(trace.take(), "");
    gate.open();
    stream.wait().unwrap();
    assert_eq!(trace.take(), "abcd");
}

#[test]
fn launches_of_one_executable_follow_each_other_but_not_those_of_another() {
    let cuda = Fixture::new();
    let trace = Trace::default();
    let graph = chain([trace.task('a')]);
    let executable = instantiate(&graph);
    let [held, second, third] = [(); 3].map(|()| cuda.stream());
    let gate = Gate::hold(&held);
    executable.launch(&held).unwrap();
    executable.launch(&second).unwrap();
    submit(&second, trace.work('z')).unwrap();
    instantiate(&graph).launch(&third).unwrap();
    third.wait().unwrap();
    assert_eq!(trace.take(), "a");
    assert!(!second.is_idle().unwrap());
    gate.open();
    second.wait().unwrap();
    assert_eq!(trace.take(), "aaz");
}

#[test]
fn a_wait_node_holds_up_only_what_follows_it() {
    let cuda = Fixture::new();
    let trace = Trace::default();
    let other = cuda.stream();
    let gate = Gate::hold(&other);
    let reached = cuda.event();
    let graph = Graph::create();
    let wait = add(&graph, Task::Wait(recorded(&cuda, &other)), &[]);
    add(&graph, trace.task('b'), &[wait]);
    let beside = add(&graph, trace.task('a'), &[]);
    add(&graph, Task::Record(reached.clone()), &[beside]);
    let stream = cuda.stream();
    instantiate(&graph).launch(&stream).unwrap();
    submit::synchronize_event(&reached).unwrap();
    assert_eq!(trace.take(), "a");
    gate.open();
    stream.wait().unwrap();
    assert_eq!(trace.take(), "b");
}

#[test]
fn a_launch_in_a_captured_stream_becomes_a_child_graph() {
    let cuda = Fixture::new();
    let words = Words::new(&cuda.context);
    let inner = chain([words.add_one(&cuda), words.add_one(&cuda)]);
    let executable = instantiate(&inner);
    executable.set_enabled(inner.nodes()[0], false).unwrap();
    let stream = capturing(&cuda);
    executable.launch(&stream).unwrap();
    executable.launch(&stream).unwrap();
    let outer = capture::end(&stream).unwrap();
    executable.destroy().unwrap();
    assert_eq!(Node::find(outer.nodes()[1]).unwrap().content().unwrap().node_type(), NodeType::Graph);
    assert_eq!(words.first(), 0);
    run(&cuda, &instantiate(&outer));
    assert_eq!(words.first(), 2);
}

#[test]
fn a_kernel_node_may_get_its_grid_later() {
    let cuda = Fixture::new();
    let words = Words::new(&cuda.context);
    let Task::Kernel(kernel) = words.add_one(&cuda) else { unreachable!() };
    let shaped = |blocks, threads| {
        let mut launch = kernel.launch().clone();
        launch.shape.grid[0] = blocks;
        launch.shape.block[0] = threads;
        Kernel::new(launch, Passing::Pointers).map(Task::Kernel)
    };
    assert_eq!(status(shaped(0, 5000)), Status::INVALID_VALUE);
    let graph = chain([shaped(0, 2).unwrap()]);
    let executable = instantiate(&graph);
    run(&cuda, &executable);
    assert_eq!(words.first(), 0);
    executable.set(graph.nodes()[0], shaped(3, 2).unwrap()).unwrap();
    run(&cuda, &executable);
    assert_eq!(words.first(), 6);
}

#[test]
fn a_graph_can_span_devices() {
    let cuda = Fixture::with_devices(2);
    let near = Words::new(&cuda.context);
    let other = cuda.context_on(1);
    let far = Words::new(&other);
    let module = Module::load(&other, cuda.source(ADD_ONE).unwrap()).unwrap();
    let far_kernel = cuda.launch(&Function::get(&module, "add_one").unwrap(), &[far.address()]).into();
    let executable = instantiate(&chain([far.set(10, 1, 1), far_kernel, near.add_one(&cuda)]));
    run(&cuda, &executable);
    run(&cuda, &executable);
    assert_eq!([near.first(), far.first()], [2, 11]);
}

#[test]
fn flags_are_checked_and_kept() {
    let graph = Graph::create();
    let with = |flags| Executable::instantiate(&graph, flags).map_err(|rejection| rejection.error);
    let executable = with(InstantiateFlags::UPLOAD | InstantiateFlags::USE_NODE_PRIORITY).unwrap();
    assert_eq!(executable.flags(), InstantiateFlags::USE_NODE_PRIORITY);
    assert_eq!(status(with(InstantiateFlags::DEVICE_LAUNCH)), Status::NOT_SUPPORTED);
    assert_eq!(status(with(InstantiateFlags::from_bits_retain(1 << 40))), Status::INVALID_VALUE);
}
