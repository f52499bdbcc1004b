use abi::Status;
use ptxvk_cuda_core::memory::copying::{Form, set};
use ptxvk_cuda_core::memory::set::SetDescription;

use super::support::{Host, download, upload};
use crate::support::{Fixture, Gate, status};

fn bytes_at(to: u64, width: u64) -> SetDescription {
    SetDescription { to, pitch: 0, value: 0x0403_0201, element_bytes: 1, width, height: 1 }
}

#[test]
fn rows_of_each_element_are_set_and_their_gaps_are_not() {
    let cuda = Fixture::new();
    let stream = cuda.stream();
    let filled = |offset, element_bytes, pitch, width, height| {
        let start = upload(&cuda.context, &[0; 12]);
        let rows = SetDescription { element_bytes, pitch, height, ..bytes_at(start + offset, width) };
        set(&stream, rows, Form::Async).unwrap();
        download(&stream, start, 12)
    };
    assert_eq!(filled(1, 1, 3, 2, 3), [0, 1, 1, 0, 1, 1, 0, 1, 1, 0, 0, 0]);
    assert_eq!(filled(2, 2, 6, 2, 2), [0, 0, 1, 2, 1, 2, 0, 0, 1, 2, 1, 2]);
    assert_eq!(filled(4, 4, 4, 1, 2), [0, 0, 0, 0, 1, 2, 3, 4, 1, 2, 3, 4]);
}

#[test]
fn a_blocking_set_waits_only_for_memory_that_the_host_sees() {
    let cuda = Fixture::new();
    let stream = cuda.legacy_stream();
    let device = upload(&cuda.context, &[0]);
    let pinned = Host::pinned(&cuda.context, &[0, 0]);
    let gate = Gate::hold(&stream);
    set(&stream, bytes_at(device, 1), Form::Blocking).unwrap();
    set(&stream, bytes_at(pinned.address, 1), Form::Async).unwrap();
    assert_eq!(pinned.read(), [0, 0]);
    gate.open();
    set(&stream, bytes_at(pinned.address + 1, 1), Form::Blocking).unwrap();
    assert_eq!(pinned.read(), [1, 1]);
}

#[test]
fn a_set_that_is_unaligned_or_does_not_fit_is_refused() {
    let cuda = Fixture::new();
    let start = upload(&cuda.context, &[0; 16]);
    let good = SetDescription { element_bytes: 2, pitch: 8, height: 2, ..bytes_at(start, 3) };
    let check = |description| status(set(&cuda.legacy_stream(), description, Form::Blocking));
    assert_eq!(check(good), Status::SUCCESS);
    assert_eq!(check(bytes_at(0, 0)), Status::SUCCESS);
    for bad in [
        SetDescription { to: start + 1, ..good },
        SetDescription { to: start + 4, ..good },
        SetDescription { pitch: 7, ..good },
        SetDescription { pitch: 4, ..good },
        SetDescription { height: u64::MAX, ..good },
        SetDescription { element_bytes: 3, ..good },
        bytes_at(start, u64::MAX),
        bytes_at(Host::pageable(&[0]).address, 1),
    ] {
        assert_eq!(check(bad), Status::INVALID_VALUE, "{bad:?}");
    }
}
