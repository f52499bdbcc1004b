//! Ranges of a device's memory.

use std::any::Any;
use std::sync::Arc;

use crate::error::{Error, Result};

/// Where an allocation lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryKind {
    /// In the device's own memory.
    Device,
    /// In memory that the host has mapped too. Copies and kernels reach it without staging.
    Pinned,
    /// Where a module with 32-bit addresses can reach it.
    Low,
}

/// A range of an allocation. Clones and parts share that, and it is freed after the last of them and the work that was
/// queued before.
#[derive(Clone)]
pub struct Memory {
    backing: Arc<dyn Any + Send + Sync>,
    /// From the start of the allocation.
    offset: u64,
    bytes: u64,
    pointer: u64,
    host_address: Option<usize>,
}

impl Memory {
    pub(crate) fn new(
        backing: impl Any + Send + Sync,
        pointer: u64,
        host_pointer: Option<*mut u8>,
        bytes: u64,
    ) -> Memory {
        let host_address = host_pointer.map(<*mut u8>::expose_provenance);
        Memory { backing: Arc::new(backing), offset: 0, bytes, pointer, host_address }
    }

    /// Its size.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// The pointer that kernels have to it.
    pub fn pointer(&self) -> u64 {
        self.pointer
    }

    /// Where this process has it, if it does. On a GPU that is not [`Memory::pointer`].
    pub fn host_pointer(&self) -> Option<*mut u8> {
        self.host_address.map(std::ptr::with_exposed_provenance_mut)
    }

    /// So many bytes, this far into it.
    pub fn part(&self, offset: u64, bytes: u64) -> Result<Memory> {
        if offset.checked_add(bytes).is_none_or(|end| end > self.bytes) {
            let whole = self.bytes;
            return Err(Error::Invalid(format!("{bytes} bytes at {offset} are outside memory of {whole}")));
        }
        Ok(Memory {
            backing: self.backing.clone(),
            offset: self.offset + offset,
            bytes,
            pointer: self.pointer + offset,
            host_address: self.host_address.map(|start| start + offset as usize),
        })
    }

    /// The allocation as its device knows it, and how far into that this starts.
    pub(crate) fn backing<T: Any>(&self) -> Result<(&T, u64)> {
        let backing = self.backing.downcast_ref().ok_or_else(|| Error::foreign("memory"))?;
        Ok((backing, self.offset))
    }
}
