//! Bytes that this process can reach: the program's own, or those that a device has mapped.
//!
//! This is the only file of the crate that follows a raw pointer. Devices and the program's threads may write
//! the same bytes at any time, so no reference to them outlives a call.

#![allow(unsafe_code)]

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use abi::memory::pointer::Pointer;
use ptxvk_device::{Device, Memory, Stream};

use crate::error::{Result, invalid, require};

/// A range of this process's memory.
#[derive(Clone)]
pub struct HostBytes {
    address: usize,
    bytes: usize,
    /// What keeps it mapped, unless that is the program's duty.
    _mapping: Option<Memory>,
}

impl HostBytes {
    /// The program's own memory, so far from a pointer. The call that gave the pointer must have named that
    /// range.
    pub(crate) fn of_program(pointer: Pointer, offset: u64, bytes: u64) -> Result<HostBytes> {
        require(pointer.address() != 0, "a host pointer is null")?;
        let end = pointer.address().checked_add(offset).and_then(|start| start.checked_add(bytes));
        require(end.is_some_and(|end| isize::try_from(end).is_ok()), "the host range is too long")?;
        Ok(HostBytes {
            address: (pointer.address() + offset) as usize,
            bytes: bytes as usize,
            _mapping: None,
        })
    }

    /// The host's side of pinned memory.
    pub(crate) fn of_pinned(memory: &Memory) -> Result<HostBytes> {
        let start = memory.host_pointer().ok_or_else(|| invalid("the host cannot reach the memory"))?;
        let bytes = memory.bytes() as usize;
        Ok(HostBytes { address: start.expose_provenance(), bytes, _mapping: Some(memory.clone()) })
    }

    pub(crate) fn address(&self) -> u64 {
        self.address as u64
    }

    pub(crate) fn bytes(&self) -> u64 {
        self.bytes as u64
    }

    fn at(&self, offset: u64, bytes: u64) -> *mut u8 {
        assert!(offset + bytes <= self.bytes(), "a box is checked before it is copied");
        std::ptr::with_exposed_provenance_mut(self.address + offset as usize)
    }

    /// Copies bytes from another range, which may overlap this one.
    pub(crate) fn copy_from(&self, offset: u64, from: &HostBytes, from_offset: u64, bytes: u64) {
        // SAFETY: both parts are inside their ranges, which the mapping or the program keeps valid.
        unsafe { self.at(offset, bytes).copy_from(from.at(from_offset, bytes), bytes as usize) }
    }

    /// Queues a copy of all of this, whose bytes are taken at once.
    pub(crate) fn upload(&self, queue: &dyn Stream, to: &Memory) -> ptxvk_device::Result<()> {
        // SAFETY: the range is valid, and the program leaves a copy's source alone during the call.
        queue.write(to, unsafe { std::slice::from_raw_parts(self.at(0, 0), self.bytes) })
    }

    /// Waits for a queue's work, and fills all of this.
    pub(crate) fn download(&self, queue: &dyn Stream, from: &Memory) -> ptxvk_device::Result<()> {
        // SAFETY: the range is valid, and the program leaves a copy's target alone during the call.
        queue.read(from, unsafe { std::slice::from_raw_parts_mut(self.at(0, 0), self.bytes) })
    }

    /// The value of a range that is one aligned word of 32 or 64 bits. What its writer wrote before it is
    /// seen too.
    pub(crate) fn load(&self) -> u64 {
        assert!(self.address.is_multiple_of(self.bytes), "a word's alignment is checked before it is polled");
        if self.bytes == size_of::<u64>() {
            // SAFETY: the word is valid and aligned.
            unsafe { AtomicU64::from_ptr(self.at(0, 8).cast()) }.load(Ordering::Acquire)
        } else {
            // SAFETY: likewise.
            unsafe { AtomicU32::from_ptr(self.at(0, 4).cast()) }.load(Ordering::Acquire).into()
        }
    }

    /// Whether the process has all of its pages.
    pub(crate) fn is_mapped(&self) -> bool {
        // SAFETY: the call only returns a number.
        let page_bytes = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        let lead = self.address % page_bytes;
        let first_page = std::ptr::without_provenance_mut(self.address - lead);
        // SAFETY: with this flag the call changes no memory, and it fails for a range with a hole.
        unsafe { libc::msync(first_page, lead + self.bytes, libc::MS_ASYNC) == 0 }
    }

    /// Lets a device reach the range. Before the range goes, that device's work must have been waited for.
    pub(crate) fn import(&self, device: &dyn Device) -> Result<Memory> {
        // SAFETY: imported memory is only released by calls that wait first: see `Allocation::is_imported`.
        Ok(unsafe { device.import(self.at(0, 0), self.bytes()) }?)
    }
}
