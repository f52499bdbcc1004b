//! The limits of a small device, and large blocks on the subgroups of others.

use std::sync::Arc;

use ptxvk_runtime::{Device, Shape};
use ptxvk_translator::description::ThreadForm;
use ptxvk_translator::{Module, Options, Target};

use super::{Gpu, launch, on};
use crate::minimal::{EXCHANGES, long_branches};
use crate::support::both::{Trial, kernel};

fn stored(device: &Device, text: &str, target: Target) -> ptxvk_runtime::Result<ptxvk_runtime::Kernel> {
    let mut options = Options::default();
    options.target = target;
    let translated = Module::parse("k.ptx", text).unwrap().translate("k", &options).unwrap();
    device.load_translated(vec![translated])?.kernel("k")
}

#[test]
fn each_refusal_names_its_limit() {
    on([Gpu::new("minimal")], |_, device| {
        let refusal = |result: ptxvk_runtime::Result<()>, limit| {
            let message = result.unwrap_err().to_string();
            assert!(message.contains(limit), "{message}");
        };
        refusal(device.allocate(1 << 27).map(drop), "maxStorageBufferRange");

        let follows = kernel("", "ld.global.u64 %d0, [%data+8]; ld.global.u32 %out, [%d0];");
        let mut roomy = Target::minimal();
        roomy.storage_buffers = Some(8);
        refusal(stored(&device, &follows, roomy).map(drop), "maxPerStageDescriptorStorageBuffers");

        let _blocks = [(); 5].map(|()| device.allocate(65 << 20).unwrap());
        let kernel = stored(&device, &follows, Target::minimal()).unwrap();
        refusal(
            launch(&device, &kernel, Shape::linear(1, 1), &[0; 4]).map(drop),
            "maxPerStageDescriptorStorageBuffers",
        );
    });
}

/// Idle invocations run the code between barriers too, and must neither race nor lose their way.
#[test]
fn a_lone_thread_may_read_what_it_has_written() {
    on([Gpu::new("minimal").with("RACES", "report")], |_, device| {
        let body =
            "again: ld.global.u32 %out, [%data+4]; add.u32 %out, %out, 1; st.global.u32 [%data+4], %out;
            bar.sync 0; setp.lt.u32 %p0, %out, 3; @%p0 bra again;";
        let kernel = stored(&device, &kernel("", body), Target::minimal()).unwrap();
        assert_eq!(launch(&device, &kernel, Shape::linear(1, 1), &[0; 2]).unwrap(), [3, 3]);
    });
}

/// With few threads, some invocations have none. They skip each branch, and must still come to every barrier.
#[test]
fn a_stored_module_with_long_branches_takes_any_block() {
    on([Gpu::new("minimal").with("RACES", "report")], |_, device| {
        let text = long_branches();
        for form in [ThreadForm::Direct, ThreadForm::Scheduled] {
            let mut options = Options::default();
            options.target = Target::minimal();
            options.thread_form = Some(form);
            let translated = Module::parse("k.ptx", &text).unwrap().translate("k", &options).unwrap();
            assert_eq!(translated.description.thread_form, form);
            let kernel = device.load_translated(vec![translated]).unwrap().kernel("k").unwrap();
            for threads in [1, 34, 130, 1024] {
                let expected = Trial::new(&[&text], threads, vec![0; 1024]).interpret().unwrap().0;
                let got = launch(&device, &kernel, Shape::linear(1, threads), &[0; 1024]).unwrap();
                assert_eq!(got, expected, "{form}, {threads} threads");
            }
        }
    });
}

#[test]
fn warps_stay_subgroups_in_a_small_workgroup() {
    on(["nvidia", "amd", "mali"].map(|profile| Gpu::new(profile).with("RACES", "report")), |_, device| {
        let text = kernel("", EXCHANGES);
        let mut options = device.options();
        options.target.invocations = Some(128);
        let kernel = device
            .load(Arc::new(Module::parse("k.ptx", &text).unwrap()), options)
            .unwrap()
            .kernel("k")
            .unwrap();
        for threads in [1024, 416, 160] {
            let shape = Shape::linear(1, threads);
            let description = kernel.description_for(shape).unwrap();
            assert!(description.subgroups.is_some() && description.invocations(threads) <= 128);
            let expected = Trial::new(&[&text], threads, vec![0; 1025]).interpret().unwrap().0;
            assert_eq!(launch(&device, &kernel, shape, &[0; 1025]).unwrap(), expected);
        }
    });
}
