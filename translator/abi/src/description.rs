//! What a host needs to launch a translated kernel: the `.json` beside a `.spv`.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use crate::bindings::{Bindings, Pointer};
use crate::cluster::Clusters;
pub use crate::data::{Data, Relocation, Variable, VariableKind};
use crate::{Capability, Feature, Math, Target, Workaround};

/// The version of the format that this release writes.
pub const FORMAT: u32 = 1;
/// The one that it writes where a host must heed [`Description::clusters`], so that earlier hosts refuse the kernel.
pub const FORMAT_WITH_CLUSTERS: u32 = 2;
/// The one that it writes where a host must heed [`Data::partial`].
pub const FORMAT_WITH_PARTIAL_DATA: u32 = 3;
/// The one that it writes where a host must heed [`Description::workgroup`], or do without device addresses or the memory model.
pub const FORMAT_FOR_SMALL_DEVICES: u32 = 4;
const LATEST_FORMAT: u32 = FORMAT_FOR_SMALL_DEVICES;

/// The pointers of a 32-bit module are offsets into the low arena, and stay below this.
pub const ARENA_LIMIT: u64 = 0xfe00_0000;

/// The ids of the specialisation constants, which have 32 bits each.
pub mod constant_id {
    /// The workgroup's size: [`super::Description::invocations`].
    pub const INVOCATIONS: u32 = 0;
    /// The block's dimensions.
    pub const BLOCK: [u32; 3] = [1, 2, 3];
    /// The launch's dynamic shared memory.
    pub const DYNAMIC_SHARED_BYTES: u32 = 4;
}

/// A kernel's interface.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Description {
    /// See [`FORMAT`].
    pub format: u32,
    /// The kernel's name in PTX.
    pub kernel: String,
    /// The entry point's name in SPIR-V.
    pub entry_point: String,
    /// The arithmetic that it was translated with.
    pub math: Math,
    /// The width of a pointer: 32 or 64.
    pub address_bits: u32,
    /// How threads map to invocations.
    pub thread_form: ThreadForm,
    /// Why, in words.
    pub thread_form_reason: String,
    /// A device must have all of these.
    pub requires: BTreeSet<Capability>,
    /// A device may lack these, and must have every other [`Feature`].
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub does_without: BTreeSet<Feature>,
    /// The driver faults that it survives; see [`Description::missing_workarounds`].
    pub workarounds: BTreeSet<Workaround>,
    /// Which workarounds its translator knew of. The first release did not write this.
    #[serde(default = "first_revision")]
    pub(crate) workaround_revision: u32,
    /// The only block size that it may be launched with, if that is fixed.
    pub block: Option<[u32; 3]>,
    /// The most threads that a block may have, if the kernel says.
    pub max_threads: Option<u32>,
    /// Its clusters. Where a workgroup runs several blocks, what is said here of a block's memory holds for all of them.
    #[serde(default, skip_serializing_if = "Clusters::is_default")]
    pub clusters: Clusters,
    /// Shared memory before the dynamic part.
    pub static_shared_bytes: u32,
    /// Whether the kernel names an `.extern .shared` array. The first release did not write this.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_dynamic_shared: bool,
    /// Whether the static and dynamic shared memory are at [`LaunchValue::ScratchAddress`].
    pub shared_in_scratch: bool,
    /// Further memory that a block's threads share, which the translator uses.
    pub reserved: Reserved,
    /// The subgroups that the pipeline must require, if any.
    pub subgroups: Option<Subgroups>,
    /// The invocations of a workgroup, if those do not follow from the block. Each may then run several threads.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workgroup: Option<u32>,
    /// Its storage buffers, if it does without device addresses.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bindings: Option<Bindings>,
    /// The most dynamic shared memory that a launch may ask for, if the module has a fixed room for that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dynamic_shared_room: Option<u32>,
    /// The parameters, in order.
    pub parameters: Vec<Parameter>,
    /// The size of all parameters, laid out as CUDA lays them out, and padded to a multiple of 4.
    pub parameter_bytes: u32,
    /// What goes in the push constants.
    pub push_constants: PushConstants,
    /// The texture and surface variables that must be bound.
    pub textures: Vec<String>,
    /// The newest [`crate::texture::Descriptor::revision`] that it can sample. The first release did not write this.
    #[serde(default = "first_revision")]
    pub texture_revision: u32,
    /// The module's variables.
    pub data: Arc<Data>,
    /// The texts that were linked. It may be empty if there was only one.
    pub sources: Vec<Source>,
    /// What the kernel reads at [`LaunchValue::TableAddress`]. Empty unless it uses that.
    #[serde(with = "hex")]
    pub tables: Vec<u8>,
}

