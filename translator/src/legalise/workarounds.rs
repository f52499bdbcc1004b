//! Workarounds for drivers: a function for each fault, which names the driver and the symptom.
//!
//! None changes what a kernel means. This runs after the last simplification, which would undo them.

use cranelift_entity::EntitySet;
use rustc_hash::FxHashMap;

use crate::analysis::{Cfg, Loops};
use crate::description::LaunchValue;
use crate::fault::FaultKind;
use crate::ir::{
    Access, Binary, Block, BlockData, Builder, Compare, Edge, Exit, Float, FloatOp, Function, Input,
    Instruction, Memory, Op, Type, Unary, Value, rewrite,
};
use crate::ptx::{Format, Scope};
use crate::target::Needs;
use crate::{Capability, Feature, Target, Workaround};

pub fn work_around_drivers(f: &mut Function, target: &Target, has_full_subgroups: bool) {
    let needs = |workaround| target.workarounds.contains(&workaround);
    if needs(Workaround::InactiveLoads) {
        make_addresses_look_divergent(f);
    }
    if needs(Workaround::RelaxedAtomics) {
        fence_ordered_atomics(f);
    }
    if needs(Workaround::ZeroProducts) {
        restore_signs_of_products(f);
    }
    if needs(Workaround::FalseBarriers) {
        widen_fences(f);
    }
    if needs(Workaround::WideComparisons) {
        hide_wide_comparisons(f);
    }
    // With pairs this comes later, since they bring selections and comparisons of their own.
    if !target.lacks.contains(&Feature::Int64) {
        hide_operands(f, target);
    }
    if needs(Workaround::LoopResults) {
        // One exit at the top of each loop serves against two faults.
        let absent_lanes = AbsentLanes::new(f, target, has_full_subgroups);
        give_loops_a_false_exit(f, absent_lanes);
    }
    if needs(Workaround::LoopBudget) {
        check_loop_budget(f);
    }
}

/// lavapipe 22 takes every fence for a barrier, without the Vulkan memory model. A kernel survives that if it has no
/// fence, or if the emitter may leave them out, as it does once [`Capability::NeedsNoFences`] is relied on.
pub fn survives_false_fences(f: &Function, needs: &mut Needs) -> bool {
    let target = needs.target;
    if !target.lacks.contains(&Feature::MemoryModel) {
        return false;
    }
    let has_fences = f.contains(|op| matches!(op, Op::Fence(_)));
    !has_fences
        || (target.workarounds.contains(&Workaround::FalseFences) && needs.take(&[Capability::NeedsNoFences]))
}

/// The workarounds that only keep a driver from knowing a value. They add no address, and nothing wider than that value.
pub fn hide_operands(f: &mut Function, target: &Target) {
    let needs = |workaround| target.workarounds.contains(&workaround);
    if needs(Workaround::FloatFolding) {
        hide_chosen_constants(f, target.lacks.contains(&Feature::Int64));
    }
    if needs(Workaround::FloatOperands) {
        hide_atomic_operands(f);
    }
    if needs(Workaround::TripCounts) {
        hide_loop_limits(f);
    }
    if needs(Workaround::FalseZeros) {
        hide_tests_for_zeros(f);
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
                let zero = *zero.get_or_insert_with(|| divergent_zero(&mut b));
                b.block = block;
                let address = b.f.args(value)[0];
                b.f.values[value].args[0] = b.add(address, zero);
            }
            b.f.blocks[block].code.push(value);
        }
    }
}

/// A zero of 64 bits that seems to differ from lane to lane.
fn divergent_zero(b: &mut Builder) -> Value {
    // In a block of one thread, the driver knows the thread's index.
    let may_be_alone = b.f.workgroup.is_none() && b.f.block.is_none_or(|block| block == [1; 3]);
    let varying = b.input(if may_be_alone { Input::SubgroupLane } else { Input::ThreadIndex });
    let hidden = b.launch(LaunchValue::Zero);
    let zero = b.and(varying, hidden);
    b.widen(zero)
}

/// lavapipe takes a barrier or a fence of a narrower scope for a workgroup's barrier, but not a fence for the device.
/// It also makes fences of its own around an atomic that acquires or releases.
fn widen_fences(f: &mut Function) {
    for Instruction { op, .. } in f.values.values_mut() {
        if matches!(op, Op::SubgroupBarrier | Op::Lockstep | Op::Fence(_)) {
            *op = Op::Fence(Scope::Device);
        } else if let Some(access) = op.access().filter(|access| access.order.synchronises()) {
            *op = op.with_access(Access { scope: Scope::Device, ..access });
        }
    }
}

