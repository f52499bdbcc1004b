//! CUDA's error codes, and which of them each of our errors is.

use std::ffi::CStr;

use ptxvk_translator::fault::FaultKind;

/// What every call returns.
#[derive(Clone, Copy, PartialEq)]
#[repr(transparent)]
pub struct Status(pub i32);

pub const SUCCESS: Status = Status(0);

macro_rules! codes {
    ($($name:ident = $code:literal, $text:literal;)*) => {
        $(pub const $name: Status = Status($code);)*

        /// Each with its name and its description, both ended by a zero.
        const CODES: &[(Status, [&str; 2])] =
            &[(SUCCESS, ["CUDA_SUCCESS\0", "no error\0"]), $(($name, [concat!("CUDA_ERROR_", stringify!($name), "\0"), concat!($text, "\0")])),*];
    };
}

codes! {
    INVALID_VALUE = 1, "an argument is out of range";
    OUT_OF_MEMORY = 2, "there is not enough memory";
    NOT_INITIALIZED = 3, "cuInit has not succeeded";
    NO_DEVICE = 100, "there is no usable device";
    INVALID_DEVICE = 101, "there is no such device";
    INVALID_IMAGE = 200, "the module is damaged";
    INVALID_CONTEXT = 201, "there is no such context, or none is current";
    NO_BINARY_FOR_GPU = 209, "the module holds no PTX";
    UNSUPPORTED_LIMIT = 215, "the device has no such limit";
    INVALID_PTX = 218, "the PTX cannot be translated";
    FILE_NOT_FOUND = 301, "the file cannot be read";
    INVALID_HANDLE = 400, "the handle is not valid";
    ILLEGAL_STATE = 401, "the object is in the wrong state for this";
    NOT_FOUND = 500, "there is nothing of this name";
    NOT_READY = 600, "the work is not done yet";
    ILLEGAL_ADDRESS = 700, "a kernel accessed memory that it must not";
    CONTEXT_IS_DESTROYED = 709, "the current context has been destroyed";
    ASSERT = 710, "an assertion in a kernel failed";
    LAUNCH_FAILED = 719, "a kernel failed";
    NOT_SUPPORTED = 801, "ptxvk does not implement this";
    STREAM_CAPTURE_UNSUPPORTED = 900, "this cannot be done to a stream that is being captured";
    STREAM_CAPTURE_UNMATCHED = 903, "the capture did not begin in this stream";
    CAPTURED_EVENT = 907, "the event was last recorded in a capture";
    GRAPH_EXEC_UPDATE_FAILURE = 910, "the graphs differ in their structure";
    UNKNOWN = 999, "something went wrong in ptxvk or the Vulkan driver";
}

impl Status {
    /// Its name and its description.
    pub fn texts(self) -> Option<[&'static CStr; 2]> {
        let (_, texts) = CODES.iter().find(|known| known.0 == self)?;
        Some(texts.map(|text| CStr::from_bytes_until_nul(text.as_bytes()).unwrap_or_default()))
    }

    /// With a message for standard error.
    pub fn because(self, why: impl ToString) -> Error {
        Error { status: self, message: Some(why.to_string()) }
    }

    /// Whether its context is of no further use.
    pub fn is_sticky(self) -> bool {
        [ILLEGAL_ADDRESS, ASSERT, LAUNCH_FAILED].contains(&self)
    }
}

pub struct Error {
    pub status: Status,
    pub message: Option<String>,
}

pub type Result<T = ()> = std::result::Result<T, Error>;

pub fn unsupported(what: impl std::fmt::Display) -> Error {
    NOT_SUPPORTED.because(format_args!("{what} is not supported"))
}

/// Refuses an argument unless a condition holds.
pub fn require(condition: bool) -> Result {
    if condition { Ok(()) } else { Err(INVALID_VALUE.into()) }
}

impl From<Status> for Error {
    fn from(status: Status) -> Error {
        Error { status, message: None }
    }
}

impl From<ptxvk_translator::Error> for Error {
    fn from(error: ptxvk_translator::Error) -> Error {
        INVALID_PTX.because(error)
    }
}

impl From<ptxvk_runtime::Error> for Error {
    fn from(error: ptxvk_runtime::Error) -> Error {
        use ptxvk_runtime::Error::*;
        let status = match &error {
            // Programs try allocations that they expect to fail.
            OutOfMemory(_) => return OUT_OF_MEMORY.into(),
            NoVulkan(_) => NO_DEVICE,
            Unsupported(_) => NOT_SUPPORTED,
            Translation(_) => INVALID_PTX,
            Invalid(_) => INVALID_VALUE,
            Fault { fault, .. } if fault.kind == FaultKind::Assertion => ASSERT,
            Fault { .. } | DeviceLost(_) => LAUNCH_FAILED,
            _ => UNKNOWN,
        };
        status.because(error)
    }
}

impl From<ptxvk_reference::Error> for Error {
    fn from(error: ptxvk_reference::Error) -> Error {
        let status = match &error {
            ptxvk_reference::Error::Invalid(_) => INVALID_VALUE,
            ptxvk_reference::Error::OutOfMemory(_) => OUT_OF_MEMORY,
            ptxvk_reference::Error::Fault { fault, .. } => match fault.kind {
                FaultKind::Assertion => ASSERT,
                FaultKind::WildAccess => ILLEGAL_ADDRESS,
                _ => LAUNCH_FAILED,
            },
        };
        status.because(error)
    }
}

impl From<ptxvk_fatbin::Error> for Error {
    fn from(error: ptxvk_fatbin::Error) -> Error {
        let status =
            if error == ptxvk_fatbin::Error::OnlyMachineCode { NO_BINARY_FOR_GPU } else { INVALID_IMAGE };
        status.because(format_args!("cannot load a module: {error}"))
    }
}
