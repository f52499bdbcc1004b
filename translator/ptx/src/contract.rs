//! Contracts a `mul` with the `add`s and `sub`s that read it, where NVIDIA's assembler does.
//!
//! Neither may name a rounding. Every reader of the product must be such a sum, in the same basic block and
//! with the same `.ftz`, and the product must not saturate. The `mul` then becomes a move of its factors to
//! new registers, and each sum an fma of them, so the translator and the interpreter see one decision.

use rustc_hash::{FxHashMap, FxHashSet};

use super::parse::Registers;
use super::{
    Body, Destination, DestinationKind, FloatOp, Instruction, Module, Op, Parameter, Register, RegisterId,
    Source, SourceKind, Type,
};

pub fn contract(module: &mut Module) {
    for function in module.functions.values_mut().filter(|function| function.errors.is_empty()) {
        let Some(body) = &mut function.body else { continue };
        let blocks = basic_blocks(body);
        let mut read_elsewhere = read_on_entry(body, &blocks);
        read_elsewhere.extend(function.results.iter().filter_map(|result| match *result {
            Parameter::Register(id) => Some(id),
            Parameter::Variable(_) => None,
        }));
        for block in blocks {
            let code = &mut body.instructions[block];
            let escapes = |id| read_elsewhere.contains(&id) || module.registers[id].module_scope;
            for (product, sums) in products(code, escapes) {
                fuse(code, product, &sums, &mut module.registers);
            }
        }
    }
}

fn basic_blocks(body: &Body) -> Vec<std::ops::Range<usize>> {
    let ends_block = |instruction: &Instruction| {
        use Op::*;
        matches!(instruction.op, Branch(_) | BranchIndexed { .. } | Call(_) | CallIndirect | Return | Exit)
    };
    let after_exits = (1..)
        .zip(&body.instructions)
        .filter(|(_, instruction)| ends_block(instruction))
        .map(|(next, _)| next);
    let mut starts: Vec<_> =
        body.labels.values().copied().chain(after_exits).chain([0, body.instructions.len()]).collect();
    starts.sort_unstable();
    starts.windows(2).map(|pair| pair[0]..pair[1]).collect()
}

fn register(source: &Source) -> Option<RegisterId> {
    if let SourceKind::Register(id) = source.kind { Some(id) } else { None }
}

fn written(instruction: &Instruction) -> impl Iterator<Item = RegisterId> {
    instruction
        .results
        .iter()
        .filter_map(|result| if let DestinationKind::Register(id) = result.kind { Some(id) } else { None })
}

/// The registers that some block reads without having written them.
fn read_on_entry(body: &Body, blocks: &[std::ops::Range<usize>]) -> FxHashSet<RegisterId> {
    let mut found = FxHashSet::default();
    let mut last_written_in = FxHashMap::default();
    for (number, block) in blocks.iter().enumerate() {
        for instruction in &body.instructions[block.clone()] {
            found.extend(
                instruction
                    .sources
                    .iter()
                    .filter_map(register)
                    .filter(|id| last_written_in.get(id) != Some(&number)),
            );
            last_written_in
                .extend(written(instruction).filter(|_| instruction.guard.is_none()).map(|id| (id, number)));
        }
    }
    found
}

/// The type and the `.ftz` of an operation that may be contracted.
fn unrounded(instruction: &Instruction, ops: &[FloatOp]) -> Option<(Type, bool)> {
    let Op::Float(op, mode) = instruction.op else { return None };
    let ty = instruction.results[0].ty;
    let is_plain = mode.rounding.is_none()
        && !(op == FloatOp::Multiply && (mode.saturate || instruction.guard.is_some()));
    (ops.contains(&op) && is_plain && matches!(ty, Type::F32 | Type::F64)).then_some((ty, mode.flush))
}

/// Each `mul` whose readers are all sums that suit it, with those, in order.
fn products(code: &[Instruction], escapes: impl Fn(RegisterId) -> bool) -> Vec<(usize, Vec<usize>)> {
    let mut open: FxHashMap<RegisterId, (usize, Vec<usize>)> = FxHashMap::default();
    let mut closed = Vec::new();
    for (index, instruction) in code.iter().enumerate() {
        let as_sum = unrounded(instruction, &[FloatOp::Add, FloatOp::Subtract]);
        for id in instruction.sources.iter().filter_map(register) {
            match open.get_mut(&id) {
                Some((product, sums))
                    if as_sum == unrounded(&code[*product], &[FloatOp::Multiply])
                        && sums.last() != Some(&index) =>
                {
                    sums.push(index)
                }
                _ => drop(open.remove(&id)),
            }
        }
        for id in written(instruction) {
            closed.extend(open.remove(&id).filter(|_| instruction.guard.is_none()));
            if unrounded(instruction, &[FloatOp::Multiply]).is_some() {
                open.insert(id, (index, Vec::new()));
            }
        }
    }
    closed.extend(open.into_iter().filter(|&(id, _)| !escapes(id)).map(|(_, product)| product));
    closed.sort_unstable();
    closed
}

fn fuse(code: &mut [Instruction], product: usize, sums: &[usize], registers: &mut Registers) {
    // A sum of two products goes to the earlier one.
    if sums.is_empty() || sums.iter().any(|&sum| code[sum].sources.len() != 2) {
        return;
    }
    let ty = code[product].results[0].ty;
    let result = written(&code[product]).next();
    let factors = [(); 2].map(|()| registers.push(Register { ty, module_scope: false }));
    code[product].op = Op::Move;
    code[product].results =
        factors.iter().map(|&id| Destination { ty, kind: DestinationKind::Register(id) }).collect();
    for &sum in sums {
        let Instruction { op: Op::Float(op, _), sources, .. } = &mut code[sum] else { continue };
        let subtracts = *op == FloatOp::Subtract;
        let is_first = register(&sources[0]) == result;
        *op = FloatOp::Contracted {
            negate_product: subtracts && !is_first,
            negate_addend: subtracts && is_first,
        };
        let addend = sources[usize::from(is_first)];
        *sources =
            factors.iter().map(|&id| Source { ty, kind: SourceKind::Register(id) }).chain([addend]).collect();
    }
}
