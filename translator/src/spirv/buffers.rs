//! The storage buffers that stand for global memory where there are no device addresses.

use rspirv::spirv::{Decoration, Op as Spv, StorageClass, Word};

use super::Emitter;
use super::module::{WORD, ids};

impl Emitter<'_> {
    /// A pointer to the word of this index.
    pub(super) fn word_of_buffer(&mut self, binding: u8, index: Word) -> Word {
        let buffer = match self.accesses.buffers.get(&binding) {
            Some(&declared) => declared,
            None => self.declare_buffer(binding),
        };
        self.accesses.buffers.insert(binding, buffer);
        let word = self.module.ty(WORD);
        let pointer = self.module.pointer(StorageClass::StorageBuffer, word);
        let member = self.module.word(0);
        self.typed_op(Spv::AccessChain, pointer, ids([buffer, member, index]))
    }

    fn declare_buffer(&mut self, binding: u8) -> Word {
        let word = self.module.ty(WORD);
        let words = self.module.define(Spv::TypeRuntimeArray, None, ids([word]));
        self.module.decorate(words, Decoration::ArrayStride, Some(4_u32.into()));
        let block = self.module.block_of(words);
        let buffer = self.module.variable(StorageClass::StorageBuffer, block, &format!("buffer{binding}"));
        self.module.decorate(buffer, Decoration::DescriptorSet, Some(0_u32.into()));
        self.module.decorate(buffer, Decoration::Binding, Some(u32::from(binding).into()));
        // Two of a kernel's pointers may well be the same.
        self.module.decorate(buffer, Decoration::Aliased, None);
        // Every strong access to a word is an atomic, which needs no such declaration.
        if self.needs_coherence(false) {
            self.module.decorate(buffer, Decoration::Coherent, None);
        }
        buffer
    }
}
