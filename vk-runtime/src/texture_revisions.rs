//! Keeps a stored kernel from a texture that has more than its translator knew of, which it would silently ignore.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use ptxvk_translator::description::Description;
use ptxvk_translator::texture::REVISION;

use crate::error::{Error, Result};
use crate::gpu::lock;

/// Every module of revision 1 that reads a texture holds a function of this name.
const SAMPLING_ROUTINE: &[u8] = b"texel_index\0";

/// The revision of each of a device's textures, by its handle.
#[derive(Default)]
pub struct Revisions(Mutex<HashMap<u64, u32>>);

/// A texture's place among those, until this is dropped.
pub struct Listing {
    revisions: Arc<Revisions>,
    handle: u64,
    pub revision: u32,
}

/// A kernel that cannot sample every texture.
pub struct OlderKernel {
    samples: bool,
}

impl Revisions {
    pub fn list(self: &Arc<Self>, handle: u64, revision: u32) -> Listing {
        lock(&self.0).insert(handle, revision);
        Listing { revisions: self.clone(), handle, revision }
    }
}

impl Drop for Listing {
    fn drop(&mut self) {
        lock(&self.revisions.0).remove(&self.handle);
    }
}

impl OlderKernel {
    pub fn of(description: &Description, spirv: &[u32]) -> Option<OlderKernel> {
        (description.texture_revision < REVISION).then(|| {
            let mut runs = bytemuck::cast_slice::<u32, u8>(spirv).windows(SAMPLING_ROUTINE.len());
            OlderKernel { samples: runs.any(|run| run == SAMPLING_ROUTINE) }
        })
    }

    /// Refuses a launch that would meet a newer texture. `bound` gives the revision of what a reference is bound to.
    pub fn check(
        &self,
        description: &Description,
        parameters: &[u8],
        bound: impl Fn(&str) -> Option<u32>,
        revisions: &Revisions,
    ) -> Result<()> {
        let revisions = lock(&revisions.0);
        let mut met: Vec<u32> = description.textures.iter().filter_map(|name| bound(name)).collect();
        if self.samples {
            // A handle has 64 bits in any module, and may be a member of a struct.
            let words = parameters.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word));
            met.extend(words.filter_map(|word| revisions.get(&word)));
            // It must be finding its handles in memory, where any could be.
            if met.is_empty() {
                met.extend(revisions.values());
            }
        }
        if met.into_iter().all(|revision| revision <= description.texture_revision) {
            return Ok(());
        }
        Err(Error::Unsupported(format!(
            "`{}` was translated before textures had border colours, sRGB, cubes and mipmaps, and may read such a \
             texture; translate it again",
            description.kernel
        )))
    }
}
