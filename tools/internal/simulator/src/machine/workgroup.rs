//! A workgroup: its subgroups, its memory and its barrier.

use fastrand::Rng;
use rspirv::spirv::BuiltIn;
use rustc_hash::FxHashMap;

use super::execute::Turn;
use super::flow::{Flow, Path};
use super::registers::Registers;
use super::subgroup::reach;
use super::{Dispatch, Machine, Mask};
use crate::arithmetic::ones;
use crate::model::{self, Agent, Agents, Location, Ordering, Releases, Scope};
use crate::program::{Extent, Reconvergence};
use crate::stop::{Fault, Result, fault, unknown};

pub struct Workgroup {
    id: [u32; 3],
    subgroups: Vec<Subgroup>,
    shared: Shared,
}

/// What the subgroups of a workgroup have in common.
pub struct Shared {
    pub bytes: Vec<u8>,
    /// One for every `grain` bytes.
    pub locations: Vec<Location>,
    pub grain: usize,
    pub releases: Releases,
    /// For each instance of a branch, where all lanes that have passed it went. It is `None` if they differ.
    pub decisions: FxHashMap<(Path, usize), Option<usize>>,
}

pub struct Subgroup {
    pub lanes: Mask,
    pub registers: Registers,
    pub flow: Flow,
    /// The private memory of each lane in turn.
    pub private: Vec<u8>,
    pub agents: Vec<Agent>,
    /// The semantics of the workgroup barrier that it waits at.
    pub barrier: Option<Ordering>,
}

impl Workgroup {
    pub fn new(dispatch: &Dispatch) -> Workgroup {
        let (program, width) = (dispatch.program, dispatch.width);
        let invocations: u32 = program.workgroup_size.iter().product();
        let subgroup = |first: u32| {
            let count = width.min(invocations - first);
            Subgroup {
                lanes: ones(count as u8),
                registers: Registers::new(program, count as usize),
                flow: Flow::default(),
                private: vec![0; program.private_bytes * count as usize],
                agents: Vec::new(),
                barrier: None,
            }
        };
        let shared = Shared {
            bytes: vec![0; program.shared_bytes],
            locations: vec![Location::default(); program.shared_bytes.div_ceil(program.shared_grain)],
            grain: program.shared_grain,
            releases: Releases::default(),
            decisions: FxHashMap::default(),
        };
        Workgroup {
            id: [0; 3],
            subgroups: (0..invocations).step_by(width as usize).map(subgroup).collect(),
            shared,
        }
    }

    /// Becomes the workgroup at an index of the dispatch. Its memory starts as noise.
    pub fn start(&mut self, index: u64, dispatch: &Dispatch, agents: Agents, random: &mut Rng) {
        let program = dispatch.program;
        let place = unflatten(index, dispatch.count);
        self.id = [0, 1, 2].map(|axis| dispatch.base[axis] + place[axis]);
        random.fill(&mut self.shared.bytes);
        self.shared.locations.fill(Location::default());
        self.shared.releases = Releases::default();
        self.shared.decisions.clear();

        let (count, invocations) =
            (self.subgroups.len() as u32, program.workgroup_size.iter().product::<u32>());
        for (number, subgroup) in (0..).zip(&mut self.subgroups) {
            let first = agents.first + ((index as u32) << agents.workgroup_bits) + number * dispatch.width;
            subgroup.agents.clear();
            subgroup
                .agents
                .extend((0..subgroup.lanes.count_ones()).map(|lane| Agent::new(first + lane, agents)));
            subgroup.flow.start(program.places[program.entry as usize], subgroup.lanes);
            random.fill(&mut subgroup.private);
            for lane in 0..subgroup.lanes.count_ones() {
                // Vulkan does not say how subgroups lie in a workgroup, so they lie backwards.
                let local = invocations - 1 - (number * dispatch.width + lane);
                let local_id = unflatten(local.into(), program.workgroup_size);
                let global_id = [0, 1, 2].map(|axis| {
                    self.id[axis].wrapping_mul(program.workgroup_size[axis]).wrapping_add(local_id[axis])
                });
                let mask = |lanes: Mask| [lanes as u32, (lanes >> 32) as u32, 0, 0];
                for &(built_in, offset) in &program.built_ins {
                    let words: &[u32] = match built_in {
                        BuiltIn::LocalInvocationId => &local_id,
                        BuiltIn::LocalInvocationIndex => &[local],
                        BuiltIn::GlobalInvocationId => &global_id,
                        BuiltIn::WorkgroupId => &self.id,
                        BuiltIn::NumWorkgroups => &dispatch.count,
                        BuiltIn::SubgroupId => &[number],
                        BuiltIn::NumSubgroups => &[count],
                        BuiltIn::SubgroupLocalInvocationId => &[lane],
                        BuiltIn::SubgroupSize => &[dispatch.width],
                        BuiltIn::SubgroupEqMask => &mask(1 << lane),
                        BuiltIn::SubgroupLtMask => &mask(reach(Extent::Exclusive, lane as usize)),
                        BuiltIn::SubgroupLeMask => &mask(reach(Extent::Inclusive, lane as usize)),
                        _ => unknown(format_args!("the built-in {built_in:?}")),
                    };
                    let start = lane as usize * program.private_bytes + offset;
                    for (place, word) in subgroup.private[start..].chunks_mut(4).zip(words) {
                        place.copy_from_slice(&word.to_le_bytes());
                    }
                }
            }
        }
    }

