//! What each barrier must order.
//!
//! PTX's barrier orders every access. Naming buffer memory at Vulkan's makes a driver wait for all such accesses, and
//! publishing writes there makes loads pass by the nearest cache. Most barriers guard shared memory alone. So a barrier
//! names buffer memory only if global accesses may conflict across it. Any two may have the same address.

use cranelift_entity::SecondaryMap;

use crate::analysis::Cfg;
use crate::ir::{Block, Cooperative, Function, Memory, Op, Value};
use crate::ptx::{Order, Scope};

/// What a barrier orders.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Duty {
    /// All accesses to that, and none to buffers.
    #[default]
    WorkgroupMemory,
    /// Earlier loads of both kinds, which must not see later stores. It has no stores to publish.
    Loads,
    Everything,
}

pub struct Ordering {
    duties: SecondaryMap<Value, Duty>,
    /// Whether anything orders plain accesses between threads, in workgroup memory and in buffers.
    pub orders_workgroup_memory: bool,
    pub orders_buffers: bool,
    /// A write, a barrier, and another thread's device-wide release must publish the write. Without
    /// availability chains, which AMD and Apple lack, the barrier itself has to reach that far.
    pub barriers_reach_device: bool,
}

impl Ordering {
    pub fn new(f: &Function, shared_in_scratch: bool) -> Ordering {
        let cfg = Cfg::new(f);
        let ops = || f.code_of(&cfg.order).map(|value| f.op(value));
        let fences: Vec<_> = ops().filter_map(fence_scope).collect();
        // A fence pairs with one that any thread may have passed, so the flow tells nothing of what it orders.
        let duties = match fences.is_empty() {
            true => duties(f, &cfg),
            false => SecondaryMap::with_default(Duty::Everything),
        };
        let has_lockstep = ops().any(|op| op == Op::Lockstep);
        Ordering {
            orders_workgroup_memory: !fences.is_empty() || has_lockstep || ops().any(is_barrier),
            orders_buffers: !fences.is_empty()
                || (has_lockstep && shared_in_scratch)
                || duties.values().any(|&duty| duty != Duty::WorkgroupMemory),
            barriers_reach_device: fences.contains(&Scope::Device),
            duties,
        }
    }

    pub fn duty(&self, barrier: Value) -> Duty {
        self.duties[barrier]
    }
}

fn is_barrier(op: Op) -> bool {
    matches!(op, Op::Barrier | Op::SubgroupBarrier)
}

/// How far a fence reaches, or an access that acquires or releases.
fn fence_scope(op: Op) -> Option<Scope> {
    match (op, op.access()) {
        (Op::Fence(scope), _) => Some(scope),
        (_, Some(access)) if access.order.acquires() || access.order.releases() => Some(access.scope),
        _ => None,
    }
}

/// All threads pass the same workgroup barriers, so the last one before an access can order all that came earlier.
fn duties(f: &Function, cfg: &Cfg) -> SecondaryMap<Value, Duty> {
    let before = traffic_at_barriers(f, cfg, &[Memory::Global], Span::SinceStart);
    let after = traffic_at_barriers(f, cfg, &[Memory::Global], Span::UntilBarrier);
    let in_workgroup = traffic_at_barriers(f, cfg, &[Memory::Shared, Memory::Control], Span::SinceBarrier);
    let mut duties = SecondaryMap::new();
    for barrier in f.code_of(&cfg.order).filter(|&value| is_barrier(f.op(value))) {
        duties[barrier] = match (before[barrier], after[barrier]) {
            (Traffic::None, _) | (_, Traffic::None) | (Traffic::Loads, Traffic::Loads) => {
                Duty::WorkgroupMemory
            }
            // A barrier publishes in all the classes that it names, or in none.
            (Traffic::Loads, Traffic::Stores) if in_workgroup[barrier] != Traffic::Stores => Duty::Loads,
            _ => Duty::Everything,
        };
    }
    duties
}

/// The accesses of some code. Each includes the one before.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Traffic {
    #[default]
    None,
    Loads,
    Stores,
}

impl Traffic {
    fn of(op: Op, memories: &[Memory]) -> Traffic {
        let Some(access) = op.access().filter(|access| memories.contains(&access.memory)) else {
            return Traffic::None;
        };
        match (op, access.order) {
            (Op::Load(_), Order::ReadOnly) => Traffic::None,
            (Op::Load(_) | Op::Cooperative(Cooperative::Load { .. }), Order::Weak) => Traffic::Loads,
            // A strong load counts too: a later one must not see an older value than it did.
            _ => Traffic::Stores,
        }
    }
}

/// The code beside a barrier. Only a workgroup's barrier ends it.
#[derive(Clone, Copy, PartialEq)]
enum Span {
    SinceStart,
    SinceBarrier,
    UntilBarrier,
}

/// The traffic beside each barrier, by any way through the graph.
fn traffic_at_barriers(
    f: &Function,
    cfg: &Cfg,
    memories: &[Memory],
    span: Span,
) -> SecondaryMap<Value, Traffic> {
    let onward = if span == Span::UntilBarrier { &cfg.predecessors } else { &cfg.successors };
    let mut at_barriers = SecondaryMap::new();
    let mut entering: SecondaryMap<Block, Traffic> = SecondaryMap::new();
    // A block comes back only when its traffic has grown, so at most twice.
    let mut work = cfg.order.clone();
    while let Some(block) = work.pop() {
        let mut code = f.blocks[block].code.clone();
        if span == Span::UntilBarrier {
            code.reverse();
        }
        let mut traffic = entering[block];
        for value in code {
            let op = f.op(value);
            if is_barrier(op) {
                at_barriers[value] = traffic;
            }
            let starts_anew = span != Span::SinceStart && op == Op::Barrier;
            traffic = if starts_anew { Traffic::None } else { traffic.max(Traffic::of(op, memories)) };
        }
        for &next in &onward[block] {
            if entering[next] < traffic {
                entering[next] = traffic;
                work.push(next);
            }
        }
    }
    at_barriers
}
