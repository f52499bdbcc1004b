//! Streams, events and host functions, on the default device. A blocked host function keeps work unfinished.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::sync::{LazyLock, Mutex, mpsc};
use std::time::{Duration, Instant};

use ptxvk_runtime::translator::fault::FaultKind;
use ptxvk_runtime::translator::texture::{Descriptor, Element};
use ptxvk_runtime::translator::{self, Workaround};
use ptxvk_runtime::{
    Buffer, Device, DeviceOptions, Error, Kernel, KernelOptions, Result, Rows, Shape, Stream, Texture,
};

const KERNELS: &str = include_str!("streams.ptx");

/// Only so that a failure is no hang.
const PATIENCE: Duration = Duration::from_secs(120);

static DEVICE: LazyLock<Device> = LazyLock::new(|| Device::open().unwrap());

fn kernel(device: &Device, name: &str) -> Kernel {
    device.load_ptx("streams.ptx", KERNELS).unwrap().kernel(name).unwrap()
}

fn one() -> Shape {
    Shape::linear(1, 1)
}

/// Holds a stream until it is dropped.
struct Gate {
    _open: mpsc::Sender<()>,
}

fn hold(stream: &mut Stream) -> Gate {
    let (open, closed) = mpsc::channel();
    stream
        .call(move |_| assert_eq!(closed.recv_timeout(PATIENCE), Err(mpsc::RecvTimeoutError::Disconnected)))
        .unwrap();
    Gate { _open: open }
}

fn word(mapped: &Buffer, index: usize) -> &AtomicU32 {
    assert!(4 * index < mapped.size() as usize);
    // SAFETY: the word is aligned, and mapped for as long as the buffer lives.
    unsafe { AtomicU32::from_ptr(mapped.host_pointer().unwrap().cast::<u32>().add(index)) }
}

fn eventually(condition: impl Fn() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < PATIENCE);
        std::thread::sleep(Duration::from_millis(1));
    }
}

fn fault_kind<T>(result: Result<T>) -> Option<FaultKind> {
    match result {
        Ok(_) => None,
        Err(Error::Fault { fault, .. }) => Some(fault.kind),
        Err(other) => panic!("{other}"),
    }
}

#[test]
fn work_starts_without_another_call() -> Result<()> {
    let (count, total, mut stream) = (kernel(&DEVICE, "count"), DEVICE.allocate_mapped(4)?, DEVICE.stream()?);
    for _ in 0..100 {
        stream.launch(&count, Shape::linear(300, 64), &[(&total).into()])?;
    }
    eventually(|| word(&total, 0).load(SeqCst) == 100 * 300 * 64);
    Ok(())
}

#[test]
fn a_held_stream_takes_every_kind_of_work_and_holds_up_no_other() -> Result<()> {
    let (mut held, mut other) = (DEVICE.stream()?, DEVICE.stream()?);
    let gate = hold(&mut held);
    let (total, large) = (DEVICE.allocate(4)?, DEVICE.allocate(20 << 20)?);
    let (count, print, stash) =
        (kernel(&DEVICE, "count"), kernel(&DEVICE, "print"), kernel(&DEVICE, "stash"));

    // The first goes in slices, and the others outnumber a full backlog.
    held.launch(&count, Shape::linear(2000, 64), &[(&total).into()])?;
    for _ in 0..10_000 {
        held.launch(&count, one(), &[(&total).into()])?;
    }
    for number in 1..=3_u32 {
        held.launch(&print, one(), &[number.into()])?;
        // No device has this much shared memory, so each needs more scratch.
        held.launch(&stash, Shape::linear(3_u32.pow(number), 1).with_shared(200_000), &[(&total).into()])?;
    }
    let data: Vec<u32> = (0..5 << 20).collect();
    held.write(&large, &data)?;
    let end = held.record()?;

    assert_eq!(other.read::<u32>(&total)?, [0]);
    assert!(!held.is_idle()? && !end.is_done()?);
    drop(gate);
    end.wait()?;
    assert!(held.is_idle()?);
    assert_eq!(held.take_printed().bytes, b"1,2,3,");
    assert_eq!(other.read::<u32>(&total)?, [2000 * 64 + 10_000 + 3 + 9 + 27]);
    assert!(other.read::<u32>(&large)? == data);
    Ok(())
}

