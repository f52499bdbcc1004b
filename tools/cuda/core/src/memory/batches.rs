//! The calls that make many copies at once. All are checked before the first is queued.

use abi::Raw;
use abi::memory::copy::{
    BatchCopy3d, CopyAttributes, CopySide, Extent, KnownOperand, Memcpy3d, Operand, PREFER_OVERLAP,
    SourceOrder,
};

use crate::error::{Error, Result, invalid, require};
use crate::memory::copy::Copy;
use crate::memory::copying::is_captured;
use crate::stream::Stream;
use crate::textures::array;

/// Why a batch was refused.
pub struct Refusal {
    /// The copy that is to blame, if one is.
    pub index: Option<usize>,
    /// What is wrong.
    pub error: Error,
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Refusal {
        Refusal { index: None, error }
    }
}

impl From<abi::Mistake> for Refusal {
    fn from(mistake: abi::Mistake) -> Refusal {
        Error::from(mistake).into()
    }
}

struct Entry {
    copy: Copy,
    order: SourceOrder,
}

impl Entry {
    fn new(stream: &Stream, description: &Memcpy3d, order: Raw<SourceOrder>, flags: u32) -> Result<Entry> {
        require(flags & !PREFER_OVERLAP == 0, "a copy has an unknown flag")?;
        Ok(Entry { order: order.known()?, copy: Copy::new(stream.context(), description)? })
    }

    fn run(&self, stream: &Stream) -> Result {
        if is_captured(stream, &self.copy)? {
            return Ok(());
        }
        match self.order {
            SourceOrder::Stream | SourceOrder::Any => self.copy.run(stream),
            SourceOrder::DuringCall => self.copy.run_reading_now(stream),
        }
    }
}

fn run_all(stream: &Stream, entries: impl Iterator<Item = Result<Entry>>) -> Result<(), Refusal> {
    require(!stream.is_legacy(), "a batch cannot be given to the legacy stream")?;
    let blame = |index| move |error| Refusal { index: Some(index), error };
    let checked = entries.enumerate().map(|(index, entry)| entry.map_err(blame(index)));
    let checked = checked.collect::<Result<Vec<_>, _>>()?;
    checked.iter().enumerate().try_for_each(|(index, entry)| entry.run(stream).map_err(blame(index)))
}

/// `cuMemcpyBatchAsync`. Each of `attributes` holds from the copy that `firsts` names for it, up to that of
/// the next.
pub fn copy_linear(
    stream: &Stream,
    copies: &[Memcpy3d],
    attributes: &[CopyAttributes],
    firsts: &[usize],
) -> Result<(), Refusal> {
    let is_partition = firsts.len() == attributes.len()
        && firsts.first() == Some(&0)
        && firsts.is_sorted_by(|first, next| first < next)
        && firsts.last().is_some_and(|&last| last < copies.len());
    require(is_partition, "the attributes' indices must rise from 0, and stay below the count of copies")?;
    let entry = |(index, description)| {
        let own = &attributes[firsts.partition_point(|&first| first <= index) - 1];
        Entry::new(stream, description, own.order, own.flags)
    };
    run_all(stream, copies.iter().enumerate().map(entry))
}

/// `cuMemcpy3DBatchAsync`
pub fn copy_boxes(stream: &Stream, copies: &[BatchCopy3d], flags: u64) -> Result<(), Refusal> {
    require(flags == 0, "the flags must be 0")?;
    run_all(stream, copies.iter().map(|copy| Entry::new(stream, &in_bytes(copy)?, copy.order, copy.flags)))
}

/// A batch counts in the elements of its arrays, and in bytes if it has none.
fn in_bytes(copy: &BatchCopy3d) -> Result<Memcpy3d> {
    let known = |operand: Operand| operand.known().ok_or_else(|| invalid("an operand has an unknown type"));
    let (to, from) = (known(copy.to)?, known(copy.from)?);
    let element_bytes = match (element_bytes(to)?, element_bytes(from)?) {
        (Some(one), Some(other)) if one != other => {
            return Err(invalid("the arrays' elements differ in size"));
        }
        (one, other) => one.or(other).unwrap_or(1),
    };
    require(!copy.extent.is_empty(), "a copy of a batch cannot be empty")?;
    let bytes = |elements: u64| elements.saturating_mul(element_bytes);
    let side = |operand| match operand {
        KnownOperand::Array { array, x, y, z } => CopySide { y, z, ..CopySide::array(array, bytes(x)) },
        KnownOperand::Pointer { pointer, row_length, layer_height } => CopySide {
            pitch: bytes(if row_length == 0 { copy.extent.width } else { row_length }),
            height: if layer_height == 0 { copy.extent.height } else { layer_height },
            ..CopySide::unified(pointer)
        },
    };
    Ok(Memcpy3d {
        to: side(to),
        from: side(from),
        extent: Extent { width: bytes(copy.extent.width), ..copy.extent },
    })
}

fn element_bytes(operand: KnownOperand) -> Result<Option<u64>> {
    match operand {
        KnownOperand::Array { array, .. } => Ok(Some(array::storage(array)?.element_bytes)),
        KnownOperand::Pointer { .. } => Ok(None),
    }
}
