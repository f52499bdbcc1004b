//! The operations on memory that a stream can be given.

use crate::error::Result;
use crate::stream::Stream;

/// An operation that has been checked.
#[derive(Clone)]
pub enum Operation {}

impl Operation {
    /// Queues it on the device.
    pub fn run(&self, _stream: &Stream) -> Result {
        match *self {}
    }
}