fn first_revision() -> u32 {
    1
}

impl Description {
    /// Whether any of the kernel's products is one of cooperative matrices.
    pub fn uses_cooperative_matrices(&self) -> bool {
        Capability::MATRIX_PRODUCTS.iter().any(|product| self.requires.contains(&product.capability))
    }

    /// A kernel of 64-bit addresses that takes nothing and needs nothing, for a translator to fill in.
    pub fn new(kernel: &str, entry_point: &str) -> Description {
        Description {
            format: FORMAT,
            kernel: kernel.to_owned(),
            entry_point: entry_point.to_owned(),
            math: Math::default(),
            address_bits: 64,
            thread_form: ThreadForm::Direct,
            thread_form_reason: String::new(),
            requires: BTreeSet::new(),
            does_without: BTreeSet::new(),
            workarounds: BTreeSet::new(),
            workaround_revision: Workaround::REVISION,
            block: None,
            max_threads: None,
            clusters: Clusters::default(),
            static_shared_bytes: 0,
            has_dynamic_shared: false,
            shared_in_scratch: false,
            reserved: Reserved::default(),
            subgroups: None,
            workgroup: None,
            bindings: None,
            dynamic_shared_room: None,
            parameters: Vec::new(),
            parameter_bytes: 0,
            push_constants: PushConstants::new(None),
            textures: Vec::new(),
            texture_revision: crate::texture::REVISION,
            data: Arc::default(),
            sources: Vec::new(),
            tables: Vec::new(),
        }
    }

    /// Sets its clusters, and the format that they call for.
    pub fn set_clusters(&mut self, clusters: Clusters) {
        self.clusters = clusters;
        self.format = self.least_format();
    }

    /// Sets its data, and the format that this calls for.
    pub fn set_data(&mut self, data: Arc<Data>) {
        self.data = data;
        self.format = self.least_format();
    }

    /// The earliest format whose hosts would launch it rightly.
    pub fn least_format(&self) -> u32 {
        if self.workgroup.is_some() || self.does_without.iter().any(|&feature| feature != Feature::Int64) {
            FORMAT_FOR_SMALL_DEVICES
        } else if self.data.partial {
            FORMAT_WITH_PARTIAL_DATA
        } else if self.clusters.concern_host() {
            FORMAT_WITH_CLUSTERS
        } else {
            FORMAT
        }
    }

    /// The workarounds that a device needs and this kernel lacks, so that it must not run there.
    ///
    /// One that came after its translator is not held against it: it runs wherever it ran before.
    pub fn missing_workarounds(&self, device: &Target) -> Vec<Workaround> {
        let is_binding = |workaround: &Workaround| match workaround {
            // Earlier probes denied such a device `Arithmetic32`, so a kernel that requires it never ran there.
            Workaround::ZeroProducts if self.requires.contains(&Capability::Arithmetic32) => true,
            Workaround::LargeLocals
            | Workaround::HugeLocals
            | Workaround::SlowReductions
            | Workaround::SlowElse => false,
            _ => workaround.revision() <= self.workaround_revision,
        };
        device.workarounds.difference(&self.workarounds).copied().filter(is_binding).collect()
    }

