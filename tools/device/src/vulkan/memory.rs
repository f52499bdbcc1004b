//! The runtime's buffers as memory.

use ptxvk_runtime::Buffer;

use crate::error::Result;
use crate::memory::Memory;

/// For modules whose pointers have this many bits.
pub fn from_buffer(buffer: Buffer, address_bits: u32) -> Result<Memory> {
    let pointer = buffer.pointer(address_bits)?;
    Ok(Memory::new(buffer.clone(), pointer, buffer.host_pointer(), buffer.size()))
}

pub fn to_buffer(memory: &Memory) -> Result<Buffer> {
    let (whole, offset) = memory.backing::<Buffer>()?;
    Ok(whole.slice(offset..offset + memory.bytes())?)
}
