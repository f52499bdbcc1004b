//! The descriptions of copies. Each kind can be said as a [`Memcpy3d`].

use crate::memory::pointer::{Location, MemoryType, Pointer};
use crate::{Handle, Raw, named};

/// The size of a box.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Extent {
    /// The bytes of a row; in a [`BatchCopy3d`], its elements.
    pub width: u64,
    /// The rows of a slice.
    pub height: u64,
    /// The slices.
    pub depth: u64,
}

impl Extent {
    /// That of a plain range of bytes.
    pub fn row(width: u64) -> Extent {
        Extent { width, height: 1, depth: 1 }
    }

    /// Whether it holds nothing.
    pub fn is_empty(self) -> bool {
        self.width == 0 || self.height == 0 || self.depth == 0
    }
}

/// The source or the target of a [`Memcpy3d`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct CopySide {
    /// The box's first byte in a row.
    pub x: u64,
    /// Its first row.
    pub y: u64,
    /// Its first slice.
    pub z: u64,
    /// Zero.
    pub level: u64,
    /// Which of the next three fields counts.
    pub kind: Raw<MemoryType>,
    /// For host memory.
    pub host: Pointer,
    /// For device memory, or a unified pointer.
    pub device: Pointer,
    /// For an array.
    pub array: Handle,
    /// Only `CUDA_MEMCPY3D_PEER` has one.
    pub context: Handle,
    /// The bytes from one row to the next.
    pub pitch: u64,
    /// The rows from one slice to the next.
    pub height: u64,
}

impl CopySide {
    fn of_kind(kind: MemoryType) -> CopySide {
        CopySide {
            x: 0,
            y: 0,
            z: 0,
            level: 0,
            kind: kind.into(),
            host: Pointer::default(),
            device: Pointer::default(),
            array: Handle::NULL,
            context: Handle::NULL,
            pitch: 0,
            height: 0,
        }
    }

    /// The start of pageable or pinned memory.
    pub fn host(host: Pointer) -> CopySide {
        CopySide { host, ..CopySide::of_kind(MemoryType::Host) }
    }

    /// The start of memory that kernels reach.
    pub fn device(device: Pointer) -> CopySide {
        CopySide { device, ..CopySide::of_kind(MemoryType::Device) }
    }

    /// The start of memory of either kind.
    pub fn unified(device: Pointer) -> CopySide {
        CopySide { device, ..CopySide::of_kind(MemoryType::Unified) }
    }

    /// A byte in the first row of an array.
    pub fn array(array: Handle, x: u64) -> CopySide {
        CopySide { array, x, ..CopySide::of_kind(MemoryType::Array) }
    }
}

/// `CUDA_MEMCPY3D`, and `CUDA_MEMCPY3D_PEER`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Memcpy3d {
    /// The source.
    pub from: CopySide,
    /// The target.
    pub to: CopySide,
    /// What is copied.
    pub extent: Extent,
}

impl Memcpy3d {
    /// A copy of a plain range of bytes.
    pub fn linear(to: CopySide, from: CopySide, bytes: u64) -> Memcpy3d {
        Memcpy3d { from, to, extent: Extent::row(bytes) }
    }
}

/// The source or the target of a [`Memcpy2d`]. The fields are as in [`CopySide`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
struct CopySide2d {
    x: u64,
    y: u64,
    kind: Raw<MemoryType>,
    host: Pointer,
    device: Pointer,
    array: Handle,
    pitch: u64,
}

impl From<CopySide2d> for CopySide {
    fn from(CopySide2d { x, y, kind, host, device, array, pitch }: CopySide2d) -> CopySide {
        CopySide { x, y, z: 0, level: 0, kind, host, device, array, context: Handle::NULL, pitch, height: 0 }
    }
}

/// `CUDA_MEMCPY2D`
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Memcpy2d {
    from: CopySide2d,
    to: CopySide2d,
    width: u64,
    height: u64,
}

impl From<Memcpy2d> for Memcpy3d {
    fn from(Memcpy2d { from, to, width, height }: Memcpy2d) -> Memcpy3d {
        Memcpy3d { from: from.into(), to: to.into(), extent: Extent { width, height, depth: 1 } }
    }
}

named! {
    /// `CUmemcpySrcAccessOrder`: when a copy of a batch may read its source.
    pub enum SourceOrder {
        Stream = 1,
        DuringCall = 2,
        Any = 3,
    }
}

/// `CU_MEMCPY_FLAG_PREFER_OVERLAP_WITH_COMPUTE`
pub const PREFER_OVERLAP: u32 = 1;

/// `CUmemcpyAttributes`
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct CopyAttributes {
    /// When the source is read.
    pub order: Raw<SourceOrder>,
    /// Where a managed source probably lies.
    pub from_hint: Location,
    /// The same of the target.
    pub to_hint: Location,
    /// [`PREFER_OVERLAP`] or none.
    pub flags: u32,
}

named! {
    /// `CUmemcpy3DOperandType`
    pub enum OperandType {
        Pointer = 1,
        Array = 2,
    }
}

/// `CUmemcpy3DOperand`, whose union is read through [`Operand::known`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Operand {
    kind: Raw<OperandType>,
    pointer_or_array: Pointer,
    rest: [u64; 3],
}

/// What an [`Operand`] says. Lengths in a row count elements.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub enum KnownOperand {
    /// A length or a height of zero stands for that of the copy.
    Pointer {
        pointer: Pointer,
        row_length: u64,
        layer_height: u64,
    },
    Array {
        array: Handle,
        x: u64,
        y: u64,
        z: u64,
    },
}

impl Operand {
    /// The member of the union that counts, if its type is known.
    pub fn known(self) -> Option<KnownOperand> {
        Some(match self.kind.known().ok()? {
            OperandType::Pointer => {
                let [row_length, layer_height, _hint] = self.rest;
                KnownOperand::Pointer { pointer: self.pointer_or_array, row_length, layer_height }
            }
            OperandType::Array => {
                let [x, y, z] = self.rest;
                KnownOperand::Array { array: Handle(self.pointer_or_array.address() as usize), x, y, z }
            }
        })
    }
}

/// `CUDA_MEMCPY3D_BATCH_OP`
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct BatchCopy3d {
    /// The source.
    pub from: Operand,
    /// The target.
    pub to: Operand,
    /// What is copied.
    pub extent: Extent,
    /// When the source is read.
    pub order: Raw<SourceOrder>,
    /// [`PREFER_OVERLAP`] or none.
    pub flags: u32,
}

const _: () = assert!(size_of::<Memcpy2d>() == 128);
const _: () = assert!(size_of::<Memcpy3d>() == 200);
const _: () = assert!(size_of::<BatchCopy3d>() == 112);
