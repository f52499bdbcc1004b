//! What each invocation is ordered after: the relations *synchronizes-with* and *happens-before*.
//!
//! A release leaves a clock at an atomic's location or at a control barrier, and an acquire takes it from there.

use std::cell::Cell;

use rustc_hash::FxHashMap;

use super::clock::{Clock, Joins, Key, Progress};
use super::{Class, Ordering, Scope};

/// How the invocations of a dispatch are numbered. Subgroups and workgroups start at multiples of powers of two.
#[derive(Clone, Copy)]
pub struct Agents {
    /// Smaller numbers belong to earlier dispatches that no barrier has ended.
    pub first: u32,
    pub last: u32,
    pub subgroup_bits: u32,
    pub workgroup_bits: u32,
}

impl Agents {
    /// The narrowest scope that holds both.
    pub(super) fn between(&self, a: u32, b: u32) -> Scope {
        match a ^ b {
            difference if difference >> self.subgroup_bits == 0 => Scope::Subgroup,
            difference if difference >> self.workgroup_bits == 0 => Scope::Workgroup,
            _ => Scope::Device,
        }
    }

    fn key(&self, number: u32) -> Key {
        Key::new(number - self.first, self.last - self.first)
    }
}

pub struct Agent {
    pub(super) number: u32,
    pub(super) agents: Agents,
    /// The time of its last access, and of the last one that it has released. Time passes only when an access follows a
    /// release, so that a fence after a barrier leaves all clocks as they are.
    accessed: Cell<u32>,
    released: u32,
    /// By [`Class`].
    views: [View; 2],
}

/// What an invocation knows of one storage class. The arrays are by scope.
#[derive(Default)]
struct View {
    own: Progress,
    /// What happens before it.
    acquired: Clock,
    /// The same, at its last `MakeVisible` of that scope or a wider one.
    visible: [Clock; 3],
    /// What its last release fence gives to any later atomic write or control barrier.
    fenced: [Release; 3],
    /// What it has read by atomics or met at control barriers, which its next acquire fence takes.
    observed: [Clock; 3],
}

/// A clock, and the releasing invocation's own entry. They are apart so that a subgroup can share the clock.
#[derive(Clone, Default)]
struct Release {
    clock: Clock,
    own: Progress,
}

/// The releases whose sequences reach the present value of each location, for each instance of a scope.
#[derive(Default)]
pub struct Releases(FxHashMap<(u64, Option<u32>), [Clock; 2]>);

impl Agent {
    pub fn new(number: u32, agents: Agents) -> Agent {
        Agent { number, agents, accessed: Cell::new(0), released: 0, views: Default::default() }
    }

    /// The time of an access that it makes now.
    pub(super) fn tick(&self) -> u32 {
        self.accessed.set(self.released + 1);
        self.accessed.get()
    }

    /// How far another invocation had come, as of all that happens before this one or of what is visible to it.
    pub(super) fn knows(&self, other: u32, class: Class, visible_in: Option<Scope>) -> Progress {
        let view = &self.views[class as usize];
        let clock = visible_in.map_or(&view.acquired, |scope| &view.visible[scope as usize]);
        if other < self.agents.first { Progress::default() } else { clock.get(self.agents.key(other)) }
    }

    fn named_views(&mut self, ordering: Ordering) -> impl Iterator<Item = &mut View> {
        self.views.iter_mut().zip(ordering.classes).filter_map(|(view, is_named)| is_named.then_some(view))
    }

    /// `OpMemoryBarrier`.
    pub fn fence(&mut self, ordering: Ordering, joins: &mut Joins) {
        self.acquire_fence(ordering, joins);
        self.advance(ordering);
        self.release_fence(ordering);
    }

    fn acquire_fence(&mut self, ordering: Ordering, joins: &mut Joins) {
        for view in self.named_views(ordering).filter(|_| ordering.acquires) {
            for scope in ordering.scope.and_narrower() {
                joins.join(&mut view.acquired, &std::mem::take(&mut view.observed[scope]));
            }
            view.make_visible(ordering);
        }
    }

