//! Tells whether two accesses to shared memory may be made to the same bytes by different lanes of one warp.
//!
//! They cannot if they go to different variables, or if the addresses of the threads that may make them stay apart.
//! Wherever that is not certain, or too expensive to find out, the answer is that they may.

use std::rc::Rc;

use cranelift_entity::{EntitySet, SecondaryMap};
use rustc_hash::{FxHashMap, FxHashSet};

use super::access_set::{AccessSet, Kind, Members};
use super::per_thread::{PerThread, Slack};
use crate::analysis::Cfg;
use crate::ir::{Atomic, Binary, Block, Builder, Op, Value, low_bits};

/// The pairs of lanes whose addresses may be compared in one kernel.
const MOST_COMPARISONS: usize = 1 << 22;
/// The different patterns of addresses that may be kept.
const MOST_PATTERNS: usize = 1024;

/// Each thread's address, less that of thread 0. A thread that does not make the access has none.
type Pattern = Rc<[Option<u32>]>;

/// A thread accesses `bytes` at the sum of `start`, its entry in the pattern, and the slack.
#[derive(Clone, Copy)]
struct Footprint {
    pattern: usize,
    start: u32,
    slack: Slack,
    bytes: u32,
}

impl Footprint {
    /// For two threads whose entries in the patterns differ by `distance`.
    ///
    /// Let `gap` be the address of this access's last byte, less that of the other's first, modulo 2^32. The two
    /// overlap if `0 <= gap < window`. The slacks move the gap by an unknown amount, so that must be possible within
    /// their range, and also modulo the power of two that both are multiples of.
    fn may_overlap(self, other: Footprint, distance: u32) -> bool {
        let window = u64::from(self.bytes + other.bytes - 1);
        let gap = self.start.wrapping_sub(other.start).wrapping_add(distance).wrapping_add(self.bytes - 1);
        let slack = self.slack.plus(other.slack);
        let is_near = u64::from(gap.wrapping_add(self.slack.most)) < window + u64::from(slack.most);
        let is_congruent = u64::from(gap) & low_bits(slack.zeros) < window;
        is_near && is_congruent
    }
}

pub struct Hazards<'a> {
    b: &'a Builder<'a>,
    cfg: &'a Cfg,
    warp_size: usize,
    values: PerThread<'a>,
    used: EntitySet<Value>,
    /// For each access, whether each thread may reach it. Empty until that is first asked.
    reached_by: FxHashMap<Value, Rc<[bool]>>,
    footprints: FxHashMap<Value, Option<Footprint>>,
    patterns: Vec<Pattern>,
    pattern_numbers: FxHashMap<Pattern, usize>,
    distances: FxHashMap<[usize; 2], Option<Rc<[u32]>>>,
    comparisons: usize,
    verdicts: FxHashMap<[Value; 2], bool>,
}

impl<'a> Hazards<'a> {
    pub fn new(b: &'a Builder<'a>, cfg: &'a Cfg, warp_size: u32) -> Self {
        let mut used = EntitySet::new();
        used.extend(b.f.uses_in(&cfg.order));
        Hazards {
            b,
            cfg,
            warp_size: warp_size as usize,
            values: PerThread::new(b, cfg),
            used,
            reached_by: FxHashMap::default(),
            footprints: FxHashMap::default(),
            patterns: Vec::new(),
            pattern_numbers: FxHashMap::default(),
            distances: FxHashMap::default(),
            comparisons: 0,
            verdicts: FxHashMap::default(),
        }
    }

    /// Whether the order of an access of one set and one of the other may matter.
    pub fn between(&mut self, earlier: &AccessSet, later: &AccessSet) -> bool {
        let kinds = Kind::ALL.into_iter().flat_map(|first| Kind::ALL.map(|second| (first, second)));
        kinds.filter(|(first, second)| first.conflicts_with(*second)).any(|(first, second)| {
            match (earlier.members(first), later.members(second)) {
                (Members::Listed(earlier), Members::Listed(later)) => {
                    earlier.iter().any(|&first| later.iter().any(|&second| self.may_collide([first, second])))
                }
                (earlier, later) => !earlier.is_empty() && !later.is_empty(),
            }
        })
    }

    /// Whether no program can count on the order of two atomics.
    fn commute(&self, pair: [Value; 2]) -> bool {
        let [Op::Atomic(first, first_access), Op::Atomic(second, second_access)] =
            pair.map(|access| self.b.f.op(access))
        else {
            return false;
        };
        // The lanes of one instruction come in any order already.
        let is_one_instruction = pair[0] == pair[1];
        let is_reduction = match first {
            Atomic::Integer(_) | Atomic::Increment | Atomic::Decrement => true,
            Atomic::Float(..) | Atomic::AddKeepingSubnormals => true,
            Atomic::Exchange | Atomic::CompareExchange => false,
        };
        let are_alike = first == second && first_access.bytes == second_access.bytes;
        let is_order_seen = pair.iter().any(|&access| self.used.contains(access));
        is_one_instruction || (is_reduction && are_alike && !is_order_seen)
    }

