//! Gives a kernel its thread form: runs the passes of each form that is proposed, until they do not decline.

use super::pass::Pass;
use super::runner::Runner;
use crate::analysis::Cfg;
use crate::description::ThreadForm;
use crate::emulation::Emulation;
use crate::ir::{Block, Function, Op};
use crate::passes::{Declined, reducible, simplify};
use crate::target::Needs;
use crate::threads::choice::{self, Candidate, Choice, Circumstances, OnInvocations, OnSubgroups, Threads};
use crate::threads::early_exit::{self, Group};
use crate::threads::folded::{self, Folding};
use crate::threads::lockstep::{self, WaitsFor};
use crate::threads::{
    Convergent, Level, Padding, common_stacks, exchange, frames, meetings, packed, pauses, phases,
    reductions, scheduled, spin_waits,
};
use crate::{Target, legalise};

/// The best form, in a workgroup that the target can have. The scheduled form can always be folded, so an error is our own fault.
pub fn best_form(
    passes: &mut Runner,
    circumstances: &Circumstances,
    demand: &legalise::Demand,
    needs: &mut Needs,
) -> Result<Threads, Declined> {
    if !Folding::concerns(needs.target) {
        return Ok(unfolded_form(passes, circumstances, demand, needs));
    }
    let mut attempt = |circumstances: &Circumstances| {
        passes.attempt(|passes| {
            let threads = unfolded_form(passes, circumstances, demand, needs);
            fold(passes, threads, circumstances, demand, needs)
        })
    };
    match attempt(circumstances) {
        Ok(threads) => Ok(threads),
        Err(Declined(reason)) => {
            attempt(&circumstances.with_scheduling()).map(|_| Threads::scheduled(reason))
        }
    }
}

fn unfolded_form(
    passes: &mut Runner,
    circumstances: &Circumstances,
    demand: &legalise::Demand,
    needs: &mut Needs,
) -> Threads {
    if passes.function.contains(|op| matches!(op, Op::Matrix(_))) {
        matrices_and_thread_form(passes, circumstances, demand, needs)
    } else {
        thread_form(passes, circumstances, needs.target)
    }
}

fn fold(
    passes: &mut Runner,
    mut threads: Threads,
    circumstances: &Circumstances,
    demand: &legalise::Demand,
    needs: &mut Needs,
) -> Result<Threads, Declined> {
    let Some(folding) = Folding::new(&passes.function, &threads, demand.threads, needs.target) else {
        return Ok(threads);
    };
    // A scheduled thread may resume in the middle of a loop.
    passes.run(Pass::Reducible, reducible::make_reducible);
    let is_large =
        |f: &Function, blocks: &[Block]| folding.is_too_large_to_copy(f, blocks, circumstances.math);
    // The segments are one region, and nearly all of the code.
    if threads.form == ThreadForm::Scheduled && is_large(&passes.function, &Cfg::new(&passes.function).order)
    {
        passes.run(Pass::Frames, frames::move_registers_to_local_memory);
    }
    let reconvergence = passes.try_run(Pass::Fold, |f| folded::fold(f, folding, &is_large))?;
    if !circumstances.reconvergence.includes(reconvergence) {
        return Err(Declined("the target does not promise that a warp's lanes come together again"));
    }
    if !threads.reconvergence.includes(reconvergence) {
        threads.reconvergence = reconvergence;
    }
    passes.run(Pass::Simplify, simplify::simplify);
    passes.run(Pass::Reducible, reducible::make_reducible);
    needs.emulations.extend((folding.slots > 1).then_some(Emulation::LargeBlocks));
    Ok(threads)
}