/// SPIRV-Cross keeps fences, and one before a relaxed atomic releases as one after it acquires.
fn fence_ordered_atomics(f: &mut Function) {
    rewrite(f, |b, value| {
        let Instruction { op, ty, args, .. } = b.f.values[value].clone();
        let access = op.access().filter(|access| access.order.synchronises())?;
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

/// SPIRV-Cross writes a product with `NoContraction` as `fma(a, b, 0.0)`, which turns -0 into +0. Metal has no f64.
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
        let compares_signed =
            matches!(op, Op::Compare(Compare::Less { signed: true } | Compare::LessOrEqual { signed: true }));
        let may_test_sign = op.is_pure() && !matches!(op, Op::Binary(Add | Subtract | Multiply | ShiftLeft));
        for arg in &mut args {
            let is_extended = b.f.op(*arg) == Op::Unary(Unary::SignExtend);
            if b.f.ty(*arg) == Type::I64 && (compares_signed || (is_extended && may_test_sign)) {
                *arg = b.hide(*arg);
            }
        }
        let has_changed = args[..] != *b.f.args(value);
        has_changed.then(|| vec![b.emit(op, ty, &args)])
    });
}

/// Mesa 22 takes a choice between the bits of -1.0 and 0.0 for one between -1.0 and -0.0, and likewise with the signs
/// swapped. It also makes such a choice of a short branch.
fn hide_chosen_constants(f: &mut Function, has_pairs: bool) {
    let cfg = Cfg::new(f);
    let loops = Loops::new(&cfg);
    // Each constant is hidden once, in code that goes to the start of the entry block.
    let prologue = f.new_block();
    let mut hidden = FxHashMap::default();
    let mut hide = |f: &mut Function, arg: Value| {
        let mut b = Builder::new(f, prologue);
        match b.f.as_constant(arg) {
            // A routine chooses between the words of pairs.
            Some(bits) if has_pairs && b.f.ty(arg) == Type::I64 => *hidden.entry(arg).or_insert_with(|| {
                let words = [bits, bits >> 32].map(|bits| {
                    let word = b.word(bits);
                    if is_float_zero_or_one(b.f, word) && bits as u32 != 0 { b.hide(word) } else { word }
                });
                b.emit(Op::Join, Type::I64, &words)
            }),
            _ if is_float_zero_or_one(b.f, arg) => *hidden.entry(arg).or_insert_with(|| b.hide(arg)),
            _ => arg,
        }
    };
    for block in cfg.order {
        let mut data = std::mem::take(&mut f.blocks[block]);
        for &value in &data.code {
            for index in 0..f.args(value).len() {
                let arg = f.args(value)[index];
                // A routine chooses too, but its zeros are modes, which it is specialised for.
                let routine_may_choose = matches!(f.op(value), Op::Call(_)) && f.as_constant(arg) != Some(0);
                if f.op(value) == Op::Select || routine_may_choose {
                    f.values[value].args[index] = hide(f, arg);
                }
            }
        }
        for edge in data.exit.edges_mut().iter_mut().filter(|edge| !loops.is_header(edge.target)) {
            for arg in &mut edge.args {
                *arg = hide(f, *arg);
            }
        }
        f.blocks[block] = data;
    }
    let prologue = std::mem::take(&mut f.blocks[prologue].code);
    f.blocks[f.entry].code.splice(0..0, prologue);
}

/// Whether a value is a constant with the bits of ±0.0 or ±1.0, as an f32 or an f64.
fn is_float_zero_or_one(f: &Function, value: Value) -> bool {
    let Some(bits) = f.as_constant(value) else { return false };
    let format = if f.ty(value) == Type::I64 { Format::F64 } else { Format::F32 };
    let magnitude = bits & format.magnitude_mask();
    f.ty(value).bits() == format.bits() && (magnitude == 0 || magnitude == format.power_of_two(0))
}

/// lavapipe 22 does not convert an atomic's operands to integers, as an integer instruction does.
fn hide_atomic_operands(f: &mut Function) {
    rewrite(f, |b, value| {
        let Instruction { op, ty, mut args, .. } = b.f.values[value].clone();
        let Op::Atomic(_, Access { memory: Memory::Global, .. }) = op else { return None };
        for operand in &mut args[1..] {
            *operand = b.hide(*operand);
        }
        Some(vec![b.emit(op, ty, &args)])
    });
}

/// Mesa unrolls `do i += 1; while (i < 2)` twice, whatever `i` starts as. From -1 it has three iterations.
fn hide_loop_limits(f: &mut Function) {
    let counters = counters_with_unknown_starts(f);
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
        let counter_side = args.iter().position(|&arg| counters.contains(arg) || is_stepped(arg))?;
        let limit_side = 1 - counter_side;
        args[limit_side] = b.hide(args[limit_side]);
        Some(vec![b.compare(op, args[0], args[1])])
    });
}

/// The parameters of loop headers that an edge from outside gives something other than a constant.
fn counters_with_unknown_starts(f: &Function) -> EntitySet<Value> {
    let cfg = Cfg::new(f);
    let mut counters = EntitySet::new();
    for header in Loops::new(&cfg).headers {
        let outside = cfg.predecessors[header].iter().filter(|&&from| !cfg.goes_backwards(from, header));
        let entries =
            outside.flat_map(|&from| f.blocks[from].exit.edges()).filter(|edge| edge.target == header);
        for edge in entries {
            for (&counter, &start) in f.blocks[header].parameters.iter().zip(&edge.args) {
                if f.as_constant(start).is_none() {
                    counters.insert(counter);
                }
            }
        }
    }
    counters
}

