//! Operations between the lanes of a subgroup. Each involves only the lanes that are sure to be together.

use super::execute::Turn;
use super::{Mask, lanes};
use crate::arithmetic::ones;
use crate::model::{self, Ordering, Scope};
use crate::program::{Combination, Combiner, Extent, LaneChoice, Reconvergence, Register};
use crate::stop::{Result, fault};

/// The lanes that a lane's result depends on, if they are active.
pub fn reach(extent: Extent, lane: usize) -> Mask {
    match extent {
        Extent::All => Mask::MAX,
        Extent::Inclusive => ones(lane as u8 + 1),
        Extent::Exclusive => ones(lane as u8 + 1) >> 1,
        Extent::Cluster(size) => ones(size) << (lane - lane % usize::from(size)),
    }
}

impl Turn<'_, '_> {
    /// The lanes that are sure to execute this instruction together with one that does.
    pub fn tangle(&self, lane: usize) -> Mask {
        let flow = &self.subgroup.flow;
        let is_secured = flow.path.is_some() || self.dispatch.program.reconvergence == Reconvergence::Maximal;
        if is_secured { flow.active } else { 1 << lane }
    }

    pub fn shuffle(
        &mut self,
        to: Register,
        value: Register,
        operand: Register,
        choice: LaneChoice,
    ) -> Result {
        let [to, value, operand] = [to, value, operand].map(|register| self.subgroup.registers.of(register));
        for lane in lanes(self.subgroup.flow.active) {
            let (tangle, given) = (self.tangle(lane), operand[lane].get());
            let first = tangle.trailing_zeros() as usize;
            let source = match choice {
                LaneChoice::UniformIndex if given != operand[first].get() => {
                    return fault(format_args!("the lane of a broadcast is not uniform"));
                }
                LaneChoice::Index | LaneChoice::UniformIndex => given,
                LaneChoice::Xor => lane as u64 ^ given,
                LaneChoice::Below => (lane as u64).wrapping_sub(given),
                LaneChoice::Above => (lane as u64).saturating_add(given),
                LaneChoice::First => first as u64,
            };
            let takes_part = source < 64 && tangle >> source & 1 != 0;
            to[lane].set(if takes_part { value[source as usize].get() } else { self.machine.random.u64(..) });
        }
        Ok(())
    }

    pub fn combine(&mut self, &Combination { combiner, identity, extent, to, value }: &Combination) {
        let [to, value] = [to, value].map(|register| self.subgroup.registers.of(register));
        let mut last = (0, identity);
        for lane in lanes(self.subgroup.flow.active) {
            let members = self.tangle(lane) & reach(extent, lane);
            if members != last.0 {
                let random = &mut *self.machine.random;
                let mut terms: Vec<_> = lanes(members).map(|member| value[member].get()).collect();
                // Vulkan promises no order.
                random.shuffle(&mut terms);
                let result = terms.into_iter().reduce(|a, b| match combiner {
                    Combiner::Integer(op, bits) => {
                        op.apply(bits, a, b).expect("it has a result for all operands")
                    }
                    Combiner::Float(operation) => operation.apply([a, b, b], random),
                });
                last = (members, result.unwrap_or(identity));
            }
            to[lane].set(last.1);
        }
    }

    pub fn subgroup_barrier(&mut self, ordering: Ordering) {
        let mut left = self.subgroup.flow.active;
        while left != 0 {
            let tangle = self.tangle(left.trailing_zeros() as usize);
            let agents = self.subgroup.agents.iter_mut().enumerate();
            let mut meeting: Vec<_> =
                agents.filter(|(lane, _)| tangle >> lane & 1 != 0).map(|(_, agent)| agent).collect();
            model::meet(&mut meeting, Scope::Subgroup, ordering, &mut self.machine.joins);
            left &= !tangle;
        }
    }
}
