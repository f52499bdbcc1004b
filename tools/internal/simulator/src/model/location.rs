//! What the model remembers of a location, and the relation *location-ordered*.

use super::{Agent, Class, Sharing};

/// One access. Invocations are numbered from 1, so the default is no access.
#[derive(Clone, Copy, Default)]
struct Stamp {
    agent: u32,
    time: u32,
    sharing: Sharing,
}

/// A word, or a byte where words are accessed in parts. It knows its last write, and its last read after that.
#[derive(Clone, Copy, Default)]
pub struct Location {
    write: Stamp,
    read: Stamp,
    /// What the write replaced.
    pub stale: u32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Read,
    Write,
}

/// An earlier access that this one is not ordered after.
#[derive(Debug)]
pub struct Race {
    pub kind: Kind,
    pub sharing: Sharing,
    pub distance: super::Scope,
}

impl Stamp {
    fn new(agent: &Agent, sharing: Sharing) -> Stamp {
        Stamp { agent: agent.number, time: agent.tick(), sharing }
    }

    fn is_foreign(self, agent: &Agent) -> bool {
        self.agent != 0 && self.agent != agent.number
    }

    fn happens_before(self, agent: &Agent, class: Class) -> bool {
        agent.knows(self.agent, class, None).released >= self.time
    }

    /// The race, if a later access is neither location-ordered after this one, nor mutually ordered with it.
    fn race(self, kind: Kind, agent: &Agent, class: Class, later: (Kind, Sharing)) -> Option<Race> {
        let (later_kind, sharing) = later;
        let is_read_only = self.sharing == Sharing::ReadOnly || sharing == Sharing::ReadOnly;
        // Even one invocation's accesses race, if the compiler has been told that nothing is written.
        if self.agent == 0 || (self.agent == agent.number && !is_read_only) {
            return None;
        }
        let distance = agent.agents.between(self.agent, agent.number);
        let is_ordered = if is_read_only || self.sharing == Sharing::Private || sharing == Sharing::Private {
            false
        } else if self.sharing.is_atomic_in(distance) && sharing.is_atomic_in(distance) {
            true
        } else if kind == Kind::Write {
            let needs_visibility = later_kind == Kind::Read && !sharing.reaches(distance);
            let known = agent.knows(self.agent, class, needs_visibility.then_some(distance));
            let is_available_at_once = self.sharing.reaches(distance);
            let available =
                if is_available_at_once { known.released } else { known.available[distance as usize] };
            available >= self.time
        } else {
            self.happens_before(agent, class)
        };
        (!is_ordered).then_some(Race { kind, sharing: self.sharing, distance })
    }
}

impl Location {
    /// The byte of a word at a bit's position, as a location of its own.
    pub fn byte(self, position: u32) -> Location {
        Location { stale: self.stale >> position & 0xff, ..self }
    }

    /// Whether an atomic load may still miss the last write: it does not happen before, and nobody has seen it.
    pub fn may_lag(&self, agent: &Agent, class: Class) -> bool {
        self.write.is_foreign(agent) && self.read.agent == 0 && !self.write.happens_before(agent, class)
    }

    /// Notes a read. If there is a race, it sees [`Location::stale`].
    pub fn read(&mut self, agent: &Agent, class: Class, sharing: Sharing) -> Option<Race> {
        self.read = Stamp::new(agent, sharing);
        self.write.race(Kind::Write, agent, class, (Kind::Read, sharing))
    }

    /// The race that a write would have.
    pub fn race_with_write(&self, agent: &Agent, class: Class, sharing: Sharing) -> Option<Race> {
        let after_write = self.write.race(Kind::Write, agent, class, (Kind::Write, sharing));
        after_write.or_else(|| self.read.race(Kind::Read, agent, class, (Kind::Write, sharing)))
    }

    /// Notes a write that replaces `old`.
    pub fn write(&mut self, agent: &Agent, sharing: Sharing, old: u32) {
        // An invocation's writes since its last release can all be missed together.
        let is_repeated =
            self.write.agent == agent.number && self.write.time == agent.tick() && self.read.agent == 0;
        let stale = if is_repeated { self.stale } else { old };
        *self = Location { write: Stamp::new(agent, sharing), read: Stamp::default(), stale };
    }
}
