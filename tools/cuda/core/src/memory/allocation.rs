//! An allocation: a range of a device's memory that a program has pointers to.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use abi::Handle;
use abi::memory::allocation::HostAllocFlags;
use parking_lot::Mutex;
use ptxvk_device::Memory;

use crate::device::Device;
use crate::error::{Result, invalid, require};
use crate::memory::host::HostBytes;
use crate::memory::pages::Pages;
use crate::memory::pool::Pool;

/// Which call made an allocation, and so which one ends it.
pub enum Kind {
    /// `cuMemAlloc` or `cuMemAllocPitch`.
    Device,
    /// `cuMemHostAlloc`.
    Pinned(HostAllocFlags),
    /// `cuMemHostRegister`.
    Registered,
    /// `cuMemAllocManaged`.
    Managed,
    /// `cuMemAllocAsync`.
    Pooled(Arc<Pool>),
    /// A variable, which goes with its module.
    Variable {
        /// That module.
        module: Handle,
        /// Whether it has `.attribute(.managed)`.
        is_managed: bool,
    },
    /// The texels of an array.
    Array,
    /// An allocation node's, whose address is fixed for as long as its graph lives.
    Graph,
}

/// What one call has allocated. Its bytes stay while anything holds it, even once the program has freed it.
pub struct Allocation {
    kind: Kind,
    id: u64,
    device: Arc<Device>,
    /// It ends with this context, unless that is null.
    context: Handle,
    /// The same bytes as other devices reach them. They are declared first, to be dropped first.
    imports: Mutex<Vec<Import>>,
    memory: Memory,
    always_synchronizes: AtomicBool,
    pages: Mutex<Pages>,
}

struct Import {
    ordinal: i32,
    memory: Memory,
}

impl Allocation {
    pub(crate) fn new(kind: Kind, device: &Arc<Device>, context: Handle, memory: Memory) -> Arc<Allocation> {
        // CUDA promises that an id is never used twice in a process.
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        Arc::new(Allocation {
            kind,
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            device: device.clone(),
            context,
            imports: Mutex::default(),
            memory,
            always_synchronizes: AtomicBool::new(false),
            pages: Mutex::default(),
        })
    }

    /// Which call made it.
    pub fn kind(&self) -> &Kind {
        &self.kind
    }

    /// What tells it from every other allocation that the process has had.
    pub fn id(&self) -> u64 {
        self.id
    }

    /// The device that it was made on.
    pub fn device(&self) -> &Arc<Device> {
        &self.device
    }

    /// The context that it was made in. Memory of pools and of graphs has none.
    pub fn context(&self) -> Handle {
        self.context
    }

    /// Its bytes, on its own device.
    pub fn memory(&self) -> &Memory {
        &self.memory
    }

    /// The pointer that its own device's kernels have to it.
    pub fn address(&self) -> u64 {
        self.memory.pointer()
    }

    /// Its size.
    pub fn bytes(&self) -> u64 {
        self.memory.bytes()
    }

    /// Whether it is pinned or registered memory.
    pub fn lies_on_host(&self) -> bool {
        match &self.kind {
            Kind::Pinned(_) | Kind::Registered => true,
            Kind::Pooled(pool) => pool.is_pinned(),
            Kind::Device | Kind::Managed | Kind::Variable { .. } | Kind::Array | Kind::Graph => false,
        }
    }

    /// Whether the host and kernels share one pointer to it.
    pub fn is_managed(&self) -> bool {
        matches!(self.kind, Kind::Managed | Kind::Variable { is_managed: true, .. })
    }

    /// The program's pointer to it, if the program may follow one. That a device has mapped its own memory is
    /// not told.
    pub fn host_address(&self) -> Option<u64> {
        let pointer = self.memory.host_pointer().filter(|_| self.lies_on_host() || self.is_managed())?;
        Some(pointer.addr() as u64)
    }

