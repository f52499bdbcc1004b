use abi::Status;
use abi::memory::managed::Attachment;
use abi::memory::values::OperationType::*;
use abi::memory::values::{Comparison, ValueOperation, WAIT_FLUSH};
use ptxvk_cuda_core::memory::allocating;
use ptxvk_cuda_core::memory::copying::values;

use super::support::{Host, download, upload};
use crate::support::{Fixture, status};

#[test]
fn writes_have_their_width_and_their_order() {
    let cuda = Fixture::new();
    let stream = cuda.stream();
    let word = upload(&cuda.context, &[0; 8]);
    let batch = [
        ValueOperation::new(Write64, word, 0x0807_0605_0403_0201, 0),
        ValueOperation::new(Barrier, 0, 0, 0),
        ValueOperation::new(Write32, word, 0xffff_ffff_0000_0009, 1),
    ];
    values(&stream, &batch).unwrap();
    assert_eq!(download(&stream, word, 8), [9, 0, 0, 0, 5, 6, 7, 8]);
}

#[test]
fn a_wait_holds_up_its_own_stream_until_another_has_written() {
    let cuda = Fixture::new();
    let (waiter, writer) = (cuda.stream(), cuda.stream());
    for flag in [upload(&cuda.context, &[0; 8]), Host::pinned(&cuda.context, &[0; 8]).address] {
        for (wait, write) in [(Wait32, Write32), (Wait64, Write64)] {
            let done = Host::pinned(&cuda.context, &[0; 4]);
            let batch = [
                ValueOperation::new(wait, flag, 5, Comparison::Equal as u32),
                ValueOperation::new(Write32, done.address, 1, 0),
            ];
            values(&writer, &[ValueOperation::new(write, flag, 6, 0)]).unwrap();
            writer.wait().unwrap();
            values(&waiter, &batch).unwrap();
            assert_eq!(download(&writer, done.address, 1), [0]);
            assert!(!waiter.is_idle().unwrap());
            values(&writer, &[ValueOperation::new(write, flag, 5, 0)]).unwrap();
            assert_eq!(download(&waiter, done.address, 1), [1]);
        }
    }
}

#[test]
fn mistakes_have_their_codes() {
    let cuda = Fixture::new();
    let word = upload(&cuda.context, &[0; 12]);
    let managed = allocating::allocate_managed(&cuda.context, 4, Attachment::Global).unwrap();
    let check = |kind, address, flags| {
        status(values(&cuda.stream(), &[ValueOperation::new(kind, address, 0, flags)]))
    };
    for (kind, address, flags) in [
        (Write32, word + 2, 0),
        (Wait64, word + 4, 0),
        (Write64, word + 8, 0),
        (Wait32, managed, 0),
        (Write32, 0, 0),
    ] {
        assert_eq!(check(kind, address, flags), Status::INVALID_VALUE);
    }
    assert_eq!(check(Write32, word, 2), Status::INVALID_VALUE);
    assert_eq!(check(Wait32, word, 4), Status::INVALID_VALUE);
    assert_eq!(check(Wait32, word, WAIT_FLUSH), Status::NOT_SUPPORTED);
    assert_eq!(check(FlushRemoteWrites, 0, 0), Status::NOT_SUPPORTED);
    let writes = [ValueOperation::new(Write32, word, 0, 0); 256];
    assert_eq!(status(values(&cuda.stream(), &writes)), Status::INVALID_VALUE);
    assert_eq!(status(values(&cuda.stream(), &writes[1..])), Status::SUCCESS);
}
