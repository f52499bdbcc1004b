//! What modules, launches and contexts need of memory.

use abi::Handle;
use ptxvk_device::Memory;
use ptxvk_translator::description::{Parameter, Variable};

use crate::context::Context;
use crate::error::Result;
use crate::memory::allocation::{Allocation, Kind};
use crate::memory::pool::Pool;
use crate::memory::release::release;
use crate::memory::table::Table;

/// Without unified addressing, replaces each argument that points into pinned memory by the device's pointer.
///
/// Pointers in structs and in memory cannot be told from numbers, which is why such a device does not claim
/// it.
pub fn translate_arguments(context: &Context, parameters: &[Parameter], arguments: &mut [u8]) -> Result {
    let table = Table::of(context.driver());
    for parameter in parameters {
        let bytes = &mut arguments[parameter.offset as usize..][..parameter.size as usize];
        let Ok(word) = <&mut [u8; 8]>::try_from(bytes) else { continue };
        if let Some(address) = table.translate(context.device(), u64::from_le_bytes(*word))? {
            *word = address.to_le_bytes();
        }
    }
    Ok(())
}

/// Lets copies reach a module's variable, and gives its pointer.
pub fn add_variable(context: &Context, module: Handle, variable: &Variable, memory: Memory) -> Result<u64> {
    let pointer = memory.pointer();
    let table = Table::of(context.driver());
    // An empty variable may share its address with the next.
    if memory.bytes() > 0 && table.on_device(context.device(), pointer).is_none() {
        let is_managed = variable.managed && context.facts().is_unified;
        let kind = Kind::Variable { module, is_managed };
        table.insert(&Allocation::new(kind, context.device(), context.handle(), memory));
    }
    Ok(pointer)
}

/// Forgets a module's variables.
pub fn module_unloaded(context: &Context, module: Handle) {
    release_all(
        context,
        |allocation| matches!(allocation.kind(), Kind::Variable { module: owner, .. } if *owner == module),
    );
}

/// Frees all that a context has allocated. What came from a pool stays.
pub fn context_ended(context: &Context) {
    release_all(context, |allocation| allocation.context() == context.handle());
    after_wait(context);
}

fn release_all(context: &Context, chooses: impl Fn(&Allocation) -> bool) {
    for allocation in Table::of(context.driver()).select(context.device(), chooses) {
        // It fails only if another thread has been first.
        let _ = release(context.driver(), &allocation, None);
    }
}

/// Follows a call that has waited for a stream, an event or a context.
pub fn after_wait(context: &Context) {
    for pool in Pool::all(context.driver()) {
        pool.reserve().release_excess(context.driver());
    }
}

/// The whole allocation that a device pointer is in or at the end of, unless that is a variable.
pub fn allocation_at(context: &Context, pointer: u64) -> Option<Memory> {
    let allocation = Table::of(context.driver()).on_device_or_behind(context.device(), pointer)?.allocation;
    allocation.mapped_on(context.device()).filter(|_| !matches!(allocation.kind(), Kind::Variable { .. }))
}
