//! Small test dispatches that find out what a device's reports do not say.

mod arithmetic;

use std::sync::Arc;

use bytemuck::Pod;
use ptxvk_translator::{self as translator, Math, Target, Workaround};

use crate::error::Result;
use crate::{Device, Shape};

/// The device's target, with what the tests show.
pub fn probe(device: &Device) -> Result<Target> {
    /// More than lavapipe 22 allows.
    const ITERATIONS: i32 = 70_000;
    let mut target = arithmetic::probe(device)?;
    let results = run(device, include_str!("faults.ptx"), 1, &[ITERATIONS, -1, 0, 0, 0, 0, 0, 0])?;
    let faults = [
        (Workaround::TripCounts, results[3] != 3),
        (Workaround::LoopResults, results[4] != -1),
        (Workaround::WideComparisons, results[5] != 1),
        (Workaround::LoopBudget, results[6] != ITERATIONS),
    ];
    target
        .workarounds
        .extend(faults.into_iter().filter(|&(_, shows)| shows).map(|(workaround, _)| workaround));
    Ok(target)
}

/// Runs the kernel `probe` on a buffer, in blocks of 64 threads, with the device's own arithmetic.
fn run<T: Pod>(device: &Device, text: &str, blocks: u32, data: &[T]) -> Result<Vec<T>> {
    let mut options = device.options();
    options.math = Math::Fast;
    let kernel =
        device.load(Arc::new(translator::Module::parse("probe", text)?), options)?.kernel("probe")?;
    let buffer = device.allocate(size_of_val(data) as u64)?;
    device.at_once(|stream| {
        stream.write(&buffer, data)?;
        stream.launch(&kernel, Shape::linear(blocks, 64), &[(&buffer).into()])?;
        stream.read(&buffer)
    })
}
