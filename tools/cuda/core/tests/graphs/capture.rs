//! What a capture builds, and the code for each of its rules.

use abi::Status;
use abi::graphs::capture::{CaptureMode, CaptureStatus, DependencyUpdate};
use abi::graphs::node::NodeType;
use abi::launch::{LaunchAttribute, LaunchAttributeId, LaunchAttributeValue};
use abi::stream::{RecordFlags, WaitFlags};
use ptxvk_cuda_core::error::Result;
use ptxvk_cuda_core::graphs::graph::Graph;
use ptxvk_cuda_core::graphs::node::Node;
use ptxvk_cuda_core::graphs::task::Task;
use ptxvk_cuda_core::graphs::{capture, hooks};
use ptxvk_cuda_core::handles::Object;
use ptxvk_cuda_core::lifecycle;
use ptxvk_cuda_core::stream::Stream;
use ptxvk_cuda_core::submit::{self, submit};
use ptxvk_cuda_core::work::Work;

use super::helpers::*;
use crate::support::{ADD_ONE, Fixture, Gate, host, status};

fn nothing(stream: &Stream) -> Result {
    submit(stream, host(|| ()))
}

/// It refuses work, and is a plain stream again after its end.
fn assert_invalidated(stream: &Stream) {
    assert_eq!(capture::status(stream).unwrap(), CaptureStatus::Invalidated);
    assert_eq!(status(nothing(stream)), Status::STREAM_CAPTURE_INVALIDATED);
    assert_eq!(status(capture::end(stream)), Status::STREAM_CAPTURE_INVALIDATED);
    assert_eq!(capture::status(stream).unwrap(), CaptureStatus::None);
}

fn in_another_thread<T: Send>(call: impl FnOnce() -> T + Send) -> T {
    std::thread::scope(|scope| scope.spawn(call).join().unwrap())
}

#[test]
fn a_fork_and_a_join_make_a_diamond_that_runs_only_when_launched() {
    let cuda = Fixture::new();
    let trace = Trace::default();
    let side = cuda.non_blocking_stream();
    let origin = capturing(&cuda);
    submit(&origin, trace.work('a')).unwrap();
    follow(&cuda, &side, &origin);
    assert_eq!(capture::status(&side).unwrap(), CaptureStatus::Active);
    submit(&origin, trace.work('b')).unwrap();
    submit(&side, trace.work('c')).unwrap();
    follow(&cuda, &origin, &side);
    submit(&origin, trace.work('d')).unwrap();
    let graph = capture::end(&origin).unwrap();

    assert_eq!(capture::status(&side).unwrap(), CaptureStatus::None);
    assert_eq!(shape(&graph), [(0, 1), (0, 2), (1, 3), (2, 3)]);
    submit::synchronize_context(&cuda.context).unwrap();
    assert_eq!(trace.take(), "");
    run(&cuda, &instantiate(&graph));
    assert_eq!(trace.take(), "abcd");
}

#[test]
fn a_capture_begins_once_and_not_in_the_legacy_stream() {
    let cuda = Fixture::new();
    let begin = |stream: &Stream| status(capture::begin(stream, CaptureMode::Global));
    assert_eq!(begin(&cuda.legacy_stream()), Status::STREAM_CAPTURE_UNSUPPORTED);
    let stream = Stream::of_thread(&cuda.context).unwrap();
    assert_eq!(begin(&stream), Status::SUCCESS);
    assert_eq!(begin(&stream), Status::ILLEGAL_STATE);
    assert_eq!(capture::end(&stream).unwrap().nodes(), []);
    assert_eq!(status(capture::end(&stream)), Status::ILLEGAL_STATE);
}

#[test]
fn a_fork_must_be_joined_after_its_last_work() {
    let cuda = Fixture::new();
    let side = cuda.stream();
    for (has_late_work, expected) in [(false, Status::SUCCESS), (true, Status::STREAM_CAPTURE_UNJOINED)] {
        let origin = capturing(&cuda);
        follow(&cuda, &side, &origin);
        nothing(&side).unwrap();
        follow(&cuda, &origin, &side);
        if has_late_work {
            nothing(&side).unwrap();
        }
        assert_eq!(status(capture::end(&origin)), expected);
        submit::synchronize_stream(&side).unwrap();
    }
}

