//! Workarounds for drivers. This runs after the last simplification, which would undo them.

use crate::analysis::{Cfg, Loops};
use crate::description::{Fault, LaunchValue};
use crate::ir::{Builder, Edge, Exit, Function, Input, Memory, Op, Type};
use crate::{Target, Workaround};

pub fn work_around_drivers(f: &mut Function, target: &Target) {
    if target.workarounds.contains(&Workaround::InactiveLoads) {
        make_addresses_look_divergent(f);
    }
    if target.workarounds.contains(&Workaround::LoopBudget) {
        check_loop_budget(f);
    }
}

/// lavapipe 26 runs a load whose address is uniform even when no lane is active, for example once more
/// after a loop's last iteration, and the process dies of it. Only the entry block always has a lane.
fn make_addresses_look_divergent(f: &mut Function) {
    let mut b = Builder::new(f, f.entry);
    let mut zero = None;
    for block in Cfg::new(b.f).order.into_iter().skip(1) {
        for value in std::mem::take(&mut b.f.blocks[block].code) {
            if matches!(b.f.op(value), Op::Load(access) if access.memory == Memory::Global) {
                b.block = b.f.entry;
                let zero = *zero.get_or_insert_with(|| {
                    let (thread, hidden) = (b.input(Input::ThreadIndex), b.launch(LaunchValue::Zero));
                    let zero = b.and(thread, hidden);
                    b.widen(zero)
                });
                b.block = block;
                b.f.values[value].args[0] = b.add(b.f.args(value)[0], zero);
            }
            b.f.blocks[block].code.push(value);
        }
    }
}

/// Once its budget is spent, lavapipe 22 ends every loop after one iteration. A last loop of known length
/// shows whether that has happened.
fn check_loop_budget(f: &mut Function) {
    /// Enough that the driver cannot peel them all.
    const ITERATIONS: u64 = 8;

    let cfg = Cfg::new(f);
    if Loops::new(&cfg).headers.is_empty() {
        return;
    }
    let [start, body, check] = [(); 3].map(|()| f.new_block());
    for block in cfg.order {
        if let exit @ Exit::Return = &mut f.blocks[block].exit {
            *exit = Exit::jump(start);
        }
    }
    let count = f.new_parameter(body, Type::I32);
    let mut b = Builder::new(f, start);
    let (hidden, zero) = (b.launch(LaunchValue::Zero), b.word(0));
    let length = b.add(hidden, ITERATIONS);
    let repeat_with = |count| Edge { target: body, args: [count][..].into() };
    b.finish(Exit::Jump(repeat_with(zero)), body);
    let next = b.add(count, 1);
    let goes_on = b.below(next, length);
    b.finish(Exit::Branch(goes_on, [repeat_with(next), check.into()]), check);
    let was_cut = b.ne(next, length);
    b.when(was_cut, |b| b.report(Fault::LoopCutShort));
}
