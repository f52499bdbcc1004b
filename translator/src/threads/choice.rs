//! Proposes thread forms for a kernel, from the fastest down. Nothing here changes the kernel.
//!
//! A candidate is ruled out here by the target, the options and the kernel's size. Whether the kernel's threads stay
//! together as it needs is found out by its passes, which decline if not. The scheduled form is what remains.

use super::convergent::Convergent;
use super::early_exit::{Group, Kept};
use super::lockstep::{self, WaitsFor};
use super::padding::Padding;
use super::reconvergence::Reconvergence;
use super::reductions::Reductions;
use super::sizes::SizeLimit;
use super::uniformity::Level;
use super::{meetings, pauses};
use crate::analysis::Cfg;
use crate::description::{Subgroups, ThreadForm};
use crate::ir::{Function, Op, Warp};
use crate::passes::Declined;
use crate::{Math, Options, Workaround, limits};

/// From sm_70 on, the lanes of a warp are scheduled independently.
const FIRST_WITH_INDEPENDENT_LANES: u32 = 70;
/// On subgroups no wider than this, even a kernel without warp instructions is faster packed, as measured on lavapipe.
const NARROW_SUBGROUP: u32 = 8;

/// What the choice depends on, besides the code.
pub struct Circumstances {
    pub warp_size: u32,
    pub math: Math,
    /// The most that the target can be asked for.
    pub reconvergence: Reconvergence,
    pub reductions: Reductions,
    /// Whether the code is for a target before sm_70.
    pub is_legacy: bool,
    subgroups: Option<Subgroups>,
    /// Whether the driver limits the iterations of an invocation, which each slot would spend anew.
    has_loop_budget: bool,
    wanted: Option<ThreadForm>,
}

impl Circumstances {
    pub fn new(options: &Options, architecture: u32, warp_size: u32) -> Circumstances {
        let target = &options.target;
        Circumstances {
            warp_size,
            math: options.math,
            reconvergence: Reconvergence::offered_by(target),
            reductions: Reductions::offered_by(target, options.math),
            is_legacy: architecture < FIRST_WITH_INDEPENDENT_LANES,
            subgroups: target.subgroup_size.map(|size| Subgroups::new(size, size.max(warp_size))),
            has_loop_budget: target.workarounds.contains(&Workaround::LoopBudget),
            wanted: options.thread_form,
        }
    }

    pub fn with_scheduling(&self) -> Circumstances {
        Circumstances { wanted: Some(ThreadForm::Scheduled), ..*self }
    }

    pub fn wants_scheduling(&self) -> bool {
        self.wanted == Some(ThreadForm::Scheduled)
    }

    /// Whether lanes can meet in divergent code as it stands. Slots run that one after another, so none could wait
    /// there for the next. And only maximal reconvergence says which lanes a subgroup operation there holds.
    fn waits_in_place(&self) -> bool {
        self.subgroups.is_some_and(|subgroups| subgroups.size >= self.warp_size)
            && self.reconvergence == Reconvergence::Maximal
    }
}

/// The form that a kernel has got.
pub struct Threads {
    pub form: ThreadForm,
    pub reason: &'static str,
    pub subgroups: Option<Subgroups>,
    /// What the module must ask for.
    pub reconvergence: Reconvergence,
}

impl Threads {
    pub fn scheduled(reason: &'static str) -> Threads {
        Threads {
            form: ThreadForm::Scheduled,
            reason,
            subgroups: None,
            reconvergence: Reconvergence::Workgroup,
        }
    }

    pub fn is_direct_on_subgroups(&self) -> bool {
        self.form == ThreadForm::Direct && self.subgroups.is_some()
    }

