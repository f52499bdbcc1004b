//! Modules that were translated for a profile, or by an earlier release, on the devices that they are meant for.

use std::fs;

use ptxvk_runtime::{Device, Error, Shape};
use ptxvk_translator::description::{Description, ThreadForm};
use ptxvk_translator::{Capability, Kernel, Module, Options, Target};

use super::mutations::{BETWEEN_BLOCKS, DIVERGENT_WARPS};
use super::{Gpu, launch, on};
use crate::support::both::{FORMS, Trial, kernel};
use crate::support::tests_folder;

fn translate(body: &str, profile: &str) -> Kernel {
    let mut options = Options::default();
    (options.target, options.block) = (Target::profile(profile).unwrap(), Some([128, 1, 1]));
    Module::parse("k.ptx", &kernel("", body)).unwrap().translate("k", &options).unwrap()
}

fn run(device: &Device, stored: Kernel, blocks: u32) -> ptxvk_runtime::Result<Vec<u32>> {
    launch(device, &device.load_translated(vec![stored])?.kernel("k")?, Shape::linear(blocks, 128), &[0; 513])
}

fn interpret(body: &str, blocks: u32) -> Vec<u32> {
    let mut trial = Trial::new(&[&kernel("", body)], 128, vec![0; 513]);
    trial.shape = Shape::linear(blocks, 128);
    trial.interpret().unwrap().0
}

#[test]
fn a_module_for_a_profile_runs_on_its_gpu_and_a_portable_one_on_all() {
    on(Gpu::all().chain([Gpu::metal()]).map(|gpu| gpu.with("RACES", "report")), |gpu, device| {
        let widest = if gpu.profile == "minimal" { "minimal" } else { "portable" };
        for profile in [gpu.profile, widest] {
            for (body, blocks) in [(DIVERGENT_WARPS, 1), (BETWEEN_BLOCKS, 2)] {
                assert_eq!(run(&device, translate(body, profile), blocks).unwrap(), interpret(body, blocks));
            }
        }
    });
}

#[test]
fn each_pipeline_has_the_subgroups_of_its_module() {
    on([Gpu::new("rdna3"), Gpu::new("amd")], |gpu, device| {
        let [wide, narrow] = ["amd", "rdna3"].map(|profile| translate(DIVERGENT_WARPS, profile));
        assert_eq!([&wide, &narrow].map(|stored| stored.description.subgroups.unwrap().size), [64, 32]);
        assert_eq!(run(&device, wide, 1).unwrap(), interpret(DIVERGENT_WARPS, 1));
        match (gpu.profile, run(&device, narrow, 1)) {
            ("rdna3", Ok(words)) => assert_eq!(words, interpret(DIVERGENT_WARPS, 1)),
            ("amd", Err(error)) => assert!(error.to_string().contains("has no full subgroups of 32")),
            other => panic!("{other:?}"),
        }
    });
}

#[test]
fn warps_are_subgroups_on_every_gpu() {
    let sizes = |profile| match profile {
        "mali" => 16,
        "amd" | "adreno" => 64,
        _ => 32,
    };
    on(Gpu::with_addresses(), |gpu, device| {
        let body = "setp.ge.u32 %p0, %t, 96; @%p0 ret; shfl.sync.bfly.b32 %out, %t, 1, 31, -1;";
        let kernel = device.load_ptx("k.ptx", &kernel("", body)).unwrap().kernel("k").unwrap();
        let shape = Shape::linear(1, 128);
        assert_eq!(kernel.description_for(shape).unwrap().subgroups.unwrap().size, sizes(gpu.profile));
        assert_eq!(launch(&device, &kernel, shape, &[0; 513]).unwrap(), interpret(body, 1));
    });
}

#[test]
fn a_module_asks_for_the_least_reconvergence_that_will_do() {
    use Capability::{MaximalReconvergence, SubgroupUniformControlFlow};
    let modes = |body, profile| {
        let Description { requires, thread_form, .. } = translate(body, profile).description;
        let asked = [SubgroupUniformControlFlow, MaximalReconvergence]
            .into_iter()
            .find(|mode| requires.contains(mode));
        (thread_form, asked)
    };
    let in_uniform_flow = "shfl.sync.bfly.b32 %out, %t, 1, 31, -1;";
    assert_eq!(modes(in_uniform_flow, "nvidia"), (ThreadForm::Direct, None));
    assert_eq!(modes(DIVERGENT_WARPS, "nvidia"), (ThreadForm::Direct, Some(SubgroupUniformControlFlow)));
    // A warp is only half of these subgroups.
    assert_eq!(modes(DIVERGENT_WARPS, "amd"), (ThreadForm::Direct, Some(MaximalReconvergence)));
    // This profile has neither mode.
    assert_eq!(modes(DIVERGENT_WARPS, "adreno"), (ThreadForm::Direct, None));
}

