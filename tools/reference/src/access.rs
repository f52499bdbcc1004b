//! Addresses, loads and stores.

use ptxvk_ptx::{Access, Order, Scope, Space, VariableId};
use smallvec::SmallVec;

use crate::block::Context;
use crate::launch::Launch;
use crate::memory::{LOCAL_WINDOW, PARAMETERS, SHARED_WINDOW, WINDOW_BYTES};
use crate::thread::{Thread, Values};
use crate::{Error, Result, from_bytes, low, put};

/// A plain access through a generic pointer.
pub const PLAIN: Access = Access { space: None, offset: 0, order: Order::Weak, scope: Scope::Device };

/// An offset in shared or local memory, or else a global address.
#[derive(Clone, Copy)]
pub struct Location {
    pub space: Space,
    pub address: u64,
}

/// What an access does to the bytes that it finds.
#[derive(Clone, Copy, PartialEq)]
pub enum Effect {
    Read,
    Write,
    Update,
}

#[derive(Clone, Copy)]
pub struct Touch {
    pub location: Location,
    pub count: usize,
    pub effect: Effect,
    pub access: Access,
}

impl Location {
    pub fn new(launch: &Launch, access: Access, base: u64) -> Location {
        let is_pointer = matches!(access.space, None | Some(Space::Global));
        let address = low(
            base.wrapping_add_signed(access.offset),
            if is_pointer { launch.module.address_bits } else { 32 },
        );
        let (space, address) = match access.space {
            None if is_in_space(launch, Space::Shared, address) => (Space::Shared, address - SHARED_WINDOW),
            None if is_in_space(launch, Space::Local, address) => (Space::Local, address - LOCAL_WINDOW),
            Some(Space::Param) if address < PARAMETERS => (Space::Local, address),
            space => (space.unwrap_or(Space::Global), address),
        };
        Location { space, address }
    }
}

impl Thread {
    pub fn locate_parameter(&self, launch: &Launch, id: VariableId) -> Location {
        Location::new(launch, Access { space: Some(Space::Param), ..PLAIN }, self.address_of(launch, id))
    }

    pub fn bytes<'s>(
        &'s mut self,
        context: &'s mut Context,
        location: Location,
        count: usize,
    ) -> Result<&'s mut [u8]> {
        let Location { space, address } = location;
        let (name, memory) = match space {
            Space::Shared => ("shared", &mut context.shared),
            Space::Local => ("local", &mut self.local),
            _ => return context.machine.memory.bytes(address, count),
        };
        let bytes = memory.get_mut(address as usize..address as usize + count);
        bytes.ok_or_else(|| Error::Fault(format!("{count} bytes at {address} are outside {name} memory")))
    }

    /// Every access of an instruction is made here, at once. Returns the bytes as they were.
    pub fn access(
        &mut self,
        context: &mut Context,
        access: Access,
        base: u64,
        count: usize,
        effect: Effect,
        change: impl FnOnce(&mut [u8]),
    ) -> Result<SmallVec<[u8; 32]>> {
        let location = Location::new(context.launch, access, base);
        let is_aligned = location.address.is_multiple_of(count as u64) || access.space == Some(Space::Param);
        let (machine, touch) = (&mut *context.machine, Touch { location, count, effect, access });
        if let Some(checker) = &mut machine.checker
            && !checker.admits(context.launch, self, &machine.memory, touch, is_aligned)
        {
            return Ok(SmallVec::from_elem(0, count));
        }
        if effect != Effect::Read
            && location.space == Space::Global
            && machine.watched.is_some_and(|watched| watched.wrapping_sub(location.address) < count as u64)
        {
            machine.writer = Some((context.block, self.index));
        }
        if !is_aligned {
            return Err(Error::Fault(format!("{:#x} is not aligned to {count} bytes", location.address)));
        }
        self.spin.has_raced |= access.order.is_strong() && effect != Effect::Write;
        let bytes = self.bytes(context, location, count)?;
        let before = SmallVec::from_slice(bytes);
        change(bytes);
        let changed = bytes
            .iter()
            .zip(&before)
            .rev()
            .fold(0, |changed, (new, old)| changed << 1 | u32::from(new != old));
        let width = context.machine.warp_size;
        context.watch(|checker, launch| checker.access(launch, self, touch, changed, width));
        context.changes += u64::from(changed != 0 && location.space != Space::Local);
        Ok(before)
    }

    /// A vector of `count` elements of `size` bytes.
    pub fn load(
        &mut self,
        context: &mut Context,
        access: Access,
        base: u64,
        size: usize,
        count: usize,
    ) -> Result<Values> {
        Ok(self
            .access(context, access, base, size * count, Effect::Read, |_| {})?
            .chunks(size)
            .map(from_bytes)
            .collect())
    }

    pub fn store(
        &mut self,
        context: &mut Context,
        access: Access,
        base: u64,
        size: usize,
        values: &[u64],
    ) -> Result<()> {
        let write = |bytes: &mut [u8]| {
            bytes.chunks_mut(size).zip(values).for_each(|(place, &value)| put(place, value))
        };
        self.access(context, access, base, size * values.len(), Effect::Write, write).map(drop)
    }

    /// `cp.async`, which the manual allows to be done at once. Whatever it does not read is zeros.
    pub fn copy(
        &mut self,
        context: &mut Context,
        [to, from]: [Access; 2],
        bytes: usize,
        sources: &[u64],
    ) -> Result<()> {
        let size = if sources.get(3).is_some_and(|&ignores| ignores != 0) {
            0
        } else {
            bytes.min(sources[2] as usize)
        };
        let mut data = Values::from_elem(0, bytes);
        let step = 1 << (size | bytes).trailing_zeros();
        for start in (0..size).step_by(step) {
            data[start..][..step].copy_from_slice(&self.load(
                context,
                from,
                sources[1].wrapping_add(start as u64),
                1,
                step,
            )?);
        }
        self.store(context, to, sources[0], 1, &data)
    }
}

/// What makes an address in a space generic.
pub fn window(space: Space, address: u64) -> u64 {
    match space {
        Space::Shared => SHARED_WINDOW,
        Space::Local => LOCAL_WINDOW,
        Space::Param if address < PARAMETERS => LOCAL_WINDOW,
        _ => 0,
    }
}

pub fn is_in_space(launch: &Launch, space: Space, pointer: u64) -> bool {
    match space {
        Space::Shared | Space::Local => pointer.wrapping_sub(window(space, 0)) < WINDOW_BYTES,
        Space::Param => pointer.wrapping_sub(PARAMETERS) < launch.parameter_bytes,
        Space::Const => launch.program.addresses.iter().any(|(&id, &start)| {
            let variable = &launch.module.variables[id];
            variable.space == Space::Const && (start..start + variable.size).contains(&pointer)
        }),
        Space::Global => ![Space::Shared, Space::Local, Space::Const]
            .into_iter()
            .any(|other| is_in_space(launch, other, pointer)),
    }
}
