//! What calls return, and why.

use std::ffi::CStr;
use std::fmt::Display;

use abi::{Mistake, named};

named! {
    /// `cublasStatus_t`
    pub enum Status {
        Success = 0,
        NotInitialized = 1,
        AllocFailed = 3,
        InvalidValue = 7,
        ArchMismatch = 8,
        MappingError = 11,
        ExecutionFailed = 13,
        InternalError = 14,
        NotSupported = 15,
        LicenseError = 16,
    }
}

impl Status {
    pub fn name(self) -> &'static CStr {
        match self {
            Status::Success => c"CUBLAS_STATUS_SUCCESS",
            Status::NotInitialized => c"CUBLAS_STATUS_NOT_INITIALIZED",
            Status::AllocFailed => c"CUBLAS_STATUS_ALLOC_FAILED",
            Status::InvalidValue => c"CUBLAS_STATUS_INVALID_VALUE",
            Status::ArchMismatch => c"CUBLAS_STATUS_ARCH_MISMATCH",
            Status::MappingError => c"CUBLAS_STATUS_MAPPING_ERROR",
            Status::ExecutionFailed => c"CUBLAS_STATUS_EXECUTION_FAILED",
            Status::InternalError => c"CUBLAS_STATUS_INTERNAL_ERROR",
            Status::NotSupported => c"CUBLAS_STATUS_NOT_SUPPORTED",
            Status::LicenseError => c"CUBLAS_STATUS_LICENSE_ERROR",
        }
    }

    pub fn description(self) -> &'static CStr {
        match self {
            Status::Success => c"no error",
            Status::NotInitialized => c"there is no such handle, or no device for one",
            Status::AllocFailed => c"out of memory",
            Status::InvalidValue => c"invalid argument",
            Status::ArchMismatch => c"the device lacks a feature",
            Status::MappingError => c"a copy to or from the device failed",
            Status::ExecutionFailed => c"a kernel could not be run",
            Status::InternalError => c"internal error",
            Status::NotSupported => c"not supported",
            Status::LicenseError => c"a licence is missing",
        }
    }
}

pub struct Error {
    pub status: Status,
    /// For the user.
    pub message: String,
}

pub type Result<T = ()> = std::result::Result<T, Error>;

impl Error {
    pub fn new(status: Status, message: impl Display) -> Error {
        Error { status, message: message.to_string() }
    }

    /// With another status.
    pub fn into_status(self, status: Status) -> Error {
        Error { status, ..self }
    }
}

pub fn invalid(why: impl Display) -> Error {
    Error::new(Status::InvalidValue, why)
}

pub fn unsupported(what: impl Display) -> Error {
    Error::new(Status::NotSupported, format_args!("{what} is not supported"))
}

impl From<Mistake> for Error {
    fn from(mistake: Mistake) -> Error {
        invalid(mistake)
    }
}

impl From<abi::Status> for Error {
    fn from(driver: abi::Status) -> Error {
        let status =
            if driver == abi::Status::OUT_OF_MEMORY { Status::AllocFailed } else { Status::ExecutionFailed };
        Error::new(status, format_args!("the driver gave {driver:?}"))
    }
}
