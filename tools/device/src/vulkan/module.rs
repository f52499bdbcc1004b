//! The runtime's modules and kernels.

use std::sync::Arc;

use ptxvk_runtime::Shape;
use ptxvk_translator::description::LaunchValue;

use super::memory;
use crate::error::{Error, Result};
use crate::interface::{Kernel, KernelOptions, Module, Stream, Texture};
use crate::memory::Memory;

impl Module for ptxvk_runtime::Module {
    fn variable(&self, name: &str) -> Result<Memory> {
        memory::from_buffer(self.variable(name)?, self.address_bits())
    }

    fn bind_texture(&self, name: &str, texture: &Texture, stream: &dyn Stream) -> Result<()> {
        let texture = texture.backing.downcast_ref().ok_or_else(|| Error::foreign("texture"))?;
        stream.wait()?;
        Ok(self.bind_texture(name, texture)?)
    }

    fn kernel(&self, name: &str, options: &KernelOptions) -> Result<Arc<dyn Kernel>> {
        if options.stack_bytes.is_some() {
            return Err(Error::Unsupported("a stack for one kernel".to_owned()));
        }
        Ok(Arc::new(self.kernel(name)?))
    }
}

impl Kernel for ptxvk_runtime::Kernel {
    fn static_shared_bytes(&self) -> u32 {
        self.description().static_shared_bytes
    }

    fn prints(&self) -> bool {
        self.description().push_constants.has(LaunchValue::LogAddress)
    }

    fn prepare(&self, shape: Shape) -> Result<()> {
        Ok(self.prepare(shape)?)
    }
}
