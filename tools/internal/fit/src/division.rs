//! Shows that `div.rn`, `rcp.rn` and `sqrt.rn` of f32 are right with any estimate that Vulkan allows.

use ptxvk_runtime::Device;
use ptxvk_runtime::translator::{Capability, Kernel};
use rspirv::binary::Assemble;
use rspirv::dr::{self, Instruction, Operand};
use rspirv::spirv::{GlslStd450Op, Op};

use crate::{Result, device};

/// The last places by which estimates are moved. Vulkan allows 2.5 for a quotient, and 2 for an inverse root.
pub const ERRORS: std::ops::RangeInclusive<i32> = -3..=3;

/// For each divisor's fraction, the dividends whose quotients lie closest to a tie.
///
/// With integer significands, `a / b` is `distance / (2b)` of a last place from one if `a * 2^shift - distance` is an odd
/// multiple of `b`. So `a` is `distance / 2^shift`, modulo `b`.
pub fn hard_cases(fractions: impl Iterator<Item = u32>) -> impl Iterator<Item = [f32; 2]> {
    fractions.flat_map(|fraction| {
        let b = i64::from(fraction | 1 << 23 | 1);
        let halve = move |a: i64, _| (a + b * (a & 1)) / 2;
        [-3, -1, 1, 3].into_iter().flat_map(move |distance: i64| {
            let above = (0..24).fold(distance.rem_euclid(b), halve);
            let dividends = [above + b, halve(above, 0)];
            dividends
                .into_iter()
                .filter(|a| (1 << 23..1 << 24).contains(a))
                .map(move |a| [a as f32, b as f32])
        })
    })
}

/// An instruction for a device whose division and roots are only estimates, each off by so many last places.
pub fn translate(device: &Device, kernel: &str, instruction: &str, error: i32) -> Result<Kernel> {
    let mut options = device.options();
    options.target.capabilities.remove(&Capability::ExactDivision32);
    let operands = if instruction.starts_with("div") { 2 } else { 1 };
    let mut kernel = device::translate(&options, kernel, instruction, operands)?;
    spoil_estimates(&mut kernel, error)?;
    Ok(kernel)
}

/// How many of these quotients the device gets wrong.
pub fn wrong_quotients(device: &Device, pairs: &[[f32; 2]], error: i32) -> Result<usize> {
    let [dividends, divisors] =
        [0, 1].map(|side| Vec::from_iter(pairs.iter().map(|pair| pair[side].to_bits())));
    let quotients =
        device::run_apply(device, translate(device, "apply", "div.rn", error)?, &[&dividends, &divisors])?;
    Ok(pairs.iter().zip(quotients).filter(|&([a, b], quotient)| quotient != (a / b).to_bits()).count())
}

fn spoil_estimates(kernel: &mut Kernel, error: i32) -> Result<()> {
    let mut module = dr::load_words(&kernel.spirv)?;
    let header = module.header.as_mut().ok_or("the module has no header")?;
    let mut new_id = || {
        header.bound += 1;
        header.bound - 1
    };
    let is_word = |ty: &&Instruction| {
        ty.class.opcode == Op::TypeInt && ty.operands == [Operand::LiteralBit32(32), Operand::LiteralBit32(0)]
    };
    let word = module.types_global_values.iter().find(is_word).and_then(|ty| ty.result_id);
    let offset = new_id();
    let literal = vec![Operand::LiteralBit32(error as u32)];
    module.types_global_values.push(Instruction::new(Op::Constant, word, Some(offset), literal));

    let inverse_root = Operand::LiteralExtInstInteger(GlslStd450Op::InverseSqrt as u32);
    let mut spoilt = 0;
    for block in module.functions.iter_mut().flat_map(|function| &mut function.blocks) {
        for mut instruction in std::mem::take(&mut block.instructions) {
            if instruction.class.opcode != Op::FDiv && !instruction.operands.contains(&inverse_root) {
                block.instructions.push(instruction);
                continue;
            }
            let [estimate, bits, moved] = [(); 3].map(|()| new_id());
            let (float, result) = (instruction.result_type, instruction.result_id.replace(estimate));
            block.instructions.extend([
                instruction,
                Instruction::new(Op::Bitcast, word, Some(bits), vec![Operand::IdRef(estimate)]),
                Instruction::new(Op::IAdd, word, Some(moved), [bits, offset].map(Operand::IdRef).into()),
                Instruction::new(Op::Bitcast, float, result, vec![Operand::IdRef(moved)]),
            ]);
            spoilt += 1;
        }
    }
    if spoilt == 0 {
        return Err("the module has no estimate".into());
    }
    kernel.spirv = module.assemble();
    Ok(())
}
