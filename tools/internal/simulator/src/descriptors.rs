//! Storage-buffer descriptors, as the device sees them.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::memory::Binding;
use crate::stop::{Fault, Result, fault};

/// A range of a buffer.
#[derive(Clone)]
pub struct Descriptor {
    pub buffer: Arc<Binding>,
    pub offset: u64,
    pub range: u64,
}

/// What a descriptor set holds, from one update to the next.
pub struct Descriptors {
    /// By binding number. One that has not been written is `None`.
    pub bindings: Vec<Option<Descriptor>>,
    is_outdated: AtomicBool,
}

impl Descriptors {
    pub fn new(bindings: Vec<Option<Descriptor>>) -> Arc<Descriptors> {
        Arc::new(Descriptors { bindings, is_outdated: AtomicBool::new(false) })
    }

    /// The set is being updated or freed, which invalidates every command buffer that has bound it.
    pub fn outdate(&self) {
        self.is_outdated.store(true, Relaxed);
    }

    pub fn get(&self, binding: u32) -> Option<&Descriptor> {
        self.bindings.get(binding as usize)?.as_ref()
    }

    /// What a shader uses statically must be valid, even in a dispatch that accesses none of it.
    pub fn check(&self, used: &[u32]) -> Result {
        if self.is_outdated.load(Relaxed) {
            return fault(format_args!(
                "a descriptor set was updated or freed after it was bound, before the device was done with it"
            ));
        }
        for &binding in used {
            let descriptor = self.get(binding).expect("a dispatch is recorded only with its descriptors");
            let name = |Fault(reason)| Fault(format!("binding {binding}: {reason}"));
            descriptor.buffer.check_alive().map_err(name)?;
        }
        Ok(())
    }
}
