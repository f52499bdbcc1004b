//! Data races, and reliance on lockstep, which is a race within a warp.
//!
//! Each word remembers a few accesses that no later one has made irrelevant. A word that has been accessed in
//! parts does that for each byte. Threads that write the value that is there already do not disturb each other.

use ptxvk_ptx::{Order, Scope, Space};
use rustc_hash::FxHashMap;

use super::clocks::Clocks;
use super::polling::Poll;
use super::{Actor, Checker, Kind, space_name};
use crate::access::{Effect, Touch};
use crate::launch::Launch;
use crate::thread::Thread;

const PAGE_WORDS: usize = 64;

#[derive(Clone, Copy)]
struct Record {
    actor: Actor,
    time: u32,
    effect: Effect,
    order: Order,
    scope: Scope,
    /// For a write: others have written the same, so a reader need not follow this very one.
    is_repeated: bool,
}

type Cell = [Option<Record>; 3];

#[derive(Default)]
struct Shadow {
    pages: FxHashMap<u64, Box<[Cell; PAGE_WORDS]>>,
    split: FxHashMap<u64, [Cell; 4]>,
}

impl Shadow {
    fn cells(&mut self, word: u64, is_whole: bool) -> &mut [Cell] {
        let page = self
            .pages
            .entry(word / PAGE_WORDS as u64)
            .or_insert_with(|| Box::new([Cell::default(); PAGE_WORDS]));
        let whole = &mut page[word as usize % PAGE_WORDS];
        if is_whole && !self.split.contains_key(&word) {
            std::slice::from_mut(whole)
        } else {
            self.split.entry(word).or_insert([*whole; 4])
        }
    }
}

#[derive(Default)]
pub struct Shadows {
    global: Shadow,
    shared: Shadow,
}

impl Shadows {
    pub fn start_block(&mut self) {
        self.shared = Shadow::default();
    }
}

impl Record {
    fn writes(self) -> bool {
        self.effect != Effect::Read
    }

    fn is_in_warp_of(self, other: Record, width: u32) -> bool {
        self.actor.block == other.actor.block && u32::from(self.actor.thread ^ other.actor.thread) < width
    }

    /// Whether both are meant to race, at scopes that hold each other's threads.
    fn may_race_with(self, other: Record) -> bool {
        let is_wide = |record: Record| record.scope == Scope::Device || record.order == Order::Volatile;
        self.order.is_strong()
            && other.order.is_strong()
            && (self.actor.block == other.actor.block || (is_wide(self) && is_wide(other)))
    }
}

/// Returns the earlier accesses that conflict with a new one and do not happen before it.
fn visit(cell: &mut Cell, mut new: Record, is_silent: bool, clocks: &Clocks, width: u32) -> Cell {
    let precedes = |old: Record| clocks.precedes(old.actor, old.time, new.actor.thread.into());
    if let Some(write) =
        cell.iter_mut().flatten().find(|old| is_silent && old.effect == Effect::Write && !precedes(**old))
    {
        (write.is_repeated, new.effect) = (true, Effect::Read);
    }
    let conflicts = |old: &Record| (new.writes() || (old.writes() && !old.is_repeated)) && !precedes(*old);
    let unordered = cell.map(|old| old.filter(conflicts));
    let covers =
        |old: Record| (new.writes() || !old.writes()) && (old.order.is_strong() || !new.order.is_strong());
    cell.iter_mut().for_each(|old| _ = old.take_if(|old| covers(*old) && precedes(*old)));
    // What is most like the new access is missed least.
    let likeness = |old: &&mut Option<Record>| {
        old.map_or((true, true, true, true), |old| {
            (false, old.writes() == new.writes(), covers(old), old.is_in_warp_of(new, width))
        })
    };
    cell.iter_mut().max_by_key(likeness).into_iter().for_each(|place| *place = Some(new));
    unordered
}

impl Checker {
    pub(super) fn check_races(
        &mut self,
        launch: &Launch,
        thread: &Thread,
        touch: Touch,
        changed: u32,
        width: u32,
    ) {
        let Touch { location, count, effect, access } = touch;
        let (actor, time) = (self.actor(launch, thread), self.clocks.time(thread.index as usize));
        let new =
            Record { actor, time, effect, order: access.order, scope: access.scope, is_repeated: false };
        if changed == 0
            && location.space == Space::Global
            && access.order.is_strong()
            && self.polls.get(&actor.site) == Some(&Poll::OnlyWaits)
        {
            let mut earlier = self.races.global.cells(location.address / 4, true).iter().flatten().flatten();
            if let Some(&other) = earlier.find(|old| old.writes() && old.actor.block != actor.block) {
                let why = || {
                    "a block waits for another, which no Vulkan device promises to run meanwhile".to_owned()
                };
                self.report(launch, Kind::WaitsForBlock, &[(actor, "waits"), (other.actor, "writes")], why);
            }
        }
        for start in (0..count).step_by(4) {
            let (address, bytes) = (location.address + start as u64, count.min(4));
            let shadow =
                if location.space == Space::Shared { &mut self.races.shared } else { &mut self.races.global };
            let is_silent = effect == Effect::Write && (changed >> start) & ((1 << bytes) - 1) == 0;
            let cells =
                shadow.cells(address / 4, bytes == 4).iter_mut().skip(address as usize % 4).take(bytes);
            let unordered: smallvec::SmallVec<[_; 4]> =
                cells.flat_map(|cell| visit(cell, new, is_silent, &self.clocks, width)).flatten().collect();
            for old in unordered {
                self.judge(launch, [new, old], touch, width);
            }
        }
    }

    fn judge(&mut self, launch: &Launch, [new, old]: [Record; 2], touch: Touch, width: u32) {
        let (actors, space) = (
            [(new.actor, new.effect.verb()), (old.actor, old.effect.verb())],
            space_name(touch.location.space),
        );
        let is_polled = [new, old].iter().any(|record| self.polls.contains_key(&record.actor.site));
        let are_volatile = [new, old].iter().all(|record| record.order == Order::Volatile);
        // Lanes in lockstep run different instructions, and a load and a store, in a fixed order.
        let is_in_step =
            new.is_in_warp_of(old, width) && (new.actor.site != old.actor.site || new.effect != old.effect);
        // From sm_70 on, only shared memory is still used so in practice.
        let is_customary = touch.location.space == Space::Shared || launch.module.header.architecture < 70;
        if is_in_step && (are_volatile && !is_polled || (!new.may_race_with(old) && is_customary)) {
            self.report(launch, Kind::Lockstep, &actors, || {
                format!(
                    "two lanes of a warp use the same {space} memory, in an order that only lockstep gives"
                )
            });
        } else if !new.may_race_with(old) {
            self.report(launch, Kind::Race, &actors, || {
                format!("two threads use the same {space} memory, and nothing orders them")
            });
        }
    }
}
