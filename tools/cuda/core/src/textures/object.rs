//! Texture and surface objects. To a program and its kernels, each is the number that the device has for it.

use std::sync::Arc;

use abi::textures::resource::{Resource, View};
use abi::textures::sampling::Sampling;
use parking_lot::Mutex;
use ptxvk_device::Texture;
use rustc_hash::FxHashMap;

use super::texels::Texels;
use super::{sampling, view};
use crate::context::Context;
use crate::error::{Error, Result, invalid, require};

/// `CUtexObject`, with what it was made from.
pub struct TextureObject {
    /// What it reads.
    pub resource: Resource,
    /// How it does so.
    pub sampling: Sampling,
    view: Option<View>,
    _texture: Texture,
}

/// `CUsurfObject`, with what it was made from.
pub struct SurfaceObject {
    /// What it reads and writes.
    pub resource: Resource,
    _texture: Texture,
}

/// The objects of a context.
#[derive(Default)]
struct Objects {
    textures: Mutex<FxHashMap<u64, Arc<TextureObject>>>,
    surfaces: Mutex<FxHashMap<u64, Arc<SurfaceObject>>>,
}

impl TextureObject {
    /// `cuTexObjectCreate`
    pub fn create(
        context: &Context,
        resource: Resource,
        sampling: Sampling,
        view: Option<View>,
    ) -> Result<u64> {
        let mut texels = Texels::of_resource(context, resource)?;
        if let Some(view) = &view {
            view::apply(view, &mut texels)?;
        }
        sampling::apply(&sampling, &mut texels)?;
        let texture = texels.texture(context)?;
        let number = texture.handle();
        let object = TextureObject { resource, sampling, view, _texture: texture };
        context.attached::<Objects>().textures.lock().insert(number, Arc::new(object));
        Ok(number)
    }

    /// The one that a number stands for.
    pub fn find(context: &Context, number: u64) -> Result<Arc<TextureObject>> {
        let found = context.attached::<Objects>().textures.lock().get(&number).cloned();
        found.ok_or_else(|| absent("texture", number))
    }

    /// `cuTexObjectDestroy`. Launches that have been queued can still read it.
    pub fn destroy(context: &Context, number: u64) -> Result {
        let removed = context.attached::<Objects>().textures.lock().remove(&number);
        check_destroyed(removed.is_some(), "texture", number)
    }

    /// `cuTexObjectGetResourceViewDesc`
    pub fn view(&self) -> Result<View> {
        self.view.ok_or_else(|| Error { is_quiet: true, ..invalid("the texture has no view") })
    }
}

impl SurfaceObject {
    /// `cuSurfObjectCreate`
    pub fn create(context: &Context, resource: Resource) -> Result<u64> {
        require(matches!(resource, Resource::Array(_)), "a surface is of an array")?;
        let texture = Texels::of_resource(context, resource)?.for_surface().texture(context)?;
        let number = texture.handle();
        let object = SurfaceObject { resource, _texture: texture };
        context.attached::<Objects>().surfaces.lock().insert(number, Arc::new(object));
        Ok(number)
    }

    /// The one that a number stands for.
    pub fn find(context: &Context, number: u64) -> Result<Arc<SurfaceObject>> {
        let found = context.attached::<Objects>().surfaces.lock().get(&number).cloned();
        found.ok_or_else(|| absent("surface", number))
    }

    /// `cuSurfObjectDestroy`. Launches that have been queued can still use it.
    pub fn destroy(context: &Context, number: u64) -> Result {
        let removed = context.attached::<Objects>().surfaces.lock().remove(&number);
        check_destroyed(removed.is_some(), "surface", number)
    }
}

pub(super) fn exists(context: &Context, number: u64) -> bool {
    let objects = context.attached::<Objects>();
    let is_texture = objects.textures.lock().contains_key(&number);
    is_texture || objects.surfaces.lock().contains_key(&number)
}

/// Like a null pointer, 0 may be freed: destructors do so for an object that was never made.
fn check_destroyed(was_there: bool, kind: &str, number: u64) -> Result {
    if was_there || number == 0 { Ok(()) } else { Err(absent(kind, number)) }
}

fn absent(kind: &str, number: u64) -> Error {
    invalid(format_args!("{number:#x} is no {kind} object of this context, or has been destroyed"))
}
