//! What the library says of itself: its version, and the names of its codes.

use std::ffi::{CStr, c_char};

use abi::{Out, Raw};

use crate::declare::{Call, run};
use crate::status::Status;
use crate::types::Property;

pub const CALLS: &[Call] = &[
    Call { name: "cublasGetVersion_v2", has_64: false },
    Call { name: "cublasGetProperty", has_64: false },
    Call { name: "cublasGetCudartVersion", has_64: false },
    Call { name: "cublasGetStatusName", has_64: false },
    Call { name: "cublasGetStatusString", has_64: false },
];

const UNKNOWN: &CStr = c"unknown status";

#[unsafe(export_name = "cublasGetStatusName")]
extern "C" fn status_name(status: Raw<Status>) -> *const c_char {
    status.known().map_or(UNKNOWN, Status::name).as_ptr()
}

#[unsafe(export_name = "cublasGetStatusString")]
extern "C" fn status_string(status: Raw<Status>) -> *const c_char {
    status.known().map_or(UNKNOWN, Status::description).as_ptr()
}

/// The release of CUDA whose cuBLAS a library stands for.
#[derive(Clone, Copy)]
pub struct Version {
    /// 12 in 12.9.
    pub major: i32,
    /// 9 in 12.9.
    pub minor: i32,
}

impl Version {
    /// `cublasGetVersion_v2`
    pub fn get(self, version: Out<i32>) -> i32 {
        run("cublasGetVersion_v2", &|| Ok(version.set(self.major * 10000 + self.minor * 100)?)) as i32
    }

    /// `cublasGetProperty`
    pub fn get_property(self, property: i32, value: Out<i32>) -> i32 {
        let number = || {
            Ok(match Raw::new(property).known()? {
                Property::Major => self.major,
                Property::Minor => self.minor,
                Property::Patch => 0,
            })
        };
        run("cublasGetProperty", &|| value.fill(number)) as i32
    }

    /// `cublasGetCudartVersion`
    pub fn of_runtime(self) -> usize {
        (self.major * 1000 + self.minor * 10) as usize
    }
}

/// Exports the calls that differ between the libraries of two major versions.
#[macro_export]
macro_rules! export_version {
    ($major:literal, $minor:literal) => {
        const VERSION: $crate::Version = $crate::Version { major: $major, minor: $minor };

        // Programs pass a null handle, too.
        #[unsafe(export_name = "cublasGetVersion_v2")]
        extern "C" fn version(_handle: usize, version: $crate::Out<i32>) -> i32 {
            VERSION.get(version)
        }

        #[unsafe(export_name = "cublasGetProperty")]
        extern "C" fn property(property: i32, value: $crate::Out<i32>) -> i32 {
            VERSION.get_property(property, value)
        }

        #[unsafe(export_name = "cublasGetCudartVersion")]
        extern "C" fn runtime_version() -> usize {
            VERSION.of_runtime()
        }
    };
}
