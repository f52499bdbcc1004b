//! Runs a dispatch. A few workgroups are resident at a time, and their subgroups take turns of random length.

mod access;
mod execute;
mod flow;
mod global;
mod matrix;
mod registers;
mod subgroup;
mod workgroup;

use fastrand::Rng;

pub use global::GlobalMemory;

use crate::descriptors::Descriptors;
use crate::model::{Agents, Joins, Releases};
use crate::program::Program;
use crate::settings::Races;
use crate::stop::{Fault, Result, fault};
use workgroup::Workgroup;

/// Bounds the memory that registers take. At least two workgroups are resident, however large.
const RESIDENT_INVOCATIONS: u32 = 1024;

/// A bit for each invocation of a subgroup.
type Mask = u64;

/// The positions of a mask's bits, lowest first.
fn lanes(mut mask: Mask) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then_some(mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

pub struct Dispatch<'a> {
    pub program: &'a Program,
    /// The lanes of a subgroup, up to 64.
    pub width: u32,
    pub descriptors: Option<&'a Descriptors>,
    pub push_constants: &'a [u8],
    pub base: [u32; 3],
    pub count: [u32; 3],
}

impl Dispatch<'_> {
    fn check_descriptors(&self) -> Result {
        let Some(descriptors) = self.descriptors else { return Ok(()) };
        let name = |Fault(reason)| Fault(format!("`{}`: {reason}", self.program.name));
        descriptors.check(&self.program.bindings).map_err(name)
    }
}

/// What the dispatches of one submission share.
pub struct Machine<'a> {
    pub global: GlobalMemory<'a>,
    pub random: &'a mut Rng,
    pub races: Races,
    /// The instructions that subgroups have executed, and the number at which the watchdog bites.
    pub steps: u64,
    pub watchdog: u64,
    /// The SPIR-V instructions that they have executed, if those are counted.
    pub counted: u64,
    pub joins: Joins,
}

impl Machine<'_> {
    pub fn run(&mut self, dispatch: &Dispatch) -> Result {
        dispatch.check_descriptors()?;
        let workgroups: u64 = dispatch.count.iter().map(|&count| u64::from(count)).product();
        let invocations: u32 = dispatch.program.workgroup_size.iter().product();
        let agents = self.number_invocations(workgroups, invocations, dispatch.width)?;
        // Clocks count the invocations of one dispatch.
        self.joins = Joins::default();
        self.global.releases = Releases::default();
        let mut waiting = shuffled(workgroups, self.random);

        let room = (RESIDENT_INVOCATIONS / invocations).clamp(2, 8) as usize;
        let mut resident = Vec::new();
        for index in waiting.by_ref().take(room) {
            let mut workgroup = Workgroup::new(dispatch);
            workgroup.start(index, dispatch, agents, self.random);
            resident.push(workgroup);
        }
        while !resident.is_empty() {
            let chosen = self.random.usize(..resident.len());
            let has_ended = resident[chosen].take_turn(dispatch, self)?;
            self.check_watchdog()?;
            if has_ended {
                match waiting.next() {
                    Some(index) => resident[chosen].start(index, dispatch, agents, self.random),
                    None => drop(resident.swap_remove(chosen)),
                }
            }
        }
        // The host has gone on meanwhile.
        dispatch.check_descriptors()
    }

    pub fn check_watchdog(&self) -> Result {
        if self.steps > self.watchdog {
            return fault(format_args!("the watchdog has ended a submission that ran too long"));
        }
        Ok(())
    }

    fn number_invocations(&mut self, workgroups: u64, invocations: u32, width: u32) -> Result<Agents> {
        let padded = invocations.max(width).next_power_of_two();
        let first = (u64::from(self.global.last_agent) + 1).next_multiple_of(padded.into());
        let last = u128::from(first) + u128::from(workgroups) * u128::from(padded);
        let Ok(last) = u32::try_from(last) else {
            return fault(format_args!("more than 2^32 invocations between two barriers are not simulated"));
        };
        self.global.last_agent = last;
        Ok(Agents { first: first as u32, last, subgroup_bits: width.ilog2(), workgroup_bits: padded.ilog2() })
    }
}

/// The numbers below `count`, from a random start in steps of a large prime. Vulkan promises workgroups no order.
fn shuffled(count: u64, random: &mut Rng) -> impl Iterator<Item = u64> + use<> {
    const PRIMES: [u64; 3] = [4_294_967_311, 4_294_967_357, 4_294_967_371];
    let start = random.u64(..count.max(1));
    let stride = PRIMES[random.usize(..PRIMES.len())] % count.max(1);
    (0..count).map(move |index| (start + index * stride) % count)
}
