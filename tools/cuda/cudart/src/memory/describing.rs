//! The runtime's ways to describe a copy, each restated as the driver's copy of a box. Calls and nodes share them.

use abi::memory::copy::{CopySide, Extent, Memcpy3d};
use abi::memory::pointer::{MemoryType, Pointer};

use crate::prelude::*;
use crate::registry;
use crate::textures::format::element_bytes;

abi::named! {
    /// `cudaMemcpyKind`
    pub enum Direction {
        HostToHost = 0,
        HostToDevice = 1,
        DeviceToHost = 2,
        DeviceToDevice = 3,
        Inferred = 4,
    }
}

/// What a direction says of one side.
#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Host,
    Device,
    Either,
}

/// What a direction says.
#[derive(Clone, Copy)]
pub struct Sides {
    pub from: Side,
    pub to: Side,
}

/// `cudaPitchedPtr`
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Pitched {
    pub pointer: Pointer,
    pub pitch: u64,
    pub width: u64,
    pub height: u64,
}

/// One side of a [`BoxCopy`]: an array or else a pointer, and a position in elements of the one or bytes of the other.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Operand {
    array: Handle,
    x: u64,
    y: u64,
    z: u64,
    rows: Pitched,
}

/// `cudaMemcpy3DParms`. Its width counts elements if either side is an array.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct BoxCopy {
    pub from: Operand,
    pub to: Operand,
    pub extent: Extent,
    pub direction: Raw<Direction>,
}

const _: () = assert!(size_of::<BoxCopy>() == 160);

impl Sides {
    pub fn of(direction: Raw<Direction>) -> Result<Sides> {
        Ok(match direction.known().map_err(|mistake| Error::new(codes::INVALID_DIRECTION, mistake))? {
            Direction::HostToHost => Sides { from: Side::Host, to: Side::Host },
            Direction::HostToDevice => Sides { from: Side::Host, to: Side::Device },
            Direction::DeviceToHost => Sides { from: Side::Device, to: Side::Host },
            Direction::DeviceToDevice => Sides { from: Side::Device, to: Side::Device },
            Direction::Inferred => Sides { from: Side::Either, to: Side::Either },
        })
    }
}

impl Side {
    pub fn pointer(self, pointer: Pointer) -> CopySide {
        match self {
            Side::Host => CopySide::host(pointer),
            Side::Device => CopySide::device(pointer),
            Side::Either => CopySide::unified(pointer),
        }
    }

    /// Rows of a width. A single one needs no pitch.
    pub fn rows(self, pointer: Pointer, pitch: u64, extent: Extent) -> Result<CopySide> {
        if pitch < extent.width && (extent.height > 1 || extent.depth > 1) {
            let why = format!("rows of {} bytes do not fit in a pitch of {pitch}", extent.width);
            return Err(Error::new(codes::INVALID_PITCH, why));
        }
        Ok(CopySide { pitch: pitch.max(extent.width), height: extent.height, ..self.pointer(pointer) })
    }

    /// `x` counts bytes.
    pub fn array(self, array: Handle, x: u64, y: u64) -> Result<CopySide> {
        self.require_device("an array")?;
        Ok(CopySide { y, ..CopySide::array(array, x) })
    }

    fn variable(self, symbol: usize, offset: u64, bytes: u64) -> Result<CopySide> {
        self.require_device("a variable")?;
        let global = registry::variable(symbol)?;
        require(
            offset.saturating_add(bytes) <= global.bytes,
            format_args!("{bytes} bytes at {offset} are outside a variable of {}", global.bytes),
        )?;
        // SAFETY: the address is in a variable, which is an allocation of the driver's.
        Ok(CopySide::device(unsafe { Pointer::new(global.address + offset) }))
    }

    fn require_device(self, what: &str) -> Result {
        match self {
            Side::Host => {
                Err(Error::new(codes::INVALID_DIRECTION, format_args!("{what} is not on the host")))
            }
            Side::Device | Side::Either => Ok(()),
        }
    }
}

pub fn linear(to: Pointer, from: Pointer, bytes: u64, direction: Raw<Direction>) -> Result<Memcpy3d> {
    let sides = Sides::of(direction)?;
    Ok(Memcpy3d::linear(sides.to.pointer(to), sides.from.pointer(from), bytes))
}

