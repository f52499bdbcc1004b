//! The interpreter as a device. Each stream runs its kernels and copies on a thread of its own, and none waits for another.

mod kernel;
mod machine;
mod memory;
mod module;
mod queue;
mod stream;

use std::sync::Arc;

use ptxvk_reference::Interpreter;
use ptxvk_runtime::DeviceKind;
use ptxvk_translator::limits;
use ptxvk_translator::texture::Descriptor;

use crate::error::{Error, Result};
use crate::facts::{Facts, Identity};
use crate::interface::{Device, Module, Stream, Texture};
use crate::memory::{Memory, MemoryKind};
use crate::settings::Settings;
use kernel::Loaded;
use machine::Machine;
use memory::{Lease, Texels};
use module::ReferenceModule;

/// From this size on, an allocation is aligned to a page.
const LARGE_BYTES: u64 = 64 << 10;

/// The interpreter.
pub struct Reference {
    machine: Arc<Machine>,
    facts: Facts,
    uses_host_addresses: bool,
}

impl Reference {
    /// What [`crate::open`] takes to open it.
    pub const SELECTOR: &str = "reference";

    /// Which device it is.
    pub fn identity() -> Identity {
        Identity {
            selector: Reference::SELECTOR.to_owned(),
            name: Reference::SELECTOR.to_owned(),
            uuid: *b"ptxvk reference\0",
            kind: DeviceKind::Cpu,
            pci_address: None,
        }
    }

    /// A new interpreter, with no memory allocated.
    pub fn open(settings: &Settings) -> Reference {
        let has_host_addresses = settings.low_memory.is_none();
        let mut interpreter = Interpreter::new(if has_host_addresses { 64 } else { 32 });
        interpreter.warp_size = settings.warp_size.unwrap_or(interpreter.warp_size);
        let facts = Facts {
            identity: Reference::identity(),
            memory_bytes: 8 << 30,
            block_threads: limits::BLOCK_THREADS,
            // As at compute capability 8.0.
            shared_bytes: 163 << 10,
            multiprocessors: std::thread::available_parallelism().map_or(1, |cores| cores.get() as u32),
            is_unified: has_host_addresses,
            imports_host_memory: has_host_addresses,
        };
        let uses_host_addresses = settings.distinct_addresses && has_host_addresses;
        Reference { machine: Arc::new(Machine::new(interpreter)), facts, uses_host_addresses }
    }

    /// Lends the interpreter between launches, to set what it watches or to see what it has found.
    pub fn with_interpreter<T>(&self, work: impl FnOnce(&mut Interpreter) -> T) -> T {
        work(&mut self.machine.launcher())
    }
}

impl Device for Reference {
    fn facts(&self) -> &Facts {
        &self.facts
    }

    fn allocate(&self, bytes: u64, kind: MemoryKind) -> Result<Memory> {
        let memory = &self.machine.shared.memory;
        let align = if bytes >= LARGE_BYTES { 4 << 10 } else { 256 };
        let is_pinned = kind == MemoryKind::Pinned;
        let address = if is_pinned || self.uses_host_addresses {
            memory.allocate_unified(bytes, align, is_pinned)?
        } else {
            memory.allocate(bytes, align)?
        };
        let host = is_pinned.then(|| std::ptr::with_exposed_provenance_mut(address as usize));
        Ok(Memory::new(Lease::at(&self.machine, address), address, host, bytes))
    }

    unsafe fn import(&self, start: *mut u8, bytes: u64) -> Result<Memory> {
        // SAFETY: the caller keeps the range valid for all work that was queued while the result lived. Later work can
        // come there only by a wild pointer, which on any device may reach what the host has freed.
        let import = unsafe { self.machine.shared.memory.import(start, bytes) }?;
        let lease = Lease::new(&self.machine, move |interpreter| interpreter.memory.release(import));
        Ok(Memory::new(lease, start.addr() as u64, Some(start), bytes))
    }

    fn texture(&self, descriptor: &Descriptor, texels: &Memory) -> Result<Texture> {
        Lease::of(&self.machine, texels)?;
        texels.part(0, descriptor.bytes().map_err(Error::Invalid)?)?;
        let handle = self.machine.shared.create_texture(descriptor, texels.pointer(), None)?;
        let object = Lease::at(&self.machine, handle);
        let texels = Texels { descriptor: *descriptor, memory: texels.clone(), _object: object };
        Ok(Texture { handle, backing: Arc::new(texels) })
    }

    fn load(&self, source: Arc<ptxvk_translator::Module>) -> Result<Arc<dyn Module>> {
        Ok(Arc::new(ReferenceModule(Arc::new(Loaded::new(&self.machine, source)?))))
    }

    fn stream(&self) -> Result<Arc<dyn Stream>> {
        Ok(Arc::new(stream::ReferenceStream::new(&self.machine)))
    }
}
