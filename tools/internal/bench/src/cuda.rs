//! Times the same PTX on NVIDIA's driver, by the device's clock.

use std::sync::Arc;

use ptxvk_bench::Result;
use ptxvk_bench::workloads::{Size, Workload};
use ptxvk_device::{Device, KernelOptions, MemoryKind, Nvidia, join_parameters};
use ptxvk_runtime::translator::Module;
use serde_json::{Map, json};

use crate::ROUNDS;

pub fn run(workloads: &[&Workload], as_json: bool) -> Result<()> {
    let device = Nvidia::open()?;
    let name = &device.facts().identity.name;
    println!("{name}; best of {ROUNDS}");
    println!("{:<16}{:>10}", "kernel", "CUDA ms");
    let mut kernels = Map::new();
    for workload in workloads {
        let seconds = measure(&device, workload)?;
        println!("{:<16}{:>10.3}", workload.name, seconds * 1e3);
        kernels.insert(workload.name.to_owned(), json!({ "cuda_seconds": seconds }));
    }
    if as_json {
        println!("{}", json!({ "kernels": kernels, "device": name.trim_end_matches(" (CUDA)") }));
    }
    Ok(())
}

fn measure(device: &dyn Device, workload: &Workload) -> Result<f64> {
    let source = Arc::new(Module::parse(workload.name, workload.ptx)?);
    let kernel = device.load(source.clone())?.kernel(workload.name, &KernelOptions::default())?;
    let stream = device.stream()?;
    let problem = (workload.problem)(Size::Full);

    let mut inputs = Vec::new();
    for data in &problem.inputs {
        let input = device.allocate(size_of_val(&data[..]) as u64, MemoryKind::Device)?;
        stream.write(&input, bytemuck::cast_slice(data))?;
        inputs.push(input);
    }
    let mut results = vec![0.0_f32; problem.expected.len()];
    let output = device.allocate(size_of_val(&results[..]) as u64, MemoryKind::Device)?;

    let mut arguments = Vec::new();
    arguments.extend(inputs.iter().chain([&output]).map(|memory| memory.pointer().to_le_bytes().to_vec()));
    arguments.extend(problem.scalars.iter().map(|bits| bits.to_le_bytes().to_vec()));
    arguments.extend(vec![vec![0; size_of::<u64>()]; workload.unused_pointers]);
    let parameters = join_parameters(&source.parameters(workload.name)?, &arguments)?;

    let launch = || stream.time(&mut || stream.launch(&kernel, problem.shape, &parameters));
    launch()?;
    stream.read(&output, bytemuck::cast_slice_mut(&mut results))?;
    problem.check(&format!("{} (CUDA)", workload.name), &results)?;
    (0..ROUNDS).try_fold(f64::INFINITY, |best, _| Ok(best.min(launch()?.as_secs_f64())))
}
