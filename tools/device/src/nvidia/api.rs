//! The functions of the driver API that we call, found at run time.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::mem::ManuallyDrop;

use libloading::Library;

use super::types::{ArrayDescription, ResourceDescription, TextureDescription};
use crate::error::Error;

const LIBRARY: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };

/// A context, module, function, array, event or stream.
pub type Handle = usize;

/// A call that has failed.
pub struct Failure {
    function: &'static str,
    pub status: c_int,
    /// The status's.
    pub name: String,
}

type Result<T, E = Failure> = std::result::Result<T, E>;

impl From<Failure> for Error {
    fn from(Failure { function, status, name }: Failure) -> Error {
        Error::Driver(format!("NVIDIA's driver: {function} failed with {name} ({status})"))
    }
}

/// Declares each function as a method that turns its status into a `Result`.
macro_rules! functions {
    ($($name:ident($($parameter:ident: $type:ty),*);)*) => {
        #[allow(non_snake_case)]
        pub struct Api {
            $($name: unsafe extern "system" fn($($type),*) -> c_int,)*
            /// Never unloaded, since the driver may have threads of its own running in it.
            library: ManuallyDrop<Library>,
        }

        #[allow(non_snake_case, clippy::too_many_arguments)]
        impl Api {
            fn find_in(library: Library) -> Result<Api, libloading::Error> {
                let library = ManuallyDrop::new(library);
                // SAFETY: each type is the documented one, and the library is kept beside its functions.
                unsafe { Ok(Api { $($name: *library.get(stringify!($name).as_bytes())?,)* library }) }
            }

            $(pub unsafe fn $name(&self, $($parameter: $type),*) -> Result<()> {
                // SAFETY: the caller keeps the function's documented contract.
                self.check(stringify!($name), unsafe { (self.$name)($($parameter),*) })
            })*
        }
    };
}

// The functions without `_v2` take 32-bit sizes and addresses.
functions! {
    cuInit(flags: c_uint);
    cuDeviceGet(device: *mut c_int, ordinal: c_int);
    cuDeviceGetName(name: *mut u8, size: c_int, device: c_int);
    cuDeviceGetUuid(uuid: *mut [u8; 16], device: c_int);
    cuDeviceGetAttribute(value: *mut c_int, attribute: c_int, device: c_int);
    cuDeviceTotalMem_v2(bytes: *mut usize, device: c_int);
    cuDevicePrimaryCtxRetain(context: *mut Handle, device: c_int);
    cuDevicePrimaryCtxRelease(device: c_int);
    cuCtxSetCurrent(context: Handle);
    cuCtxSynchronize();
    cuModuleLoadDataEx(module: *mut Handle, text: *const c_char, count: c_uint, keys: *mut c_int, values: *mut *mut c_void);
    cuModuleUnload(module: Handle);
    cuModuleGetFunction(function: *mut Handle, module: Handle, name: *const c_char);
    cuModuleGetGlobal_v2(pointer: *mut u64, bytes: *mut usize, module: Handle, name: *const c_char);
    cuMemAlloc_v2(pointer: *mut u64, bytes: usize);
    cuMemFree_v2(pointer: u64);
    cuMemsetD8_v2(pointer: u64, value: u8, bytes: usize);
    cuMemcpyHtoD_v2(to: u64, from: *const u8, bytes: usize);
    cuMemcpyDtoH_v2(to: *mut u8, from: u64, bytes: usize);
    cuArrayCreate_v2(array: *mut Handle, description: *const ArrayDescription);
    cuMemcpyHtoA_v2(to: Handle, offset: usize, from: *const u8, bytes: usize);
    cuTexObjectCreate(texture: *mut u64, resource: *const ResourceDescription, sampling: *const TextureDescription, view: *const c_void);
    cuEventCreate(event: *mut Handle, flags: c_uint);
    cuEventRecord(event: Handle, stream: Handle);
    cuEventQuery(event: Handle);
    cuEventSynchronize(event: Handle);
    cuEventDestroy_v2(event: Handle);
    cuEventElapsedTime(milliseconds: *mut f32, start: Handle, end: Handle);
    cuStreamQuery(stream: Handle);
    cuFuncGetAttribute(value: *mut c_int, attribute: c_int, function: Handle);
    cuFuncSetAttribute(function: Handle, attribute: c_int, value: c_int);
    cuLaunchKernel(
        function: Handle, grid_x: c_uint, grid_y: c_uint, grid_z: c_uint, block_x: c_uint, block_y: c_uint, block_z: c_uint,
        shared_bytes: c_uint, stream: Handle, arguments: *mut *const u8, extra: *mut *mut c_void
    );
}

impl Api {
    pub fn load() -> Result<Api, Error> {
        let absent = |why: String| Error::NoDriver(format!("NVIDIA's driver cannot be loaded: {why}"));
        // SAFETY: the library of this name is NVIDIA's driver, which is made to be loaded at run time.
        let library = unsafe { Library::new(LIBRARY) }.map_err(|why| absent(why.to_string()))?;
        // SAFETY: the symbol is only looked for.
        if unsafe { library.get::<*const c_void>(b"ptxvk_version") }.is_ok() {
            return Err(absent(format!("the {LIBRARY} on the library path is ptxvk's own")));
        }
        Api::find_in(library).map_err(|why| absent(why.to_string()))
    }

    fn check(&self, function: &'static str, status: c_int) -> Result<()> {
        if status == 0 {
            return Ok(());
        }
        let name = self.name_of(status).unwrap_or_else(|| "an unknown error".to_owned());
        Err(Failure { function, status, name })
    }

    fn name_of(&self, status: c_int) -> Option<String> {
        type GetErrorName = unsafe extern "system" fn(c_int, *mut *const c_char) -> c_int;
        let mut name = std::ptr::null();
        // SAFETY: the type is the documented one, and the function stores null or a terminated string.
        unsafe {
            self.library.get::<GetErrorName>(b"cuGetErrorName").ok()?(status, &mut name);
            (!name.is_null()).then(|| CStr::from_ptr(name).to_string_lossy().into_owned())
        }
    }
}
