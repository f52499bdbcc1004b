//! What a stream or a graph can do to memory.

use crate::error::Result;
use crate::memory::copy::Copy;
use crate::memory::set::Set;
use crate::memory::values::ValueBatch;
use crate::stream::Stream;

/// Work on memory that has been checked.
#[derive(Clone)]
pub enum Operation {
    /// A copy.
    Copy(Copy),
    /// A set.
    Set(Set),
    /// Writes of words, and waits for them.
    Values(ValueBatch),
}

impl Operation {
    /// Queues it without waiting.
    pub fn run(&self, stream: &Stream) -> Result {
        match self {
            Operation::Copy(copy) => copy.run(stream),
            Operation::Set(set) => set.run(stream),
            Operation::Values(batch) => batch.run(stream),
        }
    }
}
