use std::sync::Arc;

use abi::Status;
use abi::memory::pointer::{DEVICE_CPU, Location, LocationType};
use abi::memory::pool::PoolAttribute::*;
use abi::memory::pool::{Access, AccessDescription, PoolProperties};
use ptxvk_cuda_core::handles::Object;
use ptxvk_cuda_core::memory::allocating;
use ptxvk_cuda_core::memory::ordered::{allocate, allocate_from, free};
use ptxvk_cuda_core::memory::pool::Pool;
use ptxvk_cuda_core::submit::synchronize_stream;

use super::support::{Host, download, upload};
use crate::support::{Fixture, Gate, status};

const MIB: u64 = 1 << 20;

fn on_device(ordinal: i32) -> PoolProperties {
    PoolProperties::at(Location::of_device(ordinal))
}

fn pool_of(cuda: &Fixture, most_bytes: u64) -> Arc<Pool> {
    Pool::create(&cuda.driver, PoolProperties { most_bytes, ..on_device(0) }).unwrap()
}

#[test]
fn a_stream_has_its_freed_memory_back_at_once_and_another_only_after_the_free() {
    let cuda = Fixture::new();
    let (first, second) = (cuda.stream(), cuda.stream());
    let gate = Gate::hold(&first);
    let address = allocate(&first, MIB).unwrap();
    free(&first, address).unwrap();
    assert_eq!(allocate(&first, MIB).unwrap(), address);
    free(&first, address).unwrap();
    assert_ne!(allocate(&second, MIB).unwrap(), address);
    gate.open();
    first.wait().unwrap();
    assert_eq!(allocate(&second, MIB).unwrap(), address);
}

#[test]
fn a_full_pool_makes_a_stream_wait_for_anothers_free() {
    let cuda = Fixture::new();
    let (first, second) = (cuda.stream(), cuda.stream());
    let pool = pool_of(&cuda, MIB);
    let gate = Gate::hold(&first);
    let address = allocate_from(&pool, &first, MIB).unwrap();
    assert_eq!(status(allocate_from(&pool, &second, 1)), Status::OUT_OF_MEMORY);
    free(&first, address).unwrap();
    assert_eq!(allocate_from(&pool, &second, MIB).unwrap(), address);
    assert!(!second.is_idle().unwrap());
    gate.open();
    second.wait().unwrap();
}

#[test]
fn small_chunks_are_traded_for_a_large_one() {
    let cuda = Fixture::new();
    let stream = cuda.stream();
    let pool = pool_of(&cuda, 2 * MIB);
    for address in [(); 2].map(|()| allocate_from(&pool, &stream, MIB).unwrap()) {
        free(&stream, address).unwrap();
    }
    allocate_from(&pool, &stream, 2 * MIB).unwrap();
    assert_eq!(pool.reserve().attribute(ReservedHigh), 2 * MIB);
}

#[test]
fn random_allocations_never_overlap_and_all_is_released_in_the_end() {
    let cuda = Fixture::new();
    let streams = [cuda.stream(), cuda.stream()];
    let pool = pool_of(&cuda, 0);
    let mut random = fastrand::Rng::with_seed(7);
    let mut live = Vec::<std::ops::Range<u64>>::new();
    for _ in 0..2000 {
        let stream = &streams[random.usize(..2)];
        if live.len() > random.usize(..40) {
            free(stream, live.swap_remove(random.usize(..live.len())).start).unwrap();
            continue;
        }
        let limit = 2 << random.u32(..19);
        let bytes = random.u64(1..limit);
        let start = allocate_from(&pool, stream, bytes).unwrap();
        assert!(start.is_multiple_of(if bytes >= 64 << 10 { 4096 } else { 256 }));
        assert!(live.iter().all(|other| other.end <= start || start + bytes <= other.start));
        live.push(start..start + bytes);
    }
    assert_eq!(pool.reserve().attribute(Used), live.iter().map(|range| range.end - range.start).sum::<u64>());
    for range in live {
        allocating::free(&cuda.driver, range.start).unwrap();
    }
    cuda.context.wait().unwrap();
    pool.reserve().trim_to(&cuda.driver, 0);
    assert_eq!([Used, Reserved].map(|counter| pool.reserve().attribute(counter)), [0, 0]);
}

#[test]
fn memory_above_the_threshold_goes_at_a_wait_and_the_rest_at_a_trim() {
    let cuda = Fixture::new();
    let stream = cuda.stream();
    let pool = pool_of(&cuda, 0);
    pool.reserve().set_attribute(ReleaseThreshold, 3 * MIB).unwrap();
    for address in [(); 4].map(|()| allocate_from(&pool, &stream, MIB).unwrap()) {
        free(&stream, address).unwrap();
    }
    assert_eq!(pool.reserve().attribute(Reserved), 4 * MIB);
    synchronize_stream(&stream).unwrap();
    assert_eq!(pool.reserve().attribute(Reserved), 3 * MIB);
    pool.reserve().trim_to(&cuda.driver, MIB + 1);
    assert_eq!(pool.reserve().attribute(Reserved), 2 * MIB);
    allocate_from(&pool, &stream, 1).unwrap();
    pool.reserve().trim_to(&cuda.driver, 0);
    assert_eq!(pool.reserve().attribute(Reserved), MIB);
}

