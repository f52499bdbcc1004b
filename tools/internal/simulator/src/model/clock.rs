//! Vector clocks over all invocations of a dispatch.
//!
//! A clock is a persistent trie. Clocks that differ in a few entries share the rest, so copying one is free and joining
//! two costs what they differ by.

use std::rc::Rc;

const FAN_OUT_BITS: u32 = 4;
const FAN_OUT: usize = 1 << FAN_OUT_BITS;

/// How far one invocation had come, by its own count.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Progress {
    /// Its accesses up to this time happen before.
    pub released: u32,
    /// Its writes up to these times are available, by scope.
    pub available: [u32; 3],
}

impl Progress {
    fn join(self, other: Progress) -> Progress {
        Progress {
            released: self.released.max(other.released),
            available: [0, 1, 2].map(|scope| self.available[scope].max(other.available[scope])),
        }
    }
}

/// An invocation's number, and the height of the tries that hold it.
#[derive(Clone, Copy)]
pub struct Key {
    number: u32,
    height: u32,
}

impl Key {
    /// All keys of a clock must have the same `largest`.
    pub fn new(number: u32, largest: u32) -> Key {
        Key { number, height: (largest | 1).ilog2() / FAN_OUT_BITS }
    }

    fn digit(self, level: u32) -> usize {
        (self.number >> (level * FAN_OUT_BITS)) as usize % FAN_OUT
    }
}

#[derive(Clone, Default)]
pub struct Clock(Option<Rc<Node>>);

#[derive(Clone)]
enum Node {
    Branch([Clock; FAN_OUT]),
    Leaf([Progress; FAN_OUT]),
}

impl Clock {
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// Whether the two are one trie, and so surely equal.
    pub fn is(&self, other: &Clock) -> bool {
        self.0.as_ref().map(Rc::as_ptr) == other.0.as_ref().map(Rc::as_ptr)
    }

    pub fn get(&self, key: Key) -> Progress {
        let mut clock = self;
        for level in (0..=key.height).rev() {
            match clock.0.as_deref() {
                Some(Node::Branch(children)) => clock = &children[key.digit(level)],
                Some(Node::Leaf(entries)) => return entries[key.digit(level)],
                None => break,
            }
        }
        Progress::default()
    }

    pub fn raise(&mut self, key: Key, progress: Progress) {
        let known = self.get(key);
        if known.join(progress) == known {
            return;
        }
        let mut clock = self;
        for level in (0..=key.height).rev() {
            let empty =
                || if level == 0 { Node::Leaf(Default::default()) } else { Node::Branch(Default::default()) };
            match Rc::make_mut(clock.0.get_or_insert_with(|| Rc::new(empty()))) {
                Node::Branch(children) => clock = &mut children[key.digit(level)],
                Node::Leaf(entries) => {
                    entries[key.digit(level)] = known.join(progress);
                    return;
                }
            }
        }
    }

    /// Wherever the result equals one of the two, it is that one. The second is preferred, as it is usually the newer.
    fn join(&self, other: &Clock) -> Clock {
        let node = match (self.0.as_deref(), other.0.as_deref()) {
            (_, None) => return self.clone(),
            (None, _) => return other.clone(),
            _ if self.is(other) => return other.clone(),
            (Some(Node::Branch(own)), Some(Node::Branch(others))) => {
                let joined: [_; FAN_OUT] = std::array::from_fn(|index| own[index].join(&others[index]));
                let is_same = |children: &[Clock]| joined.iter().zip(children).all(|(a, b)| a.is(b));
                match (is_same(others), is_same(own)) {
                    (true, _) => return other.clone(),
                    (_, true) => return self.clone(),
                    _ => Node::Branch(joined),
                }
            }
            (Some(Node::Leaf(own)), Some(Node::Leaf(others))) => {
                match std::array::from_fn(|index| own[index].join(others[index])) {
                    joined if joined == *others => return other.clone(),
                    joined if joined == *own => return self.clone(),
                    joined => Node::Leaf(joined),
                }
            }
            _ => unreachable!("the clocks of a dispatch have one height"),
        };
        Clock(Some(Rc::new(node)))
    }
}

/// Joins clocks, and remembers the last few: the lanes of a subgroup mostly ask for the same ones in turn.
#[derive(Default)]
pub struct Joins {
    recent: [[Clock; 3]; 8],
    next: usize,
}

impl Joins {
    pub fn join(&mut self, into: &mut Clock, other: &Clock) {
        if other.is_empty() || into.is(other) {
            return;
        }
        if into.is_empty() {
            *into = other.clone();
            return;
        }
        if let Some([.., joined]) = self.recent.iter().find(|[a, b, _]| a.is(into) && b.is(other)) {
            *into = joined.clone();
            return;
        }
        let joined = into.join(other);
        self.recent[self.next] = [std::mem::replace(into, joined.clone()), other.clone(), joined];
        self.next = (self.next + 1) % self.recent.len();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clocks_behave_as_vectors() {
        const AGENTS: u32 = 300;
        let mut random = fastrand::Rng::with_seed(1);
        let mut joins = Joins::default();
        let mut clocks = vec![(Clock::default(), vec![0; AGENTS as usize]); 5];
        for _ in 0..2000 {
            let (other, other_times) = clocks[random.usize(..5)].clone();
            let (clock, times) = &mut clocks[random.usize(..5)];
            if random.bool() {
                let (agent, released) = (random.u32(..AGENTS), random.u32(..50));
                clock.raise(Key::new(agent, AGENTS), Progress { released, ..Progress::default() });
                times[agent as usize] = released.max(times[agent as usize]);
            } else {
                joins.join(clock, &other);
                times.iter_mut().zip(other_times).for_each(|(time, other)| *time = other.max(*time));
            }
        }
        for (clock, times) in clocks {
            assert!((0..AGENTS).map(|agent| clock.get(Key::new(agent, AGENTS)).released).eq(times));
        }
    }
}
