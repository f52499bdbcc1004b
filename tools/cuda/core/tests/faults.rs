//! What a kernel's fault does to its context.

use std::sync::Arc;

use abi::Status;
use abi::stream::WaitFlags;
use parking_lot::Mutex;
use ptxvk_cuda_core::context::Context;
use ptxvk_cuda_core::memory::allocating::allocate;
use ptxvk_cuda_core::stream::{DefaultStream, Stream};
use ptxvk_cuda_core::submit::{self, submit, synchronize_context, synchronize_stream};

use crate::support::{ADD_ONE, Fixture, Gate, host, line_of_fault, poll, status};

const TRAP: &str = ".visible .entry fail() { trap; }";

#[test]
fn a_fault_sticks_to_its_context_alone() {
    let cuda = Fixture::new();
    let (failing, other, event) = (cuda.non_blocking_stream(), cuda.stream(), cuda.event());
    submit(&failing, cuda.launch(&cuda.function(TRAP, "fail"), &[])).unwrap();
    assert_eq!(status(synchronize_context(&cuda.context)), Status::LAUNCH_FAILED);
    for _ in 0..2 {
        assert_eq!(status(Context::current()), Status::LAUNCH_FAILED);
        assert_eq!(status(Stream::named(other.handle(), DefaultStream::Legacy)), Status::LAUNCH_FAILED);
        assert_eq!(status(submit::query_event(&event)), Status::LAUNCH_FAILED);
    }
    synchronize_context(&cuda.context_on(0)).unwrap();
}

#[test]
fn a_fault_points_into_a_copy_of_its_module_and_no_other_is_copied() {
    for cuda in [Fixture::new(), Fixture::with(|settings| settings.selector = None)] {
        cuda.module(ADD_ONE);
        submit(&cuda.stream(), cuda.launch(&cuda.function(TRAP, "fail"), &[])).unwrap();
        assert_eq!(line_of_fault(&synchronize_context(&cuda.context).unwrap_err()), TRAP);
        assert_eq!(std::fs::read_dir(&cuda.driver.settings().sources_folder).unwrap().count(), 1);
    }
}

#[test]
fn each_kind_of_fault_has_its_code() {
    for (offset, wanted) in [(1 << 40, Status::ILLEGAL_ADDRESS), (2, Status::MISALIGNED_ADDRESS)] {
        let cuda = Fixture::new();
        let word = allocate(&cuda.context, 16).unwrap();
        submit(&cuda.stream(), cuda.launch(&cuda.function(ADD_ONE, "add_one"), &[word + offset])).unwrap();
        assert_eq!(status(synchronize_context(&cuda.context)), wanted);
    }
}

#[test]
fn a_stream_that_has_waited_for_a_failed_one_fails() {
    let cuda = Fixture::new();
    let (failing, waiting, event) = (cuda.non_blocking_stream(), cuda.non_blocking_stream(), cuda.event());
    let gate = Gate::hold(&failing);
    submit(&failing, cuda.launch(&cuda.function(TRAP, "fail"), &[])).unwrap();
    event.record(&failing).unwrap();
    submit::wait_for(&waiting, event, WaitFlags::empty()).unwrap();
    // This keeps the failed stream busy, and unlike a host function is not told of the fault.
    let (elsewhere, never) = (cuda.non_blocking_stream(), cuda.event());
    let _later = Gate::hold(&elsewhere);
    never.record(&elsewhere).unwrap();
    never.hold_up(&failing).unwrap();
    gate.open();
    assert_eq!(status(synchronize_stream(&waiting)), Status::LAUNCH_FAILED);
}

#[test]
fn an_event_that_is_polled_reports_a_fault_in_the_work_that_it_follows() {
    let cuda = Fixture::new();
    let (failing, event) = (cuda.stream(), cuda.event());
    let gate = Gate::hold(&failing);
    submit(&failing, cuda.launch(&cuda.function(TRAP, "fail"), &[])).unwrap();
    event.record(&cuda.legacy_stream()).unwrap();
    gate.open();
    assert_eq!(poll(&event), Status::LAUNCH_FAILED);
}

#[test]
fn after_a_fault_callbacks_are_told_and_host_functions_are_not_called() {
    let cuda = Fixture::new();
    let stream = cuda.stream();
    let calls = Arc::new(Mutex::new(Vec::new()));
    let note = |what: &'static str| {
        let calls = calls.clone();
        move |status: Status| calls.lock().push((what, status))
    };
    let gate = Gate::hold(&stream);
    submit::add_callback(&stream, note("before")).unwrap();
    submit(&stream, cuda.launch(&cuda.function(TRAP, "fail"), &[])).unwrap();
    let function = note("function");
    submit(&stream, host(move || function(Status::SUCCESS))).unwrap();
    submit::add_callback(&stream, note("after")).unwrap();
    gate.open();
    assert_eq!(status(synchronize_stream(&stream)), Status::LAUNCH_FAILED);
    assert_eq!(*calls.lock(), [("before", Status::SUCCESS), ("after", Status::LAUNCH_FAILED)]);
}
