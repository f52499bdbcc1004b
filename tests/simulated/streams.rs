//! The runtime while a submission stands still on its queue, and on several queues and devices.

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use ptxvk_runtime::translator::texture::{Descriptor, Element};
use ptxvk_runtime::{Buffer, Device, DeviceOptions, Error, Kernel, Shape, Stream, Texture};

use super::{Gpu, on};

/// Only so that a failure is no hang.
const PATIENCE: Duration = Duration::from_secs(120);

/// Each thread of either kernel adds one to a word.
const KERNELS: &str = "
    .version 7.0 .target sm_70 .address_size 64
    .global .u32 initialised = 5;
    .entry slow(.param .u64 total) { .reg .u64 %a; ld.param.u64 %a, [total]; red.global.add.u32 [%a], 1; }
    .entry quick(.param .u64 total) { .reg .u64 %a; ld.param.u64 %a, [total]; red.global.add.u32 [%a], 1; }";

/// Runs a body on GPUs whose submissions can be held.
fn with_holds(gpus: impl IntoIterator<Item = Gpu>, body: impl FnOnce(Device)) {
    let folder = tempfile::tempdir().unwrap();
    on(gpus.into_iter().map(|gpu| gpu.with("HOLDS", folder.path().display())), |_, device| {
        // The child has been told of its parent's folder, and would not live to remove this one.
        fs::remove_dir(folder.path()).unwrap();
        body(device);
    });
}

/// While it lives, no submission that launches a kernel starts.
struct Hold(PathBuf);

impl Hold {
    fn new(kernel: &str) -> Hold {
        let path =
            PathBuf::from(std::env::var("PTXVK_SIMULATOR_HOLDS").unwrap()).join(format!("{kernel}.run"));
        fs::write(&path, "").unwrap();
        Hold(path)
    }

    fn wait_until_reached(&self) {
        eventually(|| !fs::read(&self.0).unwrap().is_empty());
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        fs::remove_file(&self.0).unwrap();
    }
}

fn eventually(condition: impl Fn() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < PATIENCE);
        std::thread::sleep(Duration::from_millis(1));
    }
}

fn kernel(device: &Device, name: &str) -> Kernel {
    device.load_ptx("k.ptx", KERNELS).unwrap().kernel(name).unwrap()
}

fn add(stream: &mut Stream, kernel: &Kernel, blocks: u32, total: &Buffer) {
    stream.launch(kernel, Shape::linear(blocks, 1), &[total.into()]).unwrap();
}

fn read(stream: &mut Stream, buffer: &Buffer) -> u32 {
    stream.read(buffer).unwrap()[0]
}

#[test]
fn no_call_waits_for_a_kernel_that_is_running() {
    with_holds(["nvidia", "adreno"].map(Gpu::new), |device| {
        let (total, mut stream, mut idle) =
            (device.allocate(4).unwrap(), device.stream().unwrap(), device.stream().unwrap());
        let past = idle.record_timed().unwrap();
        past.wait().unwrap();
        let hold = Hold::new("slow");
        // A first launch, which goes in slices.
        add(&mut stream, &kernel(&device, "slow"), 5000, &total);
        hold.wait_until_reached();

        for allocate in [Device::allocate, Device::allocate_low, Device::allocate_mapped] {
            drop(allocate(&device, 40 << 20).unwrap());
        }
        let module = device.load_ptx("k.ptx", KERNELS).unwrap();
        let texels = device.allocate(20 << 20).unwrap();
        Texture::new(&device, &texels, &Descriptor::new(1, 1, 1, Element::U32)).unwrap();
        stream.write(&texels, &vec![7_u32; 5 << 20]).unwrap();
        add(&mut stream, &module.kernel("quick").unwrap(), 1, &module.variable("initialised").unwrap());
        let end = stream.record_timed().unwrap();
        assert!(!stream.is_idle().unwrap() && !end.is_done().unwrap());

        idle.wait_for(&past).unwrap();
        idle.record().unwrap().wait().unwrap();
        idle.wait().unwrap();

        drop(hold);
        assert_eq!(read(&mut stream, &total), 5000);
        assert_eq!(read(&mut stream, &texels.slice((20 << 20) - 4..).unwrap()), 7);
        assert_eq!(read(&mut stream, &module.variable("initialised").unwrap()), 6);
        assert!(end.time() > past.time());
    });
}

