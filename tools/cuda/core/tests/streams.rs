//! The order of work within and between streams.

use std::sync::Arc;

use abi::Status;
use abi::launch::{LaunchAttributeId, LaunchAttributeValue};
use parking_lot::Mutex;
use ptxvk_cuda_core::handles::Object;
use ptxvk_cuda_core::stream::Stream;
use ptxvk_cuda_core::stream_attributes;
use ptxvk_cuda_core::submit::{
    destroy_stream, query_stream, submit, synchronize_context, synchronize_stream,
};

use crate::support::{ADD_ONE, Fixture, Gate, host, status};

/// Whether work in the second stream waits for earlier work in the first.
fn follows(cuda: &Fixture, first: &Stream, second: &Stream) -> bool {
    let gate = Gate::hold(first);
    let event = cuda.event();
    event.record(second).unwrap();
    let order = Arc::new(Mutex::new(Vec::new()));
    for (stream, name) in [(first, "first"), (second, "second")] {
        let order = order.clone();
        submit(stream, host(move || order.lock().push(name))).unwrap();
    }
    let is_held = !event.is_done().unwrap();
    gate.open();
    synchronize_context(&cuda.context).unwrap();
    is_held && *order.lock() == ["first", "second"]
}

#[test]
fn the_legacy_stream_and_blocking_streams_wait_for_each_other() {
    let cuda = Fixture::new();
    let legacy = cuda.legacy_stream();
    for blocking in [cuda.stream(), Stream::of_thread(&cuda.context).unwrap()] {
        for _ in 0..2 {
            assert!(follows(&cuda, &legacy, &blocking));
            assert!(follows(&cuda, &blocking, &legacy));
        }
    }
}

#[test]
fn other_streams_are_independent() {
    let cuda = Fixture::new();
    let pairs = [
        [cuda.stream(), cuda.stream()],
        [cuda.legacy_stream(), cuda.non_blocking_stream()],
        [cuda.non_blocking_stream(), cuda.legacy_stream()],
        [cuda.stream(), Stream::of_thread(&cuda.context).unwrap()],
        [cuda.legacy_stream(), Stream::legacy(&cuda.context_on(0))],
    ];
    for [held, free] in pairs {
        let gate = Gate::hold(&held);
        submit(&free, host(|| {})).unwrap();
        synchronize_stream(&free).unwrap();
        assert_eq!(status(query_stream(&held)), Status::NOT_READY);
        gate.open();
        synchronize_stream(&held).unwrap();
        query_stream(&held).unwrap();
    }
}

#[test]
fn the_legacy_stream_is_busy_while_a_blocking_stream_is() {
    let cuda = Fixture::new();
    let _gate = Gate::hold(&cuda.stream());
    assert_eq!(status(query_stream(&cuda.legacy_stream())), Status::NOT_READY);
}

#[test]
fn a_destroyed_stream_finishes_its_work_and_is_then_forgotten() {
    let cuda = Fixture::new();
    let word = cuda.word();
    let stream = cuda.non_blocking_stream();
    let handle = stream.handle();
    let gate = Gate::hold(&stream);
    submit(&stream, cuda.launch(&cuda.function(ADD_ONE, "add_one"), &[word])).unwrap();
    drop(stream);
    destroy_stream(handle).unwrap();
    assert_eq!(status(Stream::find(handle)), Status::INVALID_HANDLE);
    gate.open();
    synchronize_context(&cuda.context).unwrap();
    assert_eq!(Stream::all(&cuda.context).len(), 1);
    assert_eq!(cuda.word_at(word), 1);
}

#[test]
fn each_thread_has_a_default_stream_that_ends_with_it() {
    let cuda = Fixture::new();
    let own = || Stream::of_thread(&cuda.context).unwrap().id();
    let mut ids = vec![own(), own()];
    for _ in 0..20 {
        ids.push(std::thread::scope(|scope| scope.spawn(own).join().unwrap()));
    }
    ids.dedup();
    assert_eq!(ids.len(), 21);
    assert!(Stream::all(&cuda.context).len() < 6);
}

#[test]
fn attributes_are_kept_and_copied() {
    let cuda = Fixture::new();
    let [from, to] = [cuda.stream(), cuda.stream()];
    let policy = LaunchAttributeId::SynchronizationPolicy;
    let set = |id, value| status(stream_attributes::set(&from, id, LaunchAttributeValue::from_int(value)));
    assert_eq!(set(policy, 3), Status::SUCCESS);
    assert_eq!(set(policy, 9), Status::INVALID_VALUE);
    assert_eq!(set(LaunchAttributeId::Cooperative, 0), Status::INVALID_VALUE);
    assert_eq!(stream_attributes::get(&to, policy).unwrap().int(), 1);
    stream_attributes::copy(&to, &from).unwrap();
    assert_eq!(stream_attributes::get(&to, policy).unwrap().int(), 3);
}
