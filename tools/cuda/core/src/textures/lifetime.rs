//! Makes and destroys arrays. That allocates and frees memory, which a capture may forbid.

use std::sync::Arc;

use abi::Handle;
use abi::textures::array::ArrayDescription;

use super::array::{Array, MipmappedArray};
use crate::context::Context;
use crate::error::Result;
use crate::graphs::hooks::before_unsafe_call;
use crate::handles::{self, Object};

/// `cuArray3DCreate`
pub fn create_array(context: &Arc<Context>, description: ArrayDescription) -> Result<Arc<Array>> {
    before_unsafe_call(context)?;
    Array::new(context, description)
}

/// `cuArrayDestroy`. Textures of it, and work that has been queued, keep its memory.
pub fn destroy_array(handle: Handle) -> Result {
    // Programs destroy the levels that they have asked for, which last as long as their mipmapped array.
    if Array::find(handle)?.is_level() {
        return Ok(());
    }
    before_freeing()?;
    Array::remove(handle).map(drop)
}

/// `cuMipmappedArrayCreate`. The number of levels is brought into the range that the size allows.
pub fn create_mipmapped_array(
    context: &Arc<Context>,
    description: ArrayDescription,
    levels: u32,
) -> Result<Arc<MipmappedArray>> {
    before_unsafe_call(context)?;
    MipmappedArray::new(context, description, levels)
}

/// `cuMipmappedArrayDestroy`
pub fn destroy_mipmapped_array(handle: Handle) -> Result {
    before_freeing()?;
    MipmappedArray::remove(handle)?;
    handles::remove_owned_by(handle);
    Ok(())
}

/// A handle names its array in any context, and in none.
fn before_freeing() -> Result {
    Context::current_even_if_failed().map_or(Ok(()), |context| before_unsafe_call(&context))
}