/// Cooperative matrices are right only in the direct form on subgroups, and whether a kernel can have that form depends
/// on what its matrices have become. So the two are settled together.
fn matrices_and_thread_form(
    passes: &mut Runner,
    circumstances: &Circumstances,
    demand: &legalise::Demand,
    needs: &mut Needs,
) -> Threads {
    let math = circumstances.math;
    let target = needs.target;
    let to_scalars = |passes: &mut Runner| {
        passes.run(Pass::ScalarMatrices, |f| legalise::expand_matrices(f, math, target.subgroup_size));
        passes.run(Pass::Simplify, simplify::simplify);
    };

    passes.run(Pass::Fragments, legalise::prepare_matrices);
    let cooperative = passes.attempt(|passes| {
        let capabilities =
            passes.try_run(Pass::CooperativeMatrices, |f| legalise::cooperate(f, math, demand, target))?;
        to_scalars(passes);
        let threads = unscheduled_form(passes, circumstances)?;
        if !threads.is_direct_on_subgroups() {
            return Err(Declined("cooperative matrices need a subgroup for each warp"));
        }
        passes.run(Pass::Staging, |f| legalise::stage_matrices(f, demand, target));
        needs.used.extend(capabilities);
        Ok(threads)
    });
    cooperative.unwrap_or_else(|_| {
        to_scalars(passes);
        thread_form(passes, circumstances, target)
    })
}

fn thread_form(passes: &mut Runner, circumstances: &Circumstances, target: &Target) -> Threads {
    unscheduled_form(passes, circumstances).unwrap_or_else(|Declined(reason)| {
        rewrite_scheduled(passes, circumstances, target);
        Threads::scheduled(reason)
    })
}

/// The error is the reason for scheduling, and leaves the function as it was.
fn unscheduled_form(passes: &mut Runner, circumstances: &Circumstances) -> Result<Threads, Declined> {
    let waits = spin_waits::find(&passes.function);
    if waits.is_empty() || circumstances.wants_scheduling() {
        return form_without_spin_waits(passes, circumstances);
    }
    let with_barriers = passes.attempt(|passes| {
        passes.run(Pass::SpinWaits, |f| spin_waits::replace_by_barriers(f, &waits));
        form_without_spin_waits(passes, circumstances)
    });
    with_barriers.map_err(|_| Declined("a loop may wait for another thread"))
}

fn form_without_spin_waits(passes: &mut Runner, circumstances: &Circumstances) -> Result<Threads, Declined> {
    let loads = phases::loads_without_races(&passes.function);
    if !loads.is_empty() {
        // These loads may race in the scheduled form, so they are plain only if another form is found.
        let with_plain_loads = passes.attempt(|passes| {
            passes.run(Pass::PlainLoads, |f| phases::make_plain(f, &loads));
            first_candidate_that_holds(passes, circumstances)
        });
        if with_plain_loads.is_ok() {
            return with_plain_loads;
        }
    }
    first_candidate_that_holds(passes, circumstances)
}

/// What a form needs of the code is proved by the passes that rewrite for it, so trying a form is running them.
fn first_candidate_that_holds(
    passes: &mut Runner,
    circumstances: &Circumstances,
) -> Result<Threads, Declined> {
    let mut choice = Choice::new(&mut passes.function, circumstances)?;
    while let Some(candidate) = choice.next_candidate(&passes.function) {
        let result = passes.attempt(|passes| match candidate {
            Candidate::OnSubgroups(form) => rewrite_for_subgroups(passes, form, circumstances),
            Candidate::OnInvocations(form) => rewrite_for_invocations(passes, form, circumstances),
        });
        if result.is_ok() {
            return result;
        }
    }
    Err(choice.reason_for_scheduling())
}

