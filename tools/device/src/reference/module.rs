//! The interpreter's modules.

use std::any::Any;
use std::sync::Arc;

use ptxvk_translator::description::{Variable, VariableKind};

use super::kernel::{Loaded, ReferenceKernel};
use super::machine::lock;
use super::memory::{Lease, Texels};
use super::stream::ReferenceStream;
use crate::error::{Error, Result};
use crate::interface::{Kernel, KernelOptions, Module, Stream, Texture};
use crate::memory::Memory;

pub struct ReferenceModule(pub Arc<Loaded>);

impl ReferenceModule {
    fn find(&self, name: &str, what: &str, kinds: [VariableKind; 2]) -> Result<&Variable> {
        let mut variables = self.0.source.data().variables.iter();
        let found = variables.find(|variable| variable.name == name && kinds.contains(&variable.kind));
        found.ok_or_else(|| Error::Invalid(format!("the module has no {what} `{name}`")))
    }
}

impl Module for ReferenceModule {
    fn variable(&self, name: &str) -> Result<Memory> {
        let variable = self.find(name, "variable", [VariableKind::Global, VariableKind::Const])?;
        let address = self.0.program.address_of(name)?;
        let is_mapped = variable.managed && self.0.source.address_bits() == 64;
        let host = is_mapped.then(|| std::ptr::with_exposed_provenance_mut(address as usize));
        let loaded = self.0.clone();
        Ok(Memory::new(Lease::new(&self.0.machine, move |_| drop(loaded)), address, host, variable.size))
    }

    fn bind_texture(&self, name: &str, texture: &Texture, stream: &dyn Stream) -> Result<()> {
        self.find(name, "texture reference", [VariableKind::Texture, VariableKind::Surface])?;
        let reference = self.0.program.address_of(name)?;
        let stream: &ReferenceStream =
            (stream as &dyn Any).downcast_ref().ok_or_else(|| Error::foreign("stream"))?;
        let texels: &Texels = texture.backing.downcast_ref().ok_or_else(|| Error::foreign("texture"))?;
        Lease::of(&self.0.machine, &texels.memory)?;

        let descriptor = texels.descriptor;
        let address = texels.memory.pointer();
        let loaded = self.0.clone();
        let texture = texture.clone();
        stream.queue.push(move |_| {
            loaded.machine.shared.create_texture(&descriptor, address, Some(reference))?;
            lock(&loaded.bound_textures).insert(reference, texture);
            Ok(())
        })
    }

    fn kernel(&self, name: &str, options: &KernelOptions) -> Result<Arc<dyn Kernel>> {
        Ok(Arc::new(ReferenceKernel::new(&self.0, name, options)?))
    }
}
