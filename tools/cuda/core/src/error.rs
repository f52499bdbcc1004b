//! Why a call is refused: CUDA's code, and the reason in words.

use std::fmt::Display;

use abi::{Mistake, Status};
use ptxvk_translator::fault::FaultKind;

/// The result of a call.
pub type Result<T = (), E = Error> = std::result::Result<T, E>;

/// A refusal.
#[derive(Clone, Debug)]
pub struct Error {
    /// What the call returns.
    pub status: Status,
    /// The reason.
    pub message: String,
    /// Whether correct programs provoke it, so that only the log shows it.
    pub is_quiet: bool,
}

impl Error {
    /// A refusal that the user is told of.
    pub fn new(status: Status, why: impl Display) -> Error {
        Error { status, message: why.to_string(), is_quiet: false }
    }

    /// An answer that correct programs get too, such as that a name is absent.
    pub fn quiet(status: Status, why: impl Display) -> Error {
        Error { status, message: why.to_string(), is_quiet: true }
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

impl From<Mistake> for Error {
    fn from(mistake: Mistake) -> Error {
        invalid(mistake)
    }
}

impl From<ptxvk_translator::Error> for Error {
    fn from(error: ptxvk_translator::Error) -> Error {
        Error::new(Status::INVALID_PTX, error)
    }
}

impl From<ptxvk_fatbin::Error> for Error {
    fn from(error: ptxvk_fatbin::Error) -> Error {
        let status = match error {
            ptxvk_fatbin::Error::OnlyMachineCode => Status::NO_BINARY_FOR_GPU,
            _ => Status::INVALID_IMAGE,
        };
        Error::new(status, format_args!("cannot load a module: {error}"))
    }
}

impl From<ptxvk_device::Error> for Error {
    fn from(error: ptxvk_device::Error) -> Error {
        use ptxvk_device::Error as Device;
        let status = match &error {
            // Programs try allocations that they expect to fail.
            Device::OutOfMemory(why) => return Error::quiet(Status::OUT_OF_MEMORY, why),
            Device::NoDriver(_) => Status::NO_DEVICE,
            Device::Unsupported(_) => Status::NOT_SUPPORTED,
            Device::Translation(_) => Status::INVALID_PTX,
            Device::Invalid(_) => Status::INVALID_VALUE,
            Device::Fault { kind, .. } => status_of_fault(*kind),
            Device::Lost(_) => Status::LAUNCH_FAILED,
            Device::Driver(_) => Status::UNKNOWN,
        };
        Error::new(status, error)
    }
}

fn status_of_fault(kind: FaultKind) -> Status {
    match kind {
        FaultKind::Assertion => Status::ASSERT,
        FaultKind::StackOverflow => Status::HARDWARE_STACK_ERROR,
        FaultKind::BadTarget => Status::INVALID_PC,
        FaultKind::WildAccess | FaultKind::OutsideSurface => Status::ILLEGAL_ADDRESS,
        FaultKind::MisalignedAccess => Status::MISALIGNED_ADDRESS,
        _ => Status::LAUNCH_FAILED,
    }
}
