//! Loads, stores and `cp.async`. Every access takes effect at once, so memory is sequentially consistent.
//!
//! The manual's section is "Data Movement and Conversion Instructions".

use ptxvk_abi::fault::FaultKind;
use ptxvk_ptx::{Access, Space, VariableId};
use smallvec::{SmallVec, smallvec};

use crate::context::Context;
use crate::error::{Error, Result};
use crate::location::{Effect, Location, PLAIN, Touch};
use crate::memory::{PARAMETERS, outside_allocations};
use crate::thread::{Thread, Writers};
use crate::words::{Values, from_bytes, put};

/// Room for the widest vector.
type Bytes = SmallVec<[u8; 32]>;

#[derive(Clone, Copy)]
enum Operation<'a> {
    Read,
    Write(&'a [u8]),
    /// Of one word.
    Update(&'a dyn Fn(u64) -> u64),
}

impl Operation<'_> {
    fn effect(self) -> Effect {
        match self {
            Operation::Read => Effect::Read,
            Operation::Write(_) => Effect::Write,
            Operation::Update(_) => Effect::Update,
        }
    }

    fn apply(self, bytes: &mut [u8]) {
        match self {
            Operation::Read => {}
            Operation::Write(new) => bytes.copy_from_slice(new),
            Operation::Update(change) => put(bytes, change(from_bytes(bytes))),
        }
    }
}

/// What an operation has found.
struct Found {
    bytes: Bytes,
    writers: Writers,
}

/// A vector of `count` elements of `size` bytes.
pub fn load(
    context: &mut Context,
    thread: &mut Thread,
    access: Access,
    base: u64,
    size: usize,
    count: usize,
) -> Result<Values> {
    let bytes = perform(context, thread, access, base, size * count, Operation::Read)?;
    Ok(bytes.chunks(size).map(from_bytes).collect())
}

/// One element of `size` bytes.
pub fn load_one(
    context: &mut Context,
    thread: &mut Thread,
    access: Access,
    base: u64,
    size: usize,
) -> Result<u64> {
    Ok(from_bytes(&perform(context, thread, access, base, size, Operation::Read)?))
}

/// A vector whose elements have `size` bytes.
pub fn store(
    context: &mut Context,
    thread: &mut Thread,
    access: Access,
    base: u64,
    size: usize,
    values: &[u64],
) -> Result<()> {
    let mut bytes: Bytes = smallvec![0; size * values.len()];
    bytes.chunks_mut(size).zip(values).for_each(|(place, &value)| put(place, value));
    perform(context, thread, access, base, bytes.len(), Operation::Write(&bytes)).map(drop)
}

/// Replaces a word atomically, and returns what it was.
pub fn update(
    context: &mut Context,
    thread: &mut Thread,
    access: Access,
    base: u64,
    size: usize,
    change: impl Fn(u64) -> u64,
) -> Result<u64> {
    Ok(from_bytes(&perform(context, thread, access, base, size, Operation::Update(&change))?))
}

/// `cp.async`, which the manual allows to be done at once. Whatever it does not read is zeros.
pub fn copy(
    context: &mut Context,
    thread: &mut Thread,
    to: Access,
    from: Access,
    bytes: usize,
    sources: &[u64],
) -> Result<()> {
    let ignores_source = sources.get(3).is_some_and(|&ignores| ignores != 0);
    let read_bytes = if ignores_source { 0 } else { bytes.min(sources[2] as usize) };
    // The widest pieces that are aligned, and do not go past what is read.
    let piece = 1 << (read_bytes | bytes).trailing_zeros();
    let mut data: Bytes = smallvec![0; bytes];
    for start in (0..read_bytes).step_by(piece) {
        let base = sources[1].wrapping_add(start as u64);
        data[start..][..piece].copy_from_slice(&perform(
            context,
            thread,
            from,
            base,
            piece,
            Operation::Read,
        )?);
    }
    perform(context, thread, to, sources[0], bytes, Operation::Write(&data)).map(drop)
}