#[test]
fn an_event_orders_streams_of_one_device_or_of_two() -> Result<()> {
    let second_device = Device::open()?;
    for device in [&*DEVICE, &second_device] {
        let (mut first, mut second, mut bystander) = (DEVICE.stream()?, device.stream()?, device.stream()?);
        let (early, late) = (DEVICE.allocate_mapped(4)?, device.allocate(4)?);
        let gate = hold(&mut first);
        first.fill(&early, 1)?;
        let event = first.record()?;
        let _later_gate = hold(&mut first);
        second.wait_for(&event)?;
        second.fill(&late, 2)?;

        assert_eq!(bystander.read::<u32>(&late)?, [0]);
        assert!(!second.is_idle()?);
        drop(gate);
        assert_eq!(second.read::<u32>(&late)?, [2]);
        assert!(event.is_done()? && !first.is_idle()?);
        assert_eq!(word(&early, 0).load(SeqCst), 1);
    }
    Ok(())
}

#[test]
fn two_streams_take_turns_by_events() -> Result<()> {
    let (step, state) = (kernel(&DEVICE, "step"), DEVICE.allocate(4)?);
    let mut streams = [DEVICE.stream()?, DEVICE.stream()?];
    let mut last = streams[0].record()?;
    for turn in 0..1000_u32 {
        let stream = &mut streams[turn as usize % 2];
        stream.wait_for(&last)?;
        stream.launch(&step, one(), &[(&state).into(), turn.into()])?;
        last = stream.record()?;
    }
    let expected = (0..1000).fold(0, |state: u32, turn| state.wrapping_mul(69069).wrapping_add(turn));
    assert_eq!(streams[1].read::<u32>(&state)?, [expected]);
    Ok(())
}

#[test]
fn timed_events_ascend_and_count_a_pause_between_them() -> Result<()> {
    const PAUSE: Duration = Duration::from_millis(20);
    let mut stream = DEVICE.stream()?;
    let gate = hold(&mut stream);
    let start = stream.record_timed()?;
    stream.call(|_| std::thread::sleep(PAUSE))?;
    let (end, untimed) = (stream.record_timed()?, stream.record()?);
    assert_eq!(start.time(), None);
    drop(gate);
    untimed.wait()?;
    assert!(end.time().unwrap() - start.time().unwrap() >= PAUSE);
    assert_eq!(untimed.time(), None);
    Ok(())
}

#[test]
fn a_host_function_runs_in_its_turn_on_another_thread() -> Result<()> {
    let (step, state, mut stream) = (kernel(&DEVICE, "step"), DEVICE.allocate_mapped(4)?, DEVICE.stream()?);
    let (caller, shared) = (std::thread::current().id(), state.clone());
    stream.fill(&state, 1)?;
    stream.call(move |fault| {
        assert!(fault.is_none() && std::thread::current().id() != caller);
        word(&shared, 0).fetch_add(1, SeqCst);
    })?;
    stream.launch(&step, one(), &[(&state).into(), 0_u32.into()])?;
    assert_eq!(stream.read::<u32>(&state)?, [2 * 69069]);
    Ok(())
}

#[test]
fn a_host_function_has_the_stack_of_a_c_thread() -> Result<()> {
    let mut stream = DEVICE.stream()?;
    stream.call(|_| assert_eq!(std::hint::black_box(&mut [1_u8; 3 << 20]).last(), Some(&1)))?;
    stream.wait()
}

#[test]
fn a_host_function_that_goes_wrong_is_an_error() -> Result<()> {
    let mut stream = DEVICE.stream()?;
    let mut own = stream.share();
    stream.call(move |_| assert!(matches!(own.wait(), Err(Error::Invalid(_)))))?;
    stream.wait()?;
    stream.call(|_| std::panic::resume_unwind(Box::new(())))?;
    assert!(stream.wait().unwrap_err().to_string().contains("panicked"));
    stream.wait()
}

#[test]
fn a_fault_is_seen_by_what_follows_it_and_reported_once() -> Result<()> {
    let (mut stream, mut follower) = (DEVICE.stream()?, DEVICE.stream()?);
    let gate = hold(&mut stream);
    stream.fill(&DEVICE.allocate(4)?, 0)?;
    let before = stream.record()?;
    stream.launch(&kernel(&DEVICE, "fail"), one(), &[])?;
    let after = stream.record()?;
    let (tell, told) = mpsc::channel();
    stream.call(move |fault| tell.send(fault.cloned()).unwrap())?;
    follower.wait_for(&after)?;
    drop(gate);

    assert_eq!(fault_kind(after.wait()), Some(FaultKind::Trap));
    assert_eq!(fault_kind(before.wait()), None);
    assert_eq!(fault_kind(follower.wait()), None);
    assert!(matches!(told.recv().unwrap(), Some(Error::Fault { .. })));
    assert_eq!(fault_kind(stream.wait()), Some(FaultKind::Trap));
    assert_eq!(fault_kind(stream.wait()), None);
    assert_eq!(fault_kind(after.is_done()), Some(FaultKind::Trap));
    assert_eq!(fault_kind(stream.record()?.wait()), None);
    Ok(())
}

