//! Moves shared and control memory that the target has no room for to global scratch.
//!
//! Each block of a dispatch has a part of the scratch, laid out as
//! [`crate::description::Description::scratch_bytes`] counts it: its shared memory, and then its control memory.

use crate::Capability;
use crate::description::LaunchValue;
use crate::ir::{Access, Builder, Exit, Function, Input, Memory, Op, Value, rewrite};
use crate::ptx::{Axis, WARP_SIZE};
use crate::target::Needs;

/// The most that a launch may ask for.
pub struct Demand {
    pub threads: u32,
    pub static_bytes: u32,
    pub dynamic_bytes: u32,
}

/// Takes accesses to cells, as [`super::memory`] leaves them. Tells whether shared memory has moved.
pub fn spill(f: &mut Function, demand: &Demand, needs: &mut Needs) -> bool {
    let room = u64::from(needs.target.shared_bytes);
    let shared = (u64::from(demand.static_bytes) + u64::from(demand.dynamic_bytes)).next_multiple_of(16);
    let control = f.control.total(demand.threads).next_multiple_of(16);
    f.control.in_scratch = control > room;
    let moves_shared = shared + if f.control.in_scratch { 0 } else { control } > room;
    if !moves_shared && !f.control.in_scratch {
        return false;
    }
    let mut b = Builder::new(f, f.entry);
    let first = b.start_anew();
    let bases = bases(&mut b, moves_shared.then_some(demand.static_bytes));
    b.finish(Exit::jump(first), first);
    rewrite(f, |b, value| {
        let (op, access) = (b.f.op(value), b.f.op(value).access()?);
        let base = match access.memory {
            Memory::Shared if moves_shared => bases[0],
            Memory::Control if b.f.control.in_scratch => bases[1],
            _ => return None,
        };
        if access.bytes == 8 && (access.order.is_strong() || matches!(op, Op::Atomic(..))) {
            needs.used.insert(Capability::GlobalAtomics64);
        }
        let mut args = b.f.values[value].args.clone();
        let offset = b.mul(args[0], u64::from(access.bytes * access.count));
        let offset = b.widen(offset);
        args[0] = b.add(base, offset);
        Some(vec![b.emit(op.with_access(Access { memory: Memory::Global, ..access }), b.f.ty(value), &args)])
    });
    moves_shared
}

/// Where this block's shared and control memory start.
fn bases(b: &mut Builder, static_bytes: Option<u32>) -> [Value; 2] {
    let padded = |b: &mut Builder, bytes: Value, more: u32| {
        let raised = b.add(bytes, u64::from(more) + 15);
        let rounded = b.and(raised, !15);
        b.widen(rounded)
    };
    let (none, dynamic, reserved) =
        (b.constant(crate::ir::Type::I64, 0), b.input(Input::DynamicSharedBytes), b.f.control);
    let shared = static_bytes.map_or(none, |bytes| padded(b, dynamic, bytes));
    let threads = b.block_threads();
    let raised = b.add(threads, u64::from(WARP_SIZE - 1));
    let warps = b.shr(raised, u64::from(WARP_SIZE.ilog2()));
    let of_warps = b.mul(warps, u64::from(reserved.bytes_per_warp));
    let control = if reserved.in_scratch { padded(b, of_warps, reserved.bytes) } else { none };
    let zero = b.word(0);
    let block = [Axis::Z, Axis::Y, Axis::X].into_iter().fold(zero, |above, axis| {
        let (count, own) = (b.input(Input::Workgroups(axis)), b.input(Input::Workgroup(axis)));
        let first = b.mul(above, count);
        b.add(first, own)
    });
    let (block, stride, scratch) =
        (b.widen(block), b.add(shared, control), b.launch(LaunchValue::ScratchAddress));
    let offset = b.mul(block, stride);
    let start = b.add(scratch, offset);
    [start, b.add(start, shared)]
}
