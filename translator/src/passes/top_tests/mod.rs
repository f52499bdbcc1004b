//! Moves a loop's test back to its top.
//!
//! PTX compilers write `while (test) body` as `if (guard) do body while (test)`. GPU compilers are made for the first
//! form. In the second they keep the guard, and set up each value that the loop yields once more for the way round it.

mod comparison;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use crate::analysis::Cfg;
use crate::ir::{Binary, Block, Builder, Compare, Edge, Exit, Function, Op, Value};
use crate::{Target, Workaround};
use comparison::Comparison;

/// The most instructions that may come to run although the loop does not.
const MOST_HOISTED: usize = 64;
/// Where no one test serves for both, a flag is carried round the loop. That pays if the loop yields this many values.
const RESULTS_WORTH_A_FLAG: usize = 8;

/// A branch that leads into the loop if its condition is `enters`, and else to the code after it.
struct Test {
    block: Block,
    condition: Value,
    enters: bool,
    inward: Edge,
    outward: Edge,
}

struct GuardedLoop {
    guard: Test,
    latch: Test,
    /// Blocks on the guard's two ways that only compute. Its edges above are those that leave them.
    detours: Vec<Block>,
}

pub fn move_tests_to_top(f: &mut Function, target: &Target) {
    // Such a driver runs a loop's body under a mask, and would run it once more with no lane.
    if [Workaround::InactiveLoads, Workaround::LoopBudget]
        .iter()
        .any(|known| target.workarounds.contains(known))
    {
        return;
    }
    // Each loop changes only its own guard, header and latch, and is found by their exits as they are then.
    let cfg = Cfg::new(f);
    let mut ranks = SecondaryMap::new();
    for &block in &cfg.order {
        for &value in f.blocks[block].parameters.iter().chain(&f.blocks[block].code) {
            ranks[value] = cfg.rank[block];
        }
    }
    for &header in &cfg.order {
        let Some(guarded) = find(f, &cfg, header) else { continue };
        let common = common_test(f, &guarded, |value| ranks[value] < cfg.rank[header]);
        if common.is_some() || guarded.latch.outward.args.len() >= RESULTS_WORTH_A_FLAG {
            move_test(f, &guarded, common);
        }
    }
}

fn find(f: &Function, cfg: &Cfg, header: Block) -> Option<GuardedLoop> {
    let &[entry, latch] = &cfg.predecessors[header][..] else { return None };
    if cfg.goes_backwards(entry, header) || !cfg.goes_backwards(latch, header) {
        return None;
    }
    let latch = test_in(f, latch, header)?;

    let mut detours = Vec::new();
    let mut guard = match way_on(f, cfg, entry) {
        Some(inward) => {
            detours.push(entry);
            Test { inward, ..test_in(f, cfg.predecessors[entry][0], entry)? }
        }
        None => test_in(f, entry, header)?,
    };
    if guard.outward.target != latch.outward.target {
        detours.push(guard.outward.target);
        guard.outward = way_on(f, cfg, guard.outward.target)?;
    }
    let meet = guard.inward.target == header && guard.outward.target == latch.outward.target;
    (meet && f.code_of(&detours).count() <= MOST_HOISTED).then_some(GuardedLoop { guard, latch, detours })
}

fn test_in(f: &Function, block: Block, inner: Block) -> Option<Test> {
    let Exit::Branch(condition, edges) = &f.blocks[block].exit else { return None };
    let side = edges.iter().position(|edge| edge.target == inner)?;
    let inward = edges[side].clone();
    let outward = edges[1 - side].clone();
    (outward.target != inner).then_some(Test {
        block,
        condition: *condition,
        enters: side == 0,
        inward,
        outward,
    })
}

/// The one way out of a block that has one way in, and whose code is cheap and may run at any time.
fn way_on(f: &Function, cfg: &Cfg, block: Block) -> Option<Edge> {
    let data = &f.blocks[block];
    let Exit::Jump(edge) = &data.exit else { return None };
    let is_cheap = |&value: &Value| {
        matches!(f.op(value), Op::Unary(_) | Op::Binary(_) | Op::Compare(_) | Op::Select)
            && f.is_harmless(value)
    };
    let is_detour = cfg.predecessors[block].len() == 1 && data.parameters.is_empty();
    (is_detour && data.code.iter().all(is_cheap)).then(|| edge.clone())
}