#[test]
fn a_capture_ends_only_in_the_stream_in_which_it_began() {
    let cuda = Fixture::new();
    let side = cuda.stream();
    let origin = capturing(&cuda);
    follow(&cuda, &side, &origin);
    assert_eq!(status(capture::end(&side)), Status::STREAM_CAPTURE_UNMATCHED);
    assert_invalidated(&origin);
}

#[test]
fn only_a_relaxed_capture_ends_in_another_thread() {
    let cuda = Fixture::new();
    let stream = cuda.stream();
    for mode in [CaptureMode::Global, CaptureMode::ThreadLocal] {
        capture::begin(&stream, mode).unwrap();
        assert_eq!(in_another_thread(|| status(capture::end(&stream))), Status::STREAM_CAPTURE_WRONG_THREAD);
        assert_invalidated(&stream);
    }
    capture::begin(&stream, CaptureMode::Relaxed).unwrap();
    assert_eq!(in_another_thread(|| status(capture::end(&stream))), Status::SUCCESS);
}

#[test]
fn two_captures_do_not_merge() {
    let cuda = Fixture::new();
    let first = capturing(&cuda);
    let second = capturing(&cuda);
    assert_eq!(status(wait_for(&second, &recorded(&cuda, &first))), Status::STREAM_CAPTURE_MERGE);
    assert_invalidated(&first);
    assert_invalidated(&second);
}

#[test]
fn a_capture_does_not_wait_for_work_outside_it() {
    let cuda = Fixture::new();
    let outside = recorded(&cuda, &cuda.stream());
    let stream = capturing(&cuda);
    wait_for(&stream, &cuda.event()).unwrap();
    assert_eq!(status(wait_for(&stream, &outside)), Status::STREAM_CAPTURE_ISOLATION);
    assert_invalidated(&stream);
}

#[test]
fn the_legacy_stream_is_unusable_only_beside_a_blocking_capture_of_its_context() {
    let cuda = Fixture::new();
    let legacy = cuda.legacy_stream();
    let elsewhere = Stream::legacy(&cuda.context_on(0));
    let uses: [fn(&Stream) -> Result; 3] = [nothing, submit::synchronize_stream, hooks::before_blocking_work];
    for use_of in uses {
        let stream = capturing(&cuda);
        use_of(&elsewhere).unwrap();
        assert_eq!(status(capture::status(&legacy)), Status::STREAM_CAPTURE_IMPLICIT);
        assert_eq!(capture::status(&stream).unwrap(), CaptureStatus::Active);
        assert_eq!(status(use_of(&legacy)), Status::STREAM_CAPTURE_IMPLICIT);
        assert_invalidated(&stream);
    }

    let stream = cuda.non_blocking_stream();
    capture::begin(&stream, CaptureMode::Global).unwrap();
    uses.into_iter().for_each(|use_of| use_of(&legacy).unwrap());
    assert_eq!(status(wait_for(&legacy, &recorded(&cuda, &stream))), Status::STREAM_CAPTURE_IMPLICIT);
    assert_invalidated(&stream);
}

#[test]
fn nothing_waits_for_a_captured_stream_even_in_the_relaxed_mode() {
    let cuda = Fixture::new();
    let stream = cuda.non_blocking_stream();
    let calls: [fn(&Stream) -> Result; 5] = [
        submit::synchronize_stream,
        submit::query_stream,
        hooks::before_blocking_work,
        |stream| submit::add_callback(stream, |_| ()),
        |stream| submit::synchronize_context(stream.context()),
    ];
    for call in calls {
        capture::begin(&stream, CaptureMode::Relaxed).unwrap();
        assert_eq!(status(call(&stream)), Status::STREAM_CAPTURE_UNSUPPORTED);
        assert_invalidated(&stream);
        call(&stream).unwrap();
    }
}

