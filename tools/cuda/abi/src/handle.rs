//! What stands for an object.

use std::fmt;

/// A context, a module, a stream or any other object. To C it is a pointer; here it is only a number.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct Handle(pub usize);

impl Handle {
    pub const NULL: Handle = Handle(0);
    /// `CU_STREAM_LEGACY`
    pub const LEGACY_STREAM: Handle = Handle(1);
    /// `CU_STREAM_PER_THREAD`
    pub const PER_THREAD_STREAM: Handle = Handle(2);

    pub fn is_null(self) -> bool {
        self == Handle::NULL
    }
}

impl fmt::Debug for Handle {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{:#x}", self.0)
    }
}
