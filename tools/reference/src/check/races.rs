//! Data races, and reliance on lockstep, which is a race within a warp.
//!
//! Each word remembers a few accesses that no later one has made irrelevant. A word that has been accessed in
//! parts does that for each byte. Threads that write the value that is there already do not disturb each other.

use ptxvk_ptx::{Order, Scope, Space};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::clocks::Clocks;
use super::findings::{Actor, Findings, Kind, space_name, verb};
use super::flights::{Flights, Moment};
use super::polling::{self, Poll};
use super::seeds;
use crate::launch::Launch;
use crate::location::{Effect, Touch};
use crate::thread::Thread;

const WORD_BYTES: usize = 4;
const PAGE_WORDS: usize = 64;

#[derive(Clone, Copy)]
struct Record {
    actor: Actor,
    moment: Moment,
    effect: Effect,
    order: Order,
    scope: Scope,
    /// For a write: others have written the same, so a reader need not follow this very one.
    is_repeated: bool,
}

/// What tells whether one access happens before another.
#[derive(Clone, Copy)]
pub struct History<'a> {
    pub clocks: &'a Clocks,
    pub flights: &'a Flights,
    /// Who makes the new access, by its index in the cluster, and when.
    pub thread: usize,
    pub now: Moment,
}

impl History<'_> {
    /// Whether an actor's access happens before the new one.
    pub fn has_passed(self, actor: Actor, moment: Moment) -> bool {
        self.flights.precedes(self.clocks, actor, moment, self.thread)
    }
}

/// What a word or a byte remembers.
type Cell = [Option<Record>; 3];

#[derive(Default)]
struct Shadow {
    pages: FxHashMap<u64, Box<[Cell; PAGE_WORDS]>>,
    /// The words that have been accessed in parts.
    split: FxHashMap<u64, [Cell; WORD_BYTES]>,
}

impl Shadow {
    /// One cell for a whole word, or else one for each of its bytes.
    fn cells(&mut self, word: u64, is_whole: bool) -> &mut [Cell] {
        let page = self
            .pages
            .entry(word / PAGE_WORDS as u64)
            .or_insert_with(|| Box::new([Cell::default(); PAGE_WORDS]));
        let whole = &mut page[word as usize % PAGE_WORDS];
        if is_whole && !self.split.contains_key(&word) {
            std::slice::from_mut(whole)
        } else {
            self.split.entry(word).or_insert([*whole; WORD_BYTES])
        }
    }
}

#[derive(Default)]
pub struct Races {
    global: Shadow,
    shared: Shadow,
    tensor: Shadow,
    /// By the sites of the reads.
    polls: FxHashMap<u32, Poll>,
    /// The sites of the plain loads that count as relaxed; see [`seeds`].
    seeds: FxHashSet<u32>,
}

impl Record {
    fn writes(self) -> bool {
        self.effect != Effect::Read
    }

    fn is_in_warp_of(self, other: Record, warp_size: u32) -> bool {
        let warp = |record: Record| u32::from(record.actor.thread) / warp_size;
        self.actor.block == other.actor.block && warp(self) == warp(other)
    }

    /// Whether both are meant to race, at scopes that hold each other's threads.
    fn may_race_with(self, other: Record, launch: &Launch) -> bool {
        let holds_both = |record: Record| match record.scope {
            _ if record.order == Order::Volatile => true,
            Scope::Block => self.actor.block == other.actor.block,
            Scope::Cluster => self.actor.is_in_cluster_of(other.actor, launch),
            Scope::Device => true,
        };
        [self, other].into_iter().all(|record| record.order.is_strong() && holds_both(record))
    }
}