#[test]
fn a_captured_event_cannot_be_asked_until_it_is_recorded_again() {
    let cuda = Fixture::new();
    let stream = capturing(&cuda);
    let event = recorded(&cuda, &stream);
    assert_eq!(status(submit::query_event(&event)), Status::CAPTURED_EVENT);
    assert_eq!(status(wait_for(&cuda.stream(), &event)), Status::STREAM_CAPTURE_INVALIDATED);
    assert_invalidated(&stream);
    assert_eq!(status(submit::synchronize_event(&event)), Status::CAPTURED_EVENT);
    submit::record(&stream, event.clone(), RecordFlags::empty()).unwrap();
    submit::synchronize_event(&event).unwrap();
}

#[test]
fn after_its_capture_an_event_stands_for_all_work_so_far_but_not_to_another_capture() {
    let cuda = Fixture::new();
    let trace = Trace::default();
    let (waiter, runner) = (cuda.non_blocking_stream(), cuda.non_blocking_stream());
    let origin = capturing(&cuda);
    submit(&origin, trace.work('a')).unwrap();
    let event = recorded(&cuda, &origin);
    let executable = instantiate(&capture::end(&origin).unwrap());

    let gate = Gate::hold(&runner);
    executable.launch(&runner).unwrap();
    wait_for(&waiter, &event).unwrap();
    assert_eq!(status(submit::query_stream(&waiter)), Status::NOT_READY);
    submit(&waiter, trace.work('b')).unwrap();
    gate.open();
    waiter.wait().unwrap();
    assert_eq!(trace.take(), "ab");
    assert_eq!(status(wait_for(&capturing(&cuda), &event)), Status::INVALID_VALUE);
}

#[test]
fn a_captured_launch_keeps_the_attributes_that_a_node_can_have() {
    use LaunchAttributeId::{Priority, ProgrammaticStreamSerialization};
    let cuda = Fixture::new();
    let Work::Launch(launch) = cuda.launch(&cuda.function(ADD_ONE, "add_one"), &[0]) else { unreachable!() };
    let attributes = [(ProgrammaticStreamSerialization, 1), (Priority, -2)]
        .map(|(id, value)| LaunchAttribute { id: id.into(), value: LaunchAttributeValue::from_int(value) });
    let stream = capturing(&cuda);
    submit::launch_with(&stream, launch, &attributes).unwrap();
    let node = Node::find(capture::end(&stream).unwrap().nodes()[0]).unwrap();
    assert_eq!(node.attribute(Priority).unwrap().int(), -2);
}

#[test]
fn the_modes_of_the_capture_and_of_the_thread_decide_on_unsafe_calls() {
    use CaptureMode::{Global, Relaxed, ThreadLocal};
    // The capture's mode, the caller's mode, and whether the caller began the capture.
    let forbidden = [
        (Global, Global, true),
        (Global, Global, false),
        (Global, ThreadLocal, true),
        (ThreadLocal, Global, true),
        (ThreadLocal, ThreadLocal, true),
    ];
    let cuda = Fixture::new();
    let stream = cuda.stream();
    for of_capture in [Global, ThreadLocal, Relaxed] {
        for of_caller in [Global, ThreadLocal, Relaxed] {
            for is_own in [true, false] {
                capture::begin(&stream, of_capture).unwrap();
                let call = || {
                    assert_eq!(capture::exchange_mode(of_caller), Global);
                    let outcome = status(hooks::before_unsafe_call(&cuda.context));
                    assert_eq!(capture::exchange_mode(Global), of_caller);
                    outcome
                };
                let outcome = if is_own { call() } else { in_another_thread(call) };
                let case = (of_capture, of_caller, is_own);
                let expected = if forbidden.contains(&case) {
                    [Status::STREAM_CAPTURE_UNSUPPORTED, Status::STREAM_CAPTURE_INVALIDATED]
                } else {
                    [Status::SUCCESS; 2]
                };
                assert_eq!([outcome, status(capture::end(&stream))], expected, "{case:?}");
            }
        }
    }
}

