//! What launches need of textures.

use crate::attachments::Attachments;
use crate::context::Context;
use crate::error::Result;
use crate::stream::Stream;

/// Brings a module's `.texref` and `.surfref` variables up to date, before a launch.
pub fn bind_references(
    _module: &Attachments,
    _source: &ptxvk_translator::Module,
    _backend: &dyn ptxvk_device::Module,
    _stream: &Stream,
) -> Result {
    Ok(())
}

/// Whether a number is a texture or surface object.
pub fn is_object(_context: &Context, _word: u64) -> bool {
    false
}
