//! `ptxvk devices`

use ptxvk_runtime::DeviceInfo;
use ptxvk_translator::Capability::{self, *};
use ptxvk_translator::Target;
use serde_json::{Map, Value, json};

use crate::args::Common;
use crate::backend;
use crate::report::{Report, Result};

/// Each feature of PTX that depends on the device, what makes it native, and what it is otherwise.
const FEATURES: [(&str, &[Capability], &str); 13] = [
    ("f32 add and multiply", &[Arithmetic32], "emulated"),
    ("f32 fma", &[Arithmetic32, FusedFma32], "emulated"),
    ("f32 division and square root", &[Arithmetic32, ExactDivision32], "emulated"),
    ("f32 subnormals", &[Arithmetic32, Subnormals32], "emulated"),
    ("f64 add and multiply", &[Float64, Arithmetic64], "emulated"),
    ("f64 fma", &[Float64, Arithmetic64, FusedFma64], "emulated"),
    ("f64 division and square root", &[Float64, Arithmetic64, ExactDivision64], "emulated"),
    ("f64 subnormals", &[Float64, Arithmetic64, Subnormals64], "emulated"),
    ("8-bit global accesses", &[Storage8], "emulated"),
    ("16-bit global accesses", &[Storage16], "emulated"),
    ("32-bit integer atomics", &[], ""),
    ("64-bit global atomics", &[GlobalAtomics64], "absent"),
    ("64-bit shared atomics", &[SharedAtomics64], "absent"),
];

const ALWAYS_EMULATED: [&str; 4] =
    ["float atomics", "directed rounding", "approximate functions", "textures"];

pub fn devices(common: &Common, report: &mut Report) -> Result<()> {
    let mut listed = ptxvk_runtime::devices()?;
    if common.device.is_some() {
        listed = vec![backend::open_device(common.device.clone(), 0)?.info().clone()];
    }
    let mut entries = Vec::new();
    for info in listed {
        let opened = info
            .missing
            .is_empty()
            .then(|| backend::open_device(Some(info.index.to_string()), 0))
            .transpose();
        // One broken driver does not hide the others.
        let device = opened.map_err(|failure| report.fail(failure)).ok().flatten();
        let target = device.map(|device| backend::options_for(common, Some(&device)).target);
        entries.push(describe(&info, target.as_ref(), report));
    }
    report.set("devices", json!(entries));
    Ok(())
}

fn describe(info: &DeviceInfo, target: Option<&Target>, report: &Report) -> Value {
    let (kind, limits) = (format!("{:?}", info.kind).to_lowercase(), info.limits);
    report.say(format_args!("{}: {} ({kind}; {})", info.index, info.name, info.driver));
    let mut features = Map::new();
    if let Some(target) = target {
        let (threads, shared, subgroup) =
            (limits.block_threads, limits.shared_bytes >> 10, info.subgroup_size);
        report.say(format_args!(
            "   blocks of up to {threads} threads and {shared} KiB shared; subgroups of {subgroup}"
        ));
        let varying = FEATURES.into_iter().map(|(feature, needs, otherwise)| {
            (
                feature,
                if needs.iter().all(|need| target.capabilities.contains(need)) {
                    "native"
                } else {
                    otherwise
                },
            )
        });
        for (feature, support) in varying.chain(ALWAYS_EMULATED.map(|feature| (feature, "emulated"))) {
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