#[test]
fn only_the_first_handle_waits_when_it_is_dropped() -> Result<()> {
    let total = DEVICE.allocate_mapped(4)?;
    let mut stream = DEVICE.stream()?;
    stream.fill(&total, 1)?;
    drop(stream);
    assert_eq!(word(&total, 0).load(SeqCst), 1);

    let mut shared = DEVICE.stream()?.share();
    let gate = hold(&mut shared);
    shared.fill(&total, 2)?;
    drop(shared);
    drop(gate);
    eventually(|| word(&total, 0).load(SeqCst) == 2);
    Ok(())
}

#[test]
fn threads_share_a_stream_while_one_waits_for_it() -> Result<()> {
    let (count, total, mut stream) = (kernel(&DEVICE, "count"), DEVICE.allocate(4)?, DEVICE.stream()?);
    let gate = hold(&mut stream);
    let work = |index| -> Result<()> {
        let mut own = stream.share();
        (0..500).try_for_each(|_| own.launch(&count, one(), &[(&total).into()]))?;
        if index == 0 { own.wait() } else { Ok(()) }
    };
    std::thread::scope(|scope| {
        let [waiter, others @ ..] = [0, 1, 2, 3].map(|index| scope.spawn(move || work(index)));
        others.into_iter().try_for_each(|thread| thread.join().unwrap())?;
        drop(gate);
        waiter.join().unwrap()
    })?;
    assert_eq!(stream.read::<u32>(&total)?, [2000]);
    Ok(())
}

#[test]
fn a_held_launch_keeps_only_the_memory_that_it_may_use() -> Result<()> {
    let mut options = DeviceOptions::default();
    options.low_arena_bytes = 4096;
    let device = Device::open_with(&options)?;
    let (count, mut held, mut busy) = (kernel(&device, "count"), device.stream()?, device.stream()?);
    let early = device.allocate_low(2048)?;
    let gate = hold(&mut held);
    held.launch(&count, one(), &[(&early).into()])?;
    drop(early);
    for _ in 0..20 {
        let passing = device.allocate_low(1024)?;
        busy.launch(&count, one(), &[(&passing).into()])?;
        drop(passing);
        busy.wait()?;
    }
    assert!(matches!(device.allocate_low(2048), Err(Error::OutOfMemory(_))));
    drop(gate);
    held.wait()?;
    device.allocate_low(3072).map(drop)
}

#[test]
fn a_host_function_keeps_mapped_memory() -> Result<()> {
    let device = Device::open()?;
    let (mapped, mut stream) = (device.allocate_mapped(4)?, device.stream()?);
    let address = mapped.address();
    let gate = hold(&mut stream);
    drop(mapped);
    assert_ne!(device.allocate_mapped(4)?.address(), address);
    drop(gate);
    stream.wait()?;
    assert_eq!(device.allocate_mapped(4)?.address(), address);
    Ok(())
}

#[test]
fn rows_are_copied_between_pitches() -> Result<()> {
    let mut stream = DEVICE.stream()?;
    let source: Vec<u8> = (0..50_000_u32).map(|index| (index % 251) as u8).collect();
    let from = DEVICE.allocate(source.len() as u64)?;
    stream.write(&from, &source)?;
    for (width, count, from_pitch, to_pitch) in
        [(3, 5000, 7, 5), (4, 9, 0, 6), (8, 8, 8, 8), (0, 3, 1, 1), (5, 0, 9, 9)]
    {
        let to = DEVICE.allocate(30_000)?;
        stream.copy_rows(&from, &to, Rows { width, count, from_pitch, to_pitch })?;
        let mut expected = vec![0; 30_000];
        for (row, column) in (0..count).flat_map(|row| (0..width).map(move |column| (row, column))) {
            expected[(row * to_pitch + column) as usize] = source[(row * from_pitch + column) as usize];
        }
        assert!(stream.read::<u8>(&to)? == expected);
    }

    let rows = Rows { width: 2, count: 2, from_pitch: 4, to_pitch: 4 };
    stream.copy_rows(&from, &from.slice(2..)?, rows)?;
    assert_eq!(stream.read::<u8>(&from.slice(..8)?)?, [0, 1, 0, 1, 4, 5, 4, 5]);
    for (to, rows) in [(from.slice(3..)?, rows), (from.slice(2..)?, Rows { count: u64::MAX, ..rows })] {
        assert!(matches!(stream.copy_rows(&from, &to, rows), Err(Error::Invalid(_))));
    }
    Ok(())
}

