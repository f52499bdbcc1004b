//! Finding the driver's functions, for programs that do not link it.

use abi::lookup::{LookupFlags, LookupResult};

use crate::call::DefaultStream;
use crate::prelude::*;
use crate::version::VERSION;

/// The first version of CUDA 13, and the first of the one after it.
const CUDA_13: std::ops::Range<i32> = 13000..14000;

/// The calls to which CUDA 13 gave other parameters. All others are as in the last version of CUDA 12.
const CHANGED_IN_13: [&str; 4] =
    ["cuCtxGetDevice", "cuCtxSynchronize", "cuMemcpyBatchAsync", "cuMemcpy3DBatchAsync"];

calls!(
    #[twin = "_ptsz"]
    fn cudaGetDriverEntryPoint(
        call: DeviceCall,
        name: In<u8>,
        address: Out<*const ()>,
        flags: LookupFlags,
        result: Out<Raw<LookupResult>>,
    ) -> Result {
        cudaGetDriverEntryPointByVersion(call, name, address, VERSION, flags, result)
    }

    #[twin = "_ptsz"]
    fn cudaGetDriverEntryPointByVersion(
        call: DeviceCall,
        name: In<u8>,
        address: Out<*const ()>,
        version: i32,
        flags: LookupFlags,
        result: Out<Raw<LookupResult>>,
    ) -> Result {
        let flags = match call.default_stream {
            DefaultStream::PerThread if flags.is_empty() => LookupFlags::PER_THREAD_STREAM,
            DefaultStream::PerThread | DefaultStream::Legacy => flags,
        };
        let drivers: i32 = ask(|version| cuDriverGetVersion(version))?;
        let is_ahead_of_driver =
            CUDA_13.contains(&VERSION) && CUDA_13.contains(&version) && drivers < CUDA_13.start;
        if !is_ahead_of_driver {
            return Ok(cuGetProcAddress_v2(name, address, version, flags, result)?);
        }
        if CHANGED_IN_13.contains(&&*name.text()?) {
            result.offer(LookupResult::SymbolNotFound.into());
            return Ok(address.set(std::ptr::null())?);
        }
        Ok(cuGetProcAddress_v2(name, address, drivers, flags, result)?)
    }
);
