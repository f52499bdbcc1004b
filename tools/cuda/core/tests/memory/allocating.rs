use abi::Status;
use abi::memory::allocation::{HostAllocFlags, PeerAttribute, RegisterFlags};
use abi::memory::managed::Attachment;
use ptxvk_cuda_core::lifecycle;
use ptxvk_cuda_core::memory::allocating::*;
use ptxvk_cuda_core::memory::copying::Form;
use ptxvk_cuda_core::memory::{ordered, peers, pointers, supply};
use ptxvk_cuda_core::stream::Stream;

use super::support::{Host, copy, download, on_device, pointer, upload};
use crate::support::{ADD_ONE, Fixture, Gate, status};

#[test]
fn allocating_and_freeing_do_not_wait_and_queued_work_keeps_its_memory() {
    let cuda = Fixture::new();
    let stream = cuda.legacy_stream();
    let source = upload(&cuda.context, &[1, 2, 3, 4]);
    let target = Host::pinned(&cuda.context, &[0; 4]);
    let gate = Gate::hold(&stream);
    copy(&stream, target.side(), on_device(source), 4, Form::Async).unwrap();
    free(&cuda.driver, source).unwrap();
    free(&cuda.driver, allocate(&cuda.context, 4).unwrap()).unwrap();
    free_pinned(&cuda.driver, Host::pinned(&cuda.context, &[0]).address).unwrap();
    gate.open();
    stream.wait().unwrap();
    assert_eq!(target.read(), [1, 2, 3, 4]);
}

#[test]
fn bad_sizes_and_flags_are_refused() {
    let Fixture { context, .. } = &Fixture::new();
    assert_eq!(status(allocate(context, 0)), Status::INVALID_VALUE);
    assert_eq!(status(allocate(context, u64::MAX)), Status::OUT_OF_MEMORY);
    assert_eq!(status(allocate_pinned(context, u64::MAX, HostAllocFlags::empty())), Status::OUT_OF_MEMORY);
    assert_eq!(
        status(allocate_pinned(context, 4, HostAllocFlags::from_bits_retain(8))),
        Status::INVALID_VALUE
    );
    assert_eq!(status(allocate_managed(context, 0, Attachment::Global)), Status::INVALID_VALUE);
    assert_eq!(status(allocate_managed(context, 4, Attachment::Single)), Status::INVALID_VALUE);
    assert_eq!(status(allocate_pitched(context, 4, 4, 2)), Status::INVALID_VALUE);
    assert_eq!(status(allocate_pitched(context, 1 << 30, u64::MAX, 4)), Status::OUT_OF_MEMORY);
}

#[test]
fn a_pitched_allocation_has_whole_rows() {
    let Fixture { context, .. } = &Fixture::new();
    let rows = allocate_pitched(context, 300, 3, 4).unwrap();
    assert_eq!(rows.pitch, 512);
    assert_eq!(
        pointers::address_range(context, rows.pointer + 700).unwrap(),
        rows.pointer..rows.pointer + 1536
    );
}

#[test]
fn only_the_start_of_the_right_kind_of_allocation_is_freed_and_only_once() {
    let Fixture { driver, context, .. } = &Fixture::new();
    let device = allocate(context, 8).unwrap();
    let pinned = Host::pinned(context, &[0; 8]).address;
    for wrong in [device + 4, pinned, 8] {
        assert_eq!(status(free(driver, wrong)), Status::INVALID_VALUE);
    }
    for wrong in [pinned + 4, device, 8] {
        assert_eq!(status(free_pinned(driver, wrong)), Status::INVALID_VALUE);
    }
    assert_eq!([0, device, device].map(|at| free(driver, at).is_ok()), [true, true, false]);
    assert_eq!([0, pinned, pinned].map(|at| free_pinned(driver, at).is_ok()), [true, true, false]);
}

#[test]
fn free_memory_falls_with_device_allocations_and_pools_alone() {
    let cuda = Fixture::new();
    let left = || supply::free_bytes(&cuda.driver, cuda.context.device()).unwrap();
    let before = left();
    Host::pinned(&cuda.context, &[0; 64]);
    let address = allocate(&cuda.context, 1000).unwrap();
    ordered::allocate(&cuda.stream(), 1 << 20).unwrap();
    assert_eq!(before - left(), 1000 + (1 << 20));
    free(&cuda.driver, address).unwrap();
    assert_eq!(before - left(), 1 << 20);
}

