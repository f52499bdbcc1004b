//! Removes generic accesses.
//!
//! Where an address is seen to be a shared or local window plus an offset, its access goes there directly.
//! Any other is tested at run time against the windows whose addresses the analysis loses sight of.
//!
//! Each such test is a branch, and thousands of them are more than drivers compile in reasonable time. A kernel that has so
//! many for local memory keeps that in scratch, where one global access serves for both.

use cranelift_entity::SecondaryMap;

use crate::addressing::Addressing;
use crate::analysis::{Cfg, Origin, Origins, origins};
use crate::ir::{
    Access, Binary, Builder, Exit, Function, Input, Instruction, Memory, Op, Type, Unary, Value, rewrite,
};
use crate::limits;

/// Scratch is slower than a private array, so it is used only for this many tests or more.
const MANY_TESTS: usize = 1024;
/// The most scratch that a block's local memory may take.
const MOST_SCRATCH_BYTES: u64 = 32 << 20;
/// That of the widest access.
const LOCAL_ALIGNMENT: u32 = 16;

pub fn resolve_generic_accesses(f: &mut Function, addressing: Addressing) {
    let cfg = Cfg::new(f);
    if f.code_of(&cfg.order)
        .any(|value| f.op(value).access().is_some_and(|access| access.memory == Memory::Generic))
    {
        resolve(f, &cfg, addressing);
    }
    f.replace_inputs(|f, input| match input {
        Input::Window(memory) => Some(f.constant(addressing.ty, addressing.window(memory))),
        _ => None,
    });
}

fn resolve(f: &mut Function, cfg: &Cfg, addressing: Addressing) {
    let origins = origins(f, cfg, |value, origins| origin(f, value, origins));
    let windows: Vec<_> = [Memory::Shared, Memory::Local]
        .into_iter()
        .filter(|&memory| escapes(f, cfg, &origins, memory))
        .collect();

    // `rewrite` changes an access's arguments, but not which value it is.
    let mut address_origins = SecondaryMap::new();
    for value in f.code_of(&cfg.order).filter(|&value| f.op(value).access().is_some()) {
        address_origins[value] = origins[f.args(value)[0]];
    }
    let is_tested = |&value: &Value| {
        f.op(value).access().is_some_and(|access| access.memory == Memory::Generic)
            && !matches!(address_origins[value], Origin::Inside(_))
    };
    let has_many_tests =
        windows.contains(&Memory::Local) && f.code_of(&cfg.order).filter(is_tested).count() >= MANY_TESTS;
    let local_address = if has_many_tests { reserve_scratch(f, addressing) } else { None };
    let resolver = Resolver { addressing, local_address };
    rewrite(f, |b, value| {
        let instruction = b.f.values[value].clone();
        Some(match (instruction.op.access()?.memory, address_origins[value]) {
            (Memory::Generic, Origin::Inside(memory)) => resolver.access_in(b, &instruction, memory),
            (Memory::Generic, _) => resolver.access_any(b, &instruction, &windows),
            (Memory::Local, _) if local_address.is_some() => {
                resolver.access_at(b, &instruction, Memory::Local, instruction.args[0])
            }
            _ => return None,
        })
    });
    if local_address.is_some() {
        f.local_bytes = 0;
    }
}

/// Gives each thread's local memory a part of control memory, if it can. Returns the device address of the thread's own.
fn reserve_scratch(f: &mut Function, addressing: Addressing) -> Option<Value> {
    let stride = u64::from(f.local_bytes.next_multiple_of(LOCAL_ALIGNMENT));
    let bytes = stride * u64::from(f.threads().unwrap_or(limits::BLOCK_THREADS));
    // Cooperative matrices are staged in control memory, and a cluster has one for each block.
    let is_possible =
        addressing.ty == Type::I64 && !addressing.has_ranks && !f.contains(|op| matches!(op, Op::Matrix(_)));
    if !is_possible || bytes > MOST_SCRATCH_BYTES {
        return None;
    }
    f.control.bytes = f.control.bytes.next_multiple_of(LOCAL_ALIGNMENT);
    f.control.in_scratch = true;
    let start = f.reserve_control(bytes / 4);

    let mut b = Builder::new(f, f.entry);
    let first = b.start_anew();
    let thread = b.input(Input::ThreadIndex);
    let of_others = b.mul(thread, stride);
    let offset = b.add(of_others, start);
    let offset = b.widen(offset);
    let control = b.input(Input::ControlAddress);
    let address = b.add(control, offset);
    b.finish(Exit::jump(first), first);
    Some(address)
}