/// The contents of a `.param` variable. Passing it is no access that the checker judges.
pub fn parameter(context: &mut Context, thread: &mut Thread, id: VariableId) -> Result<Vec<u8>> {
    let launch = context.launch;
    let access = Access { space: Some(Space::Param), ..PLAIN };
    let location = Location::new(launch, thread, access, thread.address_of(launch, id));
    let size = launch.module.variables[id].size as usize;
    Ok(operate(context, thread, location, size, Operation::Read)?.bytes.into_vec())
}

/// Every access of an instruction is made here. Returns the bytes as they were.
fn perform(
    context: &mut Context,
    thread: &mut Thread,
    access: Access,
    base: u64,
    count: usize,
    operation: Operation,
) -> Result<Bytes> {
    let location = Location::new(context.launch, thread, access, base);
    let touch = Touch { location, count, effect: operation.effect(), access };
    if let Some(checker) = &mut context.checker
        && !checker.admits(context.launch, thread, context.memory, touch)
    {
        return Ok(smallvec![0; count]);
    }
    if !touch.is_aligned() {
        let message = format!("{:#x} is not aligned to {count} bytes", location.address);
        return Err(Error::fault(FaultKind::MisalignedAccess, message));
    }
    note_writer(context, thread, touch);

    let Found { bytes: before, writers } = operate(context, thread, location, count, operation)?;
    if access.order.is_strong() && touch.effect != Effect::Write {
        thread.spin.note_racing_read(writers);
    }
    let changed = changed_bytes(&before, operation);
    context.watch(|checker, launch| checker.access(launch, thread, touch, changed));
    context.changes += u64::from(changed != 0 && location.space != Space::Local);
    Ok(before)
}

fn note_writer(context: &mut Context, thread: &Thread, touch: Touch) {
    let Some(watched) = context.watched else { return };
    let covers = watched.wrapping_sub(touch.location.address) < touch.count as u64;
    if covers && touch.effect != Effect::Read && touch.location.space == Space::Global {
        *context.writer = Some((context.launch.block_at(thread.block), thread.index));
    }
}

/// A bit for each byte that an operation changes.
fn changed_bytes(before: &[u8], operation: Operation) -> u32 {
    if let Operation::Read = operation {
        return 0;
    }
    let mut after = Bytes::from_slice(before);
    operation.apply(&mut after);
    after.iter().zip(before).rev().fold(0, |changed, (new, old)| changed << 1 | u32::from(new != old))
}

fn operate(
    context: &mut Context,
    thread: &mut Thread,
    Location { space, address }: Location,
    count: usize,
    operation: Operation,
) -> Result<Found> {
    let outside = |name| {
        Error::fault(FaultKind::WildAccess, format!("{count} bytes at {address} are outside {name} memory"))
    };
    let bytes = match space {
        Space::Shared | Space::Cluster => {
            part(&mut context.shared, address, count).ok_or_else(|| outside("shared"))?
        }
        Space::Local => part(&mut thread.local, address, count).ok_or_else(|| outside("local"))?,
        Space::Global | Space::Const | Space::Param if PARAMETERS.contains(&address) => {
            let bytes = part(&mut context.parameters, address - PARAMETERS.start, count);
            bytes.ok_or_else(|| outside_allocations(address, count))?
        }
        Space::Global | Space::Const | Space::Param => {
            return operate_on_global(context, address, count, operation);
        }
    };
    let before = Bytes::from_slice(bytes);
    operation.apply(bytes);
    Ok(Found { bytes: before, writers: Writers::default() })
}

fn part(memory: &mut [u8], offset: u64, count: usize) -> Option<&mut [u8]> {
    memory.get_mut(offset as usize..)?.get_mut(..count)
}

fn operate_on_global(context: &Context, address: u64, count: usize, operation: Operation) -> Result<Found> {
    context.memory.visit(address, count, |allocation, offset| {
        let mut bytes: Bytes = smallvec![0; count];
        match operation {
            Operation::Read => allocation.read(offset, &mut bytes),
            Operation::Write(new) => {
                bytes.copy_from_slice(new);
                allocation.exchange(offset, &mut bytes);
            }
            Operation::Update(change) => put(&mut bytes, allocation.update(offset, count, change)),
        }
        Found { bytes, writers: Writers { device: true, host: allocation.is_mapped } }
    })
}
