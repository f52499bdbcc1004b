//! Finds the volatile shared loads that no write can race with, such as that of a flag which a block reads after a barrier.
//!
//! A *phase* is code that is connected without passing a barrier. If all threads reach the same barriers, they are always
//! in one phase. A load that nothing in its phase may overwrite is then as good as a plain one: it gives all threads the
//! same, and no loop can wait on it.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;

use crate::analysis::Cfg;
use crate::ir::{Access, Block, Function, Memory, Op, Value};
use crate::ptx::Order;

/// The function with those loads made plain, if it has any. That is right only for the forms that are not scheduled.
pub fn with_plain_loads(f: &Function) -> Option<Function> {
    let is_candidate = |op| {
        matches!(op, Op::Load(Access { memory: Memory::Shared, order: Order::Volatile | Order::Relaxed, .. }))
    };
    if !super::holds(f, is_candidate) {
        return None;
    }
    let accesses = shared_accesses_by_phase(f, &Cfg::new(f));
    // The phases that write, and the variables that they do; none stands for any.
    let mut writing = FxHashSet::default();
    let mut written = FxHashSet::default();
    for &(value, access, phase) in &accesses {
        if !matches!(f.op(value), Op::Load(_)) {
            writing.insert(phase);
            written.insert((phase, access.array));
        }
    }
    let mut plain = None;
    for (value, access, phase) in accesses {
        let may_race = match access.array {
            Some(_) => written.contains(&(phase, access.array)) || written.contains(&(phase, None)),
            None => writing.contains(&phase),
        };
        if is_candidate(f.op(value)) && !may_race {
            let plain = plain.get_or_insert_with(|| f.clone());
            plain.values[value].op = Op::Load(Access { order: Order::Weak, ..access });
        }
    }
    plain
}

fn shared_accesses_by_phase(f: &Function, cfg: &Cfg) -> Vec<(Value, Access, usize)> {
    let mut phases = Phases::default();
    let mut at_start = SecondaryMap::<Block, usize>::new();
    cfg.order.iter().for_each(|&block| at_start[block] = phases.add());
    let mut accesses = Vec::new();
    for &block in &cfg.order {
        let mut phase = at_start[block];
        for &value in &f.blocks[block].code {
            if f.op(value) == Op::Barrier {
                phase = phases.add();
            }
            let access = f.op(value).access().filter(|access| access.memory == Memory::Shared);
            accesses.extend(access.map(|access| (value, access, phase)));
        }
        cfg.successors[block].iter().for_each(|&next| phases.unite(phase, at_start[next]));
    }
    accesses.into_iter().map(|(value, access, phase)| (value, access, phases.find(phase))).collect()
}

/// Disjoint sets, with path halving.
#[derive(Default)]
struct Phases {
    parents: Vec<usize>,
}

impl Phases {
    fn add(&mut self) -> usize {
        let phase = self.parents.len();
        self.parents.push(phase);
        phase
    }

    fn find(&mut self, mut phase: usize) -> usize {
        while self.parents[phase] != phase {
            self.parents[phase] = self.parents[self.parents[phase]];
            phase = self.parents[phase];
        }
        phase
    }

    fn unite(&mut self, first: usize, second: usize) {
        let second = self.find(second);
        self.parents[second] = self.find(first);
    }
}
