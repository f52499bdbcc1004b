//! The primary context of the first device, and its memory.

use std::ffi::{CString, c_int};
use std::fmt::Display;
use std::sync::Arc;

use ptxvk_cuda_abi::Handle;

use super::api::Api;
use crate::error::{Error, Result};
use crate::memory::Memory;

pub struct Context {
    api: Api,
    pub device: c_int,
    handle: Handle,
}

impl Context {
    pub fn retain() -> Result<Context> {
        let api = Api::load()?;
        let mut device = 0;
        let mut handle = Handle::NULL;
        // SAFETY: the results go to local variables of the right types.
        unsafe {
            api.cuInit(0)?;
            api.cuDeviceGet(&mut device, 0)?;
            api.cuDevicePrimaryCtxRetain(&mut handle, device)?;
        }
        Ok(Context { api, device, handle })
    }

    /// The driver, with this context current on the calling thread.
    pub fn enter(&self) -> Result<&Api> {
        // SAFETY: the context is retained.
        unsafe { self.api.cuCtxSetCurrent(self.handle) }?;
        Ok(&self.api)
    }

    pub fn allocate(self: &Arc<Self>, bytes: u64) -> Result<Memory> {
        let api = self.enter()?;
        // The driver refuses an empty allocation.
        let taken = bytes.max(1) as usize;
        let mut pointer = 0;
        // SAFETY: the result goes to a local variable.
        unsafe { api.cuMemAlloc_v2(&mut pointer, taken) }?;
        let allocation = Allocation { context: self.clone(), pointer };
        // SAFETY: only the new memory is cleared.
        unsafe { api.cuMemsetD8_v2(pointer, 0, taken) }?;
        Ok(Memory::new(allocation, pointer, None, bytes))
    }

    /// After the launches so far.
    pub fn write(&self, to: &Memory, bytes: &[u8]) -> Result<()> {
        let to = to.part(0, bytes.len() as u64)?;
        if !bytes.is_empty() {
            // SAFETY: the driver reads only the slice, and has done so when it returns.
            unsafe { self.enter()?.cuMemcpyHtoD_v2(to.pointer(), bytes.as_ptr(), bytes.len()) }?;
        }
        Ok(())
    }

    /// After the launches so far.
    pub fn read(&self, from: &Memory, bytes: &mut [u8]) -> Result<()> {
        let from = from.part(0, bytes.len() as u64)?;
        if !bytes.is_empty() {
            // SAFETY: the driver writes only the slice, and has done so when it returns.
            unsafe { self.enter()?.cuMemcpyDtoH_v2(bytes.as_mut_ptr(), from.pointer(), bytes.len()) }?;
        }
        Ok(())
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: the context was retained once, and all its objects held it.
        let _ = unsafe { self.api.cuDevicePrimaryCtxRelease(self.device) };
    }
}

struct Allocation {
    context: Arc<Context>,
    pointer: u64,
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if let Ok(api) = self.context.enter() {
            // SAFETY: the memory is freed once, and after the work that may use it.
            let _ = unsafe { api.cuCtxSynchronize().and_then(|()| api.cuMemFree_v2(self.pointer)) };
        }
    }
}

pub fn unsupported(what: impl Display) -> Error {
    Error::Unsupported(format!("the device `cuda` does not support {what}"))
}

pub fn terminated(text: &str) -> Result<CString> {
    CString::new(text).map_err(|_| unsupported("text that holds a zero byte"))
}

pub fn before_zero(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).into_owned()
}
