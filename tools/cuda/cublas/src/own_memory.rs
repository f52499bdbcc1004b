//! Memory that a handle allocates when it first needs it.

use client::ask;
use client::context::current_id;
use client::driver::{cuMemAlloc_v2, cuMemFree_v2};

use crate::status::Result;

#[derive(Default)]
pub struct OwnMemory(Option<Allocation>);

#[derive(Clone, Copy)]
struct Allocation {
    /// A reset frees the memory, and gives the context another id.
    context: u64,
    address: u64,
}

impl OwnMemory {
    /// Every call must give the same size.
    pub fn get(&mut self, bytes: u64) -> Result<u64> {
        let context = current_id()?;
        if let Some(own) = self.0.filter(|own| own.context == context) {
            return Ok(own.address);
        }
        let address = ask(|address| cuMemAlloc_v2(address, bytes))?;
        self.0 = Some(Allocation { context, address });
        Ok(address)
    }
}

impl Drop for OwnMemory {
    /// In another context than its own, the memory is left for that one's end.
    fn drop(&mut self) {
        if let Some(own) = self.0.filter(|own| current_id() == Ok(own.context)) {
            let _ = cuMemFree_v2(own.address);
        }
    }
}