/// Adds an access to a cell. Returns the earlier ones that conflict with it and do not happen before it.
///
/// A store `is_silent` if it has changed nothing.
fn visit(cell: &mut Cell, mut new: Record, is_silent: bool, history: History, warp_size: u32) -> Cell {
    let precedes = |old: Record| history.has_passed(old.actor, old.moment);

    // One that repeats a concurrent store is no worse than a read.
    let is_concurrent_store = |old: &&mut Record| old.effect == Effect::Write && !precedes(**old);
    if is_silent && let Some(repeated) = cell.iter_mut().flatten().find(is_concurrent_store) {
        repeated.is_repeated = true;
        new.effect = Effect::Read;
    }
    let conflicts = |old: &Record| new.writes() || (old.writes() && !old.is_repeated);
    let unordered = cell.map(|old| old.filter(|old| conflicts(old) && !precedes(*old)));

    // An access is forgotten if whatever races with it would race with the new one too.
    let covers =
        |old: Record| (new.writes() || !old.writes()) && (old.order.is_strong() || !new.order.is_strong());
    for old in cell.iter_mut() {
        old.take_if(|old| covers(*old) && precedes(*old));
    }
    // In a full cell, what is most like the new access is missed least.
    let likeness =
        |old: Record| [old.writes() == new.writes(), covers(old), old.is_in_warp_of(new, warp_size)];
    let place = cell.iter_mut().max_by_key(|old| (old.is_none(), old.map(likeness)));
    *place.expect("a cell has places") = Some(new);
    unordered
}

/// What a plain instruction has written reaches the asynchronous proxy only through a fence.
fn check_proxy_fence(
    findings: &mut Findings,
    launch: &Launch,
    flights: &Flights,
    new: Record,
    cells: &[Cell],
) {
    let mut writes = cells.iter().flatten().flatten().filter(|old| old.writes());
    if let Some(old) = writes.find(|old| !flights.is_fenced(old.actor, old.moment)) {
        findings.report(launch, Kind::MissingProxyFence, &[(new.actor, "reads"), (old.actor, "writes")], || {
            "an asynchronous operation reads shared memory, and no `fence.proxy.async` has followed its write"
                .to_owned()
        });
    }
}

impl Races {
    pub fn new(launch: &Launch) -> Races {
        let polls = polling::polls(launch);
        Races { seeds: seeds::seeds(launch, &polls), polls, ..Races::default() }
    }

    pub fn start_cluster(&mut self) {
        self.shared = Shadow::default();
        self.tensor = Shadow::default();
    }

    /// `changed` has a bit for each byte that the access has changed.
    pub fn check(
        &mut self,
        findings: &mut Findings,
        launch: &Launch,
        history: History,
        thread: &Thread,
        touch: Touch,
        changed: u32,
    ) {
        let Touch { location, count, effect, access } = touch;
        let actor = Actor::of(launch, thread);
        let is_seed = self.seeds.contains(&actor.site);
        let new = Record {
            actor,
            moment: history.now,
            effect,
            order: if is_seed { Order::Relaxed } else { access.order },
            scope: if is_seed { Scope::Device } else { access.scope },
            is_repeated: false,
        };
        if changed == 0 && location.space == Space::Global && access.order.is_strong() {
            self.check_waiting(findings, launch, new.actor, location.address);
        }
        // From sm_70 on, only shared memory is still used in lockstep in practice.
        let is_customary = location.space == Space::Shared || launch.module.header.architecture < 70;
        let bytes = count.min(WORD_BYTES);
        for start in (0..count).step_by(WORD_BYTES) {
            let address = location.address + start as u64;
            let is_silent = effect == Effect::Write && (changed >> start) & ((1 << bytes) - 1) == 0;
            let shadow = if location.space == Space::Shared { &mut self.shared } else { &mut self.global };
            let cells = shadow.cells(address / WORD_BYTES as u64, bytes == WORD_BYTES);
            if location.space == Space::Shared
                && effect == Effect::Read
                && history.flights.is_in_async_proxy()
            {
                check_proxy_fence(findings, launch, history.flights, new, cells);
            }
            let touched = cells.iter_mut().skip(address as usize % WORD_BYTES).take(bytes);
            let warp_size = launch.settings.warp_size;
            let unordered: SmallVec<[_; 4]> =
                touched.flat_map(|cell| visit(cell, new, is_silent, history, warp_size)).flatten().collect();
            for old in unordered {
                self.judge(findings, launch, new, old, space_name(location.space), is_customary);
            }
        }
    }

