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
        let allocation = self.by_address.get(address)?;
        ((pointer - start).checked_add(bytes)? <= allocation.bytes).then_some((*allocation, pointer - start))
    }

    /// Whether a pointer of either kind points into an allocation.
    pub fn holds(&self, pointer: u64) -> bool {
        self.on_device(pointer, 1).or_else(|| self.on_host(pointer, 1)).is_some()
    }

    /// The allocation for a pointer of either kind. A GPU's addresses are not the host's, so a number could be both.
    pub fn find(&self, pointer: u64, bytes: u64) -> Result<(Allocation, u64)> {
        match (self.on_device(pointer, bytes), self.on_host(pointer, bytes)) {
            (Some(_), Some((pinned, offset))) if pinned.address + offset != pointer => Err(INVALID_VALUE
                .because(format_args!(
                    "{pointer:#x} is both a device address and a pointer to pinned memory"
                ))),
            (on_device, on_host) => Ok(on_device.or(on_host).ok_or(INVALID_VALUE)?),
        }
    }

    /// Turns a kernel's argument that points into pinned memory, or to its end, into the device address. Pointers in
    /// structs and in memory cannot be told from numbers, which is why such a device does not claim unified addressing.
    pub fn translate_pointer(&self, argument: &mut [u8]) -> Result {
        let pointer = argument.try_into().map(u64::from_le_bytes).ok();
        if let Some(pointer) = pointer.filter(|&pointer| self.on_host(pointer, 0).is_some()) {
            argument.copy_from_slice(&self.device_address(pointer, 0)?.to_le_bytes());
        }
        Ok(())
    }

    pub fn device_address(&self, pointer: u64, bytes: u64) -> Result<u64> {
        self.find(pointer, bytes).map(|(allocation, offset)| allocation.address + offset)
    }
}

impl Driver {
    pub fn allocate(&mut self, kind: Kind, bytes: usize) -> Result<Allocation> {
        require(bytes > 0)?;
        // A capture must tell a pointer to the end of one allocation from a pointer to the start of the next.
        let apart = (bytes as u64).saturating_add(self.capture.is_some().into());
        let (address, host) = self.engine.allocate(apart, matches!(kind, Kind::Pinned | Kind::Managed))?;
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

#[cfg(test)]
mod tests {
    use super::*;

    const HOST: u64 = 0x7f00_0000_0000;
    const DEVICE: u64 = 0xffff_8000_0000_0000;

    fn allocation(kind: Kind, address: u64, host: Option<u64>) -> Allocation {
        Allocation { kind, address, host, bytes: 256, owner: 0, id: new_handle() }
    }

    #[test]
    fn only_pointers_to_pinned_memory_are_translated() {
        let mut allocations = Allocations::default();
        allocations.insert(allocation(Kind::Pinned, DEVICE, Some(HOST)));
        allocations.insert(allocation(Kind::Device, DEVICE + 256, None));
        let translated = |mut argument: Vec<u8>| {
            assert!(allocations.translate_pointer(&mut argument).is_ok());
            argument
        };
        let bytes = |word: u64| word.to_le_bytes().to_vec();
        let given = [HOST - 1, HOST, HOST + 8, HOST + 256, HOST + 257, DEVICE + 300];
        let expected = [HOST - 1, DEVICE, DEVICE + 8, DEVICE + 256, HOST + 257, DEVICE + 300];
        assert_eq!(given.map(bytes).map(translated), expected.map(bytes));
        let fields = [HOST; 2].map(bytes).concat();
        assert_eq!(translated(fields.clone()), fields);
    }

    #[test]
    fn a_number_that_is_both_kinds_of_pointer_is_refused() {
        let mut allocations = Allocations::default();
        allocations.insert(allocation(Kind::Pinned, DEVICE, Some(HOST)));
        allocations.insert(allocation(Kind::Device, HOST, None));
        assert!(allocations.find(HOST, 1).is_err());
        assert!(allocations.translate_pointer(&mut HOST.to_le_bytes()).is_err());
    }
}
