//! The interpreter as a device: what goes on while a kernel runs, and its faults.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::sync::mpsc;

use ptxvk_device::{Device, Error, MemoryKind, Reference, Settings, Shape};
use ptxvk_translator::fault::FaultKind;

use crate::{fault, kernel, launch, read, word};

/// Says at `%b` that it has started, and runs until the word at `%a` is set.
const WAIT: &str =
    "st.volatile.u32 [%b], 1; again: ld.volatile.u32 %r, [%a]; setp.eq.u32 %p, %r, 0; @%p bra again;";

fn open() -> Reference {
    Reference::open(&Settings::default())
}

#[test]
fn other_streams_go_on_while_a_kernel_waits_for_the_host() {
    let device = open();
    let [busy, other] = [(); 2].map(|()| device.stream().unwrap());
    let [flag, started] = &[const { AtomicU32::new(0) }; 2];
    // SAFETY: both words outlive the kernel.
    let imports = [flag, started].map(|word| unsafe { device.import(word.as_ptr().cast(), 4) }.unwrap());
    launch(&*busy, &kernel(&device, WAIT), imports.each_ref().map(|import| import.pointer()));
    while started.load(SeqCst) == 0 {
        std::thread::yield_now();
    }

    let [from, to] = [word(&device), word(&device)];
    drop(word(&device));
    other.fill(&from, 5).unwrap();
    other.copy(&to, &from).unwrap();
    launch(&*other, &kernel(&device, "red.add.u64 [%a], %b;"), [to.pointer(), 1]);
    assert_eq!(read(&*other, &to).unwrap(), 0x5_0000_0006);

    assert!(!busy.is_idle().unwrap());
    flag.store(1, SeqCst);
    busy.wait().unwrap();
}

#[test]
fn a_copy_on_another_stream_ends_a_wait_in_device_memory() {
    let device = open();
    let [busy, other] = [(); 2].map(|()| device.stream().unwrap());
    let [flag, started] = [word(&device), word(&device)];
    launch(&*busy, &kernel(&device, WAIT), [flag.pointer(), started.pointer()]);
    while read(&*other, &started).unwrap() == 0 {}
    other.write(&flag, &[1]).unwrap();
    busy.wait().unwrap();
}

#[test]
fn the_atomics_of_two_launches_and_of_the_host_all_count() {
    let device = open();
    let total = AtomicU64::new(0);
    // SAFETY: the word outlives the kernels.
    let import = unsafe { device.import(total.as_ptr().cast(), 8) }.unwrap();
    let add = kernel(&device, "red.add.u64 [%a], %b;");
    let streams = [(); 2].map(|()| device.stream().unwrap());
    for stream in &streams {
        stream
            .launch(&add, Shape::linear(40, 100), [import.pointer(), 1].map(u64::to_le_bytes).as_flattened())
            .unwrap();
    }
    let mut own = 0;
    while !streams.iter().all(|stream| stream.is_idle().unwrap()) {
        total.fetch_add(1, SeqCst);
        own += 1;
    }
    assert_eq!(total.load(SeqCst), 8000 + own);
}

#[test]
fn memory_outlives_the_launches_that_were_queued_before_it_was_dropped() {
    let device = open();
    let stream = device.stream().unwrap();
    let store = kernel(&device, "st.u32 [%a], 1;");
    let memory = word(&device);
    let pointer = memory.pointer();
    let (release, held) = mpsc::channel();
    stream.call(Box::new(move |_| held.recv().unwrap())).unwrap();
    launch(&*stream, &store, [pointer, 0]);
    drop(memory);
    release.send(()).unwrap();
    stream.wait().unwrap();

    launch(&*stream, &store, [pointer, 0]);
    assert_eq!(fault(stream.wait()), FaultKind::WildAccess);
}

#[test]
fn an_import_has_no_padding_and_may_overlap_another() {
    let device = open();
    let stream = device.stream().unwrap();
    let mut bytes = [0_u8; 9];
    let start = bytes.as_mut_ptr();
    // SAFETY: the array outlives the work.
    let [whole, part] =
        unsafe { [device.import(start, 9).unwrap(), device.import(start.add(3), 2).unwrap()] };
    let store = kernel(&device, "st.u8 [%a], %b;");
    stream.write(&part, &[1, 2]).unwrap();
    launch(&*stream, &store, [whole.pointer() + 8, 7]);
    launch(&*stream, &store, [whole.pointer() + 9, 7]);
    assert_eq!(fault(stream.wait()), FaultKind::WildAccess);
    assert_eq!(bytes, [0, 0, 0, 1, 2, 0, 0, 0, 7]);
}

#[test]
fn faults_have_their_kinds() {
    let device = open();
    let stream = device.stream().unwrap();
    let memory = word(&device);
    for (body, kind) in [
        ("trap;", FaultKind::Trap),
        ("st.u32 [%a+64], 0;", FaultKind::WildAccess),
        ("st.shared.u32 [64], 0;", FaultKind::WildAccess),
        ("st.u32 [%a+2], 0;", FaultKind::MisalignedAccess),
        ("alloca.u64 %d, 0x7fffffff;", FaultKind::StackOverflow),
        (WAIT, FaultKind::EndlessWait),
    ] {
        launch(&*stream, &kernel(&device, body), [memory.pointer(), memory.pointer() + 4]);
        assert_eq!(fault(stream.wait()), kind, "{body}");
    }
    assert!(matches!(device.allocate(1 << 50, MemoryKind::Device), Err(Error::OutOfMemory(_))));
}

#[test]
fn what_is_another_devices_is_refused() {
    let [device, other] = [open(), open()];
    let stream = device.stream().unwrap();
    let _at_the_same_address = word(&device);
    assert!(matches!(stream.fill(&word(&other), 0), Err(Error::Invalid(_))));
    assert!(matches!(
        stream.launch(&kernel(&other, ""), Shape::linear(1, 1), &[0; 16]),
        Err(Error::Invalid(_))
    ));
}
