//! Counts the instructions that a simulated GPU executes, for each kernel and for its twin.

use std::fs;
use std::path::{Path, PathBuf};

use ptxvk_bench::Result;
use ptxvk_bench::table::{Table, geometric_mean, ratio};
use ptxvk_bench::twins::{Addressing, Variant};
use ptxvk_bench::workloads::{Size, Workload};
use ptxvk_runtime::Device;
use ptxvk_runtime::translator::Math;

use crate::open_device;
use crate::sides::{Side, Uploaded};

/// Names the file to which the simulator appends a count for each dispatch.
const COUNTS_VARIABLE: &str = "PTXVK_SIMULATOR_COUNTS";

struct Ratios {
    fast: f64,
    exact: f64,
    is_float_tensor: bool,
}

pub fn run(workloads: &[&Workload]) -> Result<()> {
    let file = std::env::var_os(COUNTS_VARIABLE).map(PathBuf::from);
    let file = file.ok_or(format!("{COUNTS_VARIABLE} is not set; run `tools/dev bench --executed`"))?;
    let device = open_device()?;
    println!("{}; instructions executed by all subgroups\n", device.info().name);

    let mut table = Table::new(["kernel", "GLSL", "`fast` over GLSL", "`exact` over GLSL"]);
    let mut all = Vec::new();
    for workload in workloads {
        let [twin, fast, exact] = measure(&device, workload, &file)?;
        let [fast, exact] = [fast, exact].map(|count| count as f64 / twin as f64);
        table.push([workload.name, &twin.to_string(), &ratio(Some(fast)), &ratio(Some(exact))]);
        all.push(Ratios { fast, exact, is_float_tensor: workload.is_float_tensor() });
    }
    for (title, takes_tensors) in [("geometric mean", true), ("the same, float tensor kernels apart", false)]
    {
        let counted = || all.iter().filter(|ratios| takes_tensors || !ratios.is_float_tensor);
        let fast = geometric_mean(counted().map(|ratios| ratios.fast));
        let exact = geometric_mean(counted().map(|ratios| ratios.exact));
        table.push([title, "", &ratio(fast), &ratio(exact)]);
    }
    print!("{table}");
    Ok(())
}

/// The counts of the best twin, and of the kernel under fast and exact arithmetic.
fn measure(device: &Device, workload: &Workload, file: &Path) -> Result<[u64; 3]> {
    let uploaded = Uploaded::new(device, workload, Size::Small)?;
    let mut stream = device.stream()?;
    let mut count = |side: Side| -> Result<u64> {
        fs::write(file, "")?;
        uploaded.launch_and_check(&side, &mut stream)?;
        match fs::read_to_string(file)?.lines().map(str::parse::<u64>).sum::<std::result::Result<_, _>>()? {
            0 => Err("the device counts no instructions, so it is not a simulated one".into()),
            total => Ok(total),
        }
    };
    let mut twin = u64::MAX;
    // The simulator has no descriptors.
    for variant in Variant::to_count(workload, device.target(), &[Addressing::Addresses]) {
        twin = twin.min(count(uploaded.twin(variant, None)?)?);
    }
    Ok([twin, count(uploaded.translated(Math::Fast)?)?, count(uploaded.translated(Math::Exact)?)?])
}
