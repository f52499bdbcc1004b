//! The allocations that a program has, by which its pointers are checked.

use std::collections::BTreeMap;

use crate::driver::{Driver, current, new_handle};
use crate::error::{INVALID_VALUE, Result, require};
use crate::ffi::Handle;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Device,
    Pinned,
    Managed,
    /// These two are freed with their array or their module.
    Array,
    Variable,
}

#[derive(Clone, Copy)]
pub struct Allocation {
    pub kind: Kind,
    pub address: u64,
    pub host: Option<u64>,
    pub bytes: u64,
    /// Its context, or for a variable its module.
    pub owner: Handle,
    pub id: Handle,
}

#[derive(Default)]
pub struct Allocations {
    by_address: BTreeMap<u64, Allocation>,
    /// The device address of each that the host can reach.
    by_host: BTreeMap<u64, u64>,
}

impl Allocations {
    pub fn insert(&mut self, allocation: Allocation) {
        self.by_address.insert(allocation.address, allocation);
        self.by_host.extend(allocation.host.map(|host| (host, allocation.address)));
    }

    pub fn iter(&self) -> impl Iterator<Item = &Allocation> {
        self.by_address.values()
    }

    /// The allocation that holds this many bytes at a device address, and their offset in it.
    pub fn on_device(&self, address: u64, bytes: u64) -> Option<(Allocation, u64)> {
        let (start, allocation) = self.by_address.range(..=address).next_back()?;
        ((address - start).checked_add(bytes)? <= allocation.bytes).then_some((*allocation, address - start))
    }

    pub fn on_host(&self, pointer: u64, bytes: u64) -> Option<(Allocation, u64)> {
        let (start, address) = self.by_host.range(..=pointer).next_back()?;
        self.on_device(address.checked_add(pointer - start)?, bytes)
            .filter(|(found, _)| found.address == *address)
    }

    /// The same for a pointer of either kind.
    pub fn find(&self, pointer: u64, bytes: u64) -> Result<(Allocation, u64)> {
        Ok(self.on_device(pointer, bytes).or_else(|| self.on_host(pointer, bytes)).ok_or(INVALID_VALUE)?)
    }

    pub fn device_address(&self, pointer: u64, bytes: u64) -> Result<u64> {
        self.find(pointer, bytes).map(|(allocation, offset)| allocation.address + offset)
    }
}

impl Driver {
    pub fn allocate(&mut self, kind: Kind, bytes: usize) -> Result<Allocation> {
        require(bytes > 0)?;
        let (address, host) =
            self.engine.allocate(bytes as u64, matches!(kind, Kind::Pinned | Kind::Managed))?;
        let allocation =
            Allocation { kind, address, host, bytes: bytes as u64, owner: current(), id: new_handle() };
        self.allocations.insert(allocation);
        Ok(allocation)
    }

    pub fn release(&mut self, address: u64) {
        let host = self.allocations.by_address.remove(&address).and_then(|allocation| allocation.host);
        host.iter().for_each(|host| _ = self.allocations.by_host.remove(host));
        self.engine.free(address);
    }

    pub fn release_all(&mut self, owner: Handle) {
        let owned = self.allocations.iter().filter(|allocation| allocation.owner == owner);
        owned
            .map(|allocation| allocation.address)
            .collect::<Vec<_>>()
            .into_iter()
            .for_each(|address| self.release(address));
    }
}