    /// The size of the workgroup that runs a block of this many threads.
    pub fn invocations(&self, threads: u32) -> u32 {
        self.subgroups.map_or(threads, |subgroups| subgroups.invocations(threads))
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Candidate {
    OnSubgroups(OnSubgroups),
    OnInvocations(OnInvocations),
}

/// Warps are made of subgroups: the packed form if those are narrower, and else the direct one.
#[derive(Clone, Copy, PartialEq)]
pub struct OnSubgroups {
    form: ThreadForm,
    reason: &'static str,
    convergent: Convergent,
    pub subgroups: Subgroups,
    /// The threads that must reach each convergent operation together.
    pub level: Level,
    /// Whether a point in divergent code may stay there.
    pub waits_in_place: bool,
    /// Whether a warp instruction may too, so that only barriers need threads kept together.
    pub lanes_may_part: bool,
    pub has_hazards: bool,
    pub has_shuffles: bool,
}

impl OnSubgroups {
    pub fn points_wait_for(self) -> WaitsFor {
        if self.waits_in_place { WaitsFor::ActiveLanes } else { WaitsFor::Everyone(self.level) }
    }

    /// Who is kept together past early exits, before packing.
    pub fn group(self, padding: Padding, warp_size: u32) -> Group {
        // A subgroup that holds two warps may have one that is all padding.
        let has_a_real_thread = self.level == Level::Block || self.subgroups.threads == warp_size;
        Group {
            level: self.level,
            convergent: self.convergent,
            is_final: self.lanes_may_part,
            padding: has_a_real_thread.then_some(padding),
        }
    }

    pub fn threads(self, reconvergence: Reconvergence) -> Threads {
        Threads { form: self.form, reason: self.reason, subgroups: Some(self.subgroups), reconvergence }
    }
}

/// The direct form without subgroups.
#[derive(Clone, Copy, PartialEq)]
pub struct OnInvocations {
    pub convergent: Convergent,
    pub has_hazards: bool,
    has_barriers: bool,
}

impl OnInvocations {
    pub fn threads(self, kept: Kept, has_exchanges: bool) -> Threads {
        let reason = if has_exchanges {
            "the block reaches each warp instruction together, and its lanes meet in shared memory"
        } else if self.has_hazards {
            "a warp's lanes may exchange words through shared memory, and barriers keep the block in step"
        } else if !self.has_barriers {
            "it has no barriers"
        } else {
            match kept {
                Kept::AsWritten => "the whole block reaches every barrier",
                Kept::PastExits => "all threads that have not exited reach every barrier",
            }
        };
        Threads { form: ThreadForm::Direct, reason, subgroups: None, reconvergence: Reconvergence::Workgroup }
    }
}

#[derive(Clone, Copy)]
enum Preference {
    /// On subgroups, with each warp instruction left where it is.
    InPlace,
    Subgroups(Convergent, SizeLimit),
    Invocations(Convergent),
}

const PREFERENCES: [Preference; 7] = [
    Preference::InPlace,
    Preference::Subgroups(Convergent::All, SizeLimit::FirstChoice),
    Preference::Invocations(Convergent::All),
    // These two if-convert the divergent code around warp instructions.
    Preference::Subgroups(Convergent::Barriers, SizeLimit::FirstChoice),
    Preference::Invocations(Convergent::Barriers),
    // A copy of so much code for each slot takes a driver minutes to compile.
    Preference::Subgroups(Convergent::All, SizeLimit::LastResort),
    Preference::Subgroups(Convergent::Barriers, SizeLimit::LastResort),
];

/// Gives the candidates one at a time, since most kernels take the first and the later ones cost analyses.
pub struct Choice<'a> {
    circumstances: &'a Circumstances,
    remaining: std::slice::Iter<'static, Preference>,
    proposed: Vec<Candidate>,
    has_warps: bool,
    has_hazards: bool,
    /// [`meetings::are_converged`], once that has been asked.
    are_converged: Option<bool>,
}

impl<'a> Choice<'a> {
    /// Fails if only the scheduled form will do.
    pub fn new(f: &mut Function, circumstances: &'a Circumstances) -> Result<Self, Declined> {
        if circumstances.wants_scheduling() {
            return Err(Declined("it was asked for"));
        }
        if !pauses::polling_loops(f).is_empty() {
            return Err(Declined("a loop may wait for another thread"));
        }
        if f.contains(|op| op == Op::Warp(Warp::Await)) {
            return Err(Declined("a barrier counts a part of the block"));
        }
        Ok(Choice {
            circumstances,
            remaining: PREFERENCES.iter(),
            proposed: Vec::new(),
            has_warps: f.contains(Op::is_warp),
            has_hazards: lockstep::has_hazards(f, circumstances.warp_size),
            are_converged: None,
        })
    }

    /// The function must be the same each time.
    pub fn next_candidate(&mut self, f: &Function) -> Option<Candidate> {
        while let Some(&preference) = self.remaining.next() {
            if let Some(candidate) = self.consider(f, preference)
                && !self.proposed.contains(&candidate)
            {
                self.proposed.push(candidate);
                return Some(candidate);
            }
        }
        None
    }

    /// For when every candidate has failed.
    pub fn reason_for_scheduling(&self) -> Declined {
        if self.has_warps {
            Declined("threads may take different ways to a warp instruction or a barrier")
        } else {
            Declined("the threads of a block may take different ways to a barrier")
        }
    }

