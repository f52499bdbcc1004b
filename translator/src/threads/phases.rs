//! Finds the volatile shared loads that no write can race with, such as that of a flag which a block reads after a
//! barrier.
//!
//! A *phase* is code that is connected without passing a barrier. If all threads reach the same barriers, they are
//! always in one phase. A load that nothing in its phase may overwrite is then as good as a plain one: it gives all
//! threads the same, and no loop can wait on it.

use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::Cfg;
use crate::ir::{Access, Block, Function, Memory, Op, Value};
use crate::ptx::Order;

/// An access to shared memory, with the number of its phase.
struct InPhase {
    instruction: Value,
    access: Access,
    phase: usize,
}

/// That holds only in the forms that are not scheduled, where all threads reach the same barriers.
pub fn loads_without_races(f: &Function) -> Vec<Value> {
    let is_candidate = |op| {
        matches!(op, Op::Load(Access { memory: Memory::Shared, order: Order::Volatile | Order::Relaxed, .. }))
    };
    if !f.contains(is_candidate) {
        return Vec::new();
    }
    let accesses = shared_accesses(f, &Cfg::new(f));
    // For each phase that writes, the variables that it does. `None` stands for any.
    let mut written: FxHashMap<usize, FxHashSet<Option<u32>>> = FxHashMap::default();
    for write in accesses.iter().filter(|one| !matches!(f.op(one.instruction), Op::Load(_))) {
        written.entry(write.phase).or_default().insert(write.access.array);
    }
    let may_race = |load: &InPhase| {
        let Some(variables) = written.get(&load.phase) else { return false };
        load.access.array.is_none() || variables.contains(&load.access.array) || variables.contains(&None)
    };
    let loads = accesses.iter().filter(|one| is_candidate(f.op(one.instruction)));
    loads.filter(|load| !may_race(load)).map(|load| load.instruction).collect()
}

pub fn make_plain(f: &mut Function, loads: &[Value]) {
    for &load in loads {
        if let Op::Load(access) = &mut f.values[load].op {
            access.order = Order::Weak;
        }
    }
}

fn shared_accesses(f: &Function, cfg: &Cfg) -> Vec<InPhase> {
    let mut phases = Phases::default();
    let mut at_start = SecondaryMap::<Block, usize>::new();
    for &block in &cfg.order {
        at_start[block] = phases.add();
    }
    let mut accesses = Vec::new();
    for &block in &cfg.order {
        let mut phase = at_start[block];
        for &value in &f.blocks[block].code {
            if f.op(value) == Op::Barrier {
                phase = phases.add();
            }
            if let Some(access) = f.op(value).access().filter(|access| access.memory == Memory::Shared) {
                accesses.push(InPhase { instruction: value, access, phase });
            }
        }
        for &next in &cfg.successors[block] {
            phases.unite(phase, at_start[next]);
        }
    }
    accesses.into_iter().map(|one| InPhase { phase: phases.find(one.phase), ..one }).collect()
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