#[test]
fn external_events_become_nodes() {
    let cuda = Fixture::new();
    let before = recorded(&cuda, &cuda.stream());
    let after = cuda.event();
    let stream = capturing(&cuda);
    submit::wait_for(&stream, before.clone(), WaitFlags::EXTERNAL).unwrap();
    submit::record(&stream, after.clone(), RecordFlags::EXTERNAL).unwrap();
    let graph = capture::end(&stream).unwrap();

    let type_of = |node| Node::find(node).unwrap().content().unwrap().node_type();
    let types: Vec<_> = graph.nodes().into_iter().map(type_of).collect();
    assert_eq!(types, [NodeType::WaitEvent, NodeType::EventRecord]);
    submit::query_event(&after).unwrap();
    run(&cuda, &instantiate(&graph));
    assert!(submit::elapsed_milliseconds(&before, &after).unwrap() >= 0.0);
    assert_eq!(status(submit::record(&stream, after, RecordFlags::EXTERNAL)), Status::ILLEGAL_STATE);
}

#[test]
fn a_program_can_add_a_node_of_its_own_in_the_middle_of_a_capture() {
    let cuda = Fixture::new();
    let stream = capturing(&cuda);
    nothing(&stream).unwrap();
    let mut seen = None;
    capture::describe(&stream, |info| {
        seen = Some((Graph::find(info.graph)?, info.dependencies.to_vec()));
        Ok(())
    })
    .unwrap();
    let (graph, last) = seen.unwrap();
    assert_eq!(status(graph.destroy()), Status::ILLEGAL_STATE);
    assert_eq!(status(Node::find(last[0]).unwrap().destroy()), Status::ILLEGAL_STATE);

    let own = add(&graph, Task::Empty, &last);
    capture::update_dependencies(&stream, &links(&[own]), DependencyUpdate::Set).unwrap();
    nothing(&stream).unwrap();
    capture::update_dependencies(&stream, &links(&last), DependencyUpdate::Add).unwrap();
    nothing(&stream).unwrap();
    // A node that the program lets go of need not be joined.
    capture::update_dependencies(&stream, &[], DependencyUpdate::Set).unwrap();
    assert_eq!(shape(&capture::end(&stream).unwrap()), [(0, 1), (0, 3), (1, 2), (2, 3)]);
    assert_eq!(
        status(capture::update_dependencies(&stream, &[], DependencyUpdate::Add)),
        Status::ILLEGAL_STATE
    );
}

#[test]
fn a_capture_can_extend_a_graph_which_outlives_its_failure() {
    let cuda = Fixture::new();
    let stream = cuda.stream();
    let graph = chain([Task::Empty, Task::Empty]);
    capture::begin_into(&stream, CaptureMode::Global, &graph, &links(&graph.roots())).unwrap();
    nothing(&stream).unwrap();
    assert_eq!(status(try_instantiate(&graph)), Status::ILLEGAL_STATE);
    assert_eq!(capture::end(&stream).unwrap().handle(), graph.handle());
    assert_eq!(shape(&graph), [(0, 1), (0, 2)]);

    capture::begin_into(&stream, CaptureMode::Global, &graph, &[]).unwrap();
    submit::query_stream(&stream).unwrap_err();
    assert_invalidated(&stream);
    Graph::find(graph.handle()).unwrap().destroy().unwrap();
}

#[test]
fn a_capture_ends_with_its_first_stream_or_its_context() {
    let cuda = Fixture::new();
    let side = cuda.stream();
    let origin = capturing(&cuda);
    follow(&cuda, &side, &origin);
    submit::destroy_stream(origin.handle()).unwrap();
    assert_eq!(capture::status(&side).unwrap(), CaptureStatus::None);

    let other = cuda.context_on(0);
    capture::begin(&Stream::of_thread(&other).unwrap(), CaptureMode::Global).unwrap();
    lifecycle::destroy(other.handle()).unwrap();
    hooks::before_unsafe_call(&cuda.context).unwrap();
}
