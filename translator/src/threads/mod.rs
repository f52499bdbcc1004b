//! Chooses how a kernel's threads map to invocations, and rewrites it for that form.
//!
//! Vulkan has one barrier, which the whole workgroup must reach together, and promises no invocation
//! progress while another spins. Afterwards every [`Op::Barrier`] is such a barrier, and no [`Op::Warp`] is left.

mod vote;
mod scheduler;
mod carried;
mod early_exit;
mod exchange;
mod lanes;
mod lockstep;
mod meetings;
mod packed;
mod padding;
mod pauses;
mod phases;
mod reconvergence;
mod reductions;
mod retry;
mod scheduled;
mod sizes;
mod uniformity;

use crate::analysis::{Cfg, Loops};
use crate::description::{Subgroups, ThreadForm};
use crate::ir::{Access, Builder, Function, Memory, Op, Value, Warp};
use crate::passes::{reducible, simplify};
use crate::ptx::Order;
use crate::{Math, limits};
use early_exit::Group;
use lockstep::WaitsFor;
use padding::Padding;
pub use reconvergence::Reconvergence;
pub use reductions::Reductions;
use sizes::Limit;
use uniformity::{Level, Uniformity};

/// What the choice depends on, besides the code.
pub struct Circumstances {
    /// Whether the code is for a target before sm_70.
    pub is_legacy: bool,
    pub warp_size: u32,
    pub subgroup_size: Option<u32>,
    /// The most that the target can be asked for.
    pub reconvergence: Reconvergence,
    pub reductions: Reductions,
    /// Whether a kernel without warp instructions is faster packed.
    pub packing_pays: bool,
    /// Whether the driver limits the iterations of an invocation, which each slot would spend anew.
    pub has_loop_budget: bool,
    pub math: Math,
    pub wanted: Option<ThreadForm>,
}

pub struct Threads {
    pub form: ThreadForm,
    pub reason: &'static str,
    pub subgroups: Option<Subgroups>,
    /// What the module must ask for.
    pub reconvergence: Reconvergence,
}

pub fn choose_form(f: &mut Function, circumstances: &Circumstances) -> Threads {
    if let Some(mut plain) = phases::with_plain_loads(f)
        && let Ok(threads) = without_scheduling(&mut plain, circumstances)
    {
        *f = plain;
        return threads;
    }
    without_scheduling(f, circumstances).unwrap_or_else(|reason| {
        schedule(f, circumstances);
        Threads {
            form: ThreadForm::Scheduled,
            reason,
            subgroups: None,
            reconvergence: Reconvergence::Workgroup,
        }
    })
}

/// The error is the reason for scheduling, and leaves the function as it was.
fn without_scheduling(f: &mut Function, circumstances: &Circumstances) -> Result<Threads, &'static str> {
    let cfg = Cfg::new(f);
    if circumstances.wanted == Some(ThreadForm::Scheduled) {
        Err("it was asked for")
    } else if !pauses::polling_loops(f, &cfg, &Loops::new(&cfg)).is_empty() {
        Err("a loop may wait for another thread")
    } else if holds(f, |op| op == Op::Warp(Warp::Await)) {
        Err("a barrier counts a part of the block")
    } else if let Some(threads) = direct_or_packed(f, circumstances) {
        Ok(threads)
    } else if has_warps(f) {
        Err("threads may take different ways to a warp instruction or a barrier")
    } else {
        Err("the threads of a block may take different ways to a barrier")
    }
}

fn schedule(f: &mut Function, circumstances: &Circumstances) {
    let cfg = Cfg::new(f);
    let loops = Loops::new(&cfg);
    let polling = pauses::polling_loops(f, &cfg, &loops);
    pauses::poll_atomically(f, &loops, &polling);
    if circumstances.is_legacy || lockstep::has_hazards(f, circumstances.warp_size) {
        // Some old kernels also count on warps keeping pace with each other. That is a race, but a pause ends the
        // round for the whole block, so this form can forgive it.
        let in_step = if circumstances.is_legacy { limits::BLOCK_THREADS } else { circumstances.warp_size };
        lockstep::insert_points(f, in_step, WaitsFor::EarlierLanes);
        lockstep::replace_points(f, pauses::converge);
    }
    reductions::expand(f, circumstances.warp_size);
    scheduled::schedule(f, &polling, circumstances.warp_size);
}

pub fn is_direct_on_subgroups(f: &Function, circumstances: &Circumstances) -> bool {
    let threads = choose_form(&mut f.clone(), circumstances);
    threads.form == ThreadForm::Direct && threads.subgroups.is_some()
}

