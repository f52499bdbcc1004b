//! Judges the instructions that a device has run, each on the operands that the device had.

use std::collections::HashMap;

use ptxvk_abi::printing::Step;
use ptxvk_ptx::Module;
use ptxvk_ptx::{Instruction, IntegerOp, Op, Type};

use crate::{execute, float, low};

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
    let functions = module.functions.values();
    let instructions = functions.flat_map(|function| {
        function
            .instructions()
            .iter()
            .map(move |instruction| (instruction.span.start, (function, instruction)))
    });
    let by_offset: HashMap<_, _> =
        instructions.filter(|(_, (_, instruction))| !takes_carry(instruction)).collect();
    steps.iter().find_map(|step| {
        let &(function, instruction) = by_offset.get(&step.offset)?;
        let (sources, results) = step.values.split_at_checked(instruction.sources.len())?;
        let operands: Vec<_> = instruction
            .sources
            .iter()
            .zip(sources)
            .map(|(source, &bits)| (source.ty, low(bits, source.ty.bits())))
            .collect();
        let expected = execute::compute(
            instruction,
            &operands.iter().map(|operand| operand.1).collect::<Vec<_>>(),
            &mut false,
        )?;
        let mut pairs = instruction.results.iter().zip(expected.into_iter().zip(results));
        let (result, expected, got) = pairs.find_map(|(result, (expected, &got))| {
            let [expected, got] = [expected, got].map(|bits| low(bits, result.ty.bits()));
            let are_nan = result.ty.lanes() == 1
                && float::format(result.ty)
                    .is_some_and(|format| format.is_nan(expected) && format.is_nan(got));
            (expected != got && !are_nan).then_some((result.ty, expected, got))
        })?;
        Some(Departure { step, function: &function.name, operands, result, expected, got })
    })
}

/// The flag is not traced.
fn takes_carry(instruction: &Instruction) -> bool {
    use IntegerOp::*;
    matches!(instruction.op, Op::Integer(Add(overflow) | Subtract(overflow) | MultiplyAdd(_, overflow)) if overflow.carry_in)
}
