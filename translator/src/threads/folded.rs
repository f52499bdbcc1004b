//! Folds a block into a smaller workgroup, whatever its thread form.
//!
//! What was invocation `i` runs in [slot](super::slots) `i / n` of invocation `i % n`, where `n` is the workgroup's size. That
//! is made of whole subgroups, so each subgroup stays one, in one slot.

use super::Reconvergence;
use super::choice::Threads;
use super::sizes::SizeLimit;
use super::slots::{Copier, IsLarge};
use crate::analysis::{Cfg, Divergence, Loops, Source};
use crate::description::Subgroups;
use crate::ir::{Block, Builder, Class, Function, Input, Memory, Op, Value};
use crate::passes::Declined;
use crate::ptx::{Order, WARP_SIZE};
use crate::target::is_for_naga;
use crate::{Math, Target};

#[derive(Clone, Copy)]
pub struct Folding {
    pub slots: u32,
    invocations: u32,
    subgroups: Option<Subgroups>,
    /// Whether some invocation may have no thread at all. It still has to find its way to every barrier.
    has_idle_invocations: bool,
}

impl Folding {
    /// Whether any kernel may need it.
    pub fn concerns(target: &Target) -> bool {
        target.invocations.is_some() || is_for_naga(target)
    }

    /// None if the workgroup can stay as it is, for blocks of up to `most_threads`.
    pub fn new(f: &Function, form: &Threads, most_threads: u32, target: &Target) -> Option<Folding> {
        let wanted = form.invocations(most_threads);
        // naga reads no size that is a specialisation constant. For a lone invocation, a workaround would need subgroups.
        let needs_other_size = is_for_naga(target) && f.threads().is_none_or(|threads| threads == 1);
        if wanted <= target.most_invocations() && !needs_other_size {
            return None;
        }
        let unit = form.subgroups.map_or(WARP_SIZE, |subgroups| subgroups.size.max(WARP_SIZE));
        let slots = wanted.div_ceil(target.most_invocations() / unit * unit).max(1);
        let invocations = wanted.div_ceil(slots).next_multiple_of(unit).max(unit);
        let has_idle_invocations = f.threads().is_none() || wanted < invocations;
        Some(Folding { slots, invocations, subgroups: form.subgroups, has_idle_invocations })
    }

    /// Whether the slots should run these blocks in a loop.
    ///
    /// Code on subgroups is always copied, since a loop around their operations would call for a promise of reconvergence.
    pub fn is_too_large_to_copy(self, f: &Function, blocks: &[Block], math: Math) -> bool {
        self.slots > 1
            && self.subgroups.is_none()
            && !SizeLimit::Region.allows(f, blocks, self.slots as usize, math)
    }
}

/// Gives what it takes to keep a subgroup together where a vacant slot is skipped. `is_large` picks the regions that the
/// slots run in a loop.
pub fn fold(f: &mut Function, folding: Folding, is_large: &IsLarge) -> Result<Reconvergence, Declined> {
    let cfg = Cfg::new(f);
    let divergence = Divergence::new(f, &cfg, &Loops::new(&cfg), |value| source(f, value, folding));
    let has_barrier = |block| f.any_in(&[block], |op| op == Op::Barrier);
    if divergence.blocks.iter().any(has_barrier) {
        return Err(Declined("the threads of an invocation may take different ways to a barrier"));
    }
    let needs_subgroup =
        |op: Op| op.class() == Class::Subgroup || matches!(op, Op::SubgroupBarrier | Op::Lockstep);
    let skips_subgroup_code = divergence.blocks.iter().any(|block| f.any_in(&[block], needs_subgroup))
        || f.any_in(&cfg.order, |op| op.class() == Class::Matrix);

    f.workgroup = Some(folding.invocations);
    let mut copier = Copier::new(f, &cfg, divergence, folding.slots as usize);
    copier.roll_regions(&cfg, is_large);
    number_threads(&mut copier, folding);
    let has_vacancies = !(0..folding.slots as usize).all(|slot| copier.is_always_occupied(slot));
    copier.copy(&cfg, &mut |_, _, _| None);
    Ok(if has_vacancies && skips_subgroup_code { Reconvergence::Subgroup } else { Reconvergence::Workgroup })
}

/// What may differ between the slots of an invocation.
fn source(f: &Function, value: Value, folding: Folding) -> Source {
    let op = f.op(value);
    let is_per_slot = match op {
        Op::Input(input) => input.is_per_thread(),
        // Without a thread, an invocation would miss the stores that every thread has made before such a load.
        Op::Load(access) if folding.has_idle_invocations => {
            access.memory != Memory::Control && access.order != Order::ReadOnly
        }
        // Even a strong load can serve all slots, as if they had made it at one moment.
        Op::Load(access) => access.memory == Memory::Local,
        // A vacant slot must not do these.
        Op::Store(_) | Op::Atomic(..) | Op::Fault => true,
        _ => matches!(op.class(), Class::Matrix | Class::Subgroup),
    };
    if is_per_slot { Source::Divergent } else { Source::AsOperands }
}

fn number_threads(copier: &mut Copier, Folding { slots, invocations, subgroups, .. }: Folding) {
    // What numbers the threads, how many of it a workgroup has, and how many threads each stands for.
    let (input, count, threads_each) = match subgroups {
        Some(subgroups) => (Input::Subgroup, invocations / subgroups.size, subgroups.threads),
        None => (Input::ThreadIndex, invocations, 1),
    };
    let b = &mut copier.b;
    let number = b.input(input);
    // The mask changes no value. It tells folding which bits the number may have.
    let own = b.and(number, u64::from(count.next_power_of_two() - 1));
    for slot in 0..slots {
        let in_slot = b.add(own, u64::from(slot * count));
        let first_thread = b.mul(in_slot, u64::from(threads_each));
        let all_first_threads = [slot * count, (slot + 1) * count - 1].map(|number| number * threads_each);
        copier.are_occupied[slot as usize] = exists(b, first_thread, all_first_threads);
        copier.values[number].push(in_slot);
    }
}

/// Whether the block has this thread. The bounds on its index settle that for most slots, once the block's size is known.
fn exists(b: &mut Builder, thread: Value, [least, greatest]: [u32; 2]) -> Value {
    let threads = b.block_threads();
    let has_all = b.above(threads, u64::from(greatest));
    let has_any = b.above(threads, u64::from(least));
    let has_own = b.above(threads, thread);
    let in_partial_slot = b.and(has_any, has_own);
    b.or(has_all, in_partial_slot)
}
