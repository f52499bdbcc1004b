//! One instruction of one thread. The manual's section is "Instructions".

use ptxvk_abi::fault::FaultKind;
use ptxvk_abi::limits;
use ptxvk_ptx::{AsyncOp, ClusterOp, Instruction, Op, Queue, TensorMemoryOp};
use smallvec::smallvec;

use crate::check::Completion;
use crate::context::Context;
use crate::error::Result;
use crate::thread::{BARRIERS, State, Thread};
use crate::words::Values;
use crate::{
    access, arithmetic, asynchronous, atomic, bulk, cluster, control, image, location, mbarrier, signalling,
    tensor_memory, tensor_product, warpgroup,
};

/// What is left to do once an instruction has run.
enum Outcome {
    /// To write these, and go on to the next.
    Results(Values),
    /// Nothing: the thread is where it goes on.
    Jumped,
    /// To wait for other threads, or to end.
    Stops(State),
}

pub fn execute(context: &mut Context, thread: &mut Thread, instruction: &Instruction) -> Result<()> {
    let sources = thread.sources(context.launch, instruction);
    match perform(context, thread, instruction, &sources)? {
        Outcome::Results(results) => {
            context.watch(|checker, launch| checker.definedness.after(launch, thread, instruction, &sources));
            thread.complete(context.launch, instruction, &results);
        }
        Outcome::Jumped => {}
        Outcome::Stops(state) => thread.state = state,
    }
    Ok(())
}

fn perform(
    context: &mut Context,
    thread: &mut Thread,
    instruction: &Instruction,
    sources: &[u64],
) -> Result<Outcome> {
    let one = |result: u64| Outcome::Results(smallvec![result]);
    let none = || Outcome::Results(Values::new());
    Ok(match instruction.op {
        Op::Integer(_)
        | Op::Bits(_)
        | Op::Float(..)
        | Op::Mixed(..)
        | Op::Compare { .. }
        | Op::Select
        | Op::SelectBySign { .. }
        | Op::Test(_)
        | Op::Convert(_)
        | Op::Pack { .. }
        | Op::Video(_)
        | Op::Sparsity(_)
        | Op::Move => Outcome::Results(
            arithmetic::compute(instruction, sources, &mut thread.carry).expect("it is arithmetic"),
        ),

        Op::ToGeneric(space) => one(location::to_generic(context.launch, space, sources[0])),
        Op::FromGeneric(space) => one(location::from_generic(context.launch, space, sources[0])),
        Op::IsSpace(space) => one(location::is_in_space(context.launch, thread, space, sources[0]).into()),
        Op::Load(access) => {
            let size = instruction.results[0].ty.bytes() as usize;
            Outcome::Results(access::load(
                context,
                thread,
                access,
                sources[0],
                size,
                instruction.results.len(),
            )?)
        }
        Op::Store(access) => {
            let size = instruction.sources[1].ty.bytes() as usize;
            access::store(context, thread, access, sources[0], size, &sources[1..])?;
            none()
        }
        Op::Clear(access) => {
            for offset in (0..sources[1].min(limits::SHARED_BYTES) / 4).map(|word| 4 * word) {
                access::store(context, thread, access, sources[0].wrapping_add(offset), 4, &[0])?;
            }
            none()
        }
        Op::Copy { to, from, bytes } => {
            asynchronous::in_flight(context, thread, Completion::Group(Queue::Copies), |context, thread| {
                access::copy(context, thread, to, from, bytes as usize, sources)
            })?;
            none()
        }
        Op::Async(AsyncOp::Bulk(copy)) => {
            bulk::copy(context, thread, copy, sources)?;
            none()
        }
        Op::Async(AsyncOp::Store(store)) => {
            signalling::store(context, thread, store, instruction.sources[2].ty, sources)?;
            none()
        }
        Op::Async(AsyncOp::Multicast(op, access)) => {
            signalling::multicast(context, thread, op, access, sources)?;
            none()
        }
        Op::Async(AsyncOp::CopyTensorMap { .. }) => Outcome::Stops(State::Meeting(u32::MAX)),
        // These concern only the checker.
        Op::Async(AsyncOp::Commit(_) | AsyncOp::Wait { .. } | AsyncOp::ProxyFence) => none(),
        Op::Atomic(op, access) => {
            Outcome::Results(atomic::vector(context, thread, op, access, instruction, sources)?)
        }
        Op::Mbarrier(op, access) => one(mbarrier::perform(context, thread, op, access, sources)?),
        // Every access takes effect at once, so a fence is left with as little to do as a hint.
        Op::Fence { .. } | Op::Hint => none(),

        Op::Texture(sampling) => Outcome::Results(image::sample(context, sampling, instruction, sources)?),
        Op::Surface(access) => {
            Outcome::Results(image::surface(context, thread, access, instruction, sources)?)
        }
        Op::Query(query) => one(image::query(context, query, sources)?.into()),

        // "Stack Manipulation Instructions"
        Op::Allocate { align } => one(thread.push(sources[0], align)?),
        Op::StackSave => one(thread.local.len() as u64),
        Op::StackRestore => {
            thread.local.truncate(sources[0] as usize);
            none()
        }

        Op::Branch(label) => {
            control::branch(context, thread, label);
            Outcome::Jumped
        }
        Op::BranchIndexed { first, count } => {
            control::branch_indexed(context, thread, first, count, sources[0])?;
            Outcome::Jumped
        }
        Op::Call(_) | Op::CallIndirect => {
            control::call(context, thread, instruction, sources)?;
            Outcome::Jumped
        }
        Op::Return => {
            control::leave_function(context, thread)?;
            Outcome::Jumped
        }
        Op::Exit => Outcome::Stops(State::Exited),
        Op::Trap => return Err(FaultKind::Trap.into()),

        Op::Cluster(op) => match op {
            ClusterOp::Arrive { .. } | ClusterOp::Wait => Outcome::Stops(State::GatheringForCluster),
            ClusterOp::Map(space) => one(cluster::map(context.launch, space, sources[0], sources[1])),
            ClusterOp::RankOf(space) => one(cluster::rank_of(context.launch, space, sources[0])),
        },
        Op::Barrier { .. } => Outcome::Stops(State::Gathering(sources[0] as usize % BARRIERS)),
        Op::Warp { masked: true, .. } => Outcome::Stops(State::Meeting(sources[sources.len() - 1] as u32)),
        Op::Warp { masked: false, .. } | Op::Matrix(_) => Outcome::Stops(State::Meeting(u32::MAX)),
        Op::Warpgroup(op) => Outcome::Stops(warpgroup::state_at(op, thread)),
        Op::TensorMemory(TensorMemoryOp::Multiply(product)) => {
            tensor_product::multiply(context, thread, product, sources)?;
            none()
        }
        Op::TensorMemory(TensorMemoryOp::Copy { shape, is_paired }) => {
            tensor_memory::copy(context, thread, shape, is_paired, sources)?;
            none()
        }
        Op::TensorMemory(_) => Outcome::Stops(State::Meeting(u32::MAX)),
    })
}
