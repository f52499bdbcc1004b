//! What can be wrong with an argument, whatever the call.

/// Each of these is `CUDA_ERROR_INVALID_VALUE`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Mistake {
    #[error("a pointer is null")]
    Null,
    #[error("a buffer has no room")]
    NoRoom,
    #[error("{number} is no known `{name}`")]
    UnknownNumber { name: &'static str, number: i32 },
    #[error("the flags {bits:#x} are unknown")]
    UnknownFlags { bits: u64 },
}
