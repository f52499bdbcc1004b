//! The texture or surface that each handle stands for.

use std::sync::{PoisonError, RwLock};

use rustc_hash::FxHashMap;

use crate::texture::Texture;

/// The handle of a reference is its address.
#[derive(Default)]
pub struct Bindings(RwLock<FxHashMap<u64, Texture>>);

impl Bindings {
    pub fn get(&self, handle: u64) -> Option<Texture> {
        self.0.read().unwrap_or_else(PoisonError::into_inner).get(&handle).copied()
    }

    pub fn bind(&self, handle: u64, texture: Texture) {
        self.0.write().unwrap_or_else(PoisonError::into_inner).insert(handle, texture);
    }

    pub fn unbind(&self, handle: u64) {
        self.0.write().unwrap_or_else(PoisonError::into_inner).remove(&handle);
    }
}
