//! Bulk copies and reductions, of bytes and of tensors.
//!
//! The manual's sections are "Data Movement and Conversion Instructions: Asynchronous copy" and "Tensors".

use ptxvk_abi::fault::FaultKind;
use ptxvk_abi::limits;
use ptxvk_abi::tensor_map::{self, CHUNK_BYTES, Element, NAN_FILL, Swizzle, TensorMap};
use ptxvk_ptx::{Access, BulkCopy, BulkOperands, Extent, Order, Queue, Reduction, Space, WHOLE_CHUNK};

use crate::arithmetic::combine::combine;
use crate::check::Completion;
use crate::context::Context;
use crate::error::{Error, Result};
use crate::location::{Location, PLAIN};
use crate::thread::Thread;
use crate::words::{low, put};
use crate::{access, asynchronous, cluster, mbarrier};

const CHUNK: u64 = CHUNK_BYTES as u64;
/// A swizzle goes by the number of the line of this size that an address lies in.
const LINE_BYTES: u64 = 128;

#[derive(Clone, Copy)]
struct Pointer {
    access: Access,
    base: u64,
}

impl Pointer {
    /// With all of the address in its base.
    fn new(access: Access, base: u64) -> Pointer {
        Pointer { access: Access { offset: 0, ..access }, base: base.wrapping_add_signed(access.offset) }
    }

    fn plus(self, offset: u64) -> Pointer {
        Pointer { base: self.base.wrapping_add(offset), ..self }
    }

    fn load(self, context: &mut Context, thread: &mut Thread, bytes: u64) -> Result<u64> {
        access::load_one(context, thread, self.access, self.base, bytes as usize)
    }

    fn store(self, context: &mut Context, thread: &mut Thread, bytes: u64, value: u64) -> Result<()> {
        access::store(context, thread, self.access, self.base, bytes as usize, &[value])
    }

    /// Joins a value to the element here.
    fn reduce(
        self,
        context: &mut Context,
        thread: &mut Thread,
        reduction: Reduction,
        value: u64,
    ) -> Result<()> {
        let Reduction { op, ty } = reduction;
        // Only integers are reduced in shared memory, and the space matters only to floats.
        let change = |old| combine(op, ty, Space::Global, old, &[value]);
        let atomic = Access { order: Order::Relaxed, ..self.access };
        access::update(context, thread, atomic, self.base, ty.bytes() as usize, change).map(drop)
    }
}

fn bad_copy(message: impl Into<String>) -> Error {
    Error::fault(FaultKind::BadCopy, message.into())
}

fn check_aligned(what: &str, number: u64) -> Result<()> {
    if number.is_multiple_of(CHUNK) {
        Ok(())
    } else {
        Err(bad_copy(format!("{what} is not a multiple of 16 bytes")))
    }
}

pub fn copy(context: &mut Context, thread: &mut Thread, copy: BulkCopy, sources: &[u64]) -> Result<()> {
    let operands = BulkOperands::new(sources);
    let Some(signalled) = copy.mbarrier.filter(|_| copy.multicasts) else {
        return copy_once(context, thread, copy, operands);
    };
    let launch = context.launch;
    if cluster::ranks(launch, operands.ranks).next().is_none() {
        return Err(bad_copy("the mask of the multicast names no block"));
    }
    let side = cluster::rank_of(launch, signalled.space, operands.mbarrier) as usize % 2;
    for rank in cluster::ranks(launch, operands.ranks) {
        let signalled_rank = if copy.is_paired { rank / 2 * 2 + side } else { rank };
        let (to_access, to) = cluster::counterpart(launch, copy.to, operands.to, rank);
        let (access, mbarrier) = cluster::counterpart(launch, signalled, operands.mbarrier, signalled_rank);
        let copy = BulkCopy { to: to_access, mbarrier: Some(access), ..copy };
        copy_once(context, thread, copy, BulkOperands { to, mbarrier, ..operands })?;
    }
    Ok(())
}

fn copy_once(
    context: &mut Context,
    thread: &mut Thread,
    copy: BulkCopy,
    operands: BulkOperands<u64>,
) -> Result<()> {
    let to = Pointer::new(copy.to, operands.to);
    let from = Pointer::new(copy.from, operands.from);
    check_aligned("the address of the destination", to.base)?;
    check_aligned("the address of the source", from.base)?;
    let completion = match copy.mbarrier {
        Some(access) => {
            Completion::Mbarrier(Location::new(context.launch, thread, access, operands.mbarrier))
        }
        None => Completion::Group(Queue::Bulk),
    };
    let bytes = match copy.extent {
        Extent::Bytes(ty) => {
            let reduction = copy.reduction.map(|op| Reduction::new(op, ty));
            asynchronous::in_flight(context, thread, completion, |context, thread| {
                copy_bytes(context, thread, to, from, reduction, operands.extent)
            })?
        }
        Extent::Box | Extent::FourRows => {
            let is_load = copy.mbarrier.is_some();
            let (map, tile) = if is_load { (from, to) } else { (to, from) };
            let tensor = TensorCopy::new(read_map(context, thread, map)?, copy, tile, operands.extent)?;
            asynchronous::in_flight(context, thread, completion, |context, thread| {
                if is_load { tensor.load(context, thread) } else { tensor.store(context, thread) }
            })?;
            tensor.bytes()
        }
    };
    match copy.mbarrier {
        Some(access) => mbarrier::complete_bytes(context, thread, access, operands.mbarrier, bytes),
        None => Ok(()),
    }
}

