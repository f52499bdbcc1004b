//! Values are the low bits of a `u64`. These are the ways into and out of that.

use smallvec::SmallVec;

/// The sources or the results of an instruction.
pub type Values = SmallVec<[u64; 4]>;

/// The low `count` bits.
pub fn low(value: u64, count: u32) -> u64 {
    if count >= 64 { value } else { value & ((1 << count) - 1) }
}

/// The number that the low `count` bits stand for.
pub fn number(value: u64, count: u32, signed: bool) -> i128 {
    let unsigned = i128::from(low(value, count));
    if signed && unsigned >> (count - 1) == 1 { unsigned - (1 << count) } else { unsigned }
}

/// The nearest number that `count` bits can hold.
pub fn saturate(value: i128, count: u32, signed: bool) -> i128 {
    if signed {
        value.clamp(-1 << (count - 1), (1 << (count - 1)) - 1)
    } else {
        value.clamp(0, (1 << count) - 1)
    }
}

/// Joins values of `bits` each, lowest first.
pub fn join(values: impl IntoIterator<Item = u64>, bits: u32) -> u64 {
    (0..).zip(values).map(|(index, value): (u32, _)| low(value, bits) << (index * bits)).sum()
}

/// The value of the first eight bytes or fewer, lowest first.
pub fn from_bytes(bytes: &[u8]) -> u64 {
    join(bytes.iter().take(8).map(|&byte| byte.into()), 8)
}

/// Fills a place of up to eight bytes with the low bytes of a value.
pub fn put(place: &mut [u8], value: u64) {
    place.copy_from_slice(&value.to_le_bytes()[..place.len()]);
}
