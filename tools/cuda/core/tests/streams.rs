//! The order of work within and between streams.

use abi::Status;
use ptxvk_cuda_core::submit::{query_stream, synchronize_stream};

use crate::support::{Fixture, Gate, status};

#[test]
fn a_stream_that_is_held_up_holds_up_no_other() {
    let cuda = Fixture::new();
    let (held, free) = (cuda.stream(), cuda.stream());
    let gate = Gate::hold(&held);
    synchronize_stream(&free).unwrap();
    assert_eq!(status(query_stream(&held)), Status::NOT_READY);
    gate.open();
    synchronize_stream(&held).unwrap();
    query_stream(&held).unwrap();
}
