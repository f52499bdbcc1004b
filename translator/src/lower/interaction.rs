//! Whether the blocks of a kernel's clusters interact, so that one workgroup must run them.
//!
//! Blocks that only know their place in the cluster do not. Nor do those that end with a cluster barrier, which is there
//! to keep shared memory alive for accesses that such a kernel does not make.

use crate::ptx::{
    self, AsyncOp, Body, ClusterOp, DestinationKind, FunctionId, Instruction, Op, Space, TensorMemoryOp,
};

/// `functions` are all that the kernel reaches. Loops count only if it `may_have_clusters`.
pub fn blocks_interact(
    module: &ptx::Module,
    kernel: FunctionId,
    functions: &[FunctionId],
    may_have_clusters: bool,
) -> bool {
    let interacts = |id: FunctionId, body: &Body| {
        // Anything may follow the return from a device function.
        let has_barrier = if id == kernel { works_after_wait(body) } else { waits(body).next().is_some() };
        has_barrier
            || body.instructions.iter().any(reaches_other_block)
            || (may_have_clusters && spins_on_global_memory(body))
    };
    functions.iter().any(|&id| module.functions[id].body.as_ref().is_some_and(|body| interacts(id, body)))
}

fn reaches_other_block(instruction: &Instruction) -> bool {
    match instruction.op {
        Op::Cluster(ClusterOp::Map(_)) | Op::Async(AsyncOp::Multicast(..)) => true,
        Op::Async(AsyncOp::Bulk(copy)) => copy.multicasts || copy.is_paired,
        Op::Async(AsyncOp::Store(store)) => store.reaches_all,
        Op::TensorMemory(TensorMemoryOp::Copy { is_paired, .. }) => is_paired,
        Op::TensorMemory(TensorMemoryOp::Multiply(product)) => product.is_paired,
        // Any other needs an address from `mapa`.
        _ => false,
    }
}

/// The positions of `barrier.cluster.wait`.
fn waits(body: &Body) -> impl Iterator<Item = usize> {
    let positions = 0..body.instructions.len();
    positions.filter(|&position| matches!(body.instructions[position].op, Op::Cluster(ClusterOp::Wait)))
}

/// Whether any way from a wait leads to an instruction for which that may matter.
fn works_after_wait(body: &Body) -> bool {
    let mut is_seen = vec![false; body.instructions.len()];
    let mut work: Vec<_> = waits(body).collect();
    while let Some(position) = work.pop() {
        let Some(instruction) = body.instructions.get(position) else { continue };
        if std::mem::replace(&mut is_seen[position], true) {
            continue;
        }
        let may_be_skipped = instruction.guard.is_some();
        match instruction.op {
            Op::Branch(label) => {
                work.push(body.labels[label]);
                work.extend(may_be_skipped.then_some(position + 1));
            }
            Op::Return | Op::Exit => work.extend(may_be_skipped.then_some(position + 1)),
            op if is_unobservable(op) => work.push(position + 1),
            _ => return true,
        }
    }
    false
}

/// What is not listed is taken to be observable.
fn is_unobservable(op: Op) -> bool {
    matches!(
        op,
        Op::Cluster(ClusterOp::Arrive { .. } | ClusterOp::Wait)
            | Op::Barrier { .. }
            | Op::Fence { .. }
            | Op::Hint
            | Op::Move
            | Op::Integer(_)
            | Op::Bits(_)
            | Op::Compare { .. }
            | Op::Select
    )
}

/// Whether a loop reads global memory that is meant to be raced for, and accesses no other. It may wait for another
/// block of the cluster, which CUDA promises to be running.
fn spins_on_global_memory(body: &Body) -> bool {
    let mut last_poll = None;
    let mut last_work = None;
    for (position, instruction) in body.instructions.iter().enumerate() {
        let has_result =
            instruction.results.iter().any(|result| !matches!(result.kind, DestinationKind::Sink));
        match instruction.op {
            Op::Load(access) | Op::Atomic(_, access)
                if has_result
                    && access.order.is_strong()
                    && matches!(access.space, None | Some(Space::Global)) =>
            {
                last_poll = Some(position);
            }
            Op::Load(_) | Op::Store(_) | Op::Atomic(..) => last_work = Some(position),
            Op::Branch(label) => {
                let start = Some(body.labels[label]);
                if last_poll >= start && last_work < start {
                    return true;
                }
            }
            _ => {}
        }
    }
    false
}
