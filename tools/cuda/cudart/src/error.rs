//! Why a call is refused, and the last error of each thread.

use std::cell::Cell;
use std::fmt::Display;

use abi::{Mistake, Status};

pub type Result<T = (), E = Error> = std::result::Result<T, E>;

/// A refusal.
#[derive(Clone, Debug)]
pub struct Error {
    pub status: Status,
    /// What to tell the user, unless the driver has done that.
    pub message: Option<String>,
}

thread_local! {
    static LAST: Cell<Status> = const { Cell::new(Status::SUCCESS) };
}

impl Error {
    pub fn new(status: Status, why: impl Display) -> Error {
        Error { status, message: Some(why.to_string()) }
    }
}

impl From<Status> for Error {
    fn from(status: Status) -> Error {
        Error { status, message: None }
    }
}

impl From<Mistake> for Error {
    fn from(mistake: Mistake) -> Error {
        invalid(mistake)
    }
}

/// Refuses an argument.
pub fn invalid(why: impl Display) -> Error {
    Error::new(Status::INVALID_VALUE, why)
}

/// Refuses what CUDA has and ptxvk lacks.
pub fn unsupported(what: impl Display) -> Error {
    Error::new(Status::NOT_SUPPORTED, format_args!("{what} is not supported"))
}

/// Refuses an argument unless a condition holds.
pub fn require(condition: bool, why: impl Display) -> Result {
    if condition { Ok(()) } else { Err(invalid(why)) }
}

/// Makes a call's failure the thread's last error. That work is not done yet is an answer, and no error.
pub fn remember(status: Status) {
    if status != Status::NOT_READY {
        LAST.set(status);
    }
}

pub fn peek_last() -> Status {
    LAST.get()
}

pub fn take_last() -> Status {
    LAST.replace(Status::SUCCESS)
}