#[test]
fn streams_pass_a_held_one_on_other_queues() {
    with_holds(["nvidia", "rdna3"].map(Gpu::new), |device| {
        let (slow, quick) = (kernel(&device, "slow"), kernel(&device, "quick"));
        let [mut held, mut follower, mut free] = [(); 3].map(|()| device.stream().unwrap());
        let total = device.allocate(4).unwrap();
        let hold = Hold::new("slow");
        add(&mut held, &slow, 1, &total);
        follower.wait_for(&held.record().unwrap()).unwrap();
        add(&mut follower, &quick, 10, &total);
        hold.wait_until_reached();

        // New memory holds noise until it is zeroed, and that must pass too.
        let fresh = device.allocate(4).unwrap();
        add(&mut free, &quick, 3, &fresh);
        assert_eq!([read(&mut free, &fresh), read(&mut free, &total)], [3, 0]);
        drop(hold);
        assert_eq!(read(&mut follower, &total), 11);
    });
}

#[test]
fn an_event_does_not_wait_for_the_work_after_it() {
    with_holds(["nvidia", "adreno"].map(Gpu::new), |device| {
        let (slow, quick) = (kernel(&device, "slow"), kernel(&device, "quick"));
        let (total, mut stream) = (device.allocate(4).unwrap(), device.stream().unwrap());
        // Once both have been measured, they would share a batch.
        for _ in 0..3 {
            [&slow, &quick].into_iter().for_each(|kernel| add(&mut stream, kernel, 1, &total));
            stream.wait().unwrap();
        }
        let (all, hold) = (Hold::new("all"), Hold::new("slow"));
        (0..10).for_each(|_| add(&mut stream, &quick, 1, &total));
        let event = stream.record().unwrap();
        add(&mut stream, &slow, 1, &total);
        drop(all);
        event.wait().unwrap();
        hold.wait_until_reached();
        assert!(!stream.is_idle().unwrap());
    });
}

#[test]
fn a_long_backlog_behind_a_held_queue_drains_by_itself() {
    with_holds([Gpu::new("nvk")], |device| {
        let (slow, total) = (kernel(&device, "slow"), device.allocate_mapped(4).unwrap());
        let mut stream = device.stream().unwrap();
        let hold = Hold::new("slow");
        (0..10_000).for_each(|_| add(&mut stream, &slow, 1, &total));
        drop(hold);
        // SAFETY: the word is aligned and mapped.
        eventually(|| unsafe { total.host_pointer().unwrap().cast::<u32>().read_volatile() } == 10_000);
    });
}

/// The simulator loses the device if a kernel touches a Vulkan buffer that has been freed.
#[test]
fn memory_that_a_held_kernel_will_use_is_neither_freed_nor_reused() {
    with_holds([Gpu::new("nvidia")], |device| {
        let (mut stream, mut other) = (device.stream().unwrap(), device.stream().unwrap());
        let hold = Hold::new("slow");
        for bytes in [4, 129 << 20] {
            add(&mut stream, &kernel(&device, "slow"), 1, &device.allocate(bytes).unwrap());
        }
        let fresh = device.allocate(4).unwrap();
        assert_eq!(read(&mut other, &fresh), 0);
        drop(hold);
        assert_eq!(read(&mut stream, &fresh), 0);
    });
}

