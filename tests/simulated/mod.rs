//! What only a simulated GPU shows. These tests do not depend on the driver that the others run on.

mod clusters;
mod compiling;
mod driver;
mod floats;
mod host;
mod instructions;
mod loops;
mod math;
mod matrices;
mod minimal;
mod mutations;
mod probe;
mod products;
mod stored;
mod streams;

use std::process::Command;

use ptxvk_runtime::{Device, Kernel, Shape};

use crate::support::gpu::Gpu;
use crate::support::{Outcome, finish};

/// Tells a child which of its test's GPUs it runs on.
const INDEX_VARIABLE: &str = "PTXVK_TEST_GPU";
const PASSED: &str = "the body has passed";

/// Runs the body on each GPU. The environment chooses the driver, so that is in a child, which runs the calling test
/// again. A test can call this only once.
fn outcomes(gpus: impl IntoIterator<Item = Gpu>, body: impl FnOnce(&Gpu)) -> Vec<(Gpu, Outcome)> {
    if let Ok(index) = std::env::var(INDEX_VARIABLE) {
        body(&gpus.into_iter().nth(index.parse().unwrap()).unwrap());
        println!("{PASSED}");
        std::process::exit(0);
    }
    let run = |(index, gpu): (usize, Gpu)| {
        let mut child = Command::new(std::env::current_exe().unwrap());
        child.args(["--exact", "--nocapture", std::thread::current().name().unwrap()]);
        let outcome = finish(gpu.attach(&mut child).env(INDEX_VARIABLE, index.to_string()));
        (gpu, outcome)
    };
    gpus.into_iter().enumerate().map(run).collect()
}

/// The same, for a body that must pass. Gives all that was written to standard error.
fn on(gpus: impl IntoIterator<Item = Gpu>, body: impl FnOnce(&Gpu, Device)) -> String {
    let check = |(gpu, outcome): (Gpu, Outcome)| {
        assert!(outcome.stdout.contains(PASSED), "{gpu:?}: {}{}", outcome.stdout, outcome.stderr);
        outcome.stderr
    };
    outcomes(gpus, |gpu| body(gpu, Device::open().unwrap())).into_iter().map(check).collect()
}

/// Launches `k(data)`, and gives the data afterwards.
fn launch(device: &Device, kernel: &Kernel, shape: Shape, data: &[u32]) -> ptxvk_runtime::Result<Vec<u32>> {
    let (buffer, mut stream) = (device.allocate(size_of_val(data) as u64)?, device.stream()?);
    stream.write(&buffer, data)?;
    stream.launch(kernel, shape, &[(&buffer).into()])?;
    stream.read(&buffer)
}
