//! Keeps local memory in values, if every access to it has a constant address.

use super::ssa;
use crate::analysis::Cfg;
use crate::ir::{Function, Memory, Op, Words, rewrite};

pub fn promote_locals(f: &mut Function) {
    let order = Cfg::new(f).order;
    let is_local = |op: Op| op.access().is_some_and(|access| access.memory == Memory::Local);
    let accesses: Vec<_> = f.code_of(&order).filter(|&value| is_local(f.op(value))).collect();
    if accesses.is_empty() || accesses.iter().any(|&value| f.as_constant(f.args(value)[0]).is_none()) {
        return;
    }
    let mut words = Words::default();
    rewrite(f, |b, value| {
        let access = b.f.op(value).access().filter(|access| access.memory == Memory::Local)?;
        let args = b.f.values[value].args.clone();
        let (address, bytes) = (b.f.as_constant(args[0])?, u64::from(access.bytes));
        let at = |index: u64| address + index * bytes;
        Some(match b.f.op(value) {
            Op::Load(_) => (0..access.count.into()).map(|index| words.read(b, at(index), bytes)).collect(),
            _ => {
                (0..).zip(&args[1..]).for_each(|(index, &stored)| words.write(b, at(index), bytes, stored));
                Vec::new()
            }
        })
    });
    ssa::repair(f);
}