#[test]
fn imported_memory_is_reached_at_any_alignment() -> Result<()> {
    let mut host = vec![0_u32; 5000];
    let start = host.as_mut_ptr().cast::<u8>().wrapping_add(4099);
    // SAFETY: the vector outlives the buffer and the stream.
    let imported = match unsafe { DEVICE.import(start, 9001) } {
        Err(Error::Unsupported(_)) if !DEVICE.info().imports_host_memory => return Ok(()),
        result => result?,
    };
    assert_eq!(imported.host_pointer(), Some(start));
    let (copy, mut stream) = (DEVICE.allocate(9001)?, DEVICE.stream()?);
    stream.fill(&imported, 0x0101_0101)?;
    stream.launch(&kernel(&DEVICE, "count"), Shape::linear(1, 2), &[(&imported.slice(1..)?).into()])?;
    stream.copy(&imported, &copy)?;
    let mut expected = vec![1; 9001];
    expected[1] = 3;
    assert!(stream.read::<u8>(&copy)? == expected);
    drop((stream, imported));
    assert!(bytemuck::cast_slice::<_, u8>(&host)[4098..][..9003] == [&[0], &expected[..], &[0]].concat());
    // SAFETY: nothing is imported.
    assert!(matches!(unsafe { DEVICE.import(start, 0) }, Err(Error::Invalid(_))));
    Ok(())
}

#[test]
fn a_texture_is_bound_in_stream_order() -> Result<()> {
    let module = DEVICE.load_ptx("streams.ptx", KERNELS)?;
    let (fetch, out, mut stream) = (module.kernel("fetch")?, DEVICE.allocate(12)?, DEVICE.stream()?);
    let gate = hold(&mut stream);
    for index in 0..3 {
        let texels = DEVICE.allocate(4)?;
        stream.fill(&texels, 10 + index)?;
        let texture = Texture::new(&DEVICE, &texels, &Descriptor::new(1, 1, 1, Element::U32))?;
        module.bind_texture_on(&mut stream, "image", &texture)?;
        stream.launch(&fetch, one(), &[(&out.slice(4 * u64::from(index)..)?).into()])?;
    }
    drop(gate);
    assert_eq!(stream.read::<u32>(&out)?, [10, 11, 12]);
    Ok(())
}

/// A module with a managed variable keeps its references in mapped memory, if the device is unified.
#[test]
fn the_last_binding_holds_whichever_call_made_it() -> Result<()> {
    let module =
        DEVICE.load_ptx("streams.ptx", &format!("{KERNELS} .global .attribute(.managed) .u32 managed;"))?;
    let (fetch, out, mut stream) = (module.kernel("fetch")?, DEVICE.allocate(4)?, DEVICE.stream()?);
    let mut texture = |texel| {
        let texels = DEVICE.allocate(4)?;
        stream.fill(&texels, texel)?;
        Texture::new(&DEVICE, &texels, &Descriptor::new(1, 1, 1, Element::U32))
    };
    let (first, last) = (texture(1)?, texture(2)?);
    for _ in 0..20 {
        stream.wait()?;
        module.bind_texture("image", &first)?;
        module.bind_texture_on(&mut stream, "image", &last)?;
        stream.launch(&fetch, one(), &[(&out).into()])?;
        assert_eq!(stream.read::<u32>(&out)?, [2]);
    }
    Ok(())
}

#[test]
fn a_kernel_has_a_stack_of_its_own() -> Result<()> {
    let (module, mut stream) = (DEVICE.load_ptx("streams.ptx", KERNELS)?, DEVICE.stream()?);
    let mut options = KernelOptions::default();
    for (stack_bytes, fault) in [(64, Some(FaultKind::StackOverflow)), (2048, None)] {
        options.stack_bytes = Some(stack_bytes);
        stream.launch_packed(&module.kernel_with("deep", &options)?, one(), &1024_u32.to_le_bytes())?;
        assert_eq!(fault_kind(stream.wait()), fault);
    }
    assert!(matches!(stream.launch_packed(&module.kernel("deep")?, one(), &[0; 5]), Err(Error::Invalid(_))));

    let stored = translator::Module::parse("streams.ptx", KERNELS)?.translate("deep", &DEVICE.options())?;
    assert!(matches!(
        DEVICE.load_translated(vec![stored])?.kernel_with("deep", &options),
        Err(Error::Unsupported(_))
    ));
    Ok(())
}

