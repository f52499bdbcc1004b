//! The last error, the names of errors, and versions.

use std::ffi::{CStr, c_char};

use crate::call::Plain;
use crate::error;
use crate::prelude::*;
use crate::version::VERSION;

/// The manual prescribes these words.
const UNKNOWN_CODE: &CStr = c"unrecognized error code";

calls!(
    /// A kernel's fault outlasts this: the driver refuses the context's later calls with it, until a reset.
    fn cudaGetLastError(_: EarlyCall) -> Plain<Status> {
        Plain(error::take_last())
    }

    fn cudaPeekAtLastError(_: EarlyCall) -> Plain<Status> {
        Plain(error::peek_last())
    }

    fn cudaGetErrorName(_: EarlyCall, status: Status) -> Plain<*const c_char> {
        Plain(codes::name(status).unwrap_or(UNKNOWN_CODE).as_ptr())
    }

    fn cudaGetErrorString(_: EarlyCall, status: Status) -> Plain<*const c_char> {
        Plain(codes::description(status).unwrap_or(UNKNOWN_CODE).as_ptr())
    }

    fn cudaRuntimeGetVersion(_: EarlyCall, version: Out<i32>) -> Result {
        Ok(version.set(VERSION)?)
    }

    /// It is zero without a driver. Ours serves either runtime, and programs give up on one that is said to be older.
    fn cudaDriverGetVersion(_: EarlyCall, version: Out<i32>) -> Result {
        let found = ask::<i32>(|version| cuDriverGetVersion(version));
        Ok(version.set(found.map_or(0, |found| found.max(VERSION)))?)
    }
);
