//! What each barrier must order.
//!
//! PTX's barrier orders every access. Naming buffer memory at Vulkan's makes a driver wait for all such accesses, and
//! publishing writes there makes loads pass by the nearest cache. Most barriers guard shared memory alone. So a barrier
//! names buffer memory only if global accesses may conflict across it. Any two may have the same address.

use cranelift_entity::SecondaryMap;

use super::Cfg;
use crate::ir::{Block, Cooperative, Function, Memory, Op, Value};
use crate::ptx::{Order, Scope};

/// What a barrier orders.
#[derive(Clone, Copy)]
pub enum BarrierSemantics {
    /// All accesses to that, and none to buffers.
    WorkgroupMemory,
    /// Earlier loads of both kinds, which must not see later stores. It has no stores to publish.
    Loads,
    Everything,
}

/// Between the global accesses on a barrier's two sides.
#[derive(Clone, Copy, Default, PartialEq)]
enum Conflict {
    #[default]
    None,
    LoadsThenStores {
        follows_workgroup_stores: bool,
    },
    Any,
}

pub struct Ordering {
    conflicts: SecondaryMap<Value, Conflict>,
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
        let conflicts = match fences.is_empty() {
            true => conflicts(f, &cfg),
            false => SecondaryMap::with_default(Conflict::Any),
        };
        let has_lockstep = ops().any(|op| Synchronisation::of(op) == Synchronisation::Lockstep);
        Ordering {
            orders_workgroup_memory: !fences.is_empty() || has_lockstep || ops().any(is_barrier),
            orders_buffers: !fences.is_empty()
                || (has_lockstep && (shared_in_scratch || f.control.in_scratch))
                || conflicts.values().any(|&conflict| conflict != Conflict::None),
            barriers_reach_device: fences.contains(&Scope::Device),
            conflicts,
        }
    }

    pub fn semantics_of(&self, barrier: Value) -> BarrierSemantics {
        match self.conflicts[barrier] {
            Conflict::None => BarrierSemantics::WorkgroupMemory,
            // A barrier publishes in all the classes that it names, or in none.
            Conflict::LoadsThenStores { follows_workgroup_stores: false } => BarrierSemantics::Loads,
            Conflict::LoadsThenStores { .. } | Conflict::Any => BarrierSemantics::Everything,
        }
    }

    /// Whether this is a barrier that orders buffers only so that earlier loads do not see later stores.
    pub fn parts_loads_from_stores(&self, value: Value) -> bool {
        matches!(self.conflicts[value], Conflict::LoadsThenStores { .. })
    }
}

/// How an operation orders the accesses around it.
#[derive(Clone, Copy, PartialEq)]
enum Synchronisation {
    None,
    Barrier,
    Lockstep,
    /// A fence, or an access that acquires or releases, and how far it reaches.
    Fence(Scope),
}

impl Synchronisation {
    fn of(op: Op) -> Synchronisation {
        match op {
            Op::Barrier | Op::SubgroupBarrier => Self::Barrier,
            Op::Lockstep => Self::Lockstep,
            Op::Fence(scope) => Self::Fence(scope),
            Op::Load(_) | Op::Store(_) | Op::Atomic(..) | Op::Matrix(_) | Op::Cooperative(_) => {
                match op.access() {
                    Some(access) if access.order.acquires() || access.order.releases() => {
                        Self::Fence(access.scope)
                    }
                    _ => Self::None,
                }
            }
            Op::Warp(_) => unreachable!("the thread form has removed warp operations"),
            Op::Const(_) | Op::Input(_) | Op::Parameter | Op::Alias => Self::None,
            Op::Get(_) | Op::Set(_) | Op::Restore(_) | Op::Save(_) => Self::None,
            Op::Unary(_) | Op::Binary(_) | Op::Ternary(_) | Op::Compare(_) | Op::Select => Self::None,
            Op::Extract(_) | Op::Join | Op::Split | Op::Float(_) | Op::Native(_) | Op::Call(_) => Self::None,
            Op::Shuffle | Op::ShuffleXor | Op::Ballot | Op::Reduce(_) => Self::None,
            Op::KeepRolled | Op::Fault => Self::None,
        }
    }
}

fn is_barrier(op: Op) -> bool {
    Synchronisation::of(op) == Synchronisation::Barrier
}

fn fence_scope(op: Op) -> Option<Scope> {
    if let Synchronisation::Fence(scope) = Synchronisation::of(op) { Some(scope) } else { None }
}

/// All threads pass the same workgroup barriers, so the last one before an access can order all that came earlier.
fn conflicts(f: &Function, cfg: &Cfg) -> SecondaryMap<Value, Conflict> {
    let before = traffic_at_barriers(f, cfg, &[Memory::Global], Span::SinceStart);
    let after = traffic_at_barriers(f, cfg, &[Memory::Global], Span::UntilBarrier);
    let in_workgroup = traffic_at_barriers(f, cfg, &[Memory::Shared, Memory::Control], Span::SinceBarrier);
    let mut conflicts = SecondaryMap::new();
    for barrier in f.code_of(&cfg.order).filter(|&value| is_barrier(f.op(value))) {
        conflicts[barrier] = match (before[barrier], after[barrier]) {
            (Traffic::None, _) | (_, Traffic::None) | (Traffic::Loads, Traffic::Loads) => Conflict::None,
            (Traffic::Loads, Traffic::Stores) => Conflict::LoadsThenStores {
                follows_workgroup_stores: in_workgroup[barrier] == Traffic::Stores,
            },
            (Traffic::Stores, _) => Conflict::Any,
        };
    }
    conflicts
}

/// The accesses of some code.
#[derive(Clone, Copy, Default, PartialEq)]
enum Traffic {
    #[default]
    None,
    Loads,
    /// Perhaps with loads.
    Stores,
}

impl Traffic {
    fn with(self, other: Traffic) -> Traffic {
        match (self, other) {
            (Traffic::Stores, _) | (_, Traffic::Stores) => Traffic::Stores,
            (Traffic::Loads, _) | (_, Traffic::Loads) => Traffic::Loads,
            (Traffic::None, Traffic::None) => Traffic::None,
        }
    }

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
            traffic = if starts_anew { Traffic::None } else { traffic.with(Traffic::of(op, memories)) };
        }
        for &next in &onward[block] {
            let grown = entering[next].with(traffic);
            if grown != entering[next] {
                entering[next] = grown;
                work.push(next);
            }
        }
    }
    at_barriers
}
