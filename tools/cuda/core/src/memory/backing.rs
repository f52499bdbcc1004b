//! Getting memory from a device.

use ptxvk_device::{Memory, MemoryKind};

use crate::context::Context;
use crate::device::Device;
use crate::driver::Driver;
use crate::error::Result;

/// It waits only before it reports that there is no room: what has been freed is kept until its work is done.
pub(crate) fn allocate(driver: &Driver, device: &Device, bytes: u64, kind: MemoryKind) -> Result<Memory> {
    let backend = device.backend()?;
    match backend.allocate(bytes, kind) {
        Err(ptxvk_device::Error::OutOfMemory(_)) => {
            wait_for_all(driver, |context| context.device().ordinal() == device.ordinal());
            Ok(backend.allocate(bytes, kind)?)
        }
        outcome => Ok(outcome?),
    }
}

/// Waits for the work of the contexts that are chosen.
pub(crate) fn wait_for_all(driver: &Driver, chooses: impl Fn(&Context) -> bool) {
    for context in Context::all(driver).iter().filter(|context| chooses(context)) {
        // A fault stays with its context, whose next call reports it.
        let _ = context.wait();
    }
}
