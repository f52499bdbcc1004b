//! The runtime on discrete memory, and under a watchdog.

use ptxvk_runtime::{Error, Shape};

use super::{Gpu, launch, on};
use crate::support::both::kernel;

/// Runs a loop of so many iterations, of about ten instructions each, and counts the block in word 100.
fn busy(iterations: u32) -> String {
    let body = format!(
        "again: mad.lo.u32 %out, %out, %out, %r0; add.u32 %r0, %r0, 1; setp.lt.u32 %p0, %r0, {iterations}; @%p0 bra again;
        red.global.add.u32 [%data + 400], 1;
        setp.ne.u32 %p0, %out, 0; @%p0 ret;"
    );
    kernel("", &body)
}

/// Without its copy through staging memory, a write or a read has no way to a buffer here.
#[test]
fn copies_reach_memory_that_the_host_cannot() {
    on(Gpu::all(), |_, device| {
        let data: Vec<u32> = (0..3_000_000).collect();
        let (buffer, mut stream) =
            (device.allocate(size_of_val(&data[..]) as u64).unwrap(), device.stream().unwrap());
        assert_eq!(buffer.host_pointer(), None);
        assert!(buffer.address().is_multiple_of(4096));
        assert!(stream.read::<u32>(&buffer).unwrap().iter().all(|&word| word == 0));
        stream.write(&buffer, &data).unwrap();
        assert!(stream.read::<u32>(&buffer).unwrap() == data);

        let mapped = device.allocate_mapped(4).unwrap();
        assert_ne!(mapped.host_pointer().unwrap() as u64, mapped.address());
    });
}

#[test]
fn a_full_heap_is_an_error_and_freed_memory_serves_again() {
    on(["nvidia", "mali"].map(|profile| Gpu::new(profile).with("HEAP_MIB", 256)), |_, device| {
        for _ in 0..2 {
            let held: Vec<_> = std::iter::from_fn(|| device.allocate(20 << 20).ok()).take(100).collect();
            assert!((8..40).contains(&held.len()), "{} buffers", held.len());
            assert!(matches!(device.allocate(20 << 20), Err(Error::OutOfMemory(_))));
        }
    });
}

#[test]
fn more_buffers_than_the_device_has_allocations() {
    on([Gpu::new("nvk")], |_, device| {
        let held: Vec<_> = (0..10_000).map(|_| device.allocate(100).unwrap()).collect();
        let span =
            held.iter().map(|buffer| buffer.address() >> 20).collect::<std::collections::BTreeSet<_>>();
        assert!(span.len() < 8, "they lie in {} mebibytes", span.len());
    });
}

#[test]
fn a_buffer_past_the_devices_limit_is_refused() {
    // Its largest allocation is twice its largest buffer.
    on([Gpu::new("arc")], |_, device| {
        assert_eq!(device.info().limits.buffer_bytes, (4 << 30) - 4096);
        assert!(matches!(device.allocate(5 << 30), Err(Error::OutOfMemory(_))));
    });
}

#[test]
fn a_launch_that_is_longer_than_the_watchdog_allows_goes_in_slices() {
    on([Gpu::new("mali").with("STEP_NS", 500)], |_, device| {
        let kernel = device.load_ptx("k.ptx", &busy(100)).unwrap().kernel("k").unwrap();
        let (buffer, mut stream) = (device.allocate(404).unwrap(), device.stream().unwrap());
        let time = stream.time(|stream| stream.launch(&kernel, Shape::linear(6000, 1), &[(&buffer).into()]));
        // This is the simulated clock, which counts instructions.
        assert!(time.unwrap().as_secs() >= 2);
        assert_eq!(stream.read::<u32>(&buffer).unwrap()[100], 6000);
    });
}

#[test]
fn blocks_that_fit_the_device_together_can_wait_for_each_other() {
    on([Gpu::new("mali")], |_, device| {
        let body = "
            red.global.add.u32 [%data + 1024], 1;
        wait:
            ld.volatile.global.u32 %out, [%data + 1024]; setp.lt.u32 %p0, %out, 6 * 160; @%p0 bra wait;";
        let kernel = device.load_ptx("k.ptx", &kernel("", body)).unwrap().kernel("k").unwrap();
        assert_eq!(launch(&device, &kernel, Shape::linear(6, 160), &[0; 257]).unwrap()[0], 6 * 160);
    });
}

#[test]
fn the_watchdog_ends_a_block_that_is_too_long() {
    let said = on([Gpu::new("mali").with("STEP_NS", 500)], |_, device| {
        let kernel = device.load_ptx("k.ptx", &busy(u32::MAX)).unwrap().kernel("k").unwrap();
        assert!(matches!(
            launch(&device, &kernel, Shape::linear(1, 1), &[0; 101]),
            Err(Error::DeviceLost(_))
        ));
        assert!(matches!(device.allocate(4), Err(Error::DeviceLost(_))));
    });
    assert!(said.contains("the watchdog"), "{said}");
}

#[test]
fn multiprocessors_are_the_devices_own() {
    let counts = [("nvidia", 68), ("rdna3", 96), ("mali", 4)];
    on(counts.map(|(profile, _)| Gpu::new(profile)), |gpu, device| {
        assert!(counts.contains(&(gpu.profile, device.info().multiprocessors)));
    });
}