    /// Runs one of its subgroups for a while. Tells whether all have ended.
    pub fn take_turn(&mut self, dispatch: &Dispatch, machine: &mut Machine) -> Result<bool> {
        let (name, id) = (&dispatch.program.name, self.id);
        self.advance(dispatch, machine)
            .map_err(|Fault(reason)| Fault(format!("`{name}`, workgroup {id:?}: {reason}")))
    }

    fn advance(&mut self, dispatch: &Dispatch, machine: &mut Machine) -> Result<bool> {
        let is_ready = |subgroup: &&mut Subgroup| subgroup.flow.active != 0 && subgroup.barrier.is_none();
        let ready = self.subgroups.iter_mut().filter(is_ready).count();
        if ready == 0 {
            let Some(ordering) = self.subgroups.iter().find_map(|subgroup| subgroup.barrier) else {
                return Ok(true);
            };
            self.pass_barrier(ordering, dispatch, machine)?;
            return Ok(false);
        }
        let subgroup = self.subgroups.iter_mut().filter(is_ready).nth(machine.random.usize(..ready));
        let subgroup = subgroup.expect("so many are ready");
        // Short turns interleave finely, and long ones let a subgroup get far ahead.
        let length = 1 << machine.random.u32(..14);
        Turn { subgroup, shared: &mut self.shared, dispatch, machine }.run(length)?;
        Ok(false)
    }

    fn pass_barrier(&mut self, ordering: Ordering, dispatch: &Dispatch, machine: &mut Machine) -> Result {
        let first = &self.subgroups[0].flow;
        if self
            .subgroups
            .iter()
            .any(|subgroup| subgroup.flow.active != subgroup.lanes || subgroup.flow.next != first.next)
        {
            return fault(format_args!("only a part of the workgroup has reached a barrier"));
        }
        let is_uniform =
            first.path.is_some() && self.subgroups.iter().all(|subgroup| subgroup.flow.path == first.path);
        if !is_uniform && dispatch.program.reconvergence != Reconvergence::Maximal {
            return fault(format_args!("a barrier follows control flow that need not have reconverged"));
        }
        self.subgroups.iter_mut().for_each(|subgroup| subgroup.barrier = None);
        self.shared.decisions.clear();
        let mut agents: Vec<_> =
            self.subgroups.iter_mut().flat_map(|subgroup| &mut subgroup.agents).collect();
        model::meet(&mut agents, Scope::Workgroup, ordering, &mut machine.joins);
        Ok(())
    }
}

/// A place in a box, with x varying fastest.
fn unflatten(index: u64, size: [u32; 3]) -> [u32; 3] {
    let [x, y, _] = size.map(u64::from);
    [index % x, index / x % y, index / x / y].map(|place| place as u32)
}
