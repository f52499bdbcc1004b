//! Behaviours that a few hard cases with known answers show.

use ptxvk_translator::Capability::{self, *};
use ptxvk_translator::{Math, Target, Workaround};

use super::apply::apply;
use crate::Device;
use crate::error::Result;

const SIGN: u32 = 1 << 31;
const ONE: u32 = 0x3f80_0000;
const LEAST_NORMAL: u32 = 0x0080_0000;

/// Two factors, and their product with `.ftz`.
const FLUSHED_PRODUCTS: [(u32, u32, u32); 8] = [
    // (1 - 2^-24) 2^-126 has 24 bits, so it is tiny. Rounding it as a subnormal would make it normal.
    (ONE - 1, LEAST_NORMAL, 0),
    // (1 - 2^-46) 2^-126 is tiny only before it is rounded.
    (ONE - 2, LEAST_NORMAL + 1, LEAST_NORMAL),
    // (1 - 2^-25) 2^-126 is a tie, which goes to the even number. (1 - 15 * 2^-28) 2^-126 lies below that.
    (0x3f78_0000, 0x0084_2108, LEAST_NORMAL),
    (0x3f74_0000, 0x0086_4b8a, 0),
    (ONE, LEAST_NORMAL, LEAST_NORMAL),
    (0x3f00_0000, LEAST_NORMAL, 0),
    (0x4b00_0000, LEAST_NORMAL - 1, 0),
    (LEAST_NORMAL, LEAST_NORMAL, 0),
];

/// What an `fma` gets wrong if it rounds the product, or rounds the sum twice.
const FUSED_SUMS: [([u32; 3], u32); 2] =
    [([0x3f80_0800, 0x3f80_0800, SIGN | ONE], 0x3a00_0400), ([ONE + 1, 0x337f_fffe, ONE + 1], ONE + 1)];

/// Adds the capabilities that a device's answers bear out, and takes away those that they disprove.
pub fn probe(device: &Device, target: &mut Target) -> Result<()> {
    let reported = target.capabilities.clone();
    let has_all = |needed: &[Capability]| needed.iter().all(|needed| reported.contains(needed));
    // A driver may choose its instruction by the subnormal mode.
    if has_all(&[FusedFma32, PreserveSubnormals32]) && !fuses(device, target, "fma.rn.f32 %d, %a, %b, %c;")? {
        target.capabilities.remove(&FusedFma32);
    }
    if has_all(&[Arithmetic32, FlushSubnormals32]) && flushes_exactly(device, target)? {
        target.capabilities.insert(ExactFlush32);
    }
    // With either of these faults, the device's f16 is not used.
    let is_faulty = [Workaround::FloatFolding, Workaround::ZeroProducts]
        .iter()
        .any(|fault| target.workarounds.contains(fault));
    if !has_all(&[Arithmetic32, Float16]) || is_faulty {
        return Ok(());
    }
    if !has_all(&[PreserveSubnormals16]) {
        if !keeps_subnormal_halves(device, target)? {
            return Ok(());
        }
        target.capabilities.insert(Subnormals16);
    }
    if fuses_halves(device, target)? {
        target.capabilities.insert(FusedFma16);
    }
    Ok(())
}

/// Tries `Fma`, since `OpFmaKHR` needs no probe.
fn fuses(device: &Device, target: &Target, instruction: &str) -> Result<bool> {
    let mut on_trial = target.clone();
    on_trial.capabilities.remove(&FmaInstruction32);
    let [results] = apply(device, &on_trial, Math::Exact, [instruction], &FUSED_SUMS.map(|case| case.0))?;
    Ok(results == FUSED_SUMS.map(|case| case.1))
}

fn flushes_exactly(device: &Device, target: &Target) -> Result<bool> {
    const FMA: &str = "fma.rn.ftz.f32 %d, %a, %b, %c;";
    let mut on_trial = target.clone();
    on_trial.capabilities.insert(ExactFlush32);
    let (mut operands, mut products) = (Vec::new(), Vec::new());
    for (a, b, product) in FLUSHED_PRODUCTS {
        // Adding -0 changes no product.
        operands.extend([[a, b, SIGN], [a | SIGN, b, SIGN]]);
        products.extend([product, product | SIGN]);
    }
    let results = apply(device, &on_trial, Math::Exact, ["mul.rn.ftz.f32 %d, %a, %b;", FMA], &operands)?;
    let is_exact = results.iter().all(|results| *results == products);
    Ok(is_exact && (!target.capabilities.contains(&FusedFma32) || fuses(device, &on_trial, FMA)?))
}

