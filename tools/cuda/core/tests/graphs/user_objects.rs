//! How long user objects live.

use std::sync::{Arc, mpsc};

use abi::Status;
use abi::graphs::graph::{RetainFlags, UserObjectFlags};
use ptxvk_cuda_core::graphs::graph::{Content, Graph};
use ptxvk_cuda_core::graphs::task::Task;
use ptxvk_cuda_core::graphs::user_object::UserObject;
use ptxvk_cuda_core::handles::Object;
use ptxvk_cuda_core::work::HostCall;

use super::helpers::*;
use crate::support::{Fixture, Gate, status};

/// An object with one reference, and what its destructor sends to.
fn object(cuda: &Fixture) -> (Arc<UserObject>, mpsc::Receiver<()>) {
    let (sender, destroyed) = mpsc::channel();
    let destructor = HostCall::Own(Arc::new(move || sender.send(()).unwrap()));
    (UserObject::create(&cuda.driver, destructor, 1, UserObjectFlags::NO_DESTRUCTOR_SYNC).unwrap(), destroyed)
}

fn is_alive(object: &UserObject) -> bool {
    UserObject::look_up(object.handle()).is_some()
}

#[test]
fn the_program_and_a_graph_each_count_their_references() {
    let cuda = Fixture::new();
    let (object, destroyed) = object(&cuda);
    let graph = Graph::create();
    assert_eq!(status(object.retain(0)), Status::INVALID_VALUE);
    assert_eq!(status(graph.retain(&object, 2, RetainFlags::MOVE)), Status::INVALID_VALUE);
    graph.retain(&object, 2, RetainFlags::empty()).unwrap();
    object.release(1).unwrap();
    assert_eq!(status(object.release(1)), Status::INVALID_VALUE);
    graph.release(&object, 1).unwrap();
    assert!(is_alive(&object));
    graph.release(&object, 1).unwrap();
    destroyed.recv().unwrap();
    assert!(!is_alive(&object));
}

#[test]
fn an_object_lives_on_in_children_executables_and_launches() {
    let cuda = Fixture::new();
    let (object, destroyed) = object(&cuda);
    let child = chain([Task::Empty]);
    child.retain(&object, 1, RetainFlags::MOVE).unwrap();
    let parent = Graph::create();
    add(&parent, Content::Child(child.clone()), &[]);
    let executable = instantiate(&parent);
    for graph in [child, parent] {
        graph.destroy().unwrap();
    }
    let stream = cuda.stream();
    let gate = Gate::hold(&stream);
    executable.launch(&stream).unwrap();
    executable.destroy().unwrap();
    assert!(is_alive(&object));
    gate.open();
    destroyed.recv().unwrap();
}

#[test]
fn an_update_replaces_the_objects_of_an_executable() {
    let cuda = Fixture::new();
    let (object, destroyed) = object(&cuda);
    let graph = Graph::create();
    graph.retain(&object, 1, RetainFlags::MOVE).unwrap();
    let executable = instantiate(&graph);
    graph.release(&object, 1).unwrap();
    assert!(is_alive(&object));
    executable.update(&graph).unwrap();
    destroyed.recv().unwrap();
}
