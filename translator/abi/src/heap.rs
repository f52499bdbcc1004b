//! The memory that `malloc` hands out.
//!
//! A heap is units, then a bit for each that is set while it is taken, and then the word at which the next search
//! starts. It is all zeros to begin with, and aligned to 256 bytes.

/// What blocks are made of.
pub const UNIT_BYTES: u64 = 64;
/// The most that a heap can hand out.
pub const MOST_BYTES: u64 = 64 << 30;

/// A heap has a multiple of this many units, whose bits fill a word.
const GROUP_UNITS: u64 = 32;
const GROUP_BYTES: u64 = GROUP_UNITS * UNIT_BYTES + GROUP_UNITS / 8;
/// After the bits.
const TRAILER_BYTES: u64 = 16;

/// The size of a heap whose units have at least `limit` bytes, unless that is above [`MOST_BYTES`].
pub const fn allocation_bytes(limit: u64) -> Option<u64> {
    if limit > MOST_BYTES {
        return None;
    }
    Some(limit.div_ceil(GROUP_UNITS * UNIT_BYTES) * GROUP_BYTES + TRAILER_BYTES)
}

/// The units of a heap in memory of this size: the value of [`crate::description::LaunchValue::HeapUnits`].
pub fn units(allocation_bytes: u64) -> u32 {
    let groups = allocation_bytes.saturating_sub(TRAILER_BYTES) / GROUP_BYTES;
    (groups * GROUP_UNITS).min(MOST_BYTES / UNIT_BYTES) as u32
}
