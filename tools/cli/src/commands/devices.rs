//! `ptxvk devices`

use ptxvk_device::Vulkan;
use ptxvk_runtime::DeviceInfo;
use ptxvk_translator::Capability::{self, *};
use ptxvk_translator::{Target, Workaround};
use serde_json::{Map, Value, json};

use crate::args::Common;
use crate::report::{Report, Result};
use crate::{device, guard};

/// Each feature of PTX that depends on the device, and whether it is native, emulated or absent there.
fn support(target: &Target) -> Vec<(&'static str, &'static str)> {
    let all = |needs: &[Capability]| needs.iter().all(|need| target.capabilities.contains(need));
    let (singles, doubles) = (all(&[Arithmetic32]), all(&[Float64, Arithmetic64]));
    let spoils_halves = [Workaround::FloatFolding, Workaround::ZeroProducts]
        .iter()
        .any(|fault| target.workarounds.contains(fault));
    let halves = (all(&[Float16, PreserveSubnormals16]) || all(&[Float16, Subnormals16])) && !spoils_halves;
    // The device's promise will do, and so will what the probe has found.
    let fuses = |promised, probed| all(&[promised, FloatControls2]) || all(&[probed]);
    let keeps = |promised, probed| all(&[promised]) || all(&[probed]);
    let close = [CloseQuotient32, CloseSqrt32, CloseInverseSqrt32, CloseExp2, CloseLog2, CloseSine];
    let adds_atomically = singles && all(&[GlobalFloatAdd32, RoundToNearest32, SpecialValues32]);
    let has_matrices = Capability::MATRIX_PRODUCTS.iter().any(|product| all(&[product.capability]));

    let emulable = [
        ("f16 add and multiply", halves),
        ("f16 fma", halves && fuses(FmaInstruction16, FusedFma16)),
        ("f32 add and multiply", singles),
        ("f32 fma", singles && fuses(FmaInstruction32, FusedFma32)),
        ("f32 division and square root", singles && all(&[ExactDivision32])),
        ("f32 subnormals", singles && keeps(PreserveSubnormals32, Subnormals32)),
        ("f32 flushing to zero", singles && all(&[FlushSubnormals32, ExactFlush32])),
        ("f64 add and multiply", doubles),
        ("f64 fma", doubles && fuses(FmaInstruction64, FusedFma64)),
        ("f64 division and square root", doubles && all(&[ExactDivision64])),
        ("f64 subnormals", doubles && keeps(PreserveSubnormals64, Subnormals64)),
        ("directed rounding", false),
        ("approximate functions", false),
        ("fast approximate functions", singles && all(&close)),
        ("integer dot products", all(&[DotProduct])),
        ("matrix products", has_matrices),
        ("textures", false),
        ("8-bit global accesses", all(&[Storage8])),
        ("16-bit global accesses", all(&[Storage16])),
        ("float atomics", adds_atomically),
        ("shared float atomics", adds_atomically && all(&[SharedFloatAdd32, SharedLayout])),
        ("32-bit integer atomics", true),
    ];
    let required = [
        ("64-bit global atomics", all(&[GlobalAtomics64])),
        ("64-bit shared atomics", all(&[SharedAtomics64])),
    ];
    let native_or =
        |otherwise| move |(feature, is_native)| (feature, if is_native { "native" } else { otherwise });
    emulable.map(native_or("emulated")).into_iter().chain(required.map(native_or("absent"))).collect()
}

pub fn devices(common: &Common, report: &mut Report) -> Result<()> {
    let seconds = common.timeout_seconds();
    let mut listed = guard::compiling(seconds, ptxvk_runtime::devices)?;
    let open = |selector: &str| {
        guard::compiling(seconds, || Vulkan::open(Some(selector), &device::settings(common)))
    };
    if let Some(selector) = &common.device {
        listed = vec![open(selector)?.info().clone()];
    }
    let mut entries = Vec::new();
    for info in listed {
        let opened = info.missing.is_empty().then(|| open(&info.index.to_string())).transpose();
        // One broken driver does not hide the others.
        let device = opened.map_err(|error| report.fail(error.into())).ok().flatten();
        let target = device.map(|device| device.options().target.clone());
        entries.push(describe(&info, target.as_ref(), report));
    }
    report.set("devices", json!(entries));
    Ok(())
}

fn describe(info: &DeviceInfo, target: Option<&Target>, report: &mut Report) -> Value {
    let (kind, limits) = (format!("{:?}", info.kind).to_lowercase(), info.limits);
    report.say(format_args!("{}: {} ({kind}; {})", info.index, info.name, info.driver));
    let mut features = Map::new();
    if let Some(target) = target {
        let (threads, shared, subgroup) =
            (limits.block_threads, limits.shared_bytes >> 10, info.subgroup_size);
        report.say(format_args!(
            "   blocks of up to {threads} threads and {shared} KiB shared; subgroups of {subgroup}"
        ));
        for (feature, support) in support(target) {
            report.say(format_args!("   {feature:<30}{support}"));
            features.insert(feature.to_owned(), json!(support));
        }
        for workaround in &target.workarounds {
            report.say(format_args!("   {:<30}{workaround}", "driver workaround"));
        }
    } else if !info.missing.is_empty() {
        report.say(format_args!("   cannot be used: it lacks {}", info.missing.join(", ")));
    }
    json!({
        "index": info.index,
        "name": info.name,
        "driver": info.driver,
        "kind": kind,
        "missing": info.missing,
        "subgroup_size": info.subgroup_size,
        "block_threads": limits.block_threads,
        "shared_bytes": limits.shared_bytes,
        "features": features,
        "target": target,
    })
}
