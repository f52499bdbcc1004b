//! What stands behind the interpreter's memory and textures.

use std::sync::{Arc, OnceLock};

use ptxvk_reference::{Heap, Interpreter};
use ptxvk_translator::heap;
use ptxvk_translator::texture::Descriptor;

use super::machine::{Machine, Release};
use crate::error::{Error, Result};
use crate::memory::Memory;

/// Something in the interpreter's memory. It ends after this is dropped, and the launches queued before have run.
pub struct Lease {
    machine: Arc<Machine>,
    release: Option<Release>,
    /// If the memory has been given to a kernel as its heap. The interpreter keeps a heap's blocks apart, to catch
    /// overruns, so the memory only tells which heap it is, and how large.
    heap: OnceLock<Arc<Heap>>,
}

impl Lease {
    pub fn new(machine: &Arc<Machine>, release: impl FnOnce(&Interpreter) + Send + Sync + 'static) -> Lease {
        Lease { machine: machine.clone(), release: Some(Box::new(release)), heap: OnceLock::new() }
    }

    /// For the allocation or the texture object at an address.
    pub fn at(machine: &Arc<Machine>, address: u64) -> Lease {
        Lease::new(machine, move |interpreter| interpreter.destroy(address))
    }

    /// That of some memory, if it is this machine's.
    pub fn of<'a>(machine: &Arc<Machine>, memory: &'a Memory) -> Result<&'a Lease> {
        let (lease, _) = memory.backing::<Lease>()?;
        if Arc::ptr_eq(&lease.machine, machine) { Ok(lease) } else { Err(Error::foreign("memory")) }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let heap = self.heap.take();
        let release = self.release.take().expect("it is dropped once");
        self.machine.release_later(Box::new(move |interpreter| {
            drop(heap);
            release(interpreter);
        }));
    }
}

/// The heap that some memory stands for.
pub fn heap_in(machine: &Arc<Machine>, memory: &Memory) -> Result<Arc<Heap>> {
    let capacity = u64::from(heap::units(memory.bytes())) * heap::UNIT_BYTES;
    let make = || Arc::new(Heap::new(machine.shared.memory.clone(), capacity));
    Ok(Lease::of(machine, memory)?.heap.get_or_init(make).clone())
}

/// What a texture is made of.
pub struct Texels {
    pub descriptor: Descriptor,
    pub memory: Memory,
    pub _object: Lease,
}
