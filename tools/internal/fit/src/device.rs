//! Runs one f32 instruction over many operands on a Vulkan device.

use ptxvk_runtime::translator::{self, Module, Options};
use ptxvk_runtime::{Device, Kernel, Shape};

use crate::Result;

const KERNELS: &str = include_str!("kernels.ptx");
const BLOCK: u32 = 128;

/// How many fractions one thread of `checksum` adds up.
const RUN: u32 = 256;

/// Translates `apply` or `checksum`. The instruction is given without its type, as in `rcp.approx.ftz`.
pub fn translate(
    options: &Options,
    kernel: &str,
    instruction: &str,
    operands: usize,
) -> Result<translator::Kernel> {
    let line = format!("{instruction}.f32 %result, {};", ["%a", "%b"][..operands].join(", "));
    let module = Module::parse("kernels.ptx", &KERNELS.replace("mov.f32 %result, %a;", &line))?;
    Ok(module.translate(kernel, options)?)
}

fn load(device: &Device, kernel: translator::Kernel) -> Result<Kernel> {
    let name = kernel.description.kernel.clone();
    Ok(device.load_translated(vec![kernel])?.kernel(&name)?)
}

/// The results of an instruction, given a list of equal length for each of its one or two operands.
pub fn apply(device: &Device, options: &Options, instruction: &str, operands: &[&[u32]]) -> Result<Vec<u32>> {
    run_apply(device, translate(options, "apply", instruction, operands.len())?, operands)
}

/// The same, for a translation of `apply`.
pub fn run_apply(device: &Device, kernel: translator::Kernel, operands: &[&[u32]]) -> Result<Vec<u32>> {
    let kernel = load(device, kernel)?;
    let count = operands[0].len() as u32;
    let (first, second) = (device.allocate(4 * u64::from(count))?, device.allocate(4 * u64::from(count))?);
    let mut stream = device.stream()?;
    for (buffer, values) in [&first, &second].into_iter().zip(operands) {
        stream.write(buffer, values)?;
    }
    let arguments = [(&first).into(), (&second).into(), count.into()];
    stream.launch(&kernel, Shape::linear(count.div_ceil(BLOCK), BLOCK), &arguments)?;
    Ok(stream.read(&first)?)
}

/// The checksums of an instruction's results on all operands, to compare with [`crate::recorded::sums`].
pub fn sums(device: &Device, instruction: &str) -> Result<Vec<u64>> {
    run_checksum(device, translate(&device.options(), "checksum", instruction, 1)?)
}

/// The same, for a translation of `checksum`.
pub fn run_checksum(device: &Device, kernel: translator::Kernel) -> Result<Vec<u64>> {
    let kernel = load(device, kernel)?;
    let threads = (1 << 23) / RUN;
    let (parts, mut stream) = (device.allocate(8 * u64::from(threads))?, device.stream()?);
    let sum = |line: u32| {
        let arguments = [(&parts).into(), (line << 23).into(), RUN.into()];
        stream.launch(&kernel, Shape::linear(threads / BLOCK, BLOCK), &arguments)?;
        Ok(stream.read(&parts)?.into_iter().fold(0, u64::wrapping_add))
    };
    (0..512).map(sum).collect()
}
