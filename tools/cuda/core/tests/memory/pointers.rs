use abi::Status;
use abi::memory::allocation::{HostAllocFlags, RegisterFlags};
use abi::memory::managed::Attachment;
use abi::memory::pointer::PointerAttribute::{self, *};
use ptxvk_cuda_core::memory::copying::{Form, set};
use ptxvk_cuda_core::memory::pointers::Value::{Narrow, Wide};
use ptxvk_cuda_core::memory::pointers::*;
use ptxvk_cuda_core::memory::set::SetDescription;
use ptxvk_cuda_core::memory::{allocating, ordered, pool};
use ptxvk_cuda_core::modules::module::Module;

use super::support::{Host, pointer, upload};
use crate::support::{Fixture, status};

#[test]
fn each_kind_of_memory_describes_itself() {
    let cuda = Fixture::new();
    let Fixture { driver, context, .. } = &cuda;
    let asked = [MemoryType, IsManaged, Context, Pool, RangeSize];
    let describe = |start: u64| {
        assert_eq!(attribute(driver, RangeStart, start + 5).unwrap(), Wide(start));
        let values = asked.map(|one| attribute(driver, one, start + 5).unwrap());
        assert_eq!(attributes(driver, &asked, start + 5).unwrap(), values);
        values
    };
    let (own, null) = (context.handle().into(), Wide(0));
    let default_pool = pool::Pool::default_of(driver, context.device()).handle().into();
    let registered = Host::pageable(&[0; 9]).address;
    allocating::register(context, pointer(registered), 9, RegisterFlags::empty()).unwrap();
    let managed = allocating::allocate_managed(context, 10, Attachment::Host).unwrap();
    let pooled = ordered::allocate(&cuda.stream(), 11).unwrap();

    assert_eq!(describe(upload(context, &[0; 7])), [Narrow(2), Narrow(0), own, null, Wide(7)]);
    assert_eq!(describe(Host::pinned(context, &[0; 8]).address), [Narrow(1), Narrow(0), own, null, Wide(8)]);
    assert_eq!(describe(registered), [Narrow(1), Narrow(0), own, null, Wide(9)]);
    assert_eq!(describe(managed), [Narrow(2), Narrow(1), own, null, Wide(10)]);
    assert_eq!(describe(pooled), [Narrow(2), Narrow(0), null, default_pool, Wide(11)]);
}

#[test]
fn the_single_call_refuses_what_the_plural_call_answers_with_null() {
    let Fixture { driver, context, .. } = &Fixture::new();
    let device = upload(context, &[0; 4]);
    let pageable = Host::pageable(&[0]).address;
    let cases: [(PointerAttribute, _, _); 6] = [
        (HostPointer, device, Wide(0)),
        (RangeSize, device + 4, Wide(0)),
        (MemoryType, pageable, Narrow(0)),
        (DevicePointer, pageable, Wide(0)),
        (IsManaged, 0, Narrow(0)),
        (DeviceOrdinal, pageable, Narrow(-2)),
    ];
    for (asked, address, null) in cases {
        assert_eq!(status(attribute(driver, asked, address)), Status::INVALID_VALUE);
        assert_eq!(attributes(driver, &[asked], address).unwrap(), [null]);
    }
}

#[test]
fn memory_of_another_device_has_no_pointer_for_this_ones_kernels() {
    let cuda = Fixture::with_devices(2);
    let address = upload(&cuda.context, &[0]);
    assert_eq!(attribute(&cuda.driver, DevicePointer, address).unwrap(), Wide(address));
    cuda.context_on(1);
    assert_eq!(status(attribute(&cuda.driver, DevicePointer, address)), Status::INVALID_VALUE);
    assert_eq!(attributes(&cuda.driver, &[DeviceOrdinal, AccessFlags], address).unwrap(), [Narrow(0); 2]);
}

#[test]
fn only_the_device_pointer_needs_a_current_context() {
    let Fixture { driver, context, .. } = &Fixture::new();
    let address = upload(context, &[0]);
    let ask = || [DevicePointer, MemoryType].map(|asked| status(attribute(driver, asked, address)));
    let codes = std::thread::scope(|scope| scope.spawn(ask).join().unwrap());
    assert_eq!(codes, [Status::INVALID_CONTEXT, Status::SUCCESS]);
}

