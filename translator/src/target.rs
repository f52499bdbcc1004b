//! What a translation takes from its target.

use std::collections::BTreeSet;

pub use ptxvk_abi::{Capability, Feature, Math, MatrixProduct, MatrixSums, Target, Workaround};

use crate::Emulation;

/// Whether modules keep to what naga reads rightly. Those with bound memory do, since most hosts that bind it are built on naga.
pub fn is_for_naga(target: &Target) -> bool {
    target.binds_memory()
}

/// A target, the capabilities that a translation has come to rely on, and what it does without.
pub struct Needs<'a> {
    pub target: &'a Target,
    pub used: BTreeSet<Capability>,
    pub emulations: BTreeSet<Emulation>,
}

impl<'a> Needs<'a> {
    pub fn new(target: &'a Target) -> Self {
        Needs { target, used: BTreeSet::new(), emulations: BTreeSet::new() }
    }

    /// Whether integers of 64 bits become pairs of words.
    pub fn has_pairs(&self) -> bool {
        self.target.lacks.contains(&Feature::Int64)
    }

    /// Tells whether the target has all of these, and if so relies on them.
    pub fn take(&mut self, capabilities: &[Capability]) -> bool {
        let has_all = capabilities.iter().all(|capability| self.target.capabilities.contains(capability));
        self.used.extend(capabilities.iter().filter(|_| has_all));
        has_all
    }
}
