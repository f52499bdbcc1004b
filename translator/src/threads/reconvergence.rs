//! What a module must ask for, so that the lanes of a warp are together at its subgroup operations.

use super::uniformity::{Level, Uniformity};
use crate::analysis::Cfg;
use crate::description::Subgroups;
use crate::ir::{Class, Function, Op};
use crate::{Capability, Target};

/// Where invocations that have parted are sure to meet again.
#[derive(Clone, Copy, PartialEq)]
pub enum Reconvergence {
    /// After a construct that the whole workgroup entered together. Core Vulkan promises no more.
    Workgroup,
    /// After one that the whole subgroup entered together: `SubgroupUniformControlFlowKHR`.
    Subgroup,
    /// After every construct, for whichever lanes entered it together: `MaximallyReconvergesKHR`.
    Maximal,
}
use Reconvergence::*;

impl Reconvergence {
    pub fn offered_by(target: &Target) -> Reconvergence {
        let has = |capability| target.capabilities.contains(&capability);
        if has(Capability::MaximalReconvergence) || has(Capability::AlwaysReconverges) {
            Maximal
        } else if has(Capability::SubgroupUniformControlFlow) {
            Subgroup
        } else {
            Workgroup
        }
    }

    pub fn includes(self, other: Reconvergence) -> bool {
        self == other || self == Maximal || other == Workgroup
    }

    /// What it takes to hold a warp together in control flow that is uniform only for that warp.
    fn of_one_warp(subgroups: Subgroups, warp_size: u32) -> Reconvergence {
        let holds_several_warps = subgroups.size > warp_size;
        if holds_several_warps { Maximal } else { Subgroup }
    }

    /// The threads that must reach each warp instruction together, if this is all that the target has.
    pub(super) fn level(self, subgroups: Subgroups, warp_size: u32) -> Level {
        if self.includes(Self::of_one_warp(subgroups, warp_size)) {
            Level::Warp(warp_size)
        } else {
            Level::Block
        }
    }

    /// What will do for a kernel that is about to be packed.
    pub(super) fn for_warps(f: &mut Function, subgroups: Subgroups, warp_size: u32) -> Reconvergence {
        let meets_lanes = |op: Op| op == Op::Lockstep || op.is_warp();
        if f.contains(meets_lanes) {
            let uniformity = Uniformity::new(f, Level::Warp(warp_size));
            if is_in_divergent_code(f, &uniformity, meets_lanes) {
                return Maximal;
            }
        }
        Self::of_one_warp(subgroups, warp_size)
    }

    /// A packed kernel needs no mode if the whole block reaches all its subgroup operations together.
    pub fn unless_block_is_uniform(self, f: &Function) -> Reconvergence {
        let needs_subgroup = |op: Op| match op.class() {
            Class::Subgroup | Class::Matrix | Class::Warp => true,
            Class::Synchronisation => !matches!(op, Op::Barrier | Op::Fence(_)),
            Class::Floating | Class::Move | Class::Arithmetic | Class::Access | Class::Marker => false,
        };
        let may_diverge =
            f.contains(needs_subgroup) && is_in_divergent_code(f, &Uniformity::of_block(), needs_subgroup);
        if may_diverge { self } else { Workgroup }
    }
}

/// Whether an instruction that passes the test lies where threads may have parted.
fn is_in_divergent_code(f: &Function, uniformity: &Uniformity, test: impl Fn(Op) -> bool) -> bool {
    let divergent: Vec<_> = uniformity.divergence(f, &Cfg::new(f)).blocks.iter().collect();
    f.any_in(&divergent, test)
}
