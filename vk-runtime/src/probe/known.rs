//! Behaviours that a few hard cases with known answers show.

use ptxvk_translator::Capability::{self, *};
use ptxvk_translator::{Math, Target};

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

/// The capabilities that a device's answers bear out, beyond those of its target.
pub fn probe(device: &Device, target: &Target) -> Result<Vec<Capability>> {
    let has_all = |needed: &[Capability]| needed.iter().all(|needed| target.capabilities.contains(needed));
    let mut shown = Vec::new();
    if has_all(&[Arithmetic32, FlushSubnormals32]) && flushes_exactly(device, target)? {
        shown.push(ExactFlush32);
    }
    if has_all(&[Arithmetic32, Float16, PreserveSubnormals16]) && fuses_halves(device, target)? {
        shown.push(FusedFma16);
    }
    Ok(shown)
}

fn flushes_exactly(device: &Device, target: &Target) -> Result<bool> {
    let mut on_trial = target.clone();
    on_trial.capabilities.insert(ExactFlush32);
    let with_signs = FLUSHED_PRODUCTS
        .into_iter()
        .flat_map(|(a, b, product)| [0, SIGN].map(|sign| (a | sign, b, product | sign)));
    // Adding -0 changes no product.
    let (operands, products): (Vec<_>, Vec<_>) =
        with_signs.map(|(a, b, product)| ([a, b, SIGN], product)).unzip();
    let instructions = ["mul.rn.ftz.f32 %d, %a, %b", "fma.rn.ftz.f32 %d, %a, %b, %c"];
    let results = apply(device, &on_trial, Math::Exact, instructions, &operands)?;
    Ok(results.iter().all(|results| *results == products))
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
                    fma.rn.f16 %x, %x, %y, %z; mov.b32 %d, {%x, %x}; } mov.b32 %d, %d";
    let results = apply(device, &on_trial, Math::Exact, ["fma.rn.f16x2 %d, %a, %b, %c", scalar], &operands)?;
    Ok(results.iter().all(|results| *results == cases.map(|(_, result)| in_both_lanes(result))))
}
