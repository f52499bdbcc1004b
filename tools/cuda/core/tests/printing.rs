//! When, and in what order, kernels' output is shown.

use abi::Status;
use abi::stream::WaitFlags;
use ptxvk_cuda_core::lifecycle;
use ptxvk_cuda_core::submit::{self, submit};

use crate::support::{Fixture, poll};

/// Prints its argument as a number.
pub const SAY: &str = "
    .extern .func (.param .b32 count) vprintf(.param .b64 format, .param .b64 values);
    .global .b8 format[4] = {37, 100, 32, 0};
    .visible .entry say(.param .u32 number) {
        .local .align 8 .b32 value;
        .reg .b32 %number;
        .reg .b64 %format, %values;
        ld.param.u32 %number, [number];
        st.local.u32 [value], %number;
        cvta.global.u64 %format, format;
        cvta.local.u64 %values, value;
        call (%number), vprintf, (%format, %values);
    }";

#[test]
fn output_is_shown_by_each_call_that_waits() {
    let waits: [fn(&Fixture); 5] = [
        |cuda| submit::synchronize_stream(&cuda.legacy_stream()).unwrap(),
        |cuda| submit::synchronize_context(&cuda.context).unwrap(),
        |cuda| lifecycle::destroy(cuda.context.handle()).unwrap(),
        |cuda| {
            let event = cuda.event();
            event.record(&cuda.legacy_stream()).unwrap();
            submit::synchronize_event(&event).unwrap();
        },
        |cuda| {
            let event = cuda.event();
            event.record(&cuda.legacy_stream()).unwrap();
            assert_eq!(poll(&event), Status::SUCCESS);
        },
    ];
    for wait in waits {
        let cuda = Fixture::new();
        submit(&cuda.stream(), cuda.launch(&cuda.function(SAY, "say"), &[7])).unwrap();
        wait(&cuda);
        assert_eq!(cuda.take_printed(), "7 ");
    }
}

#[test]
fn output_keeps_the_order_of_streams_that_wait_for_each_other() {
    let cuda = Fixture::new();
    let say = cuda.function(SAY, "say");
    let streams = [cuda.non_blocking_stream(), cuda.non_blocking_stream()];
    let event = cuda.event();
    for (number, stream) in (0..5).zip(streams.iter().cycle()) {
        submit::wait_for(stream, event.clone(), WaitFlags::empty()).unwrap();
        submit(stream, cuda.launch(&say, &[number])).unwrap();
        event.record(stream).unwrap();
    }
    submit::synchronize_context(&cuda.context).unwrap();
    assert_eq!(cuda.take_printed(), "0 1 2 3 4 ");
}
