//! Loads, stores and atomics, under the memory model.

use super::execute::Turn;
use super::{Mask, lanes};
use crate::memory::Binding;
use crate::model::{Agent, Class, Kind, Location, Race, Releases, Sharing};
use crate::program::{Access, Atomic, AtomicOp, Register, Space, split_bound_pointer};
use crate::settings::Races;
use crate::stop::{Result, fault};

/// The bytes of one access to memory that invocations share, and what the model remembers of them.
pub struct Cells<'a> {
    pub bytes: &'a mut [u8],
    /// One for each word, or for each of its parts.
    pub locations: &'a mut [Location],
    pub releases: &'a mut Releases,
    pub class: Class,
}

fn number(bytes: &[u8]) -> u64 {
    match *bytes {
        [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
        _ => bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)),
    }
}

fn set(bytes: &mut [u8], value: u64) {
    bytes.iter_mut().zip(value.to_le_bytes()).for_each(|(byte, new)| *byte = new);
}

impl Cells<'_> {
    /// Each location with its position in the value, and its bytes.
    fn parts(&mut self) -> impl Iterator<Item = (usize, &mut Location, &mut [u8])> {
        let size = self.bytes.len() / self.locations.len();
        let parts = self.locations.iter_mut().zip(self.bytes.chunks_mut(size)).enumerate();
        parts.map(move |(index, (location, bytes))| (8 * size * index, location, bytes))
    }

    /// What a read sees, and the race that makes that differ from what was last written.
    fn read(&mut self, agent: &Agent, sharing: Sharing) -> (u64, Option<Race>) {
        let (class, mut value, mut harmful) = (self.class, 0, None);
        for (position, location, bytes) in self.parts() {
            let mut part = number(bytes);
            if let Some(race) =
                location.read(agent, class, sharing).filter(|_| part != u64::from(location.stale))
            {
                (part, harmful) = (location.stale.into(), Some(race));
            }
            value |= part << position;
        }
        (value, harmful)
    }

    /// What was there before the last write, if an atomic load may still see that.
    fn earlier(&mut self, agent: &Agent) -> Option<u64> {
        let class = self.class;
        let part = |(position, location, _): (_, &mut Location, _)| {
            location.may_lag(agent, class).then_some(u64::from(location.stale) << position)
        };
        self.parts().map(part).sum()
    }

    /// With `Races::Report`, gives the race of a write that changes the value.
    fn write(&mut self, agent: &Agent, sharing: Sharing, value: u64, races: Races) -> Option<Race> {
        let (class, mut harmful) = (self.class, None);
        for (position, location, bytes) in self.parts() {
            let old = number(bytes);
            set(bytes, value >> position);
            if races == Races::Report && number(bytes) != old {
                harmful = harmful.or(location.race_with_write(agent, class, sharing));
            }
            location.write(agent, sharing, old as u32);
        }
        harmful
    }
}

/// Ends in a fault if races are reported, and there is one.
fn judge(race: Option<Race>, races: Races, verb: &str, access: Access, address: u64) -> Result {
    let Some(Race { kind, sharing, distance }) = race.filter(|_| races == Races::Report) else {
        return Ok(());
    };
    if [sharing, access.sharing].contains(&Sharing::ReadOnly) {
        return fault(format_args!("the dispatch writes {address:#x}, which it also reads as NonWritable"));
    }
    let earlier = if kind == Kind::Write { "write" } else { "read" };
    fault(format_args!(
        "a data race in {:?} memory at {address:#x}: a {:?} {verb} is not ordered after a {sharing:?} {earlier} \
         of another invocation in the {distance:?}",
        access.space, access.sharing
    ))
}

/// Where one lane accesses memory that invocations share.
#[derive(Clone, Copy)]
struct Target<'a> {
    /// A device address, or an offset in workgroup memory.
    address: u64,
    /// The buffer, if a descriptor names it.
    described: Option<&'a Binding>,
}

/// The cells of a target, borrowing only the fields of a turn that hold them.
macro_rules! cells {
    ($turn:expr, $access:expr, $target:expr) => {
        match $access.space {
            Space::Global | Space::Bound => {
                $turn.machine.global.cells($target.address, $access.bytes.into(), $target.described)?
            }
            _ => $turn.shared.cells($target.address, $access.bytes.into())?,
        }
    };
}

impl super::workgroup::Shared {
    fn cells(&mut self, address: u64, count: usize) -> Result<Cells<'_>> {
        let range = within(address, count, self.bytes.len(), Space::Shared)?;
        Ok(Cells {
            locations: &mut self.locations[range.start / self.grain..range.end / self.grain],
            bytes: &mut self.bytes[range],
            releases: &mut self.releases,
            class: Class::Workgroup,
        })
    }
}

fn within(address: u64, count: usize, size: usize, space: Space) -> Result<std::ops::Range<usize>> {
    if address + count as u64 > size as u64 {
        return fault(format_args!("an access is outside its array in {space:?} memory"));
    }
    Ok(address as usize..address as usize + count)
}