    /// The pointer that the call which made it gave.
    pub fn pointer(&self) -> u64 {
        self.host_address().unwrap_or(self.address())
    }

    /// `CU_POINTER_ATTRIBUTE_SYNC_MEMOPS`
    pub(crate) fn always_synchronizes(&self) -> bool {
        self.always_synchronizes.load(Ordering::Relaxed)
    }

    pub(crate) fn set_always_synchronizes(&self, is_set: bool) {
        self.always_synchronizes.store(is_set, Ordering::Relaxed);
    }

    pub(crate) fn pages(&self) -> &Mutex<Pages> {
        &self.pages
    }

    /// Whether some device reaches it without owning it. Such a device cannot keep the bytes until its work
    /// is done, so the call that releases them must wait.
    pub(crate) fn is_imported(&self) -> bool {
        matches!(self.kind, Kind::Registered) || !self.imports.lock().is_empty()
    }

    /// Its bytes on a device that reaches them already.
    pub(crate) fn mapped_on(&self, device: &Device) -> Option<Memory> {
        if device.ordinal() == self.device.ordinal() {
            return Some(self.memory.clone());
        }
        let imports = self.imports.lock();
        imports.iter().find(|import| import.ordinal == device.ordinal()).map(|import| import.memory.clone())
    }

    /// Its bytes as a device's kernels reach them. Host memory is imported by another device when that first
    /// asks.
    pub fn memory_on(&self, device: &Device) -> Result<Memory> {
        if device.ordinal() == self.device.ordinal() {
            return Ok(self.memory.clone());
        }
        let mut imports = self.imports.lock();
        if let Some(import) = imports.iter().find(|import| import.ordinal == device.ordinal()) {
            return Ok(import.memory.clone());
        }
        if self.host_address().is_none() || !device.facts()?.imports_host_memory {
            let (owner, other) = (self.device.ordinal(), device.ordinal());
            return Err(invalid(format!(
                "kernels on device {other} cannot reach this memory of device {owner}"
            )));
        }
        let memory = HostBytes::of_pinned(&self.memory)?.import(&**device.backend()?)?;
        imports.push(Import { ordinal: device.ordinal(), memory: memory.clone() });
        Ok(memory)
    }

    /// Each device's ordinal with its pointer, but for its own device.
    pub(crate) fn imported_addresses(&self) -> Vec<(i32, u64)> {
        self.imports.lock().iter().map(|import| (import.ordinal, import.memory.pointer())).collect()
    }
}

/// A part of an allocation.
#[derive(Clone)]
pub struct Span {
    /// The whole.
    pub allocation: Arc<Allocation>,
    /// From its start.
    pub offset: u64,
    /// The size of the part.
    pub bytes: u64,
}

impl Span {
    /// All of an allocation.
    pub fn whole(allocation: Arc<Allocation>) -> Span {
        Span { offset: 0, bytes: allocation.bytes(), allocation }
    }

    /// From its start to the end of the allocation.
    pub fn bytes_left(&self) -> u64 {
        self.allocation.bytes() - self.offset
    }

    /// So many bytes, this far from its start. They may pass its end, but not the allocation's.
    pub fn part(&self, offset: u64, bytes: u64) -> Result<Span> {
        let fits = offset.checked_add(bytes).is_some_and(|end| end <= self.bytes_left());
        require(fits, "the range passes the end of its allocation")?;
        Ok(Span { allocation: self.allocation.clone(), offset: self.offset + offset, bytes })
    }

    /// Its bytes, on the allocation's own device.
    pub fn memory(&self) -> Result<Memory> {
        Ok(self.allocation.memory.part(self.offset, self.bytes)?)
    }

    /// Its bytes as a device's kernels reach them.
    pub fn memory_on(&self, device: &Device) -> Result<Memory> {
        Ok(self.allocation.memory_on(device)?.part(self.offset, self.bytes)?)
    }
}
