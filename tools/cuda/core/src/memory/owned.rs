//! Allocations that belong to another object, and that no call of the program's can release by their pointer.

use std::ops::Deref;
use std::sync::{Arc, Weak};

use abi::Handle;
use abi::memory::copy::Extent;
use ptxvk_device::MemoryKind;

use crate::context::Context;
use crate::device::Device;
use crate::error::Result;
use crate::memory::allocation::{Allocation, Kind, Span};
use crate::memory::supply;
use crate::memory::table::Table;

/// An allocation that is in the table until this is dropped.
pub struct Owned {
    allocation: Arc<Allocation>,
    table: Weak<Table>,
}

impl Owned {
    fn new(context: &Context, device: &Arc<Device>, bytes: u64, kind: Kind, owner: Handle) -> Result<Owned> {
        let memory = supply::allocate(context.driver(), device, bytes, MemoryKind::Device)?;
        let allocation = Allocation::new(kind, device, owner, memory);
        let table = Table::of(context.driver());
        table.insert(&allocation);
        Ok(Owned { allocation, table: Arc::downgrade(&table) })
    }

    /// The texels of an array.
    pub fn array(context: &Context, bytes: u64) -> Result<Owned> {
        Owned::new(context, context.device(), bytes, Kind::Array, context.handle())
    }

    /// The memory of an allocation node.
    pub fn graph(context: &Context, device: &Arc<Device>, bytes: u64) -> Result<Owned> {
        Owned::new(context, device, bytes, Kind::Graph, Handle::NULL)
    }

    /// All of it.
    pub fn span(&self) -> Span {
        Span::whole(self.allocation.clone())
    }
}

impl Deref for Owned {
    type Target = Arc<Allocation>;

    fn deref(&self) -> &Arc<Allocation> {
        &self.allocation
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        if let Some(table) = self.table.upgrade() {
            table.remove(&self.allocation);
        }
    }
}

/// An array as a copy sees it: rows and slices with nothing between them.
#[derive(Clone)]
pub struct ArrayStorage {
    /// Its bytes.
    pub span: Span,
    /// The size of a texel.
    pub element_bytes: u64,
    /// Layers and faces count as slices.
    pub extent: Extent,
}
