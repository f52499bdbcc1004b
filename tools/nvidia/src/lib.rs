//! Runs PTX on NVIDIA's driver, which is loaded at run time; building needs nothing of NVIDIA's.
//!
//! It serves processes that run one job and end: nothing is freed until the last [`Gpu`] is dropped.

mod api;
mod texture;

use std::ffi::{CString, c_int};
use std::ptr::{null_mut, without_provenance_mut};
use std::time::Duration;

use api::{Api, Handle};

/// Why the driver did not do something.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The library is missing, or lacks a function.
    #[error("NVIDIA's driver cannot be loaded: {0}")]
    NoDriver(String),
    /// The driver's compiler did not accept the module; this is its log.
    #[error("NVIDIA's driver refuses the module: {0}")]
    Refused(String),
    /// Something that cannot be put to the driver.
    #[error("the device `cuda` does not support {0}")]
    Unsupported(String),
    /// A call failed.
    #[error("NVIDIA's driver: {function} failed with {name} ({status})")]
    #[allow(missing_docs)]
    Call { function: &'static str, status: i32, name: String },
}

/// The result of a call to the driver.
pub type Result<T> = std::result::Result<T, Error>;

const JIT_ERROR_LOG_BUFFER: c_int = 5;
const JIT_ERROR_LOG_BUFFER_SIZE_BYTES: c_int = 6;
const ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES: c_int = 8;
/// An invalid image, no binary for this GPU, invalid PTX, and too new a version of PTX.
const FAULTS_OF_THE_MODULE: [i32; 4] = [200, 209, 218, 222];

/// The first device, with one module loaded. It stays on its thread, where its context is current.
pub struct Gpu {
    api: Api,
    device: c_int,
    module: Handle,
}

impl Gpu {
    /// Has the driver compile a module with 64-bit addresses.
    pub fn load(ptx: &str) -> Result<Gpu> {
        let text = terminated(ptx.trim_end_matches('\0'))?;
        let api = Api::load()?;
        let (mut device, mut context) = (0, null_mut());
        // SAFETY: the results go to local variables of the right types.
        unsafe {
            api.cuInit(0)?;
            api.cuDeviceGet(&mut device, 0)?;
            api.cuDevicePrimaryCtxRetain(&mut context, device)?;
        }
        let mut gpu = Gpu { api, device, module: null_mut() };
        let mut log = vec![0_u8; 1 << 14];
        let mut keys = [JIT_ERROR_LOG_BUFFER, JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
        let mut values = [log.as_mut_ptr().cast(), without_provenance_mut(log.len())];
        // SAFETY: the context is retained, the text is terminated, and the log has the size that is given.
        let loaded = unsafe {
            gpu.api.cuCtxSetCurrent(context)?;
            gpu.api.cuModuleLoadDataEx(
                &mut gpu.module,
                text.as_ptr(),
                2,
                keys.as_mut_ptr(),
                values.as_mut_ptr(),
            )
        };
        match loaded {
            Err(Error::Call { status, name, .. }) if FAULTS_OF_THE_MODULE.contains(&status) => {
                Err(Error::Refused(format!("{name}\n{}", before_zero(&log)).trim_end().to_owned()))
            }
            other => other.map(|()| gpu),
        }
    }

    /// The device's name.
    pub fn name(&self) -> Result<String> {
        let mut name = [0; 256];
        // SAFETY: the buffer has the size that is given.
        unsafe { self.api.cuDeviceGetName(name.as_mut_ptr(), name.len() as c_int, self.device) }?;
        Ok(before_zero(&name))
    }

    /// The address of new zeroed memory, aligned to 256 bytes.
    pub fn allocate(&self, bytes: usize) -> Result<u64> {
        // The driver refuses an empty allocation.
        let (mut pointer, bytes) = (0, bytes.max(1));
        // SAFETY: the result goes to a local variable, and only the new memory is cleared.
        unsafe {
            self.api.cuMemAlloc_v2(&mut pointer, bytes)?;
            self.api.cuMemsetD8_v2(pointer, 0, bytes)?;
        }
        Ok(pointer)
    }

    /// The address of a `.global` or `.const` variable.
    pub fn variable(&self, name: &str) -> Result<u64> {
        let (mut pointer, name) = (0, terminated(name)?);
        // SAFETY: the module is loaded, the name is terminated, and the size may be left out.
        unsafe { self.api.cuModuleGetGlobal_v2(&mut pointer, null_mut(), self.module, name.as_ptr()) }?;
        Ok(pointer)
    }

    /// Copies to the device, after the launches so far.
    pub fn write(&self, pointer: u64, bytes: &[u8]) -> Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        // SAFETY: the driver reads only the slice, and has done so when it returns.
        unsafe { self.api.cuMemcpyHtoD_v2(pointer, bytes.as_ptr(), bytes.len()) }
    }

