//! Reads headers that may be cut off.

use crate::error::Error;

/// A little-endian integer of a header.
pub struct Field {
    pub at: usize,
    pub bytes: usize,
}

impl Field {
    pub fn read(&self, header: &[u8]) -> Result<u64, Error> {
        let bytes = header.get(self.at..self.at + self.bytes).ok_or(Error::Damaged)?;
        Ok(bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)))
    }
}

pub fn split(bytes: &[u8], at: u64) -> Result<(&[u8], &[u8]), Error> {
    usize::try_from(at).ok().and_then(|at| bytes.split_at_checked(at)).ok_or(Error::Damaged)
}
