//! The Vulkan memory model, without availability and visibility chains.
//!
//! Each invocation is an [`Agent`] with vector clocks of what it is ordered after. Each location remembers its last
//! write and what that replaced. A read sees the write only if the specification says that it must: the two are
//! *location-ordered*, or are atomics in each other's scope.

mod agent;
mod clock;
mod location;

pub use agent::{Agent, Agents, Releases, meet};
pub use clock::Joins;
pub use location::{Kind, Location, Race};

/// Each holds those before it. `Device` is also the scope `QueueFamily`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    #[default]
    Subgroup,
    Workgroup,
    Device,
}

impl Scope {
    /// This scope and the narrower ones, as indices.
    fn and_narrower(self) -> std::ops::Range<usize> {
        0..self as usize + 1
    }
}

/// The storage classes that semantics can name, as indices.
#[derive(Clone, Copy)]
pub enum Class {
    Uniform,
    Workgroup,
}

/// How an access takes part in the model.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Sharing {
    /// No barrier orders it between invocations.
    #[default]
    Private,
    NonPrivate,
    /// A read of `NonWritable` memory. A GPU may serve it from a cache that no write of the dispatch reaches.
    ReadOnly,
    /// With `MakePointerAvailable` or `MakePointerVisible`.
    Coherent(Scope),
    Atomic(Scope),
}

impl Sharing {
    /// Whether the access itself makes its location available or visible in a scope.
    fn reaches(self, scope: Scope) -> bool {
        matches!(self, Sharing::Coherent(own) | Sharing::Atomic(own) if own >= scope)
    }

    fn is_atomic_in(self, scope: Scope) -> bool {
        matches!(self, Sharing::Atomic(own) if own >= scope)
    }
}

/// A memory scope and memory semantics.
#[derive(Clone, Copy)]
pub struct Ordering {
    pub scope: Scope,
    pub acquires: bool,
    pub releases: bool,
    pub makes_available: bool,
    pub makes_visible: bool,
    /// By [`Class`].
    pub classes: [bool; 2],
}
