//! What is spent around a kernel: on launching it, and on translating it.

use std::time::{Duration, Instant};

use ptxvk_runtime::baseline::Baseline;
use ptxvk_runtime::translator::Module;
use ptxvk_runtime::{Device, Shape};

use crate::{Launch, PTX, ROUNDS, Result, shaders, translate};
use ptxvk_bench::workloads::{self, Workload};

pub fn run(device: &Device, workloads: &[Workload]) -> Result<()> {
    println!("a launch in a batch, over a dispatch with a barrier: {:.2}", launching(device)?);
    let module = Module::parse("kernels.ptx", PTX)?;
    let (mut translating, mut compiling) = (Duration::ZERO, Duration::ZERO);
    for workload in workloads {
        let start = Instant::now();
        let kernel = translate(workload, &module, device.options())?;
        translating += start.elapsed();
        compiling += compile(device, workload, kernel)?;
    }
    println!("translation over the driver's compilation: {:.3}", translating.div_duration_f64(compiling));
    Ok(())
}

/// Batches of 1,000 saxpys of no elements, from recording to completion.
fn launching(device: &Device) -> Result<f64> {
    let (saxpy, buffer, mut stream) = (workloads::ALL[0](), device.allocate(16)?, device.stream()?);
    let kernel = device.load_ptx("kernels.ptx", PTX)?.kernel(saxpy.name)?;
    let shader =
        Baseline::new(device, &shaders::spirv(&saxpy, 1, None)?, &[(); 3].map(|()| buffer.clone()), &[0; 8])?;
    let arguments = [(&buffer).into(), (&buffer).into(), (&buffer).into(), 0_u32.into(), 0_u32.into()];
    let sides: [&Launch; 2] =
        [&|stream| stream.launch(&kernel, Shape::linear(1, 64), &arguments), &|stream| {
            shader.dispatch(stream, [1; 3])
        }];
    let mut best = [Duration::MAX; 2];
    for _ in 0..ROUNDS {
        for (side, best) in sides.iter().zip(&mut best) {
            let start = Instant::now();
            (0..1000).try_for_each(|_| side(&mut stream)).and_then(|()| stream.wait())?;
            *best = start.elapsed().min(*best);
        }
    }
    Ok(best[0].div_duration_f64(best[1]))
}

/// Some drivers compile at the first dispatch, so this is how much longer that takes than the second.
fn compile(
    device: &Device,
    workload: &Workload,
    kernel: ptxvk_runtime::translator::Kernel,
) -> Result<Duration> {
    let (zeros, mut stream) = (device.allocate(1 << 20)?, device.stream()?);
    let buffers = (0..=workload.inputs.len()).map(|_| (&zeros).into());
    let arguments: Vec<_> = buffers.chain(workload.scalars.iter().map(|&bits| bits.into())).collect();
    let start = Instant::now();
    let kernel = device.load_translated(vec![kernel])?.kernel(workload.name)?;
    let mut launch = || {
        stream.launch(&kernel, Shape::new([1; 3], workload.shape.block), &arguments)?;
        stream.wait().map(|()| start.elapsed())
    };
    let (first, both) = (launch()?, launch()?);
    Ok(first.saturating_sub(both - first))
}
