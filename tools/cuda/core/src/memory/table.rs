//! The allocations that a program has, by which its pointers are checked.
//!
//! Each device has addresses of its own, and on a GPU they are not the host's. So one number can be several
//! pointers. The device of the calling context is asked first, and a number that is still ambiguous is
//! refused.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::RwLock;
use ptxvk_device::Memory;

use crate::context::Context;
use crate::device::Device;
use crate::driver::Driver;
use crate::error::{Result, invalid};
use crate::memory::allocation::{Allocation, Span};

/// Allocations that do not overlap, by their first address.
#[derive(Default)]
struct AddressSpace(BTreeMap<u64, Arc<Allocation>>);

impl AddressSpace {
    /// The empty span at a pointer into an allocation, or to its end.
    fn at_or_behind(&self, pointer: u64) -> Option<Span> {
        let (start, allocation) = self.0.range(..=pointer).next_back()?;
        let offset = pointer - start;
        (offset <= allocation.bytes()).then(|| Span { allocation: allocation.clone(), offset, bytes: 0 })
    }

    fn at(&self, pointer: u64) -> Option<Span> {
        self.at_or_behind(pointer).filter(|span| span.bytes_left() > 0)
    }

    /// Some allocation that has a byte of a range.
    fn overlapping(&self, start: u64, bytes: u64) -> Option<Arc<Allocation>> {
        let (last_start, last) = self.0.range(..start.saturating_add(bytes)).next_back()?;
        (last_start + last.bytes() > start).then(|| last.clone())
    }

    /// Removes that very allocation, and not a later one at its address.
    fn remove(&mut self, start: u64, allocation: &Allocation) -> bool {
        self.0.get(&start).is_some_and(|listed| listed.id() == allocation.id())
            && self.0.remove(&start).is_some()
    }
}

#[derive(Default)]
struct Spaces {
    host: AddressSpace,
    /// By ordinal.
    devices: BTreeMap<i32, AddressSpace>,
}

impl Spaces {
    fn insert(&mut self, allocation: &Arc<Allocation>) {
        let space = self.devices.entry(allocation.device().ordinal()).or_default();
        space.0.insert(allocation.address(), allocation.clone());
        self.host.0.extend(allocation.host_address().map(|start| (start, allocation.clone())));
    }
}

/// All allocations of a driver. What it finds is the empty span at the pointer.
#[derive(Default)]
pub(crate) struct Table(RwLock<Spaces>);

impl Table {
    pub fn of(driver: &Driver) -> Arc<Table> {
        driver.attached()
    }

    pub fn insert(&self, allocation: &Arc<Allocation>) {
        self.0.write().insert(allocation);
    }

    /// Lists registered memory, or gives the allocation that is in its way.
    pub fn insert_if_apart(&self, allocation: &Arc<Allocation>) -> Option<Arc<Allocation>> {
        let mut spaces = self.0.write();
        let other = spaces.host.overlapping(allocation.pointer(), allocation.bytes());
        if other.is_none() {
            spaces.insert(allocation);
        }
        other
    }

    /// Says whether it was listed. Of two threads that free one pointer, only one hears so.
    pub fn remove(&self, allocation: &Allocation) -> bool {
        let imported = allocation.imported_addresses();
        let mut spaces = self.0.write();
        if let Some(start) = allocation.host_address() {
            spaces.host.remove(start, allocation);
        }
        for (ordinal, start) in imported {
            spaces.devices.entry(ordinal).or_default().remove(start, allocation);
        }
        spaces
            .devices
            .entry(allocation.device().ordinal())
            .or_default()
            .remove(allocation.address(), allocation)
    }

    /// The allocations that were made on a device and are chosen.
    pub fn select(&self, device: &Device, chooses: impl Fn(&Allocation) -> bool) -> Vec<Arc<Allocation>> {
        let spaces = self.0.read();
        let listed = spaces.devices.get(&device.ordinal()).into_iter().flat_map(|space| space.0.values());
        let own = listed.filter(|allocation| allocation.device().ordinal() == device.ordinal());
        own.filter(|allocation| chooses(allocation)).cloned().collect()
    }

    pub fn on_host(&self, pointer: u64) -> Option<Span> {
        self.0.read().host.at(pointer)
    }

