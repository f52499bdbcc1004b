//! How a module's pointers relate to device addresses.
//!
//! A global pointer of 64 bits is the device address; one of 32 bits is an offset into the low arena. A
//! generic pointer is a global one, unless it lies in the window of shared or of local memory.

use crate::description::{ARENA_LIMIT, LaunchValue};
use crate::ir::{Builder, Memory, Type, Value};
use crate::limits;

/// The top 16 bits of a pointer into the first window. Drivers hand out addresses in which those are all clear or all
/// set, or, on Arm, hold a tag in the top byte alone.
const WINDOW_TAG: u64 = 0x5050;

#[derive(Clone, Copy)]
pub struct Addressing {
    /// The type of a global or generic pointer.
    pub ty: Type,
    /// Whether a shared address holds its block's rank, as it does where a workgroup runs a cluster. The window of
    /// shared memory is then that of the whole cluster.
    pub has_ranks: bool,
}

impl Addressing {
    /// Where the window of shared or of local memory starts.
    pub fn window(self, memory: Memory) -> u64 {
        let index = u64::from(memory == Memory::Local);
        if self.ty == Type::I64 {
            (WINDOW_TAG + index) << 48
        } else {
            ARENA_LIMIT + index * limits::SHARED_BYTES
        }
    }

    pub fn is_in_window(self, b: &mut Builder, pointer: Value, memory: Memory) -> Value {
        let offset = b.sub(pointer, self.window(memory));
        b.below(offset, self.window_bytes(memory))
    }

    pub fn window_bytes(self, memory: Memory) -> u64 {
        let blocks = if self.has_ranks && memory == Memory::Shared { limits::CLUSTER_BLOCKS } else { 1 };
        u64::from(blocks) * limits::SHARED_BYTES
    }

    pub fn offset_in_window(self, b: &mut Builder, pointer: Value, memory: Memory) -> Value {
        let low = b.low_word(pointer);
        b.sub(low, self.window(memory))
    }

    pub fn device_address(self, b: &mut Builder, pointer: Value) -> Value {
        let pointer = b.resize(pointer, self.ty, false);
        if self.ty == Type::I64 {
            return pointer;
        }
        let arena = b.launch(LaunchValue::ArenaAddress);
        let offset = b.widen(pointer);
        b.add(arena, offset)
    }

    /// The global pointer to a device address, which in a 32-bit module must be in the arena.
    pub fn pointer(self, b: &mut Builder, device_address: Value) -> Value {
        if self.ty == Type::I64 {
            return device_address;
        }
        let arena = b.launch(LaunchValue::ArenaAddress);
        let offset = b.sub(device_address, arena);
        b.low_word(offset)
    }
}