    /// The size of the workgroup that runs a block of this many threads.
    pub fn invocations(&self, threads: u32) -> u32 {
        let threads = self.clusters.workgroup_threads(threads);
        self.workgroup.unwrap_or(self.subgroups.map_or(threads, |subgroups| subgroups.invocations(threads)))
    }

    /// The workgroup memory that a block needs.
    pub fn workgroup_bytes(&self, threads: u32, dynamic_shared_bytes: u32) -> u64 {
        self.bytes_in(false, threads, dynamic_shared_bytes)
    }

    /// The memory at [`LaunchValue::ScratchAddress`] that each block of a dispatch needs.
    pub fn scratch_bytes(&self, threads: u32, dynamic_shared_bytes: u32) -> u64 {
        self.bytes_in(true, threads, dynamic_shared_bytes)
    }

    fn bytes_in(&self, scratch: bool, threads: u32, dynamic_shared_bytes: u32) -> u64 {
        let shared = u64::from(self.static_shared_bytes) + u64::from(dynamic_shared_bytes);
        let shared = shared.next_multiple_of(16).saturating_mul(self.clusters.workgroup_blocks().into());
        let threads = self.clusters.workgroup_threads(threads);
        let parts =
            [(self.shared_in_scratch, shared), (self.reserved.in_scratch, self.reserved.total(threads))];
        parts.into_iter().filter(|part| part.0 == scratch).map(|part| part.1.next_multiple_of(16)).sum()
    }

    /// The description as pretty JSON.
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("a description has only string keys") + "\n"
    }

    /// Reads what any release up to this one wrote. The error says what is wrong.
    pub fn from_json(text: &str) -> Result<Description, String> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
        }
        match serde_json::from_str(text).map_err(|error| error.to_string())? {
            Versioned { format: FORMAT..=LATEST_FORMAT } => {
                serde_json::from_str(text).map_err(|error| error.to_string())
            }
            Versioned { format } => {
                Err(format!("it has format {format}, and this release reads formats up to {LATEST_FORMAT}"))
            }
        }
    }
}

/// How a kernel's threads map to invocations.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ThreadForm {
    /// An invocation runs a thread straight through.
    Direct,
    /// A subgroup of fewer than 32 invocations runs a warp, so each invocation runs several threads.
    Packed,
    /// Threads run in rounds, from one synchronisation point to the next.
    Scheduled,
}

/// Full subgroups of one size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Subgroups {
    /// Their invocations.
    pub size: u32,
    /// How many threads of the block each runs.
    pub threads: u32,
}

impl Subgroups {
    /// Subgroups of `size` invocations, each of which runs so many threads.
    pub fn new(size: u32, threads: u32) -> Subgroups {
        Subgroups { size, threads }
    }

    /// The size of the workgroup that runs a block of this many threads.
    pub fn invocations(self, threads: u32) -> u32 {
        threads.div_ceil(self.threads.max(1)).saturating_mul(self.size)
    }
}

/// The memory in which a block's threads exchange values and agree on what to do next.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Reserved {
    /// The bytes that any block needs.
    pub bytes: u32,
    /// Further bytes for every 32 threads or part of them.
    pub bytes_per_warp: u32,
    /// Whether it is at [`LaunchValue::ScratchAddress`], rather than in workgroup memory.
    pub in_scratch: bool,
}

impl Reserved {
    /// The bytes for a block of this many threads.
    pub fn total(self, threads: u32) -> u64 {
        u64::from(self.bytes) + u64::from(self.bytes_per_warp) * u64::from(threads.div_ceil(32))
    }
}

/// A kernel's parameter.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Parameter {
    /// Its name in PTX.
    pub name: String,
    /// Its PTX type without the dot, or its elements' if it is an array.
    #[serde(rename = "type")]
    pub ty: String,
    /// Whether it is an array, as a struct passed by value is.
    pub is_array: bool,
    /// Where it starts among the parameters.
    pub offset: u32,
    /// Its size in bytes.
    pub size: u32,
}

