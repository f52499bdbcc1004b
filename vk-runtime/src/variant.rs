//! One translation of a kernel.

use std::sync::Arc;

use ash::vk;
use ptxvk_translator::description::{Description, constant_id};

use crate::adapter::DeviceInfo;
use crate::buffer::Buffer;
use crate::cache::Memo;
use crate::descriptors::SetLayout;
use crate::error::Result;
use crate::pacing::Slices;
use crate::pipeline::Shader;
use crate::retire::Retirement;
use crate::shape::Shape;

/// The values of the specialisation constants, by their ids.
pub type Constants = [u32; 5];

/// Each launch owns its variant until it has run.
pub struct Variant {
    pub description: Description,
    pub shader: Arc<Shader>,
    /// Present if it has bindings.
    pub set_layout: Option<SetLayout>,
    /// A copy of the description's tables, if it has any.
    pub tables: Option<Buffer>,
    /// Whether it takes a workgroup's id for its block's, and must not be told where a dispatch starts.
    pub small_grid: bool,
    /// Whether it needs a fault record, and whether a log.
    pub can_fail: bool,
    pub prints: bool,
    /// Those that are compiled to the end, by their specialisation constants.
    pub ready_pipelines: Memo<Constants, vk::Pipeline>,
    /// Present on lavapipe, which would wait for a running kernel to destroy a pipeline.
    pub keeper: Option<Arc<Retirement>>,
}

impl Variant {
    pub fn constants(&self, shape: Shape) -> Constants {
        let mut constants = Constants::default();
        constants[constant_id::INVOCATIONS as usize] = self.description.invocations(shape.threads());
        constants[constant_id::DYNAMIC_SHARED_BYTES as usize] = shape.shared_bytes;
        constant_id::BLOCK.iter().zip(shape.block).for_each(|(&id, size)| constants[id as usize] = size);
        constants
    }

    /// Has the driver create the pipeline, unless it has already.
    pub fn pipeline(&self, constants: &Constants) -> Result<vk::Pipeline> {
        self.shader.pipeline(constants, self.description.subgroups.map(|subgroups| subgroups.size))
    }

    /// The global memory that each block needs.
    pub fn scratch_bytes(&self, shape: Shape) -> u64 {
        self.description.scratch_bytes(shape.threads(), shape.shared_bytes)
    }

    pub fn slices(&self, shape: Shape, device: &DeviceInfo) -> Slices {
        let threads = self.description.clusters.workgroup_threads(shape.threads());
        Slices::new(device.multiprocessors, threads, self.description.thread_form)
    }
}

impl Drop for Variant {
    fn drop(&mut self) {
        if let Some(keeper) = &self.keeper {
            keeper.keep_until_idle(self.shader.clone());
        }
    }
}
