//! Why the interpreter stops.

use std::fmt;

use ptxvk_abi::fault::{Fault, FaultKind, Place};

/// Why the interpreter stopped.
#[derive(Clone, Debug)]
pub enum Error {
    /// The request does not fit the module.
    Invalid(String),
    /// There is no room for an allocation.
    OutOfMemory(String),
    /// See [`crate::Interpreter::is_abandoned`].
    Abandoned,
    /// A kernel did what it must not, or the host named memory that is not there.
    Fault {
        /// The kernel that was running, if one was.
        kernel: Option<String>,
        /// What happened, and where.
        fault: Box<Fault>,
    },
}

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    /// A fault that has no place yet, with what there is to say beside its kind.
    pub(crate) fn fault(kind: FaultKind, message: String) -> Error {
        let mut fault = Fault::new(kind);
        fault.message = Some(message);
        Error::Fault { kernel: None, fault: Box::new(fault) }
    }

    /// Says where it has come about.
    pub(crate) fn at(self, kernel: &str, place: Place) -> Error {
        let placed = |why| format!("in the kernel `{kernel}`, {place}: {why}");
        match self {
            Error::Invalid(why) => Error::Invalid(placed(why)),
            Error::OutOfMemory(why) => Error::OutOfMemory(placed(why)),
            Error::Abandoned => Error::Abandoned,
            Error::Fault { mut fault, .. } => {
                fault.place = Some(place);
                Error::Fault { kernel: Some(kernel.to_owned()), fault }
            }
        }
    }
}

impl From<FaultKind> for Error {
    fn from(kind: FaultKind) -> Error {
        Error::Fault { kernel: None, fault: Box::new(Fault::new(kind)) }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Error::Invalid(message) | Error::OutOfMemory(message) => out.write_str(message),
            Error::Abandoned => out.write_str("the launch was abandoned"),
            Error::Fault { kernel: Some(kernel), fault } => write!(out, "in the kernel `{kernel}`, {fault}"),
            Error::Fault { kernel: None, fault } => write!(out, "{fault}"),
        }
    }
}

impl std::error::Error for Error {}
