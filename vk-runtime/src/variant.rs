//! One translation of a kernel.

use ash::vk;
use ptxvk_translator::description::Description;

use crate::adapter::DeviceInfo;
use crate::buffer::Buffer;
use crate::cache::Memo;
use crate::pacing::Slices;
use crate::pipeline::Shader;
use crate::shape::Shape;

/// Each launch owns its variant until it has run.
pub struct Variant {
    pub description: Description,
    pub shader: Shader,
    /// A copy of the description's tables, if it has any.
    pub tables: Option<Buffer>,
    /// Whether it takes a workgroup's id for its block's, and must not be told where a dispatch starts.
    pub small_grid: bool,
    /// Whether it needs a fault record, and whether a log.
    pub can_fail: bool,
    pub prints: bool,
    /// Those that are compiled to the end, by their specialisation constants.
    pub ready_pipelines: Memo<[u32; 5], vk::Pipeline>,
}

impl Variant {
    /// The global memory that each block needs.
    pub fn scratch_bytes(&self, shape: Shape) -> u64 {
        self.description.scratch_bytes(shape.threads(), shape.shared_bytes)
    }

    pub fn slices(&self, shape: Shape, device: &DeviceInfo) -> Slices {
        Slices::new(device.multiprocessors, shape.threads(), self.description.thread_form)
    }
}
