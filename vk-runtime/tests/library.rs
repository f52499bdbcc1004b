//! The runtime through its public interface, on the default device.

use ptxvk_runtime::translator::description::Description;
use ptxvk_runtime::translator::fault::FaultKind;
use ptxvk_runtime::translator::{self, Capability, Workaround};
use ptxvk_runtime::{Device, DeviceOptions, Error, Shape};

const KERNELS: &str = "
    .version 7.0
    .target sm_70
    .address_size 64
    .global .u32 total = 100;

    // Adds each block's number, counted from 1, to the total.
    .entry count() {
        .reg .u32 %n;
        mad.lo.u32 %n, %ctaid.z, %nctaid.y, %ctaid.y;
        mad.lo.u32 %n, %n, %nctaid.x, %ctaid.x;
        add.u32 %n, %n, 1;
        red.global.add.u32 [total], %n;
    }

    .entry spin(.param .u64 word, .param .u32 times) {
        .reg .pred %p;
        .reg .u32 %x, %times;
        .reg .u64 %word;
        ld.param.u64 %word, [word];
        ld.param.u32 %times, [times];
        ld.global.u32 %x, [%word];
    again:
        mad.lo.u32 %x, %x, 69069, 1;
        sub.u32 %times, %times, 1;
        setp.ne.u32 %p, %times, 0;
        @%p bra again;
        st.global.u32 [%word], %x;
    }";

fn spun(times: u32) -> u32 {
    (0..times).fold(0, |x: u32, _| x.wrapping_mul(69069).wrapping_add(1))
}

#[test]
fn copies_larger_than_the_staging_memory_arrive_whole() -> Result<(), Error> {
    let device = Device::open()?;
    let data: Vec<u32> = (0..5_000_000).collect();
    let (buffer, mut stream) = (device.allocate(4 * 5_000_002)?, device.stream()?);
    assert_eq!(buffer.address() % 256, 0);
    stream.write(&buffer.slice(4..)?, &data)?;
    assert!(stream.read::<u32>(&buffer)? == [&[0], &data[..], &[0]].concat());
    assert!(matches!(stream.write(&buffer.slice(12..)?, &data), Err(Error::Invalid(_))));
    assert!(stream.read::<u8>(&device.allocate(0)?)?.is_empty());
    assert!(matches!(device.allocate(u64::MAX), Err(Error::OutOfMemory(_))));
    Ok(())
}

#[test]
fn a_split_grid_runs_every_block_once_and_each_load_has_fresh_variables() -> Result<(), Error> {
    let device = Device::open()?;
    for _ in 0..2 {
        let (module, mut stream) = (device.load_ptx("kernels", KERNELS)?, device.stream()?);
        stream.launch(&module.kernel("count")?, Shape::new([70_000, 2, 2], [1, 1, 1]), &[])?;
        assert_eq!(
            stream.read::<u32>(&module.variable("total")?)?,
            [(100 + 280_000_u64 * 280_001 / 2) as u32]
        );
    }
    Ok(())
}

#[test]
fn what_is_dropped_outlives_the_work_that_uses_it() -> Result<(), Error> {
    let mut options = DeviceOptions::default();
    options.low_arena_bytes = 1024;
    let device = Device::open_with(&options)?;
    let (first, mut stream) = (device.allocate_low(512)?, device.stream()?);
    let (gate, closed) = std::sync::mpsc::channel::<()>();
    stream.call(move |_| assert!(closed.recv().is_err()))?;
    stream.launch(
        &device.load_ptx("kernels", KERNELS)?.kernel("spin")?,
        Shape::linear(1, 1),
        &[(&first).into(), 5_u32.into()],
    )?;
    drop(first);
    assert!(matches!(device.allocate_low(512), Err(Error::OutOfMemory(_))));
    drop(gate);
    stream.wait()?;
    assert_eq!(stream.read::<u8>(&device.allocate_low(768)?)?, [0; 768]);
    Ok(())
}

