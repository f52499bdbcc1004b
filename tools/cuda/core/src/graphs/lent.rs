//! The copy of a kernel node's arguments that a program is lent when it asks for the node's parameters.
//!
//! The manual lends it until the parameters are next set, and only to be read. Programs such as llama.cpp write to it,
//! hand it back, and use it again later. So it is atomic, and stays where it is for as long as it is large enough.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use abi::launch::ExtraKey;

use crate::graphs::kernel::{Kernel, Passing};

const WORD_BYTES: usize = size_of::<u64>();

#[derive(Default)]
pub(super) struct LentArguments {
    /// The size of the arguments, for `extra` to point to.
    size: Box<AtomicU64>,
    values: Words,
    list: Words,
}

impl LentArguments {
    /// The address of a `kernelParams` or an `extra` array, whichever the node was given.
    pub fn lend(&mut self, kernel: &Kernel) -> usize {
        let bytes = &kernel.launch.parameters;
        let values = self.values.fill(bytes.chunks(WORD_BYTES).map(to_word).collect()) as u64;
        let list = match kernel.passing {
            Passing::Pointers => {
                let parameters = kernel.launch.function.parameters();
                parameters.iter().map(|parameter| values + u64::from(parameter.offset)).collect()
            }
            Passing::Buffer => {
                self.size.store(bytes.len() as u64, Relaxed);
                let size = self.size.as_ptr().expose_provenance() as u64;
                vec![
                    ExtraKey::BufferPointer as u64,
                    values,
                    ExtraKey::BufferSize as u64,
                    size,
                    ExtraKey::End as u64,
                ]
            }
        };
        self.list.fill(list)
    }
}

fn to_word(bytes: &[u8]) -> u64 {
    let mut word = [0; WORD_BYTES];
    word[..bytes.len()].copy_from_slice(bytes);
    u64::from_ne_bytes(word)
}

#[derive(Default)]
struct Words(Vec<AtomicU64>);

impl Words {
    /// Stores words, and gives their address.
    fn fill(&mut self, words: Vec<u64>) -> usize {
        self.0.clear();
        self.0.extend(words.into_iter().map(AtomicU64::new));
        self.0.as_ptr().expose_provenance()
    }
}
