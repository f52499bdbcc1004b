//! Variables in storage buffers, and the pointers that lead into them.

use rspirv::dr::{self, Operand};
use rspirv::spirv::{Decoration, Word};

use super::Register;
use super::decoder::Decoder;
use crate::stop::{stop, unknown};

/// A pointer into a storage buffer has an offset in this many low bits, and its binding number above them. No access
/// chain reaches from one binding into the next.
const OFFSET_BITS: u32 = 40;
/// Small enough that a pointer to nothing names none.
const MOST_BINDINGS: u32 = 1 << 20;

/// The binding number and the offset of a pointer into a storage buffer.
pub fn split_bound_pointer(pointer: u64) -> (u32, u64) {
    ((pointer >> OFFSET_BITS) as u32, pointer % (1 << OFFSET_BITS))
}

impl Decoder<'_> {
    /// A pointer to the start of a variable's descriptor.
    pub fn bound_variable(&mut self, variable: Word, pointee: Word) -> Register {
        let number = |decoration| {
            let found = self.number(variable, None, decoration);
            found.unwrap_or_else(|| stop(format_args!("a storage buffer has no {decoration:?}")))
        };
        let set = number(Decoration::DescriptorSet);
        let binding = number(Decoration::Binding);
        if set != 0 || binding >= MOST_BINDINGS {
            unknown(format_args!("binding {binding} of descriptor set {set}"));
        }
        if !self.has(pointee, None, Decoration::Block) {
            unknown("a storage buffer that is not one Block");
        }
        self.bindings.insert(variable, binding);
        self.constant(u64::from(binding) << OFFSET_BITS)
    }

    /// A binding that no function mentions needs no descriptor.
    pub fn find_used_bindings(&mut self, functions: &[dr::Function]) {
        if self.bindings.is_empty() {
            return;
        }
        let instructions = functions.iter().flat_map(dr::Function::all_inst_iter);
        let ids = instructions.flat_map(|instruction| &instruction.operands).filter_map(Operand::id_ref_any);
        let mut used: Vec<_> = ids.filter_map(|id| self.bindings.get(&id).copied()).collect();
        used.sort_unstable();
        used.dedup();
        self.program.bindings = used;
    }
}