    fn may_collide(&mut self, pair: [Value; 2]) -> bool {
        if self.commute(pair) {
            return false;
        }
        if let [Some(first), Some(second)] = pair.map(|access| self.b.f.op(access).access()?.array)
            && first != second
        {
            return false;
        }
        if let Some(&verdict) = self.verdicts.get(&pair) {
            return verdict;
        }
        let verdict = self.may_overlap(pair).unwrap_or(true);
        self.verdicts.insert(pair, verdict);
        verdict
    }

    fn may_overlap(&mut self, [first, second]: [Value; 2]) -> Option<bool> {
        let first = self.footprint(first)?;
        let second = self.footprint(second)?;
        let distances = self.distances([first.pattern, second.pattern])?;
        Some(distances.iter().any(|&distance| first.may_overlap(second, distance)))
    }

    fn footprint(&mut self, access: Value) -> Option<Footprint> {
        if let Some(&footprint) = self.footprints.get(&access) {
            return footprint;
        }
        let footprint = self.find_footprint(access);
        self.footprints.insert(access, footprint);
        footprint
    }

    fn find_footprint(&mut self, access: Value) -> Option<Footprint> {
        // Any lane may access any part of a matrix.
        if let Op::Cooperative(_) = self.b.f.op(access) {
            return None;
        }
        if self.reached_by.is_empty() {
            self.follow_threads();
        }
        let address = self.b.f.args(access)[0];
        // Unrolled code has many offsets from one base, which can share its table.
        let (base, offset) = match self.b.with_constant(address) {
            Some((Binary::Add, base, offset)) => (base, offset as u32),
            _ => (address, 0),
        };
        let base = self.values.of(base);
        let origin = base.in_thread(0) as u32;
        let entry = |(thread, &comes): (usize, &bool)| {
            comes.then(|| (base.in_thread(thread) as u32).wrapping_sub(origin))
        };
        let pattern = self.reached_by[&access].iter().enumerate().map(entry).collect();
        let size = self.b.f.op(access).access()?;
        Some(Footprint {
            pattern: self.number(pattern)?,
            start: origin.wrapping_add(offset),
            slack: base.slack.unwrap_or(Slack::NONE),
            bytes: u32::from(size.bytes) * u32::from(size.count),
        })
    }

    /// Interns a pattern, unless there are too many.
    fn number(&mut self, pattern: Pattern) -> Option<usize> {
        if !self.pattern_numbers.contains_key(&pattern) && self.patterns.len() < MOST_PATTERNS {
            self.pattern_numbers.insert(pattern.clone(), self.patterns.len());
            self.patterns.push(pattern.clone());
        }
        self.pattern_numbers.get(&pattern).copied()
    }

    /// One sweep is enough, since a thread that goes back to a loop's header has been there before.
    fn follow_threads(&mut self) {
        let f = &*self.b.f;
        let cfg = self.cfg;
        let mut arriving: SecondaryMap<Block, Option<Rc<[bool]>>> = SecondaryMap::new();
        for &block in &cfg.order {
            let here = arriving[block].take().unwrap_or_else(|| vec![true; self.values.threads].into());
            for &value in f.blocks[block].code.iter().filter(|&&value| Kind::of(f.op(value)).is_some()) {
                self.reached_by.insert(value, here.clone());
            }
            let exit = &f.blocks[block].exit;
            for (edge, holds) in exit.edges().iter().zip([true, false]) {
                let mut taking = here.clone();
                if let Some(condition) = exit.condition() {
                    let possible = self.values.may_be(condition, holds);
                    taking = here.iter().zip(possible).map(|(&comes, may_take)| comes && may_take).collect();
                }
                if let Some(others) = &arriving[edge.target] {
                    taking = taking.iter().zip(others.iter()).map(|(&this, &other)| this || other).collect();
                }
                arriving[edge.target] = Some(taking);
            }
        }
    }

    /// Every difference between a lane's entry in one pattern and another lane's in the other.
    fn distances(&mut self, pair: [usize; 2]) -> Option<Rc<[u32]>> {
        if let Some(distances) = self.distances.get(&pair) {
            return distances.clone();
        }
        let distances = (self.comparisons < MOST_COMPARISONS).then(|| self.find_distances(pair));
        self.distances.insert(pair, distances.clone());
        distances
    }

    fn find_distances(&mut self, pair: [usize; 2]) -> Rc<[u32]> {
        let [firsts, seconds] = pair.map(|number| self.patterns[number].chunks(self.warp_size));
        let mut distances = FxHashSet::default();
        let mut seen = FxHashSet::default();
        for (first, second) in firsts.zip(seconds) {
            // Most warps are another one, moved as a whole.
            let Some(origin) = first.iter().find_map(|&entry| entry) else { continue };
            let moved = first.iter().chain(second).map(|entry| entry.map(|entry| entry.wrapping_sub(origin)));
            if !seen.insert(moved.collect::<Vec<_>>()) {
                continue;
            }
            self.comparisons += first.len() * second.len();
            for (lane, own) in first.iter().enumerate() {
                for (other_lane, theirs) in second.iter().enumerate() {
                    if let (Some(own), Some(theirs)) = (own, theirs)
                        && other_lane != lane
                    {
                        distances.insert(own.wrapping_sub(*theirs));
                    }
                }
            }
        }
        distances.into_iter().collect()
    }
}
