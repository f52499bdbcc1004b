//! The runtime's modules and kernels.

use std::any::Any;
use std::sync::Arc;

use ptxvk_runtime::Shape;

use super::memory;
use super::stream::VulkanStream;
use crate::error::{Error, Result};
use crate::interface::{Kernel, KernelOptions, Module, Stream, Texture};
use crate::memory::Memory;

impl Module for ptxvk_runtime::Module {
    fn variable(&self, name: &str) -> Result<Memory> {
        memory::from_buffer(self.variable(name)?, self.address_bits())
    }

    fn bind_texture(&self, name: &str, texture: &Texture, stream: &dyn Stream) -> Result<()> {
        let texture = texture.backing.downcast_ref().ok_or_else(|| Error::foreign("texture"))?;
        let stream: &VulkanStream =
            (stream as &dyn Any).downcast_ref().ok_or_else(|| Error::foreign("stream"))?;
        Ok(self.bind_texture_on(&mut stream.handle(), name, texture)?)
    }

    fn kernel(&self, name: &str, options: &KernelOptions) -> Result<Arc<dyn Kernel>> {
        let mut own = ptxvk_runtime::KernelOptions::default();
        own.stack_bytes = options.stack_bytes;
        own.heap = options.heap.as_ref().map(memory::to_buffer).transpose()?;
        own.printf_bytes = options.printf_bytes;
        own.excerpt = options.excerpt.clone();
        own.defers_translation = true;
        Ok(Arc::new(self.kernel_with(name, &own)?))
    }
}

impl Kernel for ptxvk_runtime::Kernel {
    fn static_shared_bytes(&self) -> u32 {
        self.description().static_shared_bytes
    }

    fn prints(&self) -> bool {
        self.prints()
    }

    fn uses_matrix_units(&self, shape: Shape) -> Result<bool> {
        Ok(self.description_for(shape)?.uses_cooperative_matrices())
    }

    fn prepare(&self, shape: Shape) -> Result<()> {
        Ok(self.prepare(shape)?)
    }
}
