//! What a host needs to launch a translated kernel: the `.json` beside a `.spv`.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Capability, Math, Workaround};

/// The version of the format that this release writes.
pub const FORMAT: u32 = 1;

/// The pointers of a 32-bit module are offsets into the low arena, and stay below this.
pub const ARENA_LIMIT: u64 = 0xfe00_0000;

/// The ids of the specialisation constants, which have 32 bits each.
pub mod constant_id {
    /// The product of the block's dimensions.
    pub const THREADS: u32 = 0;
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
    /// A device must need no others than these.
    pub workarounds: BTreeSet<Workaround>,
    /// The only block size that it may be launched with, if that is fixed.
    pub block: Option<[u32; 3]>,
    /// The most threads that a block may have, if the kernel says.
    pub max_threads: Option<u32>,
    /// Shared memory before the dynamic part.
    pub static_shared_bytes: u32,
    /// Further workgroup memory, which the translator uses.
    pub reserved_shared_bytes: u32,
    /// The parameters, in order.
    pub parameters: Vec<Parameter>,
    /// The size of all parameters, laid out as CUDA lays them out, and padded to a multiple of 4.
    pub parameter_bytes: u32,
    /// What goes in the push constants.
    pub push_constants: PushConstants,
    /// The texture variables that must be bound.
    pub textures: Vec<String>,
    /// The module's variables.
    pub data: Arc<Data>,
    /// What the kernel reads at [`LaunchValue::TableAddress`]. Empty unless it uses that.
    #[serde(with = "hex")]
    pub tables: Vec<u8>,
}

impl Description {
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
            Versioned { format: FORMAT } => serde_json::from_str(text).map_err(|error| error.to_string()),
            Versioned { format } => {
                Err(format!("it has format {format}, and this release reads format {FORMAT}"))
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
    /// Threads run in rounds, from one synchronisation point to the next.
    Scheduled,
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
    /// Whether the kernel uses this value.
    pub fn has(&self, value: LaunchValue) -> bool {
        self.values.iter().any(|constant| constant.value == value)
    }

    /// The [`Description::tables`] of a kernel with these push constants.
    pub(crate) fn tables(&self) -> Vec<u8> {
        if self.has(LaunchValue::TableAddress) { ptxvk_shaders::tables::packed() } else { Vec::new() }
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
    /// The device address of a word that is zero before the launch, and a [`Fault`] or zero after it.
    FaultAddress,
    /// The whole grid's size in x.
    GridX,
    /// Likewise in y.
    GridY,
    /// Likewise in z.
    GridZ,
    /// The block at which this dispatch starts, in x; zero unless the grid is split.
    FirstBlockX,
    /// Likewise in y.
    FirstBlockY,
    /// Likewise in z.
    FirstBlockZ,
    /// A zero that the driver's compiler cannot see.
    Zero,
}

impl LaunchValue {
    /// 8 for an address, else 4.
    pub fn bytes(self) -> u32 {
        if self <= LaunchValue::FaultAddress { 8 } else { 4 }
    }
}

/// One allocation that holds a module's constant and global variables and its texture references.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Data {
    /// Its size. It starts as zeros, but for the variables' initial values.
    pub bytes: u64,
    /// The alignment of its device address.
    pub align: u64,
    /// What it holds.
    pub variables: Vec<Variable>,
    /// The initial values to which the host adds the allocation's own pointer.
    pub relocations: Vec<Relocation>,
}

/// A variable within [`Data`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Variable {
    /// Its name in PTX.
    pub name: String,
    /// What it is.
    pub kind: VariableKind,
    /// Its elements' PTX type without the dot.
    #[serde(rename = "type")]
    pub ty: String,
    /// Where it starts.
    pub offset: u64,
    /// Its size in bytes.
    pub size: u64,
    /// The leading bytes of its initial value.
    #[serde(with = "hex")]
    pub initial: Vec<u8>,
}

/// What a [`Variable`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum VariableKind {
    /// `.global`
    Global,
    /// `.const`
    Const,
    /// `.texref`, which holds a [`crate::texture::Descriptor`].
    Texture,
    /// `.samplerref`
    Sampler,
}

/// A little-endian integer within [`Data`] that is an offset into it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Relocation {
    /// Where it starts.
    pub offset: u64,
    /// 4 or 8.
    pub bytes: u64,
}

/// Something that went wrong while a kernel ran.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fault {
    /// A thread ran `trap` on this line of the PTX text.
    Trap(u32),
    /// A block's threads wait at different barriers.
    Deadlock,
    /// The driver ended a loop early; see [`Workaround::LoopBudget`].
    LoopCutShort,
}

impl Fault {
    const DETAIL_BITS: u32 = 28;

    /// The greatest code of a launch is kept, so a fault that could cause others has a greater one.
    pub(crate) fn code(self) -> u32 {
        match self {
            Fault::Trap(line) => 1 << Self::DETAIL_BITS | line.min((1 << Self::DETAIL_BITS) - 1),
            Fault::Deadlock => 2 << Self::DETAIL_BITS,
            Fault::LoopCutShort => 3 << Self::DETAIL_BITS,
        }
    }

    /// Reads the word at [`LaunchValue::FaultAddress`].
    pub fn from_code(code: u32) -> Option<Fault> {
        match code >> Self::DETAIL_BITS {
            1 => Some(Fault::Trap(code % (1 << Self::DETAIL_BITS))),
            2 => Some(Fault::Deadlock),
            3 => Some(Fault::LoopCutShort),
            _ => None,
        }
    }
}

impl std::fmt::Display for Fault {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Fault::Trap(line) => write!(out, "a thread ran the `trap` on line {line}"),
            Fault::Deadlock => {
                write!(out, "the threads of a block wait for each other at different barriers")
            }
            Fault::LoopCutShort => write!(
                out,
                "the driver cut a loop short, as old versions of lavapipe do after 65,535 iterations in total; \
                 use lavapipe 26 or another driver"
            ),
        }
    }
}