/// `PTXVK_LAUNCHES` asks for a soak.
#[test]
fn streams_work_from_several_threads() -> Result<(), Error> {
    let soak: Option<u32> = std::env::var("PTXVK_LAUNCHES").ok().map(|count| count.parse().unwrap());
    let (device, loads) = (Device::open()?, soak.unwrap_or(400) / 400);
    let work = || -> Result<(), Error> {
        for _ in 0..loads {
            let kernel = device.load_ptx("kernels", KERNELS)?.kernel("spin")?;
            let (word, mut stream) = (device.allocate(4)?, device.stream()?);
            let arguments = [(&word).into(), 3_u32.into()];
            (0..100).try_for_each(|_| stream.launch(&kernel, Shape::linear(1, 1), &arguments))?;
            assert_eq!(stream.read::<u32>(&word)?, [spun(300)]);
        }
        // As many again without a wait, so that the host runs ahead of the device.
        let kernel = device.load_ptx("kernels", KERNELS)?.kernel("spin")?;
        let (word, mut stream) = (device.allocate(4)?, device.stream()?);
        let arguments = [(&word).into(), 3_u32.into()];
        (0..100 * loads).try_for_each(|_| stream.launch(&kernel, Shape::linear(1, 1), &arguments))?;
        assert_eq!(stream.read::<u32>(&word)?, [spun(300 * loads)]);
        Ok(())
    };
    let round = || {
        std::thread::scope(|scope| {
            [(); 4].map(|()| scope.spawn(work)).into_iter().try_for_each(|thread| thread.join().unwrap())
        })
    };
    round()?;
    if soak.is_some() {
        let resident = || -> u64 {
            std::fs::read_to_string("/proc/self/statm").unwrap().split(' ').nth(1).unwrap().parse().unwrap()
        };
        // How far the host runs ahead varies, so one round may not have filled the queues.
        round()?;
        let before = resident();
        round()?;
        round()?;
        let after = resident();
        assert!(after < before + before / 10, "{before} pages have become {after}");
    }
    Ok(())
}

#[test]
fn a_long_loop_runs_to_its_end_or_is_reported() -> Result<(), Error> {
    let device = Device::open()?;
    let (word, mut stream) = (device.allocate(4)?, device.stream()?);
    let kernel = device.load_ptx("kernels", KERNELS)?.kernel("spin")?;
    stream.launch(&kernel, Shape::linear(1, 1), &[(&word).into(), 100_000_u32.into()])?;
    match (stream.read::<u32>(&word), device.target().workarounds.contains(&Workaround::LoopBudget)) {
        (Ok(result), false) => assert_eq!(result, [spun(100_000)]),
        (Err(Error::Fault { kernel, fault, .. }), true) => {
            assert_eq!((&*kernel, fault.kind), ("spin", FaultKind::LoopCutShort))
        }
        other => panic!("{other:?}"),
    }
    stream.wait()
}

#[test]
fn a_stored_kernel_runs_if_its_assumptions_hold() -> Result<(), Error> {
    let device = Device::open()?;
    let portable = translator::Module::parse("kernels", KERNELS)?.translate("spin", &Default::default())?;
    let load = |description| {
        device
            .load_translated(vec![translator::Kernel::new(portable.spirv.clone(), description)])?
            .kernel("spin")
    };
    let stored = Description::from_json(&portable.description.to_json()).unwrap();

    let (word, mut stream) = (device.allocate(4)?, device.stream()?);
    stream.launch(&load(stored.clone())?, Shape::linear(1, 1), &[(&word).into(), 9_u32.into()])?;
    assert_eq!(stream.read::<u32>(&word)?, [spun(9)]);

    // One lavapipe lacks the first, and the other the second.
    let mut demanding = stored.clone();
    demanding.requires.extend([Capability::FusedFma32, Capability::Subnormals32]);
    assert_eq!(
        matches!(load(demanding.clone()), Err(Error::Unsupported(_))),
        !demanding.requires.is_subset(&device.target().capabilities)
    );
    let mut careless = stored;
    careless.workarounds.clear();
    assert_eq!(matches!(load(careless), Err(Error::Unsupported(_))), !device.target().workarounds.is_empty());
    Ok(())
}

