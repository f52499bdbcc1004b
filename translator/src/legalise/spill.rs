//! Moves to global scratch the shared and control memory that the target has no room for, and local memory that it is
//! slow or unable to compile.
//!
//! Each block of a dispatch has a part of the scratch, laid out as
//! [`crate::description::Description::scratch_bytes`] counts it: its shared memory, and then its control memory.
//! To a host, local memory is a further part of the control memory.

use crate::analysis::Cfg;
use crate::description::{LaunchValue, Reserved, Subgroups};
use crate::ir::{Access, Builder, Exit, Function, Input, Memory, Op, Value, rewrite};
use crate::ptx::{Axis, WARP_SIZE};
use crate::target::Needs;
use crate::{Capability, Target, Workaround};

/// Under [`Workaround::LargeLocals`], the most that an invocation keeps in a private array.
const LARGE_LOCAL_BYTES: u32 = 4 << 10;
/// Likewise under [`Workaround::HugeLocals`]. ANV takes nearly 32 KiB, and needs some of that for its own spills.
const HUGE_LOCAL_BYTES: u32 = 30 << 10;

/// The most that a launch may ask for.
pub struct Demand {
    pub threads: u32,
    pub static_bytes: u32,
    /// All other shared memory, which includes that of the further blocks of a joined cluster.
    pub dynamic_bytes: u32,
}

/// Takes accesses to cells, as [`super::memory`] leaves them. Tells whether shared memory has moved.
pub fn spill(f: &mut Function, demand: &Demand, subgroups: Option<Subgroups>, needs: &mut Needs) -> bool {
    let room = u64::from(needs.target.shared_bytes);
    let shared = (u64::from(demand.static_bytes) + u64::from(demand.dynamic_bytes)).next_multiple_of(16);
    let control = f.control.total(demand.threads).next_multiple_of(16);
    let moves_local = must_move_local_memory(f, needs.target);
    f.control.in_scratch |= control > room || moves_local;
    let before_local = f.control;
    if moves_local {
        reserve_local_memory(f, subgroups);
    }
    let moves_shared = shared + if f.control.in_scratch { 0 } else { control } > room;
    if !moves_shared && !f.control.in_scratch {
        return false;
    }
    let mut b = Builder::new(f, f.entry);
    let first = b.start_anew();
    let bases = bases(&mut b, moves_shared.then_some(demand.static_bytes));
    let local_base = moves_local.then(|| local_base(&mut b, bases.control, before_local, subgroups));
    b.finish(Exit::jump(first), first);
    f.replace_inputs(|_, input| (input == Input::ControlAddress).then_some(bases.control));
    rewrite(f, |b, value| {
        let op = b.f.op(value);
        let access = op.access()?;
        let base = match access.memory {
            Memory::Shared if moves_shared => bases.shared,
            Memory::Control if b.f.control.in_scratch => bases.control,
            Memory::Local => local_base?,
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

fn reserve_local_memory(f: &mut Function, subgroups: Option<Subgroups>) {
    let bytes = f.local_bytes.next_multiple_of(4);
    match (f.workgroup, subgroups) {
        // A folded workgroup has one size for all blocks, and an invocation's bytes serve all its slots.
        (Some(invocations), _) => f.control.bytes += invocations * bytes,
        (None, Some(subgroups)) => {
            f.control.bytes_per_warp += WARP_SIZE * subgroups.size / subgroups.threads * bytes
        }
        (None, None) => f.control.bytes_per_warp += WARP_SIZE * bytes,
    }
}

fn must_move_local_memory(f: &Function, target: &Target) -> bool {
    let limits = [(Workaround::LargeLocals, LARGE_LOCAL_BYTES), (Workaround::HugeLocals, HUGE_LOCAL_BYTES)];
    if !limits
        .iter()
        .any(|(workaround, most)| target.workarounds.contains(workaround) && f.local_bytes > *most)
    {
        return false;
    }
    let order = Cfg::new(f).order;
    let ops = || f.code_of(&order).map(|value| f.op(value));
    let uses_it = ops().any(|op| op.access().is_some_and(|access| access.memory == Memory::Local));
    // Control memory would move with it, and cooperative matrices are staged there.
    uses_it && !ops().any(|op| matches!(op, Op::Cooperative(_)))
}

fn bytes_of_warps(b: &mut Builder, reserved: Reserved) -> Value {
    let threads = b.block_threads();
    let raised = b.add(threads, u64::from(WARP_SIZE - 1));
    let warps = b.shr(raised, u64::from(WARP_SIZE.ilog2()));
    b.mul(warps, u64::from(reserved.bytes_per_warp))
}

/// Where this invocation's local memory starts, after the control memory proper.
fn local_base(
    b: &mut Builder,
    control_base: Value,
    control: Reserved,
    subgroups: Option<Subgroups>,
) -> Value {
    // Numbered as the threads are, the invocations that pad a block come last, and use no room.
    let invocation = match subgroups {
        Some(subgroups) => {
            let subgroup = b.input(Input::Subgroup);
            let lane = b.input(Input::SubgroupLane);
            let first = b.mul(subgroup, u64::from(subgroups.size));
            b.add(first, lane)
        }
        None => b.input(Input::ThreadIndex),
    };
    let of_warps = bytes_of_warps(b, control);
    let start = b.add(of_warps, u64::from(control.bytes));
    let of_others = b.mul(invocation, u64::from(b.f.local_bytes.next_multiple_of(4)));
    let offset = b.add(start, of_others);
    let offset = b.widen(offset);
    b.add(control_base, offset)
}

/// Where a block's parts of the scratch start.
struct Bases {
    shared: Value,
    control: Value,
}

/// `static_bytes` is absent if shared memory stays where it is.
fn bases(b: &mut Builder, static_bytes: Option<u32>) -> Bases {
    let padded = |b: &mut Builder, bytes: Value, more: u32| {
        let raised = b.add(bytes, u64::from(more) + 15);
        let rounded = b.and(raised, !15);
        b.widen(rounded)
    };
    let none = b.constant(crate::ir::Type::I64, 0);
    let dynamic = b.input(Input::DynamicSharedBytes);
    let reserved = b.f.control;
    let shared = static_bytes.map_or(none, |bytes| padded(b, dynamic, bytes));
    let shared = b.mul(shared, u64::from(b.f.workgroup_blocks()));
    let of_warps = bytes_of_warps(b, reserved);
    let control = if reserved.in_scratch { padded(b, of_warps, reserved.bytes) } else { none };
    let zero = b.word(0);
    let block = [Axis::Z, Axis::Y, Axis::X].into_iter().fold(zero, |above, axis| {
        let count = b.input(Input::Workgroups(axis));
        let own = b.input(Input::Workgroup(axis));
        let first = b.mul(above, count);
        b.add(first, own)
    });
    let block = b.widen(block);
    let stride = b.add(shared, control);
    let scratch = b.launch(LaunchValue::ScratchAddress);
    let offset = b.mul(block, stride);
    let start = b.add(scratch, offset);
    Bases { shared: start, control: b.add(start, shared) }
}
