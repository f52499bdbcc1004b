//! What modules, launches and contexts need of memory.

use abi::Handle;
use ptxvk_device::Memory;
use ptxvk_translator::description::{Parameter, Variable};

use crate::context::Context;
use crate::error::Result;

/// Without unified addressing, replaces each argument that points into pinned memory by the device's pointer.
pub fn translate_arguments(_context: &Context, _parameters: &[Parameter], _arguments: &mut [u8]) -> Result {
    Ok(())
}

/// Lets copies reach a module's variable, and gives its pointer.
pub fn add_variable(
    _context: &Context,
    _module: Handle,
    _variable: &Variable,
    memory: Memory,
) -> Result<u64> {
    Ok(memory.pointer())
}

/// Forgets a module's variables.
pub fn module_unloaded(_context: &Context, _module: Handle) {}

/// Frees all that a context has allocated.
pub fn context_ended(_context: &Context) {}

/// Follows a call that has waited for a stream, an event or a context.
pub fn after_wait(_context: &Context) {}

/// The whole allocation that a device pointer is in or at the end of, unless that is a variable.
pub fn allocation_at(_context: &Context, _pointer: u64) -> Option<Memory> {
    None
}
