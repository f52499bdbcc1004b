//! Modules and kernels on the interpreter.

use std::sync::Arc;

use ptxvk_reference::Program;
use ptxvk_runtime::Shape;
use ptxvk_translator::Options;
use ptxvk_translator::description::Parameter;
use ptxvk_translator::texture::Descriptor;

use super::machine::Machine;
use crate::error::{Error, Result};
use crate::interface::{Kernel, KernelOptions, Module, Stream, Texture};
use crate::memory::Memory;

/// Frees a module's variables when it is dropped.
pub struct Loaded {
    pub machine: Machine,
    pub program: Program,
    pub source: Arc<ptxvk_translator::Module>,
}

impl Drop for Loaded {
    fn drop(&mut self) {
        self.machine.lock().unload(&self.program);
    }
}

/// What a texture is made of.
pub struct Texels {
    pub descriptor: Descriptor,
    pub memory: Memory,
}

pub struct ReferenceKernel {
    pub module: Arc<Loaded>,
    pub name: String,
    pub parameters: Vec<Parameter>,
}

impl Module for Arc<Loaded> {
    fn variable(&self, name: &str) -> Result<Memory> {
        let address = self.program.address_of(name)?;
        let variables = &self.source.data().variables;
        let declared = variables.iter().find(|variable| variable.name == name);
        Ok(Memory::new(self.clone(), address, None, declared.map_or(0, |variable| variable.size)))
    }

    fn bind_texture(&self, name: &str, texture: &Texture, stream: &dyn Stream) -> Result<()> {
        let texels: &Texels = texture.backing.downcast_ref().ok_or_else(|| Error::foreign("texture"))?;
        let reference = self.program.address_of(name)?;
        stream.wait()?;
        self.machine.lock().create_texture(&texels.descriptor, texels.memory.pointer(), Some(reference))?;
        Ok(())
    }

    fn kernel(&self, name: &str, _options: &KernelOptions) -> Result<Arc<dyn Kernel>> {
        let parameters = self.source.parameters(name)?;
        Ok(Arc::new(ReferenceKernel { module: self.clone(), name: name.to_owned(), parameters }))
    }
}

impl Kernel for ReferenceKernel {
    fn static_shared_bytes(&self) -> u32 {
        let translated = self.module.source.translate(&self.name, &Options::default());
        translated.map_or(0, |kernel| kernel.description.static_shared_bytes)
    }

    fn prints(&self) -> bool {
        true
    }

    fn prepare(&self, _shape: Shape) -> Result<()> {
        Ok(())
    }
}
