//! Nodes, edges, clones and children.

use abi::graphs::executable::{InstantiateFlags, InstantiateResult};
use abi::graphs::graph::EdgeData;
use abi::launch::{LaunchAttributeId, LaunchAttributeValue};
use abi::{Handle, Status};
use ptxvk_cuda_core::graphs::dag::{Edge, Link};
use ptxvk_cuda_core::graphs::executable::Executable;
use ptxvk_cuda_core::graphs::graph::{Content, Graph, refuse_loss};
use ptxvk_cuda_core::graphs::node::Node;
use ptxvk_cuda_core::graphs::task::Task;
use ptxvk_cuda_core::handles::Object;

use super::helpers::*;
use crate::support::{Fixture, status};

fn child_of(node: Handle) -> std::sync::Arc<Graph> {
    let Content::Child(graph) = Node::find(node).unwrap().content().unwrap() else { panic!("no child") };
    graph
}

#[test]
fn edges_decide_the_order_and_not_the_age_of_nodes() {
    let cuda = Fixture::new();
    let trace = Trace::default();
    let graph = Graph::create();
    let [a, b, c] = ['a', 'b', 'c'].map(|letter| add(&graph, trace.task(letter), &[]));
    graph.connect(&[edge(c, b), edge(b, a)]).unwrap();
    assert_eq!(graph.roots(), [c]);
    run(&cuda, &instantiate(&graph));
    assert_eq!(trace.take(), "cba");
}

#[test]
fn a_list_of_edges_with_a_bad_one_changes_nothing() {
    let graph = Graph::create();
    let [a, b, c] = [(); 3].map(|()| add(&graph, Task::Empty, &[]));
    let foreign = add(&Graph::create(), Task::Empty, &[]);
    graph.connect(&[edge(a, b)]).unwrap();
    for bad in [edge(a, b), edge(b, c), edge(c, c), edge(a, foreign), edge(Handle::NULL, a)] {
        assert_eq!(status(graph.connect(&[edge(b, c), bad])), Status::INVALID_VALUE);
    }
    for bad in [edge(b, a), edge(a, b), edge(a, foreign)] {
        assert_eq!(status(graph.disconnect(&[edge(a, b), bad])), Status::INVALID_VALUE);
    }
    for bad in [[a, a], [a, foreign]] {
        assert_eq!(status(graph.add(Task::Empty, &links(&bad))), Status::INVALID_VALUE);
    }
    assert_eq!(graph.nodes(), [a, b, c]);
    assert_eq!(graph.edges(), [edge(a, b)]);
}

#[test]
fn only_edges_between_kernels_have_data() {
    let cuda = Fixture::new();
    let words = Words::new(&cuda.context);
    let data = EdgeData { from_port: 1, kind: 1, ..EdgeData::default() };
    let graph = Graph::create();
    let first = add(&graph, words.add_one(&cuda), &[]);
    let link = Link { node: first, data };
    assert_eq!(status(graph.add(Task::Empty, &[link])), Status::INVALID_VALUE);
    let second = graph.add(words.add_one(&cuda), &[link]).unwrap();
    assert_eq!(Node::find(second).unwrap().dependencies().unwrap(), [link]);
    assert_eq!(status(refuse_loss(graph.edges().iter().map(|edge| edge.data))), Status::LOSSY_QUERY);
    assert_eq!(status(graph.disconnect(&[edge(first, second)])), Status::INVALID_VALUE);
    graph.disconnect(&[Edge { from: first, to: second, data }]).unwrap();
}

#[test]
fn a_cycle_is_found_at_instantiation_and_a_node_on_it_is_blamed() {
    let graph = Graph::create();
    let [downstream, a, b] = [(); 3].map(|()| add(&graph, Task::Empty, &[]));
    graph.connect(&[edge(a, b), edge(b, a), edge(b, downstream)]).unwrap();
    let rejection = Executable::instantiate(&graph, InstantiateFlags::empty()).err().unwrap();
    assert_eq!(rejection.error.status, Status::INVALID_VALUE);
    assert_eq!(rejection.result, InstantiateResult::InvalidStructure);
    assert!([a, b].contains(&rejection.node));
}

