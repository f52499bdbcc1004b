//! What the device's instructions compute. Every value is a `u64` whose bits above its width are zero.

pub mod controls;
pub mod float;
mod format;
mod inexact;
pub mod integer;
#[cfg(test)]
mod tests;

/// A mask of the lowest bits, 1 to 64 of them.
pub fn ones(bits: u8) -> u64 {
    u64::MAX >> (64 - bits)
}

pub fn sign_extend(value: u64, bits: u8) -> i64 {
    (value << (64 - bits)) as i64 >> (64 - bits)
}