#[test]
fn a_context_takes_its_memory_with_it_but_not_a_pools() {
    let cuda = Fixture::new();
    let other = cuda.context_on(0);
    let plain = allocate(&other, 4).unwrap();
    let pinned = Host::pinned(&other, &[0; 4]).address;
    let pooled = ordered::allocate(&Stream::legacy(&other), 4).unwrap();
    lifecycle::destroy(other.handle()).unwrap();
    let codes = [plain, pinned, pooled].map(|at| status(pointers::address_range(&cuda.context, at)));
    assert_eq!(codes, [Status::NOT_FOUND, Status::NOT_FOUND, Status::SUCCESS]);
}

#[test]
fn registered_memory_is_reached_by_kernels_and_outwaited_at_its_end() {
    let cuda = Fixture::new();
    let host = Host::pageable(&[7; 16]);
    register(&cuda.context, pointer(host.address + 3), 10, RegisterFlags::DEVICE_MAP).unwrap();
    let word = pointers::device_pointer(&cuda.context, host.address + 4, 0).unwrap();
    cuda.launch(&cuda.function(ADD_ONE, "add_one"), &[word]).run(&cuda.non_blocking_stream()).unwrap();
    unregister(&cuda.driver, host.address + 3).unwrap();
    assert_eq!(host.read()[3..6], [7, 8, 7]);
}

#[test]
fn mistakes_in_registering_have_their_codes() {
    let Fixture { driver, context, .. } = &Fixture::new();
    let start = Host::pageable(&[0; 64]).address;
    let plain = |at, bytes| status(register(context, pointer(at), bytes, RegisterFlags::empty()));
    assert_eq!(plain(start + 16, 16), Status::SUCCESS);
    for (at, bytes) in [(start + 16, 16), (start, 17), (start + 31, 8), (start, 64)] {
        assert_eq!(plain(at, bytes), Status::HOST_MEMORY_ALREADY_REGISTERED);
    }
    assert_eq!(plain(start + 32, 8), Status::SUCCESS);

    let unmapped = 4096;
    for (at, bytes) in [(0, 4), (start, 0), (unmapped, 4), (Host::pinned(context, &[0]).address, 1)] {
        assert_eq!(plain(at, bytes), Status::INVALID_VALUE);
    }
    assert_eq!(status(register(context, pointer(start), 4, RegisterFlags::READ_ONLY)), Status::NOT_SUPPORTED);

    assert_eq!(status(unregister(driver, start)), Status::HOST_MEMORY_NOT_REGISTERED);
    assert_eq!(status(unregister(driver, start + 17)), Status::INVALID_VALUE);
    assert_eq!(status(free_pinned(driver, start + 16)), Status::INVALID_VALUE);
    assert_eq!(status(unregister(driver, start + 16)), Status::SUCCESS);
    assert_eq!(status(unregister(driver, start + 16)), Status::HOST_MEMORY_NOT_REGISTERED);
}

#[test]
fn pinned_memory_is_mapped_for_another_device_on_request() {
    let cuda = Fixture::with_devices(2);
    let other = cuda.context_on(1);
    let host = Host::pinned(&other, &[5, 0, 0, 0]);
    let word = pointers::device_pointer(&cuda.context, host.address, 0).unwrap();
    cuda.launch(&cuda.function(ADD_ONE, "add_one"), &[word]).run(&cuda.legacy_stream()).unwrap();
    assert_eq!(download(&cuda.legacy_stream(), word, 1), [6]);
    free_pinned(&cuda.driver, host.address).unwrap();
    assert_eq!(status(pointers::address_range(&cuda.context, word)), Status::NOT_FOUND);
}

#[test]
fn peer_access_is_denied_with_the_documented_codes() {
    let cuda = Fixture::with_devices(2);
    let other = cuda.context_on(1);
    assert!(!peers::can_access(&cuda.driver, 0, 1).unwrap());
    assert_eq!(status(peers::can_access(&cuda.driver, 0, 2)), Status::INVALID_DEVICE);
    assert_eq!(peers::attribute(&cuda.driver, PeerAttribute::AccessSupported, 1, 0).unwrap(), 0);
    assert_eq!(
        status(peers::attribute(&cuda.driver, PeerAttribute::AccessSupported, 1, 1)),
        Status::INVALID_DEVICE
    );
    assert_eq!(status(peers::enable(&cuda.context, &other, 0)), Status::PEER_ACCESS_UNSUPPORTED);
    assert_eq!(status(peers::enable(&cuda.context, &other, 1)), Status::INVALID_VALUE);
    assert_eq!(status(peers::enable(&other, &other, 0)), Status::INVALID_CONTEXT);
    assert_eq!(status(peers::disable(&cuda.context, &other)), Status::PEER_ACCESS_NOT_ENABLED);
}