/// The packed form, and the direct one on subgroups.
fn rewrite_for_subgroups(
    passes: &mut Runner,
    form: OnSubgroups,
    circumstances: &Circumstances,
) -> Result<Threads, Declined> {
    let &Circumstances { warp_size, reductions: offered, .. } = circumstances;
    let subgroups = form.subgroups;

    if offered.are_offered {
        passes.run(Pass::ReductionExtents, |f| reductions::find_extents(f, warp_size));
    } else {
        passes.run(Pass::ExpandReductions, |f| reductions::expand(f, warp_size));
    }
    if form.has_shuffles {
        passes.run(Pass::ShuffleTrees, |f| reductions::replace_trees(f, offered, subgroups, warp_size));
        passes.run(Pass::ShuffleSources, |f| reductions::simplify_sources(f, warp_size));
    }

    let has_weak_syncs = form.lanes_may_part
        && passes.run(Pass::WeakSyncs, |f| meetings::weaken_divergent_syncs(f, warp_size));
    if form.has_hazards || has_weak_syncs {
        passes.run(Pass::Lockstep, |f| lockstep::insert_points(f, warp_size, form.points_wait_for()));
    }

    let padding = passes.run(Pass::Padding, |f| Padding::add(f, subgroups.threads));
    passes.try_run(Pass::EarlyExits, |f| early_exit::keep_together(f, form.group(padding, warp_size)))?;
    passes.run(Pass::Simplify, simplify::simplify);
    if !form.waits_in_place {
        linearise(passes, form.level)?;
    }

    let for_warps = passes.try_run(Pass::Pack, |f| packed::pack(f, warp_size, subgroups))?;
    passes.run(Pass::Simplify, simplify::simplify);
    passes.run(Pass::Reducible, reducible::make_reducible);
    if !form.lanes_may_part {
        // So far only the lanes of each warp may have been kept together, and a barrier needs the whole block.
        passes.try_run(Pass::EarlyExits, |f| early_exit::keep_together(f, Group::block(Convergent::All)))?;
    }

    let reconvergence = for_warps.unless_block_is_uniform(&passes.function);
    if !circumstances.reconvergence.includes(reconvergence) {
        return Err(Declined("the target does not promise that a warp's lanes come together again"));
    }
    Ok(form.threads(reconvergence))
}

/// The direct form without subgroups, in which lanes can wait for each other only as a whole block.
fn rewrite_for_invocations(
    passes: &mut Runner,
    form: OnInvocations,
    circumstances: &Circumstances,
) -> Result<Threads, Declined> {
    let warp_size = circumstances.warp_size;

    passes.run(Pass::ReductionExtents, |f| reductions::find_extents(f, warp_size));
    if form.has_hazards {
        passes
            .run(Pass::Lockstep, |f| lockstep::insert_points(f, warp_size, WaitsFor::Everyone(Level::Block)));
    }
    let group = Group::block(form.convergent);
    let kept = passes.try_run(Pass::EarlyExits, |f| early_exit::keep_together(f, group))?;
    if form.has_hazards || form.convergent == Convergent::Barriers {
        passes.run(Pass::Simplify, simplify::simplify);
        linearise(passes, Level::Block)?;
        passes.run(Pass::LockstepBarriers, lockstep::points_to_barriers);
    }
    let has_exchanges = passes.run(Pass::Exchange, |f| exchange::meet_in_memory(f, warp_size));
    Ok(form.threads(kept, has_exchanges))
}

fn linearise(passes: &mut Runner, level: Level) -> Result<(), Declined> {
    let has_changed = passes.try_run(Pass::Linearise, |f| lockstep::linearise(f, level))?;
    if has_changed {
        passes.run(Pass::Simplify, simplify::simplify);
        passes.run(Pass::Reducible, reducible::make_reducible);
    }
    Ok(())
}

/// The scheduled form, which every kernel can have.
fn rewrite_scheduled(passes: &mut Runner, circumstances: &Circumstances, target: &Target) {
    let warp_size = circumstances.warp_size;
    let polling = pauses::polling_loops(&passes.function);

    if target.binds_memory() {
        passes.run(Pass::Buffers, |f| legalise::name_buffers(f, target));
    }
    passes.run(Pass::AtomicPolls, |f| pauses::poll_atomically(f, &polling));
    if let Some(in_step) = choice::scheduled_threads_in_step(&mut passes.function, circumstances) {
        passes.run(Pass::Lockstep, |f| lockstep::insert_points(f, in_step, WaitsFor::EarlierLanes));
        passes.run(Pass::LockstepPauses, lockstep::points_to_pauses);
    }
    if circumstances.is_legacy {
        passes.run(Pass::CommonStacks, common_stacks::pause_between_loads_and_stores);
    }
    passes.run(Pass::ExpandReductions, |f| reductions::expand(f, warp_size));
    passes.run(Pass::LoopPauses, |f| pauses::pause_at_back_edges(f, &polling));
    passes.run(Pass::Schedule, |f| scheduled::schedule(f, warp_size));
}
