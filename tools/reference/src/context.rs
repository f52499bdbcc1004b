//! All that an instruction can reach besides its own thread.

use std::sync::atomic::AtomicBool;

use crate::bindings::Bindings;
use crate::check::Checker;
use crate::heap::Heap;
use crate::launch::Launch;
use crate::memory::Memory;
use crate::tensor_cells::TensorCells;

pub struct Context<'a> {
    pub launch: &'a Launch<'a>,
    pub memory: &'a Memory,
    pub textures: &'a Bindings,
    pub heap: &'a Heap,
    /// The kernel's arguments.
    pub parameters: Vec<u8>,
    /// The shared memory of the running cluster's blocks, each [`Launch::shared_stride`] after the last.
    pub shared: Vec<u8>,
    /// Their tensor memory, by rank.
    pub tensor_cells: Vec<TensorCells>,
    /// How many of that cluster's accesses have changed what other threads can see.
    pub changes: u64,

    // These are the interpreter's; see there.
    pub is_abandoned: &'a AtomicBool,
    pub printed: &'a mut Vec<u8>,
    pub checker: Option<&'a mut Checker>,
    pub watched: Option<u64>,
    pub writer: &'a mut Option<([u32; 3], u32)>,
}

impl Context<'_> {
    /// Tells the checker of something, if there is one.
    pub fn watch(&mut self, tell: impl FnOnce(&mut Checker, &Launch)) {
        if let Some(checker) = &mut self.checker {
            tell(checker, self.launch);
        }
    }
}
