//! Allocation and free nodes.

use std::sync::Arc;

use abi::Status;
use abi::graphs::executable::InstantiateFlags;
use abi::graphs::graph::GraphMemoryAttribute::{ReservedCurrent, UsedCurrent, UsedHigh};
use abi::memory::pointer::Location;
use abi::memory::pool::PoolProperties;
use ptxvk_cuda_core::error::Result;
use ptxvk_cuda_core::graphs::executable::Executable;
use ptxvk_cuda_core::graphs::graph::{Content, Graph};
use ptxvk_cuda_core::graphs::heap::{self, Allocation, Block, Request};
use ptxvk_cuda_core::graphs::node::Node;
use ptxvk_cuda_core::graphs::task::Task;
use ptxvk_cuda_core::graphs::{capture, hooks};
use ptxvk_cuda_core::memory::table;
use ptxvk_cuda_core::stream::Stream;

use super::helpers::*;
use crate::support::{Fixture, status};

const BYTES: u64 = 1000;

fn properties() -> PoolProperties {
    PoolProperties::at(Location::of_device(0))
}

/// A graph of one allocation node, and its address.
fn allocating(cuda: &Fixture) -> (Arc<Graph>, u64) {
    let request = Request { properties: properties(), access: Arc::new([]), bytes: BYTES };
    let allocation = Allocation::new(&cuda.context, request).unwrap();
    let address = allocation.address();
    (chain([Task::Allocate(allocation)]), address)
}

fn add_free(cuda: &Fixture, graph: &Arc<Graph>, address: u64) -> Result {
    graph.add(Task::Free(Block::at(&cuda.context, address)?), &links(&graph.nodes())).map(drop)
}

#[test]
fn an_allocation_must_be_freed_before_the_next_launch_unless_a_flag_does_that() {
    let cuda = Fixture::new();
    let (graph, address) = allocating(&cuda);
    let executable = instantiate(&graph);
    assert_eq!(status(hooks::free(&cuda.context, address)), Status::INVALID_VALUE);
    run(&cuda, &executable);
    assert_eq!(status(executable.launch(&cuda.stream())), Status::INVALID_VALUE);
    assert!(hooks::capture_free(&cuda.stream(), address).unwrap());
    run(&cuda, &executable);
    executable.destroy().unwrap();

    let executable = Executable::instantiate(&graph, InstantiateFlags::AUTO_FREE_ON_LAUNCH).unwrap();
    run(&cuda, &executable);
    run(&cuda, &executable);
}

#[test]
fn a_live_allocation_outlasts_its_graph_and_another_graph_can_free_it() {
    let cuda = Fixture::new();
    let (graph, address) = allocating(&cuda);
    let executable = instantiate(&graph);
    run(&cuda, &executable);
    executable.destroy().unwrap();
    graph.destroy().unwrap();
    drop(graph);
    table::find(&cuda.context, address, BYTES).unwrap();

    let freeing = Graph::create();
    add_free(&cuda, &freeing, address).unwrap();
    let executable = instantiate(&freeing);
    run(&cuda, &executable);
    assert_eq!(status(executable.launch(&cuda.stream())), Status::INVALID_VALUE);
    executable.destroy().unwrap();
    freeing.destroy().unwrap();
    drop(freeing);
    assert_eq!(heap::attribute(cuda.context.device(), ReservedCurrent), 0);
}

#[test]
fn an_allocation_is_freed_once_in_its_own_graph_or_else_in_others() {
    let cuda = Fixture::new();
    let other = Graph::create();
    let (graph, address) = allocating(&cuda);
    assert_eq!(status(add_free(&cuda, &graph, address + 4)), Status::INVALID_VALUE);
    add_free(&cuda, &graph, address).unwrap();
    assert_eq!(status(add_free(&cuda, &graph, address)), Status::INVALID_VALUE);
    assert_eq!(status(add_free(&cuda, &other, address)), Status::INVALID_VALUE);

    let (graph, address) = allocating(&cuda);
    add_free(&cuda, &other, address).unwrap();
    assert_eq!(status(add_free(&cuda, &other, address)), Status::INVALID_VALUE);
    assert_eq!(status(add_free(&cuda, &graph, address)), Status::INVALID_VALUE);
}

#[test]
fn a_graph_with_such_nodes_is_never_copied_and_loses_nothing() {
    let cuda = Fixture::new();
    let (graph, address) = allocating(&cuda);
    add_free(&cuda, &graph, address).unwrap();
    let parent = Graph::create();
    let executable = instantiate(&graph);
    executable.update(&graph).unwrap();
    let refusals = [
        status(graph.duplicate()),
        status(parent.add(Content::Child(graph.clone()), &[])),
        status(graph.disconnect(&graph.edges())),
        status(Node::find(graph.nodes()[1]).unwrap().destroy()),
        status(try_instantiate(&graph)),
    ];
    assert_eq!(refusals, [Status::NOT_SUPPORTED; 5]);
    executable.destroy().unwrap();

    parent.add_moved(&graph, &[]).unwrap();
    assert_eq!(status(try_instantiate(&graph)), Status::INVALID_VALUE);
    assert_eq!(status(parent.duplicate()), Status::NOT_SUPPORTED);
    run(&cuda, &instantiate(&parent));
    assert_eq!(heap::attribute(cuda.context.device(), UsedCurrent), BYTES);
}

#[test]
fn a_capture_reuses_memory_only_after_its_free_node() {
    let cuda = Fixture::new();
    let allocate =
        |stream: &Stream| hooks::capture_allocation(stream, &properties(), BYTES).unwrap().unwrap();
    let side = cuda.stream();
    let origin = capturing(&cuda);
    follow(&cuda, &side, &origin);
    let first = allocate(&origin);
    assert_ne!(allocate(&origin), first);
    hooks::capture_free(&origin, first).unwrap();
    assert_ne!(allocate(&side), first);
    for _ in 0..100 {
        assert_eq!(allocate(&origin), first);
        hooks::capture_free(&origin, first).unwrap();
    }
    follow(&cuda, &origin, &side);
    run(&cuda, &instantiate(&capture::end(&origin).unwrap()));
    assert_eq!(heap::attribute(cuda.context.device(), ReservedCurrent), 3 * BYTES);
}

#[test]
fn memory_counts_as_used_from_a_launch_until_it_is_freed_and_trimmed() {
    let cuda = Fixture::new();
    let device = cuda.context.device();
    let (graph, address) = allocating(&cuda);
    let executable = instantiate(&graph);
    assert_eq!(heap::attribute(device, UsedCurrent), 0);
    run(&cuda, &executable);
    heap::trim(device);
    assert_eq!(heap::attribute(device, UsedCurrent), BYTES);
    hooks::free(&cuda.context, address).unwrap();
    heap::trim(device);
    assert_eq!([UsedCurrent, UsedHigh].map(|which| heap::attribute(device, which)), [0, BYTES]);
    assert_eq!(status(heap::set_attribute(device, UsedHigh, 1)), Status::INVALID_VALUE);
    heap::set_attribute(device, UsedHigh, 0).unwrap();
    assert_eq!(heap::attribute(device, UsedHigh), 0);
}
