//! Every instruction form gives the interpreter's bits on the default Vulkan device.
//!
//! `PTXVK_SEEDS` asks for more operands.

use std::sync::Arc;

use ptxvk_reference::forms::{BLOCK, Batch, ROWS, batches};
use ptxvk_runtime::translator::{Capability, Feature, Module, Target};
use ptxvk_runtime::{Device, Error, Shape};

/// The first difference of each form that has any.
fn differences(device: &Device, target: &Target, batch: &Batch) -> Result<Vec<String>, Error> {
    let mut options = device.options();
    options.target = target.clone();
    let kernel = device.load(Arc::new(Module::parse("forms", &batch.ptx())?), options)?.kernel("forms")?;
    let (input, output) = (device.allocate(24 * ROWS as u64)?, device.allocate(8 * batch.results() as u64)?);
    let (mut stream, mut found) = (device.stream()?, Vec::new());
    for seed in 0..std::env::var("PTXVK_SEEDS").map_or(1, |count| count.parse().unwrap()) {
        let operands = batch.operands(seed);
        stream.write(&input, &operands)?;
        stream.launch(
            &kernel,
            Shape::linear(ROWS as u32 / BLOCK, BLOCK),
            &[(&input).into(), (&output).into()],
        )?;
        let (got, expected) = (stream.read::<u64>(&output)?, batch.interpret(&operands).unwrap());
        for (form, (got, expected)) in
            batch.forms.iter().zip(got.chunks(2 * ROWS).zip(expected.chunks(2 * ROWS)))
        {
            found.extend((0..2 * ROWS).find(|&at| got[at] != expected[at]).map(|at| {
                format!(
                    "{form} of {:x?} is {:x}, not {:x}",
                    &operands[3 * (at % ROWS)..][..3],
                    got[at],
                    expected[at]
                )
            }));
        }
    }
    Ok(found)
}

fn check(adjust: impl Fn(&mut Target), is_affected: impl Fn(&Batch) -> bool) {
    let device = Device::open().unwrap();
    let mut target = device.target().clone();
    adjust(&mut target);
    let chosen: Vec<_> = batches().into_iter().filter(is_affected).collect();
    let found: Vec<_> =
        chosen.iter().flat_map(|batch| differences(&device, &target, batch).unwrap()).collect();
    assert!(!chosen.is_empty() && found.is_empty(), "{} forms differ:\n{}", found.len(), found.join("\n"));
}

/// No target changes what is done for the others.
fn depends_on_target(batch: &Batch) -> bool {
    batch.forms.iter().any(|form| [".f32", ".f64", "dp4a"].iter().any(|part| form.contains(part)))
}

#[test]
fn as_the_device_is() {
    check(|_| {}, |_| true);
}

#[test]
fn with_pairs_of_words() {
    let has_wide_integers =
        |batch: &Batch| batch.forms.iter().any(|form| form.contains("64") || form.contains("wide"));
    check(|target| _ = target.lacks.insert(Feature::Int64), has_wide_integers);
}

#[test]
fn with_all_arithmetic_in_integers() {
    check(|target| target.capabilities.clear(), depends_on_target);
}

/// The guards around the device's own instructions, and an f32 fma by way of f64.
#[test]
fn with_subnormals_and_fma_distrusted() {
    use Capability::{FusedFma32, FusedFma64, Subnormals32, Subnormals64};
    let distrusted = [FusedFma32, FusedFma64, Subnormals32, Subnormals64];
    let is_arithmetic = |batch: &Batch| batch.ty.bits() >= 32 && batch.ty.format().is_some();
    check(|target| target.capabilities.retain(|capability| !distrusted.contains(capability)), is_arithmetic);
}