#[test]
fn a_lost_device_ends_every_wait_and_still_calls_the_host() {
    with_holds([Gpu::new("nvidia")], |device| {
        let (mut stream, mut follower) = (device.stream().unwrap(), device.stream().unwrap());
        let (tell, told) = std::sync::mpsc::channel();
        let hold = Hold::new("slow");
        stream.launch(&kernel(&device, "slow"), Shape::linear(5000, 1), &[256_u64.into()]).unwrap();
        let event = stream.record_timed().unwrap();
        follower.wait_for(&event).unwrap();
        follower.fill(&device.allocate(4).unwrap(), 1).unwrap();
        follower.call(move |error| tell.send(error.cloned()).unwrap()).unwrap();
        drop(hold);
        for result in [follower.wait(), event.wait(), stream.wait(), told.recv().unwrap().map_or(Ok(()), Err)]
        {
            assert!(matches!(result, Err(Error::DeviceLost(_))), "{result:?}");
        }
    });
}

#[test]
fn streams_are_cheap_and_work_on_a_full_heap() {
    on([Gpu::new("mali").with("HEAP_MIB", 128)], |_, device| {
        let mut streams: Vec<_> = (0..10_000).map(|_| device.stream().unwrap()).collect();
        let (buffer, data) = (device.allocate(40 << 20).unwrap(), Vec::from_iter(0..10_u32 << 20));
        let _rest: Vec<_> = std::iter::from_fn(|| device.allocate_mapped(1 << 20).ok()).collect();
        streams[0].write(&buffer, &data).unwrap();
        assert!(streams[0].read::<u32>(&buffer).unwrap() == data);
    });
}

#[test]
fn writes_that_use_up_the_staging_memory_leave_the_device_alive() {
    with_holds([Gpu::new("mali").with("HEAP_MIB", 128)], |device| {
        let (slow, total) = (kernel(&device, "slow"), device.allocate(4).unwrap());
        let buffer = device.allocate(64 << 10).unwrap();
        let mut streams = [(); 8].map(|()| device.stream().unwrap());
        let _rest: Vec<_> = std::iter::from_fn(|| device.allocate_mapped(64 << 10).ok()).collect();
        let hold = Hold::new("slow");
        add(&mut streams[0], &slow, 1, &total);
        let refusal = (0..).find_map(|_| streams[0].write(&buffer, &[1_u8; 64 << 10]).err());
        assert!(matches!(refusal, Some(Error::OutOfMemory(_))), "{refusal:?}");

        // Each needs a batch, and there is no memory for one.
        streams[1..].iter_mut().for_each(|stream| add(stream, &slow, 1, &total));
        drop(hold);
        streams.iter_mut().for_each(|stream| stream.wait().unwrap());
        assert_eq!(read(&mut streams[0], &total), 8);
    });
}

#[test]
fn devices_have_places_and_addresses_of_their_own() {
    on(["nvidia", "amd"].map(|profile| Gpu::new(profile).with("DEVICES", 2)), |_, _| {
        let devices = [0, 1].map(|index| {
            let mut options = DeviceOptions::default();
            options.selector = Some(index.to_string());
            options.distinct_addresses = true;
            Device::open_with(&options).unwrap()
        });
        assert_eq!(devices.each_ref().map(|device| device.info().pci_address.unwrap().bus), [1, 2]);
        assert_ne!(devices[0].info().uuid, devices[1].info().uuid);

        let mut host = [5_u32; 4];
        let mut buffers = Vec::new();
        for device in devices.iter().cycle().take(4) {
            buffers.extend([100, 20 << 20].map(|bytes| device.allocate(bytes).unwrap()));
            // SAFETY: the array outlives the buffers, and the stream is waited for.
            let imported = unsafe { device.import(host[1..].as_mut_ptr().cast(), 4) }.unwrap();
            add(&mut device.stream().unwrap(), &kernel(device, "quick"), 1, &imported);
            buffers.push(imported);
        }
        buffers.sort_by_key(Buffer::address);
        assert!(buffers.is_sorted_by(|one, next| one.address() + one.size() <= next.address()));
        drop(buffers);
        assert_eq!(host, [5, 9, 5, 5]);
    });
}