    /// An access to a cell of tensor memory, by its number in the cluster.
    pub fn check_tensor_cell(
        &mut self,
        findings: &mut Findings,
        launch: &Launch,
        history: History,
        actor: Actor,
        cell: u64,
        effect: Effect,
    ) {
        let new = Record {
            actor,
            moment: history.now,
            effect,
            order: Order::Weak,
            scope: Scope::Block,
            is_repeated: false,
        };
        // What one thread issues to the tensor cores is done in order.
        let is_in_pipeline = |old: &Record| {
            let is_same_thread = (old.actor.block, old.actor.thread) == (actor.block, actor.thread);
            is_same_thread && history.flights.is_product(old.moment) && history.flights.is_product(new.moment)
        };
        let cell = &mut self.tensor.cells(cell, true)[0];
        cell.iter_mut().for_each(|old| _ = old.take_if(|old| new.writes() && is_in_pipeline(old)));
        let unordered = visit(cell, new, false, history, launch.settings.warp_size);
        for old in unordered.into_iter().flatten().filter(|old| !is_in_pipeline(old)) {
            self.judge(findings, launch, new, old, "tensor", false);
        }
    }

    /// Reports a read that only waits, if another cluster has written what it waits for.
    fn check_waiting(&mut self, findings: &mut Findings, launch: &Launch, actor: Actor, address: u64) {
        if self.polls.get(&actor.site) != Some(&Poll::OnlyWaits) {
            return;
        }
        let mut earlier = self.global.cells(address / WORD_BYTES as u64, true).iter().flatten().flatten();
        if let Some(other) = earlier.find(|old| old.writes() && !old.actor.is_in_cluster_of(actor, launch)) {
            findings.report(
                launch,
                Kind::WaitsForBlock,
                &[(actor, "waits"), (other.actor, "writes")],
                || "a block waits for another, which no Vulkan device promises to run meanwhile".to_owned(),
            );
        }
    }

    /// Two accesses conflict, and nothing orders them. Lockstep `is_customary` in some memory.
    fn judge(
        &self,
        findings: &mut Findings,
        launch: &Launch,
        new: Record,
        old: Record,
        space: &str,
        is_customary: bool,
    ) {
        let is_race = !new.may_race_with(old, launch);
        let is_polled = [new, old].iter().any(|record| self.polls.contains_key(&record.actor.site));
        let are_volatile = [new, old].iter().all(|record| record.order == Order::Volatile);
        // Lanes in lockstep run different instructions, and a load and a store, in a fixed order.
        let is_in_step = new.is_in_warp_of(old, launch.settings.warp_size)
            && (new.actor.site != old.actor.site || new.effect != old.effect);

        let actors = [new, old].map(|record| (record.actor, verb(record.effect)));
        if is_race && old.moment.is_asynchronous() {
            let actors =
                [actors[0], (old.actor, if old.writes() { "may still write" } else { "may still read" })];
            let (kind, what) = match new.effect {
                Effect::Read => (Kind::NotAwaited, "read"),
                Effect::Write | Effect::Update => (Kind::OverwrittenEarly, "overwritten"),
            };
            findings.report(launch, kind, &actors, || {
                format!(
                    "{space} memory is {what} before the asynchronous operation that uses it has been awaited"
                )
            });
        } else if is_race && new.moment.is_asynchronous() && new.writes() {
            findings.report(launch, Kind::OverwrittenEarly, &actors, || {
                format!(
                    "an asynchronous operation overwrites {space} memory that another thread may still use"
                )
            });
        } else if is_in_step && ((are_volatile && !is_polled) || (is_race && is_customary)) {
            findings.report(launch, Kind::Lockstep, &actors, || {
                format!(
                    "two lanes of a warp use the same {space} memory, in an order that only lockstep gives"
                )
            });
        } else if is_race {
            findings.report(launch, Kind::Race, &actors, || {
                format!("two threads use the same {space} memory, and nothing orders them")
            });
        }
    }
}