/// Returns their number.
fn copy_bytes(
    context: &mut Context,
    thread: &mut Thread,
    to: Pointer,
    from: Pointer,
    reduction: Option<Reduction>,
    extent: &[u64],
) -> Result<u64> {
    let (bytes, mask) = (extent[0], extent[1]);
    check_aligned("the size", bytes)?;
    check_fits(bytes)?;
    let unit = match reduction {
        Some(reduction) => reduction.ty.bytes(),
        None if mask == WHOLE_CHUNK => 8,
        None => 1,
    };
    for offset in (0..bytes).step_by(unit as usize).filter(|offset| mask >> (offset % CHUNK) & 1 == 1) {
        let value = from.plus(offset).load(context, thread, unit)?;
        match reduction {
            Some(reduction) => to.plus(offset).reduce(context, thread, reduction, value)?,
            None => to.plus(offset).store(context, thread, unit, value)?,
        }
    }
    Ok(bytes)
}

fn check_fits(bytes: u64) -> Result<()> {
    if bytes > limits::SHARED_BYTES {
        return Err(bad_copy(format!("{bytes} bytes do not fit in shared memory")));
    }
    Ok(())
}

/// `tensormap.cp_fenceproxy`
pub fn copy_map(
    context: &mut Context,
    thread: &mut Thread,
    to: Access,
    from: Access,
    sources: &[u64],
) -> Result<()> {
    let to = Pointer::new(to, sources[0]);
    let from = Pointer::new(from, sources[1]);
    copy_bytes(context, thread, to, from, None, &[tensor_map::BYTES as u64, WHOLE_CHUNK]).map(drop)
}

fn read_map(context: &mut Context, thread: &mut Thread, map: Pointer) -> Result<TensorMap> {
    let mut bytes = [0; tensor_map::BYTES];
    for (offset, place) in (0..).step_by(8).zip(bytes.chunks_mut(8)) {
        put(place, map.plus(offset).load(context, thread, 8)?);
    }
    TensorMap::decode(&bytes).map_err(bad_copy)
}

struct TensorCopy {
    map: TensorMap,
    /// The box in shared memory.
    tile: Pointer,
    /// The box's offset in the tensor's rows, in bytes.
    start: i64,
    /// For each row of the box, its offset in the tensor, unless it lies outside.
    rows: Vec<Option<u64>>,
    reduction: Option<Reduction>,
}

impl TensorCopy {
    fn new(map: TensorMap, copy: BulkCopy, tile: Pointer, coordinates: &[u64]) -> Result<TensorCopy> {
        let coordinates: Vec<_> = coordinates.iter().map(|&coordinate| coordinate as i32).collect();
        let (&column, outer) = coordinates.split_first().expect("a tensor has a dimension");
        let rank = if copy.extent == Extent::FourRows { 2 } else { coordinates.len() };
        if rank != map.dimensions.len() {
            return Err(bad_copy(format!("the map has {} dimensions, and not {rank}", map.dimensions.len())));
        }
        let start_bits = i64::from(column) * i64::from(map.element.bits());
        if start_bits % (8 * CHUNK as i64) != 0 {
            return Err(bad_copy("the box's offset in its row is not a multiple of 16 bytes"));
        }
        if map.element.is_padded() && copy.mbarrier.is_none() {
            return Err(bad_copy("padded elements can only be loaded"));
        }
        let rows =
            if copy.extent == Extent::FourRows { four_rows(&map, outer)? } else { rows_of_box(&map, outer)? };
        let reduction = |op| {
            Reduction::of_tensor(op, map.element).ok_or_else(|| {
                bad_copy(format!("elements of type {:?} do not have this reduction", map.element))
            })
        };
        let reduction = copy.reduction.map(reduction).transpose()?;
        Ok(TensorCopy { map, tile, start: start_bits / 8, rows, reduction })
    }

    /// Those of the whole box, without padding.
    fn bytes(&self) -> u64 {
        let chunks = self.rows.len() as u64 * u64::from(self.map.row_bytes()) / CHUNK;
        chunks * u64::from(self.map.element.chunk_bytes())
    }

