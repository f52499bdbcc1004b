//! Makes one block of a whole cluster, so that its blocks advance together and reach each other's shared memory.
//!
//! It takes the code of one block of the cluster. The blocks are laid one after another: their threads, each block's
//! padded to whole warps; their shared memory; and their control memory. Barriers keep their numbers. The forms in which
//! all threads reach them together need no more, and the scheduled form keeps a block's barriers to that block.

use rustc_hash::FxHashMap;

use crate::analysis::Cfg;
use crate::cluster::THREAD_ALIGNMENT;
use crate::ir::{
    Access, Binary, Block, Builder, Exit, Function, Input, Matrix, Memory, Op, Value, Warp, low_bits, rewrite,
};
use crate::ptx::RANK_SHIFT;

/// What [`crate::description::Description::workgroup_bytes`] pads each block's shared memory to.
const SHARED_PADDING: u64 = 16;
/// Each block's control memory is aligned for the widest access.
const CONTROL_PADDING: u32 = 16;

/// Where a thread's block has its memory.
struct Bases {
    shared_stride: Value,
    shared: Value,
    /// What takes an address with the block's own rank to its place.
    from_own_rank: Value,
    control_stride: Value,
    control: Value,
}

/// `shared_bytes` are a block's static ones.
pub fn join_cluster(f: &mut Function, size: [u32; 3], shared_bytes: u32) {
    let blocks = Cfg::new(f).order;
    let control_stride = f.control.bytes.next_multiple_of(CONTROL_PADDING);
    f.cluster = Some(size);
    f.control.bytes = control_stride * f.workgroup_blocks();

    let mut b = Builder::new(f, f.entry);
    let start = b.start_anew();
    let index = b.input(Input::ThreadIndex);
    let (rank, index_in_block) = b.split_thread_index(index);
    let bases = Bases::new(&mut b, rank, shared_bytes, control_stride);
    end_padding(&mut b, index_in_block, start);

    let replacements = FxHashMap::from_iter([(index, index_in_block), (b.input(Input::ClusterRank), rank)]);
    let replaced = |value| replacements.get(&value).copied().unwrap_or(value);
    for block in blocks {
        let data = &mut f.blocks[block];
        data.exit.replace_uses(replaced);
        for &value in &data.code {
            f.values[value].args.iter_mut().for_each(|arg| *arg = replaced(*arg));
        }
    }
    rewrite(f, |b, value| {
        relocate(b, value, &bases, index);
        None
    });
}

/// The threads that fill a block up to whole warps exit at once.
fn end_padding(b: &mut Builder, index_in_block: Value, start: Block) {
    let threads = b.threads_of_one_block();
    let spare = b.and(threads, u64::from(THREAD_ALIGNMENT - 1));
    let exit = if b.f.as_constant(spare) == Some(0) {
        Exit::jump(start)
    } else {
        Exit::branch(b.below(index_in_block, threads), start, b.f.new_block())
    };
    b.finish(exit, start);
}

impl Bases {
    fn new(b: &mut Builder, rank: Value, static_bytes: u32, control_stride: u32) -> Bases {
        let dynamic = b.input(Input::DynamicSharedBytes);
        let raised = b.add(dynamic, u64::from(static_bytes) + SHARED_PADDING - 1);
        let shared_stride = b.and(raised, !(SHARED_PADDING - 1));
        let shared = b.mul(rank, shared_stride);
        let rank_bits = b.shl(rank, u64::from(RANK_SHIFT));
        Bases {
            shared_stride,
            shared,
            from_own_rank: b.sub(shared, rank_bits),
            control_stride: b.word(control_stride.into()),
            control: b.mul(rank, u64::from(control_stride)),
        }
    }

    /// An access to the block's own memory ignores the rank, which an address out of a matrix descriptor has lost.
    fn own_shared(&self, b: &mut Builder, access: Access, address: Value) -> Value {
        if access.array.is_some() {
            // This is a variable's address plus an offset, so it has the rank.
            return b.add(address, self.from_own_rank);
        }
        let offset = b.and(address, low_bits(RANK_SHIFT));
        b.add(offset, self.shared)
    }
}

/// The place of an address that has a rank. One past the cluster's is invalid, and is clamped since other memory may follow.
fn in_any_block(b: &mut Builder, address: Value, stride: Value) -> Value {
    let rank = b.shr(address, u64::from(RANK_SHIFT));
    let rank = b.binary(Binary::Minimum { signed: false }, rank, u64::from(b.f.workgroup_blocks() - 1));
    let start = b.mul(rank, stride);
    let offset = b.and(address, low_bits(RANK_SHIFT));
    b.add(offset, start)
}

/// Changes an instruction in place.
fn relocate(b: &mut Builder, value: Value, bases: &Bases, index_in_workgroup: Value) {
    let op = b.f.op(value);
    if op == Op::Fault {
        // The record's writer finds the block by it.
        b.f.values[value].args[1] = index_in_workgroup;
        return;
    }
    let Some(&address) = b.f.args(value).first() else { return };
    b.f.values[value].args[0] = match op.access() {
        Some(access @ Access { memory: Memory::Shared, .. }) => bases.own_shared(b, access, address),
        Some(access @ Access { memory: Memory::Cluster, .. }) => {
            b.f.values[value].op = op.with_access(Access { memory: Memory::Shared, ..access });
            in_any_block(b, address, bases.shared_stride)
        }
        Some(Access { memory: Memory::Control, .. }) if matches!(op, Op::Matrix(Matrix::Locate(_))) => {
            in_any_block(b, address, bases.control_stride)
        }
        Some(Access { memory: Memory::Control, .. }) => b.add(address, bases.control),
        None if op == Op::Warp(Warp::Await) => b.add(address, bases.control),
        _ => address,
    };
}