    fn consider(&mut self, f: &Function, preference: Preference) -> Option<Candidate> {
        match preference {
            Preference::InPlace => {
                if !self.circumstances.waits_in_place() || !self.lanes_meet_converged(f) {
                    return None;
                }
                self.on_subgroups(f, Convergent::Barriers, SizeLimit::FirstChoice)
            }
            Preference::Subgroups(convergent, limit) => {
                if !self.is_worth_trying(f, convergent) {
                    return None;
                }
                self.on_subgroups(f, convergent, limit)
            }
            Preference::Invocations(convergent) => {
                if !self.is_worth_trying(f, convergent) {
                    return None;
                }
                let has_barriers = f.contains(|op| op == Op::Barrier);
                let form = OnInvocations { convergent, has_hazards: self.has_hazards, has_barriers };
                Some(Candidate::OnInvocations(form))
            }
        }
    }

    fn is_worth_trying(&mut self, f: &Function, convergent: Convergent) -> bool {
        match convergent {
            Convergent::All => true,
            Convergent::Barriers => self.has_warps && self.lanes_meet_converged(f),
        }
    }

    /// Whether warp instructions may lie in divergent code, because their lanes are sure to be together there.
    fn lanes_meet_converged(&mut self, f: &Function) -> bool {
        let &Circumstances { is_legacy, warp_size, .. } = self.circumstances;
        // Older targets require that of the program.
        *self.are_converged.get_or_insert_with(|| is_legacy || meetings::are_converged(f, warp_size))
    }

    fn on_subgroups(&self, f: &Function, convergent: Convergent, limit: SizeLimit) -> Option<Candidate> {
        let circumstances = self.circumstances;
        let subgroups = circumstances.subgroups?;
        let reason = self.reason_for_subgroups(f, subgroups, limit)?;
        let waits_in_place = circumstances.waits_in_place();
        let lanes_may_part = waits_in_place && convergent == Convergent::Barriers;
        let level = if lanes_may_part {
            Level::Block
        } else {
            circumstances.reconvergence.level(subgroups, circumstances.warp_size)
        };
        Some(Candidate::OnSubgroups(OnSubgroups {
            form: if subgroups.threads > subgroups.size { ThreadForm::Packed } else { ThreadForm::Direct },
            reason,
            convergent,
            subgroups,
            level,
            waits_in_place,
            lanes_may_part,
            has_hazards: self.has_hazards,
            has_shuffles: f.contains(|op| op == Op::Warp(Warp::Peek)),
        }))
    }

    /// What the kernel would gain from subgroups, if anything.
    fn reason_for_subgroups(
        &self,
        f: &Function,
        subgroups: Subgroups,
        limit: SizeLimit,
    ) -> Option<&'static str> {
        let &Circumstances { math, has_loop_budget, wanted, .. } = self.circumstances;
        let slots = (subgroups.threads / subgroups.size) as usize;
        let is_packed = slots > 1;
        if is_packed && let Some(wanted) = wanted {
            return (wanted == ThreadForm::Packed).then_some("it was asked for");
        }

        let fits = |limit: SizeLimit| !is_packed || limit.allows(f, &Cfg::new(f).order, slots, math);
        let slots_spend_budget = is_packed && has_loop_budget;
        let is_narrow = is_packed && subgroups.size <= NARROW_SUBGROUP;
        let needs_no_padding = f.threads().is_some_and(|threads| threads.is_multiple_of(subgroups.threads));
        if self.has_warps && fits(limit) {
            Some("the lanes that meet at each warp instruction reach it together, in one subgroup")
        } else if self.has_hazards && !slots_spend_budget && fits(limit) {
            Some(
                "a warp's lanes may exchange words through shared memory, and one subgroup keeps them in step",
            )
        } else if is_narrow && !slots_spend_budget && needs_no_padding && fits(SizeLimit::WithoutWarps) {
            Some(
                "it is small, and on subgroups this narrow the threads of an invocation share much of their work",
            )
        } else {
            None
        }
    }
}

/// How many neighbouring threads the scheduled form must keep in lockstep, if any.
pub fn scheduled_threads_in_step(f: &mut Function, circumstances: &Circumstances) -> Option<u32> {
    if circumstances.is_legacy {
        // Some old kernels also count on warps keeping pace with each other. That is a race, but a pause ends the
        // round for the whole block, so this form can forgive it.
        Some(limits::BLOCK_THREADS)
    } else {
        lockstep::has_hazards(f, circumstances.warp_size).then_some(circumstances.warp_size)
    }
}