    /// The offset in a row of the tensor that belongs to one in a row of the box, unless that is padding or lies outside.
    fn offset_in_row(&self, in_box: u64) -> Option<u64> {
        let element = self.map.element;
        let chunk_bytes = u64::from(element.chunk_bytes());
        let in_chunk = Some(in_box % CHUNK).filter(|&in_chunk| in_chunk < chunk_bytes)?;
        let offset = (in_box / CHUNK * chunk_bytes + in_chunk).checked_add_signed(self.start)?;
        // No coordinate reaches further.
        let width = self.map.dimensions[0].size.min(1 << 31);
        (offset < width * u64::from(element.bits()) / 8).then_some(offset)
    }

    /// Each element of the box in shared memory, and in the tensor unless it lies outside. Narrow ones go by bytes.
    fn elements(&self) -> impl Iterator<Item = (Pointer, Option<Pointer>)> {
        let map = &self.map;
        let size = u64::from(map.element.bytes());
        let pitch = u64::from(map.swizzle.span().unwrap_or(map.row_bytes()));
        let tensor = Pointer::new(Access { space: Some(Space::Global), ..PLAIN }, map.address);
        (0..).zip(&self.rows).flat_map(move |(number, &row): (u64, _)| {
            (0..u64::from(map.row_bytes())).step_by(size as usize).map(move |in_box| {
                let dense = self.tile.plus(number * pitch + in_box);
                let offsets = row.zip(self.offset_in_row(in_box));
                let global = offsets.map(|(row, in_row)| tensor.plus(row).plus(in_row));
                (Pointer { base: swizzled(map.swizzle, dense.base), ..dense }, global)
            })
        })
    }

    fn load(&self, context: &mut Context, thread: &mut Thread) -> Result<()> {
        let size = u64::from(self.map.element.bytes());
        let fill = if self.map.fills_with_nan { u64::from(NAN_FILL) << 32 | u64::from(NAN_FILL) } else { 0 };
        for (shared, global) in self.elements() {
            let value = match (global, self.map.element) {
                (None, _) => fill,
                (Some(global), Element::Tf32 | Element::Tf32Ftz) => {
                    to_tf32(global.load(context, thread, size)?)
                }
                (Some(global), _) => global.load(context, thread, size)?,
            };
            shared.store(context, thread, size, value)?;
        }
        Ok(())
    }

    fn store(&self, context: &mut Context, thread: &mut Thread) -> Result<()> {
        let size = u64::from(self.map.element.bytes());
        for (shared, global) in self.elements() {
            let Some(global) = global else { continue };
            let value = shared.load(context, thread, size)?;
            match self.reduction {
                Some(reduction) => global.reduce(context, thread, reduction, value)?,
                None => global.store(context, thread, size, value)?,
            }
        }
        Ok(())
    }
}

/// The coordinate that lies so far past another, if the tensor has it.
fn inside(start: i32, distance: u32, size: u64) -> Option<u64> {
    u64::try_from(start.checked_add_unsigned(distance)?).ok().filter(|&coordinate| coordinate < size)
}

fn rows_of_box(map: &TensorMap, starts: &[i32]) -> Result<Vec<Option<u64>>> {
    let mut rows = vec![Some(0_u64)];
    for (dimension, &start) in map.dimensions[1..].iter().zip(starts) {
        let distances = (0..dimension.box_size).step_by(dimension.step as usize);
        check_fits((rows.len() * distances.len()) as u64 * u64::from(map.row_bytes()))?;
        let mut repeated = Vec::new();
        for coordinate in distances.map(|distance| inside(start, distance, dimension.size)) {
            let offset = coordinate.map(|coordinate| coordinate.wrapping_mul(dimension.stride));
            repeated.extend(rows.iter().map(|&row| Some(row?.wrapping_add(offset?))));
        }
        rows = repeated;
    }
    Ok(rows)
}

fn four_rows(map: &TensorMap, numbers: &[i32]) -> Result<Vec<Option<u64>>> {
    let dimension = map.dimensions[1];
    if dimension.box_size != 1 {
        return Err(bad_copy("the box of a gather or a scatter must have one row"));
    }
    let offset = |&number: &i32| Some(inside(number, 0, dimension.size)?.wrapping_mul(dimension.stride));
    Ok(numbers.iter().map(offset).collect())
}

/// Within its span, a piece changes places by the number of its line.
fn swizzled(swizzle: Swizzle, address: u64) -> u64 {
    let Some(span) = swizzle.span() else { return address };
    let pieces = u64::from(span / swizzle.piece());
    address ^ (address / LINE_BYTES % pieces * u64::from(swizzle.piece()))
}

/// To the nearest, and ties to even. Infinities and NaNs keep their bits.
fn to_tf32(bits: u64) -> u64 {
    const DROPPED_BITS: u32 = 13;
    if !f32::from_bits(bits as u32).is_finite() {
        return bits;
    }
    let kept = bits >> DROPPED_BITS;
    let dropped = low(bits, DROPPED_BITS);
    let half = 1 << (DROPPED_BITS - 1);
    let rounds_up = dropped > half || (dropped == half && kept % 2 == 1);
    (kept + u64::from(rounds_up)) << DROPPED_BITS
}
