//! Finds out whether a device's own functions have the bits of PTX's `.approx` forms, by trying every operand.
//!
//! On NVIDIA's chips they should be the same instructions. A sample comes first, so a device that differs pays little.

use ptxvk_translator::Capability::{self, *};
use ptxvk_translator::{Math, Target};

use super::BLOCK;
use crate::Device;
use crate::cache;
use crate::error::Result;

const FUNCTIONS: [(Capability, &str); 5] = [
    (NvidiaReciprocal, "rcp"),
    (NvidiaSqrt, "sqrt"),
    (NvidiaInverseSqrt, "rsqrt"),
    (NvidiaExp2, "ex2"),
    (NvidiaLog2, "lg2"),
];

/// A driver may compile a function differently under each subnormal mode: none, preserving and flushing.
const SETS_MODE: [&str; 3] =
    ["", "add.rn.f32 %spare, %spare, %spare;", "add.rn.ftz.f32 %spare, %spare, %spare;"];

/// Operands from zero on, at equal steps.
#[derive(Clone, Copy)]
struct Operands {
    threads: usize,
    for_each_thread: u32,
    step: u32,
}

const SAMPLE: Operands = Operands { threads: 256, for_each_thread: 4, step: (1 << 22) + 12_345 };
const ALL: Operands = Operands { threads: 1 << 20, for_each_thread: 1 << 12, step: 1 };

/// The verdict is kept for each device and driver. Without a cache every process would pay for it, so there is none.
pub fn probe(device: &Device, target: &Target) -> Result<Vec<Capability>> {
    let gpu = &device.context.gpu;
    if gpu.cache.0.is_none() || !target.capabilities.contains(&Arithmetic32) {
        return Ok(Vec::new());
    }
    let key = cache::key([b"proof", &gpu.identity[..], format!("{target:?}").as_bytes()]);
    let verdicts = match gpu.cache.read(key) {
        Some(verdicts) => verdicts,
        None => {
            let mut verdicts = Vec::new();
            for (capability, function) in FUNCTIONS {
                let mut on_trial = target.clone();
                on_trial.capabilities.insert(capability);
                let agree = |operands| agree(device, [target, &on_trial], function, operands);
                verdicts.push(u8::from(agree(SAMPLE)? && agree(ALL)?));
            }
            gpu.cache.write(key, &verdicts);
            verdicts
        }
    };
    let proven = FUNCTIONS.into_iter().zip(verdicts).filter(|&(_, verdict)| verdict == 1);
    Ok(proven.map(|((capability, _), _)| capability).collect())
}

/// Whether a function gives the same results for both targets. The first has the model, which no mode affects.
fn agree(
    device: &Device,
    [model, on_trial]: [&Target; 2],
    function: &str,
    operands: Operands,
) -> Result<bool> {
    let expected = sums(device, model, function, "", operands)?;
    for sets_mode in SETS_MODE {
        if sums(device, on_trial, function, sets_mode, operands)? != expected {
            return Ok(false);
        }
    }
    // A device that executes nothing agrees with itself.
    Ok(expected.iter().any(|&sum| sum != 0))
}

fn sums(
    device: &Device,
    target: &Target,
    function: &str,
    sets_mode: &str,
    operands: Operands,
) -> Result<Vec<u64>> {
    let text = include_str!("proof.ptx").replace("FUNCTION", function).replace("SETS_MODE", sets_mode);
    let mut table = vec![0; 2 + operands.threads];
    table[0] = u64::from(operands.step) << 32;
    table[1] = operands.for_each_thread.into();
    let blocks = (operands.threads / BLOCK) as u32;
    Ok(super::run(device, target, Math::Exact, &text, blocks, &table)?.split_off(2))
}

#[cfg(test)]
mod tests {
    use super::super::apply::apply;
    use super::*;

    fn with(device: &Device, capability: Capability) -> Target {
        let mut target = device.target().clone();
        target.capabilities.insert(capability);
        target
    }

    fn model_of(device: &Device) -> Target {
        let mut target = device.target().clone();
        target.capabilities.retain(|capability| FUNCTIONS.iter().all(|(proven, _)| proven != capability));
        target
    }

    #[test]
    fn the_model_is_accepted_and_another_root_is_not() {
        let device = Device::open().unwrap();
        let model = model_of(&device);
        assert!(agree(&device, [&model; 2], "sqrt", SAMPLE).unwrap());
        let is_own_accepted = agree(&device, [&model, &with(&device, NvidiaSqrt)], "sqrt", SAMPLE).unwrap();
        assert_eq!(is_own_accepted, device.target().capabilities.contains(&NvidiaSqrt));
    }

    #[test]
    fn each_operand_is_tried_once() {
        assert_eq!(ALL.threads as u64 * u64::from(ALL.for_each_thread) * u64::from(ALL.step), 1 << 32);
        let device = Device::open().unwrap();
        let (model, operands) =
            (model_of(&device), Vec::from_iter((0..1024).map(|index| [SAMPLE.step.wrapping_mul(index); 3])));
        let [results] = apply(&device, &model, Math::Exact, ["ex2.approx.f32 %d, %a;"], &operands).unwrap();
        let terms =
            operands.iter().zip(results).map(|(row, result)| u64::from(result) * u64::from(row[0] << 1 | 1));
        let expected = Vec::from_iter(terms)
            .chunks(4)
            .map(|terms| terms.iter().fold(0, |sum, &term| term.wrapping_add(sum)))
            .collect::<Vec<_>>();
        assert_eq!(sums(&device, &model, "ex2", SETS_MODE[2], SAMPLE).unwrap(), expected);
    }

    /// Whatever the device's own function is, it is used only where operand and result are normal.
    #[test]
    fn the_model_keeps_the_special_cases() {
        let device = Device::open().unwrap();
        let special =
            [0.0, -0.0, 1e-40, -1e-40, f32::MAX, f32::MIN, f32::INFINITY, f32::NEG_INFINITY, f32::NAN];
        let operands = Vec::from_iter(special.into_iter().chain([0.3, 7.0, 100.1]).map(|x| [x.to_bits(); 3]));
        for (capability, function) in FUNCTIONS {
            let instruction = format!("{function}.approx.f32 %d, %a;");
            let [model, own] = [model_of(&device), with(&device, capability)].map(|target| {
                apply(&device, &target, Math::Exact, [&instruction], &operands).unwrap()[0].clone()
            });
            let (model, own) = (model.split_at(special.len()), own.split_at(special.len()));
            assert_eq!(model.0, own.0, "{function}");
            assert!(model.1.iter().zip(own.1).all(|(model, &own)| model.abs_diff(own) <= 8), "{function}");
        }
    }
}