#[test]
fn warps_are_right_on_a_device_without_either_mode() {
    on(["nvidia", "amd", "mali"].map(|profile| Gpu::new(profile).with("RACES", "report")), |_, _| {
        let exit_and_exchange = "
            .shared .align 4 .b32 words[128];
            setp.ge.u32 %p0, %t, 96; @%p0 ret;
            mov.u32 %r0, words; mad.lo.u32 %r1, %t, 4, %r0; xor.b32 %r2, %t, 3; mad.lo.u32 %r2, %r2, 4, %r0;
            setp.lt.u32 %p0, %lane, 16; @%p0 st.shared.u32 [%r1], %t; @%p0 ld.shared.u32 %r3, [%r2];
            shfl.sync.bfly.b32 %out, %r3, 17, 31, -1;";
        for body in [DIVERGENT_WARPS, exit_and_exchange] {
            let mut trial = Trial::new(&[&kernel("", body)], 128, vec![0; 128]);
            let modes = [Capability::SubgroupUniformControlFlow, Capability::MaximalReconvergence];
            trial.options.target.capabilities.retain(|capability| !modes.contains(capability));
            trial.agreed(&FORMS, body).unwrap();
        }
    });
}

#[test]
fn a_module_without_a_control_that_the_device_needs_is_refused() {
    on([Gpu::new("rdna3").with("ROUNDING", "zero")], |_, device| {
        let body = "cvt.rn.f32.u32 %r0, %t; mul.rn.f32 %out, %r0, 0f3dcccccd;";
        assert_eq!(run(&device, translate(body, "rdna3"), 1).unwrap(), interpret(body, 1));
        let refusal = run(&device, translate(body, "portable"), 1).unwrap_err();
        assert!(refusal.to_string().contains("`arithmetic32` only under float controls"), "{refusal}");
    });
}

#[test]
fn a_loop_that_waits_on_64_volatile_bits_requires_atomics() {
    on(["nvidia", "apple"].map(|profile| Gpu::new(profile).with("RACES", "report")), |gpu, device| {
        let body = "
            setp.eq.u32 %p0, %t, 127; @%p0 st.volatile.global.u64 [%data + 1024], 7;
        wait:
            ld.volatile.global.u64 %d0, [%data + 1024]; setp.eq.u64 %p0, %d0, 0; @%p0 bra wait;
            cvt.u32.u64 %out, %d0;";
        match (gpu.profile, run(&device, translate(body, "portable"), 1)) {
            ("nvidia", Ok(words)) => assert_eq!(words[..128], [7; 128]),
            ("apple", Err(error)) => assert!(error.to_string().contains("lacks `global_atomics64`")),
            other => panic!("{other:?}"),
        }
    });
}

#[test]
fn a_module_that_assumed_more_than_the_probe_finds_is_refused() {
    on([Gpu::new("rdna3")], |_, device| {
        // Without the instruction that promises to be fused, it takes GLSL's to be.
        let mut options = Options::default();
        options.target = Target::profile("rdna3").unwrap();
        options.target.capabilities.remove(&Capability::FmaInstruction32);
        let module = Module::parse("k.ptx", &kernel("", "fma.rn.f32 %out, %t, %t, %lane;")).unwrap();
        let refusal = run(&device, module.translate("k", &options).unwrap(), 1).unwrap_err();
        assert!(refusal.to_string().contains("lacks `fused_fma32`"), "{refusal}");
    });
}

/// The description as the first release would have written it.
fn of_the_first_release(stored: Kernel) -> Kernel {
    let mut json: serde_json::Value = serde_json::from_str(&stored.description.to_json()).unwrap();
    json.as_object_mut().unwrap().remove("workaround_revision").unwrap();
    Kernel::new(stored.spirv, Description::from_json(&json.to_string()).unwrap())
}

#[test]
fn a_later_workaround_is_not_held_against_an_earlier_module() {
    on([Gpu::metal()], |_, device| {
        let integers = || translate("mul.lo.u32 %out, %t, %t;", "mali");
        let refusal = run(&device, integers(), 1).unwrap_err();
        assert!(refusal.to_string().contains("needs the workaround `relaxed_atomics`"), "{refusal}");
        assert_eq!(run(&device, of_the_first_release(integers()), 1).unwrap()[9], 81);

        // That release would have refused this one too, for its products.
        let floats = of_the_first_release(translate("mul.rn.f32 %out, %t, %t;", "mali"));
        assert!(matches!(run(&device, floats, 1), Err(Error::Unsupported(_))));
    });
}

#[test]
fn the_first_releases_portable_module_runs() {
    on(Gpu::with_addresses(), |_, device| {
        let folder = tests_folder().join("formats/1");
        let description =
            Description::from_json(&fs::read_to_string(folder.join("saxpy.json")).unwrap()).unwrap();
        let spirv = bytemuck::pod_collect_to_vec(&fs::read(folder.join("saxpy.spv")).unwrap());
        let kernel =
            device.load_translated(vec![Kernel::new(spirv, description)]).unwrap().kernel("saxpy").unwrap();
        let (numbers, mut stream) = (device.allocate(8).unwrap(), device.stream().unwrap());
        stream.write(&numbers, &[1.0_f32, 2.0]).unwrap();
        let arguments = [2_u32.into(), 3.0_f32.into(), (&numbers).into(), (&numbers).into()];
        stream.launch(&kernel, Shape::linear(1, 2), &arguments).unwrap();
        assert_eq!(stream.read::<f32>(&numbers).unwrap(), [4.0, 8.0]);
    });
}