#[test]
fn a_launch_that_does_not_fit_is_refused() -> Result<(), Error> {
    let (device, other) = (Device::open()?, Device::open()?);
    let (kernel, word, foreign) =
        (device.load_ptx("kernels", KERNELS)?.kernel("spin")?, device.allocate(4)?, other.allocate(4)?);
    let (one, mut stream) = (Shape::linear(1, 1), device.stream()?);
    for (shape, arguments, cause) in [
        (one, vec![(&word).into()], "takes 2 arguments, not 1"),
        (one, vec![(&word).into(), 1_u64.into()], "4 bytes for `times`, not 8"),
        (one, vec![(&foreign).into(), 1_u32.into()], "another device"),
        (Shape::new([1, 70_000, 1], [1, 1, 1]), vec![], "grid of [1, 70000, 1] is too large"),
        (Shape::linear(0, 1), vec![], "no threads"),
    ] {
        let message = stream.launch(&kernel, shape, &arguments).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
    Ok(())
}

/// The first launch goes in slices, which end in the middle of rows and planes. The later ones may go whole.
#[test]
fn a_grid_in_slices_runs_every_block_once() -> Result<(), Error> {
    let device = Device::open()?;
    let (module, mut stream) = (device.load_ptx("kernels", KERNELS)?, device.stream()?);
    let kernel = module.kernel("count")?;
    let blocks: u32 = 37 * 11 * 5;
    for launches in 1..=3 {
        stream.launch(&kernel, Shape::new([37, 11, 5], [64, 1, 1]), &[])?;
        let total = 100 + launches * 64 * (blocks * (blocks + 1) / 2);
        assert_eq!(stream.read::<u32>(&module.variable("total")?)?, [total]);
    }
    Ok(())
}

#[test]
fn memory_is_zeroed_again_when_it_is_reused() -> Result<(), Error> {
    let device = Device::open()?;
    let mut stream = device.stream()?;
    for allocate in [Device::allocate, Device::allocate_low, Device::allocate_mapped] {
        let (kept, dirty) = (allocate(&device, 1000)?, allocate(&device, 1000)?);
        stream.fill(&kept, u32::MAX)?;
        stream.fill(&dirty, u32::MAX)?;
        stream.wait()?;
        let address = dirty.address();
        drop(dirty);

        // It is dropped before the copy runs, and so before it has been zeroed.
        let fresh = allocate(&device, 1000)?;
        assert_eq!(fresh.address(), address);
        stream.copy(&fresh.slice(..500)?, &kept)?;
        drop(fresh);
        assert_eq!(stream.read::<u8>(&kept)?, [[0; 500], [0xff; 500]].concat());
    }
    Ok(())
}

#[test]
fn many_small_allocations_keep_apart_and_large_ones_start_on_a_page() -> Result<(), Error> {
    let device = Device::open()?;
    let mut buffers = Vec::new();
    for index in 0..150_000 {
        buffers.push(device.allocate(4 + index % 700)?);
        if index % 3 == 0 {
            buffers.swap_remove(index as usize / 2);
        }
    }
    buffers.sort_by_key(|buffer| buffer.address());
    assert!(buffers.iter().all(|buffer| buffer.address() % 256 == 0));
    assert!(buffers.is_sorted_by(|one, next| one.address() + one.size() <= next.address()));
    for bytes in [64 << 10, 3_000_000, 20 << 20] {
        assert_eq!(device.allocate(bytes)?.address() % 4096, 0);
        assert_eq!(device.allocate_mapped(bytes)?.address() % 4096, 0);
    }
    Ok(())
}

/// Programs count on these, and a private field can take them away.
#[test]
fn handles_keep_their_auto_traits() {
    use std::panic::{RefUnwindSafe, UnwindSafe};

    use ptxvk_runtime::{Argument, Buffer, DeviceInfo, Event, Kernel, Module, Stream, Texture};

    fn has_them<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe>() {}
    has_them::<(Device, DeviceInfo, DeviceOptions, Error, Shape)>();
    has_them::<(Argument, Buffer, Event, Kernel, Module, Stream, Texture)>();
}
