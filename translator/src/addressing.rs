//! How a module's pointers relate to device addresses.
//!
//! A global pointer of 64 bits is the device address; one of 32 bits is an offset into the low arena. A
//! generic pointer is a global one, unless it lies in the window of shared or of local memory.

use crate::description::{ARENA_LIMIT, LaunchValue};
use crate::ir::{Builder, Memory, Type, Value};
use crate::limits;

#[derive(Clone, Copy)]
pub struct Addressing {
    /// The type of a global or generic pointer.
    pub ty: Type,
}

impl Addressing {
    /// Where a window starts. Drivers hand out addresses whose top 16 bits are all clear or all set, or, on
    /// Arm, hold a tag in the top byte alone.
    pub fn window(self, memory: Memory) -> u64 {
        let index = u64::from(memory == Memory::Local);
        match self.ty {
            Type::I64 => (0x5050 + index) << 48,
            _ => ARENA_LIMIT + index * limits::SHARED_BYTES,
        }
    }

    pub fn is_in_window(self, b: &mut Builder, pointer: Value, memory: Memory) -> Value {
        let offset = b.sub(pointer, self.window(memory));
        b.below(offset, limits::SHARED_BYTES)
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
        let (arena, offset) = (b.launch(LaunchValue::ArenaAddress), b.widen(pointer));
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
