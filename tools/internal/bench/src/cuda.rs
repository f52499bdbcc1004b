//! Times the same PTX on NVIDIA's driver, by the device's clock.

use ptxvk_bench::Result;
use ptxvk_bench::workloads::{Size, Workload};
use ptxvk_cuda::Gpu;
use ptxvk_runtime::Shape;
use serde_json::{Map, json};

use crate::ROUNDS;

pub fn run(workloads: &[&Workload], as_json: bool) -> Result<()> {
    let mut device = String::new();
    let mut kernels = Map::new();
    for workload in workloads {
        let gpu = Gpu::load(workload.ptx)?;
        if kernels.is_empty() {
            device = gpu.name()?;
            println!("{device} (CUDA); best of {ROUNDS}");
            println!("{:<16}{:>10}", "kernel", "CUDA ms");
        }
        let seconds = measure(&gpu, workload)?;
        println!("{:<16}{:>10.3}", workload.name, seconds * 1e3);
        kernels.insert(workload.name.to_owned(), json!({ "cuda_seconds": seconds }));
    }
    if as_json {
        println!("{}", json!({ "kernels": kernels, "device": device }));
    }
    Ok(())
}

fn measure(gpu: &Gpu, workload: &Workload) -> Result<f64> {
    let problem = (workload.problem)(Size::Full);
    let mut arguments = Vec::new();
    for data in &problem.inputs {
        let pointer = gpu.allocate(size_of_val(&data[..]))?;
        gpu.write(pointer, bytemuck::cast_slice(data))?;
        arguments.push(pointer.to_le_bytes().to_vec());
    }
    let output_bytes = 4 * problem.expected.len();
    let output = gpu.allocate(output_bytes)?;
    arguments.push(output.to_le_bytes().to_vec());
    arguments.extend(problem.scalars.iter().map(|bits| bits.to_le_bytes().to_vec()));
    arguments.extend(vec![vec![0; size_of::<u64>()]; workload.unused_pointers]);

    let Shape { grid, block, shared_bytes, .. } = problem.shape;
    // SAFETY: each kernel takes a pointer for each input, one for the output, its 32-bit scalars and its unused pointers.
    let time = || gpu.time(|| unsafe { gpu.launch(workload.name, grid, block, shared_bytes, &arguments) });
    time()?;
    problem.check(
        &format!("{} (CUDA)", workload.name),
        &bytemuck::pod_collect_to_vec(&gpu.read(output, output_bytes)?),
    )?;
    (0..ROUNDS).try_fold(f64::INFINITY, |best, _| Ok(best.min(time()?.as_secs_f64())))
}