impl Parameter {
    /// From its fields, in their order.
    pub fn new(name: &str, ty: &str, is_array: bool, offset: u32, size: u32) -> Parameter {
        Parameter { name: name.to_owned(), ty: ty.to_owned(), is_array, offset, size }
    }
}

/// The layout of the push constants.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PushConstants {
    /// Their size, which may be zero.
    pub bytes: u32,
    /// Whether the parameters come first in them. If not, they are at [`LaunchValue::ParameterAddress`].
    pub hold_parameters: bool,
    /// The values that the kernel uses.
    pub values: Vec<PushConstant>,
}

impl PushConstants {
    /// Push constants that hold parameters of this size, or none, and no value yet.
    pub fn new(parameter_bytes: Option<u32>) -> PushConstants {
        PushConstants {
            bytes: parameter_bytes.unwrap_or(0),
            hold_parameters: parameter_bytes.is_some(),
            values: Vec::new(),
        }
    }

    /// Adds a value at the end, aligned to its size.
    pub fn push(&mut self, value: LaunchValue) {
        let offset = self.bytes.next_multiple_of(value.bytes());
        self.values.push(PushConstant { offset, value });
        self.bytes = offset + value.bytes();
    }

    /// Whether the kernel uses this value.
    pub fn has(&self, value: LaunchValue) -> bool {
        self.values.iter().any(|constant| constant.value == value)
    }
}

/// One value among the push constants.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PushConstant {
    /// Where it starts.
    pub offset: u32,
    /// What it is.
    pub value: LaunchValue,
}

/// Something that the host tells a kernel at each dispatch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum LaunchValue {
    /// The device address of the module's [`Data`].
    DataAddress,
    /// The device address from which 32-bit pointers count.
    ArenaAddress,
    /// The device address of the parameters, aligned to 256 bytes.
    ParameterAddress,
    /// The device address of a copy of [`Description::tables`], aligned to 8 bytes.
    TableAddress,
    /// The device address of [`Description::scratch_bytes`] for each block of the dispatch, aligned to 16 bytes.
    ScratchAddress,
    /// The device address of the log that [`crate::printing`] reads.
    LogAddress,
    /// The device address of the record that [`crate::fault`] reads.
    FaultAddress,
    /// The whole grid's size in x.
    GridX,
    /// Likewise in y.
    GridY,
    /// Likewise in z.
    GridZ,
    /// The workgroup at which this dispatch starts, in x; zero unless the grid is split.
    FirstBlockX,
    /// Likewise in y.
    FirstBlockY,
    /// Likewise in z.
    FirstBlockZ,
    /// A zero that the driver's compiler cannot see.
    Zero,
    /// The device address of a [`crate::heap`]. A kernel asks for this and the next two only if it was translated for a
    /// host that sets its limits.
    HeapAddress,
    /// The [`crate::heap::units`] there.
    HeapUnits,
    /// The size of the log, which is otherwise [`crate::printing::LOG_WORDS`].
    LogWords,
    /// The high word of each [spare binding](Bindings::spare) in 16 bits, from the lowest up.
    SpareHighWords,
}

impl LaunchValue {
    /// 8 for an address and for [`LaunchValue::SpareHighWords`], else 4.
    pub fn bytes(self) -> u32 {
        use LaunchValue::*;
        match self {
            DataAddress | ArenaAddress | ParameterAddress | TableAddress => 8,
            ScratchAddress | LogAddress | FaultAddress | HeapAddress | SpareHighWords => 8,
            GridX | GridY | GridZ | FirstBlockX | FirstBlockY | FirstBlockZ | Zero => 4,
            HeapUnits | LogWords => 4,
        }
    }
}

/// One of the texts that were linked into a module.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Source {
    /// Its name.
    pub name: String,
    /// The number that its first line has in a fault's record.
    pub first_line: u32,
}

impl Source {
    /// A text that starts at this line.
    pub fn new(name: &str, first_line: u32) -> Source {
        Source { name: name.to_owned(), first_line }
    }
}