#[test]
fn an_address_that_is_used_again_has_a_new_buffer_id() {
    let cuda = Fixture::new();
    let stream = cuda.stream();
    let [first, second] = [(); 2].map(|()| {
        let address = ordered::allocate(&stream, 4).unwrap();
        let id = attribute(&cuda.driver, BufferId, address).unwrap();
        ordered::free(&stream, address).unwrap();
        (address, id)
    });
    assert_eq!(first.0, second.0);
    assert_ne!(first.1, second.1);
}

#[test]
fn sync_memops_is_the_one_attribute_to_set_and_makes_a_set_wait() {
    let cuda = Fixture::new();
    let address = upload(&cuda.context, &[0; 4]);
    assert_eq!(status(set_attribute(&cuda.driver, IsManaged, 1, address)), Status::INVALID_VALUE);
    assert_eq!(status(set_attribute(&cuda.driver, SyncMemops, 1, address + 4)), Status::INVALID_VALUE);
    assert_eq!(attribute(&cuda.driver, SyncMemops, address).unwrap(), Narrow(0));
    set_attribute(&cuda.driver, SyncMemops, 1, address + 3).unwrap();
    assert_eq!(attribute(&cuda.driver, SyncMemops, address).unwrap(), Narrow(1));

    let stream = cuda.legacy_stream();
    let word = SetDescription { to: address, pitch: 0, value: 1, element_bytes: 4, width: 1, height: 1 };
    set(&stream, word, Form::Blocking).unwrap();
    assert!(stream.is_idle().unwrap());
}

#[test]
fn pinned_memory_keeps_its_flags() {
    let Fixture { context, .. } = &Fixture::new();
    let flags = HostAllocFlags::PORTABLE | HostAllocFlags::WRITE_COMBINED;
    let pinned = allocating::allocate_pinned(context, 8, flags).unwrap();
    assert_eq!(pinned_flags(context, pinned + 7).unwrap(), flags);
    assert_eq!(status(pinned_flags(context, upload(context, &[0]))), Status::INVALID_VALUE);
    assert_eq!(status(device_pointer(context, pinned, 1)), Status::INVALID_VALUE);
    assert_eq!(status(device_pointer(context, Host::pageable(&[0]).address, 0)), Status::INVALID_VALUE);
}

#[test]
fn an_address_that_two_devices_have_is_the_callers_or_is_refused() {
    let cuda = Fixture::with(|settings| {
        settings.selector = Some("reference,reference,reference".to_owned());
        settings.device.distinct_addresses = false;
    });
    let address = upload(&cuda.context, &[0]);
    assert_eq!(upload(&cuda.context_on(1), &[0]), address);
    assert_eq!(attribute(&cuda.driver, DeviceOrdinal, address).unwrap(), Narrow(1));
    cuda.context_on(2);
    assert_eq!(status(attribute(&cuda.driver, DeviceOrdinal, address)), Status::INVALID_VALUE);
}

#[test]
fn a_variable_is_memory_that_only_its_module_can_free() {
    let cuda = Fixture::new();
    let module = cuda.module(".global .u32 plain; .global .attribute(.managed) .u32 shared = 40;");
    let [plain, shared] = ["plain", "shared"].map(|name| module.global(name).unwrap().pointer);
    let describe = |address| attributes(&cuda.driver, &[IsManaged, HostPointer, RangeSize], address).unwrap();
    assert_eq!(describe(plain), [Narrow(0), Wide(0), Wide(4)]);
    assert_eq!(describe(shared), [Narrow(1), Wide(shared), Wide(4)]);
    assert_eq!(status(allocating::free(&cuda.driver, plain)), Status::INVALID_VALUE);
    Module::unload(module.handle()).unwrap();
    assert_eq!([plain, shared].map(describe), [[Narrow(0), Wide(0), Wide(0)]; 2]);
}
