//! What an address points to. The manual's section is "Generic Addressing".

use ptxvk_ptx::{Access, Order, Scope, Space};

use crate::launch::Launch;
use crate::memory::{LOCAL_WINDOW, PARAMETERS, SHARED_WINDOW, WINDOW_BYTES};
use crate::words::low;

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

/// One access, as a thread makes it.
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
        let bits = if is_pointer { launch.module.address_bits } else { 32 };
        let address = low(base.wrapping_add_signed(access.offset), bits);
        let (space, address) = match access.space {
            None if is_in_space(launch, Space::Shared, address) => (Space::Shared, address - SHARED_WINDOW),
            None if is_in_space(launch, Space::Local, address) => (Space::Local, address - LOCAL_WINDOW),
            Some(Space::Param) if address < PARAMETERS.start => (Space::Local, address),
            space => (space.unwrap_or(Space::Global), address),
        };
        Location { space, address }
    }
}

impl Touch {
    /// Compilers read the members of a packed parameter wherever those are.
    pub fn is_aligned(self) -> bool {
        self.location.address.is_multiple_of(self.count as u64) || self.access.space == Some(Space::Param)
    }
}

/// What makes an address in a space generic.
fn window(space: Space, address: u64) -> u64 {
    match space {
        Space::Shared => SHARED_WINDOW,
        Space::Local => LOCAL_WINDOW,
        Space::Param if address < PARAMETERS.start => LOCAL_WINDOW,
        Space::Param | Space::Global | Space::Const => 0,
    }
}

/// `cvta`
pub fn to_generic(space: Space, address: u64) -> u64 {
    address.wrapping_add(window(space, address))
}

/// `cvta.to`
pub fn from_generic(space: Space, pointer: u64) -> u64 {
    pointer.wrapping_sub(window(space, pointer.wrapping_sub(LOCAL_WINDOW)))
}

/// `isspacep`
pub fn is_in_space(launch: &Launch, space: Space, pointer: u64) -> bool {
    match space {
        Space::Shared | Space::Local => pointer.wrapping_sub(window(space, 0)) < WINDOW_BYTES,
        Space::Param => pointer.wrapping_sub(PARAMETERS.start) < launch.parameter_bytes,
        Space::Const => launch.program.addresses.iter().any(|(&id, &start)| {
            let variable = &launch.module.variables[id];
            variable.space == Space::Const && (start..start + variable.size).contains(&pointer)
        }),
        Space::Global => {
            let others = [Space::Shared, Space::Local, Space::Const];
            !others.into_iter().any(|other| is_in_space(launch, other, pointer))
        }
    }
}