impl<'a> Turn<'a, '_> {
    fn address(&self, access: Access, lane: usize) -> Result<u64> {
        let pointer = self.subgroup.registers.of(access.pointer)[lane].get();
        let align = if access.space.is_global() { access.align.max(access.bytes.into()) } else { 1 };
        if pointer & u64::from(align - 1) != 0 {
            return fault(format_args!("the address {pointer:#x} is no multiple of {align}"));
        }
        Ok(pointer.wrapping_add(access.offset.into()))
    }

    fn target(&self, access: Access, lane: usize) -> Result<Target<'a>> {
        let address = self.address(access, lane)?;
        if access.space != Space::Bound {
            return Ok(Target { address, described: None });
        }
        let (binding, offset) = split_bound_pointer(address);
        let Some(descriptor) = self.dispatch.descriptors.and_then(|set| set.get(binding)) else {
            return fault(format_args!("an index into a storage buffer is negative, or outside its array"));
        };
        if offset + u64::from(access.bytes) > descriptor.range {
            return fault(format_args!(
                "{} bytes at {offset} are outside binding {binding}, whose range is {}",
                access.bytes, descriptor.range
            ));
        }
        let address = descriptor.buffer.address + descriptor.offset + offset;
        Ok(Target { address, described: Some(&descriptor.buffer) })
    }

    fn private(&mut self, access: Access, lane: usize) -> Result<&mut [u8]> {
        let size = self.dispatch.program.private_bytes;
        let range = within(self.address(access, lane)?, access.bytes.into(), size, access.space)?;
        Ok(&mut self.subgroup.private[lane * size..][range])
    }

    /// The active lanes from a random one on, since nothing orders their writes.
    fn in_some_order(&mut self) -> impl Iterator<Item = usize> + use<> {
        let later = Mask::MAX << self.machine.random.u32(..self.dispatch.width);
        lanes(self.subgroup.flow.active & later).chain(lanes(self.subgroup.flow.active & !later))
    }

    pub fn load(&mut self, to: Register, access: Access) -> Result {
        for lane in lanes(self.subgroup.flow.active) {
            let value = match access.space {
                Space::Private => number(self.private(access, lane)?),
                Space::PushConstants => {
                    let pushed = self.dispatch.push_constants;
                    number(
                        &pushed[within(
                            self.address(access, lane)?,
                            access.bytes.into(),
                            pushed.len(),
                            access.space,
                        )?],
                    )
                }
                Space::Global | Space::Bound | Space::Shared => {
                    let target = self.target(access, lane)?;
                    let (value, race) =
                        cells!(self, access, target).read(&self.subgroup.agents[lane], access.sharing);
                    judge(race, self.machine.races, "read", access, target.address)?;
                    value
                }
            };
            self.subgroup.registers.of(to)[lane].set(value);
        }
        Ok(())
    }

    pub fn store(&mut self, from: Register, access: Access) -> Result {
        for lane in self.in_some_order() {
            let value = self.subgroup.registers.of(from)[lane].get();
            if access.space == Space::Private {
                set(self.private(access, lane)?, value);
                continue;
            }
            let (target, races) = (self.target(access, lane)?, self.machine.races);
            let race =
                cells!(self, access, target).write(&self.subgroup.agents[lane], access.sharing, value, races);
            judge(race, races, "write", access, target.address)?;
        }
        Ok(())
    }

    pub fn atomic(&mut self, atomic: &Atomic) -> Result {
        self.in_some_order().try_for_each(|lane| self.atomic_in_lane(atomic, lane))
    }

    fn atomic_in_lane(&mut self, atomic: &Atomic, lane: usize) -> Result {
        let &Atomic { op, access, mut ordering, to, operand } = atomic;
        let target = self.target(access, lane)?;
        let (address, races) = (target.address, self.machine.races);
        let register = |register| &self.subgroup.registers.of(register)[lane];
        let (agent, joins) = (&mut self.subgroup.agents[lane], &mut self.machine.joins);
        let mut cells = cells!(self, access, target);

        let mut new = Some(register(operand).get());
        if matches!(op, AtomicOp::Store) {
            agent.end_release_sequences(address, cells.releases);
        } else {
            let lags = matches!(op, AtomicOp::Load) && self.machine.random.bool();
            let earlier = lags.then(|| cells.earlier(agent)).flatten();
            let (old, race) =
                earlier.map_or_else(|| cells.read(agent, access.sharing), |earlier| (earlier, None));
            judge(race, races, "read", access, address)?;
            new = match op {
                AtomicOp::Store | AtomicOp::Exchange => new,
                AtomicOp::Integer(op) => op.apply(8 * access.bytes, old, register(operand).get()),
                AtomicOp::Float(add) => {
                    Some(add.apply([old, register(operand).get(), 0], self.machine.random))
                }
                AtomicOp::CompareExchange { expected, .. } if old == register(expected).get() => new,
                AtomicOp::CompareExchange { on_failure, .. } => {
                    ordering = on_failure;
                    None
                }
                AtomicOp::Load => None,
            };
            register(to).set(old);
            agent.after_atomic_read(address, ordering, cells.releases, joins);
        }
        if let Some(new) = new {
            judge(cells.write(agent, access.sharing, new, races), races, "write", access, address)?;
            agent.after_atomic_write(address, ordering, cells.releases, joins);
        }
        Ok(())
    }
}
