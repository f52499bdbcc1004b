//! The functions of the driver API that we call, found at run time.

use std::borrow::Cow;
use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::mem::ManuallyDrop;

use libloading::Library;
use ptxvk_cuda_abi::device::DeviceAttribute;
use ptxvk_cuda_abi::launch::FunctionAttribute;
use ptxvk_cuda_abi::module::JitOption;
use ptxvk_cuda_abi::textures::array::ArrayDescription2d;
use ptxvk_cuda_abi::textures::resource::ResourceDescription;
use ptxvk_cuda_abi::textures::sampling::Sampling;
use ptxvk_cuda_abi::{Handle, Raw, Status};

use crate::error::Error;

const LIBRARY: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };

/// A call that has failed.
pub struct Failure {
    function: &'static str,
    pub status: Status,
}

type Result<T, E = Failure> = std::result::Result<T, E>;

impl Failure {
    pub fn name(&self) -> Cow<'static, str> {
        self.status.name().map_or("an unknown error".into(), CStr::to_string_lossy)
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Error {
        let Failure { function, status: Status(code) } = failure;
        Error::Driver(format!("NVIDIA's driver: {function} failed with {} ({code})", failure.name()))
    }
}

/// Declares each function as a method that turns its status into a `Result`.
macro_rules! functions {
    ($($name:ident($($parameter:ident: $type:ty),*);)*) => {
        #[allow(non_snake_case)]
        pub struct Api {
            $($name: unsafe extern "system" fn($($type),*) -> Status,)*
            /// Never unloaded, since the driver may have threads of its own running in it.
            _library: ManuallyDrop<Library>,
        }

        #[allow(non_snake_case, clippy::too_many_arguments)]
        impl Api {
            fn find_in(library: Library) -> Result<Api, libloading::Error> {
                let library = ManuallyDrop::new(library);
                // SAFETY: each type is the documented one, and the library is kept beside its functions.
                unsafe { Ok(Api { $($name: *library.get(stringify!($name).as_bytes())?,)* _library: library }) }
            }

            $(pub unsafe fn $name(&self, $($parameter: $type),*) -> Result<()> {
                // SAFETY: the caller keeps the function's documented contract.
                let status = unsafe { (self.$name)($($parameter),*) };
                if status == Status::SUCCESS { Ok(()) } else { Err(Failure { function: stringify!($name), status }) }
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
    cuDeviceGetAttribute(value: *mut c_int, attribute: Raw<DeviceAttribute>, device: c_int);
    cuDeviceTotalMem_v2(bytes: *mut usize, device: c_int);
    cuDevicePrimaryCtxRetain(context: *mut Handle, device: c_int);
    cuDevicePrimaryCtxRelease(device: c_int);
    cuCtxSetCurrent(context: Handle);
    cuCtxSynchronize();
    cuModuleLoadDataEx(module: *mut Handle, text: *const c_char, count: c_uint, keys: *mut Raw<JitOption>, values: *mut *mut c_void);
    cuModuleUnload(module: Handle);
    cuModuleGetFunction(function: *mut Handle, module: Handle, name: *const c_char);
    cuModuleGetGlobal_v2(pointer: *mut u64, bytes: *mut usize, module: Handle, name: *const c_char);
    cuMemAlloc_v2(pointer: *mut u64, bytes: usize);
    cuMemFree_v2(pointer: u64);
    cuMemsetD8_v2(pointer: u64, value: u8, bytes: usize);
    cuMemcpyHtoD_v2(to: u64, from: *const u8, bytes: usize);
    cuMemcpyDtoH_v2(to: *mut u8, from: u64, bytes: usize);
    cuArrayCreate_v2(array: *mut Handle, description: *const ArrayDescription2d);
    cuMemcpyHtoA_v2(to: Handle, offset: usize, from: *const u8, bytes: usize);
    cuTexObjectCreate(texture: *mut u64, resource: *const ResourceDescription, sampling: *const Sampling, view: *const c_void);
    cuEventCreate(event: *mut Handle, flags: c_uint);
    cuEventRecord(event: Handle, stream: Handle);
    cuEventQuery(event: Handle);
    cuEventSynchronize(event: Handle);
    cuEventDestroy_v2(event: Handle);
    cuEventElapsedTime(milliseconds: *mut f32, start: Handle, end: Handle);
    cuStreamQuery(stream: Handle);
    cuFuncGetAttribute(value: *mut c_int, attribute: Raw<FunctionAttribute>, function: Handle);
    cuFuncSetAttribute(function: Handle, attribute: Raw<FunctionAttribute>, value: c_int);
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
}