#[test]
fn a_node_ends_with_its_edges_and_all_nodes_with_their_graph() {
    let graph = chain([Task::Empty, Task::Empty, Task::Empty]);
    let nodes = graph.nodes();
    Node::find(nodes[1]).unwrap().destroy().unwrap();
    assert_eq!(graph.edges(), []);
    assert_eq!(status(Node::find(nodes[1])), Status::INVALID_VALUE);
    let child = child_of(add(&graph, Content::Child(chain([Task::Empty])), &[]));
    assert_eq!(status(child.destroy()), Status::INVALID_VALUE);
    graph.destroy().unwrap();
    assert_eq!(status(Node::find(nodes[0])), Status::INVALID_VALUE);
    assert_eq!(status(Graph::find(child.handle())), Status::INVALID_VALUE);
    assert_eq!(status(Node::find(child.nodes()[0])), Status::INVALID_VALUE);
}

#[test]
fn a_clone_is_deep_and_knows_where_its_nodes_came_from() {
    let cuda = Fixture::new();
    let trace = Trace::default();
    let graph = Graph::create();
    let first = add(&graph, trace.task('a'), &[]);
    let second = add(&graph, Content::Child(chain([trace.task('b')])), &[first]);
    let clone = graph.duplicate().unwrap();
    assert_eq!(clone.edges(), [edge(clone.clone_of(first).unwrap(), clone.clone_of(second).unwrap())]);
    assert_eq!(status(clone.clone_of(add(&graph, Task::Empty, &[]))), Status::INVALID_VALUE);

    Node::find(first).unwrap().set(trace.task('x')).unwrap();
    Node::find(child_of(second).nodes()[0]).unwrap().set(trace.task('y')).unwrap();
    run(&cuda, &instantiate(&graph));
    graph.destroy().unwrap();
    run(&cuda, &instantiate(&clone));
    assert_eq!(trace.take(), "xyab");
}

#[test]
fn a_graph_can_be_cloned_into_itself_but_not_moved() {
    let cuda = Fixture::new();
    let trace = Trace::default();
    let graph = chain([trace.task('a')]);
    let node = add(&graph, Content::Child(graph.clone()), &[]);
    run(&cuda, &instantiate(&graph));
    assert_eq!(trace.take(), "aa");
    assert_eq!(status(graph.add_moved(&graph, &[])), Status::INVALID_VALUE);
    assert_eq!(status(child_of(node).add_moved(&graph, &[])), Status::INVALID_VALUE);

    Node::find(node).unwrap().set(Content::Child(chain([trace.task('b')]))).unwrap();
    run(&cuda, &instantiate(&graph));
    assert_eq!(trace.take(), "ab");
}

#[test]
fn a_kernel_node_keeps_its_attributes_when_its_parameters_are_set() {
    let cuda = Fixture::new();
    let words = Words::new(&cuda.context);
    let graph = chain([words.add_one(&cuda), words.add_one(&cuda), Task::Empty]);
    let [first, second, empty] = [0, 1, 2].map(|index| Node::find(graph.nodes()[index]).unwrap());
    let one = LaunchAttributeValue::from_int(1);
    first.set_attribute(LaunchAttributeId::Priority, one).unwrap();
    first.set(words.add_one(&cuda)).unwrap();
    second.copy_attributes_from(&first).unwrap();
    assert_eq!(second.attribute(LaunchAttributeId::Priority).unwrap(), one);
    assert_eq!(status(first.set_attribute(LaunchAttributeId::Cooperative, one)), Status::NOT_SUPPORTED);
    assert_eq!(status(first.attribute(LaunchAttributeId::SynchronizationPolicy)), Status::INVALID_VALUE);
    assert_eq!(status(empty.attribute(LaunchAttributeId::Priority)), Status::INVALID_VALUE);
    assert_eq!(status(empty.set(words.add_one(&cuda))), Status::INVALID_VALUE);
}

/// Anything quadratic would not finish, and anything recursive would overflow the stack.
#[test]
fn a_long_and_wide_graph_is_built_cloned_instantiated_and_updated() {
    const COUNT: usize = 20_000;
    let cuda = Fixture::new();
    let graph = chain(vec![Task::Empty; COUNT]);
    let nodes = graph.nodes();
    let join = add(&graph, Task::Empty, &[]);
    for &node in &nodes {
        graph.connect(&[edge(node, join)]).unwrap();
    }
    let executable = instantiate(&graph);
    let clone = graph.duplicate().unwrap();
    assert_eq!(clone.edges().len(), 2 * COUNT - 1);
    executable.update(&clone).unwrap();
    run(&cuda, &executable);
    graph.destroy().unwrap();
    clone.destroy().unwrap();
}
