//! Both answers of the probe, and the code that follows from each.

use std::sync::Arc;

use ptxvk_runtime::Shape;
use ptxvk_translator::Capability::*;
use ptxvk_translator::{Math, Module, Target, Workaround};

use super::{Gpu, launch, on};
use crate::support::both::{FORMS, Trial, kernel};
use crate::support::{ptxvk, succeed};

fn as_documented(gpu: Gpu) -> Gpu {
    gpu.with("ARITHMETIC", "vendor")
}

#[test]
fn the_worst_arithmetic_is_granted_only_sums_and_products() {
    on(Gpu::all(), |gpu, device| {
        let target = device.target();
        assert!(target.capabilities.contains(&Arithmetic32));
        let doubtful = [Subnormals32, Subnormals64, FusedFma32, FusedFma64, ExactDivision32, ExactDivision64];
        for capability in doubtful.into_iter().chain([CloseQuotient32, CloseSqrt32, CloseInverseSqrt32]) {
            assert!(!target.capabilities.contains(&capability), "{capability}");
        }
        let by_name = match gpu.profile {
            "apple" | "minimal" => Some(Workaround::RelaxedAtomics),
            "nvk" => Some(Workaround::SlowReductions),
            "arc" | "intel" => Some(Workaround::HugeLocals),
            _ => None,
        };
        assert_eq!(target.workarounds, by_name.into_iter().collect());
    });
}

/// So a module that was stored for the profile loads.
#[test]
fn a_vendors_arithmetic_bears_out_its_profile() {
    on(Gpu::all().map(as_documented), |gpu, device| {
        let (target, profile) = (device.target(), Target::profile(gpu.profile).unwrap());
        assert_eq!(Vec::from_iter(profile.capabilities.difference(&target.capabilities)), [] as [&_; 0]);
        assert!(target.workarounds.is_subset(&profile.workarounds));
        assert!(target.capabilities.contains(&CloseDivision32));
        assert!(!target.capabilities.contains(&ExactDivision32));
        assert_eq!(
            target.capabilities.contains(&FusedFma32),
            !["amd", "adreno", "minimal"].contains(&gpu.profile)
        );
        assert_eq!(
            target.capabilities.contains(&Subnormals32),
            ["nvidia", "nvk", "mali"].contains(&gpu.profile)
        );
    });
}

#[test]
fn fast_division_and_roots_are_the_devices_own_where_its_vendor_is_right() {
    on([as_documented(Gpu::new("rdna3"))], |_, device| {
        let body = "rsqrt.approx.f32 %r0, %t; sqrt.approx.f32 %r1, %r0; div.approx.f32 %out, %r0, %r1;";
        let mut options = device.options();
        options.math = Math::Fast;
        let translated = Module::parse("k.ptx", &kernel("", body)).unwrap().translate("k", &options).unwrap();
        assert!(!translated.disassemble().unwrap().contains("OpFunctionCall"));
    });
}

#[test]
fn the_fast_root_of_a_negative_number_is_a_nan() {
    on([Gpu::new("nvidia")], |_, device| {
        let body = "
            cvt.rn.f32.u32 %r0, %t; neg.f32 %r0, %r0; cvt.f64.f32 %d0, %r0;
            sqrt.rn.f32 %out, %r0;
            sqrt.rn.f64 %d1, %d0; cvt.rn.f32.f64 %r1, %d1; st.global.f32 [%own + 128], %r1;";
        let mut options = device.options();
        options.math = Math::Fast;
        let module =
            device.load(Arc::new(Module::parse("k.ptx", &kernel("", body)).unwrap()), options).unwrap();
        let roots = launch(&device, &module.kernel("k").unwrap(), Shape::linear(1, 32), &[0; 64]).unwrap();
        for roots in roots.chunks(32) {
            assert_eq!(roots[0], (-0.0_f32).to_bits());
            assert!(roots[1..].iter().all(|&root| f32::from_bits(root).is_nan()));
        }
    });
}

#[test]
fn fast_arithmetic_does_not_cancel_an_infinity() {
    on([Gpu::new("apple")], |_, _| {
        let body = "ld.global.f32 %r0, [%own]; sub.rn.f32 %out, %r0, %r0;";
        let mut trial = Trial::new(&[&kernel("", body)], 1, vec![f32::INFINITY.to_bits()]);
        trial.options.math = Math::Fast;
        trial.options.target = trial.options.target.restricted_to(&Target::profile("apple").unwrap());
        assert!(f32::from_bits(trial.run(FORMS[0]).unwrap().0[0]).is_nan());
    });
}

#[test]
fn a_product_keeps_the_sign_of_its_zero_through_metal() {
    on([Gpu::metal()], |_, device| {
        assert!(device.target().capabilities.contains(&Arithmetic32));
        assert!(device.target().workarounds.contains(&Workaround::ZeroProducts));
        let body = "cvt.rn.f32.u32 %r0, %t; mul.rn.f32 %out, %r0, 0fbf800000;";
        let (words, _) = Trial::new(&[&kernel("", body)], 2, vec![0; 2]).agreed(&FORMS[..1], body).unwrap();
        assert_eq!(words, [-0.0_f32, -1.0].map(f32::to_bits));
    });
}

#[test]
fn devices_calls_native_what_is_promised_or_probed() {
    let support = |gpu: Gpu| {
        let listing = succeed(gpu.attach(ptxvk().args(["devices", "--json"]))).stdout;
        let report: serde_json::Value = serde_json::from_str(&listing).unwrap();
        ["f32 subnormals", "f32 fma", "fast approximate functions", "matrix products"]
            .map(|feature| report["devices"][0]["features"][feature] == "native")
    };
    assert_eq!(support(Gpu::new("nvk")), [true, true, false, true]);
    assert_eq!(support(Gpu::new("nvidia")), [false, true, false, true]);
    assert_eq!(support(as_documented(Gpu::new("nvidia"))), [true; 4]);
    assert_eq!(support(Gpu::new("adreno")), [false; 4]);
}
