//! Workarounds for drivers. This runs after the last simplification, which would undo them.

use rustc_hash::FxHashMap;

use crate::analysis::{Cfg, Loops};
use crate::description::LaunchValue;
use crate::fault::FaultKind;
use crate::ir::{
    Access, Binary, BlockData, Builder, Compare, Edge, Exit, Float, FloatOp, Function, Input, Instruction,
    Memory, Op, Type, Unary, Value, rewrite,
};
use crate::ptx::{Format, Scope};
use crate::{Capability, Target, Workaround};

pub fn work_around_drivers(f: &mut Function, target: &Target, has_full_subgroups: bool) {
    if target.workarounds.contains(&Workaround::InactiveLoads) {
        make_addresses_look_divergent(f);
    }
    if target.workarounds.contains(&Workaround::RelaxedAtomics) {
        fence_ordered_atomics(f);
    }
    if target.workarounds.contains(&Workaround::ZeroProducts) {
        restore_signs_of_products(f);
    }
    if target.workarounds.contains(&Workaround::FalseBarriers) {
        widen_fences(f);
    }
    if target.workarounds.contains(&Workaround::WideComparisons) {
        hide_wide_comparisons(f);
    }
    if target.workarounds.contains(&Workaround::FloatFolding) {
        hide_chosen_constants(f);
    }
    if target.workarounds.contains(&Workaround::FloatOperands) {
        hide_atomic_operands(f);
    }
    if target.workarounds.contains(&Workaround::TripCounts) {
        hide_loop_limits(f);
    }
    if target.workarounds.contains(&Workaround::LoopResults) {
        give_loops_a_false_exit(f, target, has_full_subgroups);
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
                    // In a block of one thread, the driver knows the thread's index.
                    let may_be_alone = b.f.block.is_none_or(|block| block == [1; 3]);
                    let varying = if may_be_alone { Input::SubgroupLane } else { Input::ThreadIndex };
                    let (thread, hidden) = (b.input(varying), b.launch(LaunchValue::Zero));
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

/// The driver also makes fences of its own around an atomic that acquires or releases.
fn widen_fences(f: &mut Function) {
    for Instruction { op, .. } in f.values.values_mut() {
        if matches!(op, Op::SubgroupBarrier | Op::Lockstep | Op::Fence(_)) {
            *op = Op::Fence(Scope::Device);
        } else if let Some(access) =
            op.access().filter(|access| access.order.acquires() || access.order.releases())
        {
            *op = op.with_access(Access { scope: Scope::Device, ..access });
        }
    }
}

/// SPIRV-Cross keeps fences, and one before a relaxed atomic releases as one after it acquires.
fn fence_ordered_atomics(f: &mut Function) {
    rewrite(f, |b, value| {
        let Instruction { op, ty, args, .. } = b.f.values[value].clone();
        let access = op.access().filter(|access| access.order.acquires() || access.order.releases())?;
        if access.order.releases() {
            b.emit(Op::Fence(access.scope), Type::Void, &[]);
        }
        let result = b.emit(op, ty, &args);
        if access.order.acquires() {
            b.emit(Op::Fence(access.scope), Type::Void, &[]);
        }
        Some(vec![result])
    });
}

/// SPIRV-Cross writes a product with `NoContraction` as `fma(a, b, 0.0)`. Metal has no f64.
fn restore_signs_of_products(f: &mut Function) {
    rewrite(f, |b, value| {
        let Instruction { op, ty, args, .. } = b.f.values[value].clone();
        let Op::Native(Float { op: FloatOp::Multiply, format: Format::F32, loose: false, .. }) = op else {
            return None;
        };
        let product = b.emit(op, ty, &args);
        let signs = b.xor(args[0], args[1]);
        let sign = b.and(signs, Format::F32.sign_bit());
        Some(vec![b.or(product, sign)])
    });
}

/// On lavapipe 22, -1 extended to 64 bits is not less than the constant 0. Other tests of the sign become
/// that comparison within the driver, so an extension shows only in the arithmetic of addresses.
fn hide_wide_comparisons(f: &mut Function) {
    use Binary::{Add, Multiply, ShiftLeft, Subtract};
    rewrite(f, |b, value| {
        let Instruction { op, ty, mut args, .. } = b.f.values[value].clone();
        let compares =
            matches!(op, Op::Compare(Compare::Less { signed: true } | Compare::LessOrEqual { signed: true }));
        let is_harmless = matches!(op, Op::Binary(Add | Subtract | Multiply | ShiftLeft)) || !op.is_pure();
        for arg in &mut args {
            let is_extended = b.f.op(*arg) == Op::Unary(Unary::SignExtend);
            if b.f.ty(*arg) == Type::I64 && (compares || (is_extended && !is_harmless)) {
                *arg = b.hide(*arg);
            }
        }
        (args[..] != *b.f.args(value)).then(|| vec![b.emit(op, ty, &args)])
    });
}

/// Mesa 22 takes a choice between the bits of -1.0 and 0.0 for one between -1.0 and -0.0, and likewise with the signs
/// swapped. It also makes such a choice of a short branch.
fn hide_chosen_constants(f: &mut Function) {
    let (cfg, mut hidden) = (Cfg::new(f), FxHashMap::default());
    let (loops, apart) = (Loops::new(&cfg), f.new_block());
    let mut hide = |f: &mut Function, arg: Value| {
        let format = if f.ty(arg) == Type::I64 { Format::F64 } else { Format::F32 };
        let size = f.as_constant(arg).map(|bits| bits & !format.sign_bit());
        if f.ty(arg).bits() != format.bits()
            || size.is_none_or(|size| size != 0 && size != format.power_of_two(0))
        {
            return arg;
        }
        *hidden.entry(arg).or_insert_with(|| Builder::new(f, apart).hide(arg))
    };
    for block in cfg.order {
        let mut data = std::mem::take(&mut f.blocks[block]);
        for &value in &data.code {
            for index in 0..f.args(value).len() {
                let arg = f.args(value)[index];
                // A routine chooses too, but its zeros are modes, which it is specialised for.
                if f.op(value) == Op::Select
                    || (matches!(f.op(value), Op::Call(_)) && f.as_constant(arg) != Some(0))
                {
                    f.values[value].args[index] = hide(f, arg);
                }
            }
        }
        let edges = data.exit.edges_mut().iter_mut().filter(|edge| !loops.is_header(edge.target));
        edges.flat_map(|edge| &mut edge.args).for_each(|arg| *arg = hide(f, *arg));
        f.blocks[block] = data;
    }
    let start = std::mem::take(&mut f.blocks[apart].code);
    f.blocks[f.entry].code.splice(0..0, start);
}

/// lavapipe 22 does not convert an atomic's operands to integers, as an integer instruction does.
fn hide_atomic_operands(f: &mut Function) {
    rewrite(f, |b, value| {
        let Instruction { op, ty, mut args, .. } = b.f.values[value].clone();
        matches!(op, Op::Atomic(_, access) if access.memory == Memory::Global).then(|| {
            args[1..].iter_mut().for_each(|arg| *arg = b.hide(*arg));
            vec![b.emit(op, ty, &args)]
        })
    });
}

/// Mesa unrolls `do i += 1; while (i < 2)` twice, whatever `i` starts as. From -1 it has three iterations.
fn hide_loop_limits(f: &mut Function) {
    let (cfg, mut counters) = (Cfg::new(f), cranelift_entity::EntitySet::new());
    for header in Loops::new(&cfg).headers {
        let entries = cfg.predecessors[header].iter().filter(|&&from| !cfg.goes_backwards(from, header));
        for edge in entries.flat_map(|&from| f.blocks[from].exit.edges()).filter(|edge| edge.target == header)
        {
            let starts = f.blocks[header].parameters.iter().zip(&edge.args);
            counters.extend(
                starts.filter(|&(_, &start)| f.as_constant(start).is_none()).map(|(&counter, _)| counter),
            );
        }
    }
    rewrite(f, |b, value| {
        let Op::Compare(op @ (Compare::Less { signed: false } | Compare::LessOrEqual { signed: false })) =
            b.f.op(value)
        else {
            return None;
        };
        let mut args = b.f.values[value].args.clone();
        let is_stepped = |arg| {
            matches!(b.f.op(arg), Op::Binary(Binary::Add | Binary::Subtract))
                && b.f.args(arg).iter().any(|&term| counters.contains(term))
        };
        let side = args.iter().position(|&arg| counters.contains(arg) || is_stepped(arg))?;
        args[1 - side] = b.hide(args[1 - side]);
        Some(vec![b.compare(op, args[0], args[1])])
    });
}

/// lavapipe 22 keeps a value for each lane only in a phi; any other is that of the last iteration that any
/// lane ran. An exit at the top of a loop, which no thread takes, makes a phi of all that the loop yields.
///
/// It also runs loops for the lanes that a last subgroup lacks. They load zeros, may never leave, and then keep the
/// others from the next barrier. So they do take that exit. In a block of one thread the driver takes every index
/// for zero, so there the lane's number tells them apart.
fn give_loops_a_false_exit(f: &mut Function, target: &Target, has_full_subgroups: bool) {
    const WIDEST_SUBGROUP: u32 = 16;
    let is_whole = |block: [u32; 3]| block.iter().product::<u32>().is_multiple_of(WIDEST_SUBGROUP);
    let may_lack_lanes = !has_full_subgroups && !f.block.is_some_and(is_whole);
    // Only lavapipe is known to put a lone thread in the first lane.
    let is_alone = f.block == Some([1; 3]) && target.capabilities.contains(&Capability::AlwaysReconverges);
    let place = if is_alone { Input::SubgroupLane } else { Input::ThreadIndex };
    let end = f.new_block();
    // Each has a test of its own, whose outcome the driver cannot infer from an earlier one.
    for (number, header) in (1_u64..).zip(Loops::new(&Cfg::new(f)).headers) {
        let data = &mut f.blocks[header];
        let (code, exit) = (std::mem::take(&mut data.code), std::mem::take(&mut data.exit));
        let rest = f.blocks.push(BlockData { parameters: Vec::new(), code, exit });
        let mut b = Builder::new(f, header);
        let zero = b.launch(LaunchValue::Zero);
        let mut leaves = b.eq(zero, number);
        if may_lack_lanes {
            let (threads, index) = (b.block_threads(), b.input(place));
            let is_absent = b.compare(Compare::LessOrEqual { signed: false }, threads, index);
            leaves = b.or(leaves, is_absent);
        }
        b.finish(Exit::branch(leaves, end, rest), rest);
    }
}

/// Once its budget is spent, lavapipe 22 ends every loop after one iteration. A last loop of known length
/// shows whether that has happened.
fn check_loop_budget(f: &mut Function) {
    /// Enough that the driver cannot peel them all.
    const ITERATIONS: u64 = 8;

    if Loops::new(&Cfg::new(f)).headers.is_empty() {
        return;
    }
    let (start, body, check) = (f.join_returns(), f.new_block(), f.new_block());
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
    b.when(was_cut, |b| b.report(FaultKind::LoopCutShort));
}
