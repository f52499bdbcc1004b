//! What launches need of textures.

use super::{binding, object};
use crate::context::Context;
use crate::error::Result;
use crate::modules::module::Module;
use crate::stream::Stream;

/// Brings a module's `.texref` and `.surfref` variables up to date, before a launch.
pub fn bind_references(module: &Module, stream: &Stream) -> Result {
    binding::update(module, stream)
}

/// Whether a number is a texture or surface object.
pub fn is_object(context: &Context, word: u64) -> bool {
    object::exists(context, word)
}