/// Tries every instruction that exact arithmetic then leaves to the device, on the subnormals 3 and 5 and on 1.5.
fn keeps_subnormal_halves(device: &Device, target: &Target) -> Result<bool> {
    let mut on_trial = target.clone();
    on_trial.capabilities.insert(Subnormals16);
    let cases = [
        ("add.rn.f16x2 %d, %a, %b;", 0x0008_0008),
        ("sub.rn.f16x2 %d, %a, %b;", 0x8002_8002),
        // 7.5 is a tie.
        ("mul.rn.f16x2 %d, %b, %c;", 0x0008_0008),
        ("fma.rn.f16x2 %d, %b, %c, %a;", 0x000a_000a),
        (
            "{ .reg .b16 %x, %y, %z; cvt.u16.u32 %x, %a; cvt.u16.u32 %y, %b; cvt.u16.u32 %z, %c;
               add.rn.f16 %y, %y, %x; fma.rn.f16 %y, %y, %z, %x; mul.rn.f16 %z, %y, %z; sub.rn.f16 %z, %z, %x;
               mov.b32 %d, {%y, %z}; }",
            // 8 * 1.5 + 3, and 22.5 rounded less 3.
            0x0013_000f,
        ),
        ("max.f16x2 %d, %a, %b;", 0x0005_0005),
        ("set.lt.u32.f16x2 %d, %a, %b;", 0xffff_ffff),
        ("{ .reg .b16 %x; cvt.u16.u32 %x, %a; cvt.f32.f16 %d, %x; }", 0x3440_0000),
        // As an f32 with this exponent, the third operand is just over the least f16.
        ("and.b32 %d, %c, 0x7fffff; or.b32 %d, %d, 0x33800000; cvt.rn.f16x2.f32 %d, %d, %d;", 0x0001_0001),
    ];
    let operands = [[0x0003_0003, 0x0005_0005, 0x3e00_3e00]];
    let results = apply(device, &on_trial, Math::Exact, cases.map(|case| case.0), &operands)?;
    Ok(results == cases.map(|case| vec![case.1]))
}

fn fuses_halves(device: &Device, target: &Target) -> Result<bool> {
    let mut on_trial = target.clone();
    on_trial.capabilities.remove(&FmaInstruction16);
    on_trial.capabilities.insert(FusedFma16);
    let cases: [([u32; 3], u32); 5] = [
        // (1 + 2^-10)^2 - (1 + 2^-9) is 2^-20, a subnormal, unless the product is rounded.
        ([0x3c01, 0x3c01, 0xbc02], 0x0010),
        // 3 * 683 is a tie, and 2^-24 decides it. A sum that is rounded to f32 first has lost that.
        ([0x4200, 0x6156, 0x0001], 0x6801),
        ([0x4200, 0x6156, 0x8001], 0x6800),
        // The product overflows, and the sum does not.
        ([0x7bff, 0x4000, 0xfbff], 0x7bff),
        ([0x8000, 0x3c00, 0x8000], 0x8000),
    ];
    let in_both_lanes = |half: u32| half | half << 16;
    let operands = cases.map(|(operands, _)| operands.map(in_both_lanes));
    let scalar = "{ .reg .b16 %x, %y, %z; cvt.u16.u32 %x, %a; cvt.u16.u32 %y, %b; cvt.u16.u32 %z, %c;
                    fma.rn.f16 %x, %x, %y, %z; mov.b32 %d, {%x, %x}; }";
    let results = apply(device, &on_trial, Math::Exact, ["fma.rn.f16x2 %d, %a, %b, %c;", scalar], &operands)?;
    Ok(results.iter().all(|results| *results == cases.map(|(_, result)| in_both_lanes(result))))
}
