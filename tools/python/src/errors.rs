//! Our errors as Python's exceptions, which `errors.py` defines.

use ptxvk_launch_file::{Error, names};
use pyo3::exceptions::PyUserWarning;
use pyo3::import_exception;
use pyo3::prelude::*;

import_exception!(ptxvk.errors, ArgumentError);
import_exception!(ptxvk.errors, DeviceError);
import_exception!(ptxvk.errors, Fault);
import_exception!(ptxvk.errors, NotFound);
import_exception!(ptxvk.errors, OutOfMemory);
import_exception!(ptxvk.errors, PtxError);

pub trait OrRaise<T> {
    fn or_raise(self) -> PyResult<T>;
}

impl<T, E: Into<Error>> OrRaise<T> for Result<T, E> {
    fn or_raise(self) -> PyResult<T> {
        self.map_err(|error| exception(error.into()))
    }
}

fn exception(error: Error) -> PyErr {
    use ptxvk_device::Error as Device;
    let message = names::demangle_quoted(&error.to_string());
    match error {
        Error::Input(_) | Error::Device(Device::Invalid(_)) => ArgumentError::new_err(message),
        Error::Ptx(error) | Error::Device(Device::Translation(error)) => {
            PtxError::new_err((message, error.diagnostics.iter().find_map(|diagnostic| diagnostic.line)))
        }
        Error::Device(Device::Fault { line, .. }) => Fault::new_err((message, line)),
        Error::Device(Device::OutOfMemory(_)) => OutOfMemory::new_err(message),
        Error::Device(Device::NoDriver(_) | Device::Unsupported(_) | Device::Lost(_) | Device::Driver(_)) => {
            DeviceError::new_err(message)
        }
    }
}

pub fn warn(py: Python, message: &str) -> PyResult<()> {
    let arguments = (names::demangle_quoted(message), py.get_type::<PyUserWarning>());
    py.import("warnings")?.call_method1("warn", arguments).map(drop)
}