/// Where the lanes of a warp may differ, or have parted.
pub fn divergence_in_warps(f: &mut Function, warp_size: u32) -> crate::analysis::Divergence {
    Uniformity::new(f, Level::Warp(warp_size)).divergence(f, &Cfg::new(f))
}

fn direct_or_packed(f: &mut Function, circumstances: &Circumstances) -> Option<Threads> {
    let &Circumstances { warp_size, subgroup_size, is_legacy, .. } = circumstances;
    let has_hazards = lockstep::has_hazards(f, warp_size);
    let attempt = |f: &mut Function, anchors| {
        on_subgroups(f, circumstances, has_hazards, anchors, Limit::Preferred)
            .or_else(|| directly(f, circumstances, has_hazards, anchors))
            .or_else(|| on_subgroups(f, circumstances, has_hazards, anchors, Limit::Bearable))
    };
    // Whether warp instructions may stay in divergent code, because their lanes are sure to be together there.
    let meet_converged = |f: &Function| meetings::are_converged(f, warp_size, is_legacy);
    if subgroup_size.is_some_and(|size| waits_in_place(size, circumstances))
        && meet_converged(f)
        && let Some(threads) =
            on_subgroups(f, circumstances, has_hazards, Anchors::Barriers, Limit::Preferred)
    {
        return Some(threads);
    }
    if let Some(threads) = attempt(f, Anchors::All) {
        return Some(threads);
    }
    if has_warps(f) && meet_converged(f) { attempt(f, Anchors::Barriers) } else { None }
}

/// Whether lanes can meet in divergent code as it stands. Slots run that one after another, so none could wait there
/// for the next. And only maximal reconvergence says which lanes a subgroup operation there holds.
fn waits_in_place(subgroup_size: u32, circumstances: &Circumstances) -> bool {
    subgroup_size >= circumstances.warp_size && circumstances.reconvergence == Reconvergence::Maximal
}

/// Makes warps of subgroups, if that is of use and the lanes of a warp stay together.
fn on_subgroups(
    original: &mut Function,
    circumstances: &Circumstances,
    has_hazards: bool,
    anchors: Anchors,
    limit: Limit,
) -> Option<Threads> {
    let &Circumstances { warp_size, subgroup_size, wanted, .. } = circumstances;
    let subgroups = subgroup_size.map(|size| Subgroups::new(size, size.max(warp_size)))?;
    let slots = (subgroups.threads / subgroups.size) as usize;
    let form = if slots > 1 { ThreadForm::Packed } else { ThreadForm::Direct };
    let fits = |limit: Limit| slots == 1 || limit.allows(original, slots, circumstances.math);
    let is_whole =
        original.block.is_some_and(|block| block.iter().product::<u32>().is_multiple_of(subgroups.threads));
    let reason = match (form, wanted) {
        (ThreadForm::Packed, Some(ThreadForm::Packed)) => "it was asked for",
        (ThreadForm::Packed, Some(_)) => return None,
        _ if has_warps(original) && fits(limit) => {
            "the lanes that meet at each warp instruction reach it together, in one subgroup"
        }
        _ if has_hazards && fits(limit) && (slots == 1 || !circumstances.has_loop_budget) => {
            "a warp's lanes may exchange words through shared memory, and one subgroup keeps them in step"
        }
        (ThreadForm::Packed, None) if circumstances.packing_pays && is_whole && fits(Limit::Plain) => {
            "it is small, and on subgroups this narrow the threads of an invocation share much of their work"
        }
        _ => return None,
    };
    let mut f = original.clone();
    reductions::prepare_for_subgroups(&mut f, circumstances.reductions, subgroups, warp_size);
    let waits_in_place = waits_in_place(subgroups.size, circumstances);
    let lets_lanes_part = waits_in_place && anchors == Anchors::Barriers;
    let level =
        if lets_lanes_part { Level::Block } else { circumstances.reconvergence.level(subgroups, warp_size) };
    let has_weak_syncs = lets_lanes_part && meetings::weaken_divergent_syncs(&mut f, warp_size);
    if has_hazards || has_weak_syncs {
        let waits_for = if waits_in_place { WaitsFor::ActiveLanes } else { WaitsFor::Everyone(level) };
        lockstep::insert_points(&mut f, warp_size, waits_for);
    }
    let padding = Padding::add(&mut f, subgroups.threads);
    // A subgroup that holds two warps may have one that is all padding.
    let leaves_some = level == Level::Block || subgroups.threads == warp_size;
    keep_together(
        &mut f,
        Group { level, anchors, is_final: lets_lanes_part, padding: leaves_some.then_some(padding) },
    )?;
    simplify::simplify(&mut f);
    if !waits_in_place {
        lockstep::linearise(&mut f, level)?;
    }
    let for_warps = Reconvergence::for_warps(&mut f, subgroups, warp_size);
    packed::pack(&mut f, warp_size, subgroups)?;
    simplify::simplify(&mut f);
    reducible::make_reducible(&mut f);
    if !lets_lanes_part {
        keep_together(&mut f, Group::block(Anchors::All))?;
    }
    let reconvergence = for_warps.unless_block_is_uniform(&mut f);
    if !circumstances.reconvergence.includes(reconvergence) {
        return None;
    }
    *original = f;
    Some(Threads { form, reason, subgroups: Some(subgroups), reconvergence })
}

