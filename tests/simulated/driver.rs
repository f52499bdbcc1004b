//! The simulator's own refusals and reports.

use ptxvk_runtime::{Device, DeviceOptions, Error, Shape};
use ptxvk_translator::Module;
use rspirv::binary::Assemble;
use rspirv::dr::{self, Instruction};
use rspirv::spirv::Op;

use super::{Gpu, launch, on, outcomes};
use crate::support::both::kernel;

fn run(device: &Device, body: &str, shape: Shape) -> ptxvk_runtime::Result<Vec<u32>> {
    launch(device, &device.load_ptx("k.ptx", &kernel("", body))?.kernel("k")?, shape, &[0; 256])
}

fn stops_by_name(name: &str, body: impl FnOnce(&Gpu)) {
    for (_, outcome) in outcomes([Gpu::new("nvidia")], body) {
        assert_ne!(outcome.status, Some(0));
        assert!(outcome.stderr.contains(&format!("{name} is not simulated")), "{}", outcome.stderr);
    }
}

#[test]
fn an_unknown_opcode_ends_the_run_by_name() {
    stops_by_name("OpFRem", |_| {
        let device = Device::open().unwrap();
        let module = Module::parse("k.ptx", &kernel("", "mul.lo.u32 %out, %t, %t;")).unwrap();
        let mut stored = module.translate("k", &device.options()).unwrap();
        let mut parts = dr::load_words(&stored.spirv).unwrap();
        for product in parts.all_inst_iter_mut().filter(|found| found.class.opcode == Op::IMul) {
            *product =
                Instruction::new(Op::FRem, product.result_type, product.result_id, product.operands.clone());
        }
        stored.spirv = parts.assemble();
        let kernel = device.load_translated(vec![stored]).unwrap().kernel("k").unwrap();
        launch(&device, &kernel, Shape::linear(1, 1), &[0]).unwrap();
    });
}

#[test]
fn an_unknown_call_ends_the_run_by_name() {
    stops_by_name("vkGetPhysicalDeviceImageFormatProperties", |_| {
        // SAFETY: the loader is the system's, and each call is valid for any device.
        unsafe {
            use ash::vk;
            let entry = ash::Entry::load().unwrap();
            let instance = entry.create_instance(&Default::default(), None).unwrap();
            let _ = instance.get_physical_device_image_format_properties(
                instance.enumerate_physical_devices().unwrap()[0],
                vk::Format::R8_UNORM,
                vk::ImageType::TYPE_2D,
                vk::ImageTiling::OPTIMAL,
                vk::ImageUsageFlags::SAMPLED,
                Default::default(),
            );
        }
    });
}

#[test]
fn a_race_is_reported_if_that_is_asked_for() {
    let said = on([Gpu::new("rdna3").with("RACES", "report")], |_, device| {
        let same_value = "st.global.u32 [%data + 1000], 7;";
        assert_eq!(run(&device, same_value, Shape::linear(1, 64)).unwrap()[250], 7);
        let own_values = "st.global.u32 [%data + 1000], %t;";
        assert!(matches!(run(&device, own_values, Shape::linear(1, 64)), Err(Error::DeviceLost(_))));
    });
    assert_eq!(said.matches("a data race in Global memory").count(), 1, "{said}");
}

#[test]
fn a_wild_access_loses_the_device_for_good() {
    let said = on([Gpu::new("arc")], |_, device| {
        let wild = "mov.u64 %d0, 4096; ld.global.u32 %out, [%d0];";
        assert!(matches!(run(&device, wild, Shape::linear(1, 1)), Err(Error::DeviceLost(_))));
        assert!(matches!(device.allocate(4), Err(Error::DeviceLost(_))));
    });
    assert!(said.contains("a page fault"), "{said}");
}

#[test]
fn a_seed_decides_the_interleaving() {
    let gpus = [1, 2, 1].map(|seed| Gpu::new("nvidia").with("SEED", seed));
    let said = on(gpus, |_, _| {
        // With a cache, only the first process would run the whole probe, and draw more numbers.
        let mut options = DeviceOptions::default();
        options.cache = None;
        let device = Device::open_with(&options).unwrap();
        let tickets = run(&device, "atom.global.add.u32 %out, [%data + 1000], 1;", Shape::linear(1, 128));
        eprintln!("{:?}", tickets.unwrap());
    });
    let [first, second, third] = said.lines().collect::<Vec<_>>()[..] else { panic!("{said}") };
    assert_ne!(first, second);
    assert_eq!(first, third);
}

/// Each of two threads sets its flag, and then reads the other's. Only `fence.sc` rules out that both miss it.
#[test]
fn relaxed_loads_lag_unless_a_fence_forbids_it() {
    on([Gpu::new("nvidia")], |_, device| {
        let both_missed = |fence: &str| {
            let body = format!(
                "mov.u32 %r0, %ctaid.x; xor.b32 %r1, %r0, 1;
                mad.wide.u32 %own, %r0, 4, %data; mad.wide.u32 %d1, %r1, 4, %data;
                st.relaxed.gpu.global.u32 [%own + 512], 1;
                {fence}
                ld.relaxed.gpu.global.u32 %out, [%d1 + 512];"
            );
            let seen = run(&device, &body, Shape::linear(128, 1)).unwrap();
            seen[..128].chunks(2).filter(|pair| pair == &[0, 0]).count()
        };
        assert!(both_missed("") > 0);
        assert_eq!(both_missed("fence.sc.gpu;"), 0);
    });
}