    pub fn overlapping_on_host(&self, start: u64, bytes: u64) -> Option<Arc<Allocation>> {
        self.0.read().host.overlapping(start, bytes)
    }

    pub fn on_device(&self, device: &Device, pointer: u64) -> Option<Span> {
        self.0.read().devices.get(&device.ordinal())?.at(pointer)
    }

    /// Like `on_device`, but a pointer to the end of an allocation counts too.
    pub fn on_device_or_behind(&self, device: &Device, pointer: u64) -> Option<Span> {
        self.0.read().devices.get(&device.ordinal())?.at_or_behind(pointer)
    }

    /// Looks up a pointer of any kind, for a caller on some device or on none.
    pub fn anywhere(&self, caller: Option<&Device>, pointer: u64) -> Result<Option<Span>> {
        let spaces = self.0.read();
        let own = caller.and_then(|device| spaces.devices.get(&device.ordinal())?.at(pointer));
        let on_host = spaces.host.at(pointer);
        if own.is_some() || on_host.is_some() {
            return only(own.into_iter().chain(on_host), pointer);
        }
        only(spaces.devices.values().filter_map(|space| space.at(pointer)), pointer)
    }

    /// The bytes of a span as a device's kernels reach them. That device's pointer is known to the table
    /// afterwards.
    pub fn map(&self, span: &Span, device: &Device) -> Result<Memory> {
        if span.allocation.mapped_on(device).is_none() {
            let start = span.allocation.memory_on(device)?.pointer();
            self.0
                .write()
                .devices
                .entry(device.ordinal())
                .or_default()
                .0
                .insert(start, span.allocation.clone());
        }
        span.memory_on(device)
    }

    /// The address that kernels need in place of a pointer into host memory, or to its end.
    pub fn translate(&self, device: &Device, pointer: u64) -> Result<Option<u64>> {
        let Some(span) = self.0.read().host.at_or_behind(pointer) else { return Ok(None) };
        only(self.on_device(device, pointer).into_iter().chain([span.clone()]), pointer)?;
        Ok(Some(self.map(&span, device)?.pointer()))
    }
}

/// The one byte that all readings of a pointer agree on.
fn only(mut readings: impl Iterator<Item = Span>, pointer: u64) -> Result<Option<Span>> {
    let Some(first) = readings.next() else { return Ok(None) };
    if readings.any(|other| other.allocation.id() != first.allocation.id() || other.offset != first.offset) {
        return Err(invalid(format!(
            "{pointer:#x} is in two allocations, since devices and the host have addresses of their own"
        )));
    }
    Ok(Some(first))
}

/// So many bytes at a device pointer or a pointer to pinned memory. One allocation must hold them all.
pub fn find(context: &Context, pointer: u64, bytes: u64) -> Result<Span> {
    let span = Table::of(context.driver()).anywhere(Some(context.device()), pointer)?;
    span.ok_or_else(|| invalid(format!("{pointer:#x} is in no allocation")))?.part(0, bytes)
}

#[cfg(test)]
mod tests {
    use abi::Handle;
    use ptxvk_device::MemoryKind;

    use super::*;
    use crate::memory::allocation::Kind;
    use crate::settings::Settings;

    #[test]
    fn a_number_that_is_both_kinds_of_pointer_is_refused() {
        let settings = Settings { selector: Some("reference".to_owned()), ..Settings::default() };
        let driver = Driver::start(settings).unwrap();
        let device = &driver.devices()[0];
        let table = Table::default();
        let allocate = |kind| {
            let memory = device.backend().unwrap().allocate(256, MemoryKind::Device).unwrap();
            let allocation = Allocation::new(kind, device, Handle::NULL, memory);
            table.insert(&allocation);
            allocation
        };
        let plain = allocate(Kind::Device);
        let pinned = allocate(Kind::Registered);
        // The host has this where the device has the second half of the other.
        let host = plain.address() + 128;
        table.0.write().host.0.insert(host, pinned.clone());

        assert!(table.anywhere(Some(device), host).is_err());
        assert!(table.translate(device, host).is_err());
        assert_eq!(table.anywhere(Some(device), host - 1).unwrap().unwrap().allocation.id(), plain.id());
        assert_eq!(table.translate(device, host - 1).unwrap(), None);
    }
}