#[test]
fn counters_are_a_pools_own_and_their_marks_can_be_reset() {
    let cuda = Fixture::new();
    let stream = cuda.stream();
    let pool = pool_of(&cuda, 0);
    let switches = [ReuseFollowsEvents, ReuseIsOpportunistic, ReuseAddsDependencies];
    assert_eq!(switches.map(|switch| pool.reserve().attribute(switch)), [1; 3]);
    allocate(&stream, 5).unwrap();
    allocate_from(&pool, &stream, 10).unwrap();
    free(&stream, allocate_from(&pool, &stream, 2 * MIB).unwrap()).unwrap();
    synchronize_stream(&stream).unwrap();
    let counters =
        || [Used, UsedHigh, Reserved, ReservedHigh].map(|counter| pool.reserve().attribute(counter));
    assert_eq!(counters(), [10, 2 * MIB + 10, MIB, 3 * MIB]);
    for (counter, value) in [(Used, 0), (Reserved, 0), (UsedHigh, 1), (ReservedHigh, 1)] {
        assert_eq!(status(pool.reserve().set_attribute(counter, value)), Status::INVALID_VALUE);
    }
    pool.reserve().set_attribute(UsedHigh, 0).unwrap();
    pool.reserve().set_attribute(ReservedHigh, 0).unwrap();
    assert_eq!(counters(), [10, 10, MIB, MIB]);
}

#[test]
fn a_destroyed_pool_gives_way_to_the_default_and_its_memory_stays_until_freed() {
    let cuda = Fixture::with_devices(2);
    let Fixture { driver, context, .. } = &cuda;
    let stream = cuda.stream();
    let pool = pool_of(&cuda, 0);
    assert_eq!(status(pool.make_current(driver, &driver.devices()[1])), Status::INVALID_VALUE);
    pool.make_current(driver, context.device()).unwrap();
    let address = allocate(&stream, 4).unwrap();
    assert_eq!(pool.reserve().attribute(Used), 4);

    pool.destroy(driver).unwrap();
    assert_eq!(status(Pool::find(pool.handle())), Status::INVALID_VALUE);
    let current = Pool::current_of(driver, context.device());
    assert_eq!(current.handle(), Pool::default_of(driver, context.device()).handle());
    assert_eq!(status(current.destroy(driver)), Status::INVALID_VALUE);
    assert_eq!(download(&stream, address, 4), [0; 4]);
    assert_eq!([address; 2].map(|at| free(&stream, at).is_ok()), [true, false]);
}

#[test]
fn nothing_is_null_and_plain_memory_can_be_freed_in_order() {
    let cuda = Fixture::new();
    let stream = cuda.stream();
    assert_eq!(allocate(&stream, 0).unwrap(), 0);
    assert_eq!(status(allocate(&stream, u64::MAX)), Status::OUT_OF_MEMORY);
    let pointers = [0, upload(&cuda.context, &[0]), Host::pinned(&cuda.context, &[0]).address];
    assert_eq!(pointers.map(|at| free(&stream, at).is_ok()), [true, true, false]);
}

#[test]
fn properties_are_checked() {
    let cuda = Fixture::new();
    let create = |properties| status(Pool::create(&cuda.driver, properties));
    let current_node = Location { kind: LocationType::HostNumaCurrent.into(), id: 0 };
    assert_eq!(create(on_device(1)), Status::INVALID_VALUE);
    assert_eq!(create(PoolProperties::at(current_node)), Status::INVALID_VALUE);
    assert_eq!(
        create(PoolProperties { allocation_type: abi::Raw::new(0), ..on_device(0) }),
        Status::INVALID_VALUE
    );
    assert_eq!(create(PoolProperties { handle_types: 1, ..on_device(0) }), Status::NOT_SUPPORTED);
}

#[test]
fn only_a_pool_of_pinned_memory_can_be_opened_to_other_processors() {
    let cuda = Fixture::with_devices(2);
    let driver = &cuda.driver;
    let grant = |pool: &Pool, device, access: Access| {
        let description = AccessDescription { location: Location::of_device(device), access: access.into() };
        status(pool.set_access(driver, &[description]))
    };
    let accesses =
        |pool: &Pool| [DEVICE_CPU, 0, 1].map(|at| pool.access(driver, Location::of_device(at)).unwrap());
    let device_pool = pool_of(&cuda, 0);
    assert_eq!(grant(&device_pool, 0, Access::ReadWrite), Status::SUCCESS);
    assert_eq!(grant(&device_pool, 0, Access::None), Status::INVALID_VALUE);
    assert_eq!(grant(&device_pool, 1, Access::ReadWrite), Status::NOT_SUPPORTED);
    assert_eq!(accesses(&device_pool), [Access::None, Access::ReadWrite, Access::None]);

    let host_pool = Pool::create(driver, on_device(DEVICE_CPU)).unwrap();
    assert_eq!(grant(&host_pool, 0, Access::ReadWrite), Status::SUCCESS);
    assert_eq!(accesses(&host_pool), [Access::ReadWrite, Access::ReadWrite, Access::None]);
    let stream = cuda.stream();
    let host = Host::filled(allocate_from(&host_pool, &stream, 2).unwrap(), &[3, 4]);
    assert_eq!(download(&stream, host.address, 2), [3, 4]);
}