#[test]
fn a_running_kernel_talks_to_the_host() -> Result<()> {
    // It has the device to itself, since nothing passes it on one queue.
    let device = Device::open()?;
    let (words, mut stream) = (device.allocate_mapped(8)?, device.stream()?);
    let total = device.allocate(4)?;
    let mut unused = vec![kernel(&device, "step")];
    unused[0].prepare(one())?;
    stream.launch(&kernel(&device, "ask"), one(), &[(&words).into()])?;
    eventually(|| word(&words, 0).load(SeqCst) > 0);
    if device.target().workarounds.contains(&Workaround::LoopBudget) {
        assert_eq!(fault_kind(stream.wait()), Some(FaultKind::LoopCutShort));
        return Ok(());
    }
    for question in 1..=3 {
        eventually(|| word(&words, 0).load(SeqCst) == question);
        drop(device.allocate(1 << 20)?);
        // A kernel is compiled, and another destroyed, meanwhile.
        stream.launch(&kernel(&device, "count"), one(), &[(&total).into()])?;
        unused.pop();
        assert!(!stream.is_idle()?);
        word(&words, 1).store(question, SeqCst);
    }
    assert_eq!(stream.read::<u32>(&total)?, [3]);
    Ok(())
}

/// What a child process leaves with.
const STATUS: i32 = 42;

/// Runs a test again in a child, and gives what that has printed. In the child it gives nothing.
fn output_of_child(test: &str) -> Option<String> {
    const CHILD: &str = "PTXVK_TEST_EXITS";
    if std::env::var_os(CHILD).is_some() {
        return None;
    }
    let mut child = std::process::Command::new(std::env::current_exe().unwrap());
    child.args(["--exact", "--nocapture", test]).env(CHILD, "");
    // The validation layer's own destructors have run before the test's exit handler does.
    let output = child.env_remove("VK_INSTANCE_LAYERS").output().unwrap();
    assert_eq!(output.status.code(), Some(STATUS), "{output:?}");
    Some(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// The handler stands for the destructors of a driver that only the second device has brought to life.
#[test]
fn work_stops_before_the_exit_handlers_of_any_device_run() -> Result<()> {
    static HELD: Mutex<Option<(Gate, Buffer)>> = Mutex::new(None);
    extern "C" fn at_exit() {
        let (gate, mapped) = HELD.lock().unwrap().take().unwrap();
        drop(gate);
        std::thread::sleep(Duration::from_millis(100));
        println!("at exit: {}", word(&mapped, 0).load(SeqCst));
    }
    if let Some(output) = output_of_child("work_stops_before_the_exit_handlers_of_any_device_run") {
        assert!(output.contains("at exit: 0"), "{output}");
        return Ok(());
    }
    LazyLock::force(&DEVICE);
    // SAFETY: the handler takes no arguments.
    assert_eq!(unsafe { libc::atexit(at_exit) }, 0);
    let device = Device::open()?;
    let (mapped, mut stream) = (device.allocate_mapped(4)?, device.stream()?);
    let gate = hold(&mut stream);
    stream.fill(&mapped, 1)?;
    *HELD.lock().unwrap() = Some((gate, mapped));
    std::process::exit(STATUS)
}

/// The child leaves with one stream held and another busy, and then uses a third from an exit handler.
#[test]
fn a_process_exits_with_work_in_flight() -> Result<()> {
    extern "C" fn at_exit() {
        let (total, mut stream) = (DEVICE.allocate(4).unwrap(), DEVICE.stream().unwrap());
        stream.fill(&total, 7).unwrap();
        println!("at exit: {:?}", stream.read::<u32>(&total).unwrap());
    }
    if let Some(output) = output_of_child("a_process_exits_with_work_in_flight") {
        assert!(output.contains("at exit: [7]"), "{output}");
        return Ok(());
    }
    // SAFETY: the handler takes no arguments.
    assert_eq!(unsafe { libc::atexit(at_exit) }, 0);
    let (count, total) = (kernel(&DEVICE, "count"), DEVICE.allocate(4)?);
    let (mut held, mut busy) = (DEVICE.stream()?, DEVICE.stream()?);
    let _gate = hold(&mut held);
    for _ in 0..5000 {
        held.launch(&count, one(), &[(&total).into()])?;
        busy.launch(&count, Shape::linear(64, 64), &[(&total).into()])?;
    }
    std::process::exit(STATUS)
}