/// lavapipe passes what a phi holds through a blend of floats. LLVM 23 then turns `x & 0x7fffffff == 0` into `x == 0.0`,
/// which is true of every small integer, since the driver has the processor flush subnormals.
fn hide_tests_for_zeros(f: &mut Function) {
    rewrite(f, |b, value| {
        let Op::Compare(op) = b.f.op(value) else { return None };
        let mut args = b.f.values[value].args.clone();
        let side = (0..2).find(|&side| may_test_for_zeros(b.f, args[1 - side], args[side]))?;
        args[side] = b.hide(args[side]);
        Some(vec![b.compare(op, args[0], args[1])])
    });
}

/// Whether comparing two values may be, or be half of, a test for the bits of both 0.0 and -0.0.
fn may_test_for_zeros(f: &Function, tested: Value, constant: Value) -> bool {
    let format = match f.ty(tested) {
        Type::I32 => Format::F32,
        Type::I64 => Format::F64,
        _ => return false,
    };
    let Some(bits) = f.as_constant(constant) else { return false };
    let args = f.args(tested);
    let has_operand = |bits| args.iter().any(|&arg| f.as_constant(arg) == Some(bits));
    let drops_sign = match f.op(tested) {
        Op::Binary(Binary::And) => has_operand(format.magnitude_mask()),
        Op::Binary(Binary::ShiftLeft) => has_operand(1),
        Op::Binary(Binary::Multiply) => has_operand(2),
        Op::Binary(Binary::Add) => args[0] == args[1],
        _ => false,
    };
    // `x < 1` is a test for zero too.
    bits == format.sign_bit() || (drops_sign && bits <= 1)
}

/// lavapipe 22 keeps a value for each lane only in a phi; any other is that of the last iteration that any
/// lane ran. An exit at the top of a loop, which no thread takes, makes a phi of all that the loop yields.
fn give_loops_a_false_exit(f: &mut Function, absent_lanes: Option<AbsentLanes>) {
    let end = f.new_block();
    let headers = Loops::new(&Cfg::new(f)).headers;
    // Each has a test of its own, whose outcome the driver cannot infer from an earlier one.
    for (number, header) in (1_u64..).zip(headers) {
        let body = move_to_new_block(f, header);
        let mut b = Builder::new(f, header);
        let zero = b.launch(LaunchValue::Zero);
        let mut leaves = b.eq(zero, number);
        if let Some(absent_lanes) = absent_lanes {
            let is_absent = absent_lanes.include_this_one(&mut b);
            leaves = b.or(leaves, is_absent);
        }
        b.finish(Exit::branch(leaves, end, body), body);
    }
}

/// Leaves a block only its parameters. Returns the new block that has its code and its exit.
fn move_to_new_block(f: &mut Function, block: Block) -> Block {
    let code = std::mem::take(&mut f.blocks[block].code);
    let exit = std::mem::take(&mut f.blocks[block].exit);
    f.blocks.push(BlockData { parameters: Vec::new(), code, exit })
}

/// lavapipe 22 runs loops for the lanes that a last subgroup lacks. They load zeros, may never leave, and then keep the
/// others from the next barrier. So they do take the exit of [`give_loops_a_false_exit`].
#[derive(Clone, Copy)]
struct AbsentLanes {
    /// In an absent lane, this is no less than the number of threads.
    index: Input,
}

impl AbsentLanes {
    /// The widest that lavapipe has.
    const SUBGROUP_SIZE: u32 = 16;

    /// None if every subgroup is full.
    fn new(f: &Function, target: &Target, has_full_subgroups: bool) -> Option<AbsentLanes> {
        let threads = f.workgroup.or(f.threads());
        if has_full_subgroups || threads.is_some_and(|threads| threads.is_multiple_of(Self::SUBGROUP_SIZE)) {
            return None;
        }
        // In a block of one thread the driver takes every index for zero, so there the lane's number tells them apart.
        // Only lavapipe is known to put a lone thread in the first lane.
        let is_alone = threads == Some(1) && target.capabilities.contains(&Capability::AlwaysReconverges);
        Some(AbsentLanes { index: if is_alone { Input::SubgroupLane } else { Input::ThreadIndex } })
    }

    fn include_this_one(self, b: &mut Builder) -> Value {
        let threads = b.block_threads();
        let index = b.input(self.index);
        b.compare(Compare::LessOrEqual { signed: false }, threads, index)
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
    let start = f.join_returns();
    let body = f.new_block();
    let check = f.new_block();
    let count = f.new_parameter(body, Type::I32);
    let mut b = Builder::new(f, start);
    let hidden = b.launch(LaunchValue::Zero);
    let zero = b.word(0);
    let length = b.add(hidden, ITERATIONS);
    let repeat_with = |count| Edge { target: body, args: [count][..].into() };
    b.finish(Exit::Jump(repeat_with(zero)), body);

    let next = b.add(count, 1);
    let goes_on = b.below(next, length);
    b.finish(Exit::Branch(goes_on, [repeat_with(next), check.into()]), check);

    let was_cut = b.ne(next, length);
    b.when(was_cut, |b| b.report(FaultKind::LoopCutShort));
}
