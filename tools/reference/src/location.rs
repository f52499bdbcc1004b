//! What an address points to. The manual's section is "Generic Addressing".

use ptxvk_ptx::{Access, Order, RANK_SHIFT, Scope, Space};

use crate::launch::Launch;
use crate::memory::{LOCAL_WINDOW, PARAMETERS, SHARED_WINDOW, WINDOW_BYTES};
use crate::thread::Thread;
use crate::words::low;

/// The window of shared memory in a cluster of several blocks, which does not fit beside that of local memory.
const CLUSTER_WINDOW: u64 = 0x5050 << 48;
/// Lies past all shared memory, and leaves the low word of an address as it is.
const NOWHERE: u64 = 1 << 32;

/// A plain access through a generic pointer.
pub const PLAIN: Access = Access { space: None, offset: 0, order: Order::Weak, scope: Scope::Device };

/// An offset in the cluster's shared memory or in local memory, or else a global address. Its space is never
/// [`Space::Cluster`].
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
    pub fn new(launch: &Launch, thread: &Thread, access: Access, base: u64) -> Location {
        let is_pointer = matches!(access.space, None | Some(Space::Global));
        let bits = if is_pointer { launch.module.address_bits } else { 32 };
        let address = low(base.wrapping_add_signed(access.offset), bits);
        let (space, address) = match access.space {
            None if is_in_space(launch, thread, Space::Cluster, address) => {
                (Space::Shared, in_cluster(launch, from_generic(launch, Space::Cluster, address)))
            }
            Some(Space::Cluster) => (Space::Shared, in_cluster(launch, address)),
            Some(Space::Shared) => (Space::Shared, in_own_block(launch, thread, address)),
            None if is_in_space(launch, thread, Space::Local, address) => {
                (Space::Local, address - LOCAL_WINDOW)
            }
            Some(Space::Param) if address < PARAMETERS.start => (Space::Local, address),
            space => (space.unwrap_or(Space::Global), address),
        };
        Location { space, address }
    }
}

/// Where a shared address, which has the rank of its block, is in the cluster's memory.
fn in_cluster(launch: &Launch, address: u64) -> u64 {
    let rank = address >> RANK_SHIFT;
    let offset = low(address, RANK_SHIFT);
    if launch.cluster_blocks() == 1 {
        address
    } else if rank < launch.cluster_blocks() as u64 && offset < launch.shared_stride() {
        rank * launch.shared_stride() + offset
    } else {
        NOWHERE + offset
    }
}

/// The same for one that must be the thread's own block's. It may have lost its rank, as in a matrix descriptor.
fn in_own_block(launch: &Launch, thread: &Thread, address: u64) -> u64 {
    let own_rank = thread.rank as u64;
    match address >> RANK_SHIFT {
        0 => in_cluster(launch, address | own_rank << RANK_SHIFT),
        rank if rank == own_rank || launch.cluster_blocks() == 1 => in_cluster(launch, address),
        _ => NOWHERE + address,
    }
}

impl Touch {
    /// Compilers read the members of a packed parameter wherever those are.
    pub fn is_aligned(self) -> bool {
        self.location.address.is_multiple_of(self.count as u64) || self.access.space == Some(Space::Param)
    }
}

/// What makes an address in a space generic.
fn window(launch: &Launch, space: Space, address: u64) -> u64 {
    match space {
        Space::Shared | Space::Cluster if launch.cluster_blocks() > 1 => CLUSTER_WINDOW,
        Space::Shared | Space::Cluster => SHARED_WINDOW,
        Space::Local => LOCAL_WINDOW,
        Space::Param if address < PARAMETERS.start => LOCAL_WINDOW,
        Space::Param | Space::Global | Space::Const => 0,
    }
}

/// `cvta`
pub fn to_generic(launch: &Launch, space: Space, address: u64) -> u64 {
    address.wrapping_add(window(launch, space, address))
}

/// `cvta.to`
pub fn from_generic(launch: &Launch, space: Space, pointer: u64) -> u64 {
    pointer.wrapping_sub(window(launch, space, pointer.wrapping_sub(LOCAL_WINDOW)))
}

/// `isspacep`
pub fn is_in_space(launch: &Launch, thread: &Thread, space: Space, pointer: u64) -> bool {
    // Each block's part of the window is as large as that of local memory.
    let part = || pointer.wrapping_sub(window(launch, space, 0)) / WINDOW_BYTES;
    match space {
        Space::Local => part() == 0,
        Space::Shared => part() == thread.rank as u64,
        Space::Cluster => part() < launch.cluster_blocks() as u64,
        Space::Param => pointer.wrapping_sub(PARAMETERS.start) < launch.parameter_bytes,
        Space::Const => launch.program.addresses.iter().any(|(&id, &start)| {
            let variable = &launch.module.variables[id];
            variable.space == Space::Const && (start..start + variable.size).contains(&pointer)
        }),
        Space::Global => {
            let others = [Space::Cluster, Space::Local, Space::Const];
            !others.into_iter().any(|other| is_in_space(launch, thread, other, pointer))
        }
    }
}
