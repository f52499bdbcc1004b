//! Finding a call by its plain name and a version of CUDA.

use std::ffi::c_char;

use super::{GROUPS, device, missing};
use crate::driver::call;
use crate::error::{NOT_FOUND, Status, require};
use crate::ffi::{In, Out};

calls! {
    cuGetProcAddress_v2 cuGetProcAddress
}

/// The version that brought each symbol with a suffix, where that is not 3.2.
#[rustfmt::skip]
const SINCE: &[(&str, i32)] = &[
    ("cuCtxCreate_v3", 11040), ("cuCtxCreate_v4", 12050), ("cuCtxDestroy_v2", 4000), ("cuCtxPopCurrent_v2", 4000),
    ("cuCtxPushCurrent_v2", 4000), ("cuDeviceGetUuid_v2", 11040), ("cuDevicePrimaryCtxRelease_v2", 11000),
    ("cuDevicePrimaryCtxReset_v2", 11000), ("cuDevicePrimaryCtxSetFlags_v2", 11000), ("cuEventDestroy_v2", 4000),
    ("cuEventElapsedTime_v2", 12080), ("cuGetProcAddress_v2", 12000), ("cuGraphAddDependencies_v2", 12030),
    ("cuGraphAddKernelNode_v2", 12000), ("cuGraphExecKernelNodeSetParams_v2", 12000),
    ("cuGraphExecUpdate_v2", 12000), ("cuGraphInstantiate_v2", 11000), ("cuGraphKernelNodeSetParams_v2", 12000),
    ("cuLinkAddData_v2", 6050), ("cuLinkAddFile_v2", 6050), ("cuLinkCreate_v2", 6050), ("cuMemAdvise_v2", 12020),
    ("cuMemPrefetchAsync_v2", 12020), ("cuStreamBeginCapture_v2", 10010), ("cuStreamDestroy_v2", 4000),
    ("cuStreamGetCaptureInfo_v2", 11030), ("cuStreamGetCaptureInfo_v3", 12030), ("cuStreamGetCtx_v2", 12050),
];

fn find(name: &str, version: i32) -> Option<*const ()> {
    let since = |symbol: &str| match symbol.strip_prefix(name)? {
        "" => Some(0),
        "_v2" | "_v3" | "_v4" => {
            Some(SINCE.iter().find(|known| known.0 == symbol).map_or(3020, |known| known.1))
        }
        _ => None,
    };
    let all = GROUPS.iter().flat_map(|group| group.1).chain(missing::CALLS);
    all.filter_map(|&(symbol, address)| Some((since(symbol).filter(|&since| since <= version)?, address)))
        .max()
        .map(|found| found.1)
}

/// The flags choose between default streams, which do not differ here.
#[unsafe(no_mangle)]
pub extern "C" fn cuGetProcAddress_v2(
    name: In<u8>,
    address: Out<*const ()>,
    version: i32,
    flags: u64,
    is_absent: Out<i32>,
) -> Status {
    call(|| {
        require(flags < 3 && version <= device::VERSION)?;
        let found = find(&name.text()?, version);
        is_absent.offer(found.is_none().into());
        address.set(found.unwrap_or(std::ptr::null()))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuGetProcAddress(
    name: In<u8>,
    address: Out<*const ()>,
    version: i32,
    _flags: u64,
) -> Status {
    call(|| {
        let found = find(&name.text()?, version);
        address.set(found.unwrap_or(std::ptr::null())).and(found.map(drop).ok_or(NOT_FOUND.into()))
    })
}

/// Tells this library from NVIDIA's.
#[unsafe(no_mangle)]
extern "C" fn ptxvk_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}
