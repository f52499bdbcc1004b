//! `spcompress` and `spdecompress`.

/// A dense vector is `groups` groups of `dense` elements. A compressed one keeps `kept` of each, and its metadata has
/// their places in the group. All three are packed into words, lowest first.
#[derive(Clone, Copy)]
pub struct Sparsity {
    /// If so, the sources are the dense vector and the descriptor, and the results the metadata and the compressed
    /// vector. Otherwise those two are the sources.
    pub compresses: bool,
    pub element_bits: u32,
    pub index_bits: u32,
    pub kept: u32,
    pub dense: u32,
    pub groups: u32,
}

impl Sparsity {
    pub fn dense_words(self) -> usize {
        self.words(self.dense * self.element_bits)
    }

    pub fn compressed_words(self) -> usize {
        self.words(self.kept * self.element_bits)
    }

    pub fn metadata_words(self) -> usize {
        self.words(self.kept * self.index_bits)
    }

    fn words(self, bits_of_group: u32) -> usize {
        (self.groups * bits_of_group).div_ceil(32) as usize
    }
}
