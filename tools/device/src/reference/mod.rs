//! The interpreter as a device.

mod machine;
mod module;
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
use machine::{Allocation, Machine};
use module::{Loaded, Texels};

/// The interpreter.
pub struct Reference {
    machine: Machine,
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
        let mut interpreter = Interpreter::new(if settings.low_memory.is_some() { 32 } else { 64 });
        interpreter.warp_size = settings.warp_size.unwrap_or(interpreter.warp_size);
        let facts = Facts {
            identity: Reference::identity(),
            memory_bytes: 8 << 30,
            block_threads: limits::BLOCK_THREADS,
            // As at compute capability 8.0.
            shared_bytes: 163 << 10,
            multiprocessors: std::thread::available_parallelism().map_or(1, |cores| cores.get() as u32),
            is_unified: true,
            imports_host_memory: false,
        };
        let uses_host_addresses = settings.distinct_addresses;
        Reference { machine: Machine::new(interpreter), facts, uses_host_addresses }
    }

    /// Lends the interpreter between launches, to set what it watches or to see what it has found.
    pub fn with_interpreter<T>(&self, work: impl FnOnce(&mut Interpreter) -> T) -> T {
        work(&mut self.machine.lock())
    }
}

impl Device for Reference {
    fn facts(&self) -> &Facts {
        &self.facts
    }

    fn allocate(&self, bytes: u64, kind: MemoryKind) -> Result<Memory> {
        let is_pinned = kind == MemoryKind::Pinned;
        let address = self.with_interpreter(|interpreter| {
            if is_pinned || self.uses_host_addresses {
                interpreter.memory.allocate_unified(bytes)
            } else {
                interpreter.memory.allocate(bytes, 256)
            }
        });
        let address = address.map_err(|error| Error::OutOfMemory(error.to_string()))?;
        let host = is_pinned.then(|| std::ptr::with_exposed_provenance_mut(address as usize));
        Ok(Memory::new(Allocation { machine: self.machine.clone(), address }, address, host, bytes))
    }

    unsafe fn import(&self, _start: *mut u8, _bytes: u64) -> Result<Memory> {
        Err(Error::Unsupported("the interpreter cannot import host memory".to_owned()))
    }

    fn texture(&self, descriptor: &Descriptor, texels: &Memory) -> Result<Texture> {
        let handle = self.machine.lock().create_texture(descriptor, texels.pointer(), None)?;
        Ok(Texture { handle, backing: Arc::new(Texels { descriptor: *descriptor, memory: texels.clone() }) })
    }

    fn load(&self, source: Arc<ptxvk_translator::Module>) -> Result<Arc<dyn Module>> {
        let program = self.machine.lock().load(source.typed().clone())?;
        Ok(Arc::new(Arc::new(Loaded { machine: self.machine.clone(), program, source })))
    }

    fn stream(&self) -> Result<Arc<dyn Stream>> {
        Ok(Arc::new(stream::ReferenceStream::new(self.machine.clone())?))
    }
}
