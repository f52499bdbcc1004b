//! Device memory.

use std::ops::{Bound, RangeBounds};
use std::sync::Arc;

use crate::context::Context;
use crate::error::{Error, Result};
use crate::memory::arena::Lease;
use crate::memory::{Allocation, Block, Region};
use crate::retire::Retiring;

pub(crate) enum Storage {
    Own(Allocation),
    Low(Lease),
    Imported(Block),
}

impl Storage {
    pub fn region(&self) -> Region {
        match self {
            Storage::Own(allocation) => allocation.region(),
            Storage::Low(lease) => lease.region(),
            Storage::Imported(block) => block.region,
        }
    }
}

/// A range of memory that a command names, and keeps allocated.
#[derive(Clone)]
pub(crate) struct Span {
    storage: Arc<Storage>,
    region: Region,
}

impl Span {
    pub fn whole(storage: Arc<Storage>) -> Span {
        Span { region: storage.region(), storage }
    }

    pub fn region(&self) -> Region {
        self.region
    }

    /// So many bytes, this far into it.
    pub fn part(&self, skipped: u64, bytes: u64) -> Span {
        Span { storage: self.storage.clone(), region: self.region.part(skipped, bytes) }
    }

    pub fn starting_at(&self, skipped: u64) -> Span {
        self.part(skipped, self.region.bytes - skipped)
    }

    /// Where this process has it. It must be the host's memory.
    pub fn mapped(&self) -> *mut u8 {
        self.region.host_pointer().expect("the memory is the host's")
    }
}

/// A range of device memory. Clones and slices share it, and it is freed after the last of them.
#[derive(Clone)]
pub struct Buffer {
    pub(crate) context: Arc<Context>,
    storage: Arc<Retiring<Storage>>,
    /// From the start of the storage.
    offset: u64,
    bytes: u64,
}

impl Buffer {
    pub(crate) fn new(context: &Arc<Context>, storage: Arc<Storage>, bytes: u64) -> Buffer {
        let is_mapped = storage.region().host_pointer().is_some();
        Buffer {
            context: context.clone(),
            storage: Arc::new(Retiring::new(&context.retirement, storage, is_mapped)),
            offset: 0,
            bytes,
        }
    }

    /// Its size in bytes.
    pub fn size(&self) -> u64 {
        self.bytes
    }

    /// A part of it, by byte offsets.
    pub fn slice(&self, range: impl RangeBounds<u64>) -> Result<Buffer> {
        let start = match range.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(&before) => before.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&last) => last.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => self.bytes,
        };
        if start > end || end > self.bytes {
            return Err(Error::Invalid(format!(
                "bytes {start}..{end} are outside a buffer of {}",
                self.bytes
            )));
        }
        Ok(Buffer { offset: self.offset + start, bytes: end - start, ..self.clone() })
    }

    /// Its device address, which is the pointer to it in a 64-bit module.
    pub fn address(&self) -> u64 {
        self.region().address
    }

    /// The pointer to it in a module whose pointers have this many bits. One of 32 bits reaches only what
    /// [`crate::Device::allocate_low`] gave.
    pub fn pointer(&self, address_bits: u32) -> Result<u64> {
        match (&*self.storage.inner, address_bits) {
            (_, 64) => Ok(self.address()),
            (Storage::Low(lease), _) => Ok(lease.offset + self.offset),
            (Storage::Own(_) | Storage::Imported(_), _) => {
                Err(Error::Invalid("a 32-bit module needs buffers from `allocate_low`".to_owned()))
            }
        }
    }

    /// Where this process has it, if it is mapped or imported. Wait for the streams that use it
    /// before going there. On a GPU this differs from [`Buffer::address`], and kernels cannot use it.
    pub fn host_pointer(&self) -> Option<*mut u8> {
        self.region().host_pointer()
    }

    pub(crate) fn region(&self) -> Region {
        self.storage.inner.region().part(self.offset, self.bytes)
    }

    pub(crate) fn span(&self) -> Span {
        Span { storage: self.storage.inner.clone(), region: self.region() }
    }

    /// The device address of the low arena, if it lies there.
    pub(crate) fn arena_address(&self) -> Option<u64> {
        match &*self.storage.inner {
            Storage::Low(lease) => Some(lease.region().address - lease.offset),
            Storage::Own(_) | Storage::Imported(_) => None,
        }
    }
}