/// Whether a pointer into a window can reach an access that is not seen to go there.
fn escapes(f: &Function, cfg: &Cfg, origins: &Origins<Memory>, memory: Memory) -> bool {
    let is_inside = |&value: &Value| origins[value] == Origin::Inside(memory);
    let by_instruction = f.code_of(&cfg.order).any(|value| match (f.op(value), f.args(value)) {
        (op, [_, values @ ..]) if op.access().is_some() => values.iter().any(is_inside),
        (Op::Compare(_) | Op::Unary(Unary::Truncate), _) => false,
        (Op::Binary(Binary::Subtract), both) if both.iter().all(is_inside) => false,
        (_, args) => args.iter().any(is_inside) && !is_inside(&value),
    });
    by_instruction
        || f.passed_from(&cfg.order).any(|(arg, parameter)| is_inside(&arg) && !is_inside(&parameter))
}

#[derive(Clone, Copy)]
struct Resolver {
    addressing: Addressing,
    /// Present if local memory is in scratch.
    local_address: Option<Value>,
}

impl Resolver {
    fn access_any(self, b: &mut Builder, generic: &Instruction, windows: &[Memory]) -> Vec<Value> {
        // No atomic may touch local memory.
        let possible =
            |&(&memory, _): &(&Memory, _)| memory != Memory::Local || !matches!(generic.op, Op::Atomic(..));
        let Some((&memory, rest)) = windows.split_first().filter(possible) else {
            return self.access_in(b, generic, Memory::Global);
        };
        let pointer = generic.args[0];
        let is_inside = self.addressing.is_in_window(b, pointer, memory);
        // The window of local memory is the last, so what lies outside it is global.
        if let (Memory::Local, Some(start)) = (memory, self.local_address) {
            let offset = b.sub(pointer, self.addressing.window(memory));
            let in_scratch = b.add(start, offset);
            let address = b.select(is_inside, in_scratch, pointer);
            return self.access_at(b, generic, Memory::Global, address);
        }
        b.if_else(is_inside, |b| self.access_in(b, generic, memory), |b| self.access_any(b, generic, rest))
    }

    fn access_in(self, b: &mut Builder, generic: &Instruction, memory: Memory) -> Vec<Value> {
        let address = match memory {
            Memory::Global => self.addressing.device_address(b, generic.args[0]),
            _ => self.addressing.offset_in_window(b, generic.args[0], memory),
        };
        self.access_at(b, generic, memory, address)
    }

    /// Makes an access again, at an address in some memory.
    fn access_at(
        self,
        b: &mut Builder,
        original: &Instruction,
        memory: Memory,
        address: Value,
    ) -> Vec<Value> {
        let (memory, address) = match (memory, self.local_address) {
            (Memory::Local, Some(start)) => {
                let offset = b.widen(address);
                (Memory::Global, b.add(start, offset))
            }
            (Memory::Shared, _) if self.addressing.has_ranks => (Memory::Cluster, address),
            _ => (memory, address),
        };
        let mut args = original.args.clone();
        args[0] = address;
        let op = original
            .op
            .access()
            .map_or(original.op, |access| original.op.with_access(Access { memory, ..access }));
        let result = b.emit(op, original.ty, &args);
        b.scalars(result)
    }
}

/// A base is a window.
fn origin(f: &Function, value: Value, origins: &Origins<Memory>) -> Origin<Memory> {
    let arg = |index: usize| origins[f.args(value)[index]];
    let is_small = |index: usize| f.as_constant(f.args(value)[index]).is_some_and(|bits| bits < 1 << 24);
    match f.op(value) {
        Op::Input(Input::Window(memory)) => Origin::Inside(memory),
        Op::Binary(Binary::Add) => arg(0).plus(arg(1)),
        Op::Binary(Binary::Or) if is_small(1) => arg(0),
        Op::Binary(Binary::And) if is_small(1) => Origin::Offset,
        Op::Binary(Binary::Subtract) if matches!(arg(1), Origin::Offset | Origin::Unseen) => {
            arg(0).plus(arg(1))
        }
        Op::Binary(Binary::Multiply | Binary::ShiftLeft) if is_small(1) => Origin::Offset,
        Op::Const(_) | Op::Unary(Unary::ZeroExtend | Unary::SignExtend) => Origin::Offset,
        _ => Origin::Unknown,
    }
}
