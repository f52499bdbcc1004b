//! Events, and the waits that they make.

use abi::Status;
use abi::stream::{EventFlags, RecordFlags, WaitFlags};
use ptxvk_cuda_core::event::Event;
use ptxvk_cuda_core::stream::Stream;
use ptxvk_cuda_core::submit::{self, elapsed_milliseconds, query_event, query_stream, synchronize_stream};

use crate::support::{Fixture, Gate, PATIENCE, host, status};

#[test]
fn an_event_that_was_never_recorded_holds_up_nothing() {
    let cuda = Fixture::new();
    let (event, stream) = (cuda.event(), cuda.stream());
    query_event(&event).unwrap();
    submit::synchronize_event(&event).unwrap();
    submit::wait_for(&stream, event, WaitFlags::empty()).unwrap();
    synchronize_stream(&stream).unwrap();
}

#[test]
fn a_wait_is_for_the_point_that_the_event_named_then() {
    let cuda = Fixture::with_devices(2);
    let event = cuda.event();
    let held = cuda.non_blocking_stream();
    let gate = Gate::hold(&held);
    event.record(&held).unwrap();
    let waiting = Stream::legacy(&cuda.context_on(1));
    submit::wait_for(&waiting, event.clone(), WaitFlags::empty()).unwrap();
    event.record(&cuda.non_blocking_stream()).unwrap();
    submit::synchronize_event(&event).unwrap();
    assert_eq!(status(query_stream(&waiting)), Status::NOT_READY);
    gate.open();
    synchronize_stream(&waiting).unwrap();
}

#[test]
fn time_needs_two_timed_events_that_are_past() {
    let cuda = Fixture::new();
    let stream = cuda.stream();
    let [start, end] = [cuda.event(), cuda.event()];
    let untimed = Event::create(&cuda.context, EventFlags::DISABLE_TIMING).unwrap();
    start.record(&stream).unwrap();
    untimed.record(&stream).unwrap();
    assert_eq!(status(elapsed_milliseconds(&start, &end)), Status::INVALID_HANDLE);
    assert_eq!(status(elapsed_milliseconds(&start, &untimed)), Status::INVALID_HANDLE);
    let gate = Gate::hold(&stream);
    end.record(&stream).unwrap();
    assert_eq!(status(elapsed_milliseconds(&start, &end)), Status::NOT_READY);
    gate.open();
    end.wait().unwrap();
    assert!(elapsed_milliseconds(&start, &end).unwrap() > 0.0);
    assert!(elapsed_milliseconds(&end, &start).unwrap() < 0.0);
}

#[test]
fn mistakes_get_their_codes() {
    let cuda = Fixture::new();
    for flags in [EventFlags::INTERPROCESS, EventFlags::from_bits_retain(8)] {
        assert_eq!(status(Event::create(&cuda.context, flags)), Status::INVALID_VALUE);
    }
    let elsewhere = Stream::legacy(&cuda.context_on(0));
    assert_eq!(
        status(submit::record(&elsewhere, cuda.event(), RecordFlags::empty())),
        Status::INVALID_HANDLE
    );
}

#[test]
fn a_whole_context_records_and_waits() {
    let cuda = Fixture::new();
    let gate = Gate::hold(&cuda.non_blocking_stream());
    let event = cuda.event();
    submit::record_in_context(&cuda.context, event.clone()).unwrap();
    assert_eq!(status(query_event(&event)), Status::NOT_READY);

    let other = cuda.context_on(0);
    let earlier = Stream::internal(&other).unwrap();
    submit::wait_in_context(&other, &event).unwrap();
    for stream in [earlier, Stream::internal(&other).unwrap()] {
        submit::submit(&stream, host(|| {})).unwrap();
        assert_eq!(status(query_stream(&stream)), Status::NOT_READY);
    }
    gate.open();
    submit::synchronize_context(&other).unwrap();
}

#[test]
fn recording_a_whole_context_does_not_join_its_streams() {
    let cuda = Fixture::new();
    let (held, free) = (cuda.stream(), cuda.stream());
    let _gate = Gate::hold(&held);
    submit::record_in_context(&cuda.context, cuda.event()).unwrap();
    let (sender, has_run) = std::sync::mpsc::channel();
    submit::submit(&free, host(move || _ = sender.send(()))).unwrap();
    has_run.recv_timeout(PATIENCE).unwrap();
}
