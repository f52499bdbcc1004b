//! Carries a module's references to the device, in stream order.
//!
//! In CUDA each launch has its own copy of the references. Here all launches of a module read the same variables. So
//! a launch that changes one waits for the launches that read it as it was, on any stream, and later launches wait for
//! the change. Launches that find the references as they want them stay independent.

use std::sync::Arc;

use parking_lot::Mutex;
use ptxvk_device::{Event, MemoryKind, Texture, Timing};
use ptxvk_translator::description::{Variable, VariableKind};
use ptxvk_translator::texture::{Descriptor, Element};
use rustc_hash::FxHashMap;

use super::reference::References;
use super::texels::Texels;
use crate::context::Context;
use crate::error::{Error, Result};
use crate::modules::module::Module;
use crate::stream::Stream;

/// From so many readers on, those that are idle are forgotten. That frees streams which the program has destroyed.
const MANY_READERS: usize = 32;

#[derive(Default)]
struct Bindings {
    /// What each variable holds, once all that has been queued is done.
    bound: FxHashMap<String, Contents>,
    /// The point after the last change.
    changed: Option<Arc<dyn Event>>,
    /// The streams that have come after that point, and launched.
    readers: Vec<Stream>,
}

/// What tells two textures apart. The module keeps the texels, so no others can come to have their address.
#[derive(PartialEq)]
enum Contents {
    Unbound,
    Texels { descriptor: Descriptor, address: u64 },
}

struct Change<'a> {
    name: &'a str,
    contents: Contents,
    texture: Texture,
}

/// Makes the next launch in a stream see the module's references as they are now.
pub fn update(module: &Module, stream: &Stream) -> Result {
    let bindings = module.attached::<Mutex<Bindings>>();
    let mut bindings = bindings.lock();
    let changes = bindings.changes(module)?;
    if changes.is_empty() { bindings.join(stream) } else { bindings.change(module, stream, changes) }
}

impl Bindings {
    fn changes<'a>(&self, module: &'a Module) -> Result<Vec<Change<'a>>> {
        let context = module.context();
        let references = module.attached::<References>();
        let is_reference =
            |variable: &&Variable| matches!(variable.kind, VariableKind::Texture | VariableKind::Surface);
        let mut changes = Vec::new();
        for Variable { name, .. } in module.data().variables.iter().filter(is_reference) {
            let texels = texels_of(&references, name)?;
            let contents = match &texels {
                Some(texels) => {
                    let address = texels.memory(context)?.pointer();
                    Contents::Texels { descriptor: texels.descriptor, address }
                }
                None => Contents::Unbound,
            };
            if self.bound.get(name) != Some(&contents) {
                let texture = texels.map_or_else(|| blank(context), |texels| texels.texture(context))?;
                changes.push(Change { name, contents, texture });
            }
        }
        Ok(changes)
    }

    fn join(&mut self, stream: &Stream) -> Result {
        if self.readers.iter().any(|reader| reader.id() == stream.id()) {
            return Ok(());
        }
        if let Some(changed) = &self.changed {
            stream.enqueue(|queue| queue.wait_for(changed))?;
        }
        if self.readers.len() >= MANY_READERS {
            self.readers.retain(|reader| !matches!(reader.is_idle(), Ok(true)));
        }
        self.readers.push(stream.clone());
        Ok(())
    }

    fn change(&mut self, module: &Module, stream: &Stream, changes: Vec<Change>) -> Result {
        for reader in self.readers.iter().filter(|reader| reader.id() != stream.id()) {
            let has_read = reader.enqueue(|queue| queue.record(Timing::Untimed))?;
            stream.enqueue(|queue| queue.wait_for(&has_read))?;
        }
        self.readers = vec![stream.clone()];
        for Change { name, contents, texture } in changes {
            stream.enqueue(|queue| module.backend().bind_texture(name, &texture, queue))?;
            self.bound.insert(name.to_owned(), contents);
        }
        self.changed = Some(stream.enqueue(|queue| queue.record(Timing::Untimed))?);
        Ok(())
    }
}

fn texels_of(references: &References, name: &str) -> Result<Option<Texels>> {
    if let Some(texture) = references.textures.lock().get(name) {
        let blame =
            |error: Error| Error { message: format!("the texture `{name}`: {}", error.message), ..error };
        return texture.texels().map_err(blame);
    }
    Ok(references.surfaces.lock().get(name).and_then(|surface| surface.texels()))
}

/// One texel of zeros. A kernel may name a reference that it reads only at times, or that is bound to nothing.
fn blank(context: &Context) -> Result<Texture> {
    let descriptor = Descriptor::new(1, 1, 4, Element::U8);
    let device = context.backend();
    let texel = device.allocate(descriptor.row_bytes(), MemoryKind::Device);
    texel.and_then(|texel| device.texture(&descriptor, &texel)).map_err(|error| context.note(error))
}
