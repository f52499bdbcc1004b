//! Barriers and fences.
//!
//! PTX's order plain accesses. Vulkan's order only those marked non-private, in the storage classes that they name,
//! and only if they also make writes available and visible. GLSL450's order whatever is coherent.

use rspirv::dr::Operand;
use rspirv::spirv::{self as spv, MemorySemantics as Semantics, Op as Spv};

use super::Emitter;
use super::module::{WORD, ids};
use crate::Capability;
use crate::analysis::BarrierSemantics;
use crate::ir::Value;
use crate::ptx::{Order, Scope};

const BUFFERS: Semantics = Semantics::UNIFORM_MEMORY;
const WORKGROUP: Semantics = Semantics::WORKGROUP_MEMORY;
const ACQUIRE: Semantics = Semantics::ACQUIRE.union(Semantics::MAKE_VISIBLE);
const RELEASE: Semantics = Semantics::RELEASE.union(Semantics::MAKE_AVAILABLE);
const ACQUIRE_RELEASE: Semantics =
    Semantics::ACQUIRE_RELEASE.union(Semantics::MAKE_AVAILABLE).union(Semantics::MAKE_VISIBLE);

impl Emitter<'_> {
    pub(super) fn scope(&mut self, scope: Scope) -> Operand {
        let scope = match scope {
            Scope::Block => spv::Scope::Workgroup,
            // A kernel runs on one queue, and in Vulkan's model that scope needs no further feature.
            Scope::Cluster | Scope::Device if self.module.has_vulkan_memory_model() => {
                spv::Scope::QueueFamily
            }
            Scope::Cluster | Scope::Device => spv::Scope::Device,
        };
        Operand::IdScope(self.module.word(scope as u32))
    }

    fn semantics(&mut self, mut semantics: Semantics) -> Operand {
        if !self.module.has_vulkan_memory_model() {
            semantics.remove(Semantics::MAKE_AVAILABLE | Semantics::MAKE_VISIBLE);
        }
        Operand::IdMemorySemantics(self.module.word(semantics.bits()))
    }

    /// The semantics of an atomic.
    pub(super) fn order(&mut self, order: Order) -> Operand {
        self.semantics(match order {
            // Fences stand beside it there, as in GLSL.
            _ if !self.module.has_vulkan_memory_model() => Semantics::empty(),
            Order::Acquire => ACQUIRE | BUFFERS | WORKGROUP,
            Order::Release => RELEASE | BUFFERS | WORKGROUP,
            Order::AcquireRelease => ACQUIRE_RELEASE | BUFFERS | WORKGROUP,
            Order::Volatile => Semantics::VOLATILE,
            Order::Weak | Order::ReadOnly | Order::Relaxed => Semantics::empty(),
        })
    }

    /// A wider reach is given by fences: lavapipe 22 does not wait at a barrier that has it itself.
    pub(super) fn barrier(&mut self, barrier: Value) {
        let workgroup = self.scope(Scope::Block);
        if self.ordering.barriers_reach_device {
            self.fence(Scope::Device);
        }
        self.control_barrier(workgroup.clone(), workgroup, self.semantics_of(barrier));
        if self.ordering.barriers_reach_device {
            self.fence(Scope::Device);
        }
    }

    pub(super) fn subgroup_barrier(&mut self, barrier: Value) {
        let subgroup = self.subgroup_scope();
        let reach =
            self.scope(if self.ordering.barriers_reach_device { Scope::Device } else { Scope::Block });
        self.control_barrier(subgroup, reach, self.semantics_of(barrier));
    }

    fn semantics_of(&self, barrier: Value) -> Semantics {
        match self.ordering.semantics_of(barrier) {
            BarrierSemantics::WorkgroupMemory => ACQUIRE_RELEASE | WORKGROUP,
            BarrierSemantics::Loads => Semantics::ACQUIRE_RELEASE | BUFFERS | WORKGROUP,
            BarrierSemantics::Everything => ACQUIRE_RELEASE | BUFFERS | WORKGROUP,
        }
    }

    /// Orders shared and control memory alone, and within the subgroup alone, so that no access to a buffer is waited for.
    pub(super) fn lockstep(&mut self) {
        let subgroup = self.subgroup_scope();
        let is_in_scratch = self.interface.shared_in_scratch || self.f.control.in_scratch;
        let class = if is_in_scratch { BUFFERS | WORKGROUP } else { WORKGROUP };
        self.control_barrier(subgroup.clone(), subgroup, ACQUIRE_RELEASE | class);
    }

    fn control_barrier(&mut self, waits_for: Operand, reach: Operand, semantics: Semantics) {
        // Before Metal 3.2, SPIRV-Cross drops a barrier that directly follows a fence. Any instruction parts the two.
        if self.code.last().is_some_and(|last| last.class.opcode == Spv::MemoryBarrier) {
            let zero = self.module.word(0);
            self.op(Spv::CopyObject, WORD, ids([zero]));
        }
        let semantics = self.semantics(semantics);
        self.effect(Spv::ControlBarrier, vec![waits_for, reach, semantics]);
    }

    pub(super) fn fence(&mut self, scope: Scope) {
        if self.relied_on.contains(&Capability::NeedsNoFences) {
            return;
        }
        let operands = vec![self.scope(scope), self.semantics(ACQUIRE_RELEASE | BUFFERS | WORKGROUP)];
        self.effect(Spv::MemoryBarrier, operands);
    }
}
