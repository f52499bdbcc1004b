//! Judges the instructions that a device has run, each on the operands that the device had.

use std::collections::HashMap;

use ptxvk_abi::printing::Step;
use ptxvk_ptx::Module;
use ptxvk_ptx::{Instruction, IntegerOp, Op, Type};

use crate::arithmetic::{self, float};
use crate::words::low;

/// An instruction whose result is not PTX's.
#[allow(missing_docs)]
pub struct Departure<'a> {
    pub step: &'a Step,
    pub function: &'a str,
    pub operands: Vec<(Type, u64)>,
    pub result: Type,
    pub expected: u64,
    pub got: u64,
}

/// The first of the steps that is wrong. One NaN counts as good as another.
pub fn first_departure<'a>(module: &'a Module, steps: &'a [Step]) -> Option<Departure<'a>> {
    let mut by_offset = HashMap::new();
    for function in module.functions.values() {
        for instruction in function.instructions().iter().filter(|instruction| !takes_carry(instruction)) {
            by_offset.insert(instruction.span.start, (function, instruction));
        }
    }
    steps.iter().find_map(|step| {
        let &(function, instruction) = by_offset.get(&step.offset)?;
        judge(step, &function.name, instruction)
    })
}

fn judge<'a>(step: &'a Step, function: &'a str, instruction: &Instruction) -> Option<Departure<'a>> {
    let (sources, results) = step.values.split_at_checked(instruction.sources.len())?;
    let types = instruction.sources.iter().map(|source| source.ty);
    let sources: Vec<_> = types.clone().zip(sources).map(|(ty, &bits)| low(bits, ty.bits())).collect();
    let expected = arithmetic::compute(instruction, &sources, &mut false)?;
    for ((result, &expected), &got) in instruction.results.iter().zip(&expected).zip(results) {
        let [expected, got] = [expected, got].map(|bits| low(bits, result.ty.bits()));
        let is_nan = |bits| {
            result.ty.lanes() == 1 && float::format(result.ty).is_some_and(|format| format.is_nan(bits))
        };
        if expected != got && !(is_nan(expected) && is_nan(got)) {
            let operands = types.zip(sources).collect();
            return Some(Departure { step, function, operands, result: result.ty, expected, got });
        }
    }
    None
}

/// The flag is not traced.
fn takes_carry(instruction: &Instruction) -> bool {
    use IntegerOp::*;
    matches!(instruction.op, Op::Integer(Add(overflow) | Subtract(overflow) | MultiplyAdd(_, overflow)) if overflow.carry_in)
}
