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

/// An earlier access that this one is not ordered after.
#[derive(Debug)]
pub struct Race {
    pub was_write: bool,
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

    /// Whether an access is neither location-ordered after this earlier one, nor mutually ordered with it.
    fn races(
        self,
        was_write: bool,
        agent: &Agent,
        class: Class,
        sharing: Sharing,
        reads: bool,
    ) -> Option<Race> {
        if !self.is_foreign(agent) {
            return None;
        }
        let distance = agent.agents.between(self.agent, agent.number);
        let is_ordered = if self.sharing == Sharing::Private || sharing == Sharing::Private {
            false
        } else if self.sharing.is_atomic_in(distance) && sharing.is_atomic_in(distance) {
            self.agent >= agent.agents.first
        } else if was_write {
            let needs_visibility = reads && !sharing.reaches(distance);
            let known = agent.knows(self.agent, class, needs_visibility.then_some(distance));
            let available = if self.sharing.reaches(distance) {
                known.released
            } else {
                known.available[distance as usize]
            };
            available >= self.time
        } else {
            self.happens_before(agent, class)
        };
        (!is_ordered).then_some(Race { was_write, sharing: self.sharing, distance })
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
        self.write.races(true, agent, class, sharing, true)
    }

    /// The race that a write would have.
    pub fn race_with_write(&self, agent: &Agent, class: Class, sharing: Sharing) -> Option<Race> {
        let after_write = self.write.races(true, agent, class, sharing, false);
        after_write.or_else(|| self.read.races(false, agent, class, sharing, false))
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
