//! Changes to an executable, one node at a time and as a whole.

use std::sync::Arc;

use abi::graphs::executable::{InstantiateFlags, UpdateResult};
use abi::launch::{LaunchAttributeId, LaunchAttributeValue};
use abi::{Handle, Status};
use ptxvk_cuda_core::graphs::capture;
use ptxvk_cuda_core::graphs::executable::Executable;
use ptxvk_cuda_core::graphs::graph::{Content, Graph};
use ptxvk_cuda_core::graphs::node::Node;
use ptxvk_cuda_core::graphs::task::Task;
use ptxvk_cuda_core::modules::function::Function;
use ptxvk_cuda_core::modules::module::Module;
use ptxvk_cuda_core::submit::submit;

use super::helpers::*;
use crate::support::{ADD_ONE, Fixture, status};

/// Empty nodes, each with the places of its dependencies.
fn topology(nodes: &[&[usize]]) -> Arc<Graph> {
    let graph = Graph::create();
    for places in nodes {
        let made = graph.nodes();
        add(&graph, Task::Empty, &places.iter().map(|&place| made[place]).collect::<Vec<_>>());
    }
    graph
}

/// The result, and the places of the node and of the dependency that it names.
fn refusal(executable: &Executable, graph: &Graph) -> (UpdateResult, Option<usize>, Option<usize>) {
    let mismatch = executable.update(graph).unwrap_err();
    assert_eq!(mismatch.error.status, Status::GRAPH_EXEC_UPDATE_FAILURE);
    let place = |node: Handle| graph.nodes().binary_search(&node).ok();
    (mismatch.result, place(mismatch.node), place(mismatch.dependency))
}

#[test]
fn each_change_of_topology_names_its_nodes() {
    let changed = UpdateResult::TopologyChanged;
    let executable = instantiate(&topology(&[&[], &[0], &[0], &[1, 2]]));
    assert_eq!(refusal(&executable, &topology(&[&[], &[0]])), (changed, None, None));
    assert_eq!(refusal(&executable, &topology(&[&[], &[0], &[0], &[1]])), (changed, Some(3), None));
    assert_eq!(refusal(&executable, &topology(&[&[], &[0], &[1], &[2]])), (changed, Some(3), None));
    assert_eq!(refusal(&executable, &topology(&[&[], &[0], &[1], &[1, 2]])), (changed, Some(2), Some(1)));
}

#[test]
fn nodes_are_paired_by_their_edges_however_two_streams_were_interleaved() {
    let cuda = Fixture::new();
    let trace = Trace::default();
    let words = Words::new(&cuda.context);
    let Task::Kernel(kernel) = words.add_one(&cuda) else { unreachable!() };
    let captured = |letter, is_side_first: bool| {
        let side = cuda.stream();
        let origin = capturing(&cuda);
        follow(&cuda, &side, &origin);
        for is_side in [is_side_first, !is_side_first] {
            if is_side {
                ptxvk_cuda_core::submit::launch(&side, kernel.launch().clone()).unwrap();
            } else {
                submit(&origin, trace.work(letter)).unwrap();
            }
        }
        follow(&cuda, &origin, &side);
        capture::end(&origin).unwrap()
    };
    let executable = instantiate(&captured('a', true));
    executable.update(&captured('b', false)).unwrap();
    run(&cuda, &executable);
    assert_eq!(trace.take(), "b");
}

#[test]
fn an_update_that_fails_changes_nothing() {
    let cuda = Fixture::new();
    let words = Words::new(&cuda.context);
    let executable = instantiate(&chain([words.set(1, 1, 1), words.set(1, 1, 2), words.add_one(&cuda)]));
    let other_type = chain([words.set(5, 1, 1), words.set(5, 1, 2), Task::Empty]);
    assert_eq!(refusal(&executable, &other_type), (UpdateResult::NodeTypeChanged, Some(2), None));
    let other_rows = chain([words.set(5, 1, 1), words.set(5, 2, 2), words.add_one(&cuda)]);
    assert_eq!(refusal(&executable, &other_rows), (UpdateResult::ParametersChanged, Some(1), None));
    run(&cuda, &executable);
    assert_eq!(words.first(), 2);

    executable.update(&chain([words.set(5, 3, 1), words.set(7, 1, 2), words.add_one(&cuda)])).unwrap();
    run(&cuda, &executable);
    assert_eq!(words.first(), 8);
}

#[test]
fn a_kernel_keeps_its_context_and_by_a_flag_its_priority() {
    let cuda = Fixture::new();
    let words = Words::new(&cuda.context);
    let graph = chain([words.add_one(&cuda)]);
    let plain = instantiate(&graph);
    let prioritised = Executable::instantiate(&graph, InstantiateFlags::USE_NODE_PRIORITY).unwrap();
    let node = Node::find(graph.nodes()[0]).unwrap();
    node.set_attribute(LaunchAttributeId::Priority, LaunchAttributeValue::from_int(-1)).unwrap();
    plain.update(&graph).unwrap();
    assert_eq!(refusal(&prioritised, &graph), (UpdateResult::AttributesChanged, Some(0), None));

    let module = Module::load(&cuda.context_on(0), cuda.source(ADD_ONE).unwrap()).unwrap();
    let foreign = Task::from(cuda.launch(&Function::get(&module, "add_one").unwrap(), &[0]));
    assert_eq!(status(plain.set(graph.nodes()[0], foreign.clone())), Status::INVALID_VALUE);
    assert_eq!(refusal(&plain, &chain([foreign])), (UpdateResult::UnsupportedFunctionChange, Some(0), None));
}

#[test]
fn a_node_stays_disabled_through_updates_and_keeps_its_first_name() {
    let cuda = Fixture::new();
    let words = Words::new(&cuda.context);
    let graph = chain([words.set(1, 1, 1), Task::Empty]);
    let [set, empty] = graph.nodes()[..] else { unreachable!() };
    let executable = instantiate(&graph);
    assert_eq!(status(executable.set_enabled(empty, false)), Status::INVALID_VALUE);
    executable.set_enabled(set, false).unwrap();
    let second = chain([words.set(2, 1, 1), Task::Empty]);
    executable.update(&second).unwrap();
    assert_eq!(status(executable.is_enabled(second.nodes()[0])), Status::INVALID_VALUE);
    run(&cuda, &executable);
    assert_eq!(words.first(), 0);
    executable.set_enabled(set, true).unwrap();
    run(&cuda, &executable);
    assert_eq!(words.first(), 2);
}

#[test]
fn a_child_graph_is_updated_as_a_whole_or_by_its_nodes() {
    let cuda = Fixture::new();
    let trace = Trace::default();
    let graph = Graph::create();
    let node = add(&graph, Content::Child(chain([trace.task('a'), trace.task('b')])), &[]);
    let executable = instantiate(&graph);
    assert_eq!(status(executable.set(node, Content::Child(chain([trace.task('c')])))), Status::INVALID_VALUE);
    executable.set(node, Content::Child(chain([trace.task('c'), trace.task('d')]))).unwrap();
    let Content::Child(child) = Node::find(node).unwrap().content().unwrap() else { unreachable!() };
    executable.set(child.nodes()[1], trace.task('e')).unwrap();
    run(&cuda, &executable);
    executable.update(&graph).unwrap();
    run(&cuda, &executable);
    assert_eq!(trace.take(), "ceab");
}