/// A comparison that can stand for both tests, with the operands that it has at the guard and at the latch.
struct CommonTest {
    op: Compare,
    first: [Value; 2],
    next: [Value; 2],
}

fn common_test(
    f: &Function,
    guarded: &GuardedLoop,
    precedes_loop: impl Fn(Value) -> bool,
) -> Option<CommonTest> {
    let GuardedLoop { guard, latch, .. } = guarded;
    let at_guard = Comparison::of(f, guard.condition, guard.enters)?;
    let Comparison { op, operands: [x, y] } = Comparison::of(f, latch.condition, latch.enters)?;
    let place = |next: Value| latch.inward.args.iter().position(|&arg| arg == next);
    let start = |next: Value| match precedes_loop(next) {
        true => Some(next),
        false => place(next).map(|index| guard.inward.args[index]),
    };
    let steps_by = |next: Value, step: u64| {
        let counter = place(next).map(|index| f.blocks[latch.inward.target].parameters[index]);
        f.op(next) == Op::Binary(Binary::Add)
            && Some(f.args(next)[0]) == counter
            && f.as_constant(f.args(next)[1]) == Some(step & f.ty(next).all_ones())
    };

    let mut candidates = vec![(op, [x, y])];
    // If one side starts below the other and they approach by ones, it stays below for as long as they differ.
    for [low, high] in [[x, y], [y, x]] {
        let rises = steps_by(low, 1) && precedes_loop(high);
        let falls = steps_by(high, u64::MAX) && precedes_loop(low);
        if op == Compare::NotEqual && (rises || falls) {
            candidates.extend([true, false].map(|signed| (Compare::Less { signed }, [low, high])));
        }
    }
    candidates.into_iter().find_map(|(op, next)| {
        let first = [start(next[0])?, start(next[1])?];
        at_guard.is_same_as(Comparison { op, operands: first }, f).then_some(CommonTest { op, first, next })
    })
}

/// The values that go round a loop.
struct Carried {
    first: Edge,
    next: Edge,
    /// The top's parameters, by what those two edges pass.
    parameters: FxHashMap<(Value, Value), Value>,
}

impl Carried {
    /// Makes a new top for the loop, which takes over its header's parameters.
    fn new(f: &mut Function, first: &Edge, next: &Edge) -> Carried {
        let top = f.new_block();
        f.blocks[top].parameters = std::mem::take(&mut f.blocks[next.target].parameters);
        let passed = first.args.iter().copied().zip(next.args.iter().copied());
        Carried {
            first: Edge { target: top, args: first.args.clone() },
            next: Edge { target: top, args: next.args.clone() },
            parameters: passed.zip(f.blocks[top].parameters.iter().copied()).collect(),
        }
    }

    /// A value at the top that is `first` to begin with, and `next` after each iteration.
    fn value(&mut self, f: &mut Function, first: Value, next: Value) -> Value {
        if first == next {
            return first;
        }
        *self.parameters.entry((first, next)).or_insert_with(|| {
            self.first.args.push(first);
            self.next.args.push(next);
            f.new_parameter(self.first.target, f.ty(first))
        })
    }
}

fn move_test(f: &mut Function, guarded: &GuardedLoop, common: Option<CommonTest>) {
    let GuardedLoop { guard, latch, detours } = guarded;
    for &detour in detours {
        let code = std::mem::take(&mut f.blocks[detour].code);
        f.blocks[guard.block].code.extend(code);
    }

    let mut carried = Carried::new(f, &guard.inward, &latch.inward);
    let top = carried.first.target;
    let goes_on = match common {
        Some(CommonTest { op, first, next }) => {
            let [x, y] = [0, 1].map(|side| carried.value(f, first[side], next[side]));
            Builder::new(f, top).compare(op, x, y)
        }
        None => {
            let [first, next] = [guard, latch].map(|test| {
                let mut b = Builder::new(f, test.block);
                if test.enters { test.condition } else { b.not(test.condition) }
            });
            carried.value(f, first, next)
        }
    };
    let results = guard.outward.args.iter().zip(&latch.outward.args);
    let args = results.map(|(&first, &next)| carried.value(f, first, next)).collect();
    let after = Edge { target: latch.outward.target, args };
    f.blocks[top].exit = Exit::Branch(goes_on, [latch.inward.target.into(), after]);
    f.blocks[guard.block].exit = Exit::Jump(carried.first);
    f.blocks[latch.block].exit = Exit::Jump(carried.next);
}
