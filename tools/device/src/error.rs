//! What can go wrong, on any kind of device.

use ptxvk_translator::fault::{Fault, FaultKind};

/// The result of a call to a device.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// There is no driver. The text says what to install.
    #[error("{0}")]
    NoDriver(String),
    /// The device lacks something that the call needs.
    #[error("{0}")]
    Unsupported(String),
    /// The PTX could not be read or translated.
    #[error(transparent)]
    Translation(#[from] ptxvk_translator::Error),
    /// The call does not fit the module, the memory or the device's limits.
    #[error("{0}")]
    Invalid(String),
    /// There is too little memory left.
    #[error("{0}")]
    OutOfMemory(String),
    /// A kernel went wrong while it ran.
    #[error("{message}")]
    Fault {
        /// What happened.
        kind: FaultKind,
        /// The name of the PTX text, if the message gives one.
        file: Option<String>,
        /// The line in that text, if the message gives one.
        line: Option<u32>,
        /// That in words, with the kernel and the place.
        message: String,
    },
    /// The device has failed, and what its memory held is gone.
    #[error("{0}")]
    Lost(String),
    /// A call to the driver failed.
    #[error("{0}")]
    Driver(String),
}

impl Error {
    pub(crate) fn foreign(what: &str) -> Error {
        Error::Invalid(format!("the {what} belongs to another device"))
    }

    pub(crate) fn fault(fault: &Fault, message: String) -> Error {
        let file = fault.place.as_ref().and_then(|place| place.file.clone());
        let line = fault.place.as_ref().map(|place| place.line);
        Error::Fault { kind: fault.kind, file, line, message }
    }
}

impl From<ptxvk_runtime::Error> for Error {
    fn from(error: ptxvk_runtime::Error) -> Error {
        use ptxvk_runtime::Error as Runtime;
        let message = error.to_string();
        match error {
            Runtime::NoVulkan(_) => Error::NoDriver(message),
            Runtime::Unsupported(_) => Error::Unsupported(message),
            Runtime::Translation(error) => Error::Translation(error),
            Runtime::Invalid(_) => Error::Invalid(message),
            Runtime::OutOfMemory(_) => Error::OutOfMemory(message),
            Runtime::Fault { fault, .. } => Error::fault(&fault, message),
            Runtime::DeviceLost(_) => Error::Lost(message),
            _ => Error::Driver(message),
        }
    }
}
