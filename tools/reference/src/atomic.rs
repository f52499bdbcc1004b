//! `atom` and `red`.
//!
//! The manual's section is "Parallel Synchronization and Communication Instructions".

use ptxvk_ptx::{Access, AtomicOp, Instruction, Type};

use crate::access;
use crate::arithmetic::combine::combine;
use crate::context::Context;
use crate::error::Result;
use crate::location::Location;
use crate::thread::Thread;
use crate::words::Values;

/// `atom` and `red`. Each element of a vector is atomic by itself.
pub fn vector(
    context: &mut Context,
    thread: &mut Thread,
    op: AtomicOp,
    access: Access,
    instruction: &Instruction,
    sources: &[u64],
) -> Result<Values> {
    let ty = instruction.sources[1].ty;
    let operands = &sources[1..];
    let elements = operands.chunks(operands.len() / instruction.results.len());
    let bases = (0..).map(|index| sources[0].wrapping_add(index * ty.bytes()));
    bases
        .zip(elements)
        .map(|(base, operands)| atomic(context, thread, op, ty, access, base, operands))
        .collect()
}

/// Returns the old value.
pub fn atomic(
    context: &mut Context,
    thread: &mut Thread,
    op: AtomicOp,
    ty: Type,
    access: Access,
    base: u64,
    operands: &[u64],
) -> Result<u64> {
    let space = Location::new(context.launch, thread, access, base).space;
    let change = |old| combine(op, ty, space, old, operands);
    access::update(context, thread, access, base, ty.bytes() as usize, change)
}
