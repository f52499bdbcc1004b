//! Chooses how a kernel's threads map to invocations, and rewrites it for that form.
//!
//! Vulkan has one barrier, which the whole workgroup must reach together, and promises no invocation
//! progress while another spins. Afterwards every [`Op::Barrier`] is such a barrier.

mod early_exit;
mod pauses;
mod scheduled;

use crate::analysis::{Cfg, Divergence, Loops, Source};
use crate::description::ThreadForm;
use crate::ir::{Access, Builder, Function, Input, Memory, Op, Value};
use crate::ptx::Order;

pub struct Threads {
    pub form: ThreadForm,
    pub reason: &'static str,
    /// The size of [`Memory::Control`].
    pub control_words: u32,
}

/// `lockstep` says that the code may count on a warp's lanes advancing together.
pub fn choose_form(f: &mut Function, lockstep: bool, force_scheduled: bool) -> Threads {
    let cfg = Cfg::new(f);
    let loops = Loops::new(&cfg);
    let polling = pauses::polling_loops(f, &cfg, &loops);
    let is_volatile_shared =
        |access: Access| access.memory == Memory::Shared && access.order == Order::Volatile;
    let direct = |reason, control_words| Threads { form: ThreadForm::Direct, reason, control_words };

    let reason = if force_scheduled {
        "it was asked for"
    } else if lockstep
        && f.code_of(&cfg.order).any(|value| f.op(value).access().is_some_and(is_volatile_shared))
    {
        "code for a target before sm_70 uses volatile shared memory, and may count on lockstep"
    } else if !polling.is_empty() {
        "a loop may wait for another thread"
    } else if barriers(f, &cfg).next().is_none() {
        return direct("it has no barriers", 0);
    } else if barriers_are_uniform(f, &cfg, &Divergence::new(f, &cfg, &loops, |value| source(f, value))) {
        return direct("the whole block reaches every barrier", 0);
    } else if let Some(rewritten) = early_exit::keep_exited_threads(f, &cfg) {
        *f = rewritten;
        return direct("all threads that have not exited reach every barrier", early_exit::CONTROL_WORDS);
    } else {
        "the threads of a block may take different ways to a barrier"
    };
    let control_words = scheduled::schedule(f, &polling, lockstep);
    Threads { form: ThreadForm::Scheduled, reason, control_words }
}

/// Where differences between threads come from. A plain load from one address gives all threads one value,
/// since otherwise it would race.
fn source(f: &Function, value: Value) -> Source {
    match f.op(value) {
        Op::Input(Input::ThreadIndex) | Op::Atomic(..) => Source::Starts,
        Op::Load(access) if access.memory == Memory::Local || access.order.is_strong() => Source::Starts,
        _ => Source::Passes,
    }
}

fn barriers(f: &Function, cfg: &Cfg) -> impl Iterator<Item = Value> {
    f.code_of(&cfg.order).filter(|&value| f.op(value) == Op::Barrier)
}

/// A barrier counts as divergent if its block is, or its number.
fn barriers_are_uniform(f: &Function, cfg: &Cfg, divergence: &Divergence) -> bool {
    barriers(f, cfg).all(|barrier| !divergence.values.contains(barrier))
}

fn control() -> Access {
    Access::new(Memory::Control, 4, Order::Relaxed)
}

/// Zeroes the word of control memory at this index.
fn clear(b: &mut Builder, index: Value) {
    let (address, zero) = (b.shl(index, 2), b.word(0));
    b.store(control(), address, &[zero]);
}
