//! What only GPUs show: memory that runs out, and devices whose addresses are not the host's.

use std::process::Command;
use std::time::Duration;

use abi::Status;
use abi::memory::copy::{CopySide, Extent, Memcpy3d};
use abi::textures::array::Channels;
use abi::textures::format::ArrayFormat;
use abi::textures::resource::Resource;
use abi::textures::sampling::Sampling;
use ptxvk_cuda_core::memory::allocating::{allocate, free};
use ptxvk_cuda_core::memory::copying::{Form, copy_between};
use ptxvk_cuda_core::memory::{ordered, pointers};
use ptxvk_cuda_core::stream::Stream;
use ptxvk_cuda_core::textures::object::TextureObject;
use ptxvk_device::MemoryKind;

use super::support::{Host, copy, download, on_device, upload};
use crate::support::{ADD_ONE, Fixture, Gate, status};

const MIB: u64 = 1 << 20;
/// One fits on [`SMALL_GPU`], and two do not.
const LARGE: u64 = 50 * MIB;

/// A profile of the simulator's, and one of its settings.
struct Gpu {
    profile: &'static str,
    setting: &'static str,
    value: &'static str,
}

/// It has a single heap.
const SMALL_GPU: Gpu = Gpu { profile: "mali", setting: "PTXVK_SIMULATOR_HEAP_MIB", value: "96" };
const TWO_GPUS: Gpu = Gpu { profile: "nvidia", setting: "PTXVK_SIMULATOR_DEVICES", value: "2" };

/// The environment chooses the Vulkan driver, so the body runs in a child, which runs the calling test again.
fn on(gpu: Gpu, body: impl FnOnce(&Fixture)) {
    const IS_CHILD: &str = "PTXVK_TEST_GPU";
    const PASSED: &str = "the body has passed";
    if std::env::var_os(IS_CHILD).is_some() {
        body(&Fixture::with(|settings| settings.selector = None));
        println!("{PASSED}");
        return;
    }
    let mut child = Command::new(std::env::current_exe().unwrap());
    child.args(["--exact", "--nocapture", std::thread::current().name().unwrap()]);
    child.envs(ptxvk_simulator::environment(gpu.profile).unwrap()).env_remove("VK_INSTANCE_LAYERS");
    let output = child.env(gpu.setting, gpu.value).env(IS_CHILD, "1").output().unwrap();
    let has_passed = String::from_utf8_lossy(&output.stdout).contains(PASSED);
    assert!(has_passed, "{}", String::from_utf8_lossy(&output.stderr));
}

#[test]
fn an_allocation_without_room_waits_for_the_work_that_keeps_freed_memory() {
    on(SMALL_GPU, |cuda| {
        let stream = cuda.non_blocking_stream();
        let first = allocate(&cuda.context, LARGE).unwrap();
        assert_eq!(status(allocate(&cuda.context, LARGE)), Status::OUT_OF_MEMORY);
        let gate = Gate::hold(&stream);
        copy(&stream, on_device(first + 4), on_device(first), 4, Form::Async).unwrap();
        free(&cuda.driver, first).unwrap();
        assert!(cuda.context.backend().allocate(LARGE, MemoryKind::Device).is_err());

        std::thread::scope(|scope| {
            let second = scope.spawn(|| status(allocate(&cuda.context, LARGE)));
            // Only so that its first attempt comes before the gate opens. It must succeed either way.
            std::thread::sleep(Duration::from_millis(50));
            gate.open();
            assert_eq!(second.join().unwrap(), Status::SUCCESS);
        });
    });
}

#[test]
fn an_allocation_without_room_takes_what_a_pool_does_not_use() {
    on(SMALL_GPU, |cuda| {
        let stream = cuda.stream();
        let pooled = ordered::allocate(&stream, LARGE).unwrap();
        assert_eq!(status(allocate(&cuda.context, LARGE)), Status::OUT_OF_MEMORY);
        ordered::free(&stream, pooled).unwrap();
        assert_eq!(status(allocate(&cuda.context, LARGE)), Status::SUCCESS);
    });
}

#[test]
fn a_copy_between_devices_keeps_its_place_in_a_stream_of_either() {
    on(TWO_GPUS, |cuda| {
        let contexts = [cuda.context.clone(), cuda.context_on(1)];
        let [near, far] = &contexts;
        for context in &contexts {
            let source = upload(near, &[0; 8]);
            let target = upload(far, &[9; 8]);
            let stream = Stream::legacy(context);
            let gate = Gate::hold(&stream);
            let between = |to: CopySide, from: CopySide, extent| Memcpy3d { to, from, extent };

            let fresh = Host::pinned(near, &[1, 2, 3, 4]);
            let fill = between(on_device(source), fresh.side(), Extent::row(4));
            copy_between(&stream, near, near, &fill, Form::Async).unwrap();
            let to = CopySide { pitch: 4, ..on_device(target) };
            let from = CopySide { pitch: 2, ..on_device(source) };
            let rows = between(to, from, Extent { width: 2, height: 2, depth: 1 });
            copy_between(&stream, far, near, &rows, Form::Async).unwrap();
            gate.open();
            stream.wait().unwrap();
            assert_eq!(download(&Stream::legacy(far), target, 8), [1, 2, 9, 9, 3, 4, 9, 9]);
        }
    });
}

#[test]
fn pinned_memory_of_another_device_is_reached_by_textures_kernels_and_copies() {
    on(TWO_GPUS, |cuda| {
        let host = Host::pinned(&cuda.context_on(1), &[5, 0, 0, 0]);
        let channels = Channels { format: ArrayFormat::Unsigned32.into(), count: 1 };
        // Vulkan aligns the host's pointer to 64 bytes only, which is less than a texture needs.
        let resource = Resource::Linear { pointer: host.address, channels, bytes: 4 };
        TextureObject::create(&cuda.context, resource, Sampling::default(), None).unwrap();

        let stream = cuda.legacy_stream();
        cuda.launch(&cuda.function(ADD_ONE, "add_one"), &[host.address]).run(&stream).unwrap();
        let mapped = pointers::device_pointer(&cuda.context, host.address, 0).unwrap();
        assert_eq!(download(&stream, mapped, 1), [6]);
        assert_eq!(host.read(), [6, 0, 0, 0]);
    });
}