    /// Copies from the device, after the launches so far.
    pub fn read(&self, pointer: u64, bytes: usize) -> Result<Vec<u8>> {
        let mut contents = vec![0; bytes];
        if bytes > 0 {
            // SAFETY: the driver writes only the vector, and has done so when it returns.
            unsafe { self.api.cuMemcpyDtoH_v2(contents.as_mut_ptr(), pointer, bytes) }?;
        }
        Ok(contents)
    }

    /// Queues a launch.
    ///
    /// # Safety
    ///
    /// There must be an argument for each of the kernel's parameters, of that parameter's size.
    pub unsafe fn launch(
        &self,
        kernel: &str,
        grid: [u32; 3],
        block: [u32; 3],
        shared_bytes: u32,
        arguments: &[Vec<u8>],
    ) -> Result<()> {
        let (mut function, name) = (null_mut(), terminated(kernel)?);
        let mut pointers: Vec<_> = arguments.iter().map(Vec::as_ptr).collect();
        let ([gx, gy, gz], [bx, by, bz], none) = (grid, block, null_mut());
        // SAFETY: the module is loaded and the name terminated; the caller answers for the arguments, which
        // the driver copies before it returns.
        unsafe {
            self.api.cuModuleGetFunction(&mut function, self.module, name.as_ptr())?;
            // Without this, a block has at most 48 KiB.
            if shared_bytes > 0 {
                let bytes = shared_bytes.try_into().unwrap_or(c_int::MAX);
                self.api.cuFuncSetAttribute(function, ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, bytes)?;
            }
            let pointers = pointers.as_mut_ptr();
            self.api.cuLaunchKernel(
                function,
                gx,
                gy,
                gz,
                bx,
                by,
                bz,
                shared_bytes,
                none,
                pointers,
                null_mut(),
            )
        }
    }

    /// Lets `work` queue launches, waits for them, and gives the time that they take by the device's clock.
    pub fn time(&self, work: impl FnOnce() -> Result<()>) -> Result<Duration> {
        let (mut start, mut end, mut milliseconds) = (null_mut(), null_mut(), 0.0);
        // SAFETY: the results go to local variables, and both events have passed when they are compared.
        unsafe {
            self.api.cuEventCreate(&mut start, 0)?;
            self.api.cuEventCreate(&mut end, 0)?;
            self.api.cuEventRecord(start, null_mut())?;
            work()?;
            self.api.cuEventRecord(end, null_mut())?;
            self.wait()?;
            self.api.cuEventElapsedTime(&mut milliseconds, start, end)?;
        }
        Ok(Duration::from_nanos((1e6 * f64::from(milliseconds)) as u64))
    }

    /// Waits for the launches, and reports any fault in them.
    pub fn wait(&self) -> Result<()> {
        // SAFETY: it takes no arguments.
        unsafe { self.api.cuCtxSynchronize() }
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        // SAFETY: `load` retained the context once, and nothing of this `Gpu` is used again.
        let _ = unsafe { self.api.cuDevicePrimaryCtxRelease(self.device) };
    }
}

fn terminated(text: &str) -> Result<CString> {
    CString::new(text).map_err(|_| Error::Unsupported("text that holds a zero byte".to_owned()))
}

fn before_zero(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).into_owned()
}

/// Whether NVIDIA's driver is installed.
pub fn is_present() -> bool {
    Api::load().is_ok()
}
