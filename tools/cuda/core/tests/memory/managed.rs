use abi::Status;
use abi::memory::managed::RangeAttribute::*;
use abi::memory::managed::{Advice, Attachment, RangeAttribute};
use abi::memory::pointer::{DEVICE_CPU, DEVICE_INVALID, Location, LocationType};
use ptxvk_cuda_core::memory::allocating::allocate_managed;
use ptxvk_cuda_core::memory::managed::*;

use super::support::upload;
use crate::support::{Fixture, status};

const PAGE: u64 = 4096;

/// Four pages.
struct Managed {
    cuda: Fixture,
    start: u64,
}

impl Managed {
    fn new() -> Managed {
        let cuda = Fixture::new();
        Managed { start: allocate_managed(&cuda.context, 4 * PAGE, Attachment::Global).unwrap(), cuda }
    }

    fn advise(&self, offset: u64, bytes: u64, advice: Advice, device: i32) -> Status {
        status(advise(&self.cuda.context, self.start + offset, bytes, advice, Location::of_device(device)))
    }

    fn ask(&self, attribute: RangeAttribute, room: u64, offset: u64, bytes: u64) -> Vec<i32> {
        range_attribute(&self.cuda.context, attribute, room, self.start + offset, bytes).unwrap().collect()
    }

    fn of_each_page(&self, attribute: RangeAttribute) -> [i32; 4] {
        [0, 1, 2, 3].map(|page| self.ask(attribute, 4, page * PAGE, PAGE)[0])
    }
}

#[test]
fn advice_holds_for_whole_pages_and_a_range_has_what_all_of_its_pages_have() {
    let memory = Managed::new();
    memory.advise(PAGE - 1, PAGE + 2, Advice::SetReadMostly, 99);
    memory.advise(PAGE, 1, Advice::UnsetReadMostly, 99);
    assert_eq!(memory.of_each_page(ReadMostly), [1, 0, 1, 0]);
    assert_eq!(memory.ask(ReadMostly, 4, 0, 3 * PAGE), [0]);

    memory.advise(0, 3 * PAGE, Advice::SetPreferredLocation, 0);
    memory.advise(2 * PAGE, 1, Advice::SetPreferredLocation, DEVICE_CPU);
    assert_eq!(memory.of_each_page(PreferredLocation), [0, 0, DEVICE_CPU, DEVICE_INVALID]);
    assert_eq!(memory.of_each_page(PreferredLocationType), [1, 1, 2, 0]);
    assert_eq!(memory.ask(PreferredLocation, 4, 0, 2 * PAGE), [0]);
    assert_eq!(memory.ask(PreferredLocation, 4, 0, 2 * PAGE + 1), [DEVICE_INVALID]);
}

#[test]
fn accessors_are_listed_and_the_list_is_padded() {
    let memory = Managed::new();
    memory.advise(0, 2 * PAGE, Advice::SetAccessedBy, 0);
    memory.advise(0, 2 * PAGE, Advice::SetAccessedBy, DEVICE_CPU);
    memory.advise(PAGE, PAGE, Advice::UnsetAccessedBy, 0);
    assert_eq!(memory.ask(AccessedBy, 12, 0, PAGE), [0, DEVICE_CPU, DEVICE_INVALID]);
    assert_eq!(memory.ask(AccessedBy, 8, 0, 2 * PAGE), [DEVICE_CPU, DEVICE_INVALID]);
}

#[test]
fn the_last_prefetch_is_remembered() {
    let memory = Managed::new();
    let stream = memory.cuda.stream();
    let node = Location { kind: LocationType::HostNumaCurrent.into(), id: 7 };
    prefetch(&stream, memory.start, 2 * PAGE, Location::of_device(0), 0).unwrap();
    prefetch(&stream, memory.start + PAGE, PAGE, node, 0).unwrap();
    assert_eq!(memory.of_each_page(LastPrefetchLocation), [0, DEVICE_CPU, DEVICE_INVALID, DEVICE_INVALID]);
    assert_eq!(memory.of_each_page(LastPrefetchLocationType), [1, 3, 0, 0]);
    assert_eq!(memory.of_each_page(LastPrefetchLocationId)[..2], [0, 0]);
}

#[test]
fn mistakes_have_their_codes() {
    let memory = Managed::new();
    let Managed { cuda, start } = &memory;
    let device = upload(&cuda.context, &[0]);
    let stream = cuda.stream();
    assert_eq!(memory.advise(0, 1, Advice::SetPreferredLocation, 1), Status::INVALID_DEVICE);
    assert_eq!(status(attach(&stream, *start, 0, Attachment::Single)), Status::SUCCESS);
    assert_eq!(status(attach(&stream, *start, 4 * PAGE, Attachment::Host)), Status::SUCCESS);
    let codes = [
        memory.advise(0, 0, Advice::SetReadMostly, 0),
        memory.advise(1, 4 * PAGE, Advice::SetReadMostly, 0),
        status(prefetch(&stream, device, 1, Location::of_device(0), 0)),
        status(prefetch(&stream, *start, 1, Location::of_device(0), 1)),
        status(range_attribute(&cuda.context, ReadMostly, 8, *start, 1)),
        status(range_attribute(&cuda.context, AccessedBy, 6, *start, 1)),
        status(range_attribute(&cuda.context, ReadMostly, 4, device, 1)),
        status(attach(&stream, *start, PAGE, Attachment::Global)),
        status(attach(&stream, device, 0, Attachment::Global)),
        status(attach(&cuda.legacy_stream(), *start, 0, Attachment::Single)),
    ];
    assert_eq!(codes, [Status::INVALID_VALUE; 10]);
}
