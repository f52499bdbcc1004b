//! Keeps a block or a warp together although some of its threads exit while the rest go on to convergent operations.
//!
//! PTX's barriers and warp instructions do not wait for threads that have exited; Vulkan's need them all, and
//! lavapipe drops the whole workgroup otherwise. So a thread that exits only clears its `alive` flag. Such a *dead*
//! thread follows the uniform branches with the others, skips everything else, and arrives at every convergent
//! operation.
//!
//! A dead thread must not loop or read without end. Where it could, all vote after each place at which threads exit,
//! and end if none is alive. Whatever a dead thread computes or reads to find its way is then also computed and read
//! by a living one. If the way depends on what only the living know, they vote on that too.

mod exits;
mod group;
mod rewriter;
mod tails;
mod unknowns;

use cranelift_entity::EntitySet;

use super::uniformity::Uniformity;
use crate::analysis::{Cfg, Divergence, Loops, Source};
use crate::ir::{Block, Function, Value};
use crate::passes::{Declined, ssa};
use exits::EarlyExit;
pub use group::Group;
use rewriter::Rewriter;

/// How threads come to reach every convergent operation together.
#[derive(Clone, Copy)]
pub enum Kept {
    AsWritten,
    PastExits,
}

/// What to do about a branch on a value that only living threads have.
#[derive(Clone, Copy, PartialEq)]
enum OnUnknown {
    /// Dead threads skip to its join, as for any divergent branch.
    Skip,
    /// The living tell them the way, which costs a vote.
    Vote,
}

/// Declines if even the threads that have not exited may part before a convergent operation.
pub fn keep_together(f: &mut Function, group: Group) -> Result<Kept, Declined> {
    if !f.contains(|op| group.convergent.includes(op)) {
        return Ok(Kept::AsWritten);
    }
    let uniformity = Uniformity::new(f, group.level);
    let cfg = Cfg::new(f);
    if group.convergent.are_uniform(f, &cfg, &uniformity.divergence(f, &cfg)) {
        return Ok(Kept::AsWritten);
    }
    let rewritten = |on_unknown| with_dead_threads(f, &cfg, &uniformity, group, on_unknown);
    *f = rewritten(OnUnknown::Skip).or_else(|_| rewritten(OnUnknown::Vote))?;
    Ok(Kept::PastExits)
}

fn with_dead_threads(
    original: &Function,
    cfg: &Cfg,
    uniformity: &Uniformity,
    group: Group,
    on_unknown: OnUnknown,
) -> Result<Function, Declined> {
    let source = |f: &Function, value: Value| {
        if on_unknown == OnUnknown::Skip && unknowns::is_only_for_the_living(f.op(value), group.convergent) {
            Source::Divergent
        } else {
            uniformity.source(f, value)
        }
    };

    // Without the exits, the graph is that of the threads that stay.
    let mut f = original.clone();
    let mut exits = exits::detach(&mut f, cfg, group.convergent, source);
    let staying = Cfg::new(&f);
    let loops = Loops::new(&staying);
    let divergence = Divergence::new(&f, &staying, &loops, |value| source(&f, value));
    if !group.convergent.are_uniform(&f, &staying, &divergence) {
        return Err(Declined(
            "threads that have not exited may take different ways to a convergent operation",
        ));
    }
    let tails = tails::private_tails(&mut f, &staying, &mut exits)?;

    // Dead threads walk the uniform blocks after an exit.
    let after_exits = staying.reached_from(exits.iter().map(|exit| exit.stand_in));
    let mut walked = staying.order.clone();
    walked.retain(|&block| after_exits.contains(block) && !divergence.blocks.contains(block));
    let unknown = unknowns::unknown_to_the_dead(&f, &staying, &walked, group.convergent);

    let is_of_padding = |exit: &EarlyExit| group.padding.is_some_and(|padding| padding.block == exit.from);
    // A later proof of uniformity would not see through the test for padding that this puts around each vote.
    let only_padding = group.padding.filter(|_| group.is_final && exits.iter().all(is_of_padding));
    let mut rewriter = Rewriter::new(&mut f, divergence, unknown, group, only_padding);
    let is_unsafe_alone = |&block: &Block| loops.is_header(block) || rewriter.needs_a_living_thread(block);
    let before_unsafe = staying.reaching(walked.iter().copied().filter(is_unsafe_alone));

    for &block in &staying.order {
        rewriter.add_landing_pads(block);
    }
    let mut voting_pads = EntitySet::new();
    for (exit, tail) in exits.into_iter().zip(tails) {
        // Padding is never the whole group.
        let needs_vote = before_unsafe.contains(exit.stand_in) && !is_of_padding(&exit);
        let pad = rewriter.attach_tail(exit, &tail);
        if needs_vote && voting_pads.insert(pad) {
            rewriter.end_unless_any_is_alive(pad);
        }
    }
    for block in walked {
        rewriter.admit_dead_threads(block);
    }
    rewriter.add_prologue();
    ssa::repair_past_guards(&mut f);
    Ok(f)
}