pub fn to_symbol(
    symbol: usize,
    from: Pointer,
    bytes: u64,
    offset: u64,
    direction: Raw<Direction>,
) -> Result<Memcpy3d> {
    let sides = Sides::of(direction)?;
    Ok(Memcpy3d::linear(sides.to.variable(symbol, offset, bytes)?, sides.from.pointer(from), bytes))
}

pub fn from_symbol(
    to: Pointer,
    symbol: usize,
    bytes: u64,
    offset: u64,
    direction: Raw<Direction>,
) -> Result<Memcpy3d> {
    let sides = Sides::of(direction)?;
    Ok(Memcpy3d::linear(sides.to.pointer(to), sides.from.variable(symbol, offset, bytes)?, bytes))
}

/// The bytes of what a box's width counts, given the arrays of its sides, which may be null.
fn unit_bytes(to: Handle, from: Handle) -> Result<u64> {
    let of = |array: Handle| (!array.is_null()).then(|| element_bytes(array)).transpose();
    match (of(to)?, of(from)?) {
        (Some(to), Some(from)) if to != from => Err(invalid("the arrays have elements of different sizes")),
        (to, from) => Ok(to.or(from).unwrap_or(1)),
    }
}

impl BoxCopy {
    pub fn for_driver(self) -> Result<Memcpy3d> {
        let sides = Sides::of(self.direction)?;
        let unit = unit_bytes(self.to.array, self.from.array)?;
        let extent = Extent { width: self.extent.width.saturating_mul(unit), ..self.extent };
        let from = self.from.for_driver(sides.from, extent, unit)?;
        let to = self.to.for_driver(sides.to, extent, unit)?;
        Ok(Memcpy3d { from, to, extent })
    }

    pub fn from_driver(Memcpy3d { from, to, extent }: Memcpy3d) -> Result<BoxCopy> {
        let direction = match (from.kind.known()?, to.kind.known()?) {
            (MemoryType::Unified, _) | (_, MemoryType::Unified) => Direction::Inferred,
            (MemoryType::Host, MemoryType::Host) => Direction::HostToHost,
            (MemoryType::Host, _) => Direction::HostToDevice,
            (_, MemoryType::Host) => Direction::DeviceToHost,
            _ => Direction::DeviceToDevice,
        };
        let array_of =
            |side: CopySide| if side.kind == MemoryType::Array.into() { side.array } else { Handle::NULL };
        let unit = unit_bytes(array_of(to), array_of(from))?;
        Ok(BoxCopy {
            from: Operand::from_driver(from, unit)?,
            to: Operand::from_driver(to, unit)?,
            extent: Extent { width: extent.width / unit, ..extent },
            direction: direction.into(),
        })
    }
}

impl Operand {
    fn for_driver(self, side: Side, extent: Extent, unit: u64) -> Result<CopySide> {
        let Operand { array, x, y, z, rows } = self;
        if !array.is_null() {
            require(rows.pointer.address() == 0, "a side of the copy has both an array and a pointer")?;
            return Ok(CopySide { z, ..side.array(array, x.saturating_mul(unit), y)? });
        }
        // Within the first slice, the height of a slice does not matter.
        let needs_height = z > 0 || extent.depth > 1;
        let height =
            if needs_height { rows.height } else { rows.height.max(y.saturating_add(extent.height)) };
        let plain = side.rows(rows.pointer, rows.pitch, extent)?;
        // Nor does the pitch, within the first row.
        let needs_pitch = needs_height || y > 0 || extent.height > 1;
        let pitch = if needs_pitch { rows.pitch } else { rows.pitch.max(x.saturating_add(extent.width)) };
        Ok(CopySide { x, y, z, pitch, height, ..plain })
    }

    fn from_driver(side: CopySide, unit: u64) -> Result<Operand> {
        let CopySide { x, y, z, pitch, height, .. } = side;
        let pointer = match side.kind.known()? {
            MemoryType::Array => {
                return Ok(Operand { array: side.array, x: x / unit, y, z, rows: Pitched::default() });
            }
            MemoryType::Host => side.host,
            MemoryType::Device | MemoryType::Unified => side.device,
        };
        Ok(Operand { array: Handle::NULL, x, y, z, rows: Pitched { pointer, pitch, width: pitch, height } })
    }
}