fn directly(
    original: &mut Function,
    circumstances: &Circumstances,
    has_hazards: bool,
    anchors: Anchors,
) -> Option<Threads> {
    let warp_size = circumstances.warp_size;
    let has_barriers = holds(original, |op| op == Op::Barrier);
    let mut f = original.clone();
    reductions::expand(&mut f, warp_size);
    // Without subgroups, lanes can wait for each other only as a whole block.
    if has_hazards {
        lockstep::insert_points(&mut f, warp_size, WaitsFor::Everyone(Level::Block));
    }
    let kept = keep_together(&mut f, Group::block(anchors))?;
    if has_hazards || anchors == Anchors::Barriers {
        simplify::simplify(&mut f);
        lockstep::linearise(&mut f, Level::Block)?;
        lockstep::replace_points(&mut f, |b| b.barrier());
    }
    let reason = match (kept, has_warps(&f)) {
        (_, true) => "the block reaches each warp instruction together, and its lanes meet in shared memory",
        _ if has_hazards => {
            "a warp's lanes may exchange words through shared memory, and barriers keep the block in step"
        }
        _ if !has_barriers => "it has no barriers",
        (Kept::AsWritten, _) => "the whole block reaches every barrier",
        (Kept::PastExits, _) => "all threads that have not exited reach every barrier",
    };
    exchange::meet_in_memory(&mut f, warp_size);
    *original = f;
    Some(Threads {
        form: ThreadForm::Direct,
        reason,
        subgroups: None,
        reconvergence: Reconvergence::Workgroup,
    })
}

enum Kept {
    AsWritten,
    PastExits,
}

/// Sees to it that the threads of a block or a warp reach every anchor together, or else changes nothing.
fn keep_together(f: &mut Function, group: Group) -> Option<Kept> {
    let Group { level, anchors, .. } = group;
    if !holds(f, |op| anchors.include(op)) {
        return Some(Kept::AsWritten);
    }
    let (uniformity, cfg) = (Uniformity::new(f, level), Cfg::new(f));
    if uniformity::anchors_are_uniform(f, &cfg, &uniformity.divergence(f, &cfg), anchors) {
        return Some(Kept::AsWritten);
    }
    *f = early_exit::keep_exited_threads(f, &cfg, &uniformity, group)?;
    Some(Kept::PastExits)
}

/// An *anchor* is an instruction that the threads of a block or a warp must reach together, unless they are scheduled.
#[derive(Clone, Copy, PartialEq)]
enum Anchors {
    /// Barriers and warp instructions.
    All,
    /// Warp instructions may lie in divergent code, since [`meetings::are_converged`].
    Barriers,
}

impl Anchors {
    fn include(self, op: Op) -> bool {
        op == Op::Barrier || (self == Anchors::All && matches!(op, Op::Warp(_)))
    }
}

/// For a warp instruction that all lanes will run: sees to it that those that take no part change nothing.
fn mute(b: &mut Builder, instruction: Value, takes_part: Value) {
    let neutral = match b.f.op(instruction) {
        Op::Warp(Warp::Vote(_)) => b.boolean(false),
        Op::Warp(Warp::Reduce(_, reduction)) => b.word(reduction.op.identity()),
        _ => return,
    };
    b.f.values[instruction].args[1] = b.select(takes_part, b.f.args(instruction)[1], neutral);
}

fn holds(f: &Function, test: impl Fn(Op) -> bool) -> bool {
    f.code_of(&Cfg::new(f).order).any(|value| test(f.op(value)))
}

fn has_warps(f: &Function) -> bool {
    holds(f, |op| matches!(op, Op::Warp(_)))
}

/// An access to a word of control memory that other threads may make at the same time.
fn control() -> Access {
    Access::new(Memory::Control, 4, Order::Relaxed)
}

fn clear(b: &mut Builder, address: Value) {
    let zero = b.word(0);
    b.store(control(), address, &[zero]);
}
