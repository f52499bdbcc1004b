//! What a timeline can be given. Each kind owns all that it needs, so any thread can carry it out at any later time.

use std::ops::Range;
use std::sync::Arc;

use ash::vk;
use ptxvk_translator::description::LaunchValue;
use ptxvk_translator::{fault, heap};
use smallvec::SmallVec;

use super::progress::Point;
use crate::adapter::Limits;
use crate::bound::Bound;
use crate::error::{Error, Result};
use crate::memory::{ALIGN, Allocation, Region};
use crate::pacing::Pace;
use crate::shape::{Part, Shape};
use crate::variant::Variant;

/// Most kernels' parameters fit without an allocation.
pub type Parameters = SmallVec<[u8; 128]>;

pub type HostFunction = Box<dyn FnOnce(Option<&Error>) + Send>;

pub enum Work {
    Launch(Arc<Launch>),
    Command(Command),
    /// Has the time noted at which the work before it ends.
    Timestamp,
    Wait(Wait),
    Call(HostFunction),
}

/// A wait for another timeline.
pub struct Wait {
    pub point: Point,
    /// Whether both always use the same queue, which runs batches in the order of their submission.
    pub shares_queue: bool,
}

impl Wait {
    /// Whether a batch that is submitted now will run after the point.
    pub fn is_passable(&self) -> bool {
        self.point.is_completed() || (self.shares_queue && self.point.is_submitted())
    }
}

type Recorder = dyn Fn(&ash::Device, vk::CommandBuffer) + Send + Sync;

/// One Vulkan command that is not paced by measurement: a copy, a fill, or a dispatch that is no launch.
#[derive(Clone)]
pub struct Command {
    /// It owns what the command uses, and is kept until that has run.
    pub record: Arc<Recorder>,
    /// The share of a batch's time that it takes.
    pub share: f64,
    /// The staging memory that it holds.
    pub staged_bytes: u64,
}

impl Command {
    pub fn new(record: impl Fn(&ash::Device, vk::CommandBuffer) + Send + Sync + 'static) -> Command {
        Command { record: Arc::new(record), share: 0.0, staged_bytes: 0 }
    }
}

pub struct Launch {
    pub variant: Arc<Variant>,
    /// Absent if earlier work of the timeline's compiles it.
    pub pipeline: Option<vk::Pipeline>,
    /// Its grid counts workgroups, which are called blocks from here on.
    pub shape: Shape,
    pub parameters: Parameters,
    pub pace: Arc<Pace>,
    /// Of the module's variables.
    pub data_address: u64,
    /// Zero for a module with 64-bit addresses.
    pub arena_address: u64,
    pub heap: Option<Region>,
    pub scratch: Option<Arc<Allocation>>,
    pub log: Option<Arc<Allocation>>,
    /// What each of its bindings holds.
    pub bound: Vec<Bound>,
}

/// The launch values that depend on the batch: the device addresses of what it lends to a dispatch.
#[derive(Default)]
pub struct Staged {
    pub parameters: u64,
    pub fault: u64,
    pub spare_high_words: u64,
}

impl Launch {
    pub fn pipeline(&self) -> Result<vk::Pipeline> {
        self.pipeline.map_or_else(|| self.variant.pipeline(&self.variant.constants(self.shape)), Ok)
    }

    /// The first dispatch of a range of blocks, which must not be empty.
    pub fn first_part(&self, blocks: Range<u64>, limits: &Limits) -> Part {
        let mut parts = self.shape.parts(blocks, limits, self.variant.scratch_bytes(self.shape));
        parts.next().expect("the range has a block")
    }

    /// The parameters that the push constants do not hold.
    pub fn staged_parameters(&self) -> &[u8] {
        if self.variant.description.push_constants.hold_parameters { &[] } else { &self.parameters }
    }

    /// The staging memory that each of its dispatches takes.
    pub fn staging_bytes(&self) -> usize {
        let record_bytes = if self.variant.can_fail { fault::RECORD_BYTES } else { 0 };
        self.staged_parameters().len().next_multiple_of(ALIGN as usize) + record_bytes
    }

    /// Fills in the push constants of a dispatch, and gives the workgroups to dispatch.
    pub fn push_constants(&self, part: Part, staged: &Staged, push: &mut Vec<u8>) -> Result<Part> {
        let layout = &self.variant.description.push_constants;
        push.clear();
        if layout.hold_parameters {
            push.extend_from_slice(&self.parameters);
        }
        push.resize(layout.bytes as usize, 0);

        // A block's id is the sum of the two. The driver's base leaves a small grid its own translation.
        let base = if self.variant.small_grid { part.first } else { [0; 3] };
        let first = if self.variant.small_grid { [0; 3] } else { part.first };
        for constant in &layout.values {
            let value = self.value(constant.value, first, staged)?;
            let size = constant.value.bytes() as usize;
            push[constant.offset as usize..][..size].copy_from_slice(&value.to_le_bytes()[..size]);
        }
        Ok(Part { first: base, ..part })
    }

    /// For the dispatch that starts at the block `first`.
    pub fn value(&self, value: LaunchValue, first: [u32; 3], staged: &Staged) -> Result<u64> {
        let address =
            |memory: &Option<Arc<Allocation>>| memory.as_ref().map_or(0, |one| one.region().address);
        let per_workgroup = self.variant.description.clusters.per_workgroup();
        let grid = |axis: usize| u64::from(self.shape.grid[axis] * per_workgroup[axis]);
        Ok(match value {
            LaunchValue::DataAddress => self.data_address,
            LaunchValue::ArenaAddress => self.arena_address,
            LaunchValue::ParameterAddress => staged.parameters,
            LaunchValue::TableAddress => self.variant.tables.as_ref().map_or(0, |tables| tables.address()),
            LaunchValue::ScratchAddress => address(&self.scratch),
            LaunchValue::LogAddress => address(&self.log),
            LaunchValue::FaultAddress => staged.fault,
            LaunchValue::GridX => grid(0),
            LaunchValue::GridY => grid(1),
            LaunchValue::GridZ => grid(2),
            LaunchValue::FirstBlockX => first[0].into(),
            LaunchValue::FirstBlockY => first[1].into(),
            LaunchValue::FirstBlockZ => first[2].into(),
            LaunchValue::Zero => 0,
            LaunchValue::HeapAddress => self.heap.map_or(0, |heap| heap.address),
            LaunchValue::HeapUnits => self.heap.map_or(0, |heap| heap::units(heap.bytes).into()),
            LaunchValue::LogWords => {
                self.log.as_ref().map_or(0, |log| log.region().bytes / size_of::<u32>() as u64)
            }
            LaunchValue::SpareHighWords => staged.spare_high_words,
            other => return Err(Error::Unsupported(format!("this runtime cannot supply {other:?}"))),
        })
    }
}