    /// Notes in its own entry that all it has done so far is being released.
    fn advance(&mut self, ordering: Ordering) {
        let time = self.accessed.get();
        for view in self.named_views(ordering).filter(|_| ordering.releases) {
            view.own.released = time;
            if ordering.makes_available {
                view.own.available[ordering.scope.and_narrower()].fill(time);
            }
        }
        if ordering.releases {
            self.released = time;
        }
    }

    fn release_fence(&mut self, ordering: Ordering) {
        for view in self.named_views(ordering).filter(|_| ordering.releases) {
            view.fenced[ordering.scope.and_narrower()]
                .fill(Release { clock: view.acquired.clone(), own: view.own });
        }
    }

    /// The instances of the scopes that hold it, up to a given one. The device's has no number.
    fn instances(&self, widest: Scope) -> impl Iterator<Item = (Scope, Option<u32>)> + use<> {
        let workgroup = self.number >> self.agents.workgroup_bits;
        [(Scope::Workgroup, Some(workgroup)), (Scope::Device, None)]
            .into_iter()
            .filter(move |&(scope, _)| scope <= widest)
    }

    /// The ordering of an atomic that has read a location.
    pub fn after_atomic_read(
        &mut self,
        address: u64,
        ordering: Ordering,
        releases: &Releases,
        joins: &mut Joins,
    ) {
        for (scope, instance) in self.instances(ordering.scope) {
            let Some(clocks) = releases.0.get(&(address, instance)) else { continue };
            for ((view, clock), is_named) in self.views.iter_mut().zip(clocks).zip(ordering.classes) {
                let acquires = ordering.acquires && is_named;
                joins.join(
                    if acquires { &mut view.acquired } else { &mut view.observed[scope as usize] },
                    clock,
                );
            }
        }
        self.named_views(ordering).filter(|_| ordering.acquires).for_each(|view| view.make_visible(ordering));
    }

    /// A plain atomic store ends the location's release sequences. One that reads as well continues them.
    pub fn end_release_sequences(&self, address: u64, releases: &mut Releases) {
        for (_, instance) in self.instances(Scope::Device) {
            releases.0.remove(&(address, instance));
        }
    }

    /// The ordering of an atomic that has written a location.
    pub fn after_atomic_write(
        &mut self,
        address: u64,
        ordering: Ordering,
        releases: &mut Releases,
        joins: &mut Joins,
    ) {
        self.advance(ordering);
        for (scope, instance) in self.instances(ordering.scope) {
            for (class, view) in self.views.iter().enumerate() {
                let fenced = &view.fenced[scope as usize];
                let releases_itself = ordering.releases && ordering.classes[class];
                let (clock, own) =
                    if releases_itself { (&view.acquired, view.own) } else { (&fenced.clock, fenced.own) };
                if own.released != 0 || !clock.is_empty() {
                    let left = &mut releases.0.entry((address, instance)).or_default()[class];
                    joins.join(left, clock);
                    left.raise(self.agents.key(self.number), own);
                }
            }
        }
    }
}

impl View {
    fn make_visible(&mut self, ordering: Ordering) {
        if ordering.makes_visible {
            self.visible[ordering.scope.and_narrower()].fill(self.acquired.clone());
        }
    }
}

/// `OpControlBarrier`, for the invocations that execute one instance of it.
pub fn meet(agents: &mut [&mut Agent], execution: Scope, ordering: Ordering, joins: &mut Joins) {
    for agent in agents.iter_mut() {
        agent.advance(ordering);
        agent.release_fence(ordering);
    }
    let scope = execution as usize;
    for class in [Class::Uniform as usize, Class::Workgroup as usize] {
        let mut met = Clock::default();
        for alike in
            agents.chunk_by(|a, b| a.views[class].fenced[scope].clock.is(&b.views[class].fenced[scope].clock))
        {
            joins.join(&mut met, &alike[0].views[class].fenced[scope].clock);
        }
        for agent in agents.iter() {
            met.raise(agent.agents.key(agent.number), agent.views[class].fenced[scope].own);
        }
        for agent in agents.iter_mut() {
            joins.join(&mut agent.views[class].observed[scope], &met);
        }
    }
    for agent in agents {
        agent.acquire_fence(ordering, joins);
        // Happens-before is transitive, so what the barrier has acquired, it releases too.
        agent.release_fence(ordering);
    }
}
