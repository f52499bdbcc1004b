//! A launch: its limits, and its way to the device.

use std::sync::Arc;

use abi::launch::{LaunchAttribute, LaunchAttributeId};
use ptxvk_device::Shape;
use smallvec::SmallVec;

use crate::error::{Result, invalid, unsupported};
use crate::modules::function::{Function, threads_in};
use crate::stream::Stream;
use crate::{clusters, launch_files, log, memory, textures, watchdog};

/// The most blocks along each axis of a grid.
pub const LARGEST_GRID: [u32; 3] = [i32::MAX as u32, 65535, 65535];
/// The most threads along each axis of a block, on a device that has that many.
pub const LARGEST_BLOCK: [u32; 3] = [1024, 1024, 64];

/// Each argument at its parameter's offset. Those of most kernels need no allocation.
pub type Parameters = SmallVec<[u8; 128]>;

/// A function with all that one run of it needs.
#[derive(Clone)]
pub struct Launch {
    /// What runs.
    pub function: Arc<Function>,
    /// Its grid, its blocks and its dynamic shared memory.
    pub shape: Shape,
    /// Its arguments.
    pub parameters: Parameters,
}

impl Launch {
    /// Refuses a shape that is past a limit of the device or of the function.
    pub fn check(&self) -> Result {
        self.check_blocks()?;
        self.shape_with_clusters().map(drop)
    }

    fn shape_with_clusters(&self) -> Result<Shape> {
        clusters::resolve(&self.function, self.shape)
    }

    /// The same but for its clusters, which the node of a graph is given later.
    pub(crate) fn check_blocks(&self) -> Result {
        let function = &self.function;
        let Shape { grid, block, shared_bytes, .. } = self.shape;
        let exceeds =
            |size: [u32; 3], limit: [u32; 3]| std::iter::zip(size, limit).any(|(side, most)| side > most);
        let why = if grid.contains(&0) || block.contains(&0) {
            format!("a grid of {grid:?} with blocks of {block:?} has no threads")
        } else if exceeds(grid, LARGEST_GRID) {
            format!("a grid of {grid:?} is too large; the limit is {LARGEST_GRID:?}")
        } else if exceeds(block, LARGEST_BLOCK) {
            format!("a block of {block:?} is too large; the limit is {LARGEST_BLOCK:?}")
        } else if threads_in(block) > function.most_threads() {
            format!("a block of {block:?} is too large; the limit is {} threads", function.most_threads())
        } else if let Some(required) = function.required_block().filter(|&required| required != block) {
            format!("its block is fixed at {required:?}, not {block:?}")
        } else if shared_bytes > function.most_dynamic_bytes() {
            let most = function.most_dynamic_bytes();
            format!(
                "it may have {most} bytes of dynamic shared memory, not {shared_bytes}; raise its attribute"
            )
        } else {
            return Ok(());
        };
        Err(invalid(format_args!("cannot launch `{}`: {why}", function.name())))
    }

    /// Translates and compiles, which running otherwise does itself.
    pub fn prepare(&self) -> Result {
        let kernel = self.function.kernel()?;
        let shape = self.shape_with_clusters()?;
        log::phase("compiling", self.function.name(), || kernel.prepare(shape))
            .map_err(|error| self.function.module().note(error))
    }

    /// Queues it on the device.
    pub fn run(&self, stream: &Stream) -> Result {
        let context = stream.context();
        if context.facts().is_unified {
            return self.run_with(stream, &self.parameters);
        }
        let mut parameters = Parameters::from_slice(&self.parameters);
        memory::hooks::translate_arguments(context, self.function.parameters(), &mut parameters)?;
        self.run_with(stream, &parameters)
    }

    fn run_with(&self, stream: &Stream, parameters: &[u8]) -> Result {
        let function = &self.function;
        let settings = stream.context().driver().settings();
        if settings.timeout.is_some() || log::is_on() {
            // Both tell compiling from running.
            self.prepare()?;
        }
        if let Some(capture) = &settings.capture {
            launch_files::write(capture, stream, function, self.shape_with_clusters()?, parameters)?;
        }
        match &settings.timeout {
            Some(timeout) => {
                watchdog::watch(timeout, stream, function.name(), || self.queue(stream, parameters))
            }
            None => self.queue(stream, parameters),
        }
    }

    fn queue(&self, stream: &Stream, parameters: &[u8]) -> Result {
        let module = self.function.module();
        let kernel = self.function.kernel()?;
        let shape = self.shape_with_clusters()?;
        if module.has_references() {
            textures::hooks::bind_references(module, stream)?;
        }
        stream
            .enqueue(|queue| queue.launch(&kernel, shape, parameters))
            .map_err(|error| module.explain(error))?;
        if kernel.prints() {
            stream.context().show_printed();
            stream.collect_printed()?;
        }
        Ok(())
    }
}

/// Refuses an attribute of a launch that would change what it does, but for the size of its clusters.
pub fn check_attribute(attribute: &LaunchAttribute) -> Result {
    use LaunchAttributeId::*;
    let value = attribute.value;
    match attribute.id.known()? {
        Cooperative if value.int() != 0 => Err(unsupported("a cooperative launch")),
        DeviceUpdatableKernelNode if value.int() != 0 => {
            Err(unsupported("a launch that a kernel can update"))
        }
        ProgrammaticEvent | LaunchCompletionEvent => Err(unsupported("an event within a node of a graph")),
        Cooperative | ClusterDimension | DeviceUpdatableKernelNode | Ignore => Ok(()),
        // These are hints, or allow an overlap that need not come about.
        AccessPolicyWindow
        | SynchronizationPolicy
        | ClusterSchedulingPolicyPreference
        | ProgrammaticStreamSerialization
        | Priority
        | MemSyncDomainMap
        | MemSyncDomain
        | PreferredClusterDimension
        | PreferredSharedMemoryCarveout => Ok(()),
    }
}
